//! Runs scenarios on a real cluster: the interpreter's [`Backend`](trimtab_scenario::Backend) on an
//! API server, with the driver of `trimtab run` as its host.
//!
//! ```text
//!            ┌──► watches ──► mirror ──► interpreter
//! API server │                  │
//!            │                  ▼
//!            └─── scratch ◄── driver
//! ```
//!
//! The driver's watches are served from the mirror, as controllers share an informer. So the host never
//! acts on a state that the invariants have not been checked against.

mod backend;
mod controllers;
mod executor;
mod host;
mod kubelet;
mod mirror;
mod scratch;
mod setup;
mod times;
mod watches;

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::runtime::Runtime;
use trimtab_kube::Clusters;
use trimtab_memory::Course;
use trimtab_scenario::{Backend, Injection, Outcome, Run, Script};

use crate::backend::{LiveBackend, Stop};
use crate::executor::Executor;
use crate::scratch::Scratch;
use crate::times::Times;

/// Refuses a scenario that only the memory cluster can run.
pub fn check(script: &Script) -> Result<()> {
    let scenario = &script.scenario;
    let place = scenario.lines.place("");
    ensure!(
        scenario.course != Course::Frozen,
        "{place}: a real cluster's controllers cannot be frozen"
    );
    ensure!(
        script
            .all_modules()
            .all(|module| module.clusters.is_empty()),
        "{place}: --live runs on one cluster, and a module names another"
    );
    let mut admissions = script.all_modules().filter_map(|own| own.admission);
    ensure!(
        admissions.all(|own| !own.mutates),
        "{place}: --live puts no webhook into the cluster, so no module can mutate at admission"
    );
    ensure!(
        scenario.faults.iter().all(Injection::is_portable),
        "{place}: on a real cluster only crash, outsideEdit, recreate and jobCleanUp can be injected, with afterStep"
    );
    Ok(())
}

/// Runs a script that has passed [`check`], and then removes what it made, however it ended.
///
/// Each step has `timeout` to settle. A scenario that fails is an outcome; a cluster that fails is an
/// error, and so is `interrupt` once it ends. This blocks, so call it from outside `runtime`.
pub fn play<'a>(
    script: &'a Script,
    clusters: &Clusters,
    runtime: &Runtime,
    timeout: Duration,
    interrupt: impl Future<Output = ()> + 'static,
) -> Result<Outcome<'a>> {
    // Watches and drivers spawn their tasks from code that is not async.
    let _context = runtime.enter();
    let place = script.scenario.lines.place("");
    let mut executor = Executor::new(runtime, interrupt);
    let times = Times::new(script.scenario.now, &script.objects);
    let mut scratch = Scratch::new(clusters.fresh(), times);

    let started = executor
        .block_on(setup::start(script, &mut scratch, timeout))
        .and_then(|start| LiveBackend::new(script, scratch.clone(), start, executor, timeout));
    let backend = match started {
        Ok(backend) => backend,
        Err(error) => {
            runtime.block_on(scratch.clean_up(Vec::new()));
            return Err(error.context(place));
        }
    };

    let mut run = Run::new(script, backend);
    let result = run.play();
    let (backend, story) = run.finish();
    let objects = backend.objects().clone();
    runtime.block_on(backend.clean_up());

    let result = match result {
        Ok(()) => Ok(()),
        Err(Stop::Violation(violation)) => Err(violation),
        Err(Stop::Error(error)) => return Err(error.context(place)),
    };
    Ok(Outcome::new(script, result, story, objects))
}
