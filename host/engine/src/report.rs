//! What the engine tells its driver when it has finished with a decision.

use std::sync::Arc;
use std::time::Duration;

use trimtab_model::Object;

use crate::decision::{Decision, Step};
use crate::plan::{Failure, FailureCause};

/// A decision and what became of its plan.
#[derive(Clone)]
pub struct Report {
    /// Its steps line up with `outcomes`.
    pub decision: Arc<Decision>,
    /// One for each step that was reached. In shadow mode there are none.
    pub outcomes: Vec<Outcome>,
    /// How long the object now backs off. None after a success, a stale plan that is decided
    /// again at once, or a fault that asks for no retry.
    pub retry_in: Option<Duration>,
    /// What the module keeps rewriting, if it is now slowed for that.
    pub slowed: Option<String>,
    /// What the server or the host had to say of writes that were made, without Secret values.
    pub warnings: Vec<String>,
}

/// What became of one action.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It was not sent: it would have changed nothing, or a preflight beside it failed.
    Skipped,
    /// It was carried out.
    Done {
        /// The target as read, or as an earlier step left it.
        before: Option<Object>,
        /// The server's reply: the target, or for an Event the Event. None if it is gone.
        after: Option<Object>,
    },
    /// The server or the host refused it, or the server did not answer.
    Failed(Failure),
    /// It was an Event and was refused, which fails nothing. The cause has no Secret values.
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

    /// More than one action can fail only if they are independent.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        failures(&self.outcomes)
    }

    /// Whether the plan stopped only because what it read was out of date.
    pub fn is_stale(&self) -> bool {
        is_stale(&self.outcomes)
    }

    /// The decision's fault or the plan's failures, without Secret values. None means success.
    pub fn problem(&self) -> Option<String> {
        problem(&self.decision, &self.outcomes)
    }
}

fn failures(outcomes: &[Outcome]) -> impl Iterator<Item = &Failure> {
    outcomes.iter().filter_map(|outcome| match outcome {
        Outcome::Failed(failure) => Some(failure),
        _ => None,
    })
}

pub(crate) fn is_stale(outcomes: &[Outcome]) -> bool {
    let has_failed = failures(outcomes).next().is_some();
    has_failed && failures(outcomes).all(|failure| failure.cause == FailureCause::Stale)
}

pub(crate) fn problem(decision: &Decision, outcomes: &[Outcome]) -> Option<String> {
    if let Err(fault) = &decision.result {
        return Some(decision.secrets().scrub(&fault.message));
    }

    let mut sentences = Vec::new();
    for failure in failures(outcomes) {
        let action = &decision.steps()[failure.action].action;
        sentences.push(format!("{action} failed: {}", failure.message));
    }
    if sentences.is_empty() {
        return None;
    }
    Some(sentences.join("; "))
}
