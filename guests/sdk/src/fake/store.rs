//! The fake cluster's objects, and what writes do to them.

use std::collections::BTreeMap;

use trimtab_conventions::children;
use trimtab_conventions::marks::OWNER_UID_LABEL;

use crate::prelude::*;
use crate::{Operation, Propagation};

/// The metadata that only the server sets.
const SERVER_METADATA: [&str; 5] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
];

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
        drop_empty_metadata(&mut value);
        if value == **old {
            return;
        }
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
        let Some(object) = self.objects.get(target).filter(|own| !own.is_deleting()) else {
            return;
        };
        let mut value = (**object).clone();
        value["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        value["metadata"]["generation"] = (object.generation() + 1).into();
        self.store(target, value);
    }

    /// Carries out a write whose marks and bindings are filled in.
    pub fn write(&mut self, action: &Action) -> Result<(), String> {
        let target = &action.target;
        if let Operation::Delete(propagation) = action.operation {
            if let Some(owner) = self.objects.get(target).cloned()
                && propagation == Propagation::Orphan
            {
                for dependent in self.dependents(&owner) {
                    self.disown(&dependent, &owner);
                }
            }
            self.delete(target);
            return Ok(());
        }

        self.update(target, self.result(action)?);
        if let Operation::Apply { body, .. } = &action.operation {
            self.applied
                .insert((target.clone(), action.status), body.clone());
        }
        Ok(())
    }

    /// Takes from `other` all that it has of one object.
    pub fn copy_from(&mut self, other: &Self, target: &Ref) {
        match other.objects.get(target) {
            Some(object) => self.objects.insert(target.clone(), object.clone()),
            None => self.objects.remove(target),
        };
        self.applied.retain(|(key, _), _| key != target);
        let applied = other.applied.iter().filter(|((key, _), _)| key == target);
        self.applied
            .extend(applied.map(|(key, body)| (key.clone(), body.clone())));
    }

    fn dependents(&self, owner: &Object) -> Vec<Object> {
        let is_owned = |own: &&Object| own.owners().any(|other| other["uid"] == owner.uid());
        self.objects.values().filter(is_owned).cloned().collect()
    }

    fn disown(&mut self, dependent: &Object, owner: &Object) {
        let mut value = (**dependent).clone();
        let others = dependent
            .owners()
            .filter(|other| other["uid"] != owner.uid());
        value["metadata"]["ownerReferences"] = others.cloned().collect();
        self.update(&Ref::from(dependent), value);
    }

    fn has_other_owner(&self, dependent: &Object) -> bool {
        let exists = |owner: &Value| self.objects.values().any(|own| owner["uid"] == own.uid());
        dependent.owners().any(exists)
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
            let is_remote_child = child.label(OWNER_UID_LABEL) == Some(object.uid())
                && !children::is_retained(&child);
            if is_remote_child && children::is_adopted(&child) {
                let mut released = (*child).clone();
                json_patch::merge(&mut released, &children::release_patch());
                self.update(&Ref::from(&child), released);
            } else if is_remote_child {
                self.delete(&Ref::from(&child));
            }
        }
        for dependent in self.dependents(&object) {
            if self.has_other_owner(&dependent) {
                self.disown(&dependent, &object);
            } else {
                self.delete(&Ref::from(&dependent));
            }
        }
    }

    /// What a create, an apply or a patch would make of its target.
    pub fn result(&self, action: &Action) -> Result<Value, String> {
        let target = &action.target;
        let old = match (&action.operation, self.objects.get(target)) {
            (Operation::Create(_), Some(_)) => return Err("it already exists".into()),
            (_, Some(current)) => (**current).clone(),
            (Operation::Create(_) | Operation::Apply { .. }, None) if !action.on_subresource() => {
                identity(target)
            }
            (_, None) => return Err("it does not exist".into()),
        };

        let mut new = old.clone();
        match &action.operation {
            Operation::JsonPatch(operations) => apply_json_patch(&mut new, operations)
                .map_err(|cause| format!("the JSON patch fails: {cause}"))?,
            Operation::Patch(patch) => {
                json_patch::merge(&mut new, &without_nulls_in_lists(patch, false))
            }
            Operation::Apply { body, .. } => {
                if let Some(last) = self.applied.get(&(target.clone(), action.status)) {
                    remove_dropped(&mut new, last, body);
                }
                json_patch::merge(&mut new, body);
            }
            _ => json_patch::merge(&mut new, action.body().unwrap_or(&json!({}))),
        }
        if new["metadata"]["name"] != old["metadata"]["name"] {
            return Err("/metadata/name cannot be changed".into());
        }

        // A write to the status changes nothing else, and any other write does not change the status.
        if action.on_subresource() {
            let mut result = old;
            copy_field(&new, &mut result, "status");
            return Ok(result);
        }
        copy_field(&old, &mut new, "status");
        for name in SERVER_METADATA {
            copy_field(&old["metadata"], &mut new["metadata"], name);
        }
        drop_empty_metadata(&mut new);
        Ok(new)
    }
}

fn identity(target: &Ref) -> Value {
    let kind = &target.kind;
    let mut value = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": target.name}});
    if let Some(namespace) = &target.namespace {
        value["metadata"]["namespace"] = json!(namespace);
    }
    value
}

fn apply_json_patch(
    value: &mut Value,
    operations: &Value,
) -> Result<(), Box<dyn std::error::Error>> {
    let patch: json_patch::Patch = serde_json::from_value(operations.clone())?;
    Ok(json_patch::patch(value, &patch)?)
}

fn copy_field(from: &Value, to: &mut Value, name: &str) {
    if let Some(map) = to.as_object_mut() {
        match from.get(name) {
            Some(value) => map.insert(name.into(), value.clone()),
            None => map.remove(name),
        };
    }
}

/// The server stores no empty labels, annotations, finalizers or owner references.
fn drop_empty_metadata(object: &mut Value) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, value| *value != json!({}) && *value != json!([]));
    }
}

/// The server drops the null fields of the maps in a merge patch's lists.
fn without_nulls_in_lists(value: &Value, in_list: bool) -> Value {
    match value {
        Value::Array(items) => {
            let cleaned = items.iter().map(|item| without_nulls_in_lists(item, true));
            cleaned.collect()
        }
        Value::Object(map) => {
            let mut cleaned = json!({});
            for (name, inner) in map {
                if !in_list || !inner.is_null() {
                    cleaned[name] = without_nulls_in_lists(inner, in_list);
                }
            }
            cleaned
        }
        other => other.clone(),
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
