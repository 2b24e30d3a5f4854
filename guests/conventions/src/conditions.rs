//! What an object's conditions say of its health, by the conventions for their types.

use serde_json::Value;

use crate::{marks, object};

/// The reasons of a `False` condition after which run-once work never succeeds: `deployed-flag`'s, and
/// the one that operators take over from a failed Job.
const ENDED_RUNS: [&str; 7] = [
    "JobFailed",
    "JobVanished",
    "JobNameTaken",
    "Interrupted",
    "ForeignJobs",
    "UnreadableRecord",
    "BackoffLimitExceeded",
];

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

/// The generation that a condition is about, if it names one.
pub fn generation(condition: &Value) -> Option<i64> {
    object::as_generation(&condition["observedGeneration"])
}

/// Whether a condition is about `generation` or a later one, or names none.
pub fn is_about(condition: &Value, generation: i64) -> bool {
    self::generation(condition).is_none_or(|own| own >= generation)
}

/// What a condition tells of health, by its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// `Ready`, which sums up the parts.
    Summary,
    /// With `True`, the object does its job.
    Verdict,
    /// It must be `True`, but that alone proves nothing.
    Requirement,
    /// Whether one of an operator's several operands is available.
    Operand,
    /// With `True`, a part is ready.
    Part,
    /// With `True`, work is under way.
    Work,
    /// With `True`, something is wrong.
    Trouble,
    /// Nothing, as far as the conventions go.
    None,
}

/// What `condition` tells of health. A type may have a domain, or a prefix that names a part.
pub fn meaning(condition: &Value) -> Meaning {
    let kind = text(&condition["type"]);
    let kind = kind.rsplit(['/', '.']).next().unwrap_or_default();
    let ends_in = |words: &[&str]| words.iter().any(|word| kind.ends_with(word));
    let starts_with = |words: &[&str]| words.iter().any(|word| kind.starts_with(word));
    match kind {
        "Ready" => Meaning::Summary,
        "Available" | "Reconciled" | "Healthy" | "Programmed" | "Accepted" | "Admitted"
        | "Established" | "Succeeded" | "Successful" | "Complete" | "Valid" => Meaning::Verdict,
        "ResolvedRefs" | "Synced" => Meaning::Requirement,
        "Stalled" | "Failing" | "NotReady" => Meaning::Trouble,
        _ if ends_in(&["Degraded", "Failed", "Failure", "Error", "Errors"]) => Meaning::Trouble,
        _ if ends_in(&["Terminal", "Unhealthy"]) => Meaning::Trouble,
        _ if starts_with(&["Invalid", "Error"]) => Meaning::Trouble,
        _ if ends_in(&["Progressing", "Reconciling"]) => Meaning::Work,
        _ if ends_in(&["Creating", "Updating", "Upgrading", "Deleting"]) => Meaning::Work,
        _ if is_negated(kind) => Meaning::None,
        _ if ends_in(&["Synced", "Synchronized"]) => Meaning::Verdict,
        _ if ends_in(&["Available"]) && !is_news_of_an_offer(kind) => Meaning::Operand,
        _ if ends_in(&["Ready", "Healthy", "UpToDate", "Success", "Successful"]) => Meaning::Part,
        _ if ends_in(&["Succeeded", "Completed"]) => Meaning::Part,
        _ if ends_in(&["Applied"]) => Meaning::Requirement,
        _ if ends_in(&["Installed", "Deployed", "Configured", "Generated"]) => Meaning::Part,
        _ => Meaning::None,
    }
}

/// Whether a type such as `PodsNotReady` has a word that turns its last one round.
fn is_negated(kind: &str) -> bool {
    let mut rests = kind.split("Not").skip(1);
    kind.starts_with("Partially") || rests.any(|rest| rest.starts_with(char::is_uppercase))
}

/// A condition's status. Some controllers write it as a boolean.
pub fn status(condition: &Value) -> Option<bool> {
    let status = &condition["status"];
    status
        .as_bool()
        .or_else(|| text(status).to_lowercase().parse().ok())
}

/// Whether a condition is as it is when all is well and at rest.
pub fn is_well(condition: &Value) -> bool {
    let reason = text(&condition["reason"]);
    let has_given_up = ["Aborted", "Failed", "DeadlineExceeded"]
        .iter()
        .any(|word| reason.ends_with(word));
    match (meaning(condition), status(condition)) {
        (Meaning::None, _) => true,
        (Meaning::Trouble, status) => status == Some(false),
        // A Deployment keeps `Progressing=True` once it is done, and other kinds have copied that.
        (Meaning::Work, Some(true)) => {
            reason.starts_with("NewRep") && reason.ends_with("Available")
        }
        (Meaning::Work, Some(false)) => !has_given_up,
        (Meaning::Work, None) => false,
        (_, status) => status == Some(true) && !has_given_up,
    }
}

/// Whether a condition says that waiting is of no use.
pub fn is_final(condition: &Value) -> bool {
    let kind = text(&condition["type"]);
    match (status(condition), text(&condition["reason"])) {
        (_, "ProgressDeadlineExceeded") => true,
        (Some(true), _) => matches!(kind, "Stalled" | "Failed") || kind.ends_with("Terminal"),
        (Some(false), reason) => ENDED_RUNS.contains(&reason),
        _ => false,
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
        _ if matches!(meaning(condition), Meaning::Work | Meaning::Part) => false,
        _ => status != "Unknown" && !is_well(condition),
    }
}

/// Its type and status, as in `Ready is True`.
pub fn headline(condition: &Value) -> String {
    let status = match status(condition) {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    format!("{} is {status}", text(&condition["type"]))
}

/// Its type, status, reason and message in one line.
pub fn describe(condition: &Value) -> String {
    let head = headline(condition);
    let parts = [
        &head,
        text(&condition["reason"]),
        text(&condition["message"]),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}
