//! Makes a module ready beside the one that runs: fetches, compiles and describes it, and asks the
//! cluster whether it can be served. Only then does it take the old one's place.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::sync::Semaphore;
use trimtab_api::Mode;
use trimtab_engine::Module;
use trimtab_kube::{Clusters, Target};
use trimtab_loader::{Loaded, Loader, Resource};
use trimtab_model::{Kind, Object, Request, Verb, names, text};
use trimtab_oci::DockerConfig;

use super::removal::{self, Hold};
use super::roster::Wanted;
use super::{MANAGER, policy};
use crate::args::{Policy, Run};

/// How many modules are compiled and described at once. Each needs a place in the sandbox's pool.
pub const AT_ONCE: usize = 2;

/// What every admission needs to know of the host.
pub struct Venue {
    pub loader: Loader,
    pub clusters: Clusters,
    kubeconfig: Option<std::path::PathBuf>,
    /// The host's own namespace.
    home: String,
    /// The one namespace that modules are kept to.
    pub namespace: Option<String>,
    policy: Policy,
    compilers: Semaphore,
}

#[derive(Clone)]
pub struct Admitted {
    pub loaded: Loaded,
    pub module: Arc<Module>,
    /// The connections and kinds that it needs.
    pub clusters: Clusters,
    /// The spec that it was made from, if that is in the cluster.
    pub spec: Value,
}

/// Why a module cannot run.
pub struct Refusal {
    /// A condition's reason.
    pub reason: &'static str,
    pub error: anyhow::Error,
    /// With nothing running, the last spec that did load.
    pub fallback: Option<Admitted>,
}

fn because<E: Into<anyhow::Error>>(reason: &'static str) -> impl Fn(E) -> Box<Refusal> {
    move |error| {
        Box::new(Refusal {
            reason,
            error: error.into(),
            fallback: None,
        })
    }
}

impl Venue {
    pub fn new(args: &Run, loader: Loader, clusters: Clusters, home: String) -> Self {
        let (kubeconfig, namespace) = (
            args.connection.kubeconfig.clone(),
            args.modules.namespace.clone(),
        );
        Self {
            loader,
            clusters,
            kubeconfig,
            home,
            namespace,
            policy: args.policy.clone(),
            compilers: Semaphore::new(AT_ONCE),
        }
    }

    pub async fn admit(
        &self,
        wanted: Wanted,
        running: Option<Admitted>,
    ) -> Result<Admitted, Refusal> {
        let object = match wanted {
            Wanted::File(loaded) => {
                return self
                    .serve(*loaded, Value::Null)
                    .await
                    .map_err(|refusal| *refusal);
            }
            Wanted::Resource(object) => object,
        };
        let (mut value, old) = (object.value(), running.as_ref().map(|own| &own.loaded));
        let result = self.admit_resource(&object, value.clone(), old).await;
        let Err(mut refusal) = result else {
            return result.map_err(|refusal| *refusal);
        };
        // A host that restarts under a broken spec runs what it ran before.
        let last = value["status"]["runningSpec"].take();
        if running.is_none() && last.is_object() && last != value["spec"] {
            value["spec"] = last;
            refusal.fallback = self.admit_resource(&object, value, None).await.ok();
        }
        Err(*refusal)
    }

    async fn admit_resource(
        &self,
        object: &Object,
        value: Value,
        old: Option<&Loaded>,
    ) -> Result<Admitted, Box<Refusal>> {
        let (spec, hold) = (value["spec"].clone(), Hold::recorded(&value));
        let mut resource =
            Resource::read(value, "its spec", Path::new("")).map_err(because("InvalidSpec"))?;
        resource.origin = resource.spec.source.clone();
        policy::apply(&self.policy, &mut resource.spec).map_err(because("NotAllowed"))?;
        let bytes = self
            .fetch(&mut resource)
            .await
            .map_err(because("FetchFailed"))?;
        let same = old.filter(|old| old.bytes[..] == *bytes).cloned();
        let loader = self.loader.clone();
        let compile = move || {
            same.map_or_else(
                || loader.compile(resource.clone(), bytes),
                |old| old.reconfigured(resource.clone()),
            )
        };
        let mut loaded = self
            .in_sandbox(compile)
            .await
            .map_err(because("LoadFailed"))?;
        loaded.demand_grants();
        let admitted = self.serve(loaded, spec).await?;

        if let Some(hold) = hold.filter(|old| Some(old) != Hold::of(&admitted).as_ref()) {
            let held = hold
                .objects(&admitted.clusters)
                .await
                .map_err(because("WouldStrand"))?;
            let manifest = &admitted.module.manifest;
            let is_stranded = |object: &&Object| {
                hold.on(object).any(|name| !manifest.answers_for(name))
                    || manifest.standing(object).is_none()
            };
            if let [first, rest @ ..] = &Vec::from_iter(held.iter().filter(is_stranded))[..] {
                let count = text::count(rest.len() + 1, "object");
                let finalizer = Vec::from_iter(hold.on(first)).join(" and ");
                let advice =
                    "delete this module first, with spec.onRemoval set to cleanUp or release";
                return Err(because("WouldStrand")(anyhow!(
                    "{count}, such as {}, would keep {finalizer} with nothing to remove it; {advice}",
                    first.key()
                )));
            }
        }
        // This comes before the module can put its own finalizer on anything.
        if Hold::of(&admitted).is_some() && admitted.loaded.spec().mode == Mode::Enforce {
            removal::protect(&admitted.clusters, object)
                .await
                .map_err(because("LoadFailed"))?;
        }
        Ok(admitted)
    }

    async fn in_sandbox<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.compilers.acquire().await?;
        tokio::task::spawn_blocking(work).await?
    }

    /// An object in the host's own namespace.
    async fn own(&self, kind: &str, name: &str) -> Result<Value> {
        ensure!(
            names::is_subdomain(name),
            "`{name}` is not the name of a {kind}"
        );
        let key = Kind::new("v1", kind).key(&self.home, name);
        let found = self
            .clusters
            .send(&Request::new(MANAGER, key.clone(), Verb::Get))
            .await
            .with_context(|| format!("cannot read {key}"))?;
        Ok(found
            .with_context(|| format!("{key} does not exist"))?
            .value())
    }

    async fn fetch(&self, resource: &mut Resource) -> Result<Cow<'static, [u8]>> {
        if let Some(name) = &resource.spec.pull_secret {
            let credentials = DockerConfig::of_secret(&self.own("Secret", name).await?);
            resource.credentials = Some(
                credentials
                    .with_context(|| format!("the Secret {name} has no .dockerconfigjson"))?,
            );
        }
        let place = resource
            .spec
            .source
            .strip_prefix("configmap://")
            .filter(|_| !self.loader.requires_signatures());
        let Some(place) = place else {
            let resource = resource.clone();
            let loader = self.loader.clone();
            return tokio::task::spawn_blocking(move || loader.fetch(&resource)).await?;
        };
        let (name, key) = place
            .split_once('/')
            .filter(|(_, key)| !key.contains('/'))
            .context("write configmap://NAME/KEY, for a ConfigMap in the host's namespace")?;
        let map = self.own("ConfigMap", name).await?;
        let text = map["binaryData"][key]
            .as_str()
            .with_context(|| format!("the ConfigMap {name} has no binaryData {key}"))?;
        Ok(BASE64_STANDARD.decode(text)?.into())
    }

    async fn serve(&self, loaded: Loaded, spec: Value) -> Result<Admitted, Box<Refusal>> {
        let (own, namespace) = (loaded.clone(), self.namespace.clone());
        let module = self
            .in_sandbox(move || own.describe(namespace.as_deref()))
            .await;
        let reason = if module
            .as_ref()
            .is_err_and(|error| error.is::<trimtab_loader::Ungranted>())
        {
            "NotGranted"
        } else {
            "LoadFailed"
        };
        let modules = [Arc::new(module.map_err(because(reason))?)];

        let target = |cluster: &trimtab_api::ClusterSpec| Target {
            kubeconfig: cluster.kubeconfig.clone().or(self.kubeconfig.clone()),
            context: cluster.context.clone(),
        };
        let named = loaded
            .spec()
            .clusters
            .iter()
            .filter(|(_, cluster)| cluster.kubeconfig.is_some() || cluster.context.is_some());
        let mut clusters = self.clusters.clone();
        clusters.extend(
            &Clusters::connect(&BTreeMap::from_iter(
                named.map(|(name, cluster)| (name.clone(), target(cluster))),
            ))
            .await
            .map_err(because("ClusterUnavailable"))?,
        );
        if let Some(name) = loaded
            .spec()
            .clusters
            .keys()
            .find(|name| !clusters.has(name))
        {
            return Err(because("InvalidSpec")(anyhow!(
                "spec.clusters.{name} needs a kubeconfig or a context"
            )));
        }
        clusters
            .discover_for(&modules)
            .await
            .map_err(because("KindUnavailable"))?;
        // Watches are shared, so one that is forbidden would stop other modules too.
        let watches = clusters.watches_for(&modules);
        futures::future::try_join_all(watches.iter().map(|watch| clusters.try_list(watch)))
            .await
            .map_err(because("CannotList"))?;
        let [module] = modules;
        Ok(Admitted {
            loaded,
            module,
            clusters,
            spec,
        })
    }
}
