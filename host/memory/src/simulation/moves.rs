//! The single moves that a round is made of, and the ways in which each can go wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::{Decision, Module, Report, Snapshot};
use trimtab_model::{Key, Kind, Object, Propagation, RefusalKind, Request};

use super::{Happening, Simulation, engine};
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

impl Simulation {
    /// How many objects wait for a decision, those whose timers have expired included.
    pub fn due(&mut self) -> usize {
        self.engine.due(self.cluster.now)
    }

    /// Makes the next decision, if one is due. Its writes wait for [`Self::send`].
    pub fn decide(&mut self) -> Option<Arc<Decision>> {
        let now = self.cluster.now;
        let job = self.engine.poll_job(now)?;
        let decision = match &self.cluster.memos {
            Some(memos) => memos.decisions.run(job),
            None => Arc::new(job.run()),
        };

        self.engine.handle_decision(decision.clone(), now);
        self.collect_requests();
        Some(decision)
    }

    /// Moves the object that would be decided next to the back of its queue, and returns its key.
    pub fn defer(&mut self) -> Option<Key> {
        self.engine.defer()
    }

    /// The request that [`Self::send`] would send.
    pub fn next_request(&self) -> Option<&Request> {
        self.unsent.front().map(|(_, request)| request)
    }

    /// Sends the host's next request, if it has one.
    pub fn send(&mut self, delivery: Delivery) {
        let Some((id, request)) = self.unsent.pop_front() else {
            return;
        };
        // The engine forgets the decision with the last reply of its plan.
        let by = self.engine.decision(&id).cloned();

        let no_answer = || Err(RefusalKind::Unavailable.because("no answer"));
        let reply = match delivery {
            Delivery::Normal => self.cluster.handle(&request),
            Delivery::ReplyLost => {
                let _ = self.cluster.handle(&request);
                no_answer()
            }
            Delivery::Lost => no_answer(),
        };

        self.engine.handle_reply(id, reply, self.cluster.now);
        self.publish_changes(by.as_ref(), None);
        self.collect_requests();
    }

    /// Queues the engine's requests. Dry runs and Events go at once, since nothing depends on their order.
    fn collect_requests(&mut self) {
        while let Some((id, request)) = self.engine.poll_request() {
            let goes_at_once = request.dry_run || request.target.kind.is("", "Event");

            // The plan that started last goes on to its end first.
            self.unsent.push_front((id, request));
            if goes_at_once {
                self.send(Delivery::Normal);
            }
        }
    }

    /// The decisions whose plans have ended since the last call.
    pub fn take_reports(&mut self) -> Vec<Report> {
        let mut reports = Vec::new();
        while let Some(report) = self.engine.poll_report() {
            reports.push(report);
        }
        reports
    }

    /// Whether [`Self::step_controllers`] may change anything.
    pub fn are_controllers_due(&self) -> bool {
        self.controllers_due
    }

    /// Lets the workload controllers, and then the garbage collector, take one step for each object
    /// in their queues. What those steps queue waits for the next call.
    pub fn step_controllers(&mut self) -> Vec<Happening> {
        let workload_queue = std::mem::take(&mut self.workload_queue);
        let collector_queue = std::mem::take(&mut self.collector_queue);
        self.controllers_due = false;

        let mut happenings = Vec::new();
        for key in workload_queue {
            let Some(object) = self.cluster.objects().get(&key).cloned() else {
                continue;
            };
            if let Some(summary) = self.step_workload(&object) {
                self.publish_changes(None, Some(&summary));
                happenings.push(Happening::Controller(key, summary));
            }
        }

        for key in std::mem::take(&mut self.strays) {
            if let Some(summary) = collector::step_stray(&mut self.cluster, &key) {
                self.publish_changes(None, Some(summary));
                happenings.push(Happening::Controller(key, summary.into()));
            }
        }

        for (uid, owner) in collector_queue {
            for (object, summary) in collector::step(&mut self.cluster, &owner) {
                happenings.push(Happening::Controller(object.key().clone(), summary.into()));
            }
            if !self.cluster.deleted.contains(uid.as_str()) {
                self.collector_queue.insert(uid, owner);
            }
            self.publish_changes(None, Some("its owner is deleted"));
        }
        happenings
    }

    fn step_workload(&mut self, object: &Object) -> Option<String> {
        let Some(expiry) = self.workloads.expiry(object) else {
            return self.workloads.step(&mut self.cluster, object);
        };
        if expiry > self.cluster.now {
            self.expiries.insert((expiry, object.key().clone()));
            return None;
        }
        self.cluster.delete(object, Propagation::Background);
        Some("deleted, since its TTL has passed".into())
    }

    /// Moves the clock on to `now`. It never goes back.
    pub fn set_clock(&mut self, now: Timestamp) {
        self.cluster.now = self.cluster.now.max(now);
        for (_, job) in self.expiries.extract_if(.., |(expiry, _)| *expiry <= now) {
            self.workload_queue.insert(job);
            self.controllers_due = true;
        }
    }

    /// The kinds that the host watches.
    pub fn watched(&self) -> BTreeSet<&Kind> {
        self.watches.iter().map(|(_, watch)| &watch.kind).collect()
    }

    /// The kinds whose caches are behind.
    pub fn lagging(&self) -> &BTreeSet<Kind> {
        &self.lagging
    }

    /// Withholds the watch events of `kind` from the host until [`Self::catch_up`].
    pub fn lag(&mut self, kind: Kind) {
        self.lagging.insert(kind);
    }

    /// Lists the lagging kinds again, as a host does after a gap in a watch.
    pub fn catch_up(&mut self) {
        let lagging = std::mem::take(&mut self.lagging);
        for (id, watch) in self.watches.iter() {
            if lagging.contains(&watch.kind) {
                let listed = engine::list(watch, self.cluster.objects(), self.cluster.revision());
                self.engine.handle_event(*id, listed);
            }
        }
    }

    /// Has the present host run `modules` from now on. Its caches and its unsent requests stay.
    pub fn swap(&mut self, modules: Vec<Arc<Module>>) {
        let running = Vec::from_iter(self.engine.modules().cloned());
        let modules = trimtab_engine::succeed(&modules, &running);
        self.cluster.admit_through(&modules);
        self.engine
            .set_modules(modules, self.cluster.catalog().clone());
        let earlier = std::mem::replace(&mut self.watches, engine::watches(&self.engine));
        for entry @ (id, watch) in self.watches.iter() {
            if !earlier.contains(entry) {
                let listed = engine::list(watch, self.cluster.objects(), self.cluster.revision());
                self.engine.handle_event(*id, listed);
            }
        }
    }

    /// Replaces the host with a new one, which remembers nothing. Unsent requests are lost.
    pub fn restart(&mut self, modules: Vec<Arc<Module>>) {
        self.restart_from(modules, &BTreeMap::new());
    }

    /// Like [`Self::restart`], but the new host lists each kind in `stale` from that earlier state,
    /// and the kind lags.
    pub fn restart_from(&mut self, modules: Vec<Arc<Module>>, stale: &BTreeMap<Kind, Snapshot>) {
        self.cluster.admit_through(&modules);
        let new = engine::with_empty_caches(&self.cluster, modules, self.seed);
        let old = std::mem::replace(&mut self.engine, new);
        // In a cluster, a module's status keeps this.
        for (name, spending) in old.budgets().spendings() {
            self.engine.budgets_mut().adopt_spending(name, spending);
        }
        self.engine.observe(self.observations.clone());
        self.watches = engine::watches(&self.engine);
        self.unsent.clear();
        self.lagging = stale.keys().cloned().collect();

        for (id, watch) in self.watches.iter() {
            let listed = match stale.get(&watch.kind) {
                Some(earlier) => {
                    let revision = earlier.iter().filter_map(Object::revision).max();
                    engine::list(watch, earlier, revision.unwrap_or(0))
                }
                None => engine::list(watch, self.cluster.objects(), self.cluster.revision()),
            };
            self.engine.handle_event(*id, listed);
        }
    }
}
