//! The state machine that joins the cache, the schedule, decisions and executions.
//!
//! An object passes through these files in order: `events` finds that it needs a decision, `jobs`
//! hands that out and takes it back, `requests` carries out the plan, and `finish` sets the next.
//! Those steps join the parts, which are the fields of [`Engine`]. No part calls the engine.

mod assignment;
mod backoff;
mod brake;
mod budgets;
mod canaries;
mod definitions;
mod deletes;
mod events;
mod fetches;
mod finish;
mod jobs;
mod modules;
mod probes;
mod queue;
mod requests;
mod restores;
mod review;
mod schedule;
mod search;
mod stats;
mod terminating;
#[cfg(test)]
mod tests;
mod violations;
mod wakeups;
mod work;

use std::collections::VecDeque;
use std::sync::Arc;

use imbl::OrdMap;
use jiff::Timestamp;
use trimtab_model::schema::Catalog;

pub use self::assignment::Share;
pub use self::budgets::Budgets;
use self::canaries::Canaries;
use self::definitions::Definitions;
pub use self::deletes::FirstDecisions;
use self::modules::Modules;
use self::probes::Probes;
use self::requests::Requests;
use self::restores::Restores;
pub use self::review::{Doubts, Incoming, Reviewer, Verdict};
use self::schedule::Schedule;
pub use self::stats::ModuleStats;
use self::violations::Violations;
pub use self::violations::Violator;
use self::wakeups::Wakeups;
pub use self::work::FailingObject;
use self::work::Work;
use crate::cache::Cache;
use crate::decision::{Module, WriteHistory};
use crate::report::Report;
use crate::settings::Settings;
use crate::work_id::WorkId;

/// Reconciles the objects of one or more clusters with a set of modules.
///
/// # What a driver does
///
/// Each call on the left gives work, and the call on the right takes its result.
///
/// | For each | The driver | And then calls |
/// |---|---|---|
/// | of [`watches`](Self::watches) | lists, and then watches | [`handle_event`](Self::handle_event) with the list, and then with each change in order |
/// | watch that breaks | calls [`handle_interruption`](Self::handle_interruption), and only then lists again | [`handle_event`](Self::handle_event), as above |
/// | [`poll_job`](Self::poll_job) | runs the job, on any thread | [`handle_decision`](Self::handle_decision), exactly once |
/// | [`poll_request`](Self::poll_request) | sends the request once, and may call [`handle_stall`](Self::handle_stall) and [`handle_warnings`](Self::handle_warnings) | [`handle_reply`](Self::handle_reply), exactly once, also if no answer came |
/// | [`poll_probe`](Self::poll_probe) | makes the probe | [`handle_observation`](Self::handle_observation), exactly once |
/// | [`poll_report`](Self::poll_report) | logs or records it | nothing |
///
/// Any call that changes the engine can give each `poll_*` something, so the driver then polls them until they give
/// none. It polls again at [`next_deadline`](Self::next_deadline). It reads [`watches`](Self::watches) again after
/// [`set_modules`](Self::set_modules), and when [`take_new_definitions`](Self::take_new_definitions) says so. After a
/// list it asks [`take_restored_clusters`](Self::take_restored_clusters).
///
/// # What the engine guarantees
///
/// - A module gets no job until each watch that it reads has been listed.
/// - For each module, an object has at most one job or one request out. Results for different objects may come in
///   any order, and so may a reply and the watch event of the same write.
/// - Each decision ends in one report. One that is void, or that a dry run has proved wrong, is made again instead.
/// - A clone is cheap, and goes on exactly as the original would on the same input.
///
/// # What it assumes
///
/// A result that never comes keeps its object in flight for good. One that comes twice, or to an engine that did not
/// ask for it, may panic.
#[derive(Clone)]
pub struct Engine {
    modules: Modules,
    canaries: Canaries,
    share: Option<Share>,
    definitions: Definitions,

    cache: Cache,
    restores: Restores,
    history: WriteHistory,
    probes: Probes,

    schedule: Schedule,
    wakeups: Wakeups,
    /// Boxed, since the map's nodes are half empty.
    work: OrdMap<WorkId, Box<Work>>,
    requests: Requests,

    budgets: Budgets,
    violations: Violations,
    failing: OrdMap<WorkId, FailingObject>,
    reports: VecDeque<Report>,
}

impl Engine {
    /// An engine with empty caches. `catalog` must know the kinds in the modules' manifests.
    pub fn new(modules: Vec<Arc<Module>>, catalog: Catalog, settings: Settings) -> Self {
        let mut engine = Self {
            modules: Modules::default(),
            canaries: Canaries::default(),
            share: None,
            definitions: Definitions::default(),
            cache: Cache::default(),
            restores: Restores::default(),
            history: WriteHistory::default(),
            probes: Probes::default(),
            schedule: Schedule::new(settings),
            wakeups: Wakeups::default(),
            work: OrdMap::new(),
            requests: Requests::default(),
            budgets: Budgets::default(),
            violations: Violations::default(),
            failing: OrdMap::new(),
            reports: VecDeque::new(),
        };
        engine.set_modules(modules, catalog);
        engine
    }

    /// When [`Self::poll_job`] or [`Self::poll_probe`] next has something because time passed.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let timer = self.schedule.next_deadline();
        let probe = self.probes.next_deadline();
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
        if !self.is_idle() || self.probes.is_pending() {
            return false;
        }
        if self.schedule.settings.brake && self.work.values().any(|work| work.is_slowed()) {
            return false;
        }
        self.failing.values().all(|object| object.settled)
    }

    /// The objects whose last decision or plan failed.
    pub fn failing_objects(&self) -> impl Iterator<Item = &FailingObject> {
        self.failing.values()
    }
}
