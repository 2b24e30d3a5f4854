//! Makes the request for the next step, from what the steps before it have left.

use std::borrow::Cow;

use serde_json::{Value, json};
use trimtab_model::{Guard, Object, Refusal, RefusalKind, Request, Verb};

use super::{Execution, event, guard};
use crate::decision::{
    Forecast, NeedsDryRun, WriteHistory, bound, foresee, parse, random, relevant_parts,
};
use crate::plan::{Binding, Operation, Source};
use crate::report::Outcome;

/// What to send for a step.
pub(super) enum Prepared {
    /// Nothing, since it would change nothing.
    Skip,
    /// The step's own request.
    Step(Request),
    /// The patch to managedFields that must come before it.
    Takeover(Request),
}

impl Execution {
    /// What the next step needs now.
    pub(super) fn prepare(&self, history: &WriteHistory) -> Result<Prepared, Refusal> {
        let step = self.step();
        let action = &step.action;
        if let Some(refusal) = action.refusal() {
            return Err(refusal);
        }

        let module = &self.decision.input.module;
        let current = self.current();
        let current = current.as_ref();
        let mut request = match &action.operation {
            Operation::Event(_) if matches!(step.forecast, Forecast::Nothing) => {
                return Ok(Prepared::Skip);
            }
            Operation::Event(event) => {
                let request = event::request(&self.decision, event, &action.target, current);
                return Ok(Prepared::Step(request));
            }
            Operation::Assert => module.request(action, Verb::Get),
            Operation::Write { verb, .. } => {
                let request = module.request(action, self.fill_in(verb, current)?);
                let forecast = self.forecast(&request, current, history);
                match &*forecast {
                    Forecast::Nothing => return Ok(Prepared::Skip),
                    Forecast::Refused(refusal) if refusal.is_certain() => {
                        return Err(refusal.clone());
                    }
                    _ => {}
                }
                if let Some(takeover) = self.takeover(&forecast, current) {
                    return Ok(Prepared::Takeover(takeover));
                }
                request
            }
        };

        request.guard = guard::complete(self.remaining_steps(), current);
        Ok(Prepared::Step(request))
    }

    /// The patch that the next step's forecast asks for, unless it has been sent.
    fn takeover(&self, forecast: &Forecast, current: Option<&Object>) -> Option<Request> {
        if self.taken_over == Some(self.outcomes.len()) {
            return None;
        }
        let patch = json!({"metadata": {"managedFields": forecast.takeover()?}});
        let module = &self.decision.input.module;
        let mut request = module.request(&self.step().action, Verb::MergePatch(patch));
        // The patch replaces the whole list, so it must not land on a newer one.
        request.guard = Guard::unchanged(current?);
        Some(request)
    }

    /// `verb` with the real values of its bindings and random values.
    fn fill_in(&self, verb: &Verb, current: Option<&Object>) -> Result<Verb, Refusal> {
        let action = &self.step().action;
        let mut verb = bound(verb, &action.bindings, |binding| self.resolve(binding))
            .map_err(|cause| RefusalKind::Invalid.because(cause))?;

        if !action.random.is_empty() {
            // With the old data in the salt, a rotation gives a new value even if no time passed.
            let input = &self.decision.input;
            let old_data = json!(current.map(|secret| secret.value()["data"].take()));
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

    /// What the next step would do, now that the steps before it have ended.
    fn forecast(
        &self,
        request: &Request,
        current: Option<&Object>,
        history: &WriteHistory,
    ) -> Cow<'_, Forecast> {
        let step = self.step();
        if self.forecast_still_holds(request, current) {
            return Cow::Borrowed(&step.forecast);
        }

        let parts = relevant_parts(&[&request.verb]);
        let current = current.map(|object| parse(object, parts.as_ref()));
        let catalog = &self.decision.catalog;
        let forecast = match foresee(catalog, history, current.as_ref(), &step.action, request) {
            Ok(forecast) => forecast,
            // In the middle of a plan it is too late to ask first.
            Err(NeedsDryRun) if self.has_written_target() => Forecast::Sent,
            Err(NeedsDryRun) => Forecast::Nothing,
        };
        Cow::Owned(forecast)
    }

    fn has_written_target(&self) -> bool {
        self.written.contains_key(&self.step().action.target)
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
