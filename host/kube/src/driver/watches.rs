//! Keeps up the watches that the engine wants, and hands it what they deliver.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use trimtab_engine::{Module, Share, Watch, WatchEvent};
use trimtab_model::{Kind, RefusalKind};

use super::{Driver, News, Outage};
use crate::watch::GONE_SILENT;
use crate::{Api, Signal};

/// So many events, at most, are taken between two looks at anything else.
const EVENT_BATCH: usize = 4096;
/// The lists that show a restore within this time of the first are about the same one.
const RESTORE_WINDOW: Duration = Duration::from_secs(10);

/// What follows one of the engine's watches.
pub(super) struct Follower<A: Api> {
    watch: Watch,
    serial: u64,
    _subscription: A::Subscription,
}

/// Which follower a signal is from. One that has been replaced may have left signals behind.
#[derive(Clone, Copy)]
pub(super) struct Source {
    id: usize,
    serial: u64,
}

impl<A: Api> Driver<A> {
    /// Runs `modules` from now on. Their kinds must be known already.
    pub fn give_engine(&mut self, modules: Vec<Arc<Module>>) {
        self.engine
            .set_modules(modules, self.clusters.catalog().clone());
        if let Some(remembered) = &mut self.remembered {
            remembered.follow(&self.engine);
        }
        self.follow_config_watches();
        Arc::make_mut(&mut self.clusters).learn(self.engine.catalog());
        let wanted: BTreeMap<_, _> = self
            .engine
            .watches()
            .map(|(id, watch)| (id, watch.clone()))
            .collect();
        self.followers.retain(|id, _| wanted.contains_key(id));
        self.outages.retain(|id, _| wanted.contains_key(id));
        self.update_retention();
        for (id, watch) in wanted {
            if !self.clusters.knows(&watch.kind) {
                // It is optional, or a module is yet to install its CRD. Until then it has no objects.
                self.engine
                    .handle_event(id, WatchEvent::Listed(Vec::new(), None));
            } else if !self.followers.contains_key(&id) {
                self.follow(id, watch);
            }
        }
    }

    /// Whether it has several watches, and all are taken and then get nothing, as behind a broken proxy.
    pub fn is_cut_off(&self) -> bool {
        let is_silent = |id: &usize| {
            self.outages
                .get(id)
                .is_some_and(|own| own.cause.message == GONE_SILENT)
        };
        self.followers.len() > 1 && self.followers.keys().all(is_silent)
    }

    /// Caches only the namespaces in `share` from now on. It must include all that the engine reconciles.
    pub fn cache_only(&mut self, share: Share) {
        self.retention.rules().share = Some(share);
        self.update_retention();
        let retention = self.retention.clone();
        self.follow_again(|_, watch| retention.rules().is_sharded(&watch.kind));
    }

    pub(super) fn cache_everywhere(&mut self, kinds: &BTreeSet<Kind>) {
        for kind in kinds {
            if self.retention.rules().everywhere.insert(kind.clone()) {
                tracing::info!(
                    "a module reads {kind} outside this replica's shards, so all are cached"
                );
                self.update_retention();
            }
        }
    }

    fn update_retention(&mut self) {
        let widened = self.retention.rules().update(&self.engine);
        self.follow_again(|_, watch| widened.contains(&watch.kind));
        if let Some(coverage) = self.retention.rules().coverage() {
            self.engine.set_coverage(coverage);
        }
    }

    /// A stepped driver sees only the objects of its scenario.
    pub(super) fn follow_config_watches(&mut self) {
        if self.virtual_now.is_none() {
            self.config_watches.update(&mut self.engine, &self.clusters);
        }
    }

    /// Lists `watch` afresh. The modules that read it wait for that.
    fn follow(&mut self, id: usize, watch: Watch) {
        self.engine.handle_interruption(id);
        self.last_serial += 1;
        let serial = self.last_serial;
        let sender = self.signals.0.clone();
        let deliver = move |signal| {
            // Sending fails only once the driver is gone.
            let _ = sender.send((Source { id, serial }, signal));
        };

        let period = self.options.watch_period;
        let filter = self.retention.filter();
        let clusters = self.clusters.clone();
        let subscription = clusters.subscribe_filtered(watch.clone(), period, filter, deliver);
        let follower = Follower {
            watch,
            serial,
            _subscription: subscription,
        };
        self.followers.insert(id, follower);
    }

    fn follow_again(&mut self, is_affected: impl Fn(usize, &Watch) -> bool) {
        let mut affected = Vec::new();
        for (id, follower) in &self.followers {
            if is_affected(*id, &follower.watch) {
                affected.push((*id, follower.watch.clone()));
            }
        }
        for (id, watch) in affected {
            self.follow(id, watch);
        }
    }

    /// Starts the watches of the kinds whose CRDs the engine has just seen established.
    pub(super) fn follow_new_definitions(&mut self) {
        if self.engine.take_new_definitions() {
            Arc::make_mut(&mut self.clusters).learn(self.engine.catalog());
            self.give_engine(self.engine.modules().cloned().collect());
        }
    }

    pub(super) fn take_signals(&mut self) {
        for _ in 0..self.signals.1.len().min(EVENT_BATCH) {
            if let Ok((source, signal)) = self.signals.1.try_recv() {
                self.handle_signal(source, signal);
            }
        }
    }

    pub(super) fn handle_signal(&mut self, Source { id, serial }: Source, signal: Signal) {
        let watch = match self.followers.get(&id) {
            Some(follower) if follower.serial == serial => &follower.watch,
            _ => return,
        };
        match signal {
            Signal::Event(event) => {
                if let WatchEvent::Removed(object) = &event {
                    self.retention.rules().unpin(object.key());
                    if let Some(remembered) = &mut self.remembered {
                        remembered.forget_object(object.key());
                    }
                }
                self.engine.handle_event(id, event);
                self.list_restored_clusters(id);
            }
            Signal::Alive => {
                self.outages.remove(&id);
            }
            Signal::Expired => self.engine.handle_interruption(id),
            // A module that installs the CRD must keep running, to install it again.
            Signal::Failed(cause)
                if cause.kind == RefusalKind::NotFound && self.engine.can_lack(&watch.kind) =>
            {
                self.engine
                    .handle_event(id, WatchEvent::Listed(Vec::new(), None));
            }
            Signal::Failed(cause) => {
                self.engine.handle_interruption(id);
                let old = self.outages.remove(&id);
                let outage = Outage {
                    watch: watch.clone(),
                    cause,
                    since: old.as_ref().map_or_else(Instant::now, |old| old.since),
                };
                if old.is_none_or(|old| old.cause.kind != outage.cause.kind) {
                    self.news.push_back(News::Outage(outage.clone()));
                }
                self.outages.insert(id, outage);
            }
        }
    }

    /// After one list has shown a restore, the other watches may not have noticed their break yet.
    fn list_restored_clusters(&mut self, just_listed: usize) {
        for cluster in self.engine.take_restored_clusters() {
            let lately = |time: &Instant| time.elapsed() < RESTORE_WINDOW;
            if self.restores.get(&cluster).is_some_and(lately) {
                continue;
            }
            self.restores.insert(cluster.clone(), Instant::now());
            let kind = &self.followers[&just_listed].watch.kind;
            tracing::warn!(
                "{kind} went back to earlier versions, as after a restore; listing everything again"
            );

            self.follow_again(|id, watch| id != just_listed && watch.kind.cluster == cluster);
        }
    }
}
