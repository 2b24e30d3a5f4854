//! Has the server confirm a preview, by a dry run of each write.

use trimtab_model::{Object, Refusal, RefusalKind, Reply, Request, Verb, diff, write};

use super::{Decision, Forecast, Step, of_replacement};

/// What a dry run showed of one write.
#[derive(Clone, Debug)]
pub enum Confirmation {
    /// The server would take it, with these warnings.
    Accepted(Vec<String>),
    /// The server would refuse it.
    Refused(Refusal),
    /// The user may not make the write, so the server said nothing about it.
    Forbidden,
    /// The server could not be asked, for this cause.
    Unconfirmed(String),
}

const DEPENDS: &str = "it depends on an earlier write";

impl Step {
    /// What the host, and after a dry run the server, has to say against a write that would go ahead.
    pub fn warnings(&self) -> Vec<&str> {
        let mut all = Vec::new();
        if let Forecast::Changes { warnings, .. } = &self.forecast {
            all.extend(warnings.iter().map(String::as_str));
        }
        if let Some(Confirmation::Accepted(warnings)) = &self.confirmation {
            all.extend(warnings.iter().map(String::as_str));
        }
        all
    }

    /// Why the server has no verdict on a write, although a preview wanted one.
    pub fn why_unconfirmed(&self) -> Option<&str> {
        match self.confirmation.as_ref()? {
            Confirmation::Accepted(_) | Confirmation::Refused(_) => None,
            Confirmation::Forbidden => Some("you may not make this write"),
            Confirmation::Unconfirmed(cause) => Some(cause),
        }
    }
}

impl Decision {
    /// The index of the first step that the host would not get to, because an earlier one would be refused.
    pub fn first_unreached(&self) -> Option<usize> {
        let steps = self.steps();
        let refused = steps.iter().position(|own| self.refusal(own).is_some())?;
        let independent = steps[refused..]
            .iter()
            .take_while(|own| own.action.independent);
        Some(refused + independent.count().max(1))
    }

    /// The dry runs that would confirm the plan, each with the index of its step.
    ///
    /// A write that holds the result of an earlier one has none, and is marked as unconfirmed.
    pub fn confirmations_needed(&mut self) -> Vec<(usize, Request)> {
        let mut needed = Vec::new();
        let mut dependent = Vec::new();
        for (index, step) in self.steps().iter().enumerate() {
            if !is_sent(step) {
                continue;
            }
            if step.symbolic {
                dependent.push(index);
            } else if let Some(mut request) = self.dry_run(step).or(self.shown_request(step)) {
                request.dry_run = true;
                needed.push((index, request));
                let trials = self.replacement_trials(step).into_iter();
                needed.extend(trials.map(|trial| (index, trial)));
            }
        }
        for index in dependent {
            self.step_mut(index).confirmation = Some(Confirmation::Unconfirmed(DEPENDS.into()));
        }
        needed
    }

    /// Takes the server's answer to the dry run of a step. Its changes are then the server's own.
    pub fn confirm(&mut self, index: usize, reply: Reply, warnings: Vec<String>) {
        // A delete is followed by the trials of its replacement, which can only take its acceptance back.
        let reply = match (&self.steps()[index].confirmation, reply) {
            (None, reply) => reply,
            (Some(Confirmation::Accepted(_)), Err(refusal))
                if refusal.kind != RefusalKind::Conflict =>
            {
                Err(of_replacement(refusal))
            }
            (Some(_), _) => return,
        };
        let confirmation = match reply {
            Ok(result) => {
                if let Some(result) = result {
                    self.use_result(index, &result);
                }
                Confirmation::Accepted(warnings)
            }
            Err(refusal) if refusal.is_unauthorized() => Confirmation::Forbidden,
            Err(refusal) if refusal.kind == RefusalKind::Unavailable => {
                Confirmation::Unconfirmed(refusal.message)
            }
            Err(refusal) if self.may_cure(index, &refusal) => {
                Confirmation::Unconfirmed(DEPENDS.into())
            }
            Err(refusal) => Confirmation::Refused(refusal),
        };
        self.step_mut(index).confirmation = Some(confirmation);
    }

    fn step_mut(&mut self, index: usize) -> &mut Step {
        let planned = self.result.as_mut().expect("only a plan has steps");
        &mut planned.steps[index]
    }

    fn use_result(&mut self, index: usize, result: &Object) {
        let step = &self.steps()[index];
        // If the object has changed since it was read, the difference is not all this write's.
        let is_as_read = step
            .read
            .as_ref()
            .is_none_or(|read| read.resource_version() == result.resource_version());
        if !step.direct || !is_as_read || matches!(step.shown, Some(Verb::Delete(_))) {
            return;
        }

        let info = self.catalog.get(&step.action.target.kind);
        let before = step.read.as_ref().map(Object::value);
        let mut after = result.value();
        if before.is_none()
            && info.status
            && let Some(fields) = after.as_object_mut()
        {
            fields.remove("status");
        }
        let body = step.shown.as_ref().and_then(Verb::body);
        write::hide_allocated(&mut after, |pointer| {
            let mut sources = before.iter().chain(body);
            sources.any(|source| source.pointer(pointer).is_some())
        });
        let real = diff::objects(&info, before.as_ref(), Some(&after));

        // A change of ownership, or of an empty value, shows in no diff. The foreseen one then stands.
        if let Forecast::Changes { changes, .. } = &mut self.step_mut(index).forecast
            && !real.is_empty()
        {
            changes.retain(diff::Change::is_release);
            changes.splice(..0, real);
        }
    }

    /// Whether a write before the one at `index` could do away with its refusal. A dry run stores nothing.
    fn may_cure(&self, index: usize, refusal: &Refusal) -> bool {
        let step = &self.steps()[index];
        let lacks_something = refusal.kind == RefusalKind::NotFound
            || refusal.message.contains("not found")
            || refusal.message.contains("not declared in schema");

        let mut earlier_steps = self.steps()[..index].iter().filter(|own| is_sent(own));
        earlier_steps.any(|earlier| {
            if earlier.action.target == step.action.target {
                return !changes_only_metadata(earlier);
            }
            let is_definition = &*earlier.action.target.kind.name == "CustomResourceDefinition";
            lacks_something && (earlier.read.is_none() || is_definition)
        })
    }
}

/// Whether the host would send the step as a write.
fn is_sent(step: &Step) -> bool {
    match &step.forecast {
        Forecast::Changes { .. } => true,
        Forecast::Refused(refusal) => !refusal.is_certain(),
        Forecast::Nothing | Forecast::Sent => false,
    }
}

fn changes_only_metadata(step: &Step) -> bool {
    let Forecast::Changes { changes, .. } = &step.forecast else {
        return true;
    };
    changes
        .iter()
        .all(|change| change.pointer.starts_with("/metadata/"))
}
