//! Hands out the decisions that are due, and takes them back once they are made.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_model::{Key, Object};

use super::Engine;
use super::work::{Phase, Work};
use crate::decision::{Decision, Input, Job, View, Wake};
use crate::execution::{Execution, Progress};
use crate::work_id::WorkId;

impl Engine {
    /// Queues the objects whose timers have run out by `now`, and says how many objects are queued.
    pub fn due(&mut self, now: Timestamp) -> usize {
        while let Some(id) = self.schedule.pop_expired_timer(now) {
            let work = &mut self.work[&id];
            if let Some(cause) = work.timer.take() {
                work.woken.push(cause);
            }
            self.enqueue(id);
        }
        self.schedule.queued()
    }

    /// Lets each module have this many decisions under way, whatever its settings were.
    pub fn set_concurrency(&mut self, decisions: usize) {
        self.schedule.settings.decisions = decisions;
        self.schedule.settings.plans = decisions;
    }

    /// The next decision to make, if any is due. Its result goes to [`Self::handle_decision`].
    pub fn poll_job(&mut self, now: Timestamp) -> Option<Job> {
        self.due(now);
        while let Some(id) = self.schedule.pop() {
            if self.has_predecessor_in_flight(&id) {
                self.work[&id].phase = Phase::Waiting;
                self.schedule.wait_for_predecessor(id);
                continue;
            }
            if let Some(object) = self.cache.objects().get(&id.key)
                && let Some(until) = self.requests.terminating.holds_until(object, now)
            {
                self.put_off(&id, until, now);
                continue;
            }
            match self.start_job(&id, now) {
                Some(job) => return Some(job),
                None => self.drop_work(&id),
            }
        }
        None
    }

    /// Sets a timer for an object that was just taken from the queue.
    fn put_off(&mut self, id: &WorkId, until: Timestamp, now: Timestamp) {
        let work = &mut self.work[id];
        work.phase = Phase::Idle;
        work.timer = Some(Wake::Retry);
        self.schedule.skipped(id);
        let wait = until.duration_since(now).unsigned_abs();
        self.schedule.set_timer(id, now, wait);
    }

    /// Whether a module that has since been suspended or replaced still works on the object under the
    /// same field manager. Its successor has another index or another version of the kind, so nothing else
    /// keeps the two apart (rule 1).
    fn has_predecessor_in_flight(&self, id: &WorkId) -> bool {
        let Some(module) = self.modules.at(id.module).filter(|own| !own.is_shadow()) else {
            return false;
        };
        let flights = self.schedule.flights();
        flights
            .filter(|other| other.key.is_version_of(&id.key))
            .any(|other| {
                let Some(work) = self.work.get(other) else {
                    return false;
                };
                work.is_in_flight() && work.writes_as.as_ref() == Some(module.writes_as())
            })
    }

    /// Queues the work that was waiting for the plan of `id` to end.
    pub(super) fn wake_successors(&mut self, id: &WorkId) {
        for successor in self.schedule.take_successors(id) {
            self.enqueue(successor);
        }
    }

    /// None if the module or the object is gone, or the object is no longer this engine's.
    fn start_job(&mut self, id: &WorkId, now: Timestamp) -> Option<Job> {
        let module = self.modules.at(id.module).cloned()?;
        let object = self.cache.objects().get(&id.key)?.clone();
        let standing = self.standing(&module, &object)?;

        let catalog = self.catalog().clone();
        let work = self.work.entry(id.clone()).or_default();
        let woken = mem::take(&mut work.woken);
        if work.uid != object.uid() {
            self.violations.forget(id);
            let is_namesake = !work.uid.is_empty();
            **work = Work {
                uid: object.uid().into(),
                first_decision: work.first_decision.take().filter(|_| !is_namesake),
                witnessed: mem::take(&mut work.witnessed),
                ..Work::default()
            };
        }
        work.phase = Phase::Deciding;
        work.writes_as = (!module.is_shadow()).then(|| module.writes_as().clone());

        let input = Input {
            module,
            before_restore: self.restores.version_before(&id.key),
            restored_dependents: self.restores.restored_dependents_of(&object),
            witnessed: work.witnessed.values().cloned().collect(),
            living_modules: self.modules.living().clone(),
            object,
            standing,
            now,
            failures: work.failures.clone(),
            woken,
        };
        let view = View::new(
            &input,
            id.module,
            self.cache.objects().clone(),
            self.probes.results.clone(),
            catalog,
            self.history.clone(),
        );
        Some(Job {
            id: id.clone(),
            input,
            view,
            previous_events: work.previous_events.clone(),
            coverage: self.cache.coverage.clone(),
        })
    }

    /// Forgets an object that was just taken from the queue.
    fn drop_work(&mut self, id: &WorkId) {
        self.schedule.skipped(id);
        self.wakeups.forget(id);
        self.probes.register(id, BTreeSet::new());
        self.failing.remove(id);
        self.budgets.drop_waiting(id);
        self.violations.forget(id);
        self.work.remove(id);
    }

    /// Takes the result of a job, and starts on its plan. A shadow's plan is only reported.
    pub fn handle_decision(&mut self, decision: impl Into<Arc<Decision>>, now: Timestamp) {
        let decision = decision.into();
        let id = decision.id.clone();
        self.schedule.decided(&id);

        for query in decision.reads.lists.keys() {
            self.cache.index_labels_of(query);
        }
        // Only now is it known what the decision read, so no event could wake it while it ran.
        let labels = self.cache.objects().labels();
        self.wakeups.register(&id, &decision.reads, labels);
        self.work[&id].changed = self.changed_since(&decision);
        if self.has_new_probe_result(&decision) {
            self.work[&id].woken.push(Wake::Probe);
        }
        let checks = decision.reads.probes.keys().cloned().collect();
        self.probes.register(&id, checks);

        let was_decided = mem::replace(&mut self.work[&id].is_decided, true);
        let new_violations = self.violations.note(&decision);

        let is_shadow = decision.input.module.is_shadow();
        let has_gaps = !decision.gaps.is_empty();
        self.work[&id].has_whole_decision |= !has_gaps;
        let entropy = self.schedule.settings.entropy;
        let first_decision = &mut self.work[&id].first_decision;
        let waiting_deletes = self
            .budgets
            .charge(&decision, first_decision, &self.modules, now);
        let telling = self.work[&id].telling(&decision);
        let mut execution = Box::new(Execution::new(decision, entropy));
        execution.telling = telling;
        execution.waiting_deletes = waiting_deletes;
        execution.new_violations = new_violations;
        execution.is_first = !was_decided;
        let progress = if is_shadow && !self.requests.has_shadow_dry_runs && !has_gaps {
            Progress::Finished
        } else {
            execution.start(&self.history)
        };
        self.proceed(id, execution, progress, now);
    }

    fn has_new_probe_result(&self, decision: &Decision) -> bool {
        let module = decision.id.module;
        let mut probes = decision.reads.probes.iter();
        probes.any(|(check, read)| self.probes.results.get(module, check) != *read)
    }

    /// The keys at which the cache no longer gives the answers that `decision` got.
    fn changed_since(&self, decision: &Decision) -> BTreeSet<Key> {
        let cached = self.cache.objects();
        let sees = |object: &Object| decision.input.module.manifest.sees(object);
        let mut changed = BTreeSet::new();
        for (key, read) in &decision.reads.objects {
            let current = cached.get(key).filter(|object| sees(object));
            if current.map(Object::resource_version) != read.as_ref().map(Object::resource_version)
            {
                changed.insert(key.clone());
            }
        }

        for (query, read) in &decision.reads.lists {
            let mut current = cached.list(query);
            current.retain(sees);
            let [read, current] = [read, &current].map(|list| list.iter().map(key_and_version));
            if read.clone().ne(current.clone()) {
                let [read, current] = [read, current].map(BTreeSet::from_iter);
                changed.extend(
                    read.symmetric_difference(&current)
                        .map(|&(key, _)| key.clone()),
                );
            }
        }
        changed
    }
}

fn key_and_version(object: &Object) -> (&Key, &str) {
    (object.key(), object.resource_version())
}
