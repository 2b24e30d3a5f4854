//! How a status and its conditions are written, by the Rust SDK and by the host for the other SDKs.

use serde_json::{Map, Value, json};

use crate::health::Health;
use crate::object;
use crate::planner::ChildState;

/// The condition that sums up an owner's children.
pub const READY: &str = "Ready";

/// The reason of `Ready` while a decision or a write keeps failing.
pub const RECONCILE_FAILED: &str = "ReconcileFailed";
/// The reason of a condition while the server refuses one of the module's writes.
pub const WRITE_REFUSED: &str = "WriteRefused";
/// The reasons that only Trimtab gives `Ready`.
pub const OWN_REASONS: [&str; 5] = [
    "ChildrenReady",
    "ChildNotReady",
    "ChildFailed",
    WRITE_REFUSED,
    RECONCILE_FAILED,
];

/// The server's limit for a standard condition is 32 KiB. People read far less.
const MAX_MESSAGE_BYTES: usize = 4096;
/// The version of a status that is kept in an annotation.
const VERSION: u32 = 1;

/// What a module says about one aspect of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Condition {
    /// Such as `Ready`.
    pub kind: String,
    /// None is `Unknown`.
    pub status: Option<bool>,
    /// One UpperCamelCase word.
    pub reason: String,
    /// A sentence for people.
    pub message: String,
}

impl Condition {
    /// A condition that is `True`, `False`, or with `None`, `Unknown`.
    pub fn new(
        kind: &str,
        status: impl Into<Option<bool>>,
        reason: &str,
        message: impl Into<String>,
    ) -> Self {
        let mut message: String = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            message =
                whole_words(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]).into();
        }
        Self {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message,
        }
    }
}

/// A text that was cut, without its last word. The host could not tell the start of a Secret's value there.
pub fn whole_words(cut: &str) -> &str {
    cut.rsplit_once(char::is_whitespace)
        .map_or(cut, |(words, _)| words)
}

/// The error for a wanted child that does not say which object it is.
pub const UNNAMED_CHILD: &str = "a wanted child needs an apiVersion, a kind and a metadata.name";

/// The reason of a plan for `wanted` children, which writes or removes `pending`.
pub fn children_reason(wanted: usize, pending: usize) -> String {
    let noun = if wanted == 1 { "child" } else { "children" };
    match pending {
        0 => format!("it has the {wanted} {noun} that it wants"),
        _ => format!("it wants {wanted} {noun}, with {pending} to write or remove"),
    }
}

/// `Ready`, for an owner with these children, each by its name. `judge` gives a child's health.
pub fn ready<Object>(
    children: &[(String, ChildState<Object>)],
    judge: impl Fn(&Object) -> Health,
) -> Condition {
    let mut waiting = None;
    for (name, state) in children {
        let not_ready =
            |reason, why: &str| Condition::new(READY, false, reason, format!("{name}: {why}"));
        match &state.health(&judge) {
            Health::Ready(_) => {}
            Health::Failed(why) => return not_ready("ChildFailed", why),
            Health::Progressing(why) | Health::Unknown(why) => {
                waiting = waiting.or(Some(not_ready("ChildNotReady", why)));
            }
        }
    }
    waiting.unwrap_or_else(|| Condition::new(READY, true, "ChildrenReady", "each child is ready"))
}

/// `Ready`, for an owner one of whose writes the server has refused with `message`.
pub fn refused(message: String) -> Condition {
    Condition::new(READY, false, WRITE_REFUSED, message)
}

/// Puts `condition` into `conditions`, and says whether its status, reason or message is new.
///
/// `lastTransitionTime` moves to `now` only when the status flips.
pub fn set_condition(
    conditions: &mut Vec<Value>,
    condition: Condition,
    generation: Option<i64>,
    now: &str,
) -> bool {
    let status = match condition.status {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    let index = conditions
        .iter()
        .position(|own| own["type"] == *condition.kind);
    let old = index.map_or(&Value::Null, |index| &conditions[index]);
    let is_new = old["status"] != status
        || old["reason"] != *condition.reason
        || old["message"] != *condition.message;
    let since = match old["lastTransitionTime"].as_str() {
        Some(time) if old["status"] == status => time,
        _ => now,
    };

    let mut new = json!({
        "type": condition.kind,
        "status": status,
        "reason": condition.reason,
        "message": condition.message,
        "lastTransitionTime": since,
    });
    if let Some(generation) = generation {
        new["observedGeneration"] = generation.into();
    }
    match index {
        Some(index) => conditions[index] = new,
        None => conditions.push(new),
    }
    is_new
}

/// The status in the annotation called `name`. A copy of the object, or a restored one, has none.
pub fn read_record(owner: &Value, name: &str) -> Value {
    let text = object::annotation(owner, name).unwrap_or_default();
    let mut record: Value = text.parse().unwrap_or_default();
    if record["version"] == VERSION && record["uid"] == object::uid(owner) {
        record["status"].take()
    } else {
        Value::Null
    }
}

/// The text of the annotation that holds `status`.
pub fn record(owner: &Value, status: &Value) -> String {
    json!({"version": VERSION, "uid": object::uid(owner), "status": status}).to_string()
}

/// Whether a status in an annotation can name a generation.
///
/// Some kinds have none. A Deployment gets a new one with each change to an annotation, so an annotation
/// that named it would never be up to date.
pub fn record_names_generations(owner: &Value) -> bool {
    object::generation(owner) > 0 && object::group_and_kind(owner) != ("apps", "Deployment")
}

/// The body that writes `patch`, which leads to `status`: a merge patch, or as a list a JSON patch.
pub fn patch_body(patch: Value, status: &Value) -> Value {
    // The server drops the nulls from a list in a merge patch, where they may be required.
    if has_null_in_list(&patch, false) {
        json!([{"op": "add", "path": "/status", "value": status}])
    } else {
        json!({"status": patch})
    }
}

/// `status` with only its conditions and `observedGeneration`, and then `fields`.
pub fn with_fields(status: &Value, mut fields: Map<String, Value>) -> Value {
    fields.retain(|_, value| !value.is_null());
    for kept in ["conditions", "observedGeneration"] {
        if let Some(value) = status.get(kept) {
            fields.entry(kept).or_insert_with(|| value.clone());
        }
    }
    fields.into()
}

/// The JSON merge patch that turns `old` into `new`, if they differ.
pub fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else {
        return (old != new).then(|| new.clone());
    };
    let removed = old
        .keys()
        .filter(|name| !new.contains_key(*name))
        .map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter_map(|(name, value)| {
        Some((
            name.clone(),
            merge_patch(old.get(name).unwrap_or(&Value::Null), value)?,
        ))
    });
    Some(removed.chain(changed).collect::<Map<_, _>>())
        .filter(|patch| !patch.is_empty())
        .map(Value::Object)
}

fn has_null_in_list(value: &Value, in_list: bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_null_in_list(item, true)),
        Value::Object(map) => map.values().any(|inner| has_null_in_list(inner, in_list)),
        other => in_list && other.is_null(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_is_not_cut_inside_a_word() {
        let filler = "x".repeat(MAX_MESSAGE_BYTES - 5);
        let condition = Condition::new(READY, false, "Bad", format!("{filler} password"));
        assert_eq!(condition.message, filler);
    }
}
