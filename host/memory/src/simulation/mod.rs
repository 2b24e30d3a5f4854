//! Drives the engine against the memory cluster, on a virtual clock: in rounds, or one move at a time.

mod change;
mod engine;
mod moves;
mod rounds;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use change::Change;
pub use engine::start;
use jiff::Timestamp;
pub use moves::Delivery;
pub use rounds::Ending;
use trimtab_engine::{
    Decision, Engine, Module, Observations, Query, Report, Watch, WatchEvent, WorkId,
};
use trimtab_model::{Key, Kind, Object, Reply, Request};

use crate::{Cluster, Workloads, collector};

/// Something that happened in a round.
#[derive(Clone)]
pub enum Happening {
    /// A module decided, and its plan was carried out.
    Decided(Report),
    /// One of the cluster's controllers changed this object, as the text says.
    Controller(Key, String),
}

/// A host and a memory cluster with its controllers. A clone is cheap, and shares nothing that changes.
#[derive(Clone)]
pub struct Simulation {
    cluster: Cluster,
    workloads: Workloads,
    engine: Engine,
    watches: Arc<[(usize, Watch)]>,
    observations: Observations,
    seed: u64,
    /// The host's requests that the cluster has yet to get.
    unsent: VecDeque<(WorkId, Request)>,
    /// The kinds whose watch events are withheld from the host.
    lagging: BTreeSet<Kind>,
    /// The workload controllers' queue: the workloads and Jobs that may have a step to take.
    workload_queue: BTreeSet<Key>,
    /// The finished Jobs that wait for their TTL to pass.
    expiries: BTreeSet<(Timestamp, Key)>,
    /// The objects that name an owner in another namespace, which counts as an owner that is gone.
    strays: BTreeSet<Key>,
    /// The garbage collector's queue: by uid, deleted objects that may still have dependents.
    collector_queue: BTreeMap<String, Object>,
    /// Whether the controllers have work. A queue that is not empty does not say so: an owner
    /// stays in the collector's while a finalizer holds it.
    controllers_due: bool,
    /// None until the first [`Self::take_changes`], so that a caller who never asks pays nothing.
    changes: Option<Vec<Change>>,
}

impl Simulation {
    /// Starts `modules` on `cluster`. The random values in Secrets follow from `seed`.
    pub fn new(
        mut cluster: Cluster,
        modules: Vec<Arc<Module>>,
        mut workloads: Workloads,
        seed: u64,
    ) -> Self {
        let mut workload_queue = BTreeSet::new();
        let mut collector_queue = BTreeMap::new();
        for object in cluster.objects().iter() {
            if Workloads::controls(object.key()) {
                workloads.adopt(object);
                workload_queue.insert(object.key().clone());
            }
            if object.is_deleting() {
                collector_queue.insert(object.uid().to_owned(), object.clone());
            }
        }

        cluster.admit_through(&modules);
        let engine = start(&cluster, modules, seed);
        let watches = engine::watches(&engine);
        Self {
            cluster,
            workloads,
            engine,
            watches,
            observations: Observations::new(),
            seed,
            unsent: VecDeque::new(),
            lagging: BTreeSet::new(),
            workload_queue,
            expiries: BTreeSet::new(),
            strays: BTreeSet::new(),
            collector_queue,
            controllers_due: true,
            changes: None,
        }
    }

    /// The cluster, whose objects may be ahead of the engine's caches.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The engine of the present host. A restart replaces it.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Sets the results of these probes, and keeps those of the others. They outlast a restart.
    pub fn observe(&mut self, observations: Observations) {
        self.observations.extend(observations);
        self.engine.observe(self.observations.clone());
    }

    /// Makes a request as someone other than the host.
    pub fn request(&mut self, request: &Request) -> Reply {
        let reply = self.cluster.handle(request);
        self.publish_changes(None, None);
        reply
    }

    /// Changes how rollouts and Jobs go, and has the controllers look at each of them again.
    pub fn steer(&mut self, change: impl FnOnce(&mut Workloads)) {
        change(&mut self.workloads);

        for object in self.cluster.objects().iter() {
            if Workloads::controls(object.key()) {
                self.workload_queue.insert(object.key().clone());
            }
        }
        self.controllers_due = true;
    }

    /// The changes since the last call. None is kept before the first.
    pub fn take_changes(&mut self) -> Vec<Change> {
        self.changes.replace(Vec::new()).unwrap_or_default()
    }

    /// Hashes all that bears on what happens next. A plan in flight is left out, so the hash tells
    /// states apart only while [`Self::next_request`] is none.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        self.hash_without_host(hasher);
        let objects = self.cluster.objects();
        for kind in &self.lagging {
            for cached in self.engine.cached().list(&Query::within(kind.clone(), "")) {
                cached.content_hash().hash(hasher);

                // Even with the same content, an old resourceVersion makes a guarded write fail.
                let stored_version = objects.get(cached.key()).map(Object::resource_version);
                let is_current = stored_version == Some(cached.resource_version());
                is_current.hash(hasher);
            }
        }

        self.lagging.hash(hasher);
        self.engine.hash_state(hasher);
    }

    /// Hashes all that outlasts a restart of the host.
    pub fn hash_without_host(&self, hasher: &mut impl Hasher) {
        for object in self.cluster.objects().iter() {
            if !object.key().kind.is("", "Event") {
                object.content_hash().hash(hasher);
            }
        }
        self.engine.budgets().hash(hasher);
        self.workload_queue.hash(hasher);
        self.strays.hash(hasher);
        self.controllers_due.hash(hasher);
        self.workloads.hash(hasher);
        self.cluster.deleted.hash(hasher);
        Vec::from_iter(self.collector_queue.keys()).hash(hasher);
        self.cluster.now.as_second().hash(hasher);
    }

    /// Passes the cluster's latest changes on to the controllers, the host and the log of changes.
    fn publish_changes(&mut self, by: Option<&Arc<Decision>>, note: Option<&str>) {
        for (before, event) in self.cluster.take_changes() {
            let (object, exists) = match &event {
                WatchEvent::Changed(object) => (object, true),
                WatchEvent::Removed(object) => (object, false),
                WatchEvent::Listed(..) => continue,
            };

            self.notify_controllers(object);
            self.notify_host(before.as_ref(), object, &event);

            if let Some(changes) = &mut self.changes {
                changes.push(Change {
                    key: object.key().clone(),
                    before,
                    after: exists.then(|| object.clone()),
                    by: by.cloned(),
                    note: note.map(String::from),
                    at: self.cluster.now,
                });
            }
        }
    }

    fn notify_controllers(&mut self, object: &Object) {
        if object.is_deleting() {
            self.collector_queue
                .insert(object.uid().to_owned(), object.clone());
        } else {
            if Workloads::controls(object.key()) {
                self.workload_queue.insert(object.key().clone());
            }

            if !collector::owners_elsewhere(&self.cluster, object).is_empty() {
                self.strays.insert(object.key().clone());
                self.controllers_due = true;
            }

            // A host with a stale cache can name an owner that is gone already.
            for uid in object.owners() {
                if self.cluster.deleted.contains(uid) {
                    self.collector_queue
                        .entry(uid.to_owned())
                        .or_insert_with(|| collector::ghost(&self.cluster, object, uid));
                }
            }
        }

        if !self.workload_queue.is_empty() || !self.collector_queue.is_empty() {
            self.controllers_due = true;
        }
    }

    fn notify_host(&mut self, before: Option<&Object>, object: &Object, event: &WatchEvent) {
        for (id, watch) in self.watches.iter() {
            if self.lagging.contains(&watch.kind) {
                continue;
            }

            if watch.matches(object) {
                self.engine.handle_event(*id, event.clone());
            } else if before.is_some_and(|before| watch.matches(before)) {
                // A server reports an object that has left a watch's selector as deleted.
                let removed = WatchEvent::Removed(object.clone());
                self.engine.handle_event(*id, removed);
            }
        }
    }
}
