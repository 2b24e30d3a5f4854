//! Starts and ends a canary in step with its stable module, so that no object meets the old version by accident.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_api::{Status, VersionStatus};
use trimtab_engine::{Engine, Module, Place};

use super::Host;
use crate::module_state::ModuleState;

impl Host {
    /// What the engine should run now.
    pub(super) fn modules_for_engine(&self) -> Vec<Arc<Module>> {
        let mut modules = Vec::new();
        for (name, state) in &self.modules {
            if !self.waits_for_canary(name) {
                modules.extend(state.in_engine.clone());
            }
        }

        // To promote a canary, its stable module is changed and the canary deleted. Until the new
        // version has loaded, the canary keeps its objects.
        for module in self.engine().modules() {
            let is_deleted = module.canary().is_some() && !self.modules.contains_key(&*module.name);
            let stable = self.modules.get(&**module.writes_as());
            if is_deleted && stable.is_some_and(|state| !state.has_observed_generation()) {
                modules.push(module.clone());
            }
        }
        modules
    }

    /// A host that starts must not give a canary's objects to whichever of the two loads first.
    fn waits_for_canary(&self, name: &str) -> bool {
        let is_loading_canary = |state: &ModuleState| {
            !state.has_been_tried() && state.stable_name().as_deref() == Some(name)
        };
        self.engine().module(name).is_none() && self.modules.values().any(is_loading_canary)
    }

    /// Ends each canary that has stopped itself in this replica. Its status then tells the others.
    pub(super) fn end_stopped_canaries(&mut self) {
        let mut ended = Vec::new();
        for (name, state) in &mut self.modules {
            if state.stopped.is_some() {
                continue;
            }
            // While a new spec loads, the engine still speaks of the old one.
            let own = self.driver.engine().why_stopped(name);
            let own = own.filter(|_| state.has_observed_generation());
            state.stopped = own.cloned();
            if let Some(cause) = &state.stopped {
                tracing::warn!(module = %name, "the canary has stopped: {cause}");
                state.reporting.is_due = true;
                ended.push(name.clone());
            }
        }
        for name in ended {
            self.update_engine(&name);
        }
    }

    /// Has each stable module loaded again whose canary makes a kind that it does not know.
    pub(super) fn lend_child_places(&mut self) {
        let mut lent: BTreeMap<String, BTreeSet<Place>> = BTreeMap::new();
        for running in self.modules.values().flat_map(|state| &state.running) {
            if running.module.canary().is_some() {
                let places = lent.entry(running.module.writes_as().to_string());
                places.or_default().extend(running.child_places.clone());
            }
        }

        for (name, state) in &mut self.modules {
            let Some(running) = &state.running else {
                continue;
            };
            let is_unknown = |place: &Place| {
                !running.module.makes(&place.kind) && !running.child_places.contains(place)
            };
            // A canary may be deleted before its stable module has learnt of it.
            state.lent.retain(is_unknown);
            state.lent.extend(lent.remove(name).unwrap_or_default());
            if state.lent.iter().any(is_unknown) {
                state.reporting.was_interrupted = true;
            }
        }
    }

    /// Takes over what the status of the ReconcileModule `name` says of a stop.
    pub(super) fn adopt_stop(&mut self, name: &str, status: &Status) {
        if let Some(state) = self.modules.get_mut(name)
            && let Some(stop) = &status.stopped
            && stop.generation == state.generation()
            && state.stopped.is_none()
        {
            state.stopped = Some(stop.message.clone());
            self.update_engine(name);
        }
    }
}

/// How `module` and the others that share its objects are doing. It is empty if there is no canary.
pub(super) fn versions(engine: &Engine, module: &Module) -> Vec<VersionStatus> {
    let family: Vec<_> = engine
        .modules()
        .filter(|other| other.stable_name() == module.stable_name())
        .collect();
    if family.len() < 2 {
        return Vec::new();
    }

    let mut versions = Vec::new();
    for member in family {
        let stats = engine
            .stats(&member.name, Timestamp::now())
            .unwrap_or_default();
        versions.push(VersionStatus {
            module: member.name.to_string(),
            objects: stats.objects,
            failing: stats.failing.len(),
        });
    }
    versions.sort_by(|a, b| a.module.cmp(&b.module));
    versions
}
