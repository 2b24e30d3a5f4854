//! One decision for each object, for the commands that write nothing.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use trimtab_engine::{Decision, Engine, Observations};
use trimtab_loader::ModuleSet;
use trimtab_memory::Cluster;

use super::setup;
use crate::args::{Connection, Files};
use crate::progress::Spinner;
use crate::render;

/// A module may ask for a new probe after each result. It cannot keep a command going for ever.
const MAX_PROBE_ROUNDS: usize = 20;

/// One state, from files or from a cluster, for modules to decide on.
pub struct Source {
    cluster: Cluster,
    observations: Option<Observations>,
    live: bool,
}

impl Source {
    /// Reads all that the modules of `set` may read.
    pub fn read(
        set: &ModuleSet,
        files: &Files,
        live: bool,
        connection: &Connection,
    ) -> Result<Self> {
        let connects = connection.kubeconfig.is_some() || connection.context.is_some();
        ensure!(
            live || !connects || !files.files.is_empty(),
            "to read the cluster, add --live"
        );
        let observations = setup::observations(files)?;
        let cluster = match live {
            true => setup::block_on(async {
                let (mut clusters, _spinner) = (
                    setup::kube_clusters(connection, set).await?,
                    Spinner::new("reading the cluster"),
                );
                let objects = clusters.read_for(&set.modules).await?;
                Ok(Cluster::holding(
                    clusters.catalog().clone(),
                    objects,
                    setup::now(files),
                ))
            })?,
            false => setup::memory_cluster(files, set)?,
        };
        Ok(Self {
            cluster,
            observations,
            live,
        })
    }

    /// An engine in which these modules only decide.
    pub fn engine(&self, set: &ModuleSet) -> Engine {
        let mut engine = trimtab_memory::start(&self.cluster, set.shadowed(), 0);
        match self.observations.clone() {
            Some(observations) => engine.observe(observations),
            None if self.live => engine.enable_probes(),
            None => {}
        }
        engine
    }
}

/// The last decision for each object, by module and then by object, once each probe has a result.
/// The modules must be in shadow mode.
pub fn all(mut engine: Engine, now: Timestamp) -> Result<Vec<Arc<Decision>>> {
    let (mut last, spinner) = (BTreeMap::new(), Spinner::new("deciding"));
    for round in 0.. {
        decide_due(&mut engine, now, &spinner);
        for decision in std::iter::from_fn(|| engine.poll_report()).map(|report| report.decision) {
            last.insert(
                (
                    decision.input.module.name.clone(),
                    decision.input.object.key().clone(),
                ),
                decision,
            );
        }
        let probes: Vec<_> = std::iter::from_fn(|| engine.poll_probe(now)).collect();
        if probes.is_empty() || round == MAX_PROBE_ROUNDS {
            break;
        }
        let results = setup::block_on(async {
            Ok(futures::future::join_all(probes.iter().map(trimtab_probe::run)).await)
        })?;
        probes
            .into_iter()
            .zip(results)
            .for_each(|(probe, result)| engine.handle_observation(probe, result, now));
    }
    Ok(last.into_values().collect())
}

/// Makes every decision that is due, on all cores.
fn decide_due(engine: &mut Engine, now: Timestamp, spinner: &Spinner) {
    let ((sender, decisions), mut running) = (mpsc::channel(), 0);
    loop {
        while running < trimtab_sandbox::MAX_CALLS
            && let Some(job) = engine.poll_job(now)
        {
            let sender = sender.clone();
            rayon::spawn(move || drop(sender.send(job.run())));
            running += 1;
        }
        if running == 0 {
            return;
        }
        engine.handle_decision(decisions.recv().expect("a sender is kept"), now);
        spinner.count("decisions");
        running -= 1;
    }
}

/// Logs what the modules logged and each failure, and says whether there was one.
pub fn log(decisions: &[Arc<Decision>], show_secrets: bool) -> bool {
    for decision in decisions {
        let secrets = render::secrets(decision, show_secrets);
        trimtab_runtime::logs::module_lines(decision, &secrets);
        if let Err(fault) = &decision.result {
            let (module, object) = (&decision.input.module.name, decision.input.object.key());
            tracing::error!("{module}: {object}: {}", secrets.scrub(&fault.message));
        }
    }
    decisions.iter().any(|decision| decision.result.is_err())
}
