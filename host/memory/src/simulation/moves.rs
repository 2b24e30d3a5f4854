//! The single moves that a round is made of, and the ways in which each can go wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::{Decision, Module, Query, Report, Snapshot};
use trimtab_model::{Key, Kind, Object, RefusalKind, Request};

use super::{Happening, Simulation, empty_engine, listing};
use crate::collector;

/// What becomes of one of the host's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It is carried out and answered.
    Normal,
    /// It is carried out, and the host gets no answer.
    ReplyLost,
    /// It never reaches the cluster.
    Lost,
}

fn is_event(key: &Key) -> bool {
    key.kind.is("", "Event")
}

impl Simulation {
    /// How many objects wait for a decision.
    pub fn due(&mut self) -> usize {
        self.engine.due(self.cluster.now)
    }

    /// Makes the next decision, if one is due. None of its plan is sent yet.
    pub fn decide(&mut self) -> Option<Arc<Decision>> {
        let decision = Arc::new(self.engine.poll_job(self.cluster.now)?.run());
        self.engine
            .handle_decision(decision.clone(), self.cluster.now);
        self.collect_requests();
        Some(decision)
    }

    /// Lets the other objects that are due go before the next one, and names that.
    pub fn defer(&mut self) -> Option<Key> {
        self.engine.defer()
    }

    /// The host's next request.
    pub fn next_request(&self) -> Option<&Request> {
        self.outbox.front().map(|(_, request)| request)
    }

    /// Sends the host's next request.
    pub fn send(&mut self, delivery: Delivery) {
        let Some((id, request)) = self.outbox.pop_front() else {
            return;
        };
        let (by, silence) = (self.engine.decision(&id).cloned(), || {
            Err(RefusalKind::Unavailable.because("no answer"))
        });
        let reply = match delivery {
            Delivery::Normal => self.cluster.handle(&request),
            Delivery::ReplyLost => self.cluster.handle(&request).and(silence()).or(silence()),
            Delivery::Lost => silence(),
        };
        self.engine.handle_reply(id, reply, self.cluster.now);
        self.deliver(by.as_ref(), None);
        self.collect_requests();
    }

    /// Dry runs and Events go at once, since nothing depends on their order.
    fn collect_requests(&mut self) {
        while let Some((id, request)) = self.engine.poll_request() {
            let at_once = request.dry_run || is_event(&request.target);
            // The plan that started last goes on to its end first.
            self.outbox.push_front((id, request));
            if at_once {
                self.send(Delivery::Normal);
            }
        }
    }

    /// The decisions whose plans have ended since the last call.
    pub fn take_reports(&mut self) -> Vec<Report> {
        std::iter::from_fn(|| self.engine.poll_report()).collect()
    }

    /// Whether a stand-in may have a step to take.
    pub fn is_stirred(&self) -> bool {
        self.stirred
    }

    /// Has each stand-in take one step.
    pub fn step_controllers(&mut self) -> Vec<Happening> {
        let mut happenings = Vec::new();
        let (moving, leaving) = (
            std::mem::take(&mut self.moving),
            std::mem::take(&mut self.leaving),
        );
        self.stirred = false;
        for key in moving {
            let Some(object) = self.cluster.objects().get(&key).cloned() else {
                continue;
            };
            if let Some(summary) = self.workloads.step(&mut self.cluster, &object) {
                self.deliver(None, Some(&summary));
                happenings.push(Happening::Controller(key, summary));
            }
        }
        for (uid, owner) in leaving {
            let done = collector::step(&mut self.cluster, &owner).into_iter();
            happenings.extend(
                done.map(|(object, what)| Happening::Controller(object.key().clone(), what.into())),
            );
            if !self.cluster.deleted.contains(uid.as_str()) {
                self.leaving.insert(uid, owner);
            }
            self.deliver(None, Some("its owner is deleted"));
        }
        happenings
    }

    /// Moves the clock on.
    pub fn set_clock(&mut self, now: Timestamp) {
        self.cluster.now = self.cluster.now.max(now);
    }

    /// The kinds that the host watches.
    pub fn watched(&self) -> BTreeSet<&Kind> {
        self.watches.iter().map(|watch| &watch.kind).collect()
    }

    /// The kinds whose caches are behind.
    pub fn lagging(&self) -> &BTreeSet<Kind> {
        &self.lagging
    }

    /// Tells the host nothing more about `kind` until [`Self::catch_up`].
    pub fn lag(&mut self, kind: Kind) {
        self.lagging.insert(kind);
    }

    /// Brings the caches that are behind up to date.
    pub fn catch_up(&mut self) {
        let lagging = std::mem::take(&mut self.lagging);
        for (index, watch) in self
            .watches
            .iter()
            .enumerate()
            .filter(|(_, watch)| lagging.contains(&watch.kind))
        {
            self.engine.handle_event(
                index,
                listing(watch, self.cluster.objects(), self.cluster.revision()),
            );
        }
    }

    /// Replaces the host with one whose caches of some kinds hold an earlier state, and lag.
    pub fn restart_from(&mut self, modules: Vec<Arc<Module>>, stale: &BTreeMap<Kind, Snapshot>) {
        self.engine = empty_engine(&self.cluster, modules, self.seed);
        self.engine.observe(self.observations.clone());
        self.watches = self
            .engine
            .watches()
            .map(|(_, watch)| watch.clone())
            .collect();
        self.outbox.clear();
        self.lagging = stale.keys().cloned().collect();
        for (index, watch) in self.watches.iter().enumerate() {
            let event = match stale.get(&watch.kind) {
                Some(old) => listing(
                    watch,
                    old,
                    old.iter().filter_map(Object::revision).max().unwrap_or(0),
                ),
                None => listing(watch, self.cluster.objects(), self.cluster.revision()),
            };
            self.engine.handle_event(index, event);
        }
    }

    /// Hashes all that bears on what happens next. It is whole only while no request is under way.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        let objects = self.cluster.objects();
        let matters = |key: &Key| !is_event(key) && &*key.kind.name != "CustomResourceDefinition";
        objects
            .iter()
            .filter(|object| matters(object.key()))
            .for_each(|object| object.hash_content(hasher));
        for cached in self
            .lagging
            .iter()
            .flat_map(|kind| self.engine.cached().list(&Query::within(kind.clone(), "")))
        {
            cached.hash_content(hasher);
            (objects.get(cached.key()).map(Object::resource_version)
                == Some(cached.resource_version()))
            .hash(hasher);
        }
        (
            &self.lagging,
            &self.moving,
            self.stirred,
            &self.workloads,
            &self.cluster.deleted,
        )
            .hash(hasher);
        (
            Vec::from_iter(self.leaving.keys()),
            self.cluster.now.as_second(),
        )
            .hash(hasher);
        self.engine.hash_state(hasher);
    }
}
