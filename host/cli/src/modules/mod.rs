//! From `-m` and `--set` to modules that the engine can run.

mod config;
mod grants;
pub mod observations;
pub mod registry;
mod resource;
mod schema;
mod source;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use config::set;
pub use grants::Ungranted;
pub use resource::{Resource, probe_targets};
pub use schema::Schema;
use serde_json::Value;
pub use source::{bytes, resources};
pub use trimtab_api::{API_VERSION, ClusterSpec, ClusterType, Mode, OnRemoval, Spec};
use trimtab_engine::{Limits, Module};
use trimtab_model::{names, text};
use trimtab_sandbox::{Component, Info, LoadError, Sandbox};

use crate::args;
use crate::progress::Spinner;

/// A module that is compiled and has its config, which has not been checked yet.
#[derive(Clone)]
pub struct Loaded {
    pub name: String,
    pub info: Info,
    pub component: Arc<Component>,
    /// `sha256:` and the digest of its bytes.
    pub digest: String,
    pub bytes: Arc<Cow<'static, [u8]>>,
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
pub fn cache_directory() -> Option<PathBuf> {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let shared = || {
        Some(
            variable("XDG_CACHE_HOME")
                .or(variable("HOME").map(|home| home.join(".cache")))?
                .join("trimtab"),
        )
    };
    std::path::absolute(variable("TRIMTAB_CACHE_DIR").or_else(shared)?).ok()
}

/// The arguments for `-m` that an environment variable lists.
pub fn listed_in(variable: &str) -> Vec<String> {
    let list = std::env::var(variable).unwrap_or_default();
    list.split([',', '\n'])
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .map(String::from)
        .collect()
}

/// Compiles the modules that `args` name, and gives each its config.
pub fn load(args: &args::Modules) -> Result<Vec<Loaded>> {
    let arguments = if args.modules.is_empty() {
        listed_in("TRIMTAB_MODULES")
    } else {
        args.modules.clone()
    };
    ensure!(
        !arguments.is_empty(),
        "give a module with -m or TRIMTAB_MODULES: a ReconcileModule file, a .wasm file, or one of {}",
        source::bundled_names()
    );
    let mut all = compile(&arguments)?;
    set_all(&mut all, "--set", &args.settings)?;
    Ok(all)
}

/// Compiles what each argument of `-m` names.
pub fn compile(arguments: &[String]) -> Result<Vec<Loaded>> {
    let resources = arguments
        .iter()
        .map(|argument| resources(argument, Path::new("")));
    let all = resources
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .map(Loaded::new)
        .collect::<Result<Vec<_>>>()?;
    check_names(&all)?;
    Ok(all)
}

/// The module of an argument that must name just one.
pub fn one(mut resources: Vec<Resource>) -> Result<Resource> {
    ensure!(
        resources.len() == 1,
        "{}: one module is needed here, and the file has several",
        resources[0].origin
    );
    Ok(resources.remove(0))
}

/// Two modules with one name would share a field manager, and remove each other's fields.
pub fn check_names(all: &[Loaded]) -> Result<()> {
    let mut names = BTreeSet::new();
    match all.iter().find(|module| !names.insert(&module.name)) {
        Some(twin) => bail!(
            "two modules are named {}; give each its own ReconcileModule",
            twin.name
        ),
        None => Ok(()),
    }
}

/// Carries out each `KEY=VALUE` that `flag` gave.
pub fn set_all(modules: &mut [Loaded], flag: &str, settings: &[String]) -> Result<()> {
    settings.iter().try_for_each(|setting| {
        let set = setting.split_once('=').context("write KEY=VALUE");
        set.and_then(|(key, text)| config::set(modules, key, |field| field.typed(text)))
            .with_context(|| format!("{flag} {setting}"))
    })
}

/// The process has one compiler and one pool of instances.
fn sandbox() -> Result<&'static Sandbox> {
    static SANDBOX: LazyLock<Result<Sandbox, LoadError>> =
        // wasmtime deletes whatever it does not know in its folder, so it gets one to itself.
        LazyLock::new(|| {
            Sandbox::new(
                cache_directory()
                    .map(|folder| folder.join("compiled"))
                    .as_deref(),
            )
        });
    SANDBOX.as_ref().map_err(|error| anyhow!("{error}"))
}

impl Loaded {
    /// Fetches and compiles a module, and gives it its config.
    pub fn new(resource: Resource) -> Result<Self> {
        let bytes = source::bytes(&resource).with_context(|| resource.origin.clone())?;
        Self::from_bytes(resource, bytes)
    }

    pub fn from_bytes(resource: Resource, bytes: Cow<'static, [u8]>) -> Result<Self> {
        let origin = resource.origin.clone();
        Self::compile(resource, bytes).context(origin)
    }

    fn compile(resource: Resource, bytes: Cow<'static, [u8]>) -> Result<Self> {
        let (limits, _spinner) = (
            resource::limits(&resource.spec)?,
            Spinner::new(&format!("compiling {}", resource.spec.source)),
        );
        let called = |error| match resource.name {
            Some(_) => anyhow!("{}: {error}", resource.spec.source),
            None => anyhow!("{error}"),
        };
        let component = sandbox()?.load(&bytes).map_err(called)?;
        let info = component.info(limits).map_err(called)?;
        let name = resource
            .name
            .clone()
            .unwrap_or_else(|| info.name.replace('_', "-").to_lowercase());
        // A field manager has at most 128 characters.
        ensure!(
            names::is_subdomain(&name) && name.len() <= 120,
            "the name `{name}` must be a lowercase DNS name of at most 120 characters"
        );
        let config = config::from_resource(&resource, Schema::new(&info.config_schema))?;
        let digest = format!("sha256:{}", text::digest(&bytes));
        Ok(Self {
            name,
            info,
            component: Arc::new(component),
            digest,
            bytes: Arc::new(bytes),
            config,
            limits,
            resource,
        })
    }

    /// The module that `resource` names, in this one's place: under its name, and if it is a bare
    /// component with its settings, and with its config too where that fits.
    pub fn replaced_by(&self, resource: Resource) -> Result<Self> {
        if resource.name.is_some() {
            return Ok(Self {
                name: self.name.clone(),
                ..Self::new(resource)?
            });
        }
        let (source, config, config_from_env) = (
            resource.spec.source.clone(),
            Default::default(),
            Default::default(),
        );
        let spec = Spec {
            source,
            config,
            config_from_env,
            ..self.resource.spec.clone()
        };
        let mut new = Self {
            name: self.name.clone(),
            ..Self::new(Resource { spec, ..resource })?
        };
        if new.info.name == self.info.name
            || Schema::new(&new.info.config_schema)
                .check(&self.config, "config")
                .is_ok()
        {
            new.config = self.config.clone();
        }
        Ok(new)
    }

    /// Whether it would run just as `other` does.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.digest, &self.config, &self.resource.written)
            == (&other.digest, &other.config, &other.resource.written)
    }

    /// The file that its component was read from, if it was.
    pub fn file(&self) -> Option<PathBuf> {
        Some(self.resource.folder.join(&self.spec().source)).filter(|path| path.is_file())
    }

    /// Has a ReconcileModule whose component comes from outside the host give it only what it grants.
    pub fn demand_grants(&mut self) {
        if self.resource.name.is_some() && self.spec().source.contains("://") {
            self.resource.spec.grants.get_or_insert_default();
        }
    }

    /// The same component under other settings, which saves compiling it again.
    pub fn reconfigured(&self, resource: Resource) -> Result<Self> {
        let settings = || {
            Ok::<_, anyhow::Error>((
                config::from_resource(&resource, Schema::new(&self.info.config_schema))?,
                resource::limits(&resource.spec)?,
            ))
        };
        let (config, limits) = settings().with_context(|| resource.origin.clone())?;
        Ok(Self {
            config,
            limits,
            resource,
            ..self.clone()
        })
    }

    pub fn spec(&self) -> &Spec {
        &self.resource.spec
    }

    /// Whether the user gave it nothing but its source.
    pub fn is_bare(&self) -> bool {
        self.resource.name.is_none()
            && self
                .config
                .as_object()
                .is_some_and(|config| config.is_empty())
    }

    /// Checks the config, asks for the manifest, and narrows that by the user's settings.
    pub fn describe(&self, namespace: Option<&str>) -> Result<Module> {
        self.try_describe(namespace)
            .with_context(|| self.resource.origin.clone())
    }

    fn try_describe(&self, namespace: Option<&str>) -> Result<Module> {
        let spec = &self.resource.spec;
        Schema::new(&self.info.config_schema).check(&self.config, "config")?;
        let config = self.config.to_string();
        let writes_as = spec.replaces.as_ref().unwrap_or(&self.name);
        let mut manifest = self.component.describe(writes_as, &config, self.limits)?;
        if let Some(kind) = manifest
            .scopes()
            .map(|scope| &scope.kind)
            .find(|kind| !kind.cluster.is_empty() && !spec.clusters.contains_key(&*kind.cluster))
        {
            bail!("the module uses {kind}, and spec.clusters does not name that cluster");
        }
        manifest.select(&resource::selector(spec)?);
        let own = [
            spec.namespaces.clone(),
            Vec::from_iter(namespace.map(String::from)),
        ]
        .map(|list| ("", list));
        let others = spec
            .clusters
            .iter()
            .map(|(name, cluster)| (name.as_str(), Vec::from_iter(cluster.namespace.clone())));
        for (cluster, namespaces) in own
            .into_iter()
            .chain(others)
            .filter(|(_, namespaces)| !namespaces.is_empty())
        {
            if let Some(bad) = namespaces
                .iter()
                .find(|namespace| !names::is_dns_label(namespace))
            {
                bail!("`{bad}` is not a valid namespace");
            }
            manifest.confine(
                cluster,
                &namespaces
                    .into_iter()
                    .map(Arc::from)
                    .collect::<BTreeSet<_>>(),
            );
        }
        if let Some(given) = &spec.grants {
            grants::check(&manifest, given)?;
        }
        Ok(Module {
            config: config.into(),
            clusters: spec
                .clusters
                .iter()
                .map(|(name, cluster)| (name.clone(), cluster.namespace.clone()))
                .collect(),
            source: spec.source.as_str().into(),
            digest: self.digest.as_str().into(),
            writes_as: writes_as.as_str().into(),
            probe_targets: probe_targets(spec)?,
            shadow: spec.mode == Mode::Shadow,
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
        let mut set = Self {
            modules: Vec::new(),
            clusters: BTreeMap::new(),
            namespace: namespace.map(String::from),
        };
        for module in loaded {
            set.modules.push(Arc::new(module.describe(namespace)?));
            for (name, cluster) in &module.resource.spec.clusters {
                let known = set
                    .clusters
                    .entry(name.clone())
                    .or_insert_with(|| cluster.clone());
                ensure!(
                    known.is_same_cluster(cluster),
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
        self.modules
            .iter()
            .map(|module| {
                Arc::new(Module {
                    shadow: true,
                    ..Module::clone(module)
                })
            })
            .collect()
    }
}
