//! The checks that are kept running: those that some object's latest decision asked for.

use std::collections::BTreeSet;

use imbl::{OrdMap, OrdSet};
use jiff::Timestamp;

use crate::probe::{CheckId, ProbeResults};
use crate::{Check, Observation, WorkId};

const MAX_IN_FLIGHT: usize = 64;

#[derive(Clone)]
pub(super) struct Probing {
    pub results: ProbeResults,
    readers: OrdMap<CheckId, OrdSet<WorkId>>,
    by_work: OrdMap<WorkId, BTreeSet<Check>>,
    due: OrdSet<(Timestamp, CheckId)>,
    /// The checks that are due or in flight. One that nobody reads leaves when its turn comes, so
    /// that a module cannot beat the interval by dropping a check and asking again.
    running: OrdSet<CheckId>,
    in_flight: usize,
}

impl Probing {
    pub fn new(results: ProbeResults) -> Self {
        let (readers, by_work) = (OrdMap::new(), OrdMap::new());
        Self {
            results,
            readers,
            by_work,
            due: OrdSet::new(),
            running: OrdSet::new(),
            in_flight: 0,
        }
    }

    /// Replaces the checks that `id` reads.
    pub fn register(&mut self, id: &WorkId, checks: BTreeSet<Check>) {
        for check in self.by_work.remove(id).into_iter().flatten() {
            let check = (id.module, check);
            self.readers[&check].remove(id);
            if self.readers[&check].is_empty() {
                self.readers.remove(&check);
            }
        }
        for check in checks.iter().map(|check| (id.module, check.clone())) {
            self.readers
                .entry(check.clone())
                .or_default()
                .insert(id.clone());
            if matches!(self.results, ProbeResults::Probed(_))
                && self.running.insert(check.clone()).is_none()
            {
                self.due.insert((Timestamp::MIN, check));
            }
        }
        self.by_work
            .extend((!checks.is_empty()).then(|| (id.clone(), checks)));
    }

    /// The next check to try at `now`.
    pub fn pop(&mut self, now: Timestamp) -> Option<CheckId> {
        while self.next_deadline().is_some_and(|at| at <= now) {
            let (_, check) = self.due.remove_min()?;
            if self.readers.contains_key(&check) {
                self.in_flight += 1;
                return Some(check);
            }
            self.running.remove(&check);
            if let ProbeResults::Probed(seen) = &mut self.results {
                seen.remove(&check);
            }
        }
        None
    }

    /// Takes the result of a try, and gives those to whom it is news.
    pub fn observe(
        &mut self,
        check: CheckId,
        observation: Observation,
        now: Timestamp,
    ) -> Vec<WorkId> {
        self.in_flight -= 1;
        self.due.insert((
            now.checked_add(check.1.interval).unwrap_or(Timestamp::MAX),
            check.clone(),
        ));
        let ProbeResults::Probed(seen) = &mut self.results else {
            return Vec::new();
        };
        let is_news = seen.insert(check.clone(), observation.clone()) != Some(observation);
        self.readers
            .get(&check)
            .filter(|_| is_news)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// Everything that reads a check.
    pub fn all_readers(&self) -> Vec<WorkId> {
        self.by_work.keys().cloned().collect()
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.due
            .get_min()
            .map(|(at, _)| *at)
            .filter(|_| self.in_flight < MAX_IN_FLIGHT)
    }

    /// Whether some check has had no result yet.
    pub fn is_pending(&self) -> bool {
        matches!(&self.results, ProbeResults::Probed(seen) if seen.len() < self.running.len())
    }
}
