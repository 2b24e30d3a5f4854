//! Lets a deleted ReconcileModule go once no object carries its module's finalizers.

use anyhow::Result;
use trimtab_api::{OnRemoval, Status};
use trimtab_engine::{Engine, Manifest, is_paused};
use trimtab_kube::Clusters;
use trimtab_model::Key;

use super::{Done, Host};
use crate::finalizers::{self, Finalizers};
use crate::module_state::ModuleState;

impl Host {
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
            self.tasks.spawn(async move {
                let held = match finalizers {
                    Some(finalizers) => {
                        held(&module, &finalizers, &successors, on_removal, &clusters).await
                    }
                    None => Ok(Vec::new()),
                };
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
        let stands_alone = !module.shadow && module.canary.is_none();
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
