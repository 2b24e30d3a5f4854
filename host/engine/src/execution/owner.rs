//! Asks the server about the owner before the first write to a child (rule 9).
//!
//! An owner and its children come through separate watches. So the cache can show a child that was orphaned, or mended
//! by hand, beside an owner that does not look deleted or paused yet.

use trimtab_model::{Object, Reply, Request, Verb};

use super::{Awaiting, Execution, Progress};
use crate::decision::WriteHistory;
use crate::plan::{FailureCause, Role};

/// What the server has said of the owner during this plan.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OwnerCheck {
    NotAsked,
    Passed,
    /// The plan is over, whatever its actions say of their independence.
    Failed,
}

impl Execution {
    /// The read that must come before the next step is sent, if one must.
    pub(super) fn ask_about_owner(&mut self) -> Option<Progress> {
        let is_for_child = matches!(self.step().action.role, Role::Child { .. } | Role::Upkeep);
        if !is_for_child || self.owner_check != OwnerCheck::NotAsked {
            return None;
        }
        let input = &self.decision.input;
        let read = Request::new(
            &input.module.manager(),
            input.object.key().clone(),
            Verb::Get,
        );
        self.awaiting = Some(Awaiting::Owner);
        Some(Progress::Send(read))
    }

    /// A request that has succeeded on the owner as it was read says all that the read would.
    pub(super) fn note_guarded_success(&mut self, request: &Request) {
        let is_owner = request.target == *self.decision.input.object.key();
        if is_owner && request.guard.resource_version.is_some() {
            self.owner_check = OwnerCheck::Passed;
        }
    }

    pub(super) fn handle_owner(&mut self, reply: Reply, history: &WriteHistory) -> Progress {
        self.owner_check = OwnerCheck::Failed;
        match reply {
            Ok(fresh) => match self.change_to_owner(fresh.as_ref()) {
                Some(message) => self.fail(FailureCause::Stale, message),
                None => self.owner_check = OwnerCheck::Passed,
            },
            Err(refusal) => self.refuse(&refusal),
        }
        self.advance(history)
    }

    fn change_to_owner(&self, fresh: Option<&Object>) -> Option<&'static str> {
        let input = &self.decision.input;
        let Some(fresh) = fresh.filter(|fresh| fresh.uid() == input.object.uid()) else {
            return Some("its owner is gone");
        };
        if fresh.is_deleting() && !input.object.is_deleting() {
            return Some("its owner is being deleted");
        }
        if input.module.is_paused_for(fresh) {
            return Some("its owner is paused");
        }

        // A newer owner may have the result of a Job on record, or want a child again that the plan removes.
        let written = self.written.get(fresh.key()).and_then(Option::as_ref);
        let known = written.unwrap_or(&input.object);
        let mut steps = self.remaining_steps().iter();
        let cannot_be_undone =
            steps.any(|step| step.action.target.kind.is("batch", "Job") || step.deletes());
        if cannot_be_undone && fresh.resource_version() != known.resource_version() {
            return Some("its owner changed after it was read");
        }
        None
    }
}
