//! The loop that gives the engine real time, threads and a network.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use trimtab_engine::{
    Decision, Engine, Module, Observation, Probe, Report, Settings, Watch, WatchEvent, WorkId,
};
use trimtab_model::{Refusal, RefusalKind, Reply};

use crate::{Clusters, Error};

/// Objects that one module may be deciding or writing for at once.
const PLANS_PER_MODULE: usize = 16;
/// Timers are set by the wall clock, which can jump, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Nothing was left to do.
    Quiet,
    /// It was told to stop, and finished the plans in flight.
    Stopped,
}

enum Done {
    Decision(Box<Decision>),
    Reply(WorkId, Reply),
}

/// An engine and the clusters that it works on.
pub struct Driver {
    engine: Engine,
    clusters: Arc<Clusters>,
    watches: Vec<Watch>,
    max_decisions: usize,
}

impl Driver {
    /// Asks the clusters about the modules' kinds. At most `max_decisions` will run at once.
    pub async fn new(
        mut clusters: Clusters,
        modules: Vec<Arc<Module>>,
        max_decisions: usize,
    ) -> Result<Self, Error> {
        let scopes = modules.iter().flat_map(|module| module.manifest.scopes());
        clusters.discover(scopes.map(|scope| scope.kind.clone()).collect::<Vec<_>>()).await?;
        // Each module gets its own threads, so the system shares the cores between a spinning module
        // and a healthy one.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let decisions = cores.min(max_decisions / modules.len().max(1)).max(1);
        let settings = Settings { decisions, plans: PLANS_PER_MODULE, seed: fastrand::u64(..) };
        let mut engine = Engine::new(modules, clusters.catalog().clone(), settings);
        engine.enable_probes();
        Ok(Self {
            watches: engine.watches().cloned().collect(),
            engine,
            clusters: Arc::new(clusters),
            max_decisions,
        })
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Fills the caches once, and gives the engine to a caller that only wants its decisions.
    pub async fn into_filled_engine(mut self) -> Result<Engine, Error> {
        let lists =
            futures::future::join_all(self.watches.iter().map(|watch| self.clusters.list(watch))).await;
        for (index, list) in lists.into_iter().enumerate() {
            let (event, _) =
                list.map_err(|cause| Error::List { watch: self.watches[index].to_string(), cause })?;
            self.engine.handle_event(index, event);
        }
        Ok(self.engine)
    }

    /// Reconciles until `stop` resolves or, with `once`, until nothing is left to do.
    pub async fn run(
        &mut self,
        once: bool,
        stop: impl Future<Output = ()>,
        mut observe: impl FnMut(Report),
    ) -> Result<Ending, Error> {
        let (mut events, _followers) = self.follow();
        let (mut tasks, mut deciding, mut stopping) = (JoinSet::new(), 0, false);
        // A run does not wait for these when it stops.
        let mut probes: JoinSet<(Observation, Probe)> = JoinSet::new();
        let mut stop = std::pin::pin!(stop);
        loop {
            while !stopping && deciding < self.max_decisions {
                let Some(job) = self.engine.poll_job(Timestamp::now()) else { break };
                tasks.spawn_blocking(move || Done::Decision(Box::new(job.run())));
                deciding += 1;
            }
            while let Some((id, request)) = self.engine.poll_request() {
                let clusters = self.clusters.clone();
                tasks.spawn(async move { Done::Reply(id, clusters.send(&request).await) });
            }
            while let Some(probe) = self.engine.poll_probe(Timestamp::now()) {
                probes.spawn(async move { (trimtab_probe::run(&probe).await, probe) });
            }
            std::iter::from_fn(|| self.engine.poll_report()).for_each(&mut observe);
            if stopping && tasks.is_empty() {
                return Ok(Ending::Stopped);
            }
            if once && self.engine.is_settled() {
                return Ok(Ending::Quiet);
            }

            let until =
                |at: Timestamp| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
            let sleep = self.engine.next_deadline().map_or(LONGEST_SLEEP, until).min(LONGEST_SLEEP);
            tokio::select! {
                Some(done) = tasks.join_next() => match done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) {
                    Done::Decision(decision) => {
                        deciding -= 1;
                        self.engine.handle_decision(*decision, Timestamp::now());
                    }
                    Done::Reply(id, reply) => self.engine.handle_reply(id, reply, Timestamp::now()),
                },
                Some(Ok((observation, probe))) = probes.join_next() => {
                    self.engine.handle_observation(probe, observation, Timestamp::now());
                }
                Some(first) = events.recv() => {
                    // Taking all that has arrived lets the events coalesce before the next decision.
                    let waiting = events.len();
                    for (index, event) in std::iter::once(first).chain((0..waiting).map_while(|_| events.try_recv().ok())) {
                        self.handle_event(index, event, once)?;
                    }
                }
                () = &mut stop, if !stopping => stopping = true,
                () = tokio::time::sleep(sleep), if !stopping && deciding < self.max_decisions => {}
            }
        }
    }

    /// Starts a task for each watch. They end when the returned set is dropped.
    fn follow(&self) -> (mpsc::UnboundedReceiver<Delivery>, JoinSet<()>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut followers = JoinSet::new();
        for (index, watch) in self.watches.iter().cloned().enumerate() {
            let (clusters, sender) = (self.clusters.clone(), sender.clone());
            followers.spawn(async move {
                clusters.follow(&watch, |event| drop(sender.send((index, event)))).await
            });
        }
        (receiver, followers)
    }

    fn handle_event(
        &mut self,
        index: usize,
        event: Result<WatchEvent, Refusal>,
        once: bool,
    ) -> Result<(), Error> {
        match event {
            Ok(event) => self.engine.handle_event(index, event),
            Err(cause) if once && cause.kind != RefusalKind::Unavailable => {
                return Err(Error::List { watch: self.watches[index].to_string(), cause });
            }
            Err(cause) => tracing::warn!("cannot watch {}, and will try again: {cause}", self.watches[index]),
        }
        Ok(())
    }
}

type Delivery = (usize, Result<WatchEvent, Refusal>);
