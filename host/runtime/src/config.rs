//! How a host is set up.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use trimtab_kube::Target;
use trimtab_loader::{Loaded, ModuleList};

use crate::policy::Policy;
use crate::recorder::JournalConfig;

/// How a host works. The default is that of `trimtab run` with no flags.
#[derive(Clone)]
pub struct Config {
    /// The host's own cluster.
    pub cluster: Target,
    /// The namespace of its Leases, pull secrets and ConfigMaps. The default is the context's.
    pub host_namespace: Option<String>,
    /// The one namespace that all modules are kept to.
    pub namespace: Option<String>,
    /// Whether to stop as soon as nothing is left to do. A module that does not load and a kind that
    /// cannot be listed are then errors, where they would otherwise be tried again.
    pub once: bool,
    /// Where to serve `/healthz`, `/readyz` and `/metrics`.
    pub listen: Option<SocketAddr>,
    /// Without this, only the rules that the API server can enforce on its own hold at admission.
    pub webhook: Option<Webhook>,
    /// The most writes to send in a second. Without it, the server's priority and fairness sets the pace.
    pub write_rate: Option<u32>,
    /// How long one watch request lasts before it is renewed.
    pub watch_period: Duration,
    /// Without this, the host takes itself for the only replica.
    pub leader_election: Option<LeaderElection>,
    /// Where to record decisions.
    pub journal: Option<JournalConfig>,
    /// With the cluster's ReconcileModules, a folder in which the history outlasts this host.
    pub history: Option<PathBuf>,
    /// What the cluster's ReconcileModules may ask for.
    pub policy: Policy,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cluster: Target::default(),
            host_namespace: None,
            namespace: None,
            once: false,
            listen: None,
            webhook: None,
            write_rate: None,
            watch_period: Duration::from_secs(60),
            leader_election: None,
            journal: None,
            history: None,
            policy: Policy::default(),
        }
    }
}

/// Where a host answers the API server's admission reviews.
#[derive(Clone)]
pub struct Webhook {
    /// The address to serve HTTPS on.
    pub listen: SocketAddr,
    /// The `https` URL at which the server reaches that. Without it, the Service that `trimtab manifests` prints.
    pub url: Option<String>,
    /// How long each certificate is valid.
    pub certificate_lifetime: Duration,
}

/// How replicas share the work, through Leases.
#[derive(Clone, Copy)]
pub struct LeaderElection {
    /// How many shards the work is divided into. With one, a replica leads and the others stand by.
    pub shards: usize,
    /// How long the others wait for a silent replica. It stops writing after two thirds of this.
    pub lease_duration: Duration,
}

/// Which modules a host runs.
pub enum Modules {
    /// The cluster's ReconcileModules, as they come and go.
    FromCluster,
    /// These modules.
    Given {
        /// The modules to start with.
        modules: Vec<Loaded>,
        /// With a list, the host loads it again whenever one of its files changes.
        reload: Option<ModuleList>,
    },
}
