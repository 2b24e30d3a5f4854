//! Who goes next: a queue for each module, served in turn, and a timer for each object (rule 1).

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use imbl::{OrdMap, OrdSet};
use jiff::Timestamp;

use super::backoff;
use super::queue::ModuleQueue;
use crate::settings::Settings;
use crate::work_id::WorkId;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(super) struct Schedule {
    /// By the module's index.
    queues: Vec<ModuleQueue>,
    next_module: usize,
    /// The objects that are due, and wait for another module's plan for them to end.
    successors: BTreeSet<WorkId>,
    timers: OrdSet<(Timestamp, WorkId)>,
    timer_of: OrdMap<WorkId, Timestamp>,
    jitter: fastrand::Rng,
    pub settings: Settings,
}

impl Schedule {
    pub fn new(settings: Settings) -> Self {
        Self {
            queues: Vec::new(),
            next_module: 0,
            successors: BTreeSet::new(),
            timers: OrdSet::new(),
            timer_of: OrdMap::new(),
            jitter: fastrand::Rng::with_seed(settings.seed),
            settings,
        }
    }

    /// This also makes a new module's queue, so it comes before any other call about that module.
    pub fn set_synced(&mut self, module: usize, synced: bool) {
        if module >= self.queues.len() {
            self.queues.resize_with(module + 1, ModuleQueue::default);
        }
        self.queues[module].synced = synced;
    }

    pub fn is_synced(&self, module: usize) -> bool {
        self.queues[module].synced
    }

    /// Queues an object, and cancels its timer.
    pub fn push(&mut self, id: WorkId, is_retry: bool) {
        self.cancel_timer(&id);
        self.queues[id.module].push(id, is_retry, &self.settings);
    }

    /// Takes the next object. It counts against the module's limits until [`Self::decided`] and
    /// [`Self::finished`] are called for it.
    pub fn pop(&mut self) -> Option<WorkId> {
        let count = self.queues.len();
        for offset in 0..count {
            let module = (self.next_module + offset) % count;
            if let Some(id) = self.queues[module].pop(&self.settings) {
                self.next_module = module + 1;
                return Some(id);
            }
        }
        None
    }

    pub fn stalled(&mut self, id: &WorkId) {
        self.queues[id.module].stall(id);
    }

    pub fn decided(&mut self, id: &WorkId) {
        self.queues[id.module].deciding -= 1;
    }

    pub fn finished(&mut self, id: &WorkId) {
        self.queues[id.module].finish(id);
    }

    /// Gives back the place of an object that was just taken, and gets no decision now.
    pub fn skipped(&mut self, id: &WorkId) {
        self.decided(id);
        self.finished(id);
    }

    /// Keeps an object that was just taken for [`Self::take_successors`].
    pub fn wait_for_predecessor(&mut self, id: WorkId) {
        self.skipped(&id);
        self.successors.insert(id);
    }

    /// The work that waits for a plan for the object of `id`, in any version of its kind.
    pub fn take_successors(&mut self, id: &WorkId) -> Vec<WorkId> {
        let is_successor = |other: &WorkId| other.key.is_version_of(&id.key);
        self.successors.extract_if(.., is_successor).collect()
    }

    /// Moves the object that would go next to the back of its queue. Its module loses its turn.
    pub fn defer(&mut self) -> Option<WorkId> {
        let id = self.pop()?;
        self.skipped(&id);
        self.push(id.clone(), false);
        Some(id)
    }

    fn modules_in_turn(&self) -> impl Iterator<Item = usize> {
        let count = self.queues.len();
        (0..count).map(move |offset| (self.next_module + offset) % count)
    }

    pub fn queued(&self) -> usize {
        self.queues.iter().map(ModuleQueue::queued).sum()
    }

    pub fn queued_for(&self, module: usize) -> usize {
        self.queues[module].queued()
    }

    pub fn flights(&self) -> impl Iterator<Item = &WorkId> {
        self.queues.iter().flat_map(ModuleQueue::flights)
    }

    pub fn in_flight(&self) -> usize {
        self.queues.iter().map(ModuleQueue::in_flight).sum()
    }

    pub fn is_idle(&self) -> bool {
        self.queues.iter().all(ModuleQueue::is_idle)
    }

    /// The wait after this many failures in a row, of which the last took `took`. A slow failure costs
    /// the server more, so its wait starts from its own length. Jitter takes up to a quarter off it.
    pub fn backoff(&mut self, failures: u32, took: Duration) -> Duration {
        let doublings = failures.saturating_sub(1);
        let first = took.clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        let full = backoff::exponential(first, LONGEST_BACKOFF, doublings);

        let millis = full.as_millis() as u64;
        let jitter = self.jitter.u64(0..=millis / 4);
        Duration::from_millis(millis - jitter)
    }

    /// Replaces the object's timer, if it has one.
    pub fn set_timer(&mut self, id: &WorkId, now: Timestamp, delay: Duration) {
        self.cancel_timer(id);
        let at = now.checked_add(delay).unwrap_or(Timestamp::MAX);
        self.timers.insert((at, id.clone()));
        self.timer_of.insert(id.clone(), at);
    }

    fn cancel_timer(&mut self, id: &WorkId) {
        if let Some(at) = self.timer_of.remove(id) {
            self.timers.remove(&(at, id.clone()));
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        let (at, _) = self.timers.get_min()?;
        Some(*at)
    }

    pub fn pop_expired_timer(&mut self, now: Timestamp) -> Option<WorkId> {
        if self.next_deadline()? > now {
            return None;
        }
        let (_, id) = self.timers.remove_min()?;
        self.timer_of.remove(&id);
        Some(id)
    }

    pub fn hash(&self, hasher: &mut impl Hasher) {
        for module in self.modules_in_turn() {
            for id in self.queues[module].waiting() {
                id.hash(hasher);
            }
        }

        // Whole seconds, so that states which differ only by a little jitter count as one.
        for (id, at) in &self.timer_of {
            (id, at.as_second()).hash(hasher);
        }
    }
}
