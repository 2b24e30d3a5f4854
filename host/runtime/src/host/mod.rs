//! The host's loop. It joins the driver with the sources of modules, the Leases and the reports.
//!
//! Anything slow runs in a task of its own, and its result comes back as a [`Done`].

mod admission;
mod answers;
mod canaries;
mod journal;
mod lookout;
mod module_watch;
mod modules;
mod policy_reports;
mod removal;
mod reports;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use trimtab_api::{Explanation, ReconcileModule};
use trimtab_engine::{Engine, Watch};
use trimtab_kube::{Clusters, Driver, News, Options, Signal};
use trimtab_loader::{Loaded, Loader, ModuleSet};
use trimtab_model::{Key, RefusalKind, text};

use self::answers::Questions;
use self::journal::BackgroundRecorder;
use self::lookout::{Lookout, Sighting};
use self::module_watch::ModuleWatch;
use self::modules::Loads;
use crate::admission::{Admission, Want};
use crate::config::{Config, Modules};
use crate::connect::connect;
use crate::explain::historian::Historian;
use crate::file_watch::{self, FileWatch};
use crate::health::Health;
use crate::loading::{self, LoadResult, Preparer};
use crate::metrics::Metrics;
use crate::module_state::ModuleState;
use crate::policy_reports::Reporter;
use crate::recorder::Recorder;
use crate::replica::Replica;
use crate::{admin, logs};

/// How often the host looks at its shards, its retries and its statuses.
const TICK: Duration = Duration::from_millis(100);
/// Counts are reported this often. A change of state is reported at the next tick.
const REPORT_PERIOD: Duration = Duration::from_secs(2);
/// With the time to write the statuses and to release the Leases, this fits the 30 seconds that a Pod has to stop by default.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// The host is unhealthy when a watch has failed for this many watch periods.
const FAILED_PERIODS: u32 = 5;

/// Why the host stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With [`Config::once`], nothing was left to do.
    Quiet,
    /// It was told to, and finished the plans in flight.
    Stopped,
}

/// The result of a task.
enum Done {
    Load {
        module: String,
        id: u64,
        result: Box<LoadResult>,
    },
    /// The objects that carry the finalizers of a module which is being removed.
    HeldObjects {
        module: String,
        held: Result<Vec<Key>>,
    },
    StatusWrite {
        module: String,
    },
    /// The policy reports are written, and their reporter is free again.
    PolicyReports(Box<Reporter>),
    Sighting(Sighting),
    /// The loop has nothing to learn from this task.
    Other,
}

/// What the watches of the host's own kinds report.
enum OwnWatch {
    ReconcileModules(Signal),
    Explanations(Signal),
}

struct Channel<T> {
    sender: UnboundedSender<T>,
    receiver: UnboundedReceiver<T>,
}

impl<T> Channel<T> {
    fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver }
    }
}

/// Runs modules on a cluster. Dropping it ends its tasks, and closes its port.
pub struct Host {
    config: Config,
    /// The connections that the host started with.
    clusters: Clusters,
    driver: Driver,
    replica: Replica,

    modules: BTreeMap<String, ModuleState>,
    module_watch: ModuleWatch,
    loads: Loads,
    admission: Admission,
    /// The modules that have gone while this host ran, whose objects of admission must go too.
    removed: BTreeMap<String, Want>,

    tasks: JoinSet<Done>,
    own_watches: Channel<OwnWatch>,
    reloads: Channel<Vec<Loaded>>,
    lookout: Lookout,

    recorder: Option<BackgroundRecorder>,
    /// None while a task has it.
    reporter: Option<Box<Reporter>>,
    /// Only a host that watches Explanations keeps a history.
    history: Option<Historian>,
    questions: Questions,
    metrics: Metrics,
    health: Health,
    next_report: Instant,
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

        let mut host = Self::new(config, loader.clone(), clusters).await?;
        match modules {
            Modules::FromCluster => host.watch_own_kinds().await.context(
                "without -m, the host runs the cluster's ReconcileModules; \
                 `trimtab manifests` prints their definition",
            )?,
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

    async fn new(config: Config, loader: Loader, clusters: Clusters) -> Result<Self> {
        let recorder = config.journal.as_ref().map(Recorder::open).transpose()?;
        let metrics = Metrics::default();
        let health = Health::default();
        let mut tasks = JoinSet::new();
        if let Some(address) = config.listen {
            let server = admin::listen(address, health.clone(), metrics.registry()).await?;
            tasks.spawn(async {
                server.await;
                Done::Other
            });
        }

        let host_namespace = match &config.host_namespace {
            Some(namespace) => namespace.clone(),
            None => clusters.default_namespace().to_owned(),
        };
        let replica = Replica::start(config.leader_election, &clusters, &host_namespace);
        let options = Options {
            max_decisions: trimtab_sandbox::MAX_CALLS - loading::MAX_LOADS,
            write_rate: config.write_rate,
            watch_period: config.watch_period,
            fence: replica.fence(),
        };
        let mut driver = Driver::new(clusters.clone(), options)?;
        replica.restrict(&mut driver);
        let recorder = recorder.map(|own| BackgroundRecorder::start(own, &mut driver));
        let admission = Admission::start(&config, &clusters, &host_namespace, metrics.reviews())?;
        let preparer = Preparer::new(&config, loader, clusters.clone(), host_namespace);
        let reporter = Reporter::new(clusters.clone(), replica.fence(), config.watch_period);

        Ok(Self {
            reporter: Some(Box::new(reporter)),
            questions: Questions::new(replica.unique_name()),
            config,
            clusters,
            driver,
            replica,
            modules: BTreeMap::new(),
            module_watch: ModuleWatch::default(),
            loads: Loads::new(preparer),
            admission,
            removed: BTreeMap::new(),
            tasks,
            own_watches: Channel::new(),
            reloads: Channel::new(),
            lookout: Lookout::default(),
            recorder,
            history: None,
            metrics,
            health,
            next_report: Instant::now(),
        })
    }

    /// The engine, which tells what is cached and what is failing.
    pub fn engine(&self) -> &Engine {
        self.driver.engine()
    }

    async fn watch_own_kinds(&mut self) -> Result<()> {
        let mut clusters = self.clusters.clone();
        clusters
            .discover([ReconcileModule::kind(), Explanation::kind()])
            .await?;
        self.driver.set_modules(Vec::new(), &clusters);

        let modules = Watch::all(ReconcileModule::kind(), "");
        self.follow(&clusters, modules, OwnWatch::ReconcileModules)
            .await?;
        let explanations = Watch::all(Explanation::kind(), "");
        self.follow(&clusters, explanations, OwnWatch::Explanations)
            .await?;

        let history = Historian::start(self.config.history.clone(), &mut self.driver).await?;
        self.history = Some(history);
        tracing::info!("watching the cluster's ReconcileModules");
        Ok(())
    }

    async fn follow(
        &mut self,
        clusters: &Clusters,
        watch: Watch,
        label: fn(Signal) -> OwnWatch,
    ) -> Result<()> {
        clusters.try_list(&watch).await?;
        let clusters = clusters.clone();
        let sender = self.own_watches.sender.clone();
        let period = self.config.watch_period;
        self.tasks.spawn(async move {
            let forward = |signal| {
                let _ = sender.send(label(signal));
            };
            clusters.follow(&watch, period, forward).await
        });
        Ok(())
    }

    /// Reconciles until `stop` ends or, with [`Config::once`], until nothing is left to do.
    ///
    /// After `stop` it starts no decision, gives the plans in flight ten seconds, and gives up its Leases.
    /// The host is then spent, and good only for [`Host::engine`].
    pub async fn serve(&mut self, stop: impl Future<Output = ()>) -> Result<Ending> {
        let mut stop = std::pin::pin!(stop);
        let mut stopping_since: Option<Instant> = None;
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let ending = loop {
            let is_stopping = stopping_since.is_some();
            tokio::select! {
                news = self.driver.next() => self.handle_news(news)?,
                Some(Ok(done)) = self.tasks.join_next() => self.handle_done(done)?,
                Some(signal) = self.own_watches.receiver.recv() => self.handle_own_watch(signal),
                Some(modules) = self.reloads.receiver.recv() => self.set_given_modules(modules),
                _ = ticks.tick() => self.tick(is_stopping),
                () = &mut stop, if !is_stopping => {
                    stopping_since = Some(Instant::now());
                    self.driver.stop();
                }
            }
            self.publish_desk();
            if let Some(since) = stopping_since {
                if self.driver.is_drained() && since.elapsed() >= self.admission.linger() {
                    break Ending::Stopped;
                }
                if since.elapsed() > DRAIN_LIMIT {
                    let plans = text::count(self.engine().in_flight(), "plan");
                    tracing::warn!("giving up on {plans}, which the server has not answered");
                    break Ending::Stopped;
                }
            }
            if self.config.once && self.is_quiet() {
                self.finish_policy_reports().await;
                break Ending::Quiet;
            }
        };
        self.driver.abandon();
        self.warn_of_lasting_admission();
        self.report_leaving().await;
        std::mem::replace(&mut self.replica, Replica::Alone)
            .resign()
            .await?;
        Ok(ending)
    }

    fn is_quiet(&self) -> bool {
        self.has_tried_every_module() && self.engine().is_settled() && self.driver.is_drained()
    }

    fn has_tried_every_module(&self) -> bool {
        self.module_watch.has_list() && self.modules.values().all(ModuleState::has_been_tried)
    }

    fn handle_news(&mut self, news: News) -> Result<()> {
        match news {
            News::Moved => {}
            News::Decided(decision, duration) => self.metrics.record_decision(&decision, duration),
            News::Finished(report) => {
                logs::report(&report);
                self.metrics.record_report(&report);
                if let Some(recorder) = &self.recorder {
                    recorder.finished(report.clone());
                }
                if let Some(history) = &mut self.history {
                    history.add(report);
                }
            }
            News::Outage(outage) => {
                let watch = &outage.watch;
                let cause = &outage.cause;
                if self.config.once && cause.kind != RefusalKind::Unavailable {
                    bail!("cannot list {watch}: {cause}");
                }
                tracing::warn!("cannot watch {watch}, and will try again: {cause}");
            }
        }
        Ok(())
    }

    fn handle_done(&mut self, done: Done) -> Result<()> {
        match done {
            Done::Load { module, id, result } => self.handle_load_result(&module, id, *result)?,
            Done::HeldObjects { module, held } => self.handle_held_objects(&module, held),
            Done::StatusWrite { module } => {
                if let Some(state) = self.modules.get_mut(&module) {
                    state.reporting.is_sending = false;
                }
            }
            Done::PolicyReports(reporter) => self.reporter = Some(reporter),
            Done::Sighting(sighting) => self.handle_sighting(sighting),
            Done::Other => {}
        }
        Ok(())
    }

    fn handle_own_watch(&mut self, signal: OwnWatch) {
        match signal {
            OwnWatch::ReconcileModules(Signal::Event(event)) => self.handle_resource_event(event),
            OwnWatch::ReconcileModules(Signal::Alive) => self.module_watch.note_recovery(),
            OwnWatch::ReconcileModules(Signal::Failed(cause)) => {
                if self.module_watch.note_failure() {
                    tracing::warn!("cannot watch ReconcileModules, and will try again: {cause}");
                }
            }
            OwnWatch::Explanations(Signal::Event(event)) => self.handle_explanation_event(event),
            OwnWatch::ReconcileModules(Signal::Expired) | OwnWatch::Explanations(_) => {}
        }
    }

    fn tick(&mut self, is_stopping: bool) {
        self.replica.follow_election(&mut self.driver);
        self.start_due_loads();
        self.end_stopped_canaries();
        self.lend_child_places();
        self.end_handovers();
        self.note_lost_history();
        self.flush_history();
        self.follow_registrations();

        let is_periodic = Instant::now() >= self.next_report;
        if is_periodic {
            self.next_report = Instant::now() + REPORT_PERIOD;
            self.metrics.set_shards(self.replica.shard_count());
            self.metrics
                .set_failing_watches(self.driver.outages().count());
            self.look_at_server();
            self.take_up_releases();
            self.list_held_objects();
            self.delete_abandoned_questions();
            self.start_policy_reports();
        }
        self.report_modules(is_periodic);
        self.health
            .set(self.failure(), self.why_not_ready(is_stopping));
    }

    /// Why the host cannot work, if that has lasted.
    fn failure(&self) -> Option<String> {
        let limit = self.config.watch_period * FAILED_PERIODS;
        // While the server answers, a kind's trouble is that of its modules, and no restart would cure it.
        let mut lasting = self
            .driver
            .outages()
            .filter(|own| own.since.elapsed() > limit);
        let is_cut_off = self.lookout.is_server_silent || self.driver.is_cut_off();
        if let Some(outage) = lasting.next().filter(|_| is_cut_off) {
            return Some(format!("the watch of {} cannot be restarted", outage.watch));
        }
        if self.replica.failing_for() > limit {
            return Some("its Leases cannot be read or written".into());
        }
        if self.module_watch.failing_for() > limit {
            return Some("the watch of ReconcileModules cannot be restarted".into());
        }
        None
    }

    fn why_not_ready(&self, is_stopping: bool) -> Option<&'static str> {
        if is_stopping {
            return Some("it is stopping");
        }
        let have_started = self
            .modules
            .values()
            .all(|module| module.reporting.has_started);
        if !self.has_tried_every_module() || !have_started {
            return Some("its modules are starting");
        }
        if self.admission.lacks_certificate() {
            return Some("its webhook has no certificate yet");
        }
        None
    }
}
