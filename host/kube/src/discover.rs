//! Asks the server about the kinds that modules use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_engine::{Module, Watch};
use trimtab_model::schema::openapi::{Entry, Table};
use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::{Kind, Object, Refusal, RefusalKind};

use crate::send::{call, prefix};
use crate::{Clusters, Error};

/// A CRD that was just created takes a moment to appear in discovery and in OpenAPI.
const TRIES: usize = 10;
const PAUSE: Duration = Duration::from_millis(200);

impl Clusters {
    /// Learns the scope, subresources and schema of `kinds`.
    pub async fn discover(&mut self, kinds: impl IntoIterator<Item = Kind>) -> Result<(), Error> {
        let mut groups: BTreeMap<_, BTreeSet<Kind>> = BTreeMap::new();
        for kind in kinds {
            groups
                .entry((kind.cluster.clone(), kind.api_version.clone()))
                .or_default()
                .insert(kind);
        }
        let found =
            futures::future::try_join_all(groups.values().map(|kinds| self.group(kinds))).await?;
        for (kinds, (entries, table)) in groups.values().zip(found) {
            kinds
                .iter()
                .zip(entries)
                .for_each(|(kind, entry)| self.catalog.add_served(kind, entry, &table));
        }
        Ok(())
    }

    /// Asks the clusters about the kinds that `modules` use. One that a module defines may be missing.
    pub async fn discover_for(&mut self, modules: &[Arc<Module>]) -> Result<(), Error> {
        let mut kinds = BTreeSet::new();
        for manifest in modules.iter().map(|module| &module.manifest) {
            for kind in manifest.scopes().map(|scope| &scope.kind) {
                if !manifest.defines.contains(kind) || self.is_served(kind).await? {
                    kinds.insert(kind.clone());
                }
            }
        }
        self.discover(kinds).await
    }

    /// The watches that `modules` need now, after [`Self::discover_for`].
    pub fn watches_for(&self, modules: &[Arc<Module>]) -> Vec<Watch> {
        let mut watches = trimtab_engine::watches_for(modules, self.catalog());
        watches.retain(|watch| self.knows(&watch.kind));
        watches
    }

    /// Discovers the kinds that `modules` use, and lists what they may read.
    pub async fn read_for(&mut self, modules: &[Arc<Module>]) -> Result<Vec<Object>, Error> {
        self.discover_for(modules).await?;
        let watches = self.watches_for(modules);
        let mut objects =
            futures::future::try_join_all(watches.iter().map(|watch| self.list(watch)))
                .await?
                .concat();
        objects.retain(|object| modules.iter().any(|module| module.manifest.sees(object)));
        Ok(objects)
    }

    /// Whether `kind` is built in, has been discovered, or has been learnt from its CRD.
    pub fn knows(&self, kind: &Kind) -> bool {
        self.catalog.get(kind).origin != Origin::Unknown
    }

    /// Takes what an engine has learnt from CRDs.
    pub fn learn(&mut self, catalog: &Catalog) {
        self.catalog.extend(catalog);
    }

    async fn is_served(&self, kind: &Kind) -> Result<bool, Error> {
        Ok(entry(&self.resources(kind).await?, kind).is_some())
    }

    /// The server's list of the resources in the group and version of `kind`.
    async fn resources(&self, kind: &Kind) -> Result<Value, Error> {
        let url = self.connection(kind).url.clone();
        let resources = self.document(kind, &prefix(kind)).await;
        resources.map_err(|cause| Error::Discovery {
            url,
            kind: kind.clone(),
            cause,
        })
    }

    /// Asks the host's own cluster whether it is there at all.
    pub async fn greet(&self) -> Result<(), Error> {
        let kind = Kind::new("v1", "Namespace");
        let unreachable = |cause| Error::Unreachable {
            url: self.connection(&kind).url.clone(),
            cause,
        };
        self.document(&kind, "/api")
            .await
            .map(drop)
            .map_err(unreachable)
    }

    /// `kinds` share a cluster and an apiVersion.
    async fn group(&self, kinds: &BTreeSet<Kind>) -> Result<(Vec<Entry>, Table), Error> {
        let first = kinds.first().expect("a group has the kind that made it");
        let url = self.connection(first).url.clone();
        let mut tries = 0;
        loop {
            let resources = self.resources(first).await?;
            let entries: Result<Vec<_>, _> = kinds
                .iter()
                .map(|kind| entry(&resources, kind).ok_or(kind))
                .collect();
            // Without a schema the engine still works: it asks by dry run where it cannot tell.
            let mut table = Table::default();
            table.add(
                &self
                    .document(first, &format!("/openapi/v3{}", prefix(first)))
                    .await
                    .unwrap_or_default(),
            );
            tries += 1;
            match entries {
                Ok(entries) if tries == TRIES || kinds.iter().all(|kind| table.has(kind)) => {
                    return Ok((entries, table));
                }
                Err(kind) if tries == TRIES => {
                    return Err(Error::NotServed {
                        url,
                        kind: kind.clone(),
                    });
                }
                _ => tokio::time::sleep(PAUSE).await,
            }
        }
    }

    /// The JSON at `path`, or null if there is none.
    async fn document(&self, kind: &Kind, path: &str) -> Result<Value, Refusal> {
        let request = http::Request::get(path)
            .body(Vec::new())
            .map_err(kube::core::request::Error::BuildRequest);
        match call(&self.connection(kind).client, request).await {
            Ok(text) => Ok(serde_json::from_str(&text).unwrap_or_default()),
            Err(refusal) if refusal.kind == RefusalKind::NotFound => Ok(Value::Null),
            Err(refusal) => Err(refusal),
        }
    }
}

fn entry(resources: &Value, kind: &Kind) -> Option<Entry> {
    let resources = resources["resources"].as_array()?;
    let is_main = |resource: &&Value| {
        resource["kind"] == *kind.name
            && resource["name"]
                .as_str()
                .is_some_and(|name| !name.contains('/'))
    };
    let resource = resources.iter().find(is_main)?;
    let plural = resource["name"].as_str()?.to_owned();
    let status = resources
        .iter()
        .any(|resource| resource["name"] == format!("{plural}/status"));
    Some(Entry {
        plural,
        namespaced: resource["namespaced"] == true,
        status,
        root: String::new(),
    })
}
