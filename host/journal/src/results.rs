//! What became of a plan, as it is recorded: the kind `Results`.

use serde::{Deserialize, Serialize};

use crate::change::FieldChange;
use crate::record::{Record, StepEnd};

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

impl Results {
    /// Says only that the decision with this id has ended.
    pub fn none(id: u64) -> Self {
        Self {
            id,
            outcomes: Vec::new(),
        }
    }

    /// What became of the plan of `record`.
    pub fn new(id: u64, record: &Record<'_>) -> Self {
        let mut results = Self::without_changes(id, record);
        for (outcome, step) in results.outcomes.iter_mut().zip(record.steps()) {
            if let Some(difference) = step.difference() {
                outcome.changes = difference.changes;
            }
        }
        results
    }

    pub(crate) fn without_changes(id: u64, record: &Record<'_>) -> Self {
        let ends = record.steps().map_while(|step| step.end());
        Self {
            id,
            outcomes: ends.map(Outcome::new).collect(),
        }
    }
}

impl Outcome {
    fn new(end: StepEnd) -> Self {
        let (name, message) = match end {
            StepEnd::Skipped => ("skipped", None),
            StepEnd::Done => ("done", None),
            StepEnd::Failed(cause) => ("failed", Some(cause)),
            StepEnd::Dropped(cause) => ("dropped", Some(cause)),
        };
        Self {
            outcome: name.into(),
            message,
            changes: Vec::new(),
        }
    }
}
