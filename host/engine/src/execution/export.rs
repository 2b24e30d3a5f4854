//! A plan as requests, for a caller that hands them to someone else to send.

use trimtab_model::Request;

use super::{event, guard};
use crate::decision::{Decision, Forecast};
use crate::plan::Operation;

impl Decision {
    /// The request of the step at `index`, guarded by what was read. An assert has none, and neither
    /// has a step that would change nothing, or that is for someone else's child.
    pub fn request(&self, index: usize) -> Option<Request> {
        let step = &self.steps()[index];
        if matches!(step.forecast, Forecast::Nothing) || step.action.blocked.is_some() {
            return None;
        }

        let read = step.read.as_ref();
        if let Operation::Event(event) = &step.action.operation {
            return Some(event::request(self, event, &step.action.target, read));
        }

        let mut request = self.shown_request(step)?;
        request.guard = guard::complete(&self.steps()[index..], read);
        Some(request)
    }
}
