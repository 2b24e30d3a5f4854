//! Drives the engine against the memory cluster, on a virtual clock: in rounds, or one move at a time.

mod moves;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
pub use moves::Delivery;
use trimtab_engine::{
    Decision, Engine, Module, Observations, Query, Report, Settings, Snapshot, Watch, WatchEvent,
    WorkId,
};
use trimtab_model::{Key, Kind, Object, Reply, Request};

use crate::{Cluster, Workloads, collector};

/// Something that happened in a round.
#[derive(Clone)]
pub enum Happening {
    /// A module decided, and its plan was carried out.
    Decided(Report),
    /// A stand-in controller moved an object on.
    Controller(Key, String),
}

/// How a simulation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Nothing is left to do before the horizon.
    Quiet,
    /// It was still busy at the limit.
    Restless,
}

/// One new version of an object, or its end.
#[derive(Clone)]
pub struct Change {
    /// Its key.
    pub key: Key,
    /// It before.
    pub before: Option<Object>,
    /// It after.
    pub after: Option<Object>,
    /// The decision that made it, if a module did.
    pub by: Option<Arc<Decision>>,
    /// What a stand-in controller says of it, if one made it.
    pub note: Option<String>,
    /// When.
    pub at: Timestamp,
}

/// The engine, a memory cluster and its stand-ins.
#[derive(Clone)]
pub struct Simulation {
    cluster: Cluster,
    workloads: Workloads,
    engine: Engine,
    watches: Arc<[Watch]>,
    observations: Observations,
    seed: u64,
    /// The host's requests that the cluster has yet to get.
    outbox: VecDeque<(WorkId, Request)>,
    /// The kinds of whose changes the host is not told.
    lagging: BTreeSet<Kind>,
    /// Workloads and Jobs that may have a step to take.
    moving: BTreeSet<Key>,
    /// By uid, objects that are gone or going, whose dependents may need collecting.
    leaving: BTreeMap<String, Object>,
    /// Whether anything has changed since the stand-ins last took a step.
    stirred: bool,
    changes: Option<Vec<Change>>,
}

impl Simulation {
    /// Starts `modules` on `cluster`. The random values in Secrets follow from `seed`.
    pub fn new(
        cluster: Cluster,
        modules: Vec<Arc<Module>>,
        mut workloads: Workloads,
        seed: u64,
    ) -> Self {
        let controlled = || {
            cluster
                .objects()
                .iter()
                .filter(|object| Workloads::controls(object.key()))
        };
        controlled().for_each(|object| workloads.adopt(object));
        let moving = controlled().map(|object| object.key().clone()).collect();
        let leaving = cluster
            .objects()
            .iter()
            .filter(|object| object.is_deleting());
        let leaving = leaving
            .map(|object| (object.uid().to_owned(), object.clone()))
            .collect();
        let engine = start(&cluster, modules, seed);
        let watches = engine.watches().map(|(_, watch)| watch.clone()).collect();
        Self {
            cluster,
            workloads,
            engine,
            watches,
            observations: Observations::new(),
            seed,
            outbox: VecDeque::new(),
            lagging: BTreeSet::new(),
            moving,
            leaving,
            stirred: true,
            changes: None,
        }
    }

    /// Replaces the host with a new one, which remembers nothing.
    pub fn restart(&mut self, modules: Vec<Arc<Module>>) {
        self.restart_from(modules, &BTreeMap::new());
    }

    /// The cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Adds to what live modules are told of their probes.
    pub fn observe(&mut self, observations: Observations) {
        self.observations.extend(observations);
        self.engine.observe(self.observations.clone());
    }

    /// Makes a request as someone other than the host.
    pub fn request(&mut self, request: &Request) -> Reply {
        let reply = self.cluster.handle(request);
        self.deliver(None, None);
        reply
    }

    /// Changes how rollouts and Jobs go.
    pub fn steer(&mut self, change: impl FnOnce(&mut Workloads)) {
        change(&mut self.workloads);
        self.moving.extend(
            self.cluster
                .objects()
                .iter()
                .map(Object::key)
                .filter(|key| Workloads::controls(key))
                .cloned(),
        );
        self.stirred = true;
    }

    /// The changes since the last call. None is kept before the first.
    pub fn take_changes(&mut self) -> Vec<Change> {
        self.changes.replace(Vec::new()).unwrap_or_default()
    }

    /// Runs rounds until nothing is left to do, and gives each round's happenings to `observe`.
    ///
    /// The clock stands still while there is work. Then it jumps to the next timer, as far as
    /// `horizon`. Failing objects get their tries, but do not keep the simulation going.
    pub fn run(
        &mut self,
        horizon: Timestamp,
        max_rounds: usize,
        mut observe: impl FnMut(Timestamp, Vec<Happening>),
    ) -> Ending {
        // A module that makes objects without end would exhaust memory long before the last round.
        let max_objects = self
            .cluster
            .objects()
            .iter()
            .len()
            .saturating_mul(1_000)
            .max(20_000);
        let mut rounds = 0;
        while rounds < max_rounds && self.cluster.objects().iter().len() <= max_objects {
            let happenings = self.round();
            rounds += 1;
            if !happenings.is_empty() {
                observe(self.cluster.now, happenings);
            } else if self.engine.is_idle() {
                match self
                    .engine
                    .next_deadline()
                    .filter(|at| *at <= horizon || !self.engine.is_settled())
                {
                    Some(at) => (self.cluster.now, rounds) = (at.max(self.cluster.now), 0),
                    None => return Ending::Quiet,
                }
            }
        }
        Ending::Restless
    }

    /// Every object that is due is decided once, and then each stand-in takes one step.
    pub fn round(&mut self) -> Vec<Happening> {
        let mut happenings = Vec::new();
        for _ in 0..self.due() {
            self.decide();
            while self.next_request().is_some() {
                self.send(Delivery::Normal);
            }
            happenings.extend(self.take_reports().into_iter().map(Happening::Decided));
        }
        happenings.extend(self.step_controllers());
        happenings
    }

    /// Tells the engine and the stand-ins what has changed.
    fn deliver(&mut self, by: Option<&Arc<Decision>>, note: Option<&str>) {
        for (before, event) in self.cluster.take_changes() {
            let (WatchEvent::Changed(object) | WatchEvent::Removed(object)) = &event else {
                continue;
            };
            if object.is_deleting() {
                self.leaving.insert(object.uid().to_owned(), object.clone());
            } else if Workloads::controls(object.key()) {
                self.moving.insert(object.key().clone());
            }
            // A host with a stale cache can name an owner that is gone already.
            let gone = object
                .owners()
                .filter(|uid| !object.is_deleting() && self.cluster.deleted.contains(*uid));
            for uid in gone {
                self.leaving
                    .entry(uid.to_owned())
                    .or_insert_with(|| collector::ghost(object, uid));
            }
            self.stirred |= !self.moving.is_empty() || !self.leaving.is_empty();
            for (index, watch) in self
                .watches
                .iter()
                .enumerate()
                .filter(|(_, watch)| !self.lagging.contains(&watch.kind))
            {
                if watch.matches(object) {
                    self.engine.handle_event(index, event.clone());
                } else if before.as_ref().is_some_and(|before| watch.matches(before)) {
                    self.engine
                        .handle_event(index, WatchEvent::Removed(object.clone()));
                }
            }
            if let Some(changes) = &mut self.changes {
                let (key, after) = (
                    object.key().clone(),
                    matches!(event, WatchEvent::Changed(_)).then(|| object.clone()),
                );
                changes.push(Change {
                    key,
                    before,
                    after,
                    by: by.cloned(),
                    note: note.map(String::from),
                    at: self.cluster.now,
                });
            }
        }
    }
}

fn empty_engine(cluster: &Cluster, modules: Vec<Arc<Module>>, seed: u64) -> Engine {
    let mut entropy = [0; 32];
    entropy[..8].copy_from_slice(&seed.to_le_bytes());
    Engine::new(
        modules,
        cluster.catalog().clone(),
        Settings {
            decisions: 1,
            plans: 2,
            seed: 0,
            entropy,
            brake: false,
        },
    )
}

/// What a list of `watch` gives from `objects`.
fn listing(watch: &Watch, objects: &Snapshot, revision: u64) -> WatchEvent {
    let mut objects = objects.list(&Query::within(watch.kind.clone(), &watch.namespace));
    objects.retain(|object| watch.matches(object));
    WatchEvent::Listed(objects, Some(revision))
}

/// An engine whose caches hold what `cluster` does.
pub fn start(cluster: &Cluster, modules: Vec<Arc<Module>>, seed: u64) -> Engine {
    let mut engine = empty_engine(cluster, modules, seed);
    for (index, watch) in Vec::from_iter(
        engine
            .watches()
            .map(|(index, watch)| (index, watch.clone())),
    ) {
        engine.handle_event(
            index,
            listing(&watch, cluster.objects(), cluster.revision()),
        );
    }
    engine
}
