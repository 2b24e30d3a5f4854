//! From `-m` and `--set` to modules that the engine can run.

mod config;
pub mod observations;
mod resource;
mod schema;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use resource::Resource;
pub use resource::{ClusterSpec, ClusterType, Spec};
pub use schema::Schema;
use serde_json::Value;
use trimtab_engine::{Limits, Module};
use trimtab_model::{names, text};
use trimtab_sandbox::{Component, Info, Sandbox};

use crate::args;

/// A module that is compiled and has its config, which has not been checked yet.
pub struct Loaded {
    pub name: String,
    pub info: Info,
    pub component: Arc<Component>,
    pub digest: String,
    pub size: usize,
    pub config: Value,
    pub limits: Limits,
    resource: Resource,
}

/// Modules that are ready to run, and the other clusters that they name.
pub struct ModuleSet {
    pub modules: Vec<Arc<Module>>,
    pub clusters: BTreeMap<String, ClusterSpec>,
    /// The one namespace that they are kept to.
    pub namespace: Option<String>,
}

/// `TRIMTAB_CACHE_DIR`, or else `trimtab` in the user's cache.
fn cache_directory() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || {
        Some(variable("XDG_CACHE_HOME").or(variable("HOME").map(|home| home.join(".cache")))?.join("trimtab"))
    };
    std::path::absolute(variable("TRIMTAB_CACHE_DIR").or_else(shared)?).ok()
}

/// The arguments for `-m` that an environment variable lists.
pub fn listed_in(variable: &str) -> Vec<String> {
    let list = std::env::var(variable).unwrap_or_default();
    list.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty()).map(String::from).collect()
}

/// Compiles the modules that `args` name, and gives each its config.
pub fn load(args: &args::Modules) -> Result<Vec<Loaded>> {
    let arguments = if args.modules.is_empty() { listed_in("TRIMTAB_MODULES") } else { args.modules.clone() };
    ensure!(
        !arguments.is_empty(),
        "give a module with -m or TRIMTAB_MODULES: a ReconcileModule file, a .wasm file, or one of {}",
        source::bundled_names()
    );
    let sandbox = Sandbox::new(cache_directory().as_deref())?;
    let mut all: Vec<Loaded> = Vec::new();
    for argument in &arguments {
        for resource in source::resources(argument)? {
            let origin = resource.origin.clone();
            let loaded = Loaded::new(&sandbox, resource).context(origin)?;
            // Two modules with one name would share a field manager, and remove each other's fields.
            ensure!(
                all.iter().all(|other| other.name != loaded.name),
                "two modules are named {}; give each its own ReconcileModule",
                loaded.name
            );
            all.push(loaded);
        }
    }
    args.settings
        .iter()
        .try_for_each(|setting| config::set(&mut all, setting).with_context(|| format!("--set {setting}")))?;
    Ok(all)
}

impl Loaded {
    fn new(sandbox: &Sandbox, resource: Resource) -> Result<Self> {
        let bytes = source::bytes(&resource)?;
        let limits = resource.spec.limits.resolve()?;
        let called = |error| {
            if resource.name.is_some() {
                anyhow!("{}: {error}", resource.spec.source)
            } else {
                anyhow!("{error}")
            }
        };
        let component = sandbox.load(&bytes).map_err(called)?;
        let info = component.info(limits).map_err(called)?;
        let name = resource.name.clone().unwrap_or_else(|| info.name.replace('_', "-").to_lowercase());
        // A field manager has at most 128 characters.
        ensure!(
            names::is_subdomain(&name) && name.len() <= 120,
            "the name `{name}` must be a lowercase DNS name of at most 120 characters"
        );
        let config = config::from_resource(&resource.spec, Schema::new(&info.config_schema))?;
        Ok(Self {
            name,
            info,
            component: Arc::new(component),
            digest: text::digest(&bytes),
            size: bytes.len(),
            config,
            limits,
            resource,
        })
    }

    pub fn spec(&self) -> &Spec {
        &self.resource.spec
    }

    /// Whether the user gave it nothing but its source.
    pub fn is_bare(&self) -> bool {
        self.resource.name.is_none() && self.config.as_object().is_some_and(|config| config.is_empty())
    }

    /// Checks the config, asks for the manifest, and narrows that by the user's settings.
    pub fn describe(&self, namespace: Option<&str>) -> Result<Module> {
        self.try_describe(namespace).with_context(|| self.resource.origin.clone())
    }

    fn try_describe(&self, namespace: Option<&str>) -> Result<Module> {
        let spec = &self.resource.spec;
        Schema::new(&self.info.config_schema).check(&self.config, "config")?;
        let config = self.config.to_string();
        let mut manifest = self.component.describe(&config, self.limits)?;
        if let Some(kind) = manifest
            .scopes()
            .map(|scope| &scope.kind)
            .find(|kind| !kind.cluster.is_empty() && !spec.clusters.contains_key(&*kind.cluster))
        {
            bail!("the module uses {kind}, and spec.clusters does not name that cluster");
        }
        manifest.select(&spec.selector()?);
        let own =
            [spec.namespaces.clone(), Vec::from_iter(namespace.map(String::from))].map(|list| ("", list));
        let others = spec
            .clusters
            .iter()
            .map(|(name, cluster)| (name.as_str(), Vec::from_iter(cluster.namespace.clone())));
        for (cluster, namespaces) in
            own.into_iter().chain(others).filter(|(_, namespaces)| !namespaces.is_empty())
        {
            if let Some(bad) = namespaces.iter().find(|namespace| !names::is_dns_label(namespace)) {
                bail!("`{bad}` is not a valid namespace");
            }
            manifest.confine(cluster, &namespaces.into_iter().map(Arc::from).collect::<BTreeSet<_>>());
        }
        Ok(Module {
            config: config.into(),
            clusters: spec
                .clusters
                .iter()
                .map(|(name, cluster)| (name.clone(), cluster.namespace.clone()))
                .collect(),
            probe_targets: spec.probe_targets()?,
            shadow: spec.mode == resource::Mode::Shadow,
            ..Module::new(&self.name, self.component.clone(), manifest, self.limits)
        })
    }
}

impl ModuleSet {
    /// Loads and describes the modules that `args` name.
    pub fn load(args: &args::Modules) -> Result<Self> {
        Self::new(&load(args)?, args.namespace.as_deref())
    }

    pub fn new(loaded: &[Loaded], namespace: Option<&str>) -> Result<Self> {
        let mut set =
            Self { modules: Vec::new(), clusters: BTreeMap::new(), namespace: namespace.map(String::from) };
        for module in loaded {
            set.modules.push(Arc::new(module.describe(namespace)?));
            for (name, cluster) in &module.resource.spec.clusters {
                let known = set.clusters.entry(name.clone()).or_insert_with(|| cluster.clone());
                ensure!(
                    known.is_same_place(cluster),
                    "{}: another module gives the cluster {name} another kubeconfig, context or files",
                    module.resource.origin
                );
            }
        }
        // The order of `-m` must not show in any output.
        set.modules.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(set)
    }

    /// The same modules, which only decide.
    pub fn shadowed(&self) -> Vec<Arc<Module>> {
        self.modules.iter().map(|module| Arc::new(Module { shadow: true, ..Module::clone(module) })).collect()
    }
}
