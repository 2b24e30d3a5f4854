//! Runs a scenario on a real cluster, through the same engine, on the scenario's own clock.

mod pods;
mod scratch;
mod settle;
mod start;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use scratch::Scratch;
use trimtab_engine::{Engine, Observations, Report, Settings, Snapshot};
use trimtab_kube::Clusters;
use trimtab_memory::{Course, Workloads};
use trimtab_model::{Kind, Object};
use trimtab_scenario::format::FaultKind;
use trimtab_scenario::{
    Entry, Expect, Fault, Moment, Monitor, Script, Step, StepKind, UserObjects, Violation,
};

use super::Outcome;

/// Refuses a scenario that only the memory cluster can run.
pub fn check(
    Script {
        scenario,
        module_sets,
        ..
    }: &Script,
) -> Result<()> {
    let place = scenario.lines.place("");
    ensure!(
        scenario.course != Course::Frozen,
        "{place}: a real cluster's controllers cannot be frozen"
    );
    ensure!(
        module_sets
            .values()
            .flatten()
            .all(|module| module.clusters.is_empty()),
        "{place}: --live runs on one cluster, and a module names another"
    );
    for injection in &scenario.faults {
        let possible = [
            FaultKind::Crash,
            FaultKind::OutsideEdit,
            FaultKind::Recreate,
            FaultKind::JobCleanUp,
        ]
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
    intents: UserObjects,
    monitor: Monitor,
    reports: Vec<Report>,
    story: Vec<Entry>,
}

pub async fn play<'a>(
    script: &'a Script,
    clusters: &Clusters,
    timeout: Duration,
) -> Result<Outcome<'a>> {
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
        intents: UserObjects::new(&script.objects),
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
    Ok(Outcome {
        script,
        result,
        story: stage.story,
        objects: stage.objects,
        took: start.elapsed(),
    })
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
            while let Some(injection) = faults.next_if(
                |injection| matches!(injection.moment, Moment::AfterStep(step) if step <= done),
            ) {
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
        let scopes = script
            .module_sets
            .values()
            .flatten()
            .flat_map(|module| module.manifest.scopes());
        let given = script
            .objects
            .iter()
            .filter(|(key, _)| !start::is_definition(key))
            .map(|(key, _)| key.kind.clone());
        let applied = script.scenario.steps.iter().filter_map(|step| {
            if let StepKind::Apply(object) = &step.kind {
                Object::key_of("", object).ok()
            } else {
                None
            }
        });
        self.kinds = scopes
            .map(|scope| scope.kind.clone())
            .chain(given)
            .chain(applied.map(|key| key.kind))
            .collect();
        let modules = Vec::from_iter(script.module_sets.values().flatten().cloned());
        let is_defined_later = |kind: &Kind| {
            modules
                .iter()
                .any(|module| module.manifest.defines.contains(kind))
        };
        self.scratch.clusters.discover_for(&modules).await?;
        let others = self
            .kinds
            .iter()
            .filter(|kind| !is_defined_later(kind) && !self.scratch.clusters.knows(kind));
        self.scratch
            .clusters
            .discover(Vec::from_iter(others.cloned()))
            .await?;
        for done in start::create(&mut self.scratch, &script.objects).await? {
            self.workloads
                .complete(&done.key().into(), std::slice::from_ref(&done));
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
        self.engine = Engine::new(
            self.script.modules(done),
            self.scratch.clusters.catalog().clone(),
            settings(),
        );
        self.engine.observe(self.observations.clone());
    }

    async fn take(
        &mut self,
        Step {
            kind: act, place, ..
        }: &Step,
        done: usize,
    ) -> Result<(), Stop> {
        self.story.push(Entry::Step(act.to_string()));
        let impossible =
            |cause: String| Violation::new("the step cannot be done", [cause]).at(place);
        match act {
            StepKind::Advance(by) => return self.settle(self.now.checked_add(*by).ok()).await,
            StepKind::Complete(pattern) => self.workloads.complete(
                pattern,
                &Script::matching(pattern, &self.objects).map_err(impossible)?,
            ),
            StepKind::Steer(pattern, course) => self.workloads.set_course(pattern.clone(), *course),
            StepKind::Set(_) | StepKind::Swap(_) | StepKind::Restart => self.restart(done),
            StepKind::Observe(observations) => {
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
                    self.intents.record(&request);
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
            fault.target.as_ref().map(|name| {
                name.trim_end_matches(|c: char| c.is_ascii_hexdigit())
                    .to_owned()
            })
        };
        let outsiders = self
            .intents
            .outside_faults(&self.objects, &self.script.modules(done));
        let alike = outsiders
            .iter()
            .filter(|(own, _)| own.kind == fault.kind && stem(own) == stem(fault));
        let Some((_, request)) = alike.max_by_key(|(own, _)| own == fault) else {
            return Ok(());
        };
        self.send(request, None).await?.ok();
        if let Some(creation) = self
            .intents
            .creation(&request.target)
            .filter(|_| fault.kind == FaultKind::Recreate)
        {
            if self.objects.get(&request.target).is_some() {
                self.settle(None).await?;
            }
            self.send(&creation, None)
                .await?
                .context("cannot create the object again")?;
        }
        self.settle(None).await
    }
}

/// A cluster that the user has named in so many words.
pub async fn connect(connection: &crate::args::Connection) -> Result<Clusters> {
    if connection.kubeconfig.is_none() && connection.context.is_none() {
        bail!("--live writes to a cluster, so name it with --context or --kubeconfig");
    }
    crate::commands::setup::own_cluster(connection).await
}
