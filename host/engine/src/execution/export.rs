//! A plan as requests, for a caller that hands them to someone else to send.

use trimtab_model::Request;

use super::{event, guard};
use crate::decision::request;
use crate::{Decision, Forecast, Operation};

impl Decision {
    /// The request of the step at `index`, guarded by what was read. An assert has none, and neither
    /// has a step that would change nothing, or that is for someone else's child.
    pub fn request(&self, index: usize) -> Option<Request> {
        let steps = &self.steps()[index..];
        let (step, target) = (&steps[0], &steps[0].action.target);
        match &step.action.operation {
            _ if matches!(step.forecast, Forecast::Nothing) => None,
            _ if step.action.blocked.is_some() => None,
            Operation::Event(event) => {
                Some(event::request(self, event, target, step.read.as_ref()))
            }
            _ => {
                let write = request(
                    &self.input.module,
                    target.clone(),
                    step.shown.clone()?,
                    step.action.is_status(),
                );
                Some(Request {
                    guard: guard::complete(steps, step.read.as_ref()),
                    ..write
                })
            }
        }
    }
}
