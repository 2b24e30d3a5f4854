//! The state machine that joins the cache, the schedule, decisions and executions.

mod probing;
mod schedule;
mod wakeups;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use imbl::OrdMap;
use jiff::Timestamp;
use probing::Probing;
pub(crate) use probing::Results;
use schedule::Schedule;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, Reply, Request};
use wakeups::Wakeups;

use crate::cache::{Cache, Update};
use crate::decision::Memos;
use crate::execution::{Execution, Progress};
use crate::{
    Decision, Event, Failure, Input, Job, Module, Observation, Observations, Operation, Probe, Report, View,
    Watch, WatchEvent, watch,
};

/// A failed guard means deciding again at once, this many times in a row. Then it backs off too.
const FREE_STALE_RETRIES: u32 = 5;
/// A failing object counts as settled after this many tries. The second lets its module report the first.
const TRIES_TO_SETTLE: u32 = 3;
/// A module that asks to be called again at once waits this long.
const SHORTEST_REQUEUE: Duration = Duration::from_millis(100);

/// How much runs at once.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Decisions in flight for each module.
    pub decisions: usize,
    /// Objects being decided or written for, for each module.
    pub plans: usize,
    /// The seed of the backoff's jitter.
    pub seed: u64,
}

/// One module's work on one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkId {
    module: usize,
    key: Key,
}

/// An object whose last decision or plan failed.
#[derive(Clone, Debug)]
pub struct Trouble {
    /// The module.
    pub module: Arc<str>,
    /// The object.
    pub object: Key,
    /// The cause, without Secret values.
    pub message: String,
    /// Whether it has had its tries.
    settled: bool,
}

#[derive(Clone, Default)]
enum Phase {
    #[default]
    Idle,
    Queued,
    Deciding,
    Executing(Box<Execution>, Sent),
}

/// The request that an execution is waiting for.
#[derive(Clone)]
struct Sent {
    dry_run: bool,
    /// Its target as cached when it was sent. A reply of "not there" is news of this object alone.
    cached: Option<Object>,
}

#[derive(Clone, Default)]
struct Work {
    phase: Phase,
    /// The object that the rest is about. A namesake inherits none of it.
    uid: String,
    /// What has changed since the decision in flight read it.
    changed: BTreeSet<Key>,
    /// Whether a probe's result has.
    reprobed: bool,
    failures: Vec<Failure>,
    failed: u32,
    stale: u32,
    announced: Vec<Event>,
}

/// Reconciles the objects of one or more clusters with a set of modules.
#[derive(Clone)]
pub struct Engine {
    modules: Vec<Arc<Module>>,
    catalog: Catalog,
    cache: Cache,
    memos: Memos,
    schedule: Schedule,
    wakeups: Wakeups,
    probing: Probing,
    work: OrdMap<WorkId, Work>,
    troubles: OrdMap<WorkId, Trouble>,
    requests: VecDeque<(WorkId, Request)>,
    reports: VecDeque<Report>,
}

impl Engine {
    /// An engine with empty caches. `catalog` must know the kinds in the modules' manifests.
    pub fn new(modules: Vec<Arc<Module>>, catalog: Catalog, settings: Settings) -> Self {
        let mut engine = Self {
            cache: Cache::new(watch::derive(&modules, &catalog)),
            schedule: Schedule::new(modules.len(), settings),
            modules,
            catalog,
            memos: Memos::default(),
            wakeups: Wakeups::default(),
            probing: Probing::new(Results::Given(Arc::default())),
            work: OrdMap::new(),
            troubles: OrdMap::new(),
            requests: VecDeque::new(),
            reports: VecDeque::new(),
        };
        engine.open_filled_lanes();
        engine
    }

    /// The streams to feed. [`Self::handle_event`] takes their places in this order.
    pub fn watches(&self) -> impl Iterator<Item = &Watch> {
        self.cache.watches()
    }

    /// Takes an event from one of the watches.
    pub fn handle_event(&mut self, watch: usize, event: WatchEvent) {
        let listed = matches!(event, WatchEvent::Listed(..));
        self.cache.handle_event(watch, event).iter().for_each(|update| self.handle_update(update));
        if listed {
            self.open_filled_lanes();
        }
    }

    /// Gives the modules these results in place of probes. A new engine has been given none.
    pub fn observe(&mut self, observations: Observations) {
        self.probing.results = Results::Given(Arc::new(observations));
        self.wake_for_probe(self.probing.all_readers());
    }

    /// Promises to serve [`Self::poll_probe`]. Call it before the first decision.
    pub fn enable_probes(&mut self) {
        self.probing.results = Results::Probed(OrdMap::new());
    }

    /// The next probe to make, if any is due. Its result goes to [`Self::handle_observation`].
    pub fn poll_probe(&mut self, now: Timestamp) -> Option<Probe> {
        let (module, check) = self.probing.pop(now)?;
        Some(Probe { module, check, allowed: self.modules[module].probe_targets.clone() })
    }

    /// Takes the result of a probe.
    pub fn handle_observation(&mut self, probe: Probe, observation: Observation, now: Timestamp) {
        let readers = self.probing.observe((probe.module, probe.check), observation, now);
        self.wake_for_probe(readers);
    }

    /// How many objects are waiting for a decision at `now`.
    pub fn due(&mut self, now: Timestamp) -> usize {
        while let Some((_, id)) = self.schedule.next_timer().filter(|(at, _)| *at <= now).cloned() {
            self.enqueue(id);
        }
        self.schedule.queued()
    }

    /// The next decision to make, if any is due. Its result goes to [`Self::handle_decision`].
    pub fn poll_job(&mut self, now: Timestamp) -> Option<Job> {
        self.due(now);
        loop {
            let id = self.schedule.pop()?;
            let module = self.modules[id.module].clone();
            let object = self.cache.objects().get(&id.key).cloned();
            let Some((standing, object)) =
                object.and_then(|object| Some((module.manifest.standing(&object)?, object)))
            else {
                self.schedule.decided(&id);
                self.schedule.finished(&id);
                self.wakeups.forget(&id);
                self.probing.register(&id, BTreeSet::new());
                self.troubles.remove(&id);
                self.work.remove(&id);
                continue;
            };
            let work = self.work.entry(id.clone()).or_default();
            if work.uid != object.uid() {
                *work = Work { uid: object.uid().into(), ..Work::default() };
            }
            work.phase = Phase::Deciding;
            let snapshot = self.cache.objects().clone();
            let (observed, memos) = ((id.module, self.probing.results.clone()), self.memos.clone());
            let view = View::new(module.clone(), &object, snapshot, observed, self.catalog.clone(), memos);
            let input = Input { module, object, standing, now, failures: work.failures.clone() };
            return Some(Job { id, input, view, announced: work.announced.clone() });
        }
    }

    /// Takes a decision, and starts on its plan.
    pub fn handle_decision(&mut self, decision: Decision, now: Timestamp) {
        let id = decision.id.clone();
        self.schedule.decided(&id);
        self.wakeups.register(&id, &decision.reads);
        self.work[&id].changed = self.changed_since(&decision);
        let (probes, results) = (&decision.reads.probes, &self.probing.results);
        self.work[&id].reprobed = probes.iter().any(|(check, read)| results.get(id.module, check) != *read);
        self.probing.register(&id, probes.keys().cloned().collect());
        let shadow = decision.input.module.shadow;
        let mut execution = Box::new(Execution::new(Arc::new(decision)));
        let progress = if shadow { Progress::Finished } else { execution.start(&self.memos) };
        self.proceed(id, execution, progress, now);
    }

    /// The next request to send. Its reply goes to [`Self::handle_reply`].
    pub fn poll_request(&mut self) -> Option<(WorkId, Request)> {
        self.requests.pop_front()
    }

    /// Takes the reply to the request that came with `id`.
    pub fn handle_reply(&mut self, id: WorkId, reply: Reply, now: Timestamp) {
        // What a reply shows is cached at once, so the next decision reads this write (rule 5).
        let update = match (&self.work[&id].phase, &reply) {
            (Phase::Executing(_, Sent { dry_run: true, .. }), _) => None,
            (_, Ok(Some(object))) => self.cache.handle_found(object.clone()),
            (Phase::Executing(_, Sent { cached: Some(old), .. }), Ok(None)) => {
                self.cache.handle_missing(old.key(), old.uid())
            }
            _ => None,
        };
        update.iter().for_each(|update| self.handle_update(update));
        if let Phase::Executing(mut execution, ..) = std::mem::take(&mut self.work[&id].phase) {
            let progress = execution.handle_reply(reply, &mut self.memos);
            self.proceed(id, execution, progress, now);
        }
    }

    /// The next finished decision.
    pub fn poll_report(&mut self) -> Option<Report> {
        self.reports.pop_front()
    }

    /// When [`Self::poll_job`] or [`Self::poll_probe`] next has something because time passed.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.schedule.next_timer().map(|(at, _)| *at).into_iter().chain(self.probing.next_deadline()).min()
    }

    /// How many objects are being decided or written for.
    pub fn in_flight(&self) -> usize {
        self.schedule.active()
    }

    /// Whether the caches are filled and nothing is queued or in flight.
    pub fn is_idle(&self) -> bool {
        self.schedule.is_idle()
    }

    /// Whether it is idle, every probe has a result, and every failing object has had its tries.
    pub fn is_settled(&self) -> bool {
        self.is_idle() && !self.probing.is_pending() && self.troubles.values().all(|trouble| trouble.settled)
    }

    /// The objects whose last decision or plan failed.
    pub fn troubles(&self) -> impl Iterator<Item = &Trouble> {
        self.troubles.values()
    }

    fn open_filled_lanes(&mut self) {
        for (index, module) in self.modules.iter().enumerate() {
            if module.manifest.scopes().all(|scope| self.cache.is_filled(&scope.kind)) {
                self.schedule.open(index);
            }
        }
    }

    fn handle_update(&mut self, update: &Update) {
        if update
            .before
            .as_ref()
            .is_some_and(|old| update.after.as_ref().is_none_or(|new| new.uid() != old.uid()))
        {
            self.memos.forget(&update.key);
        }
        let mut woken = self.wakeups.woken_by(update);
        for (index, module) in self.modules.iter().enumerate() {
            if update.after.as_ref().is_some_and(|object| module.manifest.standing(object).is_some()) {
                woken.insert(WorkId { module: index, key: update.key.clone() });
            }
        }
        for id in woken {
            let work = self.work.entry(id.clone()).or_default();
            match work.phase {
                Phase::Idle => self.enqueue(id),
                Phase::Executing(..) => drop(work.changed.insert(update.key.clone())),
                // What a decision in flight read is compared with the cache when it returns.
                Phase::Queued | Phase::Deciding => {}
            }
        }
    }

    fn wake_for_probe(&mut self, readers: Vec<WorkId>) {
        for id in readers {
            match self.work[&id].phase {
                Phase::Idle => self.enqueue(id),
                _ => self.work[&id].reprobed = true,
            }
        }
    }

    fn enqueue(&mut self, id: WorkId) {
        self.work[&id].phase = Phase::Queued;
        self.schedule.push(id);
    }

    /// The keys at which the cache no longer gives the answers that `decision` got.
    fn changed_since(&self, decision: &Decision) -> BTreeSet<Key> {
        let (objects, manifest) = (self.cache.objects(), &decision.input.module.manifest);
        let version = |object: &Object| (object.key().clone(), object.resource_version().to_owned());
        let then: BTreeSet<_> = decision.reads.answers().map(version).collect();
        let listed = decision.reads.lists.keys().flat_map(|query| objects.list(query));
        let got = decision.reads.objects.keys().filter_map(|key| objects.get(key).cloned());
        let now: BTreeSet<_> =
            got.chain(listed).filter(|object| manifest.sees(object)).map(|object| version(&object)).collect();
        then.symmetric_difference(&now).map(|(key, _)| key.clone()).collect()
    }

    fn proceed(&mut self, id: WorkId, execution: Box<Execution>, progress: Progress, now: Timestamp) {
        match progress {
            Progress::Send(request) => {
                let cached = self.cache.objects().get(&request.target).cloned();
                self.work[&id].phase = Phase::Executing(execution, Sent { dry_run: request.dry_run, cached });
                self.requests.push_back((id, request));
            }
            Progress::Rethink => {
                self.schedule.finished(&id);
                self.enqueue(id);
            }
            Progress::Finished => self.finish(id, *execution, now),
        }
    }

    fn finish(&mut self, id: WorkId, execution: Execution, now: Timestamp) {
        self.schedule.finished(&id);
        let Execution { decision, outcomes, written, .. } = execution;
        let mut report = Report { decision: decision.clone(), outcomes, retry_in: None };
        let work = &mut self.work[&id];
        work.phase = Phase::Idle;
        work.failures = report.failures().cloned().collect();
        let event = |step: &crate::Step| {
            if let Operation::Event(event) = &step.action.operation { Some(event.clone()) } else { None }
        };
        work.announced = report.steps().filter_map(|(step, _)| event(step)).collect();
        work.stale = if report.is_stale() { work.stale + 1 } else { 0 };
        let mut changed = std::mem::take(&mut work.changed);

        let mut delay = decision.input.module.manifest.resync;
        match report.problem() {
            Some(_) if (1..=FREE_STALE_RETRIES).contains(&work.stale) => drop(changed.insert(id.key.clone())),
            Some(message) => {
                work.failed += 1;
                let retry = decision.result.as_ref().err().is_none_or(|fault| fault.retry);
                report.retry_in = retry.then(|| self.schedule.backoff(work.failed));
                delay = report.retry_in.or(delay);
                let (module, settled) =
                    (decision.input.module.name.clone(), !retry || work.failed >= TRIES_TO_SETTLE);
                self.troubles
                    .insert(id.clone(), Trouble { module, object: id.key.clone(), message, settled });
                // Someone else's change may be the cure, and ends the wait. The plan's own writes do not.
                let version =
                    |object: Option<&Object>| object.map(|object| object.resource_version().to_owned());
                let objects = self.cache.objects();
                changed.retain(|key| {
                    written.get(key).is_none_or(|own| version(own.as_ref()) != version(objects.get(key)))
                });
            }
            None => {
                work.failed = 0;
                self.troubles.remove(&id);
                let requeue = decision.result.as_ref().ok().and_then(|planned| planned.requeue);
                delay = delay.into_iter().chain(requeue.map(|wait| wait.max(SHORTEST_REQUEUE))).min();
            }
        }
        if !changed.is_empty() || self.work[&id].reprobed {
            self.enqueue(id);
        } else if let Some(delay) = delay {
            self.schedule.set_timer(&id, now, delay);
        }
        self.reports.push_back(report);
    }
}
