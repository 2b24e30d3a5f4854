//! Gives the engine real time, threads and a network.
//!
//! `run` lets a [`Driver`] work freely. A scenario on a real cluster [steps](Driver::stepped) one instead,
//! a decision at a time and on the scenario's own clock.

mod remembered;
mod requests;
mod retention;
mod watches;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use trimtab_engine::{
    Decision, Engine, Module, Observation, Observations, Probe, Report, Settings, Share, Watch,
    WorkId,
};
use trimtab_model::{Key, Refusal};

use self::remembered::Remembered;
use self::retention::Retention;
use self::watches::{Follower, Source};
use crate::config_watches::ConfigWatches;
use crate::events::Events;
use crate::throttle::Throttle;
use crate::{Answer, Api, Clusters, Error, Signal, Turn, Turns};

/// Objects that one module may be deciding or writing for at once.
const PLANS_PER_MODULE: usize = 16;
/// Each plan is held in memory, and a team chooses how large its plans are.
const PLANS_PER_TEAM_MODULE: usize = 4;
/// Timers are set by the wall clock, which can jump, so no sleep is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Says until when a module may write for an object. None means that it may not now.
pub type Fence = Arc<dyn Fn(&str, &Key) -> Option<Instant> + Send + Sync>;

/// How a driver works.
#[derive(Clone)]
pub struct Options {
    /// How many decisions may run at once, over all modules.
    pub max_decisions: usize,
    /// The most writes in a second.
    pub write_rate: Option<u32>,
    /// How long one watch request lasts.
    pub watch_period: Duration,
    /// Without one, it may always write.
    pub fence: Option<Fence>,
    /// With this, the driver is a team's, and each decision waits for its turn.
    pub turns: Option<Turns>,
}

/// What a driver has to tell.
pub enum News {
    /// A module decided, in this much time. None of its plan has been sent yet.
    Decided(Arc<Decision>, Duration),
    /// A plan ended.
    Finished(Report),
    /// A watch has begun to fail, or fails in a new way.
    Outage(Outage),
    /// What is remembered of this module's decisions no longer fits its team's quota. The caller must stop it.
    OverQuota(Arc<str>, Refusal),
    /// The caches, a probe or the clock moved on.
    Moved,
}

/// A watch that is failing.
#[derive(Clone, Debug)]
pub struct Outage {
    /// Which.
    pub watch: Watch,
    /// Why, the last time.
    pub cause: Refusal,
    /// Since when.
    pub since: Instant,
}

enum Done {
    Decision(Arc<Decision>, Duration),
    Reply(WorkId, Key, Box<Answer>),
}

type DecisionHook = Arc<dyn Fn(&Arc<Decision>) + Send + Sync>;

type Channel<T> = (mpsc::UnboundedSender<T>, mpsc::UnboundedReceiver<T>);

/// An engine and the clusters that it works on.
pub struct Driver<A: Api = Clusters> {
    engine: Engine,
    clusters: Arc<A>,
    options: Options,
    /// The time, if the driver is stepped. None is the wall clock.
    virtual_now: Option<Timestamp>,
    followers: BTreeMap<usize, Follower<A>>,
    last_serial: u64,
    retention: Retention,
    config_watches: ConfigWatches<A>,
    /// When each cluster was last found to have been restored.
    restores: BTreeMap<Arc<str>, Instant>,
    outages: BTreeMap<usize, Outage>,
    signals: Channel<(Source, Signal)>,
    stalls: Channel<WorkId>,
    tasks: JoinSet<Done>,
    /// Nothing waits for these when the driver stops.
    probes: JoinSet<(Observation, Probe)>,
    deciding: usize,
    decision_hooks: Vec<DecisionHook>,
    stopping: bool,
    throttle: Throttle,
    /// None if each Event is to be sent as the module gave it.
    events: Option<Events>,
    news: VecDeque<News>,
    /// Only a team's driver has this.
    remembered: Option<Remembered>,
}

/// The key from which an engine makes the random values in Secrets.
fn entropy() -> Result<[u8; 32], Error> {
    let mut entropy = [0; 32];
    getrandom::fill(&mut entropy).map_err(Error::Entropy)?;
    Ok(entropy)
}

impl Driver {
    /// A driver with no module yet.
    pub fn new(clusters: Clusters, options: Options) -> Result<Self, Error> {
        // Each module gets its own threads, so the system shares the cores between a spinning module and a healthy one.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let settings = Settings {
            decisions: cores.min(8),
            plans: match options.turns {
                Some(_) => PLANS_PER_TEAM_MODULE,
                None => PLANS_PER_MODULE,
            },
            seed: fastrand::u64(..),
            entropy: entropy()?,
            brake: true,
            fair: true,
        };

        let quota = clusters.quota();
        let mut driver = Self::with_settings(clusters, options, settings);
        driver.remembered = quota.map(Remembered::new);
        driver.engine.enable_probes();
        Ok(driver)
    }

    /// Runs `modules` from now on. `learnt` has the connections and kinds that the new ones need.
    pub fn set_modules(&mut self, modules: Vec<Arc<Module>>, learnt: &Clusters) {
        Arc::make_mut(&mut self.clusters).extend(learnt);
        self.give_engine(modules);
    }
}

impl<A: Api> Driver<A> {
    /// A driver that decides only when [`Self::start_decision`] tells it to, and whose clock stands at
    /// `now` until [`Self::set_clock`].
    ///
    /// Like a simulation, it makes no probes, slows no module, and does not fold repeated Events.
    pub fn stepped(clusters: A, modules: Vec<Arc<Module>>, now: Timestamp) -> Result<Self, Error> {
        let options = Options {
            max_decisions: 1,
            write_rate: None,
            watch_period: Duration::from_secs(60),
            fence: None,
            turns: None,
        };
        let settings = Settings {
            decisions: 1,
            plans: 1,
            seed: 0,
            entropy: entropy()?,
            brake: false,
            fair: false,
        };

        let mut driver = Self::with_settings(clusters, options, settings);
        driver.virtual_now = Some(now);
        driver.events = None;
        driver.stop();
        driver.give_engine(modules);
        Ok(driver)
    }

    fn with_settings(clusters: A, options: Options, settings: Settings) -> Self {
        Self {
            engine: Engine::new(Vec::new(), clusters.catalog().clone(), settings),
            clusters: Arc::new(clusters),
            virtual_now: None,
            followers: BTreeMap::new(),
            last_serial: 0,
            retention: Retention::default(),
            config_watches: ConfigWatches::new(options.watch_period),
            restores: BTreeMap::new(),
            outages: BTreeMap::new(),
            signals: mpsc::unbounded_channel(),
            stalls: mpsc::unbounded_channel(),
            tasks: JoinSet::new(),
            probes: JoinSet::new(),
            deciding: 0,
            decision_hooks: Vec::new(),
            stopping: false,
            throttle: Throttle::new(options.write_rate),
            events: Some(Events::default()),
            news: VecDeque::new(),
            remembered: None,
            options,
        }
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The engine, for a change that needs no other watches. [`Self::next`] starts the work that it causes.
    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// The clusters.
    pub fn clusters(&self) -> &Arc<A> {
        &self.clusters
    }

    /// The watches that are failing.
    pub fn outages(&self) -> impl Iterator<Item = &Outage> {
        self.outages.values()
    }

    /// Reconciles only the objects in `share` from now on.
    pub fn set_share(&mut self, share: Share) {
        self.engine.set_share(Some(share));
    }

    /// Has `hook` called with each decision that is not void, on that decision's thread and before its plan
    /// is sent. It may block, which holds up one of that module's places.
    pub fn after_each_decision(&mut self, hook: impl Fn(&Arc<Decision>) + Send + Sync + 'static) {
        self.decision_hooks.push(Arc::new(hook));
    }

    /// Starts no more decisions of its own accord.
    pub fn stop(&mut self) {
        self.stopping = true;
    }

    /// Ends the requests in flight without their replies. The driver is then good only for [`Self::engine`].
    pub fn abandon(&mut self) {
        self.stop();
        self.tasks = JoinSet::new();
    }

    /// Whether no decision or request is under way, and all has been told.
    pub fn is_drained(&self) -> bool {
        self.news.is_empty() && self.engine.in_flight() == 0
    }

    /// Sets the clock, which from then on moves only by this call.
    pub fn set_clock(&mut self, now: Timestamp) {
        self.virtual_now = Some(now);
    }

    fn now(&self) -> Timestamp {
        self.virtual_now.unwrap_or_else(Timestamp::now)
    }

    /// Gives the modules of a stepped driver these results in place of probes.
    pub fn observe(&mut self, observations: Observations) {
        self.engine.observe(observations);
    }

    /// Takes in all that the watches have delivered, and says how many objects wait for a decision.
    pub fn due(&mut self) -> usize {
        self.take_signals();
        self.follow_new_definitions();
        // A watch that has just started may have delivered its list already.
        self.take_signals();
        self.engine.due(self.now())
    }

    /// Starts the next decision, even in a driver that is stopped, and says whether one was due.
    /// [`Self::next`] carries it and its plan on.
    pub fn start_decision(&mut self) -> bool {
        let Some(job) = self.engine.poll_job(self.now()) else {
            return false;
        };
        let hooks = self.decision_hooks.clone();
        let decide = move |turn: Option<Turn>| {
            let start = Instant::now();
            let decision = Arc::new(job.run());
            let took = start.elapsed();
            // The first call reads every Secret that the module did. The loop then only masks.
            decision.secrets();
            drop(turn);
            if decision.gaps.is_empty() {
                hooks.iter().for_each(|hook| hook(&decision));
            }
            Done::Decision(decision, took)
        };
        match self.options.turns.clone() {
            None => self.tasks.spawn_blocking(move || decide(None)),
            Some(turns) => self.tasks.spawn(async move {
                let turn = turns.take().await;
                let decided = tokio::task::spawn_blocking(move || decide(Some(turn))).await;
                decided.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
            }),
        };
        self.deciding += 1;
        true
    }

    /// Works until there is something to tell. Dropping the future loses nothing.
    pub async fn next(&mut self) -> News {
        if let Some(news) = self.news.pop_front() {
            return news;
        }
        self.start_work();

        let sleep = self.time_to_next_deadline().min(LONGEST_SLEEP);
        let can_decide = self.can_decide();
        tokio::select! {
            Some(joined) = self.tasks.join_next() => match joined {
                Ok(done) => self.handle_done(done),
                Err(error) => std::panic::resume_unwind(error.into_panic()),
            },
            Some(Ok((observation, probe))) = self.probes.join_next() => {
                self.engine.handle_observation(probe, observation, self.now());
            }
            Some((source, signal)) = self.signals.1.recv() => {
                self.handle_signal(source, signal);
                // Taking all that has arrived lets the events coalesce before the next decision.
                self.take_signals();
            }
            Some(id) = self.stalls.1.recv() => self.engine.handle_stall(&id),
            next = self.config_watches.next() => self.config_watches.handle(next, &mut self.engine),
            () = tokio::time::sleep(sleep), if can_decide => {}
        }

        while let Some(report) = self.engine.poll_report() {
            self.news.push_back(News::Finished(report));
        }
        // An object that is gone leaves the queue only here, and the caller may be waiting for that.
        if self.news.is_empty() {
            self.start_work();
        }
        self.news.pop_front().unwrap_or(News::Moved)
    }

    fn time_to_next_deadline(&self) -> Duration {
        match self.engine.next_deadline() {
            Some(at) => Duration::try_from(at.duration_since(self.now())).unwrap_or_default(),
            None => Duration::MAX,
        }
    }

    fn can_decide(&self) -> bool {
        !self.stopping && self.deciding < self.options.max_decisions
    }

    fn start_work(&mut self) {
        self.follow_new_definitions();
        if self.config_watches.is_outdated(&self.engine) {
            self.follow_config_watches();
        }
        while let Some((id, request)) = self.engine.poll_request() {
            self.send(id, request);
        }
        while self.can_decide() {
            if !self.start_decision() {
                break;
            }
        }
        while let Some(probe) = self.engine.poll_probe(self.now()) {
            self.probes
                .spawn(async move { (trimtab_probe::run(&probe).await, probe) });
        }
    }

    fn handle_done(&mut self, done: Done) {
        match done {
            Done::Decision(decision, took) => {
                self.deciding -= 1;
                self.cache_everywhere(&decision.gaps.kinds);
                self.engine.handle_decision(decision.clone(), self.now());
                let module = &decision.input.module.name;
                if let Some(remembered) = &mut self.remembered
                    && self.engine.module(module).is_some()
                    && let Err(refusal) = remembered.count(&decision)
                {
                    self.news
                        .push_back(News::OverQuota(module.clone(), refusal));
                }
                if decision.gaps.is_empty() {
                    self.news.push_back(News::Decided(decision, took));
                }
            }
            Done::Reply(id, target, answer) => self.handle_answer(id, &target, *answer),
        }
    }
}
