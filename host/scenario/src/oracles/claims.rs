//! What an object says is done, by the usual names for that.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;
use trimtab_conventions::conditions::{self, Meaning};
use trimtab_conventions::object;

use crate::leaves;

/// The words with which a status tells of work that has ended well, as a field's name or as a phase.
const DONE: [&str; 12] = [
    "active",
    "available",
    "complete",
    "completed",
    "deployed",
    "done",
    "finished",
    "healthy",
    "ready",
    "running",
    "succeeded",
    "successful",
];
/// A version with one of these in its path is not said to run.
const NOT_RUNNING: [&str; 12] = [
    "apiversion",
    "available",
    "desired",
    "history",
    "latest",
    "next",
    "observed",
    "pending",
    "previous",
    "requested",
    "resourceversion",
    "target",
];

/// One piece of good news.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Claim {
    /// A condition such as `Ready` is true, for this generation if it names one.
    Condition(String, Option<i64>),
    /// The field at this path has a version that runs, or tells of a finished run.
    Field(String, String),
    /// This generation is observed, and all conditions are well.
    Generation(i64),
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition(name, _) => write!(f, "{name}=True"),
            Self::Field(path, value) => write!(f, "{path}: {value}"),
            Self::Generation(number) => write!(f, "that generation {number} is done"),
        }
    }
}

/// The claims that a write adds. Both sides must have their annotated statuses.
pub(crate) fn gained(before: &Value, after: &Value) -> BTreeSet<Claim> {
    let mut claims = &of(after) - &of(before);
    if let Some(generation) = object::observed_generation(after)
        && object::observed_generation(before) != Some(generation)
        && conditions::of(after).next().is_some()
        && is_all_well(after)
    {
        claims.insert(Claim::Generation(generation));
    }
    claims
}

/// The conditions and fields with which `object` says that it works.
pub(crate) fn of(object: &Value) -> BTreeSet<Claim> {
    let mut claims = BTreeSet::new();
    for condition in conditions::of(object).filter(|own| says_it_works(own)) {
        let name = condition["type"].as_str().unwrap_or_default();
        let generation = conditions::generation(condition).or(object::observed_generation(object));
        claims.insert(Claim::Condition(name.into(), generation));
    }

    let mut fields = leaves::of_part(object, &["status"]);
    fields.append(&mut leaves::of_part(object, &["metadata", "annotations"]));
    for (path, value) in fields {
        if !leaves::is_routine(&path) && (is_version(&path, &value) || is_end(&path, &value)) {
            let text = value.as_str().map_or(value.to_string(), String::from);
            claims.insert(Claim::Field(path, text));
        }
    }
    claims
}

/// Whether no condition of `object` tells of trouble, or of work under way.
pub(crate) fn is_all_well(object: &Value) -> bool {
    conditions::of(object).all(conditions::is_well)
}

/// `Reconciled` and its like say only that the writes were made.
fn says_it_works(condition: &Value) -> bool {
    let name = condition["type"].as_str().unwrap_or_default();
    let is_about_pods = match conditions::meaning(condition) {
        Meaning::Summary | Meaning::Operand => true,
        Meaning::Verdict => DONE.contains(&name.to_lowercase().as_str()),
        _ => false,
    };
    is_about_pods && conditions::status(condition) == Some(true)
}

fn is_version(path: &str, value: &Value) -> bool {
    let path = path.to_lowercase();
    path.ends_with("version")
        && value.as_str().is_some_and(|text| !text.is_empty())
        && !NOT_RUNNING.iter().any(|word| path.contains(word))
}

/// An item of a list tells of one part, or of the past. Only the first of a history tells of the present.
fn is_end(path: &str, value: &Value) -> bool {
    let name = path.strip_prefix("status.history[0].");
    let name = name.or(path.strip_prefix("status."));
    let word = match (name, value) {
        (Some("phase" | "state"), Value::String(text)) => text.as_str(),
        (Some(name), Value::Bool(true)) => name,
        _ => return false,
    };
    DONE.contains(&word.to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn told(before: Value, after: Value) -> Vec<String> {
        let claims = gained(&json!({"status": before}), &json!({"status": after}));
        claims.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_version_a_flag_and_a_phase_are_claims() {
        let status = json!({"version": "2", "deployed": true, "phase": "Succeeded"});
        assert_eq!(
            told(json!({}), status),
            [
                "status.deployed: true",
                "status.phase: Succeeded",
                "status.version: 2"
            ]
        );
    }

    #[test]
    fn a_wish_a_part_and_a_made_write_are_not() {
        let status = json!({
            "desired": {"version": "2"},
            "history": [{"state": "Partial", "version": "2"}, {"state": "Completed"}],
            "conditions": [{"type": "SecretReady", "status": "True"}, {"type": "Reconciled", "status": "True"}],
        });
        assert_eq!(told(json!({}), status), [""; 0]);
    }

    #[test]
    fn a_new_generation_is_a_claim_only_if_all_is_well() {
        let status = |generation, progressing| json!({"observedGeneration": generation, "conditions": [{"type": "Progressing", "status": progressing}]});
        assert_eq!(
            told(status(1, "False"), status(2, "False")),
            ["that generation 2 is done"]
        );
        assert_eq!(told(status(1, "False"), status(2, "True")), [""; 0]);
        assert_eq!(told(status(2, "True"), status(2, "False")), [""; 0]);
    }
}
