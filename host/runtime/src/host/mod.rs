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
mod rights;
mod start;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::OptionFuture;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use trimtab_engine::Engine;
use trimtab_kube::{Clusters, Driver, News, Signal};
use trimtab_loader::{Loaded, Team};
use trimtab_model::{Refusal, RefusalKind, text};

use self::answers::Questions;
use self::journal::BackgroundRecorder;
use self::lookout::{Lookout, Sighting};
use self::module_watch::ModuleWatch;
use self::modules::Loads;
use crate::admission::{Admission, Want};
use crate::config::Config;
use crate::explain::historian::Historian;
use crate::health::Health;
use crate::logs;
use crate::metrics::Metrics;
use crate::module_state::ModuleState;
use crate::policy_reports::Reporter;
use crate::removal::Holds;
use crate::replica::Replica;
use crate::rights::Lack;
use crate::runnable::LoadResult;
use crate::teams::{Names, Roster, Teams};

/// How often the host looks at its shards, its retries and its statuses.
const TICK: Duration = Duration::from_millis(100);
/// A replica may have hundreds of hosts for teams.
const TEAM_TICK: Duration = Duration::from_millis(250);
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
        held: Result<Holds>,
    },
    Rights {
        module: String,
        lack: Result<Option<Lack>, Refusal>,
    },
    /// The host may now list what an earlier version of this module has left.
    InReach(String),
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
pub(crate) enum OwnWatch {
    ReconcileModules(Signal),
    /// A team's host gets this in the place of the ReconcileModules.
    Roster(Roster),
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
    host_namespace: String,
    /// The connections that its modules start with.
    clusters: Clusters,
    /// For the host's own kinds. It has the host's rights, also where the modules have an account's.
    own: Arc<Clusters>,
    driver: Driver,
    replica: Replica,

    /// With this, it is the host of one team's account, inside the cluster's.
    team: Option<Team>,
    /// The hosts that are inside this one.
    teams: Option<Teams>,
    /// The modules that exist, and that neither `modules` nor `module_watch` has.
    modules_elsewhere: Names,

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
    /// The engine, which tells what is cached and what is failing.
    pub fn engine(&self) -> &Engine {
        self.driver.engine()
    }

    /// Reconciles until `stop` ends or, with [`Config::once`], until nothing is left to do.
    ///
    /// After `stop` it starts no decision, gives the plans in flight ten seconds, and gives up its Leases.
    /// The host is then spent, and good only for [`Host::engine`].
    pub async fn serve(&mut self, stop: impl Future<Output = ()>) -> Result<Ending> {
        let mut stop = std::pin::pin!(stop);
        let mut stopping_since: Option<Instant> = None;
        let mut ticks = tokio::time::interval(if self.team.is_some() { TEAM_TICK } else { TICK });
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
                    self.stop();
                }
            }
            self.open_webhook_if_needed()?;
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
        let teams = self.teams.take().map(Teams::finish);
        tokio::join!(self.report_leaving(), OptionFuture::from(teams));
        std::mem::replace(&mut self.replica, Replica::Alone)
            .resign()
            .await?;
        Ok(ending)
    }

    fn stop(&mut self) {
        self.driver.stop();
        if let Some(teams) = &self.teams {
            teams.stop();
        }
        // A team's host also stops when its last module has gone to another account.
        while let Ok(signal) = self.own_watches.receiver.try_recv() {
            self.handle_own_watch(signal);
        }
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
            News::Decided(decision, duration) => {
                if self.modules.contains_key(&*decision.input.module.name) {
                    self.metrics.record_decision(&decision, duration);
                }
            }
            News::Finished(report) => {
                // A team has its history, and could flood a log that it cannot read.
                if self.team.is_none() || tracing::enabled!(tracing::Level::DEBUG) {
                    logs::report(&report);
                }
                // A plan can end after its module has gone.
                if let Some(state) = self.modules.get_mut(&*report.decision.input.module.name) {
                    state.was_refused |= rights::was_refused(&report);
                    self.metrics.record_report(&report);
                }
                if let Some(recorder) = &self.recorder {
                    recorder.finished(report.clone());
                }
                if let Some(history) = &mut self.history {
                    history.add(report);
                }
            }
            News::OverQuota(module, cause) => self.unload(&module, &cause),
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
            Done::Rights { module, lack } => self.handle_rights(&module, lack),
            Done::InReach(module) => self.load_again(&module),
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
            OwnWatch::Roster(roster) => self.handle_roster(roster),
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
        self.follow_teams();
        self.start_due_loads();
        self.review_rights();
        self.end_stopped_canaries();
        self.lend_child_places();
        self.end_handovers();
        self.note_lost_history();
        self.flush_history();
        self.follow_registrations();

        let is_periodic = Instant::now() >= self.next_report;
        if is_periodic {
            self.next_report = Instant::now() + REPORT_PERIOD;
            // A team's trouble shows in its modules' statuses, and is not the replica's.
            if self.team.is_none() {
                self.metrics.set_shards(self.replica.shard_count());
                let failing = self.driver.outages().count();
                self.metrics.set_failing_watches(failing);
            }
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
        if self.awaits_certificate() {
            return Some("its webhook has no certificate yet");
        }
        None
    }
}
