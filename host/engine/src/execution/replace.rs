//! Tries a replacement by dry run, before the delete that makes way for it.

use trimtab_model::{RefusalKind, Reply};

use super::{Awaiting, Execution, Progress};
use crate::decision::{WriteHistory, of_replacement};

impl Execution {
    /// Sends the next step's trial with this number. None if the step needs no more.
    pub(super) fn try_replacement(&mut self, number: usize) -> Option<Progress> {
        if self.replaceable == Some(self.outcomes.len()) {
            return None;
        }
        let trials = self.decision.replacement_trials(self.step());
        let request = trials.into_iter().nth(number)?;
        self.awaiting = Some(Awaiting::Replacement(number));
        Some(Progress::Send(request))
    }

    pub(super) fn handle_trial(
        &mut self,
        number: usize,
        reply: Reply,
        history: &WriteHistory,
    ) -> Progress {
        if let Err(refusal) = reply
            && refusal.kind != RefusalKind::Conflict
        {
            self.refuse(&of_replacement(refusal));
            return self.advance(history);
        }
        if let Some(progress) = self.try_replacement(number + 1) {
            return progress;
        }
        self.replaceable = Some(self.outcomes.len());
        self.advance(history)
    }
}
