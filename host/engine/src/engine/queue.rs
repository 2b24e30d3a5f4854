//! One module's queue, and its limits on what is in flight (rule 1).
//!
//! Namespaces take turns, and retries wait apart from new work. So one tenant's trouble, such as a webhook
//! that hangs, does not keep the others waiting.

use std::ops::Bound;
use std::sync::Arc;

use imbl::{OrdMap, Vector};

use crate::settings::Settings;
use crate::work_id::WorkId;

/// A plan that is stalled gives up its place. With such plans, this many times the usual number may be in flight.
const STALLED_FACTOR: usize = 16;
/// One lane may have at most this part of those.
const LANE_SHARE: usize = 4;

/// The objects that wait behind each other.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Lane {
    is_retry: bool,
    namespace: Arc<str>,
}

/// An object that is deciding, or whose plan is being carried out.
#[derive(Clone)]
struct Flight {
    id: WorkId,
    lane: Lane,
    is_stalled: bool,
}

#[derive(Clone, Default)]
pub(super) struct ModuleQueue {
    /// No lane is empty.
    lanes: OrdMap<Lane, Vector<WorkId>>,
    last_served: Lane,
    /// They are few, and are counted far more often than they change.
    flights: Vec<Flight>,
    /// Whether every cache that the module reads is filled.
    pub synced: bool,
    pub deciding: usize,
}

impl ModuleQueue {
    pub fn push(&mut self, id: WorkId, is_retry: bool, settings: &Settings) {
        let mut lane = Lane::default();
        if settings.fair {
            lane.is_retry = is_retry;
            lane.namespace = id.key.namespace.clone();
        }
        self.lanes.entry(lane).or_default().push_back(id);
    }

    /// Takes the next object, if one may start. It is in flight until [`Self::finish`].
    pub fn pop(&mut self, settings: &Settings) -> Option<WorkId> {
        let lane = self.next_lane(settings)?.clone();
        let waiting = self.lanes.get_mut(&lane)?;
        let id = waiting.pop_front()?;
        if waiting.is_empty() {
            self.lanes.remove(&lane);
        }

        self.last_served = lane.clone();
        self.deciding += 1;
        self.flights.push(Flight {
            id: id.clone(),
            lane,
            is_stalled: false,
        });
        Some(id)
    }

    fn next_lane(&self, settings: &Settings) -> Option<&Lane> {
        if !self.synced || self.lanes.is_empty() || self.deciding >= settings.decisions {
            return None;
        }
        let most = settings.plans.saturating_mul(STALLED_FACTOR);
        if self.count(|own| !own.is_stalled) >= settings.plans || self.flights.len() >= most {
            return None;
        }

        // Retries get at most half of either limit.
        let active_retries = self.count(|own| own.lane.is_retry && !own.is_stalled);
        let retries = self.count(|own| own.lane.is_retry);
        let may_retry = active_retries < settings.plans.div_ceil(2) && retries < most / 2;
        let has_room = |lane: &&Lane| {
            (may_retry || !lane.is_retry)
                && self.count(|own| own.lane == **lane) < most / LANE_SHARE
        };

        let later = (Bound::Excluded(&self.last_served), Bound::Unbounded);
        let later = self.lanes.range::<_, Lane>(later).map(|(lane, _)| lane);
        later.chain(self.lanes.keys()).find(has_room)
    }

    fn count(&self, is_counted: impl Fn(&Flight) -> bool) -> usize {
        self.flights.iter().filter(|own| is_counted(own)).count()
    }

    /// Lets another object start in the place of one whose request takes long.
    pub fn stall(&mut self, id: &WorkId) {
        if let Some(flight) = self.flights.iter_mut().find(|own| own.id == *id) {
            flight.is_stalled = true;
        }
    }

    pub fn finish(&mut self, id: &WorkId) {
        self.flights.retain(|own| own.id != *id);
    }

    pub fn waiting(&self) -> impl Iterator<Item = &WorkId> {
        self.lanes.values().flatten()
    }

    pub fn flights(&self) -> impl Iterator<Item = &WorkId> {
        self.flights.iter().map(|own| &own.id)
    }

    pub fn queued(&self) -> usize {
        self.lanes.values().map(Vector::len).sum()
    }

    pub fn in_flight(&self) -> usize {
        self.flights.len()
    }

    pub fn is_idle(&self) -> bool {
        self.synced && self.lanes.is_empty() && self.flights.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use trimtab_model::Kind;

    use super::*;

    const SETTINGS: Settings = Settings {
        decisions: usize::MAX,
        plans: 4,
        seed: 0,
        entropy: [0; 32],
        brake: false,
        fair: true,
    };

    fn queue(groups: &[(&str, usize, bool)]) -> ModuleQueue {
        let mut queue = ModuleQueue {
            synced: true,
            ..ModuleQueue::default()
        };
        for &(namespace, count, is_retry) in groups {
            for index in 0..count {
                let key = Kind::new("v1", "K").key(namespace, &index.to_string());
                queue.push(WorkId::new(0, &key), is_retry, &SETTINGS);
            }
        }
        queue
    }

    /// The namespace of each object that can start now. With `stalls`, each hangs at once.
    fn start_all(queue: &mut ModuleQueue, stalls: bool) -> String {
        let mut namespaces = String::new();
        while let Some(id) = queue.pop(&SETTINGS) {
            namespaces.push_str(&id.key.namespace);
            if stalls {
                queue.stall(&id);
            }
        }
        namespaces
    }

    #[test]
    fn namespaces_take_turns() {
        let mut queue = queue(&[("a", 50, false), ("b", 1, false), ("c", 50, false)]);
        assert_eq!(start_all(&mut queue, false), "abca");
    }

    #[test]
    fn retries_leave_half_the_places_to_new_work() {
        let mut queue = queue(&[("a", 50, true)]);
        assert_eq!(start_all(&mut queue, false), "aa");
    }

    #[test]
    fn stalled_plans_make_room_up_to_a_bound_for_each_namespace() {
        let mut queue = queue(&[("a", 50, false)]);
        assert_eq!(start_all(&mut queue, true).len(), 16);

        let key = Kind::new("v1", "K").key("b", "healthy");
        queue.push(WorkId::new(0, &key), false, &SETTINGS);
        assert_eq!(start_all(&mut queue, true), "b");
    }
}
