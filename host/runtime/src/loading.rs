//! Makes a module ready while the old one goes on running.
//!
//! A load fetches, compiles and describes the module, and asks the cluster whether the host may
//! list what the module reads. Only a module that passes each step takes the old one's place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;
use tokio::sync::Semaphore;
use trimtab_api::{Mode, Spec, Status};
use trimtab_engine::{Module, Place, SpecVersion};
use trimtab_kube::{Clusters, Target};
use trimtab_loader::{Loaded, Loader, Resource, Ungranted};
use trimtab_model::{Object, text};

use crate::config::Config;
use crate::connect::target_of;
use crate::finalizers::{self, Finalizers};
use crate::first_decisions;
use crate::leftovers::{self, Past};
use crate::policy::Policy;
use crate::sources::Sources;

/// How many modules are compiled and described at once. Each needs a place in the sandbox's pool.
pub const MAX_LOADS: usize = 2;

/// The module that should run under some name.
#[derive(Clone)]
pub enum Desired {
    /// The program that runs the host has loaded it.
    Given(Box<Loaded>),
    /// It is a ReconcileModule in the cluster.
    Resource(Object),
}

/// A module that is ready to run.
#[derive(Clone)]
pub struct Runnable {
    pub loaded: Loaded,
    pub module: Arc<Module>,
    /// The connections and kinds that it needs.
    pub clusters: Clusters,
    /// The spec as the cluster has it. A given module has null.
    pub spec: Value,
    /// Where it, or an earlier version of it, can have children.
    pub child_places: BTreeSet<Place>,
}

impl Runnable {
    /// What is likely to be a mistake, although it runs.
    pub fn warnings(&self) -> Vec<String> {
        self.module.manifest.unknown_fields(self.clusters.catalog())
    }

    /// A canary has none of its own. Those that it puts on are its stable module's.
    pub fn finalizers(&self) -> Option<Finalizers> {
        if self.module.canary().is_some() {
            return None;
        }
        let on_removal = self.loaded.spec().on_removal;
        Finalizers::of(&self.module, on_removal, self.clusters.catalog())
    }
}

/// Why a module cannot run.
pub struct LoadError {
    /// The reason for its Ready condition.
    pub reason: &'static str,
    pub source: anyhow::Error,
}

/// How a load ended.
pub enum LoadResult {
    Ready(Runnable),
    Failed {
        error: LoadError,
        /// If nothing runs under its name, the module of the last spec that did load.
        fallback: Option<Runnable>,
    },
}

/// Names the step that an error belongs to.
trait AtStep<T> {
    fn at_step(self, reason: &'static str) -> Result<T, LoadError>;
}

impl<T, E: Into<anyhow::Error>> AtStep<T> for Result<T, E> {
    fn at_step(self, reason: &'static str) -> Result<T, LoadError> {
        self.map_err(|error| LoadError {
            reason,
            source: error.into(),
        })
    }
}

/// Makes modules ready to run. All the loads of one host share it, and may be under way at once.
pub struct Preparer {
    loader: Loader,
    clusters: Clusters,
    own_cluster: Target,
    host_namespace: String,
    /// The one namespace that modules are kept to.
    namespace: Option<String>,
    policy: Policy,
    sandbox_slots: Semaphore,
}

impl Preparer {
    pub fn new(
        config: &Config,
        loader: Loader,
        clusters: Clusters,
        host_namespace: String,
    ) -> Self {
        Self {
            loader,
            clusters,
            own_cluster: config.cluster.clone(),
            host_namespace,
            namespace: config.namespace.clone(),
            policy: config.policy.clone(),
            sandbox_slots: Semaphore::new(MAX_LOADS),
        }
    }

    /// Makes `desired` ready to take the place of `running`.
    ///
    /// If the two are the same, the cluster is not asked again unless `running` has been `interrupted`. Its canaries
    /// can have children in the places `lent`.
    pub async fn load(
        &self,
        desired: Desired,
        running: Option<Runnable>,
        interrupted: bool,
        lent: BTreeSet<Place>,
    ) -> LoadResult {
        let mut past = Past {
            lent,
            ..Past::default()
        };
        if let Some(running) = &running {
            past.places.clone_from(&running.child_places);
            past.finalizers = running.finalizers();
        }
        let result = match &desired {
            Desired::Given(loaded) => {
                let version =
                    first_decisions::version_of(loaded, &Status::default(), running.as_ref());
                self.prepare(Loaded::clone(loaded), Value::Null, version, &past)
                    .await
            }
            Desired::Resource(resource) => {
                let spec = resource.value()["spec"].take();
                self.load_spec(resource, spec, running.as_ref(), interrupted, past)
                    .await
            }
        };
        match result {
            Ok(runnable) => LoadResult::Ready(runnable),
            Err(error) => {
                let fallback = match (&desired, &running) {
                    (Desired::Resource(resource), None) => self.load_last_spec(resource).await,
                    _ => None,
                };
                LoadResult::Failed { error, fallback }
            }
        }
    }

    /// A host that restarts under a broken spec runs what it ran before.
    async fn load_last_spec(&self, resource: &Object) -> Option<Runnable> {
        let value = resource.value();
        let last = Status::of(&value).running_spec;
        if !last.is_object() || last == value["spec"] {
            return None;
        }
        let runnable = self.load_spec(resource, last, None, false, Past::default());
        runnable.await.ok()
    }

    async fn load_spec(
        &self,
        object: &Object,
        spec: Value,
        running: Option<&Runnable>,
        interrupted: bool,
        mut past: Past,
    ) -> Result<Runnable, LoadError> {
        let mut value = object.value();
        let status = Status::of(&value);
        let recorded = status.finalizer.clone().map(Finalizers::from_status);
        value["spec"] = spec.clone();

        let resource = Resource::read(value, "its spec", Path::new("")).at_step("InvalidSpec")?;
        let loaded = self.compile(resource).await?;
        if let Some(running) = running
            && !interrupted
            && running.loaded.is_same(&loaded)
        {
            return Ok(running.clone());
        }
        let version = first_decisions::version_of(&loaded, &status, running);
        past.places
            .extend(leftovers::places_in_status(&status.child_kinds));
        past.finalizers = recorded.clone().or(past.finalizers);
        let runnable = self.prepare(loaded, spec, version, &past).await?;

        let finalizers = runnable.finalizers();
        if let Some(recorded) = &recorded
            && Some(recorded) != finalizers.as_ref()
            && let Some(recorded) = recorded.without_mutations()
        {
            check_nothing_is_stranded(&recorded, &runnable)
                .await
                .at_step("WouldStrand")?;
        }
        // This comes before the module can put its own finalizer on anything.
        if finalizers.is_some() && runnable.loaded.spec().mode == Mode::Enforce {
            finalizers::protect(&runnable.clusters, object)
                .await
                .at_step("LoadFailed")?;
        }
        Ok(runnable)
    }

    /// Fetches and compiles the component, if the host's policy allows the spec.
    async fn compile(&self, mut resource: Resource) -> Result<Loaded, LoadError> {
        resource.origin = resource.spec.source.clone();
        self.policy
            .apply(&mut resource.spec)
            .at_step("NotAllowed")?;

        let sources = Sources {
            loader: &self.loader,
            clusters: &self.clusters,
            host_namespace: &self.host_namespace,
        };
        let bytes = sources.fetch(&mut resource).await.at_step("FetchFailed")?;

        let loader = self.loader.clone();
        let compile = move || loader.compile(resource, bytes);
        let mut loaded = self.in_sandbox(compile).await.at_step("LoadFailed")?;
        loaded.demand_grants();
        Ok(loaded)
    }

    /// Asks a module for its manifest, and the clusters for the kinds in it.
    async fn prepare(
        &self,
        loaded: Loaded,
        spec: Value,
        version: Option<SpecVersion>,
        past: &Past,
    ) -> Result<Runnable, LoadError> {
        let mut module = self.describe(loaded.clone()).await?;
        module.spec_version = version;
        let mut clusters = self.connect(loaded.spec()).await?;
        let child_places = past.hand_to(&mut module, &mut clusters).await;

        clusters
            .discover_for(&[Arc::new(module.clone())])
            .await
            .at_step("KindUnavailable")?;
        let manifest = &mut module.manifest;
        manifest.unserved = manifest.absent_kinds(clusters.catalog()).cloned().collect();
        let module = Arc::new(module);
        let modules = std::slice::from_ref(&module);

        // Watches are shared, so one that is forbidden would stop other modules too.
        let watches = clusters.watches_for(modules);
        for watch in &watches {
            clusters
                .check_watchable(&watch.kind)
                .at_step("KindUnavailable")?;
        }
        let lists = watches.iter().map(|watch| clusters.try_list(watch));
        futures::future::try_join_all(lists)
            .await
            .at_step("CannotList")?;

        Ok(Runnable {
            loaded,
            module,
            clusters,
            spec,
            child_places,
        })
    }

    async fn describe(&self, loaded: Loaded) -> Result<Module, LoadError> {
        let namespace = self.namespace.clone();
        let describe = move || loaded.describe(namespace.as_deref());
        match self.in_sandbox(describe).await {
            Err(error) if error.is::<Ungranted>() => Err(error).at_step("NotGranted"),
            result => result.at_step("LoadFailed"),
        }
    }

    /// The host's connections, and those to the other clusters that `spec` names.
    async fn connect(&self, spec: &Spec) -> Result<Clusters, LoadError> {
        let mut targets = BTreeMap::new();
        for (name, cluster) in &spec.clusters {
            if let Some(target) = target_of(cluster, &self.own_cluster) {
                targets.insert(name.clone(), target);
            }
        }
        let others = Clusters::connect(&targets)
            .await
            .at_step("ClusterUnavailable")?;

        let mut clusters = self.clusters.clone();
        clusters.extend(&others);
        if let Some(name) = spec.clusters.keys().find(|name| !clusters.has(name)) {
            let error = anyhow!("spec.clusters.{name} needs a kubeconfig or a context");
            return Err(error).at_step("InvalidSpec");
        }
        Ok(clusters)
    }

    async fn in_sandbox<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _slot = self.sandbox_slots.acquire().await?;
        tokio::task::spawn_blocking(work).await?
    }
}

/// Refuses a module that would not take off the finalizers that the one before it put on.
async fn check_nothing_is_stranded(old: &Finalizers, new: &Runnable) -> Result<()> {
    let mut stranded = old.list_held(&new.clusters).await?;
    if new.module.canary().is_none() {
        stranded.retain(|object| !old.are_handled_by(&new.module.manifest, object));
    }
    let Some(first) = stranded.first() else {
        return Ok(());
    };
    bail!(
        "{}, such as {}, would keep {} with nothing to remove it; \
         delete this module first, with spec.onRemoval set to cleanUp or release",
        text::count(stranded.len(), "object"),
        first.key(),
        old.on(first).join(" and ")
    )
}
