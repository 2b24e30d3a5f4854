//! Runs a scenario on a real cluster, through the same engine, on the scenario's own clock.

mod pods;
mod scratch;
mod start;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use scratch::Scratch;
use trimtab_engine::{Decision, Engine, Observations, Report, Settings, Snapshot, WatchEvent};
use trimtab_kube::Clusters;
use trimtab_memory::{Change, Course, Workloads};
use trimtab_model::{Key, Kind, Object, Pattern, Reply, Request, Verb};
use trimtab_scenario::format::FaultKind;
use trimtab_scenario::{Act, Entry, Expect, Fault, Intents, Moment, Monitor, Script, Step, Violation};

use super::Outcome;

const POLL: Duration = Duration::from_millis(50);
/// The cluster is quiet once this many looks in a row have shown nothing new.
const QUIET_LOOKS: usize = 3;

/// Refuses a scenario that only the memory cluster can run.
pub fn check(Script { scenario, lineups, .. }: &Script) -> Result<()> {
    let place = scenario.lines.place("");
    ensure!(scenario.course != Course::Frozen, "{place}: a real cluster's controllers cannot be frozen");
    ensure!(
        lineups.values().flatten().all(|module| module.clusters.is_empty()),
        "{place}: --live runs on one cluster, and a module names another"
    );
    for injection in &scenario.faults {
        let possible = [FaultKind::Crash, FaultKind::OutsideEdit, FaultKind::Recreate, FaultKind::JobCleanUp]
            .contains(&injection.fault.kind);
        ensure!(
            possible && matches!(injection.moment, Moment::AfterStep(_)),
            "{place}: on a real cluster only crash, outsideEdit, recreate and jobCleanUp can be injected, with afterStep"
        );
    }
    Ok(())
}

/// The scenario has failed, which is a finding, or the cluster has, which is an error.
enum Stop {
    Violated(Violation),
    Broken(anyhow::Error),
}

impl From<Violation> for Stop {
    fn from(violation: Violation) -> Self {
        Self::Violated(violation)
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

struct Stage<'a> {
    script: &'a Script,
    timeout: Duration,
    scratch: Scratch,
    kinds: BTreeSet<Kind>,
    engine: Engine,
    now: Timestamp,
    workloads: Workloads,
    observations: Observations,
    objects: Snapshot,
    /// The uids of deleted objects, whose dependents the garbage collector has yet to find.
    deleted: BTreeSet<String>,
    intents: Intents,
    monitor: Monitor,
    reports: Vec<Report>,
    story: Vec<Entry>,
}

pub async fn play<'a>(script: &'a Script, clusters: &Clusters, timeout: Duration) -> Result<Outcome<'a>> {
    let (scenario, start) = (&script.scenario, Instant::now());
    let mut stage = Stage {
        script,
        timeout,
        scratch: Scratch::new(clusters.fresh()),
        kinds: BTreeSet::new(),
        engine: Engine::new(Vec::new(), Default::default(), settings()),
        now: scenario.now,
        workloads: Workloads::new(scenario.course),
        observations: scenario.observations.clone(),
        objects: Snapshot::default(),
        deleted: BTreeSet::new(),
        intents: Intents::new(&script.objects),
        monitor: Monitor::default(),
        reports: Vec::new(),
        story: Vec::new(),
    };
    let result = tokio::select! {
        result = stage.run() => result,
        () = crate::signals::stop() => Err(anyhow!("interrupted").into()),
    };
    stage.scratch.clean_up(stage.objects.iter()).await;
    let result = match result {
        Ok(()) => Ok(()),
        Err(Stop::Violated(violation)) => Err(violation),
        Err(Stop::Broken(error)) => return Err(error.context(scenario.lines.place(""))),
    };
    Ok(Outcome { script, result, story: stage.story, objects: stage.objects, took: start.elapsed() })
}

fn settings() -> Settings {
    Settings {
        decisions: 1,
        plans: 1,
        seed: 0,
        entropy: std::array::from_fn(|_| fastrand::u8(..)),
        brake: false,
    }
}

impl Stage<'_> {
    async fn run(&mut self) -> Result<(), Stop> {
        let (script, scenario) = (self.script, &self.script.scenario);
        self.set_up().await?;
        let mut faults = scenario.faults.iter().peekable();
        for done in 0..=scenario.steps.len() {
            match done.checked_sub(1) {
                Some(index) => self.take(&scenario.steps[index], done).await?,
                None => self.settle(None).await?,
            }
            while let Some(injection) = faults
                .next_if(|injection| matches!(injection.moment, Moment::AfterStep(step) if step <= done))
            {
                self.inject(&injection.fault, done).await?;
            }
            let (expects, plain) = (scenario.expects(done), scenario.faults.is_empty());
            if done == scenario.steps.len() || (plain && !expects.is_empty()) {
                let troubles: Vec<_> = self.engine.troubles().collect();
                Expect::check(
                    expects,
                    &self.objects,
                    &script.scenario.namespace,
                    plain.then_some(&self.reports),
                    &troubles,
                )?;
            }
            if done == 0 || !expects.is_empty() {
                self.reports.clear();
            }
        }
        Ok(())
    }

    async fn set_up(&mut self) -> Result<()> {
        let script = self.script;
        start::define(&mut self.scratch, &script.objects).await?;
        let scopes = script.lineups.values().flatten().flat_map(|module| module.manifest.scopes());
        let given = script
            .objects
            .iter()
            .filter(|(key, _)| !start::is_definition(key))
            .map(|(key, _)| key.kind.clone());
        let applied = script.scenario.steps.iter().filter_map(|step| {
            if let Act::Apply(object) = &step.act { Object::key_of("", object).ok() } else { None }
        });
        self.kinds =
            scopes.map(|scope| scope.kind.clone()).chain(given).chain(applied.map(|key| key.kind)).collect();
        self.scratch.clusters.discover(self.kinds.clone()).await?;
        for done in start::create(&mut self.scratch, &script.objects).await? {
            self.workloads.complete(&done.key().into(), std::slice::from_ref(&done));
        }
        for kind in &self.kinds {
            self.scratch
                .list(kind)
                .await?
                .into_iter()
                .for_each(|object| drop(self.objects.set(&object.key().clone(), Some(object))));
        }
        self.restart(0);
        Ok(())
    }

    fn restart(&mut self, done: usize) {
        self.engine =
            Engine::new(self.script.modules(done), self.scratch.clusters.catalog().clone(), settings());
        self.engine.observe(self.observations.clone());
    }

    async fn take(&mut self, Step { act, place, .. }: &Step, done: usize) -> Result<(), Stop> {
        self.story.push(Entry::Step(act.to_string()));
        let impossible = |cause: String| Violation::new("the step cannot be done", [cause]).at(place);
        match act {
            Act::Advance(by) => return self.settle(self.now.checked_add(*by).ok()).await,
            Act::Complete(pattern) => self
                .workloads
                .complete(pattern, &Script::matching(pattern, &self.objects).map_err(impossible)?),
            Act::Steer(pattern, course) => self.workloads.set_course(pattern.clone(), *course),
            Act::Set(_) | Act::Swap(_) | Act::Restart => self.restart(done),
            Act::Observe(observations) => {
                self.observations.extend(observations.clone());
                self.engine.observe(self.observations.clone());
            }
            _ => {
                let requests = self.script.requests(act, &self.objects);
                // After a fault, what a step names may be gone.
                for request in if self.script.scenario.faults.is_empty() {
                    requests.map_err(impossible)?
                } else {
                    requests.unwrap_or_default()
                } {
                    self.intents.note(&request);
                    self.send(&request, None)
                        .await?
                        .map_err(|refusal| impossible(format!("{}: {refusal}", request.target)))?;
                }
            }
        }
        self.settle(None).await
    }

    async fn inject(&mut self, fault: &Fault, done: usize) -> Result<(), Stop> {
        self.story.push(Entry::Fault(fault.to_string()));
        if fault.kind == FaultKind::Crash {
            self.restart(done);
            return self.settle(None).await;
        }
        // A generated name holds a uid, which differs from cluster to cluster. Its stem does not.
        let stem = |fault: &Fault| {
            fault
                .target
                .as_ref()
                .map(|name| name.trim_end_matches(|c: char| c.is_ascii_hexdigit()).to_owned())
        };
        let outsiders = self.intents.outsiders(&self.objects, &self.script.modules(done));
        let alike = outsiders.iter().filter(|(own, _)| own.kind == fault.kind && stem(own) == stem(fault));
        let Some((_, request)) = alike.max_by_key(|(own, _)| own == fault) else { return Ok(()) };
        self.send(request, None).await?.ok();
        if let Some(creation) =
            self.intents.creation(&request.target).filter(|_| fault.kind == FaultKind::Recreate)
        {
            if self.objects.get(&request.target).is_some() {
                self.settle(None).await?;
            }
            self.send(&creation, None).await?.context("cannot create the object again")?;
        }
        self.settle(None).await
    }

    /// Events stay here: one about a cluster-scoped object could only go into the real `default` namespace.
    async fn send(&mut self, request: &Request, by: Option<Arc<Decision>>) -> Result<Reply, Violation> {
        let reply = match request.verb.body().filter(|_| request.target.kind.is("", "Event")) {
            Some(body) => Ok(Object::new("", body.clone()).ok()),
            None => self.scratch.send(request).await,
        };
        if let (Ok(after), false) = (&reply, request.dry_run || request.verb == Verb::Get) {
            self.record(&request.target, after.clone(), by, None)?;
        }
        Ok(reply)
    }

    /// Takes a version of an object, and says whether it is news.
    fn record(
        &mut self,
        key: &Key,
        after: Option<Object>,
        by: Option<Arc<Decision>>,
        note: Option<&str>,
    ) -> Result<bool, Violation> {
        let before = self.objects.set(key, after.clone());
        if before == after {
            return Ok(false);
        }
        self.deleted.extend(
            before
                .iter()
                .map(|old| old.uid().into())
                .filter(|uid| after.as_ref().is_none_or(|new| new.uid() != uid)),
        );
        let change =
            Change { key: key.clone(), before, after, by, note: note.map(String::from), at: self.now };
        self.story.push(Entry::Change(change.clone()));
        self.monitor.observe(&self.script.scenario, &[change], &self.objects).map(|()| true)
    }

    /// Reads the cluster again, and says whether anything in it was new.
    async fn look(&mut self) -> Result<bool, Stop> {
        let listed = futures::future::try_join_all(self.kinds.iter().map(|kind| self.scratch.list(kind)))
            .await?
            .concat();
        let is_gone =
            |key: &&Key| self.kinds.contains(&key.kind) && listed.iter().all(|object| object.key() != *key);
        let gone: Vec<_> =
            self.objects.iter().map(Object::key).filter(is_gone).map(|key| (key.clone(), None)).collect();
        let mut news = false;
        for (key, object) in listed.into_iter().map(|object| (object.key().clone(), Some(object))).chain(gone)
        {
            let note = if object.is_some() { "its controller moves it on" } else { "it is deleted" };
            news |= self.record(&key, object, None, Some(note))?;
        }
        for (index, watch) in
            Vec::from_iter(self.engine.watches().map(|(index, watch)| (index, watch.clone())))
        {
            self.engine.handle_event(
                index,
                WatchEvent::Listed(
                    self.objects.iter().filter(|object| watch.matches(object)).cloned().collect(),
                    None,
                ),
            );
        }
        Ok(news)
    }

    fn is_garbage(&self, object: &Object) -> bool {
        object.owners().next().is_some() && object.owners().all(|uid| self.deleted.contains(uid))
    }

    /// Whether a controller has yet to notice a change.
    fn awaits_controllers(&self) -> bool {
        let is_unobserved = |object: &Object| {
            Workloads::controls(object.key())
                && !object.key().kind.is("batch", "Job")
                && object.value()["status"]["observedGeneration"].as_i64() < object.generation()
        };
        self.objects
            .iter()
            .any(|object| !object.is_deleting() && (self.is_garbage(object) || is_unobserved(object)))
    }

    /// Marks the Pods that wait, and names something that the cluster's controllers have yet to do.
    async fn tend(&mut self) -> Result<Option<String>> {
        let workloads =
            self.objects.iter().filter(|object| Workloads::controls(object.key()) && !object.is_deleting());
        let busy: Vec<_> = workloads
            .map(|object| (object, self.workloads.course(object)))
            .filter(|(object, course)| !pods::is_at_rest(object, *course))
            .collect();
        for pod in
            if busy.is_empty() { Vec::new() } else { self.scratch.list(&Kind::new("v1", "Pod")).await? }
        {
            if let Some(request) =
                busy.iter().find_map(|(workload, course)| pods::mark(workload, *course, &pod))
            {
                // Its controller may have deleted it in the meantime.
                let _ = self.scratch.send(&request).await;
            }
        }
        let is_leaving = |object: &&Object| match object.is_deleting() {
            true => object.finalizers().all(|name| !name.contains('/')),
            false => self.is_garbage(object),
        };
        Ok(busy
            .first()
            .map(|(object, _)| *object)
            .or(self.objects.iter().find(is_leaving))
            .map(|object| Pattern::from(object.key()).to_string()))
    }

    /// Works until host and cluster are quiet, and the clock is at `until`.
    async fn settle(&mut self, until: Option<Timestamp>) -> Result<(), Stop> {
        let (start, mut quiet) = (Instant::now(), 0);
        loop {
            let mut busy = self.look().await?;
            // As in memory, the cluster's controllers have the first turn.
            for _ in 0..if self.awaits_controllers() { 0 } else { self.engine.due(self.now) } {
                let Some(job) = self.engine.poll_job(self.now) else { break };
                self.engine.handle_decision(job.run(), self.now);
                while let Some((id, request)) = self.engine.poll_request() {
                    let reply = self.send(&request, self.engine.decision(&id).cloned()).await?;
                    self.engine.handle_reply(id, reply, self.now);
                    busy = true;
                }
                self.reports.extend(std::iter::from_fn(|| self.engine.poll_report()));
            }
            let waiting = self.tend().await?;
            quiet = if busy || waiting.is_some() || !self.engine.is_idle() { 0 } else { quiet + 1 };
            let timer = self
                .engine
                .next_deadline()
                .filter(|at| !self.engine.is_settled() || until.is_some_and(|until| *at <= until));
            match timer {
                _ if start.elapsed() > self.timeout => {
                    return Err(Violation::new(
                        "it does not settle",
                        waiting.map(|object| format!("the cluster is still busy with {object}")),
                    )
                    .into());
                }
                _ if quiet < QUIET_LOOKS => tokio::time::sleep(POLL).await,
                Some(at) => self.now = self.now.max(at),
                None => break,
            }
        }
        self.now = self.now.max(until.unwrap_or(self.now));
        Ok(())
    }
}

/// A cluster that the user has named in so many words.
pub async fn connect(connection: &crate::args::Connection) -> Result<Clusters> {
    if connection.kubeconfig.is_none() && connection.context.is_none() {
        bail!("--live writes to a cluster, so name it with --context or --kubeconfig");
    }
    crate::commands::setup::own_cluster(connection).await
}
