//! Follows what decides the effect of a write, beside the object: CRDs and mutating webhooks.
//!
//! No module reads these, so they are not in the engine's cache. A host may lack the right to watch them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::Instant;
use trimtab_engine::{Engine, Watch, WatchEvent};
use trimtab_model::schema::Origin;
use trimtab_model::{Kind, Object, RefusalKind};

use crate::discover::definition_watch;
use crate::{Api, Signal};

/// The server takes up a webhook's change through a cache of its own, a moment after the host hears of it.
const ADMISSION_DELAY: Duration = Duration::from_secs(3);
/// How often a host that may not watch the webhooks asks again about the writes that it holds back.
const BLIND_PERIOD: Duration = Duration::from_secs(3600);

struct Followed<S> {
    watch: Watch,
    /// None once the server has refused it, or if it would.
    subscription: Option<S>,
    /// What it last showed.
    objects: Option<Vec<Object>>,
}

pub(crate) struct ConfigWatches<A: Api> {
    followed: Vec<Followed<A::Subscription>>,
    sender: UnboundedSender<(Watch, Signal)>,
    receiver: UnboundedReceiver<(Watch, Signal)>,
    period: Duration,
    follows_webhooks: bool,
    /// When to tell the engine that admission has changed.
    admission_due: Option<Instant>,
}

fn is_webhooks(watch: &Watch) -> bool {
    &*watch.kind.name == "MutatingWebhookConfiguration"
}

impl<A: Api> ConfigWatches<A> {
    pub fn new(period: Duration) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            followed: Vec::new(),
            sender,
            receiver,
            period,
            follows_webhooks: false,
            admission_due: None,
        }
    }

    /// Whether the engine has come to need the webhooks. Most hosts never do, and do not watch them.
    pub fn is_outdated(&self, engine: &Engine) -> bool {
        engine.holds_back_writes() && !self.follows_webhooks
    }

    /// Follows what the engine's modules need now, and no more.
    pub fn update(&mut self, engine: &mut Engine, api: &Arc<A>) {
        self.follows_webhooks = engine.holds_back_writes();
        let wanted = self.wanted(engine);
        self.followed.retain(|own| wanted.contains(&own.watch));
        for watch in wanted {
            if self.followed.iter().all(|own| own.watch != watch) {
                self.follow(watch, api);
            }
        }

        // A module that has just been loaded brings the schemas of the time of its admission.
        for followed in self.followed.iter().filter(|own| !is_webhooks(&own.watch)) {
            for definition in followed.objects.iter().flatten() {
                engine.handle_definition(definition);
            }
        }
    }

    fn wanted(&self, engine: &Engine) -> Vec<Watch> {
        let kinds: BTreeSet<_> = engine.watches().map(|(_, watch)| &watch.kind).collect();
        let webhooks = Kind::new(
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
        );

        let mut wanted = Vec::new();
        for kind in kinds {
            let info = engine.catalog().get(kind);
            if info.origin == Origin::Custom {
                wanted.push(definition_watch(kind, &info.plural));
            }
            if self.follows_webhooks {
                wanted.push(Watch::all(webhooks.clone().in_cluster(&kind.cluster), ""));
            }
        }
        wanted
    }

    fn follow(&mut self, watch: Watch, api: &Arc<A>) {
        if api.is_confined() {
            if is_webhooks(&watch) {
                self.admission_due = Some(Instant::now() + BLIND_PERIOD);
            }
            self.followed.push(Followed {
                watch,
                subscription: None,
                objects: None,
            });
            return;
        }
        let sender = self.sender.clone();
        let label = watch.clone();
        let deliver = move |signal| {
            let _ = sender.send((label.clone(), signal));
        };
        self.followed.push(Followed {
            subscription: Some(api.clone().subscribe(watch.clone(), self.period, deliver)),
            watch,
            objects: None,
        });
    }

    /// The next signal, or none when a timer has run out. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<(Watch, Signal)> {
        match self.admission_due {
            Some(due) => tokio::time::timeout_at(due, self.receiver.recv())
                .await
                .ok()?,
            None => self.receiver.recv().await,
        }
    }

    /// Takes what [`Self::next`] gave.
    pub fn handle(&mut self, next: Option<(Watch, Signal)>, engine: &mut Engine) {
        let Some((watch, signal)) = next else {
            engine.handle_admission_change();
            let mut webhooks = self.followed.iter().filter(|own| is_webhooks(&own.watch));
            let is_blind = webhooks.any(|own| own.subscription.is_none());
            self.admission_due = is_blind.then(|| Instant::now() + BLIND_PERIOD);
            return;
        };
        let Some(followed) = self.followed.iter_mut().find(|own| own.watch == watch) else {
            return;
        };

        match signal {
            Signal::Event(event) if is_webhooks(&watch) => {
                if followed.take(event) {
                    self.admission_due = Some(Instant::now() + ADMISSION_DELAY);
                }
            }
            Signal::Event(event) => {
                followed.take(event);
                for definition in followed.objects.iter().flatten() {
                    engine.handle_definition(definition);
                }
            }
            Signal::Failed(cause)
                if cause.is_unauthorized() || cause.kind == RefusalKind::NotFound =>
            {
                followed.subscription = None;
                if is_webhooks(&watch) {
                    self.admission_due = Some(Instant::now() + BLIND_PERIOD);
                    tracing::warn!("a webhook's removal is noticed only within an hour: {cause}");
                } else {
                    let name = &watch.name;
                    tracing::warn!("a change to the CRD {name} will cost dry runs: {cause}");
                }
            }
            Signal::Failed(_) | Signal::Expired | Signal::Alive => {}
        }
    }
}

impl<S> Followed<S> {
    /// Takes an event, and says whether it tells of a change. The first list does not.
    fn take(&mut self, event: WatchEvent) -> bool {
        let before = self.objects.clone();
        let objects = self.objects.get_or_insert_default();
        match event {
            WatchEvent::Listed(listed, _) => *objects = listed,
            WatchEvent::Changed(object) => {
                objects.retain(|own| own.key() != object.key());
                objects.push(object);
            }
            WatchEvent::Removed(object) => objects.retain(|own| own.key() != object.key()),
        }
        objects.sort_by(|a, b| a.key().cmp(b.key()));
        before.is_some_and(|before| before != *objects)
    }
}
