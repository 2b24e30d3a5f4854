//! Whose turn it is on the memory cluster, and the history that a failover goes back to.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::{Decision, Engine, Module, Observations, Report, Snapshot};
use trimtab_memory::{Change, Cluster, Delivery, Simulation, Workloads};
use trimtab_model::{Kind, Object, Reply, Request};

use super::restless;
use crate::backend::Backend;
use crate::script::Script;
use crate::violation::Violation;

/// A cluster that is not quiet after this many moves, and as many again for each ten objects, never will be.
const MOVES_TO_SETTLE: usize = 1000;
/// A cache that is behind catches up when all is quiet, or after this many moves. Its own staleness may
/// be what keeps the host busy, as when the children of an owner that is gone are collected again and again.
const MAX_LAG: usize = 50;

/// One piece of the work of host or cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    /// The host sends its next request.
    Send,
    /// The host decides about its next object.
    Decide,
    /// Each of the cluster's controllers takes a step.
    Controllers,
    /// The caches that are behind are listed again.
    CatchUp,
}

/// The last change to an object of some kind.
#[derive(Clone)]
pub(super) struct LastChange {
    /// The cluster before the move that made it.
    pub before: Snapshot,
    hash: u64,
}

#[derive(Clone)]
pub(crate) struct MemoryBackend {
    pub(super) simulation: Simulation,
    /// How many more decisions come before the controllers' turn.
    decisions_left: usize,
    pub(super) last_changes: BTreeMap<Kind, LastChange>,
    pub(super) before_step: Snapshot,
    before_move: Snapshot,
    /// For how many moves in a row some cache has been behind.
    lag: usize,
    /// The moves since the timeout was reset, and how many there may be.
    moves: usize,
    max_moves: usize,
}

impl MemoryBackend {
    /// It shares its work with the script's other runs.
    pub fn new(script: &Script, seed: u64) -> Self {
        Self::on(script.start().0.clone(), script, seed)
    }

    /// It works out each decision and write itself.
    pub fn without_memos(script: &Script, seed: u64) -> Self {
        let mut cluster = script.start().0.clone();
        cluster.memos = None;
        Self::on(cluster, script, seed)
    }

    fn on(cluster: Cluster, script: &Script, seed: u64) -> Self {
        let scenario = &script.scenario;
        let workloads = Workloads::new(scenario.course);

        let mut simulation = Simulation::new(cluster, script.modules(0), workloads, seed);
        simulation.observe(scenario.observations.clone());
        // The simulation keeps changes only once it has been asked for them.
        simulation.take_changes();

        let objects = simulation.cluster().objects().clone();
        Self {
            simulation,
            decisions_left: 0,
            last_changes: BTreeMap::new(),
            before_step: objects.clone(),
            before_move: objects,
            lag: 0,
            moves: 0,
            max_moves: MOVES_TO_SETTLE * (1 + script.objects.len() / 10),
        }
    }

    pub(super) fn next_work(&mut self) -> Option<Work> {
        let due = self.simulation.due();
        self.decisions_left = self.decisions_left.min(due);

        if self.simulation.next_request().is_some() {
            Some(Work::Send)
        } else if self.lag >= MAX_LAG {
            Some(Work::CatchUp)
        } else if self.decisions_left > 0 {
            Some(Work::Decide)
        } else if self.simulation.are_controllers_due() {
            Some(Work::Controllers)
        } else if due > 0 {
            Some(Work::Decide)
        } else if !self.simulation.lagging().is_empty() {
            Some(Work::CatchUp)
        } else {
            None
        }
    }

    /// Makes one decision. If it was not the host's turn, one starts, for all that is due now.
    pub(super) fn decide(&mut self) -> Option<Arc<Decision>> {
        if self.decisions_left == 0 {
            self.decisions_left = self.simulation.due();
        }
        self.decisions_left = self.decisions_left.saturating_sub(1);
        self.simulation.decide()
    }

    pub(super) fn step_controllers(&mut self) {
        self.simulation.step_controllers();
        self.decisions_left = self.simulation.due();
    }

    /// Those of `objects` whose kinds the host watches.
    pub(super) fn watched<'s>(&'s self, objects: &'s Snapshot) -> impl Iterator<Item = &'s Object> {
        let kinds = self.simulation.watched();
        objects
            .iter()
            .filter(move |object| kinds.contains(&object.key().kind))
    }

    pub(super) fn hash_state(&self, hasher: &mut impl Hasher) {
        self.simulation.hash_state(hasher);
        self.decisions_left.hash(hasher);
    }

    pub(super) fn hash_without_host(&self, hasher: &mut impl Hasher) {
        self.simulation.hash_without_host(hasher);
        self.decisions_left.hash(hasher);
    }

    pub(super) fn hash_history(&self, hasher: &mut impl Hasher) {
        for (kind, change) in &self.last_changes {
            kind.hash(hasher);
            change.hash.hash(hasher);
        }
        for object in self.watched(&self.before_step) {
            object.content_hash().hash(hasher);
        }
    }

    fn remember(&mut self, change: &Change) {
        let mut hasher = DefaultHasher::new();
        change.key.hash(&mut hasher);
        if let Some(before) = &change.before {
            before.content_hash().hash(&mut hasher);
        }

        let last = LastChange {
            before: self.before_move.clone(),
            hash: hasher.finish(),
        };
        self.last_changes.insert(change.key.kind.clone(), last);
    }
}

impl Backend for MemoryBackend {
    type Error = Violation;

    fn objects(&self) -> &Snapshot {
        self.simulation.cluster().objects()
    }

    fn engine(&self) -> &Engine {
        self.simulation.engine()
    }

    fn now(&self) -> Timestamp {
        self.simulation.cluster().now
    }

    fn set_clock(&mut self, now: Timestamp) {
        // With a settled engine, the time passes because a step asked for it. That is no sign of a loop.
        if self.engine().is_settled() {
            self.reset_timeout();
        }
        self.simulation.set_clock(now);
    }

    fn has_work(&mut self) -> bool {
        self.next_work().is_some()
    }

    fn work(&mut self) -> Result<Option<Arc<Decision>>, Violation> {
        match self.next_work() {
            Some(Work::Decide) => return Ok(self.decide()),
            Some(Work::Send) => self.simulation.send(Delivery::Normal),
            Some(Work::Controllers) => self.step_controllers(),
            Some(Work::CatchUp) => self.simulation.catch_up(),
            None => {}
        }
        Ok(None)
    }

    fn request(&mut self, request: &Request) -> Result<Reply, Violation> {
        Ok(self.simulation.request(request))
    }

    fn restart(&mut self, modules: Vec<Arc<Module>>) -> Result<(), Violation> {
        self.simulation.restart(modules);
        Ok(())
    }

    fn swap(&mut self, modules: Vec<Arc<Module>>) {
        self.simulation.swap(modules);
    }

    fn observe(&mut self, observations: Observations) {
        self.simulation.observe(observations);
    }

    fn steer(&mut self, change: impl FnOnce(&mut Workloads)) {
        self.simulation.steer(change);
    }

    fn try_new_host(&mut self, modules: Vec<Arc<Module>>) -> Result<Vec<Change>, Violation> {
        let mut copy = self.simulation.clone();
        copy.restart(modules);
        copy.round();
        Ok(copy.take_changes())
    }

    fn end_move(&mut self) -> Vec<Change> {
        let changes = self.simulation.take_changes();
        for change in &changes {
            if !change.is_event() {
                self.remember(change);
            }
        }
        self.before_move = self.objects().clone();

        self.moves += 1;
        if self.simulation.lagging().is_empty() {
            self.lag = 0;
        } else {
            self.lag += 1;
        }
        changes
    }

    fn take_reports(&mut self) -> Vec<Report> {
        self.simulation.take_reports()
    }

    fn begin_step(&mut self) {
        self.before_step = self.objects().clone();
        self.decisions_left = 0;
        self.reset_timeout();
    }

    fn reset_timeout(&mut self) {
        self.moves = 0;
    }

    fn check_timeout(&self) -> Result<(), Violation> {
        if self.moves <= self.max_moves {
            return Ok(());
        }
        Err(restless::explain(self.simulation.clone()))
    }
}
