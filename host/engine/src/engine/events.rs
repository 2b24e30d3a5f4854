//! Takes watch events, and queues the objects that they bear on.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Engine;
use super::work::{MAX_WAKES, Phase};
use crate::cache::{Update, WatchEvent};
use crate::decision::{Coverage, Wake};
use crate::snapshot::Snapshot;
use crate::watch::Watch;
use crate::witness;
use crate::work_id::WorkId;

impl Engine {
    /// The streams to feed, with the numbers that [`Self::handle_event`] takes.
    pub fn watches(&self) -> impl Iterator<Item = (usize, &Watch)> {
        self.cache.watches()
    }

    /// The objects that the next decision would read from.
    pub fn cached(&self) -> &Snapshot {
        self.cache.objects()
    }

    /// Says which namespaces the watches deliver from now on. If that is more than before, the driver
    /// interrupts them first. It also widens this for the [gaps](crate::Gaps) of each decision.
    pub fn set_coverage(&mut self, coverage: Coverage) {
        self.cache.coverage = Some(coverage);
    }

    /// Notes that a watch has broken. The modules that read its kind get no decisions until it is
    /// listed again.
    pub fn handle_interruption(&mut self, watch: usize) {
        self.cache.interrupt(watch);
        self.update_synced();
    }

    /// The clusters whose stores have gone backwards since the last call. None of their caches can be
    /// trusted, so a driver lists them all again.
    pub fn take_restored_clusters(&mut self) -> BTreeSet<Arc<str>> {
        std::mem::take(&mut self.restores.clusters)
    }

    /// Takes an event from one of [`Self::watches`]. One from a watch that has ended is ignored.
    pub fn handle_event(&mut self, watch: usize, event: WatchEvent) {
        let is_list = matches!(event, WatchEvent::Listed(..));
        for update in self.cache.handle_event(watch, event) {
            let mut affected = self.note_update(&update);
            // A list may fold several writes into one change, among them one to managedFields alone.
            if !is_list {
                self.spare_those_that_overlook(&update, &mut affected);
            }
            self.wake_for(&update, affected);
        }
        if is_list {
            self.update_synced();
        }
    }

    /// Wakes the changed object itself, and every object whose last decision read it.
    pub(super) fn handle_update(&mut self, update: &Update) {
        let affected = self.note_update(update);
        self.wake_for(update, affected);
    }

    /// Learns from a change, and gives the work that it bears on.
    fn note_update(&mut self, update: &Update) -> BTreeSet<WorkId> {
        self.definitions.note_update(update, &self.modules);
        self.restores.note(update);
        self.requests.terminating.note_update(update);
        if update.ends_an_object() || update.is_rollback() {
            self.history.forget(&update.key);
        }

        let labels = self.cache.objects().labels();
        let mut affected = self.wakeups.woken_by(update, labels);
        for (index, module) in self.modules.indexed() {
            let id = WorkId::new(index, &update.key);
            let is_reconciled = match &update.after {
                Some(object) => self.standing(module, object).is_some(),
                None => false,
            };
            if let (Some(before), Some(after)) = (&update.before, &update.after)
                && module.manifest.ignores(before, after)
            {
                continue;
            }
            // An object that is no longer reconciled is woken too, so that its state is dropped.
            if is_reconciled || self.work.contains_key(&id) {
                affected.insert(id);
            }
        }
        affected
    }

    /// Takes out the work that would come to the same decision. A failing object stays: the change may cure it.
    fn spare_those_that_overlook(&self, update: &Update, affected: &mut BTreeSet<WorkId>) {
        let (Some(before), Some(after)) = (&update.before, &update.after) else {
            return;
        };
        for (index, module) in self.modules.indexed() {
            let is_affected = affected.iter().any(|id| id.module == index);
            if is_affected && module.manifest.overlooks(before, after, self.catalog()) {
                affected.retain(|id| id.module != index || self.failing.contains_key(id));
            }
        }
    }

    fn wake_for(&mut self, update: &Update, affected: BTreeSet<WorkId>) {
        let cause = match (&update.before, &update.after) {
            (None, _) => Wake::Seen(update.key.clone()),
            (_, None) => Wake::Gone(update.key.clone()),
            _ => Wake::Changed(update.key.clone()),
        };
        for id in affected {
            let work = self.work.entry(id.clone()).or_default();
            if let Some(version) = witness::of(update, &id.key) {
                work.witnessed.insert(update.key.clone(), version.clone());
            }
            match work.phase {
                Phase::Idle | Phase::Queued | Phase::Waiting => self.wake(id, cause.clone()),
                // What a decision in flight read is compared with the cache when it returns.
                Phase::Deciding => {}
                Phase::Executing(..) => {
                    work.changed.insert(update.key.clone());
                }
            }
        }
    }

    /// Asks for another decision about `id`, after the plan that it may have in flight.
    pub(super) fn wake(&mut self, id: WorkId, cause: Wake) {
        let work = self.work.entry(id.clone()).or_default();
        if work.woken.len() < MAX_WAKES && !work.woken.contains(&cause) {
            work.woken.push(cause);
        }

        // A slowed object waits for its timer.
        if matches!(work.phase, Phase::Idle) && !work.is_slowed() {
            self.enqueue(id);
        }
    }

    pub(super) fn enqueue(&mut self, id: WorkId) {
        let work = &mut self.work[&id];
        work.phase = Phase::Queued;
        if let Some(brake) = &mut work.brake {
            brake.release();
        }
        let is_retry = work.failed_tries > 0 && work.woken == [Wake::Retry];
        self.schedule.push(id, is_retry);
    }
}
