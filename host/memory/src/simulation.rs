//! Drives the engine against the memory cluster, in rounds, on a virtual clock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::{Engine, Module, Observations, Query, Report, Settings, Watch, WatchEvent};
use trimtab_model::{Key, Object, Reply, Request};

use crate::{Cluster, Course, Workloads, collector};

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

/// The engine, a memory cluster and its stand-ins.
#[derive(Clone)]
pub struct Simulation {
    cluster: Cluster,
    workloads: Workloads,
    engine: Engine,
    watches: Vec<Watch>,
    /// Workloads and Jobs that may have a step to take.
    moving: BTreeSet<Key>,
    /// By uid, objects that are gone or going, whose dependents may need collecting.
    leaving: BTreeMap<String, Object>,
}

impl Simulation {
    /// Starts `modules` on `cluster`.
    pub fn new(cluster: Cluster, modules: Vec<Arc<Module>>, mut workloads: Workloads) -> Self {
        let controlled = || cluster.objects().iter().filter(|object| Workloads::controls(object.key()));
        controlled().for_each(|object| workloads.adopt(object));
        let moving = controlled().map(|object| object.key().clone()).collect();
        let leaving = cluster.objects().iter().filter(|object| object.is_deleting());
        let leaving = leaving.map(|object| (object.uid().to_owned(), object.clone())).collect();
        let (engine, watches) = start(&cluster, modules);
        Self { cluster, workloads, engine, watches, moving, leaving }
    }

    /// Replaces the host with a new one, which remembers nothing.
    pub fn restart(&mut self, modules: Vec<Arc<Module>>) {
        (self.engine, self.watches) = start(&self.cluster, modules);
    }

    /// The cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Sets what live modules are told of their probes.
    pub fn observe(&mut self, observations: Observations) {
        self.engine.observe(observations);
    }

    /// Makes a request as someone other than the host.
    pub fn request(&mut self, request: &Request) -> Reply {
        let reply = self.cluster.handle(request);
        self.deliver();
        reply
    }

    /// Sets how one rollout or Job goes from now on.
    pub fn set_course(&mut self, key: &Key, course: Course) {
        self.workloads.courses.insert(key.clone(), course);
        self.moving.insert(key.clone());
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
        let max_objects = self.cluster.objects().iter().len().saturating_mul(1_000).max(20_000);
        let mut rounds = 0;
        while rounds < max_rounds && self.cluster.objects().iter().len() <= max_objects {
            let happenings = self.round();
            rounds += 1;
            if !happenings.is_empty() {
                observe(self.cluster.now, happenings);
            } else if self.engine.is_idle() {
                match self.engine.next_deadline().filter(|at| *at <= horizon || !self.engine.is_settled()) {
                    Some(at) => (self.cluster.now, rounds) = (at.max(self.cluster.now), 0),
                    None => return Ending::Quiet,
                }
            }
        }
        Ending::Restless
    }

    /// Every object that is due is decided once, and then each stand-in takes one step.
    pub fn round(&mut self) -> Vec<Happening> {
        let (now, mut happenings) = (self.cluster.now, Vec::new());
        for _ in 0..self.engine.due(now) {
            let Some(job) = self.engine.poll_job(now) else { break };
            self.engine.handle_decision(job.run(), now);
            while let Some((id, request)) = self.engine.poll_request() {
                let reply = self.cluster.handle(&request);
                self.engine.handle_reply(id, reply, now);
                self.deliver();
            }
            happenings.extend(std::iter::from_fn(|| self.engine.poll_report()).map(Happening::Decided));
        }
        for key in std::mem::take(&mut self.moving) {
            let Some(object) = self.cluster.objects().get(&key).cloned() else { continue };
            happenings.extend(
                self.workloads
                    .step(&mut self.cluster, &object)
                    .map(|summary| Happening::Controller(key, summary)),
            );
        }
        for (uid, owner) in std::mem::take(&mut self.leaving) {
            let done = collector::step(&mut self.cluster, &owner).into_iter();
            happenings
                .extend(done.map(|(object, what)| Happening::Controller(object.key().clone(), what.into())));
            if !self.cluster.deleted.contains(uid.as_str()) {
                self.leaving.insert(uid, owner);
            }
        }
        self.deliver();
        happenings
    }

    /// Tells the engine and the stand-ins what has changed.
    fn deliver(&mut self) {
        for (before, event) in self.cluster.take_changes() {
            let (WatchEvent::Changed(object) | WatchEvent::Removed(object)) = &event else { continue };
            if object.is_deleting() {
                self.leaving.insert(object.uid().to_owned(), object.clone());
            } else if Workloads::controls(object.key()) {
                self.moving.insert(object.key().clone());
            }
            for (index, watch) in self.watches.iter().enumerate() {
                if watch.matches(object) {
                    self.engine.handle_event(index, event.clone());
                } else if before.as_ref().is_some_and(|before| watch.matches(before)) {
                    self.engine.handle_event(index, WatchEvent::Removed(object.clone()));
                }
            }
        }
    }
}

/// An engine whose caches hold what `cluster` does, and its watches.
pub fn start(cluster: &Cluster, modules: Vec<Arc<Module>>) -> (Engine, Vec<Watch>) {
    let mut engine =
        Engine::new(modules, cluster.catalog().clone(), Settings { decisions: 1, plans: 1, seed: 0 });
    let watches: Vec<_> = engine.watches().cloned().collect();
    for (index, watch) in watches.iter().enumerate() {
        let mut objects = cluster.objects().list(&Query::within(watch.kind.clone(), &watch.namespace));
        objects.retain(|object| watch.matches(object));
        engine.handle_event(index, WatchEvent::Listed(objects, Some(cluster.revision())));
    }
    (engine, watches)
}
