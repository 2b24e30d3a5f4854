//! Fetches the component of a ReconcileModule in the cluster.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use trimtab_kube::Clusters;
use trimtab_loader::{ConfigMapKey, DockerConfig, Loader, Resource, Source};
use trimtab_model::{Kind, Request, Verb, names};

use crate::MANAGER;

/// Adds to the loader's sources what only a cluster has: ConfigMaps and pull secrets.
pub struct Sources<'a> {
    /// Fetches from the other sources.
    pub loader: &'a Loader,
    /// The connection to the host's cluster.
    pub clusters: &'a Clusters,
    /// The host's namespace, or a team's. Only this is read, so that a module cannot borrow another team's Secret.
    pub namespace: &'a str,
}

impl Sources<'_> {
    /// The bytes of the component. `resource` gets the credentials of its pull secret.
    pub async fn fetch(&self, resource: &mut Resource) -> Result<Cow<'static, [u8]>> {
        if let Some(name) = &resource.spec.pull_secret {
            let secret = self.get("Secret", name).await?;
            let credentials = DockerConfig::of_secret(&secret).with_context(|| {
                format!("the Secret {name} has no .dockerconfigjson or .dockercfg")
            })?;
            resource.credentials = Some(credentials);
        } else if resource.team.is_some() {
            // With none, the loader would use the host's own.
            resource.credentials = Some(DockerConfig::default());
        }
        // A ConfigMap cannot carry a signature. Where one is required, the loader refuses the source.
        if let Source::ConfigMap(name_and_key) = Source::parse(&resource.spec.source)
            && !self.loader.requires_signatures()
        {
            let place = ConfigMapKey::parse(name_and_key)?;
            let config_map = self.get("ConfigMap", place.name).await?;
            return Ok(place.component(&config_map)?.into());
        }
        let resource = resource.clone();
        let loader = self.loader.clone();
        tokio::task::spawn_blocking(move || loader.fetch(&resource)).await?
    }

    /// An object of the core group in its namespace.
    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        ensure!(
            names::is_subdomain(name),
            "`{name}` is not the name of a {kind}"
        );
        let key = Kind::new("v1", kind).key(self.namespace, name);
        let request = Request::new(MANAGER, key.clone(), Verb::Get);
        let reply = self.clusters.send(&request).await;
        let found = reply.with_context(|| format!("cannot read {key}"))?;
        let object = found.with_context(|| format!("{key} does not exist"))?;
        Ok(object.value())
    }
}
