//! Puts a host together, for a cluster or for one account of a team.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::Instant;
use trimtab_api::{Explanation, NamespacedReconcileModule, ReconcileModule};
use trimtab_engine::Watch;
use trimtab_kube::{Clusters, Driver, Options, Signal};
use trimtab_loader::{Loader, ModuleSet, Team};

use super::answers::Questions;
use super::journal::BackgroundRecorder;
use super::lookout::Lookout;
use super::module_watch::ModuleWatch;
use super::modules::Loads;
use super::{Channel, Done, Host, OwnWatch};
use crate::admin;
use crate::admission::Admission;
use crate::config::{Config, Modules};
use crate::connect::connect;
use crate::explain::historian::Historian;
use crate::file_watch::{self, FileWatch};
use crate::health::Health;
use crate::loading::{self, Preparer};
use crate::metrics::Metrics;
use crate::policy_reports::Reporter;
use crate::recorder::Recorder;
use crate::replica::Replica;
use crate::teams::{Allowance, Names, Site, Teams};

const WITHOUT_MODULES: &str = "without -m, the host runs the cluster's ReconcileModules; \
    `trimtab manifests` prints their definition";

/// What differs between the cluster's host and a team's.
struct Parts {
    loader: Loader,
    clusters: Clusters,
    own: Arc<Clusters>,
    host_namespace: String,
    replica: Replica,
    metrics: Metrics,
    team: Option<(Team, Allowance)>,
}

impl Host {
    /// Connects to the clusters, joins the election, and begins to load the modules.
    ///
    /// It fails if a cluster cannot be reached, if given modules cannot run together, or if the
    /// cluster's ReconcileModules are wanted and cannot be listed.
    pub async fn start(config: Config, loader: Loader, mut modules: Modules) -> Result<Self> {
        let given = match &mut modules {
            Modules::Given { modules, .. } => {
                file_watch::check(modules, config.namespace.as_deref())?
            }
            Modules::FromCluster => ModuleSet::default(),
        };
        let clusters = connect(&config.cluster, &given).await?;
        clusters.greet().await?;
        let mut own = clusters.clone();
        if let Modules::FromCluster = modules {
            let kinds = own_watches(&config).map(|watch| watch.kind);
            own.discover(kinds).await.context(WITHOUT_MODULES)?;
        }

        let mut host = Self::for_cluster(config, loader.clone(), clusters, own).await?;
        match modules {
            Modules::FromCluster => host
                .watch_own_kinds(loader)
                .await
                .context(WITHOUT_MODULES)?,
            Modules::Given { modules, reload } => {
                if let Some(list) = reload {
                    let namespace = host.config.namespace.clone();
                    let watch = FileWatch {
                        loader,
                        list,
                        namespace,
                    };
                    watch.spawn(host.reloads.sender.clone());
                }
                host.set_given_modules(modules);
            }
        }
        Ok(host)
    }

    async fn for_cluster(
        config: Config,
        loader: Loader,
        clusters: Clusters,
        own: Clusters,
    ) -> Result<Self> {
        let recorder = config.journal.as_ref().map(Recorder::open).transpose()?;
        let metrics = Metrics::default();
        let health = Health::default();
        let server = match config.listen {
            Some(address) => {
                Some(admin::listen(address, health.clone(), metrics.registry()).await?)
            }
            None => None,
        };
        let host_namespace = match &config.host_namespace {
            Some(namespace) => namespace.clone(),
            None => clusters.default_namespace().to_owned(),
        };
        let parts = Parts {
            loader,
            replica: Replica::start(config.leader_election, &clusters, &host_namespace),
            clusters,
            own: Arc::new(own),
            host_namespace,
            metrics,
            team: None,
        };

        let mut host = Self::new(config, parts)?;
        host.health = health;
        host.recorder = recorder.map(|own| BackgroundRecorder::start(own, &mut host.driver));
        if let Some(server) = server {
            host.tasks.spawn(async {
                server.await;
                Done::Other
            });
        }
        Ok(host)
    }

    /// The host of the modules that name one ServiceAccount. It gets them, and their questions, through `news`.
    pub(crate) fn for_team(
        site: &Site,
        team: Team,
        allowance: Allowance,
        (sender, receiver): (UnboundedSender<OwnWatch>, UnboundedReceiver<OwnWatch>),
    ) -> Result<Self> {
        let config = Config {
            namespace: Some(team.namespace.clone()),
            webhook: None,
            ..site.config.clone()
        };
        let quota = allowance.quota.clone();
        let parts = Parts {
            loader: site
                .loader
                .for_team(config.policy.team_limits.component_bytes()),
            clusters: site
                .own
                .acting_as(&team.namespace, &team.service_account, quota),
            own: site.own.clone(),
            host_namespace: site.host_namespace.clone(),
            replica: Replica::beside(site.membership.clone()),
            metrics: site.metrics.clone(),
            team: Some((team, allowance)),
        };
        let mut host = Self::new(config, parts)?;
        host.own_watches = Channel { sender, receiver };
        host.history = Some(Historian::of_team(&mut host.driver)?);
        Ok(host)
    }

    fn new(config: Config, parts: Parts) -> Result<Self> {
        let Parts {
            loader,
            clusters,
            own,
            host_namespace,
            replica,
            metrics,
            team,
        } = parts;
        let options = Options {
            max_decisions: match team {
                Some(_) => 1,
                None => trimtab_sandbox::MAX_CALLS - loading::MAX_LOADS,
            },
            write_rate: config.write_rate,
            watch_period: config.watch_period,
            fence: replica.fence(),
            turns: team.as_ref().map(|(_, own)| own.decisions.clone()),
        };
        let mut driver = Driver::new(clusters.clone(), options)?;
        replica.restrict(&mut driver);

        // One behind a Service waits until a module needs it.
        let webhook = config.webhook.as_ref().filter(|own| own.url.is_some());
        let reviews = metrics.reviews();
        let admission = Admission::start(&config, webhook, &clusters, &host_namespace, reviews)?;
        let preparer = Preparer::new(
            &config,
            loader,
            clusters.clone(),
            own.clone(),
            host_namespace.clone(),
            team.clone()
                .map(|(team, allowance)| (team, allowance.loads)),
        );
        let reporter = Reporter::new(clusters.clone(), replica.fence(), config.watch_period);

        Ok(Self {
            reporter: Some(Box::new(reporter)),
            questions: Questions::new(replica.unique_name()),
            config,
            host_namespace,
            clusters,
            own,
            driver,
            replica,
            team: team.map(|(team, _)| team),
            teams: None,
            modules_elsewhere: Names::default(),
            modules: BTreeMap::new(),
            module_watch: ModuleWatch::default(),
            loads: Loads::new(preparer),
            admission,
            removed: BTreeMap::new(),
            tasks: JoinSet::new(),
            own_watches: Channel::new(),
            reloads: Channel::new(),
            lookout: Lookout::default(),
            recorder: None,
            history: None,
            metrics,
            health: Health::default(),
            next_report: Instant::now(),
        })
    }

    async fn watch_own_kinds(&mut self, loader: Loader) -> Result<()> {
        let watches = own_watches(&self.config);
        for watch in &watches {
            self.own.try_list(watch).await?;
        }
        let [modules, explanations, ..] = watches;
        self.follow(modules, OwnWatch::ReconcileModules);
        self.follow(explanations, OwnWatch::Explanations);

        let history = Historian::start(self.config.history.clone(), &mut self.driver).await?;
        self.history = Some(history);
        let site = Site {
            config: self.config.clone(),
            host_namespace: self.host_namespace.clone(),
            loader,
            own: self.own.clone(),
            membership: self.replica.membership(),
            metrics: self.metrics.clone(),
        };
        self.teams = Some(Teams::start(site).await?);
        self.follow_teams();
        tracing::info!("watching the cluster's ReconcileModules");
        Ok(())
    }

    fn follow(&mut self, watch: Watch, label: fn(Signal) -> OwnWatch) {
        let clusters = self.own.clone();
        let sender = self.own_watches.sender.clone();
        let period = self.config.watch_period;
        self.tasks.spawn(async move {
            let forward = |signal| {
                let _ = sender.send(label(signal));
            };
            clusters.follow(&watch, period, forward).await
        });
    }
}

/// The cluster's modules and questions, and then those of the teams.
fn own_watches(config: &Config) -> [Watch; 4] {
    let namespace = config.namespace.as_deref().unwrap_or_default();
    [
        Watch::all(ReconcileModule::kind(), ""),
        Watch::all(Explanation::kind(), ""),
        Watch::all(NamespacedReconcileModule::kind(), namespace),
        Watch::all(Explanation::namespaced_kind(), namespace),
    ]
}
