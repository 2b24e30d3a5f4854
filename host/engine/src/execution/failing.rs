//! Shows a failure that lasts on the reconciled object: in one Event, and in the module's condition `Ready`.
//!
//! The host does this, since a module whose decision fails cannot, and one whose write fails may not.

use serde_json::{Value, json};
use trimtab_conventions::status::{
    self, Condition, OWN_REASONS, READY, RECONCILE_FAILED, WRITE_REFUSED,
};
use trimtab_conventions::writers::Writer;
use trimtab_conventions::{conditions, marks, object};
use trimtab_model::schema::Origin;
use trimtab_model::{Guard, Object, Parts, RefusalKind, Reply, Request, Verb};

use super::{Awaiting, Execution, Progress, event};
use crate::decision::{Input, Module};
use crate::manifest::Permission;
use crate::plan::Operation;
use crate::report::{self, Outcome};

/// How far the object has been told of the failures in a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Telling {
    /// A retry may yet cure them, so only one that is never retried counts.
    Early,
    /// If this try fails too, they last.
    Due,
    /// It has been told.
    Done,
}

impl Execution {
    pub(super) fn report_failure(&mut self) -> Progress {
        let Some(problem) = self.lasting_problem() else {
            return self.report_warnings();
        };
        match self.write_of_ready(&problem) {
            Some(request) => {
                self.awaiting = Some(Awaiting::FailingStatus(problem));
                Progress::Send(request)
            }
            None => self.send_failure_event(&problem),
        }
    }

    pub(super) fn handle_failing_status(&mut self, problem: &str, reply: Reply) -> Progress {
        match reply {
            Ok(after) => {
                let key = self.decision.input.object.key();
                self.written.insert(key.clone(), after);
            }
            // The next try does this again.
            Err(refusal)
                if matches!(
                    refusal.kind,
                    RefusalKind::Conflict | RefusalKind::Unavailable
                ) =>
            {
                return self.report_warnings();
            }
            Err(_) => {}
        }
        self.send_failure_event(problem)
    }

    fn send_failure_event(&mut self, problem: &str) -> Progress {
        self.telling = Telling::Done;
        if self.has_module_warned() {
            return self.report_warnings();
        }
        self.awaiting = Some(Awaiting::FailingEvent);
        Progress::Send(event::of_failure(&self.decision, problem))
    }

    fn lasting_problem(&self) -> Option<String> {
        let is_final = self
            .decision
            .result
            .as_ref()
            .is_err_and(|fault| !fault.retry);
        let is_due = match self.telling {
            Telling::Early => is_final,
            Telling::Due => true,
            Telling::Done => false,
        };
        // A delete that waits for a release is told of on the module, and a lost race is no failure.
        let is_excused = !self.waiting_deletes.is_empty() || report::is_stale(&self.outcomes);
        if !is_due || is_excused || self.decision.is_paused {
            return None;
        }
        report::problem(&self.decision, &self.outcomes)
    }

    /// Whether the module has told of the failure itself: by a warning in this plan, or by a condition.
    fn has_module_warned(&self) -> bool {
        let mut steps = self.decision.steps().iter().zip(&self.outcomes);
        let has_sent_warning = steps.any(|(step, outcome)| {
            let is_warning = matches!(&step.action.operation, Operation::Event(own) if own.warning);
            is_warning && !matches!(outcome, Outcome::Dropped(_))
        });
        let owner = self.decision.input.object.parts(&Parts::of(["status"]));
        let owner = conditions::with_annotated_statuses(owner);
        let has_told = conditions::of(&owner).any(|own| own["reason"] == WRITE_REFUSED);
        has_sent_warning || (self.decision.result.is_ok() && has_told)
    }

    /// The write that sets the module's `Ready` to `False`, if it has one that does not tell of the failure.
    fn write_of_ready(&self, problem: &str) -> Option<Request> {
        let Input { module, now, .. } = &self.decision.input;
        let read = &self.decision.input.object;
        let latest = self.written.get(read.key());
        let object = latest.map_or(Some(read), Option::as_ref)?;
        let owner = object.parts(&Parts::of(["status"]));

        let name = marks::STATUS.name(module.writes_as());
        let record = json!({"status": status::read_record(&owner, &name)});
        let in_record = object::condition(&record, READY).is_some();
        let holder = if in_record { &record } else { &owner };
        let is_custom = self.decision.catalog.get(&object.key().kind).origin != Origin::Builtin;
        if !in_record && !has_own_ready(module, object, &owner, is_custom) {
            return None;
        }

        // The module has reported the refusal itself, so leave its message as it is.
        let old = object::condition(holder, READY).unwrap_or(&Value::Null);
        if self.decision.result.is_ok()
            && old["status"] == "False"
            && old["reason"] == WRITE_REFUSED
        {
            return None;
        }
        let mut list = Vec::from_iter(conditions::of(holder).cloned());
        let generation = object.generation();
        let generation =
            generation.filter(|_| !in_record || status::record_names_generations(&owner));
        let failing = Condition::new(READY, false, RECONCILE_FAILED, problem);
        status::set_condition(&mut list, failing, generation, &format!("{now:.0}"));
        if list.iter().eq(conditions::of(holder)) {
            return None;
        }

        let (permission, patch) = if in_record {
            let mut whole = record["status"].clone();
            whole["conditions"] = list.into();
            let text = status::record(&owner, &whole);
            (
                Permission::Patch,
                json!({"metadata": {"annotations": {name: text}}}),
            )
        } else {
            (Permission::Status, json!({"status": {"conditions": list}}))
        };
        let mut request = Request::new(
            &module.manager(),
            object.key().clone(),
            Verb::MergePatch(patch),
        );
        request.status = !in_record;
        request.guard = Guard::unchanged(object);
        let manifest = &module.manifest;
        manifest
            .may_write(permission, object.key(), Some(object))
            .then_some(request)
    }
}

/// Whether `Ready` in the real status of `object`, which `owner` has, is the module's.
///
/// managedFields tell that only for a keyed list. Of any other they tell who wrote it last.
fn has_own_ready(module: &Module, object: &Object, owner: &Value, is_custom: bool) -> bool {
    let Some(ready) = object::condition(owner, READY) else {
        return module.manifest.reports_ready && is_custom;
    };
    let is_module = |writer: &Writer| writer.is_module(module.writes_as());
    let writers = object.writers(&["status", "conditions", r#"{"type":"Ready"}"#]);
    if !writers.is_empty() {
        return writers.iter().all(is_module);
    }

    let has_own_reason = OWN_REASONS.iter().any(|reason| ready["reason"] == *reason);
    let is_alone = conditions::of(owner).count() == 1;
    let wrote_list = object
        .writers(&["status", "conditions"])
        .iter()
        .any(is_module);
    module.manifest.reports_ready || has_own_reason || (is_alone && wrote_list)
}
