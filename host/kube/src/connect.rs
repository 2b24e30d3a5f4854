//! Finds credentials, and holds a client for each cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use trimtab_model::Kind;
use trimtab_model::schema::Catalog;

use crate::Error;
use crate::connection::Connection;
use crate::response::causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How to reach one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// A kubeconfig. Without it: `KUBECONFIG`, then `~/.kube/config`, then the Pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// A context other than the current one.
    pub context: Option<String>,
}

/// The clusters that the host talks to, and the kinds that it has found in them.
#[derive(Clone)]
pub struct Clusters {
    connections: BTreeMap<String, Connection>,
    pub(crate) catalog: Catalog,
    pub(crate) unwatchable: BTreeSet<Kind>,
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
            let connection = target
                .connect()
                .await
                .map_err(|cause| Error::Config { cluster, cause })?;
            connections.insert(name.clone(), connection);
        }
        Ok(Self {
            connections,
            unwatchable: BTreeSet::new(),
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

    /// A module's manifest is refused at load if it names a cluster that has no target.
    pub(crate) fn connection(&self, kind: &Kind) -> &Connection {
        &self.connections[&*kind.cluster]
    }
}

impl Target {
    async fn connect(&self) -> Result<Connection, String> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let named = self.context.is_some()
            || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let mut config = match &self.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path)
                    .map_err(|error| unreadable(&path.display().to_string(), &error))?;
                Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(|error| causes(&error))
            }
            None => match Config::from_kubeconfig(&options).await {
                Ok(config) => Ok(config),
                // A kubeconfig that the user named must never fall back to another cluster.
                Err(error) if named => Err(unreadable("the kubeconfig", &error)),
                Err(error) => Config::incluster().map_err(|_| {
                    format!(
                        "{}, and this is not a Pod; give --kubeconfig",
                        unreadable("~/.kube/config", &error)
                    )
                }),
            },
        }?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // A write that timed out may have happened. The engine decides again, and never resends (rule 3).
        config.default_retry = false;
        let url = config.cluster_url.to_string();
        Ok(Connection {
            client: Client::try_from(config).map_err(|error| causes(&error))?,
            url,
        })
    }
}

/// A YAML error goes on to quote the file, which holds credentials, so only its first line is kept.
fn unreadable(what: &str, error: &kube::config::KubeconfigError) -> String {
    format!(
        "cannot use {what}: {}",
        error.to_string().lines().next().unwrap_or_default()
    )
}
