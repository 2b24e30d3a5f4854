//! The objects that install the host in a cluster.

mod alerts;
mod deployment;
mod escalation;
mod kinds;
mod object;
mod rbac;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_loader::{ConfigMapKey, Loaded, ModuleSet, Source};
use trimtab_model::schema::Catalog;
use trimtab_runtime::Policy;

use self::deployment::Deployment;
use self::object::{NAME, new_object};
use self::rbac::Rules;

/// How the host is to be installed.
pub struct Installation {
    /// The namespace to install it in.
    pub host_namespace: String,
    /// The host's image.
    pub image: String,
    /// How many replicas to run.
    pub replicas: u8,
    /// How many shards they share.
    pub shards: u8,
    /// The one namespace that all modules are kept to.
    pub namespace: Option<String>,
    /// What ReconcileModules may ask for, beside what the modules at hand need.
    pub policy: Policy,
    /// A public key as PEM, with which the host loads only signed and bundled modules.
    pub cosign_key: Option<String>,
    /// Registries that the host speaks plain HTTP to.
    pub plain_http: Vec<String>,
    /// With this the host is a StatefulSet, and its history outlasts a Pod.
    pub history_volume: Option<HistoryVolume>,
    /// Whether to add alert rules for the Prometheus operator.
    pub alerts: bool,
}

/// The PersistentVolumeClaim of each replica.
pub struct HistoryVolume {
    /// A quantity.
    pub size: String,
    /// None is the cluster's default.
    pub storage_class: Option<String>,
}

impl Installation {
    /// The objects to apply, in order, with the least RBAC and policy that `modules` need.
    ///
    /// `catalog` tells the plurals and scopes of custom kinds. Those that it lacks are guessed, with
    /// a warning.
    pub fn objects(&self, modules: &[Loaded], catalog: Catalog) -> Result<Vec<Value>> {
        let set = ModuleSet::new(modules, self.namespace.as_deref())?;
        let mut carried = Catalog::default();
        for (_, crd) in set.crds() {
            carried.add_crd("", crd);
        }
        carried.extend(&catalog);
        let mut catalog = carried;
        // A module that is kept to a namespace no longer shows which of its kinds have none.
        kinds::guess_unknown(&mut catalog, &ModuleSet::new(modules, None)?);
        let namespace = Some(self.host_namespace.as_str());

        let mut objects = vec![new_object("v1", "Namespace", None, &self.host_namespace)];
        objects.extend(trimtab_api::crd::definitions());
        objects.extend(set.crds().into_iter().map(|(_, crd)| crd.clone()));
        objects.push(new_object("v1", "ServiceAccount", namespace, NAME));
        objects.extend(
            self.rules(modules, &set, &catalog)
                .objects(&self.host_namespace),
        );
        objects.push(rbac::explain_role());

        let mut deployment = Deployment::new(self.shards, self.policy_flags(modules, &set));
        deployment.make_room_for(component_sizes(modules));
        let mut clusters: BTreeSet<_> = set.clusters.keys().collect();
        clusters.extend(self.policy.allow_cluster.iter().map(|(name, _)| name));
        for name in clusters {
            deployment.mount_kubeconfig(name);
        }
        if let Some(pem) = &self.cosign_key {
            let name = format!("{NAME}-cosign");
            let mut config_map = new_object("v1", "ConfigMap", namespace, &name);
            config_map["data"] = json!({"cosign.pub": pem});
            objects.push(config_map);
            deployment.mount_cosign_key(&name);
        }
        // Also for rules that the server can enforce, since it may refuse their policy.
        if set.modules.iter().any(|own| own.admission.is_some()) {
            objects.push(deployment.serve_webhook(&self.host_namespace));
        }
        if let Some(volume) = &self.history_volume {
            deployment.claim_history(volume);
        }
        objects.push(deployment.object(&self.host_namespace, &self.image, self.replicas));
        if self.alerts {
            objects.extend(alerts::objects(&self.host_namespace));
        }
        Ok(objects)
    }

    fn rules(&self, modules: &[Loaded], set: &ModuleSet, catalog: &Catalog) -> Rules {
        let mut rules = Rules::of_host(&self.host_namespace);
        rules.allow_modules(&set.modules, catalog);
        rules.allow_admission(&set.modules, &self.host_namespace);
        for module in modules {
            if let Some(secret) = &module.spec().pull_secret {
                rules.allow_get(&self.host_namespace, "secrets", secret);
            }
            if let Source::ConfigMap(place) = Source::parse(&module.spec().source)
                && let Ok(place) = ConfigMapKey::parse(place)
            {
                rules.allow_get(&self.host_namespace, "configmaps", place.name);
            }
            // A component that is a file here will be in a ConfigMap, whose name is not known yet.
            if module.file().is_some() && self.cosign_key.is_none() {
                rules.allow_get(&self.host_namespace, "configmaps", "");
            }
        }
        rules
    }

    /// The flags of `trimtab run` that say what modules may do.
    fn policy_flags(&self, modules: &[Loaded], set: &ModuleSet) -> BTreeSet<String> {
        let mut flags = BTreeSet::new();
        if let Some(namespace) = &self.namespace {
            flags.insert(format!("--namespace={namespace}"));
        }
        if let Some(selector) = &self.policy.module_selector {
            flags.insert(format!("--module-selector={selector}"));
        }
        let variables = modules
            .iter()
            .flat_map(|module| module.spec().config_from_env.values());
        for variable in variables.chain(&self.policy.allow_env) {
            flags.insert(format!("--allow-env={variable}"));
        }
        let targets = set
            .modules
            .iter()
            .flat_map(|module| module.probe_targets.0.iter());
        for target in targets.chain(&self.policy.allow_probe) {
            flags.insert(format!("--allow-probe={target}"));
        }
        for registry in &self.plain_http {
            flags.insert(format!("--plain-http={registry}"));
        }
        flags
    }
}

/// The size of each component, once, since the modules that run one component share it.
fn component_sizes(modules: &[Loaded]) -> Vec<usize> {
    let mut sizes = BTreeMap::new();
    for module in modules {
        sizes.insert(&module.digest, module.bytes.len());
    }
    sizes.into_values().collect()
}

#[cfg(test)]
mod tests;
