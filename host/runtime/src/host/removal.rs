//! Lets a deleted ReconcileModule go once no object carries its module's finalizers or mutations.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use trimtab_api::Status;
use trimtab_engine::{Engine, Manifest};
use trimtab_model::Object;

use super::modules::is_cached_whole;
use super::{Done, Host};
use crate::finalizers::{self, Finalizers};
use crate::module_state::ModuleState;
use crate::removal::{Holds, Search};

/// In a rename, the new module may be created this long after the old one is deleted.
const SHORTEST_HANDOVER: Duration = Duration::from_secs(3);
/// On a busy host the clean-up starts after this long, although other modules still have work.
const LONGEST_HANDOVER: Duration = Duration::from_secs(60);

impl Host {
    /// Has each deleted module go on with what it still holds, once a successor has had its turn.
    ///
    /// Otherwise a rename would take each field back and set it again, with two rollouts. The old module would
    /// also delete the children that the new one wants, or report them as someone else's.
    pub(super) fn end_handovers(&mut self) {
        let has_observed_all = self
            .modules
            .values()
            .all(ModuleState::has_observed_generation);
        let is_at_rest = has_observed_all && self.engine().is_idle();
        let mut due = Vec::new();
        for (name, state) in &mut self.modules {
            if state.removal.is_handed_over || state.on_removal().is_none() {
                continue;
            }
            let waited = state
                .removal
                .since
                .get_or_insert_with(Instant::now)
                .elapsed();
            if waited > LONGEST_HANDOVER || (waited > SHORTEST_HANDOVER && is_at_rest) {
                state.removal.is_handed_over = true;
                due.push(name.clone());
            }
        }
        for name in due {
            self.update_engine(&name);
        }
    }

    /// Starts to list what each deleted module still holds.
    pub(super) fn list_held_objects(&mut self) {
        for (name, state) in &mut self.modules {
            let Some((on_removal, resource)) = state.on_removal().zip(state.resource()) else {
                continue;
            };
            if state.removal.is_listing || !self.replica.is_responsible(name, "") {
                continue;
            }
            let module = name.clone();
            let search = finalizers_of(state).map(|finalizers| Search {
                module: module.clone(),
                resource: resource.key().clone(),
                finalizers,
                successors: successors(self.driver.engine(), name),
                on_removal,
                running: state.running.as_ref().map(|own| own.module.clone()),
                can_undo: state.running.is_some() && state.lack.is_none() && !state.is_suspended(),
                last_seen: state.removal.last_seen.clone(),
                clusters: self.driver.clusters().clone(),
                own: self.own.clone(),
            });
            state.removal.is_listing = true;
            self.tasks.spawn(async move {
                let held = match search {
                    Some(search) => search.run().await,
                    None => Ok(Holds::default()),
                };
                Done::HeldObjects { module, held }
            });
        }
    }

    /// What the cache shows the module `name` to hold, if it shows all of that. Its roles may go with its resource.
    pub(super) fn held_in_cache(&self, name: &str) -> Option<Vec<Object>> {
        let state = self.modules.get(name)?;
        let finalizers = state.running.as_ref()?.finalizers()?;
        if !is_cached_whole(name, state, self.engine(), &self.replica) {
            return None;
        }
        let cached = self.engine().cached().iter();
        let held = cached.filter(|object| !finalizers.on(object).is_empty());
        Some(held.cloned().collect())
    }

    pub(super) fn handle_held_objects(&mut self, name: &str, held: Result<Holds>) {
        let Some(state) = self.modules.get_mut(name) else {
            return;
        };
        let removal = &mut state.removal;
        let was_empty = removal.held.as_ref().is_some_and(Vec::is_empty);
        let is_empty = held.as_ref().is_ok_and(|own| own.keys.is_empty());
        let obstacle = match held {
            Ok(holds) => {
                removal.held = Some(holds.keys);
                removal.last_seen = Some(holds.last_seen);
                holds.obstacle.filter(|_| !is_empty)
            }
            Err(error) => {
                removal.held = None;
                Some(format!("{error:#}"))
            }
        };
        if let Some(cause) = obstacle.as_ref().filter(|_| obstacle != removal.obstacle) {
            tracing::warn!(module = %name, "its removal waits: {cause}");
        }
        removal.obstacle = obstacle;
        state.removal.is_listing = false;
        state.reporting.is_due = true;

        // One empty list is not enough: a plan that was in flight then may have added a finalizer.
        if was_empty
            && is_empty
            && let Some(resource) = state.resource().cloned()
        {
            let clusters = self.own.clone();
            self.tasks.spawn(async move {
                if let Err(error) = finalizers::unprotect(&clusters, &resource).await {
                    tracing::debug!("{error:#}");
                }
                Done::Other
            });
        }
    }
}

/// The record in the status comes first, since it holds even if the module no longer loads.
fn finalizers_of(state: &ModuleState) -> Option<Finalizers> {
    let status = Status::of(&state.resource()?.value());
    match status.finalizer {
        Some(recorded) => Some(Finalizers::from_status(recorded)),
        None => state.running.as_ref()?.finalizers(),
    }
}

/// The manifests of the modules that could have taken over from the module `name`.
fn successors(engine: &Engine, name: &str) -> Vec<Manifest> {
    let mut manifests = Vec::new();
    for module in engine.modules() {
        let stands_alone = !module.is_shadow() && module.canary().is_none();
        if *module.name != *name && stands_alone && module.manifest.leaving.is_none() {
            manifests.push(module.manifest.clone());
        }
    }
    manifests
}
