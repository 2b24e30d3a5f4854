//! One run of a scenario on the memory cluster, a move at a time.
//!
//! Left alone it keeps one order: a plan's requests, the rest of the decisions that were due, a step of
//! each controller, and so on until all is quiet; then the scenario's next step. A fault departs from it.

mod faults;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use trimtab_engine::{Report, Snapshot};
use trimtab_memory::{Change, Cluster, Delivery, Simulation, Workloads};
use trimtab_model::{Key, Kind, Pattern, Request};

use crate::expect::Expect;
use crate::fault::{Injection, Moment};
use crate::monitor::Monitor;
use crate::outside::UserObjects;
use crate::script::Script;
use crate::step::StepKind;
use crate::violation::Violation;

/// A cluster that is not quiet after this many moves, and as many again for each ten objects, never will be.
const PATIENCE: usize = 1000;
/// A cache that is behind catches up when all is quiet, or after this many moves. Its own staleness may
/// be what keeps the host busy, as when the children of an owner that is gone are collected again and again.
const LONGEST_LAG: usize = 50;

/// One line of a run's story.
#[derive(Clone)]
pub enum Entry {
    /// A step of the scenario.
    Step(String),
    /// A fault.
    Fault(String),
    /// A change to an object.
    Change(Change),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Move {
    Send,
    Decide,
    Controllers,
    CatchUp,
    Clock(Timestamp),
    /// All is quiet. The next step follows, or the end.
    Rest,
}

/// A run that is under way. A clone goes its own way from here.
#[derive(Clone)]
pub struct Run<'a> {
    script: &'a Script,
    simulation: Simulation,
    monitor: Monitor,
    intents: UserObjects,
    /// How many steps are done.
    done: usize,
    /// How many more decisions come before the controllers' turn.
    turn: usize,
    /// Where an `advance` step takes the clock.
    until: Option<Timestamp>,
    /// A deleted object that is created again once it is gone.
    returning: Option<Key>,
    /// The state before the last change to each kind, and a hash of that change.
    earlier: BTreeMap<Kind, (Snapshot, u64)>,
    /// The state before the last step.
    before_step: Snapshot,
    /// The state after the last move.
    latest: Snapshot,
    moves: usize,
    restless_at: usize,
    /// For how many moves a cache has been behind.
    lag: usize,
    /// The decisions since the last expectation. After a fault they no longer count.
    reports: Option<Vec<Report>>,
    story: Option<Vec<Entry>>,
}

/// Runs `script` to its end or its first violation, with these faults.
pub fn play<'a>(
    script: &'a Script,
    faults: &[Injection],
    seed: u64,
) -> (Run<'a>, Result<(), Violation>) {
    let mut run = Run::new(script, seed);
    (run.story, run.reports) = (Some(Vec::new()), faults.is_empty().then(Vec::new));
    let mut left = faults.iter().peekable();
    let mut go = || {
        run.check_start()?;
        loop {
            let (moves, rest) = (
                run.moves,
                (run.next_move() == Move::Rest).then_some(run.done),
            );
            let is_due = |Injection { moment, fault }: &&Injection| match *moment {
                Moment::AfterMove(count) => moves >= count && run.faults().contains(fault),
                Moment::AfterStep(step) => {
                    rest.is_some_and(|done| done >= step) && run.faults().contains(fault)
                }
            };
            match left.next_if(is_due) {
                Some(Injection { fault, .. }) => run.inject(fault)?,
                None if !run.advance()? => return Ok(()),
                None => {}
            }
        }
    };
    let result = go();
    (run, result)
}

impl<'a> Run<'a> {
    pub(crate) fn new(script: &'a Script, seed: u64) -> Self {
        let scenario = &script.scenario;
        let cluster = Cluster::new(script.catalog.clone(), script.objects.clone(), scenario.now);
        let mut simulation = Simulation::new(
            cluster,
            script.modules(0),
            Workloads::new(scenario.course),
            seed,
        );
        simulation.observe(scenario.observations.clone());
        simulation.take_changes();
        let start = simulation.cluster().objects().clone();
        let mut run = Self {
            script,
            simulation,
            monitor: Monitor::default(),
            intents: UserObjects::new(&script.objects),
            done: 0,
            turn: 0,
            until: None,
            returning: None,
            earlier: BTreeMap::new(),
            before_step: start.clone(),
            latest: start,
            moves: 0,
            restless_at: 0,
            lag: 0,
            reports: None,
            story: None,
        };
        run.be_patient();
        run
    }

    pub(crate) fn check_start(&mut self) -> Result<(), Violation> {
        self.monitor.check(&self.script.scenario, &[], &self.latest)
    }

    /// The cluster's objects.
    pub fn objects(&self) -> &Snapshot {
        self.simulation.cluster().objects()
    }

    /// What has happened so far.
    pub fn story(&self) -> &[Entry] {
        self.story.as_deref().unwrap_or_default()
    }

    pub(crate) fn moves(&self) -> usize {
        self.moves
    }

    fn be_patient(&mut self) {
        self.restless_at = self.moves + PATIENCE * (1 + self.script.objects.len() / 10);
    }

    /// What tells this state from others, unless a plan is under way. With `past`, also what a failover
    /// could go back to.
    pub(crate) fn fingerprint(&self, past: bool) -> Option<u64> {
        let mut hasher = self
            .simulation
            .next_request()
            .is_none()
            .then(DefaultHasher::new)?;
        self.simulation.hash_state(&mut hasher);
        (
            &self.monitor,
            &self.intents,
            self.done,
            self.turn,
            self.until.map(Timestamp::as_second),
            &self.returning,
        )
            .hash(&mut hasher);
        if past {
            self.earlier
                .iter()
                .for_each(|(kind, (_, change))| (kind, change).hash(&mut hasher));
            self.watched(&self.before_step)
                .for_each(|object| object.hash_content(&mut hasher));
            hasher.write_u8(1);
        }
        Some(hasher.finish())
    }

    fn watched<'s>(
        &'s self,
        objects: &'s Snapshot,
    ) -> impl Iterator<Item = &'s trimtab_model::Object> {
        let kinds = self.simulation.watched();
        objects
            .iter()
            .filter(move |object| kinds.contains(&object.key().kind))
    }

    pub(crate) fn next_move(&mut self) -> Move {
        let due = self.simulation.due();
        self.turn = self.turn.min(due);
        let engine = self.simulation.engine();
        let timer = engine
            .next_deadline()
            .filter(|at| !engine.is_settled() || self.until.is_some_and(|until| *at <= until));
        match timer.or(self.until) {
            _ if self.simulation.next_request().is_some() => Move::Send,
            _ if self.lag >= LONGEST_LAG => Move::CatchUp,
            _ if self.turn > 0 => Move::Decide,
            _ if self.simulation.are_controllers_due() => Move::Controllers,
            _ if due > 0 => Move::Decide,
            _ if !self.simulation.lagging().is_empty() => Move::CatchUp,
            Some(at) => Move::Clock(at),
            None => Move::Rest,
        }
    }

    /// Makes the next move, and says whether there was one.
    pub(crate) fn advance(&mut self) -> Result<bool, Violation> {
        match self.next_move() {
            Move::Send => self.simulation.send(Delivery::Normal),
            Move::Decide => self.decide()?,
            Move::Controllers => self.step_controllers(),
            Move::CatchUp => self.simulation.catch_up(),
            Move::Clock(at) => {
                // Time that a step asked for is no sign of a loop.
                if self.until.is_some() && self.simulation.engine().is_settled() {
                    self.be_patient();
                }
                self.simulation.set_clock(at);
                self.until = self.until.filter(|until| *until > at);
            }
            Move::Rest => {
                self.check_rest()?;
                if self.done == self.script.scenario.steps.len() {
                    return Ok(false);
                }
                self.take_step()?;
            }
        }
        self.observe()?;
        Ok(true)
    }

    fn decide(&mut self) -> Result<(), Violation> {
        self.turn = if self.turn == 0 {
            self.simulation.due()
        } else {
            self.turn
        }
        .saturating_sub(1);
        let Some(decision) = self.simulation.decide() else {
            return Ok(());
        };
        match &decision.result {
            Err(fault) if fault.trap && self.reports.is_none() => {
                let (module, object) = (&decision.input.module.name, decision.input.object.key());
                Err(Violation::new(
                    "a module traps",
                    [format!(
                        "{module}: {object}: {}",
                        decision.secrets().scrub(&fault.message)
                    )],
                ))
            }
            _ => Ok(()),
        }
    }

    fn step_controllers(&mut self) {
        self.simulation.step_controllers();
        self.turn = self.simulation.due();
    }

    fn tell(&mut self, entry: impl FnOnce() -> Entry) {
        self.story
            .iter_mut()
            .zip([entry])
            .for_each(|(story, entry)| story.push(entry()));
    }

    fn act(&mut self, act: &StepKind) -> Result<(), String> {
        match act {
            StepKind::Advance(by) => {
                self.until = self.simulation.cluster().now.checked_add(*by).ok()
            }
            StepKind::Complete(pattern) => {
                let objects = Script::matching(pattern, self.objects())?;
                self.simulation
                    .steer(|workloads| workloads.complete(pattern, &objects));
            }
            StepKind::Steer(pattern, course) => {
                self.simulation
                    .steer(|workloads| workloads.set_course(pattern.clone(), *course));
            }
            StepKind::Set(_) | StepKind::Swap(_) | StepKind::Restart => {
                self.simulation.restart(self.script.modules(self.done))
            }
            StepKind::Observe(observations) => self.simulation.observe(observations.clone()),
            act => {
                for request in self.script.requests(act, self.objects())? {
                    self.request(&request)?;
                }
            }
        }
        Ok(())
    }

    fn take_step(&mut self) -> Result<(), Violation> {
        let step = &self.script.scenario.steps[self.done];
        (self.done, self.before_step, self.turn) = (self.done + 1, self.objects().clone(), 0);
        self.be_patient();
        self.tell(|| Entry::Step(step.kind.to_string()));
        let result = self.act(&step.kind);
        // After a fault, what a step names may be gone.
        result.or_else(|cause| {
            self.reports.as_ref().map_or(Ok(()), |_| {
                Err(Violation::new("the step cannot be done", [cause]).at(&step.place))
            })
        })
    }

    fn request(&mut self, request: &Request) -> Result<(), String> {
        self.intents.record(request);
        self.simulation
            .request(request)
            .map(drop)
            .map_err(|refusal| format!("{}: {refusal}", request.target))
    }

    /// Takes in what the last move did.
    fn observe(&mut self) -> Result<(), Violation> {
        if let Some(key) = self
            .returning
            .take_if(|key| self.simulation.cluster().objects().get(key).is_none())
        {
            self.intents
                .creation(&key)
                .iter()
                .for_each(|request| drop(self.simulation.request(request)));
        }
        let (changes, reports) = (
            self.simulation.take_changes(),
            self.simulation.take_reports(),
        );
        self.reports
            .iter_mut()
            .zip([reports])
            .for_each(|(all, new)| all.extend(new));
        let before = std::mem::replace(
            &mut self.latest,
            self.simulation.cluster().objects().clone(),
        );
        for change in changes
            .iter()
            .filter(|change| !change.key.kind.is("", "Event"))
        {
            let mut hasher = DefaultHasher::new();
            change.key.hash(&mut hasher);
            change
                .before
                .iter()
                .for_each(|object| object.hash_content(&mut hasher));
            self.earlier
                .insert(change.key.kind.clone(), (before.clone(), hasher.finish()));
        }
        self.story
            .iter_mut()
            .for_each(|story| story.extend(changes.iter().cloned().map(Entry::Change)));
        self.moves += 1;
        self.lag = if self.simulation.lagging().is_empty() {
            0
        } else {
            self.lag + 1
        };
        if self.moves > self.restless_at {
            return Err(Violation::new(
                "it does not settle",
                changes
                    .iter()
                    .map(|change| format!("{} keeps changing", change.key)),
            ));
        }
        if changes.is_empty() {
            Ok(())
        } else {
            self.monitor
                .check(&self.script.scenario, &changes, &self.latest)
        }
    }

    fn check_rest(&mut self) -> Result<(), Violation> {
        let scenario = &self.script.scenario;
        let (expects, last) = (
            scenario.expects(self.done),
            self.done == scenario.steps.len(),
        );
        if last || (self.reports.is_some() && !expects.is_empty()) {
            let troubles: Vec<_> = self.simulation.engine().troubles().collect();
            Expect::check(
                expects,
                self.objects(),
                &scenario.namespace,
                self.reports.as_deref(),
                &troubles,
            )?;
        }
        // What the starting state set off belongs to the opening expectations alone.
        self.reports
            .iter_mut()
            .filter(|_| self.done == 0 || !expects.is_empty())
            .for_each(Vec::clear);

        // A module reports a failure only while its host remembers it, so a failing one may well write.
        if self.simulation.engine().troubles().next().is_some() {
            return Ok(());
        }
        let mut again = self.simulation.clone();
        again.restart(self.script.modules(self.done));
        again.round();
        let writes = again
            .take_changes()
            .into_iter()
            .filter(|change| !change.key.kind.is("", "Event"));
        let describe = |change: Change| {
            Some(format!(
                "after a restart, {} writes {}",
                change.by?.input.module.name,
                Pattern::from(&change.key)
            ))
        };
        let writes: Vec<_> = writes.filter_map(describe).collect();
        if writes.is_empty() {
            Ok(())
        } else {
            Err(Violation::new(
                "it writes again once it has settled",
                writes,
            ))
        }
    }
}
