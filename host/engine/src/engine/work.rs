//! What the engine remembers about one module's work on one object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trimtab_model::{Key, Object};

use super::brake::Brake;
use super::finish::TRIES_TO_SETTLE;
use crate::decision::{Decision, Wake};
use crate::execution::{Execution, Telling};
use crate::first_decisions::FirstDecision;
use crate::plan::{Event, Failure};

/// A decision names at most this many of its causes.
pub(super) const MAX_WAKES: usize = 8;

/// An object whose last decision or plan failed.
#[derive(Clone, Debug)]
pub struct FailingObject {
    /// The name of the module that reconciles it.
    pub module: Arc<str>,
    /// The reconciled object, which need not be the target of the action that failed.
    pub object: Key,
    /// The cause, without Secret values.
    pub message: String,
    /// Whether a request got no answer, which says nothing about the object.
    pub is_unanswered: bool,
    /// Whether it has been retried enough for the engine to count as settled in spite of it.
    pub(super) settled: bool,
}

#[derive(Clone, Default)]
pub(super) enum Phase {
    #[default]
    Idle,
    Queued,
    /// It is due, and another module's plan for the object must end first.
    Waiting,
    Deciding,
    Executing(Box<Execution>, PendingRequest),
}

/// The request whose reply an execution is waiting for.
#[derive(Clone)]
pub(super) struct PendingRequest {
    pub target: Key,
    pub dry_run: bool,
    /// Its target as cached when it was sent. A reply of "not found" says that this object is gone,
    /// and nothing about a namesake that the cache has seen since.
    pub cached: Option<Object>,
}

#[derive(Clone, Default)]
pub(super) struct Work {
    pub phase: Phase,
    /// The object that the other fields are about. A namesake inherits none of them. It is empty
    /// until the first decision.
    pub uid: String,
    /// Whether a decision about that object has come back.
    pub is_decided: bool,
    /// Whether one of those decisions found everything that it read in the cache.
    pub has_whole_decision: bool,
    /// Whether a plan for that object has ended under the module as it is now.
    pub is_tried: bool,
    /// Its first decision under the latest spec that it has had one under.
    pub first_decision: Option<FirstDecision>,
    /// Whether its last decision found it paused.
    pub is_paused: bool,
    /// The name that its last decision writes under. A shadow's has none.
    pub writes_as: Option<Arc<str>>,
    /// What has changed since the decision in flight read it.
    pub changed: BTreeSet<Key>,
    /// The [versions](crate::witness) that its next decisions are given, until a plan succeeds.
    pub witnessed: BTreeMap<Key, Object>,
    /// Why another decision is due, apart from `changed`.
    pub woken: Vec<Wake>,
    /// The cause to give when the object's timer fires.
    pub timer: Option<Wake>,
    /// Boxed, since most objects have none.
    pub brake: Option<Box<Brake>>,
    /// In shadow mode, the writes that the last plan would have made.
    pub shadow_writes: Option<String>,
    /// The actions that failed in the last plan. The next decision is told of them.
    pub failures: Vec<Failure>,
    /// The failed tries in a row, which set the backoff.
    pub failed_tries: u32,
    /// The generation at which the object was told of those failures, if it has been.
    pub told_of_failure: Option<Option<i64>>,
    /// The plans in a row that stopped only because a guard no longer held.
    pub stale_tries: u32,
    /// The Events of the last plan, so that a plan with no writes does not repeat them.
    pub previous_events: Vec<Event>,
}

impl Work {
    pub fn is_in_flight(&self) -> bool {
        matches!(self.phase, Phase::Deciding | Phase::Executing(..))
    }

    /// Whether the object is to be told, if `decision` or its plan fails.
    pub fn telling(&self, decision: &Decision) -> Telling {
        if self.told_of_failure == Some(decision.input.object.generation()) {
            Telling::Done
        } else if self.failed_tries + 1 >= TRIES_TO_SETTLE {
            Telling::Due
        } else {
            Telling::Early
        }
    }

    pub fn is_slowed(&self) -> bool {
        self.brake.as_ref().is_some_and(|brake| brake.is_on())
    }
}
