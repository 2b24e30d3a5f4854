//! What became of a plan, as it is recorded: the kind `Results`.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_engine::{self as engine, Decision, Report, Secrets, Step};
use trimtab_model::{Kind, Object, diff};

/// What became of a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    /// The `id` of the decision, which was recorded before its plan was carried out.
    pub id: u64,
    /// One for each action that was reached.
    pub outcomes: Vec<Outcome>,
}

/// What became of one action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// `done`, `skipped`, `failed` or `dropped`.
    pub outcome: String,
    /// Why it failed or was dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What it changed. A creation or deletion is one change, with an empty path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}

/// One changed field.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldChange {
    /// The path for people, such as `spec.containers[name=web].image`.
    pub path: String,
    /// None if the field was added.
    pub before: Option<Value>,
    /// None if the field was removed.
    pub after: Option<Value>,
}

impl Results {
    /// Says only that the decision with this id has ended.
    pub fn none(id: u64) -> Self {
        Self {
            id,
            outcomes: Vec::new(),
        }
    }

    /// What became of the plan in `report`, with `secrets` masked.
    pub fn new(id: u64, report: &Report, secrets: &Secrets) -> Self {
        let mut outcomes = Vec::new();
        for (step, outcome) in report.steps() {
            outcomes.push(Outcome::new(&report.decision, step, outcome, secrets));
        }
        Self { id, outcomes }
    }
}

impl Outcome {
    fn new(decision: &Decision, step: &Step, outcome: &engine::Outcome, secrets: &Secrets) -> Self {
        let (name, message) = match outcome {
            engine::Outcome::Skipped => ("skipped", None),
            engine::Outcome::Done { .. } => ("done", None),
            engine::Outcome::Failed(failure) => ("failed", Some(secrets.scrub(&failure.message))),
            engine::Outcome::Dropped(cause) => ("dropped", Some(secrets.scrub(cause))),
        };

        // An Event or an assert is done too, and changes nothing in its target.
        let is_write = step.shown.is_some();
        let mut changes = Vec::new();
        if is_write && let engine::Outcome::Done { before, after } = outcome {
            let kind = &step.action.target.kind;
            let info = decision.catalog.get(kind);
            let [before, after] = match (before, after) {
                (Some(before), Some(after)) => before.differing_parts(after).map(Some),
                _ => [before, after].map(|object| object.as_ref().map(Object::value)),
            };
            for change in diff::objects(&info, before.as_ref(), after.as_ref()) {
                changes.push(FieldChange::new(&change, kind, secrets));
            }
        }

        Self {
            outcome: name.into(),
            message,
            changes,
        }
    }
}

impl FieldChange {
    /// A change to an object of `kind`, without Secret values.
    pub fn new(change: &diff::Change, kind: &Kind, secrets: &Secrets) -> Self {
        let redact = |value: &Value| secrets.redact(kind, &change.pointer, value);
        Self {
            path: secrets.scrub(&change.path),
            before: change.before.as_ref().map(redact),
            after: change.after.as_ref().map(redact),
        }
    }
}
