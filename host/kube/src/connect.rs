//! Holds a connection for each cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use trimtab_model::schema::Catalog;
use trimtab_model::{Kind, Refusal, RefusalKind};

use crate::connection::{Connection, Impersonation};
use crate::reader::KindReader;
use crate::{Error, Quota, Target};

/// The clusters that the host talks to, and the kinds that it has found in them.
#[derive(Clone)]
pub struct Clusters {
    connections: BTreeMap<String, Connection>,
    pub(crate) catalog: Catalog,
    pub(crate) unwatchable: BTreeSet<Kind>,
    readers: Arc<Mutex<BTreeMap<Kind, Arc<KindReader>>>>,
    /// With this, it acts as a team's ServiceAccount.
    pub(crate) account: Option<Account>,
}

/// The ServiceAccount of a team's modules.
#[derive(Clone)]
pub(crate) struct Account {
    namespace: String,
    user: String,
    quota: Quota,
}

impl Clusters {
    /// Makes a client for each target. The host's own cluster has the empty name.
    pub async fn connect(targets: &BTreeMap<String, Target>) -> Result<Self, Error> {
        Self::connect_with(targets, Impersonation::AsConfigured).await
    }

    /// Makes a client for the host's own cluster, from which [`Self::acting_as`] makes those of teams.
    pub async fn connect_for_teams(own: &Target) -> Result<Self, Error> {
        let targets = BTreeMap::from([(String::new(), own.clone())]);
        Self::connect_with(&targets, Impersonation::ByRequest).await
    }

    /// The host's own cluster as a ServiceAccount sees it, and of that only its namespace. Its watches may hold
    /// `quota`. It shares nothing that has been read through `self`.
    ///
    /// Both names must be valid.
    pub fn acting_as(&self, namespace: &str, account: &str, quota: Quota) -> Self {
        let user = format!("system:serviceaccount:{namespace}:{account}");
        let mut connection = self.own_connection().clone();
        connection.acts_as = Some(user.parse().expect("names are ASCII"));
        Self {
            connections: BTreeMap::from([(String::new(), connection)]),
            catalog: Catalog::default(),
            unwatchable: BTreeSet::new(),
            readers: Arc::default(),
            account: Some(Account {
                namespace: namespace.into(),
                user,
                quota,
            }),
        }
    }

    /// A team's connection as another ServiceAccount of the same namespace. None for any other connection.
    pub fn as_other_account(&self, account: &str) -> Option<Self> {
        let own = self.account.as_ref()?;
        Some(self.acting_as(&own.namespace, account, own.quota.clone()))
    }

    /// Refuses a team's request outside its namespace, whatever rights its account has there.
    pub(crate) fn check_namespace(&self, namespace: &str) -> Result<(), Refusal> {
        match &self.account {
            // In the server's words, since `is_unauthorized` goes by those.
            Some(own) if own.namespace != namespace => Err(RefusalKind::Forbidden.because(
                format!("User \"{}\" cannot act outside its namespace", own.user),
            )),
            _ => Ok(()),
        }
    }

    async fn connect_with(
        targets: &BTreeMap<String, Target>,
        impersonation: Impersonation,
    ) -> Result<Self, Error> {
        let mut connections = BTreeMap::new();
        for (name, target) in targets {
            let cluster = if name.is_empty() {
                "the cluster".into()
            } else {
                format!("cluster {name}")
            };
            let connection = Connection::new(target, impersonation)
                .await
                .map_err(|cause| Error::Config { cluster, cause })?;
            connections.insert(name.clone(), connection);
        }
        Ok(Self {
            connections,
            unwatchable: BTreeSet::new(),
            readers: Arc::default(),
            catalog: Catalog::default(),
            account: None,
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

    /// The connection to the host's own cluster.
    pub(crate) fn own_connection(&self) -> &Connection {
        &self.connections[""]
    }

    /// What a team's watches and engines may hold. None for any other connection.
    pub(crate) fn quota(&self) -> Option<Quota> {
        Some(self.account.as_ref()?.quota.clone())
    }
}
