//! Lets a deleted ReconcileModule go once no object carries its module's finalizers or mutations.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use trimtab_api::{OnRemoval, Status};
use trimtab_conventions::object::controller;
use trimtab_engine::{Engine, Manifest, Module, is_paused};
use trimtab_kube::Clusters;
use trimtab_model::{Key, Object, Parts};

use super::{Done, Host};
use crate::finalizers::{self, Finalizers};
use crate::leftovers;
use crate::module_state::ModuleState;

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
            let Some(on_removal) = state.on_removal() else {
                continue;
            };
            if state.removal.is_listing || !self.replica.is_responsible(name, "") {
                continue;
            }
            state.removal.is_listing = true;

            let module = name.clone();
            let finalizers = finalizers_of(state);
            let successors = successors(self.driver.engine(), name);
            let clusters = self.driver.clusters().clone();
            let running = state.running.as_ref().map(|own| own.module.clone());
            self.tasks.spawn(async move {
                let list = async {
                    let Some(finalizers) = finalizers else {
                        return Ok(Vec::new());
                    };
                    let mut keys =
                        held(&module, &finalizers, &successors, on_removal, &clusters).await?;
                    if let Some(running) = running.filter(|_| on_removal == OnRemoval::CleanUp) {
                        keys.extend(local_children(&running, &finalizers, &clusters).await?);
                    }
                    Ok(keys)
                };
                let held = list.await;
                Done::HeldObjects { module, held }
            });
        }
    }

    pub(super) fn handle_held_objects(&mut self, name: &str, held: Result<Vec<Key>>) {
        let Some(state) = self.modules.get_mut(name) else {
            return;
        };
        if let Err(error) = &held {
            tracing::warn!(module = %name, "its removal waits: {error:#}");
        }
        let was_empty = state.removal.held.as_ref().is_some_and(Vec::is_empty);
        let is_empty = held.as_ref().is_ok_and(Vec::is_empty);
        state.removal.held = held.ok();
        state.removal.is_listing = false;
        state.reporting.is_due = true;

        // One empty list is not enough: a plan that was in flight then may have added a finalizer.
        if was_empty
            && is_empty
            && let Some(resource) = state.resource().cloned()
        {
            let clusters = self.driver.clusters().clone();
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

/// The objects whose finalizers no successor would take off. With `release`, this takes them off.
async fn held(
    module: &str,
    finalizers: &Finalizers,
    successors: &[Manifest],
    on_removal: OnRemoval,
    clusters: &Clusters,
) -> Result<Vec<Key>> {
    let mut objects = finalizers.list_held(clusters).await?;
    for successor in successors {
        objects.retain(|object| !finalizers.are_handled_by(successor, object));
    }
    if on_removal == OnRemoval::Release {
        let mut unpaused = objects.clone();
        unpaused.retain(|object| !is_paused(object, module));
        finalizers.release(clusters, &unpaused).await?;
    }
    Ok(objects.iter().map(|object| object.key().clone()).collect())
}

/// The children that `module` has yet to delete, of those that no finalizer waits for.
async fn local_children(
    module: &Module,
    finalizers: &Finalizers,
    clusters: &Clusters,
) -> Result<Vec<Key>> {
    let mut owners = finalizers.list_reconciled(clusters).await?;
    owners.retain(|owner| !owner.is_deleting());
    let uids: BTreeSet<&str> = owners.iter().map(Object::uid).collect();

    let mut keys = Vec::new();
    for place in module.child_places() {
        for child in leftovers::list_children(module, &place, &mut clusters.clone()).await? {
            let metadata = child.parts(&Parts::of([]));
            let owner = controller(&metadata).and_then(|reference| reference["uid"].as_str());
            if !child.is_deleting() && owner.is_some_and(|uid| uids.contains(uid)) {
                keys.push(child.key().clone());
            }
        }
    }
    Ok(keys)
}
