//! The faults that are only requests from someone other than the host, and so work on any cluster.

use std::sync::Arc;

use imbl::OrdMap;
use jsonptr::{Pointer, PointerBuf};
use serde_json::{Value, json};
use trimtab_engine::{Module, Snapshot};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Memo, Object, Pattern, Propagation, Request, Verb, write};

use crate::fault::Fault;
use crate::format::FaultKind;
use crate::script::USER;

/// The field manager of a fault's writes.
const OUTSIDER: &str = "kubectl-edit";

/// What `outsideEdit` writes, as text and in base64.
pub(crate) const EDITED: [&str; 2] = ["edited", "ZWRpdGVk"];

/// Where `outsideEdit` looks for a string to change, in this order.
const EDITABLE_FIELDS: [&str; 3] = ["/spec/template/spec/containers/0/image", "/data", "/spec"];

/// The objects as their users wrote them, without what the server and the modules added.
#[derive(Clone, Default, Hash)]
pub(crate) struct UserObjects(OrdMap<Key, Value>);

impl UserObjects {
    /// Takes the starting state, apart from its CRDs, as its users' work.
    pub fn new(objects: &[(Key, Value)]) -> Self {
        let mut written = OrdMap::new();
        for (key, value) in objects {
            if &*key.kind.name == "CustomResourceDefinition" {
                continue;
            }

            let mut body = value.clone();
            body["metadata"] = write::identity(key)["metadata"].take();
            let patch = json!({
                "status": null,
                "metadata": {
                    "labels": value["metadata"]["labels"],
                    "annotations": value["metadata"]["annotations"],
                    "ownerReferences": value["metadata"]["ownerReferences"],
                },
            });
            json_patch::merge(&mut body, &patch);
            encode_if_secret(key, &mut body);
            written.insert(key.clone(), body);
        }
        Self(written)
    }

    /// Follows a request of a step. A patch to an object that a module made does not make it a user's.
    pub fn record(&mut self, request: &Request, catalog: &Catalog) {
        if request.status {
            return;
        }
        let Some(body) = request.verb.body() else {
            self.0.remove(&request.target);
            return;
        };

        if let Some(known) = self.0.get_mut(&request.target) {
            if matches!(request.verb, Verb::MergePatch(_)) {
                let defaulted =
                    write::normalized(&catalog.get(&request.target.kind), known.clone());
                keep_defaults(known, &defaulted, body);
            }
            json_patch::merge(known, body);
        } else if matches!(request.verb, Verb::Apply { .. }) {
            self.0.insert(request.target.clone(), body.clone());
        }
        if let Some(known) = self.0.get_mut(&request.target) {
            encode_if_secret(&request.target, known);
        }
    }

    /// One object as its user wrote it.
    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.0.get(key)
    }

    /// The request that creates an object again, as its user wrote it.
    pub fn creation(&self, key: &Key) -> Option<Request> {
        let body = self.0.get(key)?.clone();
        Some(Request::new(USER, key.clone(), Verb::Create(body)))
    }

    /// Each fault that an outsider could cause now, with its request. For `recreate` that is the deletion.
    pub fn outside_faults(
        &self,
        objects: &Snapshot,
        modules: &[Arc<Module>],
        editable: &Memo<Option<PointerBuf>>,
    ) -> Vec<(Fault, Request)> {
        let mut faults = Vec::new();
        for object in objects.iter() {
            if let Some((kind, verb)) = self.fault_for(object, modules, editable) {
                let key = object.key();
                let target = Some(Pattern::from(key).to_string());
                let request = Request::new(OUTSIDER, key.clone(), verb);
                faults.push((Fault { kind, target }, request));
            }
        }
        faults
    }

    fn fault_for(
        &self,
        object: &Object,
        modules: &[Arc<Module>],
        editable: &Memo<Option<PointerBuf>>,
    ) -> Option<(FaultKind, Verb)> {
        if object.is_deleting() {
            return None;
        }
        let key = object.key();
        let delete = Verb::Delete(Propagation::Background);

        if key.kind.is("batch", "Job") {
            return has_finished(object).then_some((FaultKind::JobCleanUp, delete));
        }

        let reconciles_it = |module: &Arc<Module>| module.manifest.standing(object).is_some();
        if self.0.contains_key(key) && modules.iter().any(reconciles_it) {
            return Some((FaultKind::Recreate, delete));
        }

        if !modules.iter().any(|module| may_write(module, &key.kind)) {
            return None;
        }
        let pointer = editable.get_or(object.content_hash(), || applied_string(object))?;
        let value = EDITED[usize::from(key.kind.is("", "Secret"))];
        let patch = json!([{"op": "replace", "path": pointer.as_str(), "value": value}]);
        Some((FaultKind::OutsideEdit, Verb::JsonPatch(patch)))
    }
}

/// A patch that reaches into a map which only a default has made keeps the rest of that map.
fn keep_defaults(known: &mut Value, defaulted: &Value, patch: &Value) {
    let (Some(known), Some(patch)) = (known.as_object_mut(), patch.as_object()) else {
        return;
    };
    for (name, inner) in patch {
        if inner.is_object() && defaulted[name].is_object() {
            let own = known.entry(name).or_insert_with(|| defaulted[name].clone());
            keep_defaults(own, &defaulted[name], inner);
        }
    }
}

/// Otherwise an early `stringData` would win over a later `data`.
fn encode_if_secret(key: &Key, body: &mut Value) {
    if key.kind.is("", "Secret") {
        write::encode_string_data(body);
    }
}

fn has_finished(job: &Object) -> bool {
    let job = job.value();
    let Some(conditions) = job["status"]["conditions"].as_array() else {
        return false;
    };
    conditions.iter().any(|condition| {
        let is_final = condition["type"] == "Complete" || condition["type"] == "Failed";
        is_final && condition["status"] == "True"
    })
}

fn may_write(module: &Module, kind: &Kind) -> bool {
    let mut accesses = module.manifest.access.iter();
    accesses.any(|access| access.scope.kind == *kind && !access.writes.is_empty())
}

/// The first string in the [`EDITABLE_FIELDS`] of `object`, if a module has applied it.
fn applied_string(object: &Object) -> Option<PointerBuf> {
    let whole = object.whole();
    let entries = whole["metadata"]["managedFields"].as_array()?;
    let entry = entries.iter().find(|entry| is_applied_by_module(entry))?;

    let pointer = EDITABLE_FIELDS.into_iter().find_map(|field| {
        let value = whole.pointer(field)?;
        first_string(value, Pointer::from_static(field))
    })?;

    let mut owned = &entry["fieldsV1"];
    for token in pointer.tokens() {
        // managedFields names a list's items by key and not by index, so owning the list has to do.
        if token.encoded() == "0" {
            break;
        }
        owned = owned.get(format!("f:{}", token.encoded()))?;
    }
    Some(pointer)
}

fn is_applied_by_module(managed_fields_entry: &Value) -> bool {
    let manager = managed_fields_entry["manager"].as_str().unwrap_or_default();
    managed_fields_entry["operation"] == "Apply" && manager.starts_with("trimtab/")
}

/// The first string in `value`, which is at `pointer`. Lists are not searched.
fn first_string(value: &Value, pointer: &Pointer) -> Option<PointerBuf> {
    match value {
        Value::String(_) => Some(pointer.to_buf()),
        Value::Object(map) => map
            .iter()
            .find_map(|(name, inner)| first_string(inner, &pointer.with_trailing_token(name))),
        _ => None,
    }
}
