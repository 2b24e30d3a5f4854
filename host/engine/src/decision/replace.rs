//! Deletes a child to make it again, and only if the server would take the new one.

use trimtab_model::{Guard, Object, Propagation, Refusal, Request, Verb};

use super::module::Fault;
use super::view::View;
use super::{Decision, Step, children, validate};
use crate::plan::{Action, Operation, Role};

impl View {
    /// The delete of `child` that makes way for `apply`, which a later plan sends.
    ///
    /// If the host would block that apply, this gives the apply itself, whose failure says why.
    pub fn make_way(&mut self, child: &Object, apply: Action) -> Result<Action, Fault> {
        let mut marked = apply.clone();
        validate::action(&mut marked, self)
            .and_then(|()| children::mark(&mut marked, self))
            .map_err(|cause| Fault::new(format!("its plan is refused: {apply}: {cause}")))?;
        if marked.blocked.is_some() {
            return Ok(apply);
        }

        let delete = Operation::Write {
            verb: Verb::Delete(Propagation::Background),
            status: false,
        };
        Ok(Action {
            guard: Guard::unchanged(child),
            role: Role::Upkeep,
            replacement: marked.body().cloned(),
            ..Action::new(apply.target, delete)
        })
    }
}

impl Decision {
    /// The dry runs that try the replacement of `step`, if it has one.
    ///
    /// The server judges each before it finds that the name is taken, so a conflict is a pass. Only an
    /// apply is refused for an unknown field, and only a create is admitted and validated as new.
    pub fn replacement_trials(&self, step: &Step) -> Vec<Request> {
        let Some(body) = &step.action.replacement else {
            return Vec::new();
        };
        let apply = Verb::Apply {
            body: body.clone(),
            force: true,
        };
        let mut trials = Vec::new();
        for verb in [apply, Verb::Create(body.clone())] {
            let mut request = self.input.module.request(&step.action, verb);
            request.guard.absent = true;
            request.dry_run = true;
            trials.push(request);
        }
        trials
    }
}

/// The refusal of a delete, for that of its replacement.
pub fn of_replacement(refusal: Refusal) -> Refusal {
    let message = format!(
        "it stays, since its replacement is refused: {}",
        refusal.message
    );
    Refusal { message, ..refusal }
}
