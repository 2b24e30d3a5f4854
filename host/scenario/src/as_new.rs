//! Takes a starting state back to before any module has seen it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_conventions::object;
use trimtab_engine::{Module, PAUSED};
use trimtab_model::schema::Catalog;
use trimtab_model::write::LAST_APPLIED;
use trimtab_model::{Key, Object, Request, Verb, write};

/// The field manager of a client-side `kubectl apply`.
const KUBECTL: &str = "kubectl-client-side-apply";

/// Whether the module would be asked about this object if it were new.
pub(crate) fn is_owner(object: &Object, modules: &[Arc<Module>]) -> bool {
    modules.iter().any(|module| module.manifest.selects(object))
}

/// Drops the owners' children, and what controllers have written on the owners.
pub(crate) fn as_new(objects: &mut Vec<(Key, Value)>, modules: &[Arc<Module>]) {
    objects.retain(|(_, value)| object::label(value, CHILD_LABEL).is_none());

    let mut uids = BTreeSet::new();
    for (key, value) in objects.iter_mut() {
        let read = Object::new(&key.kind.cluster, value.clone());
        if read.is_ok_and(|read| is_owner(&read, modules)) {
            uids.insert(object::uid(value).to_owned());
            forget_the_past(value);
        }
    }

    uids.remove("");
    objects.retain(|(_, value)| {
        let mut owners = object::owner_references(value);
        !owners.any(|owner| uids.contains(owner["uid"].as_str().unwrap_or_default()))
    });
}

/// Makes each owner look as a client-side `kubectl apply` leaves it. What becomes of a field that a module
/// gives up depends on who else owns it, and in a file nobody does.
pub(crate) fn as_applied(objects: &mut [(Key, Value)], modules: &[Arc<Module>], catalog: &Catalog) {
    for (key, value) in objects {
        let read = Object::new(&key.kind.cluster, value.clone());
        if !read.is_ok_and(|read| is_owner(&read, modules)) {
            continue;
        }
        // Only kubectl reads its text, and the whole object there would be a second copy of a Secret.
        let text = write::identity(key).to_string();
        json_patch::merge(
            value,
            &json!({"metadata": {"annotations": {LAST_APPLIED: text}}}),
        );

        let create = Request::new(KUBECTL, key.clone(), Verb::Create(value.clone()));
        if let Ok(mut written) = write::perform(&catalog.get(&key.kind), None, &create) {
            value["metadata"]["managedFields"] = written.object["metadata"]["managedFields"].take();
        }
    }
}

/// `object` as it is in its user's file.
pub(crate) fn without_last_applied(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
    object
}

fn forget_the_past(owner: &mut Value) {
    let metadata = json!({
        "generation": null,
        "finalizers": null,
        "deletionTimestamp": null,
        "deletionGracePeriodSeconds": null,
        "managedFields": null,
    });
    json_patch::merge(owner, &json!({"status": null, "metadata": metadata}));
    if let Some(Value::Object(annotations)) = owner.pointer_mut("/metadata/annotations") {
        annotations.retain(|name, _| name == PAUSED || !name.contains("trimtab.dev/"));
    }
}
