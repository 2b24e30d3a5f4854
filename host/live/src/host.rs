//! The host of a scenario: the driver of `trimtab run`, stepped, and confined to the scratch.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use jiff::Timestamp;
use trimtab_admission::{Attempt, Chain};
use trimtab_engine::{Decision, Module, Observations, Report, Snapshot, Watch, WatchEvent};
use trimtab_kube::{Answer, Api, Driver, Error, News, Signal};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object, Refusal, Reply, Request, Verb};

use crate::mirror::Update;
use crate::scratch::Scratch;

pub struct Host {
    pub driver: Driver<ScratchApi>,
    shared: Arc<Mutex<Shared>>,
}

/// A write of the host's that the server has accepted.
pub struct Write {
    pub key: Key,
    /// None if the object is gone.
    pub after: Option<Object>,
}

/// What the driver sees in place of a whole cluster.
#[derive(Clone)]
pub struct ScratchApi {
    scratch: Scratch,
    shared: Arc<Mutex<Shared>>,
}

struct Shared {
    /// What a new watch of the driver's lists.
    objects: Snapshot,
    subscribers: Vec<Weak<Subscriber>>,
    writes: Vec<Write>,
    /// None unless a module has `admission`.
    admission: Option<Chain>,
    now: Timestamp,
}

/// One of the driver's watches.
pub struct Subscriber {
    watch: Watch,
    deliver: Box<dyn Fn(Signal) + Send + Sync>,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host {
    /// A host whose caches hold `objects`. It learns of changes only through [`Self::notify`].
    pub fn start(
        scratch: Scratch,
        objects: Snapshot,
        modules: Vec<Arc<Module>>,
        observations: Observations,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let shared = Arc::new(Mutex::new(Shared {
            objects,
            subscribers: Vec::new(),
            writes: Vec::new(),
            admission: admission_of(&modules),
            now,
        }));
        let api = ScratchApi {
            scratch,
            shared: shared.clone(),
        };

        let mut driver = Driver::stepped(api, modules, now)?;
        driver.observe(observations);
        Ok(Self { driver, shared })
    }

    /// Runs `modules` from now on.
    pub fn swap(&mut self, modules: Vec<Arc<Module>>) {
        lock(&self.shared).admission = admission_of(&modules);
        self.driver.give_engine(modules);
    }

    pub fn set_clock(&mut self, now: Timestamp) {
        lock(&self.shared).now = now;
        self.driver.set_clock(now);
    }

    /// Sends the request of a step.
    pub async fn send(&self, request: &Request) -> Reply {
        self.driver.clusters().admit_and_send(request).await
    }

    /// Tells each of the driver's watches what it would see of `update`.
    pub fn notify(&self, update: &Update) {
        let mut shared = lock(&self.shared);
        shared.objects.set(&update.key, update.after.clone());

        for subscriber in shared.subscribers.iter().filter_map(Weak::upgrade) {
            let watch = &subscriber.watch;
            let event = match (&update.before, &update.after) {
                (_, Some(after)) if watch.matches(after) => WatchEvent::Changed(after.clone()),
                // A server reports an object that has left a watch's selector as deleted.
                (Some(before), after) if watch.matches(before) => {
                    WatchEvent::Removed(after.as_ref().unwrap_or(before).clone())
                }
                _ => continue,
            };
            (subscriber.deliver)(Signal::Event(event));
        }
    }

    /// Makes the next decision, if one is due, and carries its plan out to the end.
    pub async fn decide(&mut self, reports: &mut Vec<Report>) -> Option<Arc<Decision>> {
        if self.driver.due() == 0 || !self.driver.start_decision() {
            return None;
        }

        let mut made = None;
        while !self.driver.is_drained() {
            match self.driver.next().await {
                News::Decided(decision, _) => made = Some(decision),
                News::Finished(report) => reports.push(report),
                News::Outage(_) | News::OverQuota(..) | News::Moved => {}
            }
        }
        made
    }

    /// The writes since the last call, in order.
    pub fn take_writes(&self) -> Vec<Write> {
        std::mem::take(&mut lock(&self.shared).writes)
    }
}

fn admission_of(modules: &[Arc<Module>]) -> Option<Chain> {
    if modules.iter().all(|own| own.admission.is_none()) {
        return None;
    }
    let mut chain = Chain::default();
    chain.set_modules(modules);
    Some(chain)
}

impl ScratchApi {
    /// Sends a request of the host's or of a step. An Event is only answered as if it had been sent: one
    /// about a cluster-scoped object could go nowhere but into the real `default` namespace.
    async fn admit_and_send(&self, request: &Request) -> Reply {
        if request.target.kind.is("", "Event")
            && let Some(body) = request.verb.body()
        {
            return Ok(Object::new("", body.clone()).ok());
        }
        self.admit(request).await?;
        self.scratch.send(request).await
    }

    /// Has the modules review what a dry run says that the server would store.
    async fn admit(&self, request: &Request) -> Result<(), Refusal> {
        let (admission, objects, now) = {
            let shared = lock(&self.shared);
            (shared.admission.clone(), shared.objects.clone(), shared.now)
        };
        let Some(admission) = admission.filter(|_| request.verb.body().is_some()) else {
            return Ok(());
        };
        let dry_run = Request {
            dry_run: true,
            ..request.clone()
        };
        let Some(new) = self.scratch.send(&dry_run).await? else {
            return Ok(());
        };
        let old = objects.get(&request.target).map(Object::whole);
        let attempt = Attempt {
            request,
            old: old.as_ref(),
            catalog: self.catalog(),
            objects: &objects,
            now,
        };
        admission.validate(&attempt, Some(&new.whole())).map(drop)
    }
}

impl Api for ScratchApi {
    type Subscription = Arc<Subscriber>;

    fn catalog(&self) -> &Catalog {
        self.scratch.clusters.catalog()
    }

    fn knows(&self, kind: &Kind) -> bool {
        self.scratch.clusters.knows(kind)
    }

    fn learn(&mut self, catalog: &Catalog) {
        self.scratch.clusters.learn(catalog);
    }

    async fn send(&self, request: &Request) -> Answer {
        let reply = self.admit_and_send(request).await;
        if let Ok(after) = &reply
            && !request.dry_run
            && request.verb != Verb::Get
        {
            lock(&self.shared).writes.push(Write {
                key: request.target.clone(),
                after: after.clone(),
            });
        }
        // The memory cluster gives no warnings, and a scenario must go alike on both.
        reply.into()
    }

    fn subscribe(
        self: Arc<Self>,
        watch: Watch,
        _period: Duration,
        deliver: impl Fn(Signal) + Send + Sync + 'static,
    ) -> Arc<Subscriber> {
        let mut shared = lock(&self.shared);
        let listed = shared.objects.iter().filter(|object| watch.matches(object));
        deliver(Signal::Event(WatchEvent::Listed(
            listed.cloned().collect(),
            None,
        )));

        let deliver = Box::new(deliver);
        let subscriber = Arc::new(Subscriber { watch, deliver });
        shared.subscribers.push(Arc::downgrade(&subscriber));
        subscriber
    }
}
