//! Carries out one plan, a request at a time (rules 2, 3 and 4).

mod as_new;
mod dry_run;
mod event;
mod export;
mod failing;
mod fetch;
mod guard;
mod owner;
mod prepare;
mod replace;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_model::{Key, Object, Refusal, RefusalKind, Reply, Request, Verb, text};

pub(crate) use self::failing::Telling;
use self::owner::OwnerCheck;
use self::prepare::Prepared;
use crate::decision::{Decision, Forecast, Step, WriteHistory};
use crate::plan::{Event, Failure, FailureCause, Operation, PolicyViolation};
use crate::report::Outcome;

/// The server's messages can quote a whole object.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_WARNINGS: usize = 10;

/// Modules put `observedGeneration` in each condition, as Kubernetes advises, and many CRDs do not declare
/// it. Nothing is wrong then, yet the server warns of it at every write.
fn is_about_a_dropped_generation(warning: &str) -> bool {
    warning.starts_with("unknown field \"status.") && warning.ends_with(".observedGeneration\"")
}

/// What an execution wants next.
pub(crate) enum Progress {
    Send(Request),
    /// The decision rested on a wrong forecast, or on a gap in the cache. Nothing was written.
    DecideAgain,
    Finished,
}

/// What the request in flight is for.
#[derive(Clone)]
enum Awaiting {
    /// The object at this index among the decision's gaps.
    Fetch(usize),
    /// The answer to the question with this number: whether a write would change anything.
    DryRun(usize, Request),
    /// What the server would make of that refused write, if its target were new.
    Twin(usize, Request),
    /// Whether the server would accept the preflight step at this index.
    Preflight(usize),
    /// The owner, before the first write to a child.
    Owner,
    /// Whether the server would accept the replacement of the next step's target, by the trial with
    /// this number.
    Replacement(usize),
    /// The patch to managedFields before the next step.
    Takeover(Request),
    /// Whether the server has the Event that this request would create.
    EarlierViolationEvent(Request),
    /// The Event that tells of new violations.
    ViolationEvent,
    /// The write that sets `Ready` to `False`, since this failure lasts.
    FailingStatus(String),
    /// The Event that tells of that failure.
    FailingEvent,
    /// The Event that passes the warnings on. The plan is over then.
    WarningEvent,
    /// The next step itself.
    Step(Request),
    /// A read of the target after this refusal, to tell a failed guard from a bad write. The
    /// server's codes do not: a wrong uid gives 409, 422 or 404, depending on the verb.
    GuardCheck(Request, Refusal),
}

#[derive(Clone)]
pub(crate) struct Execution {
    pub decision: Arc<Decision>,
    /// One for each step that has ended, so its length is the index of the next step.
    pub outcomes: Vec<Outcome>,
    /// What this plan's writes have left at each key.
    pub written: BTreeMap<Key, Option<Object>>,
    /// What the server or the host had to say of the writes, without Secret values.
    pub warnings: Vec<String>,
    /// The violations that the object's previous plan did not have, until their Event is sent.
    pub new_violations: Vec<PolicyViolation>,
    /// Whether this is the host's first decision about the object, so that no violation is known to be new.
    pub is_first: bool,
    /// The indexes of the deletes that wait for a release, with the cause. They fail, so that nothing claims them.
    pub waiting_deletes: Vec<(usize, &'static str)>,
    /// Whether, and when, the object is told of a failure.
    pub telling: Telling,
    /// The longest rest that a refusal has asked for.
    pub retry_after: Duration,
    /// The index of the last step whose takeover was sent.
    taken_over: Option<usize>,
    /// The index of the last step whose replacement has passed its trials.
    replaceable: Option<usize>,
    /// The target after each step that has ended, for bindings.
    results: Vec<Option<Object>>,
    awaiting: Option<Awaiting>,
    owner_check: OwnerCheck,
    /// The preflight steps before this index have had their dry run.
    preflighted_up_to: usize,
    entropy: [u8; 32],
    /// The bodies that hold random values, which a server's message must not repeat.
    random_bodies: Vec<Value>,
}

impl Execution {
    pub fn new(decision: Arc<Decision>, entropy: [u8; 32]) -> Self {
        Self {
            decision,
            outcomes: Vec::new(),
            written: BTreeMap::new(),
            warnings: Vec::new(),
            new_violations: Vec::new(),
            is_first: false,
            waiting_deletes: Vec::new(),
            telling: Telling::Done,
            retry_after: Duration::ZERO,
            taken_over: None,
            replaceable: None,
            results: Vec::new(),
            awaiting: None,
            owner_check: OwnerCheck::NotAsked,
            preflighted_up_to: 0,
            entropy,
            random_bodies: Vec::new(),
        }
    }

    pub fn start(&mut self, history: &WriteHistory) -> Progress {
        if !self.decision.gaps.is_empty() {
            return self.fetch(0);
        }
        self.dry_run_from(0, history)
    }

    pub fn handle_reply(&mut self, reply: Reply, history: &mut WriteHistory) -> Progress {
        match self.awaiting.take() {
            Some(Awaiting::Fetch(index)) => self.handle_fetched(index, reply),
            Some(Awaiting::Twin(index, update)) => {
                match as_new::record_reply(&self.decision, index, &update, reply, history) {
                    Some(true) => Progress::DecideAgain,
                    Some(false) | None => self.dry_run_from(index + 1, history),
                }
            }
            Some(Awaiting::DryRun(index, request)) => {
                if let Some(trial) = as_new::trial(&self.decision, index, &request, &reply) {
                    self.awaiting = Some(Awaiting::Twin(index, request));
                    return Progress::Send(trial);
                }
                let was_wrong =
                    dry_run::record_reply(&self.decision, index, &request, reply, history);
                if was_wrong {
                    return Progress::DecideAgain;
                }
                self.dry_run_from(index + 1, history)
            }
            Some(Awaiting::Preflight(index)) => self.handle_preflight(index, reply, history),
            Some(Awaiting::Owner) => self.handle_owner(reply, history),
            Some(Awaiting::Replacement(number)) => self.handle_trial(number, reply, history),
            Some(Awaiting::Takeover(request)) => match reply {
                Ok(after) => {
                    self.taken_over = Some(self.outcomes.len());
                    self.written.insert(request.target, after);
                    self.advance(history)
                }
                Err(refusal) => self.handle_refusal(request, refusal, history),
            },
            Some(Awaiting::EarlierViolationEvent(creation)) => {
                let request = match reply {
                    Ok(Some(_)) if self.is_first => return self.report_failure(),
                    Ok(Some(earlier)) => event::repetition(creation, &earlier),
                    Ok(None) | Err(_) => creation,
                };
                self.awaiting = Some(Awaiting::ViolationEvent);
                Progress::Send(request)
            }
            Some(Awaiting::ViolationEvent) => self.report_failure(),
            Some(Awaiting::FailingStatus(problem)) => self.handle_failing_status(&problem, reply),
            Some(Awaiting::FailingEvent) => self.report_warnings(),
            Some(Awaiting::WarningEvent) => Progress::Finished,
            Some(Awaiting::Step(request)) => match reply {
                Ok(after) => {
                    self.handle_success(&request, after, history);
                    self.advance(history)
                }
                Err(refusal) => self.handle_refusal(request, refusal, history),
            },
            Some(Awaiting::GuardCheck(request, refusal)) => {
                let guard_failure = match reply {
                    Ok(fresh) => self.guard_failure(&request, fresh.as_ref()),
                    Err(_) => None,
                };
                match guard_failure {
                    Some((cause, message)) => self.fail(cause, message),
                    None => self.refuse(&refusal),
                }
                self.advance(history)
            }
            None => self.advance(history),
        }
    }

    /// Takes the server's warnings about the request in flight, before its reply.
    pub fn handle_warnings(&mut self, warnings: &[String]) {
        if matches!(self.awaiting, Some(Awaiting::Step(_))) && self.step().shown.is_some() {
            self.warn(warnings);
        }
    }

    fn warn(&mut self, warnings: &[String]) {
        for warning in warnings {
            if is_about_a_dropped_generation(warning) {
                continue;
            }
            let sentence = format!("{}: {warning}", self.step().action);
            let sentence = self.scrub(&sentence);
            if self.warnings.len() < MAX_WARNINGS {
                self.warnings.push(sentence);
            }
        }
    }

    fn handle_preflight(&mut self, index: usize, reply: Reply, history: &WriteHistory) -> Progress {
        let Err(refusal) = reply else {
            return self.advance(history);
        };
        // What is missing, such as a namespace, may be made by an earlier step of the run. What has
        // changed is for the guards to find.
        if matches!(refusal.kind, RefusalKind::NotFound | RefusalKind::Conflict) {
            return self.advance(history);
        }

        while self.outcomes.len() < index {
            self.end_step(Outcome::Skipped, None);
        }
        self.refuse(&refusal);
        self.report_violations()
    }

    fn handle_success(
        &mut self,
        request: &Request,
        after: Option<Object>,
        history: &mut WriteHistory,
    ) {
        let before = self.current();

        // A read carries no precondition to the server, so an assert's guard is checked here.
        if request.verb == Verb::Get {
            // To the module, an object outside its selector does not exist.
            let manifest = &self.decision.input.module.manifest;
            let visible = after.as_ref().filter(|object| manifest.sees(object));
            if let Some((cause, message)) = self.guard_failure(request, visible) {
                self.fail(cause, message);
                return;
            }
        }

        self.note_guarded_success(request);
        if let Operation::Write { .. } = self.step().action.operation {
            if after.is_some() {
                history.record_write(request);
            }
            if let Forecast::Changes { warnings, .. } = &self.step().forecast {
                self.warn(&warnings.clone());
            }
            self.written.insert(request.target.clone(), after.clone());
        }

        let result = after.clone();
        self.end_step(Outcome::Done { before, after }, result);
    }

    fn handle_refusal(
        &mut self,
        request: Request,
        refusal: Refusal,
        history: &WriteHistory,
    ) -> Progress {
        let may_be_guard = !matches!(
            refusal.kind,
            RefusalKind::Unavailable | RefusalKind::Forbidden
        );
        match self.step().action.operation {
            Operation::Event(_) => {
                self.end_step(Outcome::Dropped(self.scrub(&refusal.message)), None)
            }
            Operation::Write { .. } if may_be_guard => {
                let read = Request::new(&request.manager, request.target.clone(), Verb::Get);
                self.awaiting = Some(Awaiting::GuardCheck(request, refusal));
                return Progress::Send(read);
            }
            Operation::Write { .. } | Operation::Assert => self.refuse(&refusal),
        }
        self.advance(history)
    }

    /// These dry runs come before any write, so that a wrong forecast leaves nothing half done.
    fn dry_run_from(&mut self, first: usize, history: &WriteHistory) -> Progress {
        match dry_run::next(&self.decision, first, history) {
            Some((index, request)) => {
                self.awaiting = Some(Awaiting::DryRun(index, request.clone()));
                Progress::Send(request)
            }
            None if self.decision.input.module.is_shadow() => Progress::Finished,
            None => self.advance(history),
        }
    }

    /// Ends the steps that need no request, until one does or the plan is over.
    fn advance(&mut self, history: &WriteHistory) -> Progress {
        while !self.remaining_steps().is_empty() && !self.is_stopped() {
            if let Some((index, request)) = self.next_preflight() {
                self.awaiting = Some(Awaiting::Preflight(index));
                self.preflighted_up_to = index + 1;
                return Progress::Send(request);
            }

            let mut waiting = self.waiting_deletes.iter();
            if let Some(&(_, message)) = waiting.find(|(index, _)| *index == self.outcomes.len()) {
                self.fail(FailureCause::Refused, message);
                continue;
            }

            if let Some(progress) = self.try_replacement(0) {
                return progress;
            }

            let prepared = self.prepare(history);
            if matches!(prepared, Ok(Prepared::Step(_) | Prepared::Takeover(_)))
                && let Some(progress) = self.ask_about_owner()
            {
                return progress;
            }
            match prepared {
                Ok(Prepared::Step(request)) => {
                    if !self.step().action.random.is_empty()
                        && let Some(body) = request.verb.body()
                    {
                        self.random_bodies.push(body.clone());
                    }
                    self.awaiting = Some(Awaiting::Step(request.clone()));
                    return Progress::Send(request);
                }
                Ok(Prepared::Takeover(request)) => {
                    self.awaiting = Some(Awaiting::Takeover(request.clone()));
                    return Progress::Send(request);
                }
                Ok(Prepared::Skip) => self.end_step(Outcome::Skipped, self.current()),
                Err(refusal) => self.refuse(&refusal),
            }
        }
        self.report_violations()
    }

    fn report_violations(&mut self) -> Progress {
        let violations = std::mem::take(&mut self.new_violations);
        if violations.is_empty() {
            return self.report_failure();
        }
        let creation = event::of_violations(&self.decision, &violations);
        let read = Request::new(&creation.manager, creation.target.clone(), Verb::Get);
        self.awaiting = Some(Awaiting::EarlierViolationEvent(creation));
        Progress::Send(read)
    }

    /// Whoever edits the object does not read the host's log, so the warnings go into an Event on it.
    fn report_warnings(&mut self) -> Progress {
        if self.warnings.is_empty() {
            return Progress::Finished;
        }
        let warning = Event {
            warning: true,
            reason: "WriteWarning".into(),
            message: self.warnings.join("; "),
        };
        let object = &self.decision.input.object;
        let request = event::request(&self.decision, &warning, object.key(), Some(object));
        self.awaiting = Some(Awaiting::WarningEvent);
        Progress::Send(request)
    }

    fn remaining_steps(&self) -> &[Step] {
        &self.decision.steps()[self.outcomes.len()..]
    }

    fn step(&self) -> &Step {
        &self.remaining_steps()[0]
    }

    /// The next step's target, as far as this plan knows it.
    fn current(&self) -> Option<Object> {
        let step = self.step();
        match self.written.get(&step.action.target) {
            Some(written) => written.clone(),
            None => step.read.clone(),
        }
    }

    /// The next dry run that is due in the run of preflight steps which starts at the next step.
    fn next_preflight(&self) -> Option<(usize, Request)> {
        let steps = self.decision.steps().iter().enumerate();
        for (index, step) in steps.skip(self.outcomes.len()) {
            if !step.action.preflight {
                break;
            }

            let will_be_sent =
                !matches!(step.forecast, Forecast::Nothing) && step.action.blocked.is_none();
            if index >= self.preflighted_up_to
                && will_be_sent
                && let Some(request) = self.decision.dry_run(step)
            {
                return Some((index, request));
            }
        }
        None
    }

    /// A failure stops the plan, except for the rest of a run of independent actions.
    fn is_stopped(&self) -> bool {
        if self.owner_check == OwnerCheck::Failed {
            return true;
        }
        let is_failure = |outcome: &Outcome| matches!(outcome, Outcome::Failed(_));
        let Some(first_failure) = self.outcomes.iter().position(is_failure) else {
            return false;
        };

        let next = self.outcomes.len();
        let since_failure = &self.decision.steps()[first_failure..=next];
        !since_failure.iter().all(|step| step.action.independent)
    }

    /// How `fresh`, the target as the server has it now, breaks the request's guard, if it does.
    fn guard_failure(
        &self,
        request: &Request,
        fresh: Option<&Object>,
    ) -> Option<(FailureCause, &'static str)> {
        let message = request.guard.broken_by(fresh)?;

        // Deciding again cannot help if the module will go on reading the object as missing.
        let manifest = &self.decision.input.module.manifest;
        let is_hidden = fresh.is_some_and(|object| !manifest.sees(object));
        if request.guard.absent && is_hidden {
            let message = "it exists, outside the module's label selector";
            return Some((FailureCause::Refused, message));
        }
        Some((FailureCause::Stale, message))
    }

    fn refuse(&mut self, refusal: &Refusal) {
        self.retry_after = self
            .retry_after
            .max(refusal.retry_after.unwrap_or_default());
        let cause = match refusal.kind {
            RefusalKind::Ownership => FailureCause::Conflict,
            RefusalKind::Unavailable => FailureCause::Unavailable,
            _ => FailureCause::Refused,
        };
        self.fail(cause, &refusal.message);
    }

    fn scrub(&self, message: &str) -> String {
        let mut secrets = self.decision.secrets();
        for body in &self.random_bodies {
            secrets.learn(body);
        }
        text::shorten(secrets.scrub(message), MAX_MESSAGE_BYTES)
    }

    fn fail(&mut self, cause: FailureCause, message: &str) {
        let failure = Failure {
            action: self.outcomes.len(),
            target: self.step().action.target.clone(),
            cause,
            message: self.scrub(message),
            generation: self.decision.input.object.generation(),
        };
        self.end_step(Outcome::Failed(failure), None);
    }

    fn end_step(&mut self, outcome: Outcome, result: Option<Object>) {
        self.outcomes.push(outcome);
        self.results.push(result);
    }
}
