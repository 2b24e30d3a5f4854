//! What each kind of step does.

use super::Run;
use crate::backend::Backend;
use crate::outcome::Entry;
use crate::script::Script;
use crate::step::{Step, StepKind};
use crate::violation::Violation;

impl<B: Backend> Run<'_, B> {
    /// Takes the next step, if there is one.
    pub(crate) fn take_step(&mut self) -> Result<(), B::Error> {
        let Some(step) = self.next_step() else {
            return Ok(());
        };
        self.state.steps_done += 1;
        self.backend.begin_step();
        if let Some(story) = &mut self.story {
            story.push(Entry::Step(step.kind.to_string()));
        }

        match &step.kind {
            StepKind::Apply(_) | StepKind::Patch(..) | StepKind::Delete(_) => {
                self.send_requests(step)?;
            }
            StepKind::Advance(duration) => {
                self.state.advance_to = self.backend.now().checked_add(*duration).ok();
            }
            StepKind::Complete(pattern) => {
                match Script::matching(pattern, self.backend.objects()) {
                    Ok(objects) => self
                        .backend
                        .steer(|workloads| workloads.complete(pattern, &objects)),
                    Err(cause) => self.fail_step(step, cause)?,
                }
            }
            StepKind::Steer(pattern, course) => {
                self.backend
                    .steer(|workloads| workloads.set_course(pattern.clone(), *course));
            }
            StepKind::Set(_) | StepKind::Swap(_) | StepKind::Add(_) | StepKind::Remove(_) => {
                self.backend
                    .swap(self.script.modules(self.state.steps_done));
            }
            StepKind::Restart => self.restart_host()?,
            StepKind::Observe(observations) => self.backend.observe(observations.clone()),
        }
        Ok(())
    }

    /// Sends a step's requests, up to the first that is refused.
    fn send_requests(&mut self, step: &Step) -> Result<(), B::Error> {
        let requests = match self.script.requests(&step.kind, self.backend.objects()) {
            Ok(requests) => requests,
            Err(cause) => return self.fail_step(step, cause),
        };

        for mut request in requests {
            request.user.clone_from(&step.user);
            let before = self.backend.objects().get(&request.target).cloned();
            let after = match self.backend.request(&request)? {
                Ok(after) => after,
                Err(refusal) => {
                    let cause = format!("{}: {refusal}", request.target);
                    if let Some(story) = &mut self.story {
                        story.push(Entry::Step(format!("that is refused: {refusal}")));
                    }
                    if !self.expects_refusal(&cause) {
                        return self.fail_step(step, cause);
                    }
                    self.refusals.push(cause);
                    return Ok(());
                }
            };
            let (harm, catalog) = (&mut self.state.ledger.harm, &self.script.catalog);
            harm.follow(catalog, &request, before.as_ref(), after.as_ref());
            self.state.user_objects.record(&request, catalog);
        }
        Ok(())
    }

    /// Whether the next expectation names a refusal of the step that is being taken.
    fn expects_refusal(&self, cause: &str) -> bool {
        let mut steps = self.script.scenario.steps[self.state.steps_done - 1..].iter();
        let next = steps.find(|step| !step.expects.is_empty());
        next.is_some_and(|step| step.expects.iter().any(|own| own.expects_refusal(cause)))
    }

    fn fail_step(&self, step: &Step, cause: String) -> Result<(), B::Error> {
        // After a fault, what a step names may be gone. With `asNew`, one made-up edit may rule out the next.
        if self.has_faults() || self.script.scenario.file.as_new {
            return Ok(());
        }
        let violation = Violation::new("the step cannot be done", [cause]);
        Err(violation.at(&step.place).into())
    }

    pub(super) fn restart_host(&mut self) -> Result<(), B::Error> {
        let modules = self.script.modules(self.state.steps_done);
        self.backend.restart(modules)
    }
}
