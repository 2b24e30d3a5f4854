//! The checks that are kept running: those that some object's latest decision asked for.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use jiff::Timestamp;

use super::Engine;
use crate::decision::Wake;
use crate::probe::{Allowed, Check, CheckId, Observation, Observations, Probe, ProbeResults};
use crate::work_id::WorkId;

const MAX_IN_FLIGHT: usize = 64;

impl Engine {
    /// Gives the modules these results in place of probes. A new engine has been given none.
    pub fn observe(&mut self, observations: Observations) {
        self.probes.results = ProbeResults::Given(Arc::new(observations));
        for id in self.probes.all_readers() {
            self.wake(id, Wake::Probe);
        }
    }

    /// Says that the driver will serve [`Self::poll_probe`]. Call it before the first decision.
    pub fn enable_probes(&mut self) {
        self.probes.results = ProbeResults::Probed(OrdMap::new());
    }

    /// The next probe to make, if any is due. Its result goes to [`Self::handle_observation`].
    pub fn poll_probe(&mut self, now: Timestamp) -> Option<Probe> {
        let (module, check) = self.probes.pop(now)?;
        let allowed = match self.modules.at(module) {
            Some(module) => module.probe_targets.clone(),
            None => Allowed::default(),
        };
        Some(Probe {
            module,
            check,
            allowed,
        })
    }

    /// Takes the result of a probe. If it differs from the last, the objects that read it wake.
    pub fn handle_observation(&mut self, probe: Probe, observation: Observation, now: Timestamp) {
        let check_id = (probe.module, probe.check);
        for id in self.probes.observe(check_id, observation, now) {
            self.wake(id, Wake::Probe);
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Probes {
    pub results: ProbeResults,
    readers: OrdMap<CheckId, OrdSet<WorkId>>,
    by_work: OrdMap<WorkId, BTreeSet<Check>>,
    due: OrdSet<(Timestamp, CheckId)>,
    /// The checks that are due or in flight. One that nobody reads leaves when its turn comes, so
    /// that a module cannot beat the interval by dropping a check and asking again.
    running: OrdSet<CheckId>,
    in_flight: usize,
}

impl Probes {
    /// Replaces the checks that `id` reads. A check that is new is due at once.
    pub fn register(&mut self, id: &WorkId, checks: BTreeSet<Check>) {
        for check in self.by_work.remove(id).unwrap_or_default() {
            let check_id = (id.module, check);
            let readers = &mut self.readers[&check_id];
            readers.remove(id);
            if readers.is_empty() {
                self.readers.remove(&check_id);
            }
        }

        let is_probing = matches!(self.results, ProbeResults::Probed(_));
        for check in &checks {
            let check_id = (id.module, check.clone());
            let readers = self.readers.entry(check_id.clone()).or_default();
            readers.insert(id.clone());

            if is_probing && !self.running.contains(&check_id) {
                self.running.insert(check_id.clone());
                self.due.insert((Timestamp::MIN, check_id));
            }
        }

        if !checks.is_empty() {
            self.by_work.insert(id.clone(), checks);
        }
    }

    fn pop(&mut self, now: Timestamp) -> Option<CheckId> {
        while self.next_deadline().is_some_and(|at| at <= now) {
            let (_, check_id) = self.due.remove_min()?;
            if self.readers.contains_key(&check_id) {
                self.in_flight += 1;
                return Some(check_id);
            }

            self.running.remove(&check_id);
            if let ProbeResults::Probed(latest) = &mut self.results {
                latest.remove(&check_id);
            }
        }
        None
    }

    /// Stores the result of a try and schedules the next. Gives the readers if the result changed.
    fn observe(
        &mut self,
        check_id: CheckId,
        observation: Observation,
        now: Timestamp,
    ) -> Vec<WorkId> {
        self.in_flight -= 1;
        let (_, check) = &check_id;
        let next_try = now.checked_add(check.interval).unwrap_or(Timestamp::MAX);
        self.due.insert((next_try, check_id.clone()));

        let ProbeResults::Probed(latest) = &mut self.results else {
            return Vec::new();
        };
        let previous = latest.insert(check_id.clone(), observation.clone());
        if previous == Some(observation) {
            return Vec::new();
        }

        match self.readers.get(&check_id) {
            Some(readers) => readers.iter().cloned().collect(),
            None => Vec::new(),
        }
    }

    fn all_readers(&self) -> Vec<WorkId> {
        self.by_work.keys().cloned().collect()
    }

    /// None while too many probes are in flight: then only a result can let another start.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        if self.in_flight >= MAX_IN_FLIGHT {
            return None;
        }
        let (at, _) = self.due.get_min()?;
        Some(*at)
    }

    /// Whether some check has had no result yet.
    pub fn is_pending(&self) -> bool {
        match &self.results {
            ProbeResults::Probed(latest) => latest.len() < self.running.len(),
            ProbeResults::Given(_) => false,
        }
    }
}
