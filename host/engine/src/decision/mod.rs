//! One decision: the module's call, then the check and the preview of its plan.
//!
//! A [`Job`] needs nothing from the engine, so a driver may run it on any thread.
//!
//! `view` reads and records, and uses none of the steps that read through it: `validate`, `mutation`, `children` and
//! `steps`. `job` runs those in that order for a plan, and `question` for one write that a module asks about.

mod bind;
mod call;
mod child_notes;
mod children;
mod confinement;
mod finalizer;
mod forecast;
mod forecasts;
mod gaps;
mod history;
mod inventory;
mod job;
mod lasting;
mod messages;
mod module;
mod mutation;
mod own_changes;
mod question;
pub(crate) mod random;
mod rebase;
mod recall;
mod replace;
mod secrets;
mod steps;
mod validate;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use trimtab_model::schema::Catalog;
use trimtab_model::write::Stored;
use trimtab_model::{Key, Object, Refusal, Request, Verb, text};

pub(crate) use self::bind::bound;
pub use self::forecast::Forecast;
pub(crate) use self::forecast::{NeedsDryRun, foresee, parse, relevant_parts};
pub use self::gaps::{Coverage, Gaps};
pub(crate) use self::history::{WriteHistory, body_digest};
pub use self::job::Job;
pub use self::module::{Fault, Input, Level, Limits, LogLine, Logic, Module, Wake};
pub use self::recall::Recall;
pub use self::replace::of_replacement;
pub(crate) use self::view::UnconfirmedNoOp;
pub use self::view::{Reads, View};
use crate::plan::{Action, PolicyViolation};
use crate::secrets::Secrets;
use crate::work_id::WorkId;

const MAX_VIOLATION_BYTES: usize = 1024;

/// The result of [`Job::run`]. Nothing has been sent yet, and nothing in it is masked.
/// Output is made from the journal's `Record` of it, which masks [`Self::secrets`].
#[derive(Clone)]
pub struct Decision {
    pub(crate) id: WorkId,
    /// What the module was given.
    pub input: Input,
    /// The plan, or why there is none.
    pub result: Result<Planned, Fault>,
    /// Whether the object is paused, so that its plan has no steps.
    pub is_paused: bool,
    /// What the module logged or printed, up to its limit.
    pub logs: Vec<LogLine>,
    /// Roughly, the WebAssembly instructions that the module ran.
    pub fuel: u64,
    /// The kinds as the engine knew them when the decision started.
    pub catalog: Catalog,
    /// What the module read, and what the host read to check the plan.
    pub reads: Reads,
    /// With any, the decision is void, and its result is only a fault that says so.
    pub gaps: Gaps,
    pub(crate) unconfirmed: Vec<UnconfirmedNoOp>,
}

/// A valid plan, with what each action is expected to do.
#[derive(Clone, Debug)]
pub struct Planned {
    /// The module's reason for the plan, in one line.
    pub reason: String,
    /// Decide again after this long.
    pub requeue: Option<Duration>,
    /// The module's actions, with those that the host added for its children.
    pub steps: Vec<Step>,
    /// The rules that the object breaks.
    pub violations: Vec<PolicyViolation>,
    /// The existing children that the module has not said it wants. The plan may still keep them.
    pub(crate) unnamed_children: BTreeSet<Key>,
}

/// An action and its expected effect.
#[derive(Clone, Debug)]
pub struct Step {
    /// The action as checked: its target has its namespace, and its body names the target.
    pub action: Action,
    /// The target as the decision read it, before any action of this plan.
    pub read: Option<Object>,
    /// A write's verb with the bindings filled in. A value that is not known yet is a placeholder,
    /// such as `<uid of Job default/x>`. An Event or an assert has none.
    pub shown: Option<Verb>,
    /// Whether `shown` holds a placeholder.
    pub symbolic: bool,
    /// What the action would do, once the actions before it are done.
    pub forecast: Forecast,
    /// Why the server would refuse it. Only a preview works that out; `run` hears it from the server.
    pub refusal: Option<Refusal>,
    /// What the server said of it, if a preview has asked.
    pub confirmation: Option<Confirmation>,
    /// Whether the forecast rests on nothing but what was read, and not on an earlier action.
    pub direct: bool,
}

/// What a dry run showed of one write.
#[derive(Clone, Debug)]
pub enum Confirmation {
    /// The server would take it, with these warnings.
    Accepted(Vec<String>),
    /// The server would refuse it, and the step has the refusal.
    Refused,
    /// The user may not make the write, so the server said nothing about it.
    Forbidden,
    /// The server could not be asked, for this cause.
    Unconfirmed(String),
}

/// What a write does to its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// The target does not exist before it.
    Create,
    /// The target exists before and after it.
    Change,
    /// It is a delete.
    Delete,
}

impl Step {
    /// None unless it would change its target.
    pub fn write_kind(&self) -> Option<WriteKind> {
        match &self.forecast {
            Forecast::Changes { after: None, .. } => Some(WriteKind::Delete),
            Forecast::Changes { before: None, .. } => Some(WriteKind::Create),
            Forecast::Changes { .. } => Some(WriteKind::Change),
            _ => None,
        }
    }

    /// Whether `result` differs from what was read by this write's foreseen changes, and by no others.
    pub(crate) fn went_as_foreseen(&self, result: &Object) -> bool {
        let Forecast::Changes {
            before: Some(before),
            after: Some(after),
            ..
        } = &self.forecast
        else {
            return false;
        };
        let Some(read) = self.read.as_ref().filter(|_| self.direct) else {
            return false;
        };
        let mut expected = after.value.clone();
        for (name, value) in read.fields_other_than(&before.value) {
            expected[name] = value;
        }
        expected["metadata"]["resourceVersion"] = result.resource_version().into();
        expected == result.value()
    }

    /// Whether it would delete an object that exists.
    pub fn deletes(&self) -> bool {
        matches!(self.shown, Some(Verb::Delete(_))) && !matches!(self.forecast, Forecast::Nothing)
    }
}

impl Decision {
    /// The steps of its plan. A failed decision has none.
    pub fn steps(&self) -> &[Step] {
        match &self.result {
            Ok(planned) => &planned.steps,
            Err(_) => &[],
        }
    }

    /// Whether its plan is to be carried out, and has a write that would be sent.
    pub fn would_write(&self) -> bool {
        let is_sent =
            |step: &Step| step.shown.is_some() && !matches!(step.forecast, Forecast::Nothing);
        !self.input.module.is_shadow() && self.steps().iter().any(is_sent)
    }

    /// The violations that it has found, even if it failed, with `secrets` masked and long messages cut.
    pub fn violations(&self, secrets: &Secrets) -> Vec<PolicyViolation> {
        let shown = |violation: &PolicyViolation| PolicyViolation {
            rule: secrets.scrub(&violation.rule),
            message: text::shorten(secrets.scrub(&violation.message), MAX_VIOLATION_BYTES),
            ..violation.clone()
        };
        self.unmasked_violations().iter().map(shown).collect()
    }

    /// How many violations it has found.
    pub fn violation_count(&self) -> usize {
        self.unmasked_violations().len()
    }

    fn unmasked_violations(&self) -> &[PolicyViolation] {
        match &self.result {
            Ok(planned) => &planned.violations,
            Err(fault) => &fault.violations,
        }
    }

    /// The Secret values that it knew (rule 8). The first call finds them, in time that grows with what it read.
    pub fn secrets(&self) -> Secrets {
        let find = || {
            let mut secrets = Secrets::default();
            secrets.learn_decision(self);
            secrets
        };
        self.reads.secrets.get_or_init(find).clone()
    }

    /// Empties each forecast's `before` and `after`. They are most of its memory, and of no use once its plan has ended.
    pub(crate) fn shed_parsed_targets(&mut self) {
        let empty = Arc::new(Stored::of(json!({})));
        for step in self.result.iter_mut().flat_map(|own| &mut own.steps) {
            if let Forecast::Changes { before, after, .. } = &mut step.forecast {
                before
                    .iter_mut()
                    .chain(after)
                    .for_each(|own| *own = empty.clone());
            }
        }
    }

    /// The unguarded request of a write, as it is shown.
    pub fn shown_request(&self, step: &Step) -> Option<Request> {
        let verb = step.shown.clone()?;
        Some(self.input.module.request(&step.action, verb))
    }

    /// An unguarded dry run of `step`, if it has a body and rests on no earlier action.
    pub fn dry_run(&self, step: &Step) -> Option<Request> {
        if !step.direct || step.action.body().is_none() {
            return None;
        }
        let mut request = self.shown_request(step)?;

        // One dry run cannot see another's takeover. A patch to the result of both stands in for the two.
        if let Forecast::Changes {
            takeover: Some(_),
            before: Some(before),
            after: Some(after),
            ..
        } = &step.forecast
        {
            let patch = json_patch::diff(&before.value, &after.value);
            request.verb = Verb::JsonPatch(json!(patch));
        }
        request.dry_run = true;
        Some(request)
    }
}
