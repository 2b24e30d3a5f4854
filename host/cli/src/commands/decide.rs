//! One decision for each object, for the commands that write nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::StreamExt;
use rayon::prelude::*;
use tokio::runtime::Runtime;
use trimtab_engine::{Confirmation, Decision, Engine, Job, LogLine, Observations, Secrets};
use trimtab_kube::{Answer, Clusters};
use trimtab_loader::ModuleSet;
use trimtab_memory::Cluster;
use trimtab_model::{Key, Request, text};

use super::setup;
use crate::args::{Files, Live};
use crate::progress::Spinner;

/// A module may ask for a new probe after each result. It cannot keep a command going for ever.
const MAX_PROBE_ROUNDS: usize = 20;
/// How many dry runs are in flight at once.
const CONCURRENT_DRY_RUNS: usize = 16;

/// One state, from files or from a cluster, for modules to decide on.
pub struct Source {
    cluster: Cluster,
    observations: Option<Observations>,
    /// The connections outlive the reading, so they need a runtime that does too.
    runtime: Runtime,
    may_probe: bool,
    /// The servers that confirm each write by dry run.
    servers: Option<Clusters>,
}

impl Source {
    /// Reads all that the modules of `set` may read.
    pub fn read(set: &ModuleSet, files: &Files, live: &Live) -> Result<Self> {
        let connection = &live.connection;
        let connects = connection.kubeconfig.is_some() || connection.context.is_some();
        ensure!(
            live.live || !connects || !files.files.is_empty(),
            "to read the cluster, add --live"
        );
        let observations = setup::observations(files)?;
        let runtime = setup::runtime()?;

        let mut servers = None;
        let cluster = if live.live {
            let mut clusters = runtime.block_on(setup::kube_clusters(connection, set))?;
            let _spinner = Spinner::new("reading the cluster");
            let objects = runtime.block_on(clusters.read_for(&set.modules))?;
            let catalog = clusters.catalog().clone();
            if !live.no_server_dry_run {
                servers = Some(clusters);
            }
            Cluster::holding(catalog, objects, setup::now(files))
        } else {
            setup::cluster_to_preview(files, set)?
        };
        Ok(Self {
            cluster,
            observations,
            runtime,
            may_probe: live.live,
            servers,
        })
    }

    /// A state that is given, for modules whose probes are really made.
    pub fn with_probes(cluster: Cluster, files: &Files) -> Result<Self> {
        Ok(Self {
            cluster,
            observations: setup::observations(files)?,
            runtime: setup::runtime()?,
            may_probe: true,
            servers: None,
        })
    }

    /// An engine in which these modules only decide.
    pub fn engine(&self, set: &ModuleSet) -> Engine {
        let mut engine = trimtab_memory::start(&self.cluster, set.shadowed(), 0);
        engine.set_concurrency(trimtab_sandbox::MAX_CALLS);
        match self.observations.clone() {
            Some(observations) => engine.observe(observations),
            None if self.may_probe => engine.enable_probes(),
            None => {}
        }
        if self.servers.is_some() {
            engine.enable_shadow_dry_runs();
        }
        engine
    }

    /// The last decision for each object, by module and then by object, once each probe has a result.
    /// `engine` must be from [`Self::engine`].
    pub fn decide(&self, engine: Engine) -> Vec<Arc<Decision>> {
        let mut decisions = self.last_decisions(engine, Arc::clone);
        self.confirm(&mut decisions);
        decisions
    }

    /// What `keep` makes of each of [`Self::decide`]. Unless a server must confirm them, the decisions are
    /// not held, for each is several times the size of its object.
    pub fn decide_and_keep<T: Send>(
        &self,
        engine: Engine,
        keep: impl Fn(&Arc<Decision>) -> T + Sync + Send,
    ) -> Vec<T> {
        match self.servers {
            Some(_) => self.decide(engine).par_iter().map(keep).collect(),
            None => self.last_decisions(engine, keep),
        }
    }

    fn last_decisions<T: Send>(
        &self,
        mut engine: Engine,
        keep: impl Fn(&Arc<Decision>) -> T + Sync,
    ) -> Vec<T> {
        let now = self.cluster.now;
        let spinner = Spinner::new("deciding");
        let mut last = BTreeMap::new();
        let mut probe_rounds = 0;
        loop {
            let jobs = std::iter::from_fn(|| engine.poll_job(now));
            let jobs: Vec<_> = jobs.take(trimtab_sandbox::MAX_CALLS).collect();
            if jobs.is_empty() && !self.answer_dry_runs(&mut engine) {
                if probe_rounds == MAX_PROBE_ROUNDS || !self.probe(&mut engine) {
                    return last.into_values().collect();
                }
                probe_rounds += 1;
            }

            let run = |job: Job| {
                let decision = Arc::new(job.run());
                (keep(&decision), decision)
            };
            for (kept, decision) in jobs.into_par_iter().map(run).collect::<Vec<_>>() {
                let input = &decision.input;
                last.insert(
                    (input.module.name.clone(), input.object.key().clone()),
                    kept,
                );
                engine.handle_decision(decision, now);
                spinner.count("decisions");
            }
            while engine.poll_report().is_some() {}
        }
    }

    /// Makes the probes that are due, and says whether there were any.
    fn probe(&self, engine: &mut Engine) -> bool {
        let now = self.cluster.now;
        let probes: Vec<_> = std::iter::from_fn(|| engine.poll_probe(now)).collect();
        let all = futures::future::join_all(probes.iter().map(trimtab_probe::run));
        let results = self.runtime.block_on(all);

        let has_probed = !probes.is_empty();
        for (probe, result) in probes.into_iter().zip(results) {
            engine.handle_observation(probe, result, now);
        }
        has_probed
    }

    /// Sends the dry runs that the engine asks for, and says whether there were any.
    fn answer_dry_runs(&self, engine: &mut Engine) -> bool {
        let (ids, requests): (Vec<_>, Vec<_>) =
            std::iter::from_fn(|| engine.poll_request()).unzip();
        for (id, answer) in ids.into_iter().zip(self.dry_run(&requests)) {
            engine.handle_reply(id, answer.reply, self.cluster.now);
        }
        !requests.is_empty()
    }

    /// Has the server try each write of `decisions`.
    fn confirm(&self, decisions: &mut [Arc<Decision>]) {
        if self.servers.is_none() {
            return;
        }
        let _spinner = Spinner::new("asking the server by dry run");
        let mut steps = Vec::new();
        let mut requests = Vec::new();
        for (number, decision) in decisions.iter_mut().enumerate() {
            for (index, request) in Arc::make_mut(decision).confirmations_needed() {
                steps.push((number, index));
                requests.push(request);
            }
        }
        for ((number, index), answer) in steps.into_iter().zip(self.dry_run(&requests)) {
            Arc::make_mut(&mut decisions[number]).confirm(index, answer.reply, answer.warnings);
        }

        let steps = decisions.iter().flat_map(|decision| decision.steps());
        let forbidden = steps
            .filter(|step| matches!(step.confirmation, Some(Confirmation::Forbidden)))
            .count();
        if forbidden > 0 {
            tracing::warn!(
                "a dry run needs the right to write, so the server has not confirmed {}; \
                 the preview shows what Trimtab foresees",
                text::count(forbidden, "write")
            );
        }
    }

    fn dry_run(&self, requests: &[Request]) -> Vec<Answer> {
        let Some(servers) = &self.servers else {
            return Vec::new();
        };
        assert!(
            requests.iter().all(|request| request.dry_run),
            "a preview writes nothing"
        );
        let answers = futures::stream::iter(requests)
            .map(|request| servers.exchange(request))
            .buffered(CONCURRENT_DRY_RUNS);
        self.runtime.block_on(answers.collect())
    }
}

/// What a module logged in one decision, and how it failed, without Secret values.
pub struct Logs {
    module: Arc<str>,
    object: Key,
    lines: Box<[LogLine]>,
    failure: Option<Box<str>>,
}

impl Logs {
    pub fn of(decision: &Decision, secrets: &Secrets) -> Self {
        let scrub = |line: &LogLine| LogLine {
            level: line.level,
            message: secrets.scrub(&line.message),
        };
        let fault = decision.result.as_ref().err();
        Self {
            module: decision.input.module.name.clone(),
            object: decision.input.object.key().clone(),
            lines: decision.logs.iter().map(scrub).collect(),
            failure: fault.map(|fault| secrets.scrub(&fault.message).into()),
        }
    }

    pub fn log(&self) {
        let Self { module, object, .. } = self;
        trimtab_runtime::logs::lines(module, object, &self.lines, &Secrets::revealed());
        if let Some(failure) = &self.failure {
            tracing::error!("{module}: {object}: {failure}");
        }
    }
}

/// Logs what the modules logged and each failure, and says whether there was one.
pub fn log(decisions: &[Arc<Decision>]) -> bool {
    for decision in decisions {
        Logs::of(decision, &decision.secrets()).log();
    }
    decisions.iter().any(|decision| decision.result.is_err())
}
