//! Mutations at admission that could not be undone. They have no record, and the watch never makes them.

use serde_json::{Value, json};
use trimtab_conventions::status::merge_patch;
use trimtab_model::schema::KindInfo;
use trimtab_model::{Object, Request, Verb, write};

fn patched(object: &Value, patch: &Value, info: &KindInfo) -> Value {
    let mut after = object.clone();
    json_patch::merge(&mut after, patch);
    write::normalized(info, after)
}

/// Whether the server would take `patch`, and the way back. The few fields of a Pod that can change restart it.
pub(super) fn can_be_undone(patch: &Value, object: &Object, info: &KindInfo) -> bool {
    if object.key().kind.is("", "Pod") {
        return false;
    }
    let before = write::normalized(info, object.value());
    let after = patched(&before, patch, info);

    let request = Request::new("", object.key().clone(), Verb::MergePatch(json!({})));
    let is_taken = |old, new| write::check(info, &request, Some(old), new).is_ok();
    is_taken(&before, &after) && is_taken(&after, &before)
}

/// The part of `patch` that is for the fields which an update from `old` to `incoming` changes.
///
/// So a manifest that is applied again is mutated as it was the first time, and no other field is mutated twice.
pub(super) fn in_update(
    patch: &Value,
    incoming: &Value,
    old: &Object,
    info: &KindInfo,
) -> Option<Value> {
    let mutated = patched(incoming, patch, info);
    merge_patch(incoming, &choose(&old.value(), incoming, &mutated))
}

fn choose(old: &Value, incoming: &Value, mutated: &Value) -> Value {
    match (incoming, mutated) {
        _ if incoming == old => incoming.clone(),
        _ if mutated == old => mutated.clone(),
        (Value::Object(own), Value::Object(changed)) => {
            let names = own.keys().chain(changed.keys());
            let fields =
                names.map(|name| (name, choose(&old[name], &incoming[name], &mutated[name])));
            fields.filter(|(_, value)| !value.is_null()).collect()
        }
        (Value::Array(own), Value::Array(changed)) if own.len() == changed.len() => {
            let item = |index: usize| choose(&old[index], &own[index], &changed[index]);
            (0..own.len()).map(item).collect()
        }
        // An item that the module appends may be there already.
        (Value::Array(_), _) => incoming.clone(),
        _ => mutated.clone(),
    }
}
