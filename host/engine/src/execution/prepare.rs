//! Makes the request for the next step, from what the steps before it have left.

use serde_json::Value;
use trimtab_model::{Object, Refusal, RefusalKind, Request, Verb};

use super::{Execution, event, guard};
use crate::decision::{Forecast, WriteHistory, bound, foresee, random, relevant_parts};
use crate::digest_input;
use crate::plan::{Binding, Operation, Source};
use crate::report::Outcome;

impl Execution {
    /// The next step's request, or none if it would change nothing.
    pub(super) fn prepare(&self, history: &WriteHistory) -> Result<Option<Request>, Refusal> {
        let step = self.step();
        let action = &step.action;
        if let Some(refusal) = action.refusal() {
            return Err(refusal);
        }

        let module = &self.decision.input.module;
        let current = self.current();
        let current = current.as_ref();
        let mut request = match &action.operation {
            Operation::Event(event) => {
                if matches!(step.forecast, Forecast::Nothing) {
                    return Ok(None);
                }
                let request = event::request(&self.decision, event, &action.target, current);
                return Ok(Some(request));
            }
            Operation::Assert => module.request(action, Verb::Get),
            Operation::Write { verb, .. } => {
                let request = module.request(action, self.fill_in(verb, current)?);
                if !self.is_needed(&request, current, history)? {
                    return Ok(None);
                }
                request
            }
        };

        request.guard = guard::complete(self.remaining_steps(), current);
        Ok(Some(request))
    }

    /// `verb` with the real values of its bindings and random values.
    fn fill_in(&self, verb: &Verb, current: Option<&Object>) -> Result<Verb, Refusal> {
        let action = &self.step().action;
        let mut verb = bound(verb, &action.bindings, |binding| self.resolve(binding))
            .map_err(|cause| RefusalKind::Invalid.because(cause))?;

        if !action.random.is_empty() {
            // With the old data in the salt, a rotation gives a new value even if no time passed.
            let input = &self.decision.input;
            let old_data = digest_input::secret_data(current);
            let salt = format!("{} {} {old_data}", input.object.uid(), input.now);
            random::fill(&mut verb, action, &self.entropy, &salt);
        }
        Ok(verb)
    }

    fn resolve(&self, binding: &Binding) -> Result<Value, String> {
        let value = match (&self.results[binding.action], binding.source) {
            (Some(object), Source::Generation) => object.generation().map(Value::from),
            (Some(object), Source::Uid) => Some(object.uid().into()),
            (None, _) => None,
        };
        value.ok_or_else(|| {
            format!(
                "action {} gave no {}",
                binding.action,
                binding.source.name()
            )
        })
    }

    /// Whether the write would change something. It fails if the write must not even be tried.
    fn is_needed(
        &self,
        request: &Request,
        current: Option<&Object>,
        history: &WriteHistory,
    ) -> Result<bool, Refusal> {
        if self.forecast_still_holds(request, current) {
            return should_send(&self.step().forecast);
        }

        let current = current.map(|object| relevant_parts(object, &[&request.verb]));
        let (forecast, _) = foresee(&self.decision.catalog, history, current.as_ref(), request);
        should_send(&forecast)
    }

    /// A forecast that rested on earlier actions is made again, now that their results are known.
    fn forecast_still_holds(&self, request: &Request, current: Option<&Object>) -> bool {
        let step = self.step();
        if step.direct {
            return true;
        }

        // A patch that was foreseen to change an object that is there is safe to send as it is.
        let all_went_as_planned = self
            .outcomes
            .iter()
            .all(|outcome| matches!(outcome, Outcome::Done { .. }));
        matches!(request.verb, Verb::MergePatch(_))
            && matches!(step.forecast, Forecast::Changes { .. })
            && current.is_some()
            && !step.symbolic
            && all_went_as_planned
    }
}

fn should_send(forecast: &Forecast) -> Result<bool, Refusal> {
    match forecast {
        Forecast::Nothing => Ok(false),
        Forecast::Refused(refusal) => match refusal.kind {
            // No guard could make these safe to send: the target is missing, or is already there.
            RefusalKind::NotFound | RefusalKind::Conflict => Err(refusal.clone()),
            // The server has the last word on the rest.
            _ => Ok(true),
        },
        Forecast::Changes { .. } | Forecast::Sent => Ok(true),
    }
}
