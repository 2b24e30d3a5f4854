//! Several modules that run together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;
use trimtab_api::ClusterSpec;
use trimtab_engine::{Module, SpecVersion};

use crate::loaded::Loaded;

/// Modules that are ready to run, and the other clusters that they name.
#[derive(Default)]
pub struct ModuleSet {
    /// Sorted by name, so that the order in which they were given shows in no output.
    pub modules: Vec<Arc<Module>>,
    /// The clusters other than the host's own, by name.
    pub clusters: BTreeMap<String, ClusterSpec>,
    /// The one namespace that all modules are kept to.
    pub namespace: Option<String>,
}

impl ModuleSet {
    /// Describes each module, and checks that they agree on what each cluster's name means.
    pub fn new(loaded: &[Loaded], namespace: Option<&str>) -> Result<Self> {
        let mut modules = Vec::new();
        let mut clusters = BTreeMap::new();
        for module in loaded {
            modules.push(Arc::new(module.describe(namespace)?));
            for (name, cluster) in &module.spec().clusters {
                let first = clusters
                    .entry(name.clone())
                    .or_insert_with(|| cluster.clone());
                ensure!(
                    first.is_same_cluster(cluster),
                    "{}: another module gives the cluster {name} another kubeconfig, context or files",
                    module.resource.origin
                );
            }
        }
        modules.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self {
            modules,
            clusters,
            namespace: namespace.or(only_team(loaded)).map(String::from),
        })
    }

    /// The module that runs under `name`.
    pub fn named(&self, name: &str) -> Option<&Arc<Module>> {
        self.modules.iter().find(|module| *module.name == *name)
    }

    /// Warns of each of `loaded` that a host would refuse, since it comes from a registry or a ConfigMap with no grants.
    pub fn warn_of_missing_grants(&self, loaded: &[Loaded]) {
        for own in loaded
            .iter()
            .filter(|own| own.spec().source.contains("://"))
        {
            let grants = self
                .named(&own.name)
                .and_then(|module| own.missing_grants(module));
            if let Some(grants) = grants {
                let name = &own.name;
                tracing::warn!(
                    "in a cluster, {name} runs only with this in its spec: grants: {grants}"
                );
            }
        }
    }

    /// The CustomResourceDefinitions that the modules carry, each with the name of the first to carry it.
    pub fn crds(&self) -> Vec<(&str, &Value)> {
        let mut crds = BTreeMap::new();
        for module in &self.modules {
            for crd in &module.manifest.crds {
                let name = crd["metadata"]["name"].as_str();
                crds.entry(name).or_insert((&*module.name, crd));
            }
        }
        crds.into_values().collect()
    }

    /// The same modules in shadow mode, in which they decide once and write nothing.
    pub fn shadowed(&self) -> Vec<Arc<Module>> {
        let mut shadows = Vec::new();
        for module in &self.modules {
            let mut shadow = Module::clone(module);
            shadow.mode = module.mode.shadowed();
            // A preview's clock stands still, so a timer for each object would only take memory.
            shadow.manifest.resync = None;
            // So that a preview tells which deletes would wait under a new spec.
            let has_budget = self.modules.iter().any(|other| {
                let pays = other.name == module.name || other.name == *module.stable_name();
                pays && other.delete_budget.is_some()
            });
            shadow.spec_version = (!has_budget).then(SpecVersion::default);
            shadows.push(Arc::new(shadow));
        }
        shadows
    }
}

/// The namespace of `modules`, if all are one team's.
fn only_team(modules: &[Loaded]) -> Option<&str> {
    let namespace = &modules.first()?.team()?.namespace;
    let is_there = |own: &Loaded| own.team().is_some_and(|team| team.namespace == *namespace);
    modules.iter().all(is_there).then_some(namespace)
}

/// Refuses two modules with one name. They would share a field manager, and remove each other's
/// fields.
pub fn check_names(modules: &[Loaded]) -> Result<()> {
    let mut names = BTreeSet::new();
    for module in modules {
        ensure!(
            names.insert(&module.name),
            "two modules are named {}; give each its own ReconcileModule",
            module.name
        );
    }
    Ok(())
}
