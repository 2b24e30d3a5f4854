//! The state machine that joins the cache, the schedule, decisions and executions.

mod backoff;
mod brake;
mod definitions;
mod finish;
mod modules;
mod probing;
mod schedule;
mod wakeups;

use std::collections::{BTreeSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use brake::Brake;
use imbl::OrdMap;
use jiff::Timestamp;
pub use modules::{Census, Share};
use probing::Probing;
use schedule::Schedule;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, Reply, Request};
use wakeups::Wakeups;

use crate::cache::{Cache, Update};
use crate::decision::WriteHistory;
use crate::execution::{Execution, Progress};
use crate::probe::ProbeResults;
use crate::{
    Decision, Event, Failure, Input, Job, Module, Observation, Observations, Probe, Report,
    Settings, Snapshot, View, Wake, Watch, WatchEvent, WorkId,
};

/// A decision names at most this many of its causes.
const MAX_WAKES: usize = 8;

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
    /// Why another decision is due, apart from that.
    woken: Vec<Wake>,
    /// Why its timer is set.
    timer: Option<Wake>,
    brake: Option<Box<Brake>>,
    /// In shadow mode, what its last plan would have changed.
    wanted: Option<String>,
    failures: Vec<Failure>,
    failed: u32,
    stale: u32,
    previous_events: Vec<Event>,
}

/// Reconciles the objects of one or more clusters with a set of modules.
#[derive(Clone)]
pub struct Engine {
    /// A module keeps its place when it is swapped, and leaves it empty when it is removed.
    modules: Vec<Option<Arc<Module>>>,
    share: Option<Share>,
    catalog: Catalog,
    has_new_definitions: bool,
    cache: Cache,
    history: WriteHistory,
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
            modules: Vec::new(),
            share: None,
            catalog: Catalog::default(),
            has_new_definitions: false,
            cache: Cache::default(),
            history: WriteHistory::default(),
            schedule: Schedule::new(settings),
            wakeups: Wakeups::default(),
            probing: Probing::new(ProbeResults::Given(Arc::default())),
            work: OrdMap::new(),
            troubles: OrdMap::new(),
            requests: VecDeque::new(),
            reports: VecDeque::new(),
        };
        engine.set_modules(modules, catalog);
        engine
    }

    /// The streams to feed, with the numbers that [`Self::handle_event`] takes.
    pub fn watches(&self) -> impl Iterator<Item = (usize, &Watch)> {
        self.cache.watches()
    }

    /// What the modules read from.
    pub fn cached(&self) -> &Snapshot {
        self.cache.objects()
    }

    /// Takes word that a stream cannot be followed. Its modules rest until it is listed again.
    pub fn handle_interruption(&mut self, watch: usize) {
        self.cache.interrupt(watch);
        self.update_synced();
    }

    /// Takes an event from one of the watches.
    pub fn handle_event(&mut self, watch: usize, event: WatchEvent) {
        let listed = matches!(event, WatchEvent::Listed(..));
        self.cache
            .handle_event(watch, event)
            .iter()
            .for_each(|update| self.handle_update(update));
        if listed {
            self.update_synced();
        }
    }

    /// Gives the modules these results in place of probes. A new engine has been given none.
    pub fn observe(&mut self, observations: Observations) {
        self.probing.results = ProbeResults::Given(Arc::new(observations));
        self.probing
            .all_readers()
            .into_iter()
            .for_each(|id| self.wake(id, Wake::Probe));
    }

    /// Promises to serve [`Self::poll_probe`]. Call it before the first decision.
    pub fn enable_probes(&mut self) {
        self.probing.results = ProbeResults::Probed(OrdMap::new());
    }

    /// The next probe to make, if any is due. Its result goes to [`Self::handle_observation`].
    pub fn poll_probe(&mut self, now: Timestamp) -> Option<Probe> {
        let (module, check) = self.probing.pop(now)?;
        let allowed = self.modules[module]
            .as_ref()
            .map(|module| module.probe_targets.clone())
            .unwrap_or_default();
        Some(Probe {
            module,
            check,
            allowed,
        })
    }

    /// Takes the result of a probe.
    pub fn handle_observation(&mut self, probe: Probe, observation: Observation, now: Timestamp) {
        let readers = self
            .probing
            .observe((probe.module, probe.check), observation, now);
        readers
            .into_iter()
            .for_each(|id| self.wake(id, Wake::Probe));
    }

    /// How many objects are waiting for a decision at `now`.
    pub fn due(&mut self, now: Timestamp) -> usize {
        while let Some((_, id)) = self
            .schedule
            .next_timer()
            .filter(|(at, _)| *at <= now)
            .cloned()
        {
            let work = &mut self.work[&id];
            work.woken.extend(work.timer.take());
            self.enqueue(id);
        }
        self.schedule.queued()
    }

    /// The next decision to make, if any is due. Its result goes to [`Self::handle_decision`].
    pub fn poll_job(&mut self, now: Timestamp) -> Option<Job> {
        self.due(now);
        loop {
            let id = self.schedule.pop()?;
            let due = self.modules[id.module]
                .clone()
                .zip(self.cache.objects().get(&id.key).cloned());
            let Some((standing, module, object)) = due.and_then(|(module, object)| {
                Some((self.standing(&module, &object)?, module, object))
            }) else {
                self.schedule.decided(&id);
                self.schedule.finished(&id);
                self.wakeups.forget(&id);
                self.probing.register(&id, BTreeSet::new());
                self.troubles.remove(&id);
                self.work.remove(&id);
                continue;
            };
            let work = self.work.entry(id.clone()).or_default();
            let woken = std::mem::take(&mut work.woken);
            if work.uid != object.uid() {
                *work = Work {
                    uid: object.uid().into(),
                    ..Work::default()
                };
            }
            work.phase = Phase::Deciding;
            let snapshot = self.cache.objects().clone();
            let (observed, history) = (
                (id.module, self.probing.results.clone()),
                self.history.clone(),
            );
            let view = View::new(
                module.clone(),
                &object,
                snapshot,
                observed,
                self.catalog.clone(),
                history,
            );
            let input = Input {
                module,
                object,
                standing,
                now,
                failures: work.failures.clone(),
                woken,
            };
            return Some(Job {
                id,
                input,
                view,
                previous_events: work.previous_events.clone(),
            });
        }
    }

    /// Takes a decision, and starts on its plan.
    pub fn handle_decision(&mut self, decision: impl Into<Arc<Decision>>, now: Timestamp) {
        let decision = decision.into();
        let id = decision.id.clone();
        self.schedule.decided(&id);
        self.wakeups.register(&id, &decision.reads);
        self.work[&id].changed = self.changed_since(&decision);
        let (probes, results) = (&decision.reads.probes, &self.probing.results);
        let reprobed = probes
            .iter()
            .any(|(check, read)| results.get(id.module, check) != *read);
        self.work[&id].woken.extend(reprobed.then_some(Wake::Probe));
        self.probing.register(&id, probes.keys().cloned().collect());
        let shadow = decision.input.module.shadow;
        let mut execution = Box::new(Execution::new(decision, self.schedule.settings.entropy));
        let progress = if shadow {
            Progress::Finished
        } else {
            execution.start(&self.history)
        };
        self.proceed(id, execution, progress, now);
    }

    /// The next request to send. Its reply goes to [`Self::handle_reply`].
    pub fn poll_request(&mut self) -> Option<(WorkId, Request)> {
        self.requests.pop_front()
    }

    /// The decision whose request came with `id`.
    pub fn decision(&self, id: &WorkId) -> Option<&Arc<Decision>> {
        if let Phase::Executing(execution, _) = &self.work.get(id)?.phase {
            Some(&execution.decision)
        } else {
            None
        }
    }

    /// Lets the other objects that are due go before the next one, and names that.
    pub fn defer(&mut self) -> Option<Key> {
        self.schedule.defer().map(|id| id.key)
    }

    /// Hashes what bears on later decisions, apart from the cache and the plans in flight.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        self.schedule.hash(hasher);
        for (id, work) in self
            .work
            .iter()
            .filter(|(_, work)| work.failed > 0 || !work.failures.is_empty())
        {
            (id, &work.failures, work.failed, work.stale).hash(hasher);
        }
    }

    /// Takes the reply to the request that came with `id`.
    pub fn handle_reply(&mut self, id: WorkId, reply: Reply, now: Timestamp) {
        // What a reply shows is cached at once, so the next decision reads this write (rule 5).
        let update = match (&self.work[&id].phase, &reply) {
            (Phase::Executing(_, Sent { dry_run: true, .. }), _) => None,
            (_, Ok(Some(object))) => self.cache.handle_found(object.clone()),
            (
                Phase::Executing(
                    _,
                    Sent {
                        cached: Some(old), ..
                    },
                ),
                Ok(None),
            ) => self.cache.handle_missing(old.key(), old.uid()),
            _ => None,
        };
        update.iter().for_each(|update| self.handle_update(update));
        if let Phase::Executing(mut execution, ..) = std::mem::take(&mut self.work[&id].phase) {
            let progress = execution.handle_reply(reply, &mut self.history);
            self.proceed(id, execution, progress, now);
        }
    }

    /// The next finished decision.
    pub fn poll_report(&mut self) -> Option<Report> {
        self.reports.pop_front()
    }

    /// When [`Self::poll_job`] or [`Self::poll_probe`] next has something because time passed.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.schedule
            .next_timer()
            .map(|(at, _)| *at)
            .into_iter()
            .chain(self.probing.next_deadline())
            .min()
    }

    /// How many objects are being decided or written for.
    pub fn in_flight(&self) -> usize {
        self.schedule.active()
    }

    /// Whether the caches are filled and nothing is queued or in flight.
    pub fn is_idle(&self) -> bool {
        self.schedule.is_idle()
    }

    /// Whether it is idle, every probe has a result, and every failing object has had its tries, and none is slowed.
    pub fn is_settled(&self) -> bool {
        let is_slowed = |work: &Work| work.brake.as_ref().is_some_and(|brake| brake.is_on());
        self.is_idle()
            && !(self.schedule.settings.brake && self.work.values().any(is_slowed))
            && !self.probing.is_pending()
            && self.troubles.values().all(|trouble| trouble.settled)
    }

    /// The objects whose last decision or plan failed.
    pub fn troubles(&self) -> impl Iterator<Item = &Trouble> {
        self.troubles.values()
    }

    fn handle_update(&mut self, update: &Update) {
        self.learn_from_update(update);
        if update.before.as_ref().is_some_and(|old| {
            update
                .after
                .as_ref()
                .is_none_or(|new| new.uid() != old.uid())
        }) {
            self.history.forget(&update.key);
        }
        let mut woken = self.wakeups.woken_by(update);
        for (index, module) in self.indexed_modules() {
            let id = WorkId::new(index, &update.key);
            if update
                .after
                .as_ref()
                .is_some_and(|object| self.standing(module, object).is_some())
                || self.work.contains_key(&id)
            {
                woken.insert(id);
            }
        }
        for id in woken {
            let work = self.work.entry(id.clone()).or_default();
            match (&work.phase, &update.before, &update.after) {
                (Phase::Executing(..), ..) => drop(work.changed.insert(update.key.clone())),
                // What a decision in flight read is compared with the cache when it returns.
                (Phase::Deciding, ..) => {}
                (_, None, _) => self.wake(id, Wake::Seen(update.key.clone())),
                (_, _, None) => self.wake(id, Wake::Gone(update.key.clone())),
                _ => self.wake(id, Wake::Changed(update.key.clone())),
            }
        }
    }

    /// Has `id` decided again, after the plan that it may have in flight.
    fn wake(&mut self, id: WorkId, cause: Wake) {
        let work = self.work.entry(id.clone()).or_default();
        if work.woken.len() < MAX_WAKES && !work.woken.contains(&cause) {
            work.woken.push(cause);
        }
        // A slowed object waits for its timer.
        if matches!(work.phase, Phase::Idle)
            && !work.brake.as_ref().is_some_and(|brake| brake.is_on())
        {
            self.enqueue(id);
        }
    }

    fn enqueue(&mut self, id: WorkId) {
        let work = &mut self.work[&id];
        work.phase = Phase::Queued;
        work.brake.iter_mut().for_each(|brake| brake.release());
        self.schedule.push(id);
    }

    /// The keys at which the cache no longer gives the answers that `decision` got.
    fn changed_since(&self, decision: &Decision) -> BTreeSet<Key> {
        let (objects, manifest) = (self.cache.objects(), &decision.input.module.manifest);
        let version =
            |object: &Object| (object.key().clone(), object.resource_version().to_owned());
        let then: BTreeSet<_> = decision.reads.answers().map(version).collect();
        let listed = decision
            .reads
            .lists
            .keys()
            .flat_map(|query| objects.list(query));
        let got = decision
            .reads
            .objects
            .keys()
            .filter_map(|key| objects.get(key).cloned());
        let now: BTreeSet<_> = got
            .chain(listed)
            .filter(|object| manifest.sees(object))
            .map(|object| version(&object))
            .collect();
        then.symmetric_difference(&now)
            .map(|(key, _)| key.clone())
            .collect()
    }

    fn proceed(
        &mut self,
        id: WorkId,
        execution: Box<Execution>,
        progress: Progress,
        now: Timestamp,
    ) {
        match progress {
            Progress::Send(request) => {
                let cached = self.cache.objects().get(&request.target).cloned();
                self.work[&id].phase = Phase::Executing(
                    execution,
                    Sent {
                        dry_run: request.dry_run,
                        cached,
                    },
                );
                self.requests.push_back((id, request));
            }
            Progress::DecideAgain => {
                self.schedule.finished(&id);
                self.work[&id]
                    .woken
                    .clone_from(&execution.decision.input.woken);
                self.enqueue(id);
            }
            Progress::Finished => self.finish(id, *execution, now),
        }
    }
}
