//! Carries out one plan, a request at a time (rules 2, 3 and 4).

mod dry_run;
mod event;
mod export;
mod guard;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use trimtab_model::{Key, Object, Refusal, RefusalKind, Reply, Request, Verb, text};

use crate::decision::{WriteHistory, WriteRecord, bound, foresee, random, relevant_parts, request};
use crate::{Binding, Decision, Failure, FailureCause, Forecast, Operation, Outcome, Source, Step};

/// The server's messages can quote a whole object.
const MAX_MESSAGE_BYTES: usize = 1024;

/// What an execution wants next.
pub(crate) enum Progress {
    Send(Request),
    /// A dry run showed that the decision rested on a wrong forecast. Nothing was written.
    DecideAgain,
    Finished,
}

#[derive(Clone)]
enum Awaiting {
    /// A dry run of this step.
    DryRun(usize, Request),
    /// The dry run of this step, in a run of preflight steps.
    Preflight(usize),
    /// The next step's own request.
    Step(Request),
    /// A read of the target after this refusal, to tell a failed guard from a bad write. The server's
    /// codes do not: a wrong uid gives 409, 422 or 404, depending on the verb.
    GuardCheck(Request, Refusal),
}

#[derive(Clone)]
pub(crate) struct Execution {
    pub decision: Arc<Decision>,
    pub outcomes: Vec<Outcome>,
    /// What this plan's writes have left at each key.
    pub written: BTreeMap<Key, Option<Object>>,
    /// The target after each step that was reached, for bindings.
    results: Vec<Option<Object>>,
    awaiting: Option<Awaiting>,
    /// The preflight steps before this one have had their dry run.
    next_preflight: usize,
    entropy: [u8; 32],
    /// The bodies that hold random values, which a server's message must not repeat.
    made: Vec<Value>,
}

impl Execution {
    pub fn new(decision: Arc<Decision>, entropy: [u8; 32]) -> Self {
        let (outcomes, results) = (Vec::new(), Vec::new());
        Self {
            decision,
            outcomes,
            written: BTreeMap::new(),
            results,
            awaiting: None,
            next_preflight: 0,
            entropy,
            made: Vec::new(),
        }
    }

    pub fn start(&mut self, history: &WriteHistory) -> Progress {
        self.ask_from(0, history)
    }

    pub fn handle_reply(&mut self, reply: Reply, history: &mut WriteHistory) -> Progress {
        match (self.awaiting.take(), reply) {
            (Some(Awaiting::DryRun(index, request)), reply) => {
                return match dry_run::settle(&self.decision, index, &request, reply, history) {
                    true => Progress::DecideAgain,
                    false => self.ask_from(index + 1, history),
                };
            }
            // What is missing, such as a namespace, may be made by an earlier step of the run. What has
            // changed is for the guards to find.
            (Some(Awaiting::Preflight(index)), Err(refusal))
                if !matches!(refusal.kind, RefusalKind::NotFound | RefusalKind::Conflict) =>
            {
                while self.outcomes.len() < index {
                    self.conclude(Outcome::Skipped, None);
                }
                self.refuse(&refusal);
                return Progress::Finished;
            }
            (Some(Awaiting::Step(request)), Ok(after)) => self.succeed(&request, after, history),
            (Some(Awaiting::Step(request)), Err(refusal)) => {
                match (&self.step().action.operation, refusal.kind) {
                    (Operation::Event(_), _) => {
                        self.conclude(Outcome::Dropped(refusal.message), None)
                    }
                    (Operation::Write { .. }, kind)
                        if !matches!(kind, RefusalKind::Unavailable | RefusalKind::Forbidden) =>
                    {
                        let read =
                            Request::new(&request.manager, request.target.clone(), Verb::Get);
                        self.awaiting = Some(Awaiting::GuardCheck(request, refusal));
                        return Progress::Send(read);
                    }
                    _ => self.refuse(&refusal),
                }
            }
            (Some(Awaiting::GuardCheck(request, refusal)), fresh) => {
                if !fresh.is_ok_and(|fresh| self.fail_if_broken(&request, fresh.as_ref())) {
                    self.refuse(&refusal);
                }
            }
            (Some(Awaiting::Preflight(_)) | None, _) => {}
        }
        self.advance(history)
    }

    /// Dry runs come before any write, so that a wrong forecast leaves nothing half done.
    fn ask_from(&mut self, first: usize, history: &WriteHistory) -> Progress {
        match dry_run::next(&self.decision, first, history) {
            Some((index, request)) => {
                self.awaiting = Some(Awaiting::DryRun(index, request.clone()));
                Progress::Send(request)
            }
            None => self.advance(history),
        }
    }

    fn step(&self) -> &Step {
        &self.decision.steps()[self.outcomes.len()]
    }

    /// The next step's target, as far as this plan knows it.
    fn current(&self) -> Option<Object> {
        self.written
            .get(&self.step().action.target)
            .unwrap_or(&self.step().read)
            .clone()
    }

    fn advance(&mut self, history: &WriteHistory) -> Progress {
        while self.outcomes.len() < self.decision.steps().len() && !self.is_stopped() {
            if let Some((index, request)) = self.next_preflight() {
                (self.awaiting, self.next_preflight) =
                    (Some(Awaiting::Preflight(index)), index + 1);
                return Progress::Send(request);
            }
            match self.prepare(history) {
                Ok(Some(request)) => {
                    self.made.extend(
                        request
                            .verb
                            .body()
                            .filter(|_| !self.step().action.random.is_empty())
                            .cloned(),
                    );
                    self.awaiting = Some(Awaiting::Step(request.clone()));
                    return Progress::Send(request);
                }
                Ok(None) => self.conclude(Outcome::Skipped, self.current()),
                Err(refusal) => self.refuse(&refusal),
            }
        }
        Progress::Finished
    }

    /// The next dry run that the run of preflight steps which starts here needs.
    fn next_preflight(&self) -> Option<(usize, Request)> {
        let steps = self
            .decision
            .steps()
            .iter()
            .enumerate()
            .skip(self.outcomes.len());
        let mut run = steps.take_while(|(_, step)| step.action.preflight);
        run.find_map(|(index, step)| {
            let wanted = index >= self.next_preflight
                && !matches!(step.forecast, Forecast::Nothing)
                && step.action.blocked.is_none();
            Some((index, self.decision.dry_run(step).filter(|_| wanted)?))
        })
    }

    /// A failure stops the plan, except for the rest of a run of independent actions.
    fn is_stopped(&self) -> bool {
        let failed = self
            .outcomes
            .iter()
            .position(|outcome| matches!(outcome, Outcome::Failed(_)));
        failed.is_some_and(|first| {
            !self.decision.steps()[first..=self.outcomes.len()]
                .iter()
                .all(|step| step.action.independent)
        })
    }

    /// The next step's request, or none if it would change nothing.
    fn prepare(&self, history: &WriteHistory) -> Result<Option<Request>, Refusal> {
        let (step, current, module) = (self.step(), self.current(), &self.decision.input.module);
        if let Some(refusal) = step.action.refusal() {
            return Err(refusal);
        }
        let target = step.action.target.clone();
        let mut request = match &step.action.operation {
            Operation::Event(_) if matches!(step.forecast, Forecast::Nothing) => return Ok(None),
            Operation::Event(event) => {
                return Ok(Some(event::request(
                    &self.decision,
                    event,
                    &target,
                    current.as_ref(),
                )));
            }
            Operation::Assert => request(module, target, Verb::Get, false),
            Operation::Write { verb, status } => {
                let verb = bound(verb, &step.action.bindings, |binding| self.resolve(binding));
                let mut verb = verb.map_err(|cause| RefusalKind::Invalid.because(cause))?;
                if !step.action.random.is_empty() {
                    let replaced = current.as_ref().map(|secret| secret.value()["data"].take());
                    let occasion = format!(
                        "{} {} {replaced:?}",
                        self.decision.input.object.uid(),
                        self.decision.input.now
                    );
                    random::fill(&mut verb, &step.action, &self.entropy, &occasion);
                }
                let request = request(module, target, verb, *status);
                // A patch that was foreseen to change an object that is there is safe to send as it is.
                let is_plain = matches!(
                    (&request.verb, &step.forecast),
                    (Verb::MergePatch(_), Forecast::Changes { .. })
                ) && current.is_some()
                    && !step.symbolic
                    && self
                        .outcomes
                        .iter()
                        .all(|outcome| matches!(outcome, Outcome::Done { .. }));
                let fresh = (!step.direct && !is_plain).then(|| {
                    foresee(
                        &self.decision.catalog,
                        history,
                        current
                            .as_ref()
                            .map(|object| relevant_parts(object, [&request.verb]))
                            .as_ref(),
                        &request,
                    )
                    .0
                });
                match fresh.as_ref().unwrap_or(&step.forecast) {
                    Forecast::Nothing => return Ok(None),
                    // No guard could make these safe to send: the target is missing, or is already there.
                    Forecast::Refused(refusal)
                        if matches!(
                            refusal.kind,
                            RefusalKind::NotFound | RefusalKind::Conflict
                        ) =>
                    {
                        return Err(refusal.clone());
                    }
                    _ => request,
                }
            }
        };
        request.guard = guard::complete(
            &self.decision.steps()[self.outcomes.len()..],
            current.as_ref(),
        );
        Ok(Some(request))
    }

    fn resolve(&self, Binding { action, source, .. }: &Binding) -> Result<Value, String> {
        let value = self.results[*action]
            .as_ref()
            .and_then(|object| match source {
                Source::Generation => object.generation().map(Value::from),
                Source::Uid => Some(object.uid().into()),
            });
        value.ok_or_else(|| format!("action {action} gave no {}", source.name()))
    }

    fn succeed(&mut self, request: &Request, after: Option<Object>, history: &mut WriteHistory) {
        let before = self.current();
        // To the module, an object outside its selector does not exist.
        let seen = after
            .as_ref()
            .filter(|object| self.decision.input.module.manifest.sees(object));
        if request.verb == Verb::Get && self.fail_if_broken(request, seen) {
            return;
        }
        if let Operation::Write { .. } = self.step().action.operation {
            if after.is_some() {
                history.entry(request).sent = WriteRecord::digest(request);
            }
            self.written.insert(request.target.clone(), after.clone());
        }
        self.conclude(
            Outcome::Done {
                before,
                after: after.clone(),
            },
            after,
        );
    }

    fn fail_if_broken(&mut self, request: &Request, fresh: Option<&Object>) -> bool {
        let Some(cause) = request.guard.broken_by(fresh) else {
            return false;
        };
        // Deciding again cannot help if the module will go on reading the object as missing.
        if request.guard.absent
            && fresh.is_some_and(|object| !self.decision.input.module.manifest.sees(object))
        {
            self.fail(
                FailureCause::Refused,
                "it exists, outside the module's label selector",
            );
        } else {
            self.fail(FailureCause::Stale, cause);
        }
        true
    }

    fn refuse(&mut self, refusal: &Refusal) {
        let cause = match refusal.kind {
            RefusalKind::Ownership => FailureCause::Conflict,
            RefusalKind::Unavailable => FailureCause::Unavailable,
            _ => FailureCause::Refused,
        };
        self.fail(cause, &refusal.message);
    }

    fn fail(&mut self, cause: FailureCause, message: &str) {
        let mut secrets = self.decision.secrets();
        self.made.iter().for_each(|body| secrets.learn(body));
        let failure = Failure {
            action: self.outcomes.len(),
            target: self.step().action.target.clone(),
            cause,
            message: text::shorten(secrets.scrub(message), MAX_MESSAGE_BYTES),
            generation: self.decision.input.object.generation(),
        };
        self.conclude(Outcome::Failed(failure), None);
    }

    fn conclude(&mut self, outcome: Outcome, result: Option<Object>) {
        self.outcomes.push(outcome);
        self.results.push(result);
    }
}
