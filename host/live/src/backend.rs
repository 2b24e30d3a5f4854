//! Lets the host and a real cluster take turns until both are quiet.
//!
//! In its turn the host decides once about each object that is due. The cluster's turn is a short time
//! in which its watch events are taken, one by one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use tokio::time::Instant;
use trimtab_engine::{Decision, Engine, Module, Observations, Report, Snapshot, Watch, WatchEvent};
use trimtab_memory::{Change, Workloads};
use trimtab_model::{Key, Object, Pattern, Reply, Request};
use trimtab_scenario::{Backend, Script, Violation};

use crate::controllers;
use crate::executor::Executor;
use crate::host::{Host, Write};
use crate::kubelet::{Kubelet, pod_kind};
use crate::mirror::{Mirror, Update};
use crate::scratch::Scratch;
use crate::setup::Start;
use crate::watches::Watches;

/// How long the cluster's turn lasts.
const CLUSTER_TURN: Duration = Duration::from_millis(50);
/// The cluster is quiet after this many of its turns in a row with no change and nothing left to do.
const QUIET_TURNS: usize = 3;

/// Why a run ends early.
pub enum Stop {
    /// The scenario fails, which is a finding.
    Violation(Violation),
    /// The cluster fails, or the run is interrupted.
    Error(anyhow::Error),
}

impl From<Violation> for Stop {
    fn from(violation: Violation) -> Self {
        Self::Violation(violation)
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

#[derive(Clone, Copy)]
enum Turn {
    Host { decisions_left: usize },
    Cluster { until: Instant },
}

pub struct LiveBackend<'a> {
    executor: Executor<'a>,
    scratch: Scratch,
    watches: Watches,
    mirror: Mirror,
    host: Host,
    kubelet: Kubelet,
    /// Whether the scenario itself has to do with Pods. Otherwise only the kubelet sees them.
    mirrors_pods: bool,
    workloads: Workloads,
    observations: Observations,
    now: Timestamp,
    turn: Turn,
    /// How many of the cluster's turns have begun, and found nothing to do, since the last change.
    quiet_turns: usize,
    /// What the cluster's controllers had yet to finish after their last turn.
    busy_with: Option<Key>,
    /// The writes of the last plan that the mirror has yet to take. Each is a move, so that the
    /// invariants see the states between them.
    unmirrored: VecDeque<(Write, Arc<Decision>)>,
    changes: Vec<Change>,
    reports: Vec<Report>,
    timeout: Duration,
    timeout_started: Instant,
}

impl<'a> LiveBackend<'a> {
    pub fn new(
        script: &Script,
        scratch: Scratch,
        start: Start,
        executor: Executor<'a>,
        timeout: Duration,
    ) -> Result<Self> {
        let scenario = &script.scenario;
        let host = Host::start(
            scratch.clone(),
            start.mirror.objects().clone(),
            script.modules(0),
            scenario.observations.clone(),
            scenario.now,
        )?;

        // The first list of Pods has gone to the mirror already, if they are among the scenario's kinds.
        let mut kubelet = Kubelet::default();
        let all_pods = Watch::all(pod_kind(), "");
        for object in start.mirror.objects().iter() {
            if all_pods.matches(object) {
                kubelet.handle_event(&all_pods, WatchEvent::Changed(object.clone()));
            }
        }

        Ok(Self {
            executor,
            scratch,
            mirrors_pods: start.watches.kinds.contains(&pod_kind()),
            watches: start.watches,
            mirror: start.mirror,
            host,
            kubelet,
            workloads: start.workloads,
            observations: scenario.observations.clone(),
            now: scenario.now,
            turn: Turn::Host { decisions_left: 0 },
            quiet_turns: 0,
            busy_with: None,
            unmirrored: VecDeque::new(),
            changes: Vec::new(),
            reports: Vec::new(),
            timeout,
            timeout_started: Instant::now(),
        })
    }

    /// Stops the host, and removes what the scenario made.
    pub async fn clean_up(mut self) {
        // A run that ends early may leave writes that the mirror has not taken, and finalizers in them.
        let mut writes: Vec<_> = self.unmirrored.drain(..).map(|(write, _)| write).collect();
        writes.extend(self.host.take_writes());
        drop(self.host);
        drop(self.watches);

        for write in writes {
            self.mirror.handle_reply(&write.key, write.after);
        }
        let objects = self.mirror.objects().iter().cloned().collect();
        self.scratch.clean_up(objects).await;
    }

    fn start_host(&self, modules: Vec<Arc<Module>>) -> Result<Host> {
        let scratch = self.scratch.clone();
        let objects = self.objects().clone();
        let observations = self.observations.clone();
        Ok(Host::start(
            scratch,
            objects,
            modules,
            observations,
            self.now,
        )?)
    }

    fn decide(&mut self) -> Result<Option<Arc<Decision>>> {
        let deciding = async { Ok(self.host.decide(&mut self.reports).await) };
        let Some(decision) = self.executor.block_on(deciding)? else {
            return Ok(None);
        };

        for write in self.host.take_writes() {
            self.unmirrored.push_back((write, decision.clone()));
        }
        Ok(Some(decision))
    }

    fn begin_cluster_turn(&mut self) {
        // The host may have installed a CRD, or written to a new namespace.
        self.scratch
            .clusters
            .learn(self.host.driver.engine().catalog());
        self.watches.start_missing(&self.scratch);

        // A cluster that is quiet gets no time, so that an `advance` over many idle resyncs is quick.
        let mut until = Instant::now();
        if self.quiet_turns < QUIET_TURNS {
            until += CLUSTER_TURN;
        }
        self.turn = Turn::Cluster { until };
        self.quiet_turns += 1;
    }

    fn take_event(&mut self, until: Instant) -> Result<()> {
        let receiving = async { Ok(self.watches.next(&self.scratch, until).await?) };
        let Some((watch, event)) = self.executor.block_on(receiving)? else {
            return self.end_cluster_turn();
        };

        if watch.kind == pod_kind() {
            self.kubelet.handle_event(&watch, event.clone());
            if !self.mirrors_pods {
                return Ok(());
            }
        }

        for update in self.mirror.handle_event(&watch, event) {
            let note = match update.after {
                Some(_) => "its controller moves it on",
                None => "it is deleted",
            };
            self.publish(update, None, Some(note));
        }
        Ok(())
    }

    fn end_cluster_turn(&mut self) -> Result<()> {
        let busy = controllers::busy_workloads(&self.mirror, &self.workloads);
        if !busy.is_empty() {
            self.watches.kinds.insert(pod_kind());
        }
        self.executor.block_on(async {
            self.kubelet.update_pods(&self.scratch, &busy).await;
            Ok(())
        })?;

        let busy_with = match busy.first() {
            Some((workload, _)) => Some(workload),
            None => controllers::pending_object(&self.mirror),
        };
        self.busy_with = busy_with.map(|object| object.key().clone());

        // As in memory, the controllers go first.
        let host_must_wait = !self.watches.are_current() || controllers::are_behind(&self.mirror);
        if host_must_wait || self.busy_with.is_some() {
            self.quiet_turns = 0;
        }
        let decisions_left = if host_must_wait {
            0
        } else {
            self.host.driver.due()
        };
        self.turn = Turn::Host { decisions_left };
        Ok(())
    }

    /// Passes a change of the mirror on to the host and the interpreter.
    fn publish(&mut self, update: Update, by: Option<Arc<Decision>>, note: Option<&str>) {
        self.host.notify(&update);
        self.quiet_turns = 0;

        let change = self.change(update, by, note);
        self.changes.push(change);
    }

    fn change(&self, update: Update, by: Option<Arc<Decision>>, note: Option<&str>) -> Change {
        Change {
            key: update.key,
            before: update.before,
            after: update.after,
            by,
            note: note.map(String::from),
            at: self.now,
        }
    }

    fn mirror_reply(&mut self, key: &Key, after: Option<Object>, by: Option<Arc<Decision>>) {
        if let Some(update) = self.mirror.handle_reply(key, after) {
            self.publish(update, by, None);
        }
    }
}

impl Backend for LiveBackend<'_> {
    type Error = Stop;

    fn objects(&self) -> &Snapshot {
        self.mirror.objects()
    }

    fn engine(&self) -> &Engine {
        self.host.driver.engine()
    }

    fn now(&self) -> Timestamp {
        self.now
    }

    fn set_clock(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
        self.scratch.set_clock(self.now);
        self.host.set_clock(self.now);
    }

    fn has_work(&mut self) -> bool {
        let is_due = self.host.driver.due() > 0;
        let is_clusters_turn = matches!(self.turn, Turn::Cluster { .. });
        is_due || is_clusters_turn || !self.unmirrored.is_empty() || self.quiet_turns < QUIET_TURNS
    }

    fn work(&mut self) -> Result<Option<Arc<Decision>>, Stop> {
        if let Some((write, decision)) = self.unmirrored.pop_front() {
            self.mirror_reply(&write.key, write.after, Some(decision));
            return Ok(None);
        }

        match self.turn {
            Turn::Cluster { until } => self.take_event(until)?,
            Turn::Host { decisions_left: 0 } => self.begin_cluster_turn(),
            Turn::Host { decisions_left } => {
                let decisions_left = decisions_left - 1;
                self.turn = Turn::Host { decisions_left };
                return Ok(self.decide()?);
            }
        }
        Ok(None)
    }

    fn request(&mut self, request: &Request) -> Result<Reply, Stop> {
        let sending = async { Ok(self.host.send(request).await) };
        let reply = self.executor.block_on(sending)?;
        if let Ok(after) = &reply {
            self.mirror_reply(&request.target, after.clone(), None);
        }
        Ok(reply)
    }

    fn recreate(&mut self, creation: &Request) -> Result<(), Stop> {
        let reply = self.request(creation)?;
        reply.context("cannot create the object again")?;
        Ok(())
    }

    fn restart(&mut self, modules: Vec<Arc<Module>>) -> Result<(), Stop> {
        let new = self.start_host(modules)?;
        let old = std::mem::replace(&mut self.host, new);
        for (name, spending) in old.driver.engine().budgets().spendings() {
            self.host
                .driver
                .engine_mut()
                .budgets_mut()
                .adopt_spending(name, spending);
        }
        Ok(())
    }

    fn swap(&mut self, modules: Vec<Arc<Module>>) {
        self.host.swap(modules);
    }

    fn observe(&mut self, observations: Observations) {
        self.observations.extend(observations);
        self.host.driver.observe(self.observations.clone());
    }

    fn steer(&mut self, change: impl FnOnce(&mut Workloads)) {
        change(&mut self.workloads);
    }

    /// The second host's writes are real. They are kept from the mirror, so that the outcome shows the
    /// settled state, as it does in memory.
    fn try_new_host(&mut self, modules: Vec<Arc<Module>>) -> Result<Vec<Change>, Stop> {
        let mut host = self.start_host(modules)?;
        let mut mirror = self.mirror.clone();

        let mut changes = Vec::new();
        for _ in 0..host.driver.due() {
            let deciding = async { Ok(host.decide(&mut Vec::new()).await) };
            let Some(decision) = self.executor.block_on(deciding)? else {
                break;
            };

            for write in host.take_writes() {
                if write.key.kind.is("", "Event") {
                    continue;
                }
                if let Some(update) = mirror.handle_reply(&write.key, write.after.clone()) {
                    changes.push(self.change(update, Some(decision.clone()), None));
                    // The run ends here, and the clean-up has to know of the write.
                    self.unmirrored.push_back((write, decision.clone()));
                }
            }
        }
        Ok(changes)
    }

    fn end_move(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    /// A step or a fault follows, after which the cluster has its turn first, and must show again that
    /// it is quiet.
    fn reset_timeout(&mut self) {
        self.timeout_started = Instant::now();
        self.turn = Turn::Host { decisions_left: 0 };
        self.quiet_turns = 0;
    }

    fn check_timeout(&self) -> Result<(), Stop> {
        if self.timeout_started.elapsed() <= self.timeout {
            return Ok(());
        }
        if let Some(error) = self.watches.outage() {
            return Err(Stop::Error(error.into()));
        }

        let detail = self
            .busy_with
            .as_ref()
            .map(|key| format!("the cluster is still busy with {}", Pattern::from(key)));
        Err(Violation::does_not_settle(detail).into())
    }
}
