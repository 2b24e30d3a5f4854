//! Runs the engine until each object has its last decision.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use rayon::prelude::*;
use tokio::runtime::Runtime;
use trimtab_engine::{Confirmation, Decision, Engine, Job, Module, Observations};
use trimtab_kube::{Answer, Clusters};
use trimtab_memory::Cluster;
use trimtab_model::{Request, text};

use crate::confirm;
use crate::refusal::foresee_refusals;

/// A module may ask for a new probe after each result. It cannot keep a command going for ever.
const MAX_PROBE_ROUNDS: usize = 20;
/// How many dry runs are in flight at once.
const CONCURRENT_DRY_RUNS: usize = 16;

/// One state, from files or from a cluster, for modules to decide on.
pub struct Preview {
    /// The objects, and the time of each decision.
    pub cluster: Cluster,
    /// The results to give for probes. With these, no probe is made.
    pub observations: Option<Observations>,
    /// What it may reach.
    pub network: Network,
    /// How many decisions the modules' sandbox can make at once.
    pub concurrency: usize,
}

/// What a preview may reach.
pub struct Network {
    /// The connections outlive the reading of the state, so they need a runtime that does too.
    pub runtime: Runtime,
    /// Whether probes are really made.
    pub may_probe: bool,
    /// The servers that confirm each write by dry run.
    pub servers: Option<Clusters>,
}

/// What a preview tells of itself as it works.
#[derive(Clone, Copy)]
pub enum Progress {
    /// One more decision is made.
    Decided,
    /// All are made, and the servers are being asked.
    Confirming,
}

impl Preview {
    /// An engine on its state, for modules that must all be shadows.
    pub fn engine(&self, shadows: Vec<Arc<Module>>) -> Engine {
        let mut engine = trimtab_memory::start(&self.cluster, shadows, 0);
        engine.set_concurrency(self.concurrency);
        match self.observations.clone() {
            Some(observations) => engine.observe(observations),
            None if self.network.may_probe => engine.enable_probes(),
            None => {}
        }
        if self.network.servers.is_some() {
            engine.enable_shadow_dry_runs();
        }
        engine
    }

    /// The last decision for each object, by module and then by object, once each probe has a result.
    /// `engine` must be from [`Self::engine`].
    pub fn decide(&self, engine: Engine, progress: &dyn Fn(Progress)) -> Vec<Arc<Decision>> {
        let mut decisions = self.last_decisions(engine, progress, Arc::clone);
        if self.network.servers.is_some() {
            progress(Progress::Confirming);
            self.confirm(&mut decisions);
        }
        decisions
    }

    /// What `keep` makes of each of [`Self::decide`]. Unless a server must confirm them, the decisions are
    /// not held, for each is several times the size of its object.
    pub fn decide_and_keep<T: Send>(
        &self,
        engine: Engine,
        progress: &dyn Fn(Progress),
        keep: impl Fn(&Arc<Decision>) -> T + Sync + Send,
    ) -> Vec<T> {
        match self.network.servers {
            Some(_) => self.decide(engine, progress).par_iter().map(keep).collect(),
            None => self.last_decisions(engine, progress, keep),
        }
    }

    fn last_decisions<T: Send>(
        &self,
        mut engine: Engine,
        progress: &dyn Fn(Progress),
        keep: impl Fn(&Arc<Decision>) -> T + Sync,
    ) -> Vec<T> {
        let now = self.cluster.now;
        let mut last = BTreeMap::new();
        let mut probe_rounds = 0;
        loop {
            let jobs = std::iter::from_fn(|| engine.poll_job(now));
            let jobs: Vec<_> = jobs.take(self.concurrency).collect();
            if jobs.is_empty() && !self.answer_dry_runs(&mut engine) {
                if probe_rounds == MAX_PROBE_ROUNDS || !self.probe(&mut engine) {
                    return last.into_values().collect();
                }
                probe_rounds += 1;
            }

            let run = |job: Job| {
                let mut decision = job.run();
                foresee_refusals(
                    &mut decision,
                    self.cluster.objects(),
                    self.cluster.admission(),
                );
                let decision = Arc::new(decision);
                (keep(&decision), decision)
            };
            for (kept, decision) in jobs.into_par_iter().map(run).collect::<Vec<_>>() {
                let input = &decision.input;
                last.insert(
                    (input.module.name.clone(), input.object.key().clone()),
                    kept,
                );
                engine.handle_decision(decision, now);
                progress(Progress::Decided);
            }
            while engine.poll_report().is_some() {}
        }
    }

    /// Makes the probes that are due, and says whether there were any.
    fn probe(&self, engine: &mut Engine) -> bool {
        let now = self.cluster.now;
        let probes: Vec<_> = std::iter::from_fn(|| engine.poll_probe(now)).collect();
        let all = futures::future::join_all(probes.iter().map(trimtab_probe::run));
        let results = self.network.runtime.block_on(all);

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
        let mut steps = Vec::new();
        let mut requests = Vec::new();
        for (number, decision) in decisions.iter_mut().enumerate() {
            for (index, request) in confirm::dry_runs(Arc::make_mut(decision)) {
                steps.push((number, index));
                requests.push(request);
            }
        }
        for ((number, index), answer) in steps.into_iter().zip(self.dry_run(&requests)) {
            confirm::take_answer(Arc::make_mut(&mut decisions[number]), index, answer);
        }
        for decision in decisions.iter_mut() {
            confirm::drop_disproved_refusals(Arc::make_mut(decision));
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
        let Some(servers) = &self.network.servers else {
            return Vec::new();
        };
        assert!(
            requests.iter().all(|request| request.dry_run),
            "a preview writes nothing"
        );
        let answers = futures::stream::iter(requests)
            .map(|request| servers.exchange(request))
            .buffered(CONCURRENT_DRY_RUNS);
        self.network.runtime.block_on(answers.collect())
    }
}
