//! Asks the server about the kinds that modules use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_engine::{Module, Watch};
use trimtab_model::schema::openapi::{Entry, Table};
use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::{Kind, Object, Refusal, RefusalKind};

use crate::connection::get;
use crate::send::prefix;
use crate::{Clusters, Error};

/// A CRD that was just created takes a moment to appear in discovery and in OpenAPI.
const TRIES: usize = 10;
const PAUSE: Duration = Duration::from_millis(200);

/// What the server says of some kinds of one group and version.
struct Group {
    /// In the order of the kinds.
    entries: Vec<Entry>,
    definitions: BTreeMap<Kind, Value>,
    table: Table,
    unwatchable: Vec<Kind>,
}

impl Group {
    fn describes(&self, kind: &Kind) -> bool {
        self.definitions.contains_key(kind) || self.table.has(kind)
    }
}

/// The watch of the one CustomResourceDefinition that defines `kind`.
pub(crate) fn definition_watch(kind: &Kind, plural: &str) -> Watch {
    let definitions = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    Watch {
        name: format!("{plural}.{}", kind.group()).into(),
        ..Watch::all(definitions.in_cluster(&kind.cluster), "")
    }
}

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
        for (kinds, group) in groups.values().zip(found) {
            self.unwatchable.extend(group.unwatchable);
            for (kind, entry) in kinds.iter().zip(group.entries) {
                match group.definitions.get(kind) {
                    Some(crd) => self.catalog.add_crd(&kind.cluster, crd),
                    None => self.catalog.add_served(kind, entry, &group.table),
                }
            }
        }
        Ok(())
    }

    /// Asks the clusters about the kinds that `modules` use. One that a module can lack may be missing.
    pub async fn discover_for(&mut self, modules: &[Arc<Module>]) -> Result<(), Error> {
        let mut kinds = BTreeSet::new();
        for manifest in modules.iter().map(|module| &module.manifest) {
            for kind in manifest.scopes().map(|scope| &scope.kind) {
                if !manifest.can_lack(kind) || self.is_served(kind).await? {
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

    /// Refuses a discovered kind that the server can list and not watch, such as one of metrics.
    pub fn check_watchable(&self, kind: &Kind) -> Result<(), Error> {
        if !self.unwatchable.contains(kind) {
            return Ok(());
        }
        Err(Error::NotWatchable {
            url: self.connection(kind).url.clone(),
            kind: kind.clone(),
        })
    }

    /// Whether `kind` is built in, has been discovered, or has been learnt from its CRD.
    pub fn knows(&self, kind: &Kind) -> bool {
        self.catalog.get(kind).origin != Origin::Unknown
    }

    /// Takes what an engine has learnt from CRDs.
    pub fn learn(&mut self, catalog: &Catalog) {
        self.catalog.extend(catalog);
    }

    /// Asks the server whether it has `kind`.
    pub async fn is_served(&self, kind: &Kind) -> Result<bool, Error> {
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
    async fn group(&self, kinds: &BTreeSet<Kind>) -> Result<Group, Error> {
        let first = kinds.first().expect("a group has the kind that made it");
        let mut tries = 0;
        loop {
            tries += 1;
            let resources = self.resources(first).await?;
            let entries: Result<Vec<_>, _> = kinds
                .iter()
                .map(|kind| entry(&resources, kind).ok_or(kind))
                .collect();
            match entries {
                Ok(entries) => {
                    let mut group = self.with_schemas(kinds, entries).await;
                    let lacking = kinds.iter().filter(|kind| !has_watch(&resources, kind));
                    group.unwatchable = lacking.cloned().collect();
                    if tries == TRIES || kinds.iter().all(|kind| group.describes(kind)) {
                        return Ok(group);
                    }
                }
                Err(kind) if tries == TRIES => {
                    return Err(Error::NotServed {
                        url: self.connection(kind).url.clone(),
                        kind: kind.clone(),
                    });
                }
                Err(_) => {}
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// A CRD is exact and small, so OpenAPI is read only for the kinds whose CRDs the host cannot list.
    /// Without either the engine still works: it asks by dry run where it cannot tell.
    async fn with_schemas(&self, kinds: &BTreeSet<Kind>, entries: Vec<Entry>) -> Group {
        let mut definitions = BTreeMap::new();
        for (kind, entry) in kinds.iter().zip(&entries) {
            if Catalog::default().get(kind).origin != Origin::Builtin
                && let Ok(found) = self.list(&definition_watch(kind, &entry.plural)).await
                && let Some(crd) = found.first()
            {
                definitions.insert(kind.clone(), crd.value());
            }
        }

        let mut table = Table::default();
        if let Some(kind) = kinds.iter().find(|kind| !definitions.contains_key(kind)) {
            let path = format!("/openapi/v3{}", prefix(kind));
            table.add(&self.document(kind, &path).await.unwrap_or_default());
        }
        Group {
            entries,
            definitions,
            table,
            unwatchable: Vec::new(),
        }
    }

    /// The JSON at `path`, or null if there is none.
    async fn document(&self, kind: &Kind, path: &str) -> Result<Value, Refusal> {
        match self.connection(kind).call(get(path)).await {
            Ok(response) => Ok(serde_json::from_str(&response.text).unwrap_or_default()),
            Err(refusal) if refusal.kind == RefusalKind::NotFound => Ok(Value::Null),
            Err(refusal) => Err(refusal),
        }
    }
}

/// The item of a server's resource list that is `kind` itself, and not a subresource.
fn main_resource<'a>(resources: &'a Value, kind: &Kind) -> Option<&'a Value> {
    resources["resources"].as_array()?.iter().find(|resource| {
        let name = resource["name"].as_str();
        resource["kind"] == *kind.name && name.is_some_and(|name| !name.contains('/'))
    })
}

fn has_watch(resources: &Value, kind: &Kind) -> bool {
    let verbs = main_resource(resources, kind).and_then(|resource| resource["verbs"].as_array());
    verbs.is_some_and(|verbs| verbs.contains(&"watch".into()))
}

fn entry(resources: &Value, kind: &Kind) -> Option<Entry> {
    let resource = main_resource(resources, kind)?;
    let resources = resources["resources"].as_array()?;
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
