//! Who goes next: a queue for each module, served in turn, and a timer for each object (rule 1).

use std::hash::{Hash, Hasher};
use std::time::Duration;

use imbl::{OrdMap, OrdSet, Vector};
use jiff::Timestamp;

use crate::{Settings, WorkId};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone, Default)]
struct ModuleQueue {
    queue: Vector<WorkId>,
    /// Whether every cache that the module reads is filled.
    open: bool,
    deciding: usize,
    /// Objects that are being decided or written for.
    active: usize,
}

#[derive(Clone)]
pub(super) struct Schedule {
    queues: Vec<ModuleQueue>,
    next_module: usize,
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
            timers: OrdSet::new(),
            timer_of: OrdMap::new(),
            jitter: fastrand::Rng::with_seed(settings.seed),
            settings,
        }
    }

    pub fn set_synced(&mut self, module: usize, open: bool) {
        self.queues
            .resize_with(self.queues.len().max(module + 1), ModuleQueue::default);
        self.queues[module].open = open;
    }

    pub fn is_synced(&self, module: usize) -> bool {
        self.queues[module].open
    }

    /// The objects that wait for one module, in order.
    pub fn queue(&self, module: usize) -> &Vector<WorkId> {
        &self.queues[module].queue
    }

    /// Sends the object that would go next behind those that wait, and names it.
    pub fn defer(&mut self) -> Option<WorkId> {
        let id = self.pop()?;
        self.decided(&id);
        self.finished(&id);
        self.queues[id.module].queue.push_back(id.clone());
        Some(id)
    }

    pub fn hash(&self, hasher: &mut impl Hasher) {
        let busy = (0..self.queues.len())
            .map(|offset| &self.queues[(self.next_module + offset) % self.queues.len()]);
        busy.flat_map(|lane| &lane.queue)
            .for_each(|id| id.hash(hasher));
        // Jitter moves a timer by less than this.
        self.timer_of
            .iter()
            .for_each(|(id, at)| (id, at.as_second()).hash(hasher));
    }

    pub fn push(&mut self, id: WorkId) {
        self.cancel_timer(&id);
        self.queues[id.module].queue.push_back(id);
    }

    /// Takes the next object, which counts as deciding and as active from now on.
    pub fn pop(&mut self) -> Option<WorkId> {
        let (
            count,
            Settings {
                decisions, plans, ..
            },
        ) = (self.queues.len(), self.settings);
        let can_go = |lane: &ModuleQueue| {
            lane.open && !lane.queue.is_empty() && lane.deciding < decisions && lane.active < plans
        };
        let index = (0..count)
            .map(|offset| (self.next_module + offset) % count)
            .find(|index| can_go(&self.queues[*index]))?;
        self.next_module = index + 1;
        let lane = &mut self.queues[index];
        lane.deciding += 1;
        lane.active += 1;
        lane.queue.pop_front()
    }

    pub fn decided(&mut self, id: &WorkId) {
        self.queues[id.module].deciding -= 1;
    }

    pub fn finished(&mut self, id: &WorkId) {
        self.queues[id.module].active -= 1;
    }

    pub fn queued(&self) -> usize {
        self.queues.iter().map(|lane| lane.queue.len()).sum()
    }

    pub fn active(&self) -> usize {
        self.queues.iter().map(|lane| lane.active).sum()
    }

    pub fn is_idle(&self) -> bool {
        self.queues
            .iter()
            .all(|lane| lane.open && lane.queue.is_empty() && lane.active == 0)
    }

    /// The wait after this many failures in a row: doubling, less up to a quarter for jitter.
    pub fn backoff(&mut self, failures: u32) -> Duration {
        let full =
            super::backoff::exponential(FIRST_BACKOFF, LONGEST_BACKOFF, failures.saturating_sub(1));
        let millis = full.as_millis() as u64;
        Duration::from_millis(millis - self.jitter.u64(0..=millis / 4))
    }

    pub fn set_timer(&mut self, id: &WorkId, now: Timestamp, delay: Duration) {
        self.cancel_timer(id);
        let at = now.checked_add(delay).unwrap_or(Timestamp::MAX);
        self.timers.insert((at, id.clone()));
        self.timer_of.insert(id.clone(), at);
    }

    pub fn cancel_timer(&mut self, id: &WorkId) {
        if let Some(at) = self.timer_of.remove(id) {
            self.timers.remove(&(at, id.clone()));
        }
    }

    pub fn next_timer(&self) -> Option<&(Timestamp, WorkId)> {
        self.timers.get_min()
    }
}
