//! Gets the objects that a void decision lacked. The engine caches each reply, and then decides again.

use std::sync::Arc;

use trimtab_model::{Reply, Request, Verb};

use super::{Awaiting, Execution, Progress};
use crate::decision::Fault;

impl Execution {
    /// Whether its decision is void, so that each of its requests fills a gap.
    pub fn is_fetching(&self) -> bool {
        !self.decision.gaps.is_empty()
    }

    /// Asks for the object at `index` among the decision's gaps.
    pub(super) fn fetch(&mut self, index: usize) -> Progress {
        let Some(object) = self.decision.gaps.objects.get(index) else {
            return Progress::DecideAgain;
        };
        let manager = self.decision.input.module.manager();
        self.awaiting = Some(Awaiting::Fetch(index));
        Progress::Send(Request::new(&manager, object.key().clone(), Verb::Get))
    }

    pub(super) fn handle_fetched(&mut self, index: usize, reply: Reply) -> Progress {
        let part = &self.decision.gaps.objects[index];
        let cause = match reply {
            // The cache would not take it, so asking again at once would never end.
            Ok(Some(whole)) if whole.revision() < part.revision() => {
                "the server has an older version than its watch showed".into()
            }
            Ok(_) => return self.fetch(index + 1),
            Err(refusal) => {
                self.retry_after = refusal.retry_after.unwrap_or_default();
                refusal.message
            }
        };
        let message = format!("cannot read {}: {cause}", part.key());
        Arc::make_mut(&mut self.decision).result = Err(Fault::unread(message));
        Progress::Finished
    }
}
