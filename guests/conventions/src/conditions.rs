//! What an object's conditions say of its health, by the conventions for their types.

use serde_json::Value;

use crate::marks;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The entries of `status.conditions`.
pub fn of(object: &Value) -> impl Iterator<Item = &Value> {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
}

/// `object`, with the statuses that modules keep in its annotations added to its real one.
pub fn with_annotated_statuses(mut object: Value) -> Value {
    let annotations = object["metadata"]["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for (_, record) in annotations
        .iter()
        .filter(|(name, _)| marks::STATUS.module_in(name).is_some())
    {
        let record: Value = text(record).parse().unwrap_or_default();
        let Some(fields) = record["status"].as_object() else {
            continue;
        };
        let has_room = object["status"].is_object() || object["status"].is_null();
        if record["uid"] != object["metadata"]["uid"] || !has_room {
            continue;
        }
        let conditions = Vec::from_iter(of(&object).chain(of(&record)).cloned());
        // A rollout is judged by what the workload's own controller has observed.
        let is_workload = text(&object["apiVersion"]).starts_with("apps/");
        for (name, value) in fields.iter().filter(|_| !is_workload) {
            if object["status"][name].is_null() {
                object["status"][name] = value.clone();
            }
        }
        object["status"]["conditions"] = conditions.into();
    }
    object
}

/// The status that a condition of this type has when all is well and at rest, if its type says.
///
/// An operator with several operands puts a prefix before `Available`, `Progressing` and `Degraded`.
pub fn healthy_status(kind: &str) -> Option<&'static str> {
    match kind {
        "Ready" | "Reconciled" => Some("True"),
        "Failing" => Some("False"),
        _ if kind.ends_with("Available") && !is_news_of_an_offer(kind) => Some("True"),
        _ if kind.ends_with("Progressing") || kind.ends_with("Degraded") => Some("False"),
        _ => None,
    }
}

/// A healthy object has `UpdateAvailable=False`.
fn is_news_of_an_offer(kind: &str) -> bool {
    ["Update", "Updates", "Upgrade", "Upgrades"]
        .iter()
        .any(|word| kind.ends_with(&format!("{word}Available")))
}

/// Whether a condition tells of a failure. Work that is under way is none.
pub fn is_failing(condition: &Value) -> bool {
    let (kind, status) = (text(&condition["type"]), text(&condition["status"]));
    match (kind, text(&condition["reason"])) {
        (_, "Running" | "Installing") => false,
        (_, "ProgressDeadlineExceeded") => true,
        ("ReleaseAccepted", _) => status == "False",
        _ if kind.ends_with("Progressing") => false,
        _ => status != "Unknown" && healthy_status(kind).is_some_and(|healthy| status != healthy),
    }
}

/// Its type, status, reason and message in one line.
pub fn describe(condition: &Value) -> String {
    let head = format!(
        "{} is {}",
        text(&condition["type"]),
        text(&condition["status"])
    );
    let parts = [
        &head,
        text(&condition["reason"]),
        text(&condition["message"]),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}
