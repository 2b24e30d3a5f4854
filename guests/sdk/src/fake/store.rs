//! The fake cluster's objects, and what writes do to them.

use std::collections::BTreeMap;

use trimtab_conventions::children::{self, OWNER_UID_LABEL};

use crate::Operation;
use crate::prelude::*;

#[derive(Clone, Default)]
pub(crate) struct Store {
    pub objects: BTreeMap<Ref, Object>,
    /// The body that the module last applied, by object and whether it was for the status.
    pub applied: BTreeMap<(Ref, bool), Value>,
    pub revision: u64,
}

impl Store {
    pub fn load(&mut self, target: &Ref, mut value: Value) {
        for (name, fresh) in [
            ("uid", json!(format!("uid-{}", self.revision + 1))),
            ("generation", json!(1)),
        ] {
            if value["metadata"][name].is_null() {
                value["metadata"][name] = fresh;
            }
        }
        self.applied.retain(|(key, _), _| key != target);
        self.store(target, value);
    }

    pub fn update(&mut self, target: &Ref, mut value: Value) {
        let Some(old) = self.objects.get(target) else {
            return self.load(target, value);
        };
        let spec = |value: &Value| {
            let mut spec = value.clone();
            // On the server, a Deployment's annotations count as its spec.
            spec["metadata"] = if value["kind"] == "Deployment" {
                value["metadata"]["annotations"].clone()
            } else {
                Value::Null
            };
            spec["status"] = Value::Null;
            spec
        };
        value["metadata"]["generation"] =
            (old.generation() + i64::from(spec(old) != spec(&value))).into();
        self.store(target, value);
    }

    pub fn delete(&mut self, target: &Ref) {
        if let Some(mut value) = self.objects.get(target).map(|object| (**object).clone()) {
            value["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
            self.store(target, value);
        }
    }

    fn store(&mut self, target: &Ref, mut value: Value) {
        self.revision += 1;
        value["metadata"]["resourceVersion"] = self.revision.to_string().into();
        let object = Object::new(value, target.kind.cluster.as_deref());
        if !object.is_deleting() || object.finalizers().next().is_some() {
            self.objects.insert(target.clone(), object);
            return;
        }
        self.objects.remove(target);
        for child in Vec::from_iter(self.objects.values().cloned()) {
            let is_remote_child = child.label(OWNER_UID_LABEL) == Some(object.uid());
            if is_remote_child && children::is_adopted(&child) {
                let mut released = (*child).clone();
                json_patch::merge(&mut released, &children::release_patch());
                self.update(&Ref::from(&child), released);
            } else if is_remote_child || child.owners().any(|owner| owner["uid"] == object.uid()) {
                self.delete(&Ref::from(&child));
            }
        }
    }

    /// What a create, apply or patch would make of its target. `body` has its bindings filled in.
    pub fn result(&self, action: &Action, body: &Value) -> Result<Value, String> {
        let Ref {
            kind,
            namespace,
            name,
        } = &action.target;
        let current = self
            .objects
            .get(&action.target)
            .map(|object| (**object).clone());
        let mut old =
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}});
        json_patch::merge(&mut old, &json!({"metadata": {"namespace": namespace}}));
        match (&action.operation, current) {
            (Operation::Create(_), Some(_)) => return Err("it already exists".into()),
            (_, Some(current)) => old = current,
            (Operation::Create(_) | Operation::Apply { .. }, None) if !action.status => {}
            (_, None) => return Err("it does not exist".into()),
        }
        let mut new = old.clone();
        if let Operation::JsonPatch(_) = action.operation {
            let patch: json_patch::Patch =
                serde_json::from_value(body.clone()).map_err(|error| error.to_string())?;
            json_patch::patch(&mut new, &patch).map_err(|error| error.to_string())?;
        } else {
            if let (Operation::Apply { .. }, Some(last)) = (
                &action.operation,
                self.applied.get(&(action.target.clone(), action.status)),
            ) {
                remove_dropped(&mut new, last, body);
            }
            json_patch::merge(&mut new, body);
        }
        // A write to the status changes nothing else, and any other write does not change the status.
        let (mut result, status) = if action.status {
            (old, new)
        } else {
            (new, old)
        };
        if let Some(map) = result.as_object_mut() {
            map.remove("status");
            map.extend(
                status
                    .get("status")
                    .map(|status| ("status".into(), status.clone())),
            );
        }
        Ok(result)
    }
}

/// Removes the fields that the last apply named and this one does not.
fn remove_dropped(value: &mut Value, last: &Value, body: &Value) {
    let (Some(map), Some(last)) = (value.as_object_mut(), last.as_object()) else {
        return;
    };
    for (name, was) in last {
        if let Some(inner) = map.get_mut(name) {
            remove_dropped(inner, was, &body[name]);
            if body.get(name).is_none() && inner.as_object().is_none_or(|rest| rest.is_empty()) {
                map.remove(name);
            }
        }
    }
}
