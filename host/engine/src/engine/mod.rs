//! The state machine that joins the cache, the schedule, decisions and executions.
//!
//! An object passes through these files in order: `events` finds that it needs a decision, `jobs`
//! hands that out and takes it back, `requests` carries out the plan, and `finish` sets the next.

mod backoff;
mod brake;
mod canaries;
mod definitions;
mod deletes;
mod events;
mod fetches;
mod finish;
mod jobs;
mod modules;
mod probing;
mod queue;
mod requests;
mod restores;
mod schedule;
mod stats;
mod terminating;
#[cfg(test)]
mod tests;
mod wakeups;
mod work;

use std::collections::{BTreeSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use imbl::OrdMap;
use jiff::Timestamp;
use trimtab_model::Request;
use trimtab_model::schema::Catalog;

pub use self::deletes::FirstDecisions;
use self::deletes::WaitingDeletes;
use self::fetches::Fetches;
pub use self::modules::Share;
use self::probing::Probing;
use self::restores::Restores;
use self::schedule::Schedule;
pub use self::stats::{Census, Violator};
use self::terminating::TerminatingNamespaces;
use self::wakeups::Wakeups;
pub use self::work::Trouble;
use self::work::Work;
use crate::budget::Ledger;
use crate::cache::Cache;
use crate::decision::{Coverage, Module, WriteHistory};
use crate::report::Report;
use crate::settings::Settings;
use crate::work_id::WorkId;

/// Reconciles the objects of one or more clusters with a set of modules.
///
/// A clone is cheap, and goes on exactly as the original would on the same input.
#[derive(Clone)]
pub struct Engine {
    /// A module keeps its index when it is swapped, and leaves it empty when it is removed.
    modules: Vec<Option<Arc<Module>>>,
    /// The modules that exist and are not among `modules`, such as suspended ones.
    resting_modules: Arc<[String]>,
    /// The labels of those, and of the modules that write and are not being removed.
    living_modules: Arc<BTreeSet<String>>,
    share: Option<Share>,
    coverage: Option<Coverage>,
    /// By name, why a canary has handed its objects back. A swap gives it a new try.
    stopped_canaries: OrdMap<Arc<str>, String>,
    /// By a module's name. A ledger outlasts a swap and a suspension.
    ledgers: OrdMap<Arc<str>, Ledger>,
    waiting_deletes: OrdMap<WorkId, WaitingDeletes>,
    catalog: Catalog,
    has_new_definitions: bool,
    has_shadow_dry_runs: bool,
    cache: Cache,
    history: WriteHistory,
    restores: Restores,
    fetches: Fetches,
    terminating: TerminatingNamespaces,
    schedule: Schedule,
    wakeups: Wakeups,
    probing: Probing,
    /// Boxed, since the map's nodes are half empty.
    work: OrdMap<WorkId, Box<Work>>,
    troubles: OrdMap<WorkId, Trouble>,
    requests: VecDeque<(WorkId, Request)>,
    reports: VecDeque<Report>,
}

impl Engine {
    /// An engine with empty caches. `catalog` must know the kinds in the modules' manifests.
    pub fn new(modules: Vec<Arc<Module>>, catalog: Catalog, settings: Settings) -> Self {
        let mut engine = Self {
            modules: Vec::new(),
            resting_modules: Arc::default(),
            living_modules: Arc::default(),
            share: None,
            coverage: None,
            stopped_canaries: OrdMap::new(),
            ledgers: OrdMap::new(),
            waiting_deletes: OrdMap::new(),
            catalog: Catalog::default(),
            has_new_definitions: false,
            has_shadow_dry_runs: false,
            cache: Cache::default(),
            history: WriteHistory::default(),
            restores: Restores::default(),
            fetches: Fetches::default(),
            terminating: TerminatingNamespaces::default(),
            schedule: Schedule::new(settings),
            wakeups: Wakeups::default(),
            probing: Probing::default(),
            work: OrdMap::new(),
            troubles: OrdMap::new(),
            requests: VecDeque::new(),
            reports: VecDeque::new(),
        };
        engine.set_modules(modules, catalog);
        engine
    }

    /// When [`Self::poll_job`] or [`Self::poll_probe`] next has something because time passed.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let timer = self.schedule.next_deadline();
        let probe = self.probing.next_deadline();
        [timer, probe].into_iter().flatten().min()
    }

    /// How many objects have a decision or a plan in flight.
    pub fn in_flight(&self) -> usize {
        self.schedule.in_flight()
    }

    /// Whether the caches are filled and nothing is queued or in flight. Timers may still be set.
    pub fn is_idle(&self) -> bool {
        self.schedule.is_idle()
    }

    /// Whether a run to completion may stop: the engine is idle, no object is slowed, every probe
    /// has a result, and every failing object has been retried a few times.
    pub fn is_settled(&self) -> bool {
        if !self.is_idle() || self.probing.is_pending() {
            return false;
        }
        if self.schedule.settings.brake && self.work.values().any(|work| work.is_slowed()) {
            return false;
        }
        self.troubles.values().all(|object| object.settled)
    }

    /// The objects whose last decision or plan failed.
    pub fn troubles(&self) -> impl Iterator<Item = &Trouble> {
        self.troubles.values()
    }

    /// Hashes the deletes that count against budgets, which a new host takes over.
    pub fn hash_spendings(&self, hasher: &mut impl Hasher) {
        self.ledgers.hash(hasher);
    }

    /// Hashes what else bears on later decisions, apart from the cache and the plans in flight.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        self.schedule.hash(hasher);
        self.stopped_canaries.hash(hasher);
        for (id, work) in &self.work {
            if work.failed_tries > 0 || !work.failures.is_empty() {
                (id, &work.failures, work.failed_tries, work.stale_tries).hash(hasher);
            }
            for version in work.witnessed.values() {
                (id, version.content_hash()).hash(hasher);
            }
        }
    }
}
