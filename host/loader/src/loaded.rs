//! A compiled module with its config, and the step from there to the engine's module.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use trimtab_api::{API_VERSION, ReconcileModule, Spec};
use trimtab_engine::{Limits, Manifest, Module, split_module_name};
use trimtab_model::schema::Catalog;
use trimtab_model::{names, text};
use trimtab_sandbox::{Component, Info};

use crate::resource::Resource;
use crate::schema::Schema;
use crate::source::BUILTIN;
use crate::team::Team;
use crate::{admission, blank, grants, locate, spec};

/// A module that is compiled and has its config, which has not been checked yet.
#[derive(Clone)]
pub struct Loaded {
    /// The name that it runs under: its resource's, or else the component's own. A team's has its namespace in front.
    pub name: String,
    /// What the component says about itself.
    pub info: Arc<Info>,
    /// The compiled code, which all modules with this `digest` share.
    pub component: Arc<Component>,
    /// `sha256:` and the digest of `bytes`.
    pub digest: String,
    /// The component as it was fetched, for journals and registries.
    pub bytes: Arc<Cow<'static, [u8]>>,
    /// The resource's config, with the environment's values and any later settings.
    pub config: Value,
    /// What one decision may use.
    pub limits: Limits,
    pub(crate) resource: Resource,
}

impl Loaded {
    /// The spec that it was loaded from.
    pub fn spec(&self) -> &Spec {
        &self.resource.spec
    }

    /// Its namespace and its account, if it is a NamespacedReconcileModule.
    pub fn team(&self) -> Option<&Team> {
        self.resource.team.as_ref()
    }

    /// Whether `name` is the one that it runs under, or its resource's.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || split_module_name(&self.name).1 == name
    }

    /// The `grants` that a host would demand of `module`, which it describes, if its spec has none.
    pub fn missing_grants(&self, module: &Module) -> Option<Value> {
        let spec = self.spec();
        let is_demanded = !spec.source.starts_with(BUILTIN) && spec.grants.is_none();
        is_demanded.then(|| grants::needed(&module.manifest, self.team().is_some()))
    }

    /// Its resource as a cluster is to have it, with the grants that `module` needs.
    pub fn to_resource(&self, module: &Module) -> Value {
        let (namespace, name) = split_module_name(&self.name);
        let mut metadata = self.resource.metadata.clone();
        metadata["name"] = name.into();
        if !namespace.is_empty() {
            metadata["namespace"] = namespace.into();
        }
        let mut spec = self.resource.written.clone();
        spec["source"] = self.spec().source.clone().into();
        // A variable's value is not for a file.
        if self.spec().config_from_env.is_empty() && self.config != json!({}) {
            spec["config"] = self.config.clone();
        }
        if let Some(grants) = self.missing_grants(module) {
            spec["grants"] = grants;
        }
        json!({
            "apiVersion": API_VERSION,
            "kind": ReconcileModule::kind_in(namespace).name,
            "metadata": metadata,
            "spec": spec,
        })
    }

    /// Whether it would run just as `other` does.
    pub fn is_same(&self, other: &Self) -> bool {
        self.digest == other.digest
            && self.config == other.config
            && self.resource.written == other.resource.written
    }

    /// A digest of what the user has given it to do: its spec, and a component that is not bundled.
    pub fn spec_digest(&self) -> String {
        let mut spec = self.resource.written.clone();
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|key, _| !["suspend", "onRemoval", "pullSecret"].contains(&key.as_str()));
        }
        let is_bundled = self.spec().source.starts_with(BUILTIN);
        let component = if is_bundled { "" } else { &self.digest };
        format!("sha256:{}", text::digest(format!("{spec}{component}")))
    }

    /// Whether the user gave it nothing but its source.
    pub fn is_bare(&self) -> bool {
        let has_no_config = self.config.as_object().is_some_and(|keys| keys.is_empty());
        self.resource.name.is_none() && has_no_config
    }

    /// The file that its component was read from, if the source is one.
    pub fn file(&self) -> Option<PathBuf> {
        let path = self.resource.folder.join(&self.spec().source);
        path.is_file().then_some(path)
    }

    /// Makes a missing `grants` mean that nothing is granted, if the module is a ReconcileModule
    /// whose component comes from a registry or a ConfigMap.
    pub fn demand_grants(&mut self) {
        if self.resource.name.is_some() && self.spec().source.contains("://") {
            self.resource.spec.grants.get_or_insert_default();
        }
    }

    pub(crate) fn check_config(&self, config: &Value) -> Result<()> {
        Schema::new(&self.info.config_schema).check(config, "config")
    }

    fn refuse_blank_keys(&self) -> Result<()> {
        if self.resource.is_recorded {
            return Ok(());
        }
        let mut config = self.config.clone();
        blank::restore_nulls(&mut config, &self.resource.written["config"]);
        blank::check_config(&config, Schema::new(&self.info.config_schema))
    }

    /// Checks the config, asks the component for its manifest, and narrows that by the spec and by
    /// `namespace`.
    pub fn describe(&self, namespace: Option<&str>) -> Result<Module> {
        self.try_describe(namespace).map_err(|error| {
            let origin = locate::origin(&self.resource, &error);
            error.context(origin)
        })
    }

    fn try_describe(&self, namespace: Option<&str>) -> Result<Module> {
        let spec = self.spec();
        self.refuse_blank_keys()?;
        self.check_config(&self.config)?;
        let config = self.config.to_string();
        let writes_as = spec.replaces.as_ref().unwrap_or(&self.name);

        let mut manifest = self.component.describe(writes_as, &config, self.limits)?;
        if let Some(team) = self.team() {
            let own = &team.namespace;
            ensure!(
                namespace.is_none_or(|given| given == own),
                "it is in the namespace {own}, and -n names another"
            );
            team.check_manifest(&manifest, &Catalog::default())?;
            // It can have no remote child, so its resource needs no finalizer for those.
            if let Some(children) = &mut manifest.children {
                children.other_namespaces = false;
            }
        }
        narrow(&mut manifest, spec, namespace)?;
        if let Some(children) = &mut manifest.children {
            children.adopts = spec.adopt;
        }
        if let Some(granted) = &spec.grants {
            grants::add_named_objects(&mut manifest, granted);
            grants::check(&manifest, granted)?;
        }

        // A journal's exceptions may be replayed with another module.
        if !self.resource.is_recorded {
            admission::check(spec, &manifest)?;
        }

        let logic = self.component.logic(&config)?;
        let mut module = Module::new(&self.name, logic, manifest, self.limits);
        module.config = config.into();
        module.source = spec.source.as_str().into();
        module.digest = self.digest.as_str().into();
        module.probe_targets = spec::probe_targets(spec)?;
        module.mode = spec::mode(spec)?;
        module.admission = admission::admission(spec)?;
        module.exceptions = admission::exceptions(spec)?;
        module.delete_budget = spec::delete_budget(spec)?;
        for (name, cluster) in &spec.clusters {
            module
                .clusters
                .insert(name.clone(), cluster.namespace.clone());
        }
        Ok(module)
    }
}

/// Keeps a manifest to the spec's selector and namespaces, and to the host's own `namespace`.
fn narrow(manifest: &mut Manifest, spec: &Spec, namespace: Option<&str>) -> Result<()> {
    for scope in manifest.scopes() {
        let kind = &scope.kind;
        ensure!(
            kind.cluster.is_empty() || spec.clusters.contains_key(&*kind.cluster),
            "the module uses {kind}, and spec.clusters does not name that cluster"
        );
    }
    manifest.select(&spec::selector(spec)?);
    confine(manifest, "", spec.namespaces.iter().map(String::as_str))?;
    confine(manifest, "", namespace)?;
    for (name, cluster) in &spec.clusters {
        confine(manifest, name, cluster.namespace.as_deref())?;
    }
    Ok(())
}

/// Keeps a manifest to some namespaces of one cluster. With none it stays as it is.
fn confine<'a>(
    manifest: &mut Manifest,
    cluster: &str,
    namespaces: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let mut allowed = BTreeSet::new();
    for namespace in namespaces {
        ensure!(
            names::is_dns_label(namespace),
            "`{namespace}` is not a valid namespace"
        );
        allowed.insert(Arc::from(namespace));
    }
    if !allowed.is_empty() {
        manifest.confine(cluster, &allowed);
    }
    Ok(())
}
