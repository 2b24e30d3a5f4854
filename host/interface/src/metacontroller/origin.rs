//! What a child was made from, and whether the hook has come to want another.
//!
//! A child's values alone cannot tell. Admission may have changed them, and would do so again to a new
//! child. So a child is outdated only if the hook's wish has changed as well.

use serde_json::{Value, json};
use trimtab_conventions::object;
use trimtab_engine::{Action, Fault, Operation, View};
use trimtab_model::{Key, Verb, text};

/// Metacontroller's copy of the manifest that it last wrote.
const LAST_APPLIED: &str = "metacontroller.k8s.io/last-applied-configuration";
/// The adapter's digest of the manifest that it last wrote.
const DIGEST: &str = "metacontroller.trimtab.dev/digest";
const DIGEST_LENGTH: usize = 16;

/// Adds its digest to a wanted child. A Secret gets none, since its values could be guessed from that.
pub(super) fn record(manifest: &mut Value) {
    if object::group_and_kind(manifest) != ("", "Secret") {
        let patch = json!({"metadata": {"annotations": {DIGEST: digest(manifest)}}});
        json_patch::merge(manifest, &patch);
    }
}

/// The manifest from which Metacontroller made `child`, unless the adapter has recorded a later one.
pub(super) fn last_applied(child: &Value) -> Option<Value> {
    if object::annotation(child, DIGEST).is_some() {
        return None;
    }
    object::annotation(child, LAST_APPLIED)?.parse().ok()
}

/// Whether `child` is known to have been written from `manifest`.
pub(super) fn is_made_from(child: &Value, manifest: &Value) -> bool {
    match last_applied(child) {
        Some(earlier) => essence(&earlier) == essence(manifest),
        None => object::annotation(child, DIGEST) == Some(&digest(manifest)),
    }
}

/// Whether `manifest` would change a value of `child`, or lacks a field that `child` was made with.
pub(super) fn differs(
    child: &Value,
    manifest: &Value,
    target: &Key,
    view: &mut View,
) -> Result<bool, Fault> {
    if last_applied(child).is_some_and(|earlier| drops(&essence(&earlier), &essence(manifest))) {
        return Ok(true);
    }

    // With the marks as they are, neither a takeover nor a new mark of the host's counts as a change.
    let mut body = essence(manifest);
    for field in ["labels", "annotations"] {
        for (name, value) in child["metadata"][field].as_object().into_iter().flatten() {
            if is_mark(name) {
                json_patch::merge(&mut body, &json!({"metadata": {field: {name: value}}}));
            }
        }
    }
    if let Some(owners) = child["metadata"].get("ownerReferences") {
        body["metadata"]["ownerReferences"] = owners.clone();
    }
    let apply = Operation::Write {
        verb: Verb::Apply { body, force: true },
        status: false,
    };
    Ok(!view.changes(Action::new(target.clone(), apply))?.is_empty())
}

fn is_mark(name: &str) -> bool {
    name == LAST_APPLIED || name.contains("trimtab.dev/")
}

fn digest(manifest: &Value) -> String {
    text::digest(essence(manifest).to_string())[..DIGEST_LENGTH].into()
}

/// `manifest` without what the server and the host add. A hook may return a child as it was shown.
fn essence(manifest: &Value) -> Value {
    let mut fields = manifest.as_object().cloned().unwrap_or_default();
    fields.remove("status");

    let mut metadata = json!({});
    if let Some(finalizers) = manifest["metadata"].get("finalizers") {
        metadata["finalizers"] = finalizers.clone();
    }
    for field in ["labels", "annotations"] {
        for (name, value) in manifest["metadata"][field]
            .as_object()
            .into_iter()
            .flatten()
        {
            if !is_mark(name) {
                metadata[field][name] = value.clone();
            }
        }
    }
    fields.insert("metadata".into(), metadata);
    fields.into()
}

/// Whether `earlier` has a field or a list's item that `later` lacks.
fn drops(earlier: &Value, later: &Value) -> bool {
    match earlier {
        Value::Null => false,
        _ if later.is_null() => true,
        Value::Object(fields) => fields.iter().any(|(name, own)| drops(own, &later[name])),
        Value::Array(items) => {
            let mut items = items.iter().enumerate();
            items.any(|(index, own)| drops(own, &later[index]))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(data: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data})
    }

    #[test]
    fn either_record_tells_what_a_child_was_made_from() {
        let manifest = map(json!({"a": "1"}));
        let mut own = manifest.clone();
        record(&mut own);
        let mut earlier = manifest.clone();
        earlier["metadata"]["namespace"] = "shop".into();
        let mut moved = manifest.clone();
        moved["metadata"]["annotations"][LAST_APPLIED] = earlier.to_string().into();

        for mut child in [own, moved] {
            child["metadata"]["uid"] = "1".into();
            assert!(is_made_from(&child, &manifest) && is_made_from(&child, &child));
            assert!(!is_made_from(&child, &map(json!({"a": "2"}))));
        }
        assert!(!is_made_from(&manifest, &manifest));
    }

    #[test]
    fn a_secret_gets_no_digest() {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"pin": "MDA3"}});
        record(&mut secret);
        assert_eq!(secret["metadata"], Value::Null);
    }

    #[test]
    fn only_a_missing_field_or_item_is_dropped() {
        let earlier = json!({"list": [{"a": 1}, {"b": 2}], "unset": null});
        for (list, is_dropped) in [
            (json!([{"a": 1.0}, {"b": 3, "c": 4}, {}]), false),
            (json!([{"a": 1}]), true),
            (json!([{}, {"b": 2}]), true),
            (Value::Null, true),
        ] {
            assert_eq!(drops(&earlier, &json!({"list": list})), is_dropped);
        }
    }
}
