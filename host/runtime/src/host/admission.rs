//! Tells admission of the modules, and the statuses of admission.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use trimtab_api::Status;
use trimtab_engine::Module;

use super::Host;
use crate::admission::{Absence, Admission, Desk, Standing, Want};
use crate::module_state::{ModuleState, Registering};

impl Host {
    /// Behind its Service, the webhook opens for the first module with admission, whose role has the rights for it.
    /// So a module needs no change to the host's Deployment.
    pub(super) fn open_webhook_if_needed(&mut self) -> Result<()> {
        if let Some(webhook) = &self.config.webhook
            && !self.admission.has_webhook()
            && self.modules.values().any(|state| state.had_admission)
        {
            self.admission = Admission::start(
                &self.config,
                Some(webhook),
                &self.clusters,
                &self.host_namespace,
                self.metrics.reviews(),
            )?;
        }
        Ok(())
    }

    /// Whether a module that runs needs a certificate that the webhook does not have yet.
    pub(super) fn awaits_certificate(&self) -> bool {
        let mut running = self.modules.values().flat_map(|state| &state.running);
        self.admission.lacks_certificate() && running.any(|own| own.module.admission.is_some())
    }

    /// Gives the webhook the modules and the caches as they are now.
    pub(super) fn publish_desk(&self) {
        self.admission.publish(|| {
            let mut absent = BTreeMap::new();
            for (name, state) in &self.modules {
                if self.engine().module(name).is_none() && !state.is_stopping() {
                    let has_failed = state.running.is_none() && state.failure().is_some();
                    let is_broken = has_failed || state.is_blind();
                    let absence = if is_broken {
                        Absence::Broken
                    } else {
                        Absence::Loading
                    };
                    absent.insert(name.clone(), absence);
                }
            }
            Desk {
                reviewer: self.engine().reviewer(),
                clusters: self.driver.clusters().clone(),
                has_module_list: self.module_watch.has_list(),
                absent,
            }
        });
    }

    /// Says which objects the cluster is to hold, and notes how far that has come.
    pub(super) fn follow_registrations(&mut self) {
        // What a single run left behind would have nobody to look after it.
        if self.config.once || self.team.is_some() {
            return;
        }
        self.removed
            .retain(|name, _| !self.modules.contains_key(name));
        let mut wants = self.removed.clone();
        let canaries = self.engine().modules().filter(|own| own.canary().is_some());
        let canaries = Vec::from_iter(canaries.filter(|own| self.engine().stable_of(own).is_ok()));
        for (name, state) in &self.modules {
            wants.extend(
                self.want_for(name, state, &canaries)
                    .map(|want| (name.clone(), want)),
            );
        }

        let mut admitting = BTreeMap::new();
        for (name, want) in &wants {
            admitting.extend(
                want.family
                    .iter()
                    .map(|own| (own.name.clone(), name.clone())),
            );
        }
        wants.retain(|name, _| self.replica.is_responsible(name, ""));
        self.admission.want(wants);

        for (name, state) in &mut self.modules {
            let registering = match admitting.get(name.as_str()) {
                None => Registering::Nothing,
                Some(stable) if self.replica.is_responsible(stable, "") => {
                    Registering::Here(self.admission.standing(stable))
                }
                // That holds until the spec changes, and to parse the status at each tick is slow.
                Some(_) if state.registering == Registering::Elsewhere => Registering::Elsewhere,
                Some(_) if is_registered_by_a_peer(state) => Registering::Elsewhere,
                Some(_) => Registering::Nowhere,
            };
            state.reporting.is_due |= registering != state.registering;
            state.registering = registering;
        }
    }

    /// None leaves the cluster's objects as they are, as while the module is loading.
    fn want_for(&self, name: &str, state: &ModuleState, canaries: &[&Arc<Module>]) -> Option<Want> {
        let nothing = || {
            state
                .may_be_registered()
                .then(|| Want::nothing(state.uid()))
        };
        let Some(module) = self.engine().module(name) else {
            return nothing().filter(|_| state.is_stopping());
        };
        let own = canaries.iter().filter(|own| **own.stable_name() == *name);
        let family = Vec::from_iter([module].into_iter().chain(own.copied()).cloned());
        let admits = family.iter().any(|own| own.admission.is_some())
            && module.canary().is_none()
            && module.manifest.leaving.is_none();
        if !admits {
            return nothing();
        }
        Some(Want {
            family,
            owner: state.uid(),
            catalog: self.engine().catalog().clone(),
        })
    }

    /// A host that starts again must find its objects, or its policies would be skipped meanwhile.
    pub(super) fn warn_of_lasting_admission(&self) {
        let is_given = |state: &ModuleState| state.resource().is_none();
        let is_enforced = |state: &ModuleState| {
            matches!(
                state.registering,
                Registering::Here(Some(Standing::Enforced(_) | Standing::Unreachable(_)))
            )
        };
        if self
            .modules
            .values()
            .any(|own| is_given(own) && is_enforced(own))
        {
            let kinds = trimtab_admission::KINDS.join(",").to_lowercase();
            let label = trimtab_admission::LABEL;
            tracing::warn!(
                "admission goes on with no host; to end it: kubectl delete {kinds} -l {label}"
            );
        }
    }
}

/// That replica's own entry then says whether the module is ready.
fn is_registered_by_a_peer(state: &ModuleState) -> bool {
    let Some(resource) = state.resource() else {
        return true;
    };
    let status = resource.parts(&trimtab_model::Parts::of(["status.replicas"]));
    let mut replicas = Status::of(&status).replicas.into_iter();
    replicas.any(|own| own.registers && own.observed_generation == state.generation())
}
