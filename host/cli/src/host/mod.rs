//! The host on a cluster: one loop that joins the driver with the sources of modules, the Leases and
//! what it reports. Anything slow runs in a task of its own, and comes back as a [`Message`].

mod admin;
mod admit;
mod answer;
pub mod files;
mod metrics;
mod policy;
mod removal;
mod roster;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use admin::Health;
use admit::{Admitted, Refusal, Venue};
use answer::Recent;
pub use answer::{Answer, explanations};
use anyhow::{Result, bail};
use metrics::Metrics;
use roster::Seat;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior};
use trimtab_engine::{Engine, Watch, WatchEvent};
use trimtab_kube::{Clusters, Driver, Election, Fence, News, Options, Shards, Signal};
use trimtab_model::{Key, Kind, Object, RefusalKind};

use crate::args::Run;
use crate::journal::Recorder;
use crate::logging;
use trimtab_api::API_VERSION;
use trimtab_loader::Loaded;
use trimtab_loader::Loader;

/// How often the host looks at its shards, its retries and its statuses.
const TICK: Duration = Duration::from_millis(100);
/// Counts are reported this often. A change of state is reported at once.
const REPORT_EVERY: Duration = Duration::from_secs(2);
/// Health fails when a watch has not worked for this many of its periods.
const PATIENCE: u32 = 5;
/// The field manager of the host's own writes.
const MANAGER: &str = "trimtab";

/// Why the host stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With `--once`, nothing was left to do.
    Quiet,
    /// It was told to, and finished the plans in flight.
    Stopped,
}

enum Message {
    /// From the watch of ReconcileModules.
    Resources(Signal),
    /// From the watch of Explanations.
    Questions(Signal),
    /// The files of `-m` have changed.
    Files(Vec<Loaded>),
    /// A module's admission, which had this ticket, has ended.
    Admitted(String, u64, Box<Result<Admitted, Refusal>>),
    /// These objects carry the finalizer of a module that is being removed.
    Held(String, Result<Vec<Key>>),
    /// A module's status has been sent.
    Reported(String),
}

pub struct Host<'a> {
    args: &'a Run,
    venue: Arc<Venue>,
    driver: Driver,
    seats: BTreeMap<String, Seat>,
    /// Whether it has been told which modules are wanted.
    listed: bool,
    /// Since when the watch of ReconcileModules has been failing.
    deaf_since: Option<Instant>,
    tickets: u64,
    inbox: (
        mpsc::UnboundedSender<Message>,
        mpsc::UnboundedReceiver<Message>,
    ),
    identity: String,
    shards: Option<Shards>,
    /// The shards that the engine works in.
    active: BTreeSet<usize>,
    election: Option<(oneshot::Sender<()>, tokio::task::JoinHandle<()>)>,
    recorder: Option<Recorder>,
    recent: Option<Recent>,
    questions: BTreeMap<Key, (Object, Instant)>,
    metrics: Metrics,
    health: Health,
    report_at: Instant,
}

fn resources() -> Kind {
    Kind::new(API_VERSION, "ReconcileModule")
}

impl<'a> Host<'a> {
    pub async fn new(args: &'a Run, loader: Loader, clusters: Clusters) -> Result<Self> {
        let home = args
            .host_namespace
            .as_deref()
            .unwrap_or(clusters.default_namespace())
            .to_owned();
        // A restarted container has the old one's name, and must not take its leases for its own.
        let name = std::env::var("HOSTNAME")
            .ok()
            .filter(|name| trimtab_model::names::is_dns_label(name))
            .unwrap_or("host".into());
        let identity = format!(
            "{name}-{}",
            String::from_iter((0..5).map(|_| fastrand::lowercase()))
        );
        let count = args.shards.or(args.leader_elect.then_some(1));
        let election = count.map(|count| {
            Election::new(
                clusters.clone(),
                &home,
                MANAGER,
                &identity,
                count.into(),
                args.lease_duration,
            )
        });
        let shards = election.as_ref().map(Election::shards);
        let fence = shards.clone().map(|shards| {
            Arc::new(move |module: &str, key: &Key| {
                shards.deadline(shards.of(module, &key.namespace))
            }) as Fence
        });
        let options = Options {
            max_decisions: trimtab_sandbox::MAX_CALLS - admit::AT_ONCE,
            write_rate: args.write_rate,
            watch_period: args.watch_period,
            fence,
        };
        let (mut driver, metrics, health) = (
            Driver::new(clusters.clone(), options)?,
            Metrics::default(),
            Health::default(),
        );
        if shards.is_some() {
            driver.set_share(Arc::new(|_, _| false));
        }
        let recorder = Recorder::open(&args.recording)?;
        if let Some(address) = args.listen {
            admin::serve(address, health.clone(), metrics.registry()).await?;
        }
        let election = election.map(|election| {
            let (stop, stopped) = oneshot::channel();
            (
                stop,
                tokio::spawn(election.run(async { drop(stopped.await) })),
            )
        });
        Ok(Self {
            args,
            venue: Arc::new(Venue::new(args, loader, clusters, home)),
            driver,
            seats: BTreeMap::new(),
            listed: false,
            deaf_since: None,
            tickets: 0,
            inbox: mpsc::unbounded_channel(),
            identity: if shards.is_some() {
                identity
            } else {
                "host".into()
            },
            shards,
            active: BTreeSet::new(),
            election,
            recorder,
            recent: None,
            questions: BTreeMap::new(),
            metrics,
            health,
            report_at: Instant::now(),
        })
    }

    pub fn engine(&self) -> &Engine {
        self.driver.engine()
    }

    /// Takes its modules from `-m`.
    pub fn run_files(&mut self, loaded: Vec<Loaded>) {
        if self.args.watch {
            files::watch(
                self.venue.loader.clone(),
                self.args.modules.clone(),
                self.inbox.0.clone(),
            );
        }
        self.want_files(loaded);
    }

    /// Takes its modules from the cluster.
    pub async fn run_resources(&mut self) -> Result<()> {
        let mut clusters = self.venue.clusters.clone();
        clusters.discover([resources(), explanations()]).await?;
        self.driver.set_modules(Vec::new(), &clusters);
        let selector = self.args.policy.module_selector.clone().unwrap_or_default();
        let streams = [
            (
                Watch {
                    selector,
                    ..Watch::all(resources(), "")
                },
                Message::Resources as fn(_) -> _,
            ),
            (Watch::all(explanations(), ""), Message::Questions),
        ];
        for (watch, wrap) in streams {
            clusters.try_list(&watch).await?;
            let (clusters, inbox, period) = (
                clusters.clone(),
                self.inbox.0.clone(),
                self.args.watch_period,
            );
            tokio::spawn(async move {
                clusters
                    .follow(&watch, period, |signal| drop(inbox.send(wrap(signal))))
                    .await
            });
        }
        self.recent = Some(Recent::default());
        tracing::info!("watching the cluster's ReconcileModules");
        Ok(())
    }

    /// Works until `stop` ends or, with `--once`, until nothing is left to do.
    pub async fn serve(&mut self, stop: impl Future<Output = ()>) -> Result<Ending> {
        let (mut stop, mut stopping, mut ticks) =
            (std::pin::pin!(stop), false, tokio::time::interval(TICK));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let ending = loop {
            tokio::select! {
                news = self.driver.next() => self.handle_news(news)?,
                Some(message) = self.inbox.1.recv() => self.handle_message(message)?,
                _ = ticks.tick() => self.tick(stopping),
                () = &mut stop, if !stopping => {
                    stopping = true;
                    self.driver.stop();
                }
            }
            if stopping && self.driver.is_drained() {
                break Ending::Stopped;
            }
            if self.args.once
                && self.is_started()
                && self.engine().is_settled()
                && self.driver.is_drained()
            {
                break Ending::Quiet;
            }
        };
        if let Some((stop, election)) = self.election.take() {
            drop(stop);
            election.await?;
        }
        Ok(ending)
    }

    fn handle_news(&mut self, news: News) -> Result<()> {
        match news {
            News::Moved => {}
            News::Decided(decision, took) => {
                self.metrics.decided(&decision, took);
                self.recorder
                    .iter_mut()
                    .for_each(|recorder| recorder.decided(&decision));
            }
            News::Finished(report) => {
                logging::report(&report);
                self.metrics.finished(&report);
                self.recorder
                    .iter_mut()
                    .for_each(|recorder| recorder.finished(&report));
                self.recent
                    .iter_mut()
                    .for_each(|recent| recent.add(&report));
            }
            News::Outage(outage)
                if self.args.once && outage.cause.kind != RefusalKind::Unavailable =>
            {
                bail!("cannot list {}: {}", outage.watch, outage.cause)
            }
            News::Outage(outage) => {
                tracing::warn!(
                    "cannot watch {}, and will try again: {}",
                    outage.watch,
                    outage.cause
                )
            }
        }
        Ok(())
    }

    fn handle_message(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Resources(Signal::Event(event)) => self.want_resources(event),
            Message::Resources(Signal::Alive) => self.deaf_since = None,
            Message::Resources(Signal::Failed(cause)) => {
                self.deaf_since.is_none().then(|| {
                    tracing::warn!("cannot watch ReconcileModules, and will try again: {cause}")
                });
                self.deaf_since.get_or_insert_with(Instant::now);
            }
            Message::Questions(Signal::Event(WatchEvent::Listed(questions, _))) => questions
                .into_iter()
                .for_each(|question| self.answer(question)),
            Message::Questions(Signal::Event(WatchEvent::Changed(question))) => {
                self.answer(question)
            }
            Message::Questions(Signal::Event(WatchEvent::Removed(question))) => {
                drop(self.questions.remove(question.key()))
            }
            Message::Questions(_) => {}
            Message::Files(loaded) => self.want_files(loaded),
            Message::Admitted(name, ticket, result) => self.seat(&name, ticket, *result)?,
            Message::Held(name, held) => self.handle_held(&name, held),
            Message::Reported(name) => self
                .seats
                .get_mut(&name)
                .into_iter()
                .for_each(|seat| seat.reporting = false),
        }
        Ok(())
    }

    /// Whether every wanted module has had its first try.
    fn is_started(&self) -> bool {
        self.listed && self.seats.values().all(Seat::has_been_tried)
    }

    /// Whether this replica is the one that reconciles a module's objects in a namespace.
    fn is_responsible(&self, module: &str, namespace: &str) -> bool {
        self.shards
            .as_ref()
            .is_none_or(|shards| self.active.contains(&shards.of(module, namespace)))
    }

    fn tick(&mut self, stopping: bool) {
        if let Some(shards) = self.shards.clone() {
            let active = shards.active();
            if active != self.active {
                tracing::info!("{} now holds the shards {active:?}", self.identity);
                let (own, map) = (active.clone(), shards.clone());
                self.driver.set_share(Arc::new(move |module, key| {
                    own.contains(&map.of(module, &key.namespace))
                }));
                self.active = active;
            }
            let engine = self.driver.engine();
            shards.drain(|shard| {
                !self.active.contains(&shard)
                    && !engine
                        .is_busy_with(&|module, key| shards.of(module, &key.namespace) == shard)
            });
        }
        self.admit_due();
        let everyone = Instant::now() >= self.report_at;
        if everyone {
            self.report_at = Instant::now() + REPORT_EVERY;
            self.metrics.holding(
                self.shards.as_ref().map_or(1, |_| self.active.len()),
                self.driver.outages().count(),
            );
            self.tend_removals();
            self.sweep_questions();
        }
        self.report(everyone);

        let silent = self
            .driver
            .outages()
            .filter(|outage| outage.cause.kind == RefusalKind::Unavailable)
            .map(|outage| (outage.since, outage.watch.to_string()));
        let dead = silent
            .chain(
                self.deaf_since
                    .map(|since| (since, "ReconcileModules".into())),
            )
            .find(|(since, _)| since.elapsed() > self.args.watch_period * PATIENCE);
        let waiting = match self.is_started() && self.seats.values().all(|seat| seat.is_under_way) {
            _ if stopping => Some("it is stopping"),
            started => (!started).then_some("its modules are starting"),
        };
        self.health.set(
            dead.map(|(_, watch)| format!("the watch of {watch} cannot be restarted")),
            waiting,
        );
    }
}
