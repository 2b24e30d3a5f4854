//! Which shard an object is in, and which shards this replica may write for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use trimtab_model::text;

/// How far a shard that is to be given up has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handover {
    /// No new work starts in it. Its Lease is still renewed, for the plans in flight.
    Draining,
    /// Its last plan has ended, and the next round releases its Lease.
    Drained,
}

#[derive(Default)]
pub(super) struct State {
    /// By shard, until when this replica may write for it.
    pub deadlines: BTreeMap<usize, Instant>,
    /// The shards that it holds beyond its quota.
    pub surplus: BTreeMap<usize, Handover>,
    pub members: BTreeSet<String>,
    /// Since when every round of the election has failed.
    pub failing_since: Option<Instant>,
}

/// The shards that this replica holds. Clones share their state.
#[derive(Clone)]
pub struct Shards {
    pub(super) count: usize,
    state: Arc<Mutex<State>>,
}

impl Shards {
    pub(super) fn new(count: usize) -> Self {
        Self {
            count,
            state: Arc::default(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The shard of a module's objects in one namespace. Replicas of different versions must agree
    /// on it, so the formula can never change.
    pub fn of(&self, module: &str, namespace: &str) -> usize {
        if self.count == 1 {
            return 0;
        }
        let digest = text::digest(format!("{module}/{namespace}"));
        let first_28_bits = usize::from_str_radix(&digest[..7], 16).unwrap_or(0);
        first_28_bits % self.count
    }

    /// Until when this replica may write for a shard. If renewals have failed, it is in the past.
    pub fn deadline(&self, shard: usize) -> Option<Instant> {
        self.lock().deadlines.get(&shard).copied()
    }

    /// The shards to start work in: those that it may write for, and is not giving up.
    pub fn active(&self) -> BTreeSet<usize> {
        self.active_at(Instant::now())
    }

    pub(super) fn active_at(&self, now: Instant) -> BTreeSet<usize> {
        let state = self.lock();
        let mut active = BTreeSet::new();
        for (shard, deadline) in &state.deadlines {
            if *deadline > now && !state.surplus.contains_key(shard) {
                active.insert(*shard);
            }
        }
        active
    }

    /// Asks, of each shard that is to be given up, whether its plans have ended. A shard is not
    /// released before `is_drained` has said so.
    pub fn drain(&self, is_drained: impl Fn(usize) -> bool) {
        let mut state = self.lock();
        for (shard, handover) in &mut state.surplus {
            if *handover == Handover::Draining && is_drained(*shard) {
                *handover = Handover::Drained;
            }
        }
    }

    /// For how long every round of the election has failed.
    pub fn failing_for(&self) -> Duration {
        let since = self.lock().failing_since;
        since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// The identities of the replicas that were alive at the last round, with this one's.
    pub fn members(&self) -> BTreeSet<String> {
        self.lock().members.clone()
    }
}
