//! Runs the NamespacedReconcileModules.
//!
//! Each ServiceAccount that some module names gets a [`Host`](crate::Host) of its own: its own engine, cache, history
//! and connection. So there is nothing of another's that a team's module, status or question could reach. All of
//! them run on threads apart from the cluster's host, whose loop and Leases never wait for a team.

mod dispatcher;
mod limits;
pub mod one_core;
mod roster;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use trimtab_kube::{Clusters, Quota, Turns};
use trimtab_loader::Loader;

use self::dispatcher::Dispatcher;
pub use self::limits::{TeamLimit, TeamLimits};
pub use self::roster::{Roster, account_of};
use crate::config::Config;
use crate::metrics::Metrics;
use crate::replica::Membership;

/// One team's host can keep only one of them busy.
const THREADS: usize = 2;
/// When a module has gone, the cluster's modules decide all their objects again. No team can cause that more often.
const LOSS_PERIOD: Duration = Duration::from_secs(60);

/// The names of some modules.
pub type Names = Arc<BTreeSet<String>>;

/// What the hosts of all teams have in common.
pub struct Site {
    pub config: Config,
    pub host_namespace: String,
    pub loader: Loader,
    /// Has the host's own rights, and knows the host's own kinds.
    pub own: Arc<Clusters>,
    pub membership: Option<Membership>,
    pub metrics: Metrics,
}

/// What the accounts of one namespace share, so that more of them get a team no more.
#[derive(Clone)]
pub struct Allowance {
    pub decisions: Turns,
    pub loads: Turns,
    pub quota: Quota,
}

/// The cluster's host's hold on the teams. Dropping it ends their work.
pub struct Teams {
    _threads: Threads,
    dispatcher: JoinHandle<()>,
    cluster_modules: watch::Sender<Option<Names>>,
    is_stopping: watch::Sender<bool>,
    team_modules: watch::Receiver<Option<Names>>,
    /// What [`Self::modules`] gave last.
    given: Names,
    last_loss: Option<Instant>,
}

/// A runtime that can be dropped inside another.
struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Teams {
    /// Lists the teams' modules. They start after the first [`Self::set_cluster_modules`].
    pub async fn start(mut site: Site) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(THREADS)
            .thread_name("teams")
            .enable_all()
            .build()?;
        let handle = runtime.handle().clone();
        let threads = Threads(Some(runtime));

        // A client's tasks stay on the runtime that made it.
        let target = site.config.cluster.clone();
        let connect = async move { Clusters::connect_for_teams(&target).await };
        let mut own = handle.spawn(connect).await??;
        own.learn(site.own.catalog());
        site.own = Arc::new(own);

        let (cluster_modules, cluster_names) = watch::channel(None);
        let (is_stopping, stop) = watch::channel(false);
        let (team_names, mut team_modules) = watch::channel(None);
        let dispatcher = Dispatcher::new(site, cluster_names, team_names);
        let dispatcher = handle.spawn(dispatcher.run(stop));
        team_modules.wait_for(Option::is_some).await?;
        Ok(Self {
            _threads: threads,
            dispatcher,
            cluster_modules,
            is_stopping,
            team_modules,
            given: Names::default(),
            last_loss: None,
        })
    }

    /// Tells the teams of the ReconcileModules, whose children theirs may not take over.
    pub fn set_cluster_modules(&self, names: BTreeSet<String>) {
        if self.cluster_modules.borrow().as_deref() != Some(&names) {
            self.cluster_modules.send_replace(Some(Arc::new(names)));
        }
    }

    /// The teams' modules, if they are not those of the last call. One that has gone may stay for a minute.
    pub fn modules(&mut self) -> Option<Names> {
        let mut present = self.team_modules.borrow().clone()?;
        if Arc::ptr_eq(&present, &self.given) {
            return None;
        }
        if !self.given.is_subset(&present) {
            if self.last_loss.is_none_or(|at| at.elapsed() > LOSS_PERIOD) {
                self.last_loss = Some(Instant::now());
            } else if present.is_subset(&self.given) {
                return None;
            } else {
                present = Arc::new(&*present | &*self.given);
            }
        }
        self.given = present.clone();
        Some(present)
    }

    /// Has each team's host stop, as the cluster's does.
    pub fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    /// Stops them, and waits until they have finished their plans and have left their modules' statuses.
    pub async fn finish(mut self) {
        self.stop();
        let _ = (&mut self.dispatcher).await;
    }
}
