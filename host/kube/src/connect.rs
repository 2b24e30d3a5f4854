//! Holds a connection for each cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use trimtab_model::Kind;
use trimtab_model::schema::Catalog;

use crate::connection::Connection;
use crate::reader::KindReader;
use crate::{Error, Target};

/// The clusters that the host talks to, and the kinds that it has found in them.
#[derive(Clone)]
pub struct Clusters {
    connections: BTreeMap<String, Connection>,
    pub(crate) catalog: Catalog,
    pub(crate) unwatchable: BTreeSet<Kind>,
    readers: Arc<Mutex<BTreeMap<Kind, Arc<KindReader>>>>,
}

impl Clusters {
    /// Makes a client for each target. The host's own cluster has the empty name.
    pub async fn connect(targets: &BTreeMap<String, Target>) -> Result<Self, Error> {
        let mut connections = BTreeMap::new();
        for (name, target) in targets {
            let cluster = if name.is_empty() {
                "the cluster".into()
            } else {
                format!("cluster {name}")
            };
            let connection = Connection::new(target)
                .await
                .map_err(|cause| Error::Config { cluster, cause })?;
            connections.insert(name.clone(), connection);
        }
        Ok(Self {
            connections,
            unwatchable: BTreeSet::new(),
            readers: Arc::default(),
            catalog: Catalog::default(),
        })
    }

    /// Whether it has a connection to the cluster of this name.
    pub fn has(&self, cluster: &str) -> bool {
        self.connections.contains_key(cluster)
    }

    /// Takes the connections and kinds of `other`, beside its own.
    pub fn extend(&mut self, other: &Self) {
        self.connections.extend(other.connections.clone());
        self.catalog.extend(&other.catalog);
    }

    /// The same connections, with nothing learnt of any kind.
    pub fn fresh(&self) -> Self {
        Self {
            catalog: Catalog::default(),
            ..self.clone()
        }
    }

    /// The kinds that [`Self::discover`] has found.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// What reads the objects of `kind`, from watches and from replies alike.
    pub(crate) fn reader(&self, kind: &Kind) -> Arc<KindReader> {
        let mut readers = self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Arc::new(KindReader::new(kind.clone()));
        readers.entry(kind.clone()).or_insert_with(new).clone()
    }

    /// A module's manifest is refused at load if it names a cluster that has no target.
    pub(crate) fn connection(&self, kind: &Kind) -> &Connection {
        &self.connections[&*kind.cluster]
    }
}
