//! Makes a module ready while the old one goes on running.
//!
//! A load fetches, compiles and describes the module, and asks the cluster whether the host may
//! list what the module reads. Only a module that passes each step takes the old one's place.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;
use tokio::sync::Semaphore;
use trimtab_api::{Mode, Spec, Status};
use trimtab_engine::{Access, Module, SpecVersion};
use trimtab_kube::{Clusters, Target, Turn, Turns};
use trimtab_loader::{Loaded, Loader, OutsideNamespace, Resource, Source, Team, Ungranted};
use trimtab_model::{Object, text};

use crate::config::Config;
use crate::connect::target_of;
use crate::finalizers::{self, Finalizers};
use crate::first_decisions;
use crate::leftovers::{self, Past};
use crate::policy::Policy;
use crate::rights::{self, Lack, Needs};
use crate::runnable::{Desired, LoadError, LoadResult, Order, Runnable};
use crate::sources::Sources;
use crate::teams::one_core;

/// How many modules are compiled and described at once. Each needs a place in the sandbox's pool.
pub const MAX_LOADS: usize = 2;
/// Each watch is a connection to the server.
const MAX_TEAM_WATCHES: usize = 64;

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
#[derive(Clone)]
pub struct Preparer {
    loader: Loader,
    /// The modules' connection.
    clusters: Clusters,
    /// The host's, for the modules' own resources.
    own: Arc<Clusters>,
    own_cluster: Target,
    host_namespace: String,
    /// The team whose modules it loads, with its turns.
    team: Option<(Team, Turns)>,
    /// The one namespace that modules are kept to.
    namespace: Option<String>,
    policy: Policy,
    sandbox_slots: Arc<Semaphore>,
}

impl Preparer {
    pub fn new(
        config: &Config,
        loader: Loader,
        clusters: Clusters,
        own: Arc<Clusters>,
        host_namespace: String,
        team: Option<(Team, Turns)>,
    ) -> Self {
        Self {
            loader,
            clusters,
            own,
            own_cluster: config.cluster.clone(),
            host_namespace,
            team,
            namespace: config.namespace.clone(),
            policy: config.policy.clone(),
            sandbox_slots: Arc::new(Semaphore::new(MAX_LOADS)),
        }
    }

    /// Makes a module ready to take the place of the one that runs. None if the order was overtaken while it waited.
    pub async fn load(&self, order: Order) -> Option<LoadResult> {
        let Order {
            desired,
            running,
            interrupted,
            lent,
            traces,
            token,
        } = order;
        let mut turn = match &self.team {
            Some((_, turns)) => Some(turns.wait().await),
            None => None,
        };
        token.upgrade()?;

        let mut past = Past {
            lent,
            traces,
            ..Past::default()
        };
        if let Some(running) = &running {
            past.places.clone_from(&running.child_places);
            past.finalizers = running.finalizers();
            past.former_mutations
                .clone_from(&running.left_behind.mutations);
        }
        let other = self.for_other_account(&desired);
        let preparer = other.as_ref().unwrap_or(self);
        let result = match &desired {
            Desired::Given(loaded) => {
                let version =
                    first_decisions::version_of(loaded, &Status::default(), running.as_ref());
                self.prepare(Loaded::clone(loaded), Value::Null, version, &past)
                    .await
            }
            Desired::Resource(resource) => {
                let spec = resource.value()["spec"].take();
                let running = running.as_ref().filter(|_| other.is_none());
                preparer
                    .load_spec(resource, spec, running, interrupted, past, &mut turn)
                    .await
            }
        };
        let error = match result {
            Ok(runnable) if other.is_some() => return Some(LoadResult::Moves(runnable.spec)),
            Ok(runnable) => return Some(LoadResult::Ready(runnable)),
            Err(error) => preparer.blame_impersonation(error).await,
        };
        let fallback = match (&desired, &running) {
            (Desired::Resource(resource), None) => self.load_last_spec(resource, &mut turn).await,
            _ => None,
        };
        Some(LoadResult::Failed { error, fallback })
    }

    /// With this a spec that names another account is tried, while the old one goes on under this.
    fn for_other_account(&self, desired: &Desired) -> Option<Self> {
        let (Desired::Resource(resource), Some((own, turns))) = (desired, &self.team) else {
            return None;
        };
        let team = Team::of(&resource.value()).ok()??;
        if team.service_account == own.service_account {
            return None;
        }
        Some(Self {
            clusters: self.clusters.as_other_account(&team.service_account)?,
            team: Some((team, turns.clone())),
            ..self.clone()
        })
    }

    /// If the host may not act as a team's account, that is the cause, whichever step has met it first.
    async fn blame_impersonation(&self, error: LoadError) -> LoadError {
        if let Some((team, _)) = &self.team
            && matches!(
                error.reason,
                "FetchFailed" | "KindUnavailable" | "CannotList"
            )
            && let Ok(Some(lack)) = Lack::of_impersonation(team, &self.host_name(), &self.own).await
        {
            return LoadError::from(lack);
        }
        error
    }

    /// A host that restarts under a broken spec runs what it ran before.
    async fn load_last_spec(&self, resource: &Object, turn: &mut Option<Turn>) -> Option<Runnable> {
        let value = resource.value();
        let last = Status::of(&value).running_spec;
        if !last.is_object() || last == value["spec"] {
            return None;
        }
        let runnable = self.load_spec(resource, last, None, false, Past::default(), turn);
        runnable.await.ok()
    }

    async fn load_spec(
        &self,
        object: &Object,
        spec: Value,
        running: Option<&Runnable>,
        interrupted: bool,
        mut past: Past,
        turn: &mut Option<Turn>,
    ) -> Result<Runnable, LoadError> {
        let mut value = object.value();
        let status = Status::of(&value);
        let recorded = status.finalizer.clone().map(Finalizers::from_status);
        value["spec"] = spec.clone();

        let resource = Resource::read(value, "its spec", Path::new("")).at_step("InvalidSpec")?;
        let loaded = self.compile(resource, turn).await?;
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
        let former = status.former_mutations.clone().map(Finalizers::from_status);
        past.former_mutations = past.former_mutations.or(former);
        let mut runnable = self.prepare(loaded, spec, version, &past).await?;

        // A server that cannot tell is no reason to hold a module back. The next review asks again.
        let review = runnable.needs.review(&self.own, &self.clusters).await;
        runnable.lack = review.unwrap_or_default();
        // A spec that has run goes on with what it may still do, also after a restart.
        let is_new = runnable.spec != status.running_spec
            || running.is_some_and(|old| !old.loaded.is_same(&runnable.loaded));
        if let Some(lack) = runnable.lack.clone().filter(|_| is_new) {
            return Err(lack.into());
        }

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
            finalizers::protect(&self.own, object)
                .await
                .at_step("LoadFailed")?;
        }
        Ok(runnable)
    }

    /// Fetches and compiles the component, if the host's policy allows the spec.
    async fn compile(
        &self,
        mut resource: Resource,
        turn: &mut Option<Turn>,
    ) -> Result<Loaded, LoadError> {
        resource.origin = resource.spec.source.clone();
        let spec = &mut resource.spec;
        if let Some(team) = &resource.team {
            team.check_spec(spec).at_step("NotAllowed")?;
            self.policy.apply_to_team(spec).at_step("NotAllowed")?;
        }
        self.policy.apply(spec).at_step("NotAllowed")?;

        let sources = Sources {
            loader: &self.loader,
            clusters: &self.clusters,
            namespace: self
                .team
                .as_ref()
                .map_or(&self.host_namespace, |(team, _)| &team.namespace),
        };
        let bytes = sources.fetch(&mut resource).await.at_step("FetchFailed")?;
        if let Some(turn) = turn {
            self.check_size(&resource.spec, bytes.len())
                .at_step("NotAllowed")?;
            // Not before now, so that a slow registry holds up only its own team.
            turn.take_place().await;
        }

        let loader = self.loader.clone();
        let compile = move || loader.compile(resource, bytes);
        let mut loaded = self.in_sandbox(compile).await.at_step("LoadFailed")?;
        loaded.demand_grants();
        Ok(loaded)
    }

    fn check_size(&self, spec: &Spec, size: usize) -> Result<()> {
        let limit = self.policy.team_limits.component_bytes();
        ensure!(
            size <= limit || matches!(Source::parse(&spec.source), Source::Builtin(_)),
            "its component has {size} bytes, and the host's --team-limit componentSize is {limit}"
        );
        Ok(())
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
        // What only an earlier version needs never stops a module.
        let own_part = module.clone();
        let mut clusters = self.connect(loaded.spec()).await?;
        let left_behind = past.hand_to(&mut module, &mut clusters).await;
        let child_places = &module.child_places() | &left_behind.children;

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
        if let Some(team) = loaded.team() {
            check_team(team, &module, watches.len(), &clusters).at_step("NotAllowed")?;
        }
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
            needs: Arc::new(self.needs_of(own_part, &clusters)),
            lack: None,
            loaded,
            module,
            clusters,
            spec,
            child_places,
            left_behind,
        })
    }

    fn host_name(&self) -> String {
        format!("the host in {}", self.host_namespace)
    }

    fn needs_of(&self, mut module: Module, clusters: &Clusters) -> Needs {
        // A kind that the server lacks has no resource to ask about.
        let is_served = |access: &Access| clusters.knows(&access.scope.kind);
        module.manifest.reconciles.retain(is_served);
        module.manifest.access.retain(is_served);
        let module = Arc::new(module);

        let mut writes = rights::to_write(&module, clusters.catalog());
        writes.extend(rights::to_admit(&module, &self.host_namespace));
        Needs {
            of_host: rights::to_report_on(&module.name),
            reads: rights::to_read(&module, clusters.catalog()),
            writes,
            host: self.host_name(),
            team: self.team.as_ref().map(|(team, _)| team.clone()),
        }
    }

    async fn describe(&self, loaded: Loaded) -> Result<Module, LoadError> {
        let namespace = self.namespace.clone();
        let describe = move || loaded.describe(namespace.as_deref());
        match self.in_sandbox(describe).await {
            Err(error) if error.is::<Ungranted>() => Err(error).at_step("NotGranted"),
            Err(error) if error.is::<OutsideNamespace>() => Err(error).at_step("NotAllowed"),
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
        if self.team.is_some() {
            return tokio::task::spawn_blocking(|| one_core::run(work)).await?;
        }
        let _slot = self.sandbox_slots.acquire().await?;
        tokio::task::spawn_blocking(work).await?
    }
}

/// Holds a team's module to its namespace again, now that the server has told the scope of each custom kind.
fn check_team(team: &Team, module: &Module, watches: usize, clusters: &Clusters) -> Result<()> {
    team.check_manifest(&module.manifest, clusters.catalog())?;
    ensure!(
        watches <= MAX_TEAM_WATCHES,
        "it needs {watches} watches, and a team's module may have {MAX_TEAM_WATCHES}"
    );
    Ok(())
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
