//! Masks the messages in a status before it is written (rule 8). Whoever may read the object would
//! otherwise read the Secret that an error in a condition quotes.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_model::Parts;

use super::view::View;
use crate::plan::{Action, Operation};
use crate::secrets::Secrets;

/// `actions`, with no Secret value in a `message` of a status.
///
/// A value that is the name or namespace of an object in the decision stays, as when a database is named after its
/// owner. So does a message that the target has already, which may be another writer's.
pub(super) fn masked<'a>(actions: &'a [Action], view: &View) -> Cow<'a, [Action]> {
    let mut secrets = Secrets::default();
    if actions.iter().filter_map(Action::body).any(may_hold_status) {
        secrets.learn_plan(&view.module, &view.reads, actions);
    }
    if secrets.is_empty() {
        return Cow::Borrowed(actions);
    }

    let keys = view.reads.objects.keys();
    let keys = keys.chain(actions.iter().map(|action| &action.target));
    let names = BTreeSet::from_iter(keys.flat_map(|key| [&*key.name, &*key.namespace]));

    let mut masked = actions.to_vec();
    for action in &mut masked {
        if let Operation::Write { verb, .. } = &mut action.operation
            && let Some(body) = verb.body_mut().filter(|body| may_hold_status(body))
        {
            let mut stored = BTreeSet::new();
            if let Some(target) = view.peek(&action.target) {
                edit_messages(&mut target.parts(&Parts::of(["status"])), &mut |message| {
                    stored.insert(message.clone());
                });
            }
            edit_messages(body, &mut |message| {
                if !stored.contains(message) {
                    *message = secrets.scrub_except(message, |value| names.contains(value));
                }
            });
        }
    }
    Cow::Owned(masked)
}

fn may_hold_status(body: &Value) -> bool {
    let annotations = body["metadata"]["annotations"].as_object();
    let mut annotations = annotations.into_iter().flat_map(|map| map.values());
    body.is_array() || body["status"].is_object() || annotations.any(|own| record(own).is_some())
}

/// The status that an annotation holds for a kind that has none of its own, with its version and uid.
fn record(annotation: &Value) -> Option<Value> {
    let text = annotation
        .as_str()
        .filter(|text| text.contains("\"message\""))?;
    let record: Value = text.parse().ok()?;
    (record["status"].is_object() && record["uid"].is_string()).then_some(record)
}

/// `body` is an object, a merge patch or a JSON patch.
fn edit_messages(body: &mut Value, edit: &mut impl FnMut(&mut String)) {
    for operation in body.as_array_mut().into_iter().flatten() {
        let path = operation["path"].as_str().unwrap_or_default().to_owned();
        if path.split('/').nth(1) == Some("status")
            && let Some(value) = operation.get_mut("value")
        {
            edit_field(path.rsplit('/').next().unwrap_or_default(), value, edit);
        }
    }
    if let Some(status) = body.get_mut("status") {
        edit_field("status", status, edit);
    }

    let annotations = body.pointer_mut("/metadata/annotations");
    for (_, annotation) in annotations
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        if let Some(written) = record(annotation) {
            let mut edited = written.clone();
            edit_field("status", &mut edited["status"], edit);
            if edited != written {
                *annotation = edited.to_string().into();
            }
        }
    }
}

fn edit_field(name: &str, value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) if name == "message" => edit(text),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| edit_field(name, item, edit)),
        Value::Object(map) => {
            for (name, inner) in map {
                edit_field(name, inner, edit);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn messages_are_found_in_each_way_to_write_a_status() {
        let bodies = |message: &str| {
            let status = json!({"conditions": [{"reason": "a", "message": message}]});
            let record = json!({"version": 1, "uid": "1", "status": status}).to_string();
            [
                json!({"spec": {"message": "a"}, "status": status}),
                json!({"metadata": {"annotations": {"status": record, "message": "a"}}}),
                json!([{"path": "/status", "value": status}, {"path": "/spec/message", "value": "a"}]),
                json!([{"path": "/status/conditions/0/message", "value": message}]),
            ]
        };
        for (mut body, expected) in bodies("a").into_iter().zip(bodies("b")) {
            assert!(may_hold_status(&body));
            edit_messages(&mut body, &mut |message| *message = "b".into());
            assert_eq!(body, expected);
        }
    }
}
