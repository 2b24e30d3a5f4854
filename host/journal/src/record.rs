//! What a decision did or would do, in the form in which it may be shown.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_engine::{
    Binding, Confirmation, Decision, Event, Forecast, LogLine, Operation, Outcome, PolicyViolation,
    Random, Report, Secrets, Step, WriteKind,
};
use trimtab_model::{Key, Object, Verb};

use crate::change::{Difference, FieldChange};

/// A decision and what became of its plan, without the values of Secrets (rule 8).
///
/// `plan`, `diff`, the log, a simulation's timeline, JUnit reports, journals and the history are all views of it.
/// It gives out no text or value that it has not masked, and masks only what is asked for.
pub struct Record<'a> {
    pub(crate) decision: &'a Decision,
    pub(crate) outcomes: &'a [Outcome],
    pub(crate) secrets: Secrets,
}

/// One step of a [`Record`]. It is displayed as its verb and its target.
#[derive(Clone, Copy)]
pub struct StepRecord<'a> {
    /// Its place among all the plan's steps.
    pub index: usize,
    pub(crate) record: &'a Record<'a>,
    pub(crate) step: &'a Step,
}

/// What became of a step that was reached.
pub enum StepEnd {
    /// It was not sent: it would have changed nothing, or a preflight beside it failed.
    Skipped,
    /// It was carried out.
    Done,
    /// The server or the host refused it, or the server did not answer.
    Failed(String),
    /// It was an Event and was refused, which fails nothing.
    Dropped(String),
}

impl<'a> Record<'a> {
    /// A decision whose plan has not been carried out. `secrets` are mostly its own.
    pub fn new(decision: &'a Decision, secrets: Secrets) -> Self {
        Self {
            decision,
            outcomes: &[],
            secrets,
        }
    }

    /// A decision whose plan has ended.
    pub fn of_report(report: &'a Report, secrets: Secrets) -> Self {
        Self {
            outcomes: &report.outcomes,
            ..Self::new(&report.decision, secrets)
        }
    }

    /// The name that the module ran under.
    pub fn module(&self) -> &'a Arc<str> {
        &self.decision.input.module.name
    }

    /// The name in its field manager and its children's marks.
    pub fn writes_as(&self) -> &'a Arc<str> {
        self.decision.input.module.writes_as()
    }

    /// The name that it ran under, or for a canary its stable module's.
    pub fn stable_module(&self) -> &'a Arc<str> {
        self.decision.input.module.stable_name()
    }

    /// Whether the module only decides.
    pub fn is_shadow(&self) -> bool {
        self.decision.input.module.is_shadow()
    }

    /// The reconciled object.
    pub fn object(&self) -> &'a Key {
        self.decision.input.object.key()
    }

    /// The plan's reason, or why there is no plan.
    pub fn reason(&self) -> Result<String, String> {
        match &self.decision.result {
            Ok(planned) => Ok(self.text(&planned.reason)),
            Err(fault) => Err(self.text(&fault.message)),
        }
    }

    /// Whether the decision gave no plan.
    pub fn has_failed(&self) -> bool {
        self.decision.result.is_err()
    }

    /// When the module wants to decide again.
    pub fn requeue(&self) -> Option<Duration> {
        self.decision.result.as_ref().ok()?.requeue
    }

    /// The rules that the object breaks, even if the decision failed.
    pub fn violations(&self) -> Vec<PolicyViolation> {
        self.decision.violations(&self.secrets)
    }

    /// What the module logged or printed.
    pub fn logs(&self) -> Vec<LogLine> {
        let masked = |line: &LogLine| LogLine {
            level: line.level,
            message: self.text(&line.message),
        };
        self.decision.logs.iter().map(masked).collect()
    }

    /// All steps, also those that would change nothing.
    pub fn steps(&self) -> impl Iterator<Item = StepRecord<'_>> {
        let steps = self.decision.steps().iter().enumerate();
        steps.map(|(index, step)| StepRecord {
            index,
            record: self,
            step,
        })
    }

    /// The steps that would be sent, or refused.
    pub fn steps_that_act(&self) -> impl Iterator<Item = StepRecord<'_>> {
        self.steps()
            .filter(|own| !matches!(own.step.forecast, Forecast::Nothing))
    }

    /// The index of the first step that the host would not get to, because an earlier one would be refused.
    pub fn first_unreached(&self) -> Option<usize> {
        let steps = self.decision.steps();
        let refused = steps.iter().position(|own| own.refusal.is_some())?;
        let independent = steps[refused..]
            .iter()
            .take_while(|own| own.action.independent);
        Some(refused + independent.count().max(1))
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.secrets.scrub(text)
    }

    /// `body` is an object at `key`, or a patch to one.
    pub(crate) fn body(&self, key: &Key, body: &Value) -> Value {
        self.secrets.redact(&key.kind, "", body)
    }
}

impl<'a> StepRecord<'a> {
    /// The object that it is for.
    pub fn target(self) -> &'a Key {
        &self.step.action.target
    }

    /// Its verb, such as `apply`, `event` or `assert`.
    pub fn verb(self) -> &'static str {
        self.step.action.verb()
    }

    /// Whether it is neither an Event nor an assert.
    pub fn is_write(self) -> bool {
        self.step.shown.is_some()
    }

    /// Whether it writes to the status subresource.
    pub fn is_status(self) -> bool {
        self.step.action.is_status()
    }

    /// What it would do to its target, if it would change that.
    pub fn write_kind(self) -> Option<WriteKind> {
        self.step.write_kind()
    }

    /// Whether it would delete an object that exists.
    pub fn deletes(self) -> bool {
        self.step.deletes()
    }

    /// The results of earlier steps that go into its body.
    pub fn bindings(self) -> &'a [Binding] {
        &self.step.action.bindings
    }

    /// The random values that it asks for. They are not made yet.
    pub fn random(self) -> &'a [Random] {
        &self.step.action.random
    }

    /// None unless it is an Event.
    pub fn event(self) -> Option<Event> {
        let Operation::Event(event) = &self.step.action.operation else {
            return None;
        };
        Some(Event {
            warning: event.warning,
            reason: self.record.text(&event.reason),
            message: self.record.text(&event.message),
        })
    }

    /// A write as it would be sent. A value that is not known yet is a placeholder.
    pub fn write(self) -> Option<Verb> {
        let body = |body: &Value| self.record.body(self.target(), body);
        Some(match self.step.shown.as_ref()? {
            Verb::Create(own) => Verb::Create(body(own)),
            Verb::Apply { body: own, force } => Verb::Apply {
                body: body(own),
                force: *force,
            },
            Verb::MergePatch(own) => Verb::MergePatch(body(own)),
            Verb::JsonPatch(own) => Verb::JsonPatch(body(own)),
            bodiless @ (Verb::Delete(_) | Verb::Get) => bodiless.clone(),
        })
    }

    /// The JSON pointers of the fields that it would change. None if it would change nothing, or be refused.
    pub fn foreseen_pointers(self) -> Option<Vec<String>> {
        let Forecast::Changes { changes, .. } = &self.step.forecast else {
            return None;
        };
        let pointers = changes.iter().map(|own| self.record.text(&own.pointer));
        Some(pointers.collect())
    }

    /// The fields that it would change, each with the managers that would lose it.
    pub fn foreseen_changes(self) -> Vec<(FieldChange, Vec<&'a str>)> {
        let Forecast::Changes { changes, taken, .. } = &self.step.forecast else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for change in changes {
            let mut losers = Vec::new();
            for (field, manager) in taken {
                if field.starts_with(&change.field) || change.field.starts_with(field) {
                    losers.push(manager.as_str());
                }
            }
            losers.sort_unstable();
            losers.dedup();
            let masked = FieldChange::new(change, &self.target().kind, &self.record.secrets);
            found.push((masked, losers));
        }
        found
    }

    /// Why a preview expects the server to refuse it.
    pub fn refusal(self) -> Option<String> {
        Some(self.record.text(&self.step.refusal.as_ref()?.message))
    }

    /// What the host, and after a dry run the server, has to say against a write that would go ahead.
    pub fn warnings(self) -> Vec<String> {
        let mut all: Vec<&String> = Vec::new();
        if let Forecast::Changes { warnings, .. } = &self.step.forecast {
            all.extend(warnings);
        }
        if let Some(Confirmation::Accepted(warnings)) = &self.step.confirmation {
            all.extend(warnings);
        }
        all.into_iter().map(|own| self.record.text(own)).collect()
    }

    /// None unless a preview has asked the server. The error says why the server gave no verdict.
    pub fn confirmation(self) -> Option<Result<(), String>> {
        Some(match self.step.confirmation.as_ref()? {
            Confirmation::Accepted(_) | Confirmation::Refused => Ok(()),
            Confirmation::Forbidden => Err("you may not make this write".into()),
            Confirmation::Unconfirmed(cause) => Err(self.record.text(cause)),
        })
    }

    /// None if it was not reached.
    pub fn end(self) -> Option<StepEnd> {
        Some(match self.record.outcomes.get(self.index)? {
            Outcome::Skipped => StepEnd::Skipped,
            Outcome::Done { .. } => StepEnd::Done,
            Outcome::Failed(failure) => StepEnd::Failed(self.record.text(&failure.message)),
            Outcome::Dropped(cause) => StepEnd::Dropped(self.record.text(cause)),
        })
    }

    /// Whether it is a write that was carried out.
    pub fn has_written(self) -> bool {
        self.versions().is_some()
    }

    /// What a write that was carried out has done to its target.
    pub fn difference(self) -> Option<Difference> {
        let [before, after] = self.versions()?;
        let info = self.record.decision.catalog.get(&self.target().kind);
        Some(Difference::new(&info, before, after, &self.record.secrets))
    }

    /// The target before and after a write that was carried out.
    pub(crate) fn versions(self) -> Option<[Option<&'a Object>; 2]> {
        match self.record.outcomes.get(self.index)? {
            Outcome::Done { before, after } if self.is_write() => {
                Some([before.as_ref(), after.as_ref()])
            }
            _ => None,
        }
    }
}

impl fmt::Display for StepRecord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.step.action.fmt(f)
    }
}
