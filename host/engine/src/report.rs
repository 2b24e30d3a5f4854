//! What the engine tells its driver when it has finished with a decision.

use std::sync::Arc;
use std::time::Duration;

use trimtab_model::Object;

use crate::{Decision, Failure, FailureCause, Step};

/// A decision and what became of its plan.
#[derive(Clone)]
pub struct Report {
    /// The decision.
    pub decision: Arc<Decision>,
    /// One for each step that was reached. In shadow mode there are none.
    pub outcomes: Vec<Outcome>,
    /// How long the object now backs off.
    pub retry_in: Option<Duration>,
    /// What the module keeps rewriting, if it is now slowed for that.
    pub slowed: Option<String>,
}

/// What became of one action.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It was not sent: it would have changed nothing, or a preflight beside it failed.
    Skipped,
    /// It was carried out.
    Done {
        /// The target before it.
        before: Option<Object>,
        /// The target after it.
        after: Option<Object>,
    },
    /// It failed.
    Failed(Failure),
    /// It was an Event and was refused, which fails nothing.
    Dropped(String),
}

impl Report {
    /// Each step that was reached, with its outcome.
    pub fn steps(&self) -> impl Iterator<Item = (&Step, &Outcome)> {
        self.decision.steps().iter().zip(&self.outcomes)
    }

    /// The writes that were made, with their targets before and after.
    pub fn writes(&self) -> impl Iterator<Item = (&Step, &Option<Object>, &Option<Object>)> {
        self.steps().filter_map(|(step, outcome)| match outcome {
            Outcome::Done { before, after } if step.shown.is_some() => Some((step, before, after)),
            _ => None,
        })
    }

    /// The actions that failed.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.outcomes.iter().filter_map(|outcome| {
            if let Outcome::Failed(failure) = outcome {
                Some(failure)
            } else {
                None
            }
        })
    }

    /// Whether the plan stopped only because what it read was out of date.
    pub fn is_stale(&self) -> bool {
        self.failures().next().is_some()
            && self
                .failures()
                .all(|failure| failure.cause == FailureCause::Stale)
    }

    /// What went wrong, without Secret values.
    pub fn problem(&self) -> Option<String> {
        if let Err(fault) = &self.decision.result {
            return Some(self.decision.secrets().scrub(&fault.message));
        }
        let describe = |failure: &Failure| {
            format!(
                "{} failed: {}",
                self.decision.steps()[failure.action].action,
                failure.message
            )
        };
        Some(self.failures().map(describe).collect::<Vec<_>>().join("; "))
            .filter(|text| !text.is_empty())
    }
}
