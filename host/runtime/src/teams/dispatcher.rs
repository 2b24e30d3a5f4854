//! Watches the teams' modules and questions, and hands each to the host of its account.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use trimtab_api::{Explanation, NamespacedReconcileModule, Status};
use trimtab_engine::{Watch, WatchEvent};
use trimtab_kube::{Clusters, Quota, Signal, Turns};
use trimtab_loader::Team;
use trimtab_model::{Kind, Object};

use super::roster::{Modules, Refused, Roster};
use super::{Allowance, Names, Site};
use crate::host::{Host, OwnWatch};
use crate::status;

/// How many teams may be loading a module at once. The rest of their places in the sandbox are for decisions.
const LOADS: usize = 4;
/// How often a host that has ended is started again, and a namespace with no module is forgotten.
const SWEEP_PERIOD: Duration = Duration::from_secs(10);

/// One team.
struct Namespace {
    modules: Modules,
    living: BTreeSet<String>,
    allowance: Allowance,
    /// By ServiceAccount.
    hosts: BTreeMap<String, Running>,
    /// The modules whose statuses are to say that they are refused.
    refused: watch::Sender<Vec<Refused>>,
}

/// An account's host, which stops when this is dropped.
struct Running {
    news: UnboundedSender<OwnWatch>,
    _stop: oneshot::Sender<()>,
}

pub struct Dispatcher {
    site: Arc<Site>,
    namespaces: BTreeMap<Arc<str>, Namespace>,
    /// Those whose hosts have yet to be told of a change.
    changed: BTreeSet<Arc<str>>,
    has_list: bool,
    is_watch_failing: bool,
    decisions: Turns,
    loads: Turns,
    cluster_modules: watch::Receiver<Option<Names>>,
    team_modules: watch::Sender<Option<Names>>,
    hosts: JoinSet<()>,
}

impl Dispatcher {
    pub fn new(
        site: Site,
        cluster_modules: watch::Receiver<Option<Names>>,
        team_modules: watch::Sender<Option<Names>>,
    ) -> Self {
        Self {
            site: Arc::new(site),
            namespaces: BTreeMap::new(),
            changed: BTreeSet::new(),
            has_list: false,
            is_watch_failing: false,
            decisions: Turns::new(trimtab_sandbox::MAX_TEAM_CALLS - LOADS),
            loads: Turns::new(LOADS),
            cluster_modules,
            team_modules,
            hosts: JoinSet::new(),
        }
    }

    /// Works until `is_stopping`, and then waits for the teams' hosts to end.
    pub async fn run(mut self, mut is_stopping: watch::Receiver<bool>) {
        let mut watches = JoinSet::new();
        let mut modules = self.follow(NamespacedReconcileModule::kind(), &mut watches);
        let mut questions = self.follow(Explanation::namespaced_kind(), &mut watches);
        let mut sweeps = tokio::time::interval(SWEEP_PERIOD);
        loop {
            tokio::select! {
                Some(signal) = modules.recv() => {
                    self.handle_module_signal(signal);
                    for _ in 0..modules.len() {
                        modules.try_recv().into_iter().for_each(|own| self.handle_module_signal(own));
                    }
                }
                Some(signal) = questions.recv() => self.pass_on_question(signal),
                Ok(()) = self.cluster_modules.changed() => {
                    self.changed.extend(self.namespaces.keys().cloned());
                }
                Some(ended) = self.hosts.join_next() => {
                    if let Err(error) = ended {
                        tracing::error!("the host of a team has failed, and will start again: {error}");
                    }
                }
                _ = sweeps.tick() => self.sweep(),
                _ = is_stopping.changed() => break,
            }
            self.tell_hosts();
        }
        self.namespaces.clear();
        while self.hosts.join_next().await.is_some() {}
    }

    fn follow(&self, kind: Kind, tasks: &mut JoinSet<()>) -> mpsc::UnboundedReceiver<Signal> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let site = self.site.clone();
        tasks.spawn(async move {
            let watch = Watch::all(kind, site.config.namespace.as_deref().unwrap_or_default());
            let deliver = |signal| drop(sender.send(signal));
            let period = site.config.watch_period;
            site.own.follow(&watch, period, deliver).await
        });
        receiver
    }

    fn handle_module_signal(&mut self, signal: Signal) {
        match signal {
            Signal::Event(WatchEvent::Listed(resources, _)) => {
                self.has_list = true;
                for (name, namespace) in &mut self.namespaces {
                    namespace.modules = Modules::default();
                    self.changed.insert(name.clone());
                }
                for resource in resources {
                    self.modules_beside(&resource).insert(resource);
                }
            }
            Signal::Event(WatchEvent::Changed(resource)) => {
                self.modules_beside(&resource).insert(resource);
            }
            Signal::Event(WatchEvent::Removed(resource)) => {
                self.modules_beside(&resource).remove(&resource.key().name);
            }
            Signal::Alive => self.is_watch_failing = false,
            Signal::Failed(cause) if !self.is_watch_failing => {
                self.is_watch_failing = true;
                tracing::warn!(
                    "cannot watch NamespacedReconcileModules, and will try again: {cause}"
                );
            }
            Signal::Failed(_) | Signal::Expired => {}
        }
    }

    /// The modules in the namespace of `resource`, for a change.
    fn modules_beside(&mut self, resource: &Object) -> &mut Modules {
        let name = resource.key().namespace.clone();
        self.changed.insert(name.clone());
        let namespace = self.namespaces.entry(name).or_insert_with(|| {
            let (refused, receiver) = watch::channel(Vec::new());
            tokio::spawn(report_refusals(self.site.own.clone(), receiver));
            Namespace {
                modules: Modules::default(),
                living: BTreeSet::new(),
                allowance: Allowance {
                    decisions: self.decisions.for_another_team(),
                    loads: self.loads.for_another_team(),
                    quota: Quota::new(self.site.config.policy.team_limits.cache_bytes()),
                },
                hosts: BTreeMap::new(),
                refused,
            }
        });
        &mut namespace.modules
    }

    fn pass_on_question(&self, signal: Signal) {
        let events = match signal {
            Signal::Event(WatchEvent::Listed(questions, _)) => {
                questions.into_iter().map(WatchEvent::Changed).collect()
            }
            Signal::Event(event) => vec![event],
            _ => Vec::new(),
        };
        for event in events {
            if let WatchEvent::Changed(question) | WatchEvent::Removed(question) = &event
                && let Some(namespace) = self.namespaces.get(&question.key().namespace)
            {
                for host in namespace.hosts.values() {
                    let signal = Signal::Event(event.clone());
                    let _ = host.news.send(OwnWatch::Explanations(signal));
                }
            }
        }
    }

    /// A namespace keeps its allowance while it has work. Else a team could delete its modules to get another.
    fn sweep(&mut self) {
        self.namespaces.retain(|_, namespace| {
            let Allowance {
                decisions, loads, ..
            } = &namespace.allowance;
            !namespace.modules.is_empty() || !decisions.is_idle() || !loads.is_idle()
        });
        for (name, namespace) in &mut self.namespaces {
            let before = namespace.hosts.len();
            namespace.hosts.retain(|_, host| !host.news.is_closed());
            if namespace.hosts.len() < before {
                self.changed.insert(name.clone());
            }
        }
    }

    fn tell_hosts(&mut self) {
        let mut has_other_names = self.has_list && self.team_modules.borrow().is_none();
        let cluster_modules = self.cluster_modules.borrow().clone();
        let policy = &self.site.config.policy;
        for name in std::mem::take(&mut self.changed) {
            let Some(namespace) = self.namespaces.get_mut(&name) else {
                continue;
            };
            let limit = policy.team_limits.modules();
            let division = namespace.modules.divide(limit, |own| policy.selects(own));
            has_other_names |= division.living != namespace.living;
            namespace.living = division.living;
            let Some(cluster_modules) = &cluster_modules else {
                continue;
            };

            for account in &division.accounts {
                namespace.hosts.entry(account.clone()).or_insert_with(|| {
                    let team = Team {
                        namespace: name.to_string(),
                        service_account: account.clone(),
                    };
                    start_host(&self.site, team, &namespace.allowance, &mut self.hosts)
                });
            }
            let mut others = &**cluster_modules | &namespace.living;
            for resource in &division.admitted {
                others.remove(&crate::module_state::name_of(resource));
            }
            let roster = Roster {
                resources: division.admitted,
                others: Arc::new(others),
            };
            // One that is to stop is told too, so that it leaves the statuses of its former modules alone.
            for host in namespace.hosts.values() {
                let _ = host.news.send(OwnWatch::Roster(roster.clone()));
            }
            let is_needed = |account: &String, _: &mut Running| division.accounts.contains(account);
            namespace.hosts.retain(is_needed);
            namespace.refused.send_replace(division.refused);
        }

        if has_other_names {
            let all = self.namespaces.values().flat_map(|own| &own.living);
            let names = Arc::new(all.cloned().collect());
            self.team_modules.send_replace(Some(names));
        }
    }
}

fn start_host(
    site: &Arc<Site>,
    team: Team,
    allowance: &Allowance,
    hosts: &mut JoinSet<()>,
) -> Running {
    let (news, receiver) = mpsc::unbounded_channel();
    let (stop, stopped) = oneshot::channel();
    let site = site.clone();
    let allowance = allowance.clone();
    let sender = news.clone();
    hosts.spawn(async move {
        let namespace = team.namespace.clone();
        let serve = async {
            let mut host = Host::for_team(&site, team, allowance, (sender, receiver))?;
            host.serve(async { drop(stopped.await) }).await
        };
        if let Err(error) = serve.await {
            tracing::error!(
                "the modules of {namespace} have stopped, and will start again: {error:#}"
            );
        }
    });
    Running { news, _stop: stop }
}

/// Writes one status at a time, so that a team with very many modules takes no more of the server than one with few.
async fn report_refusals(own: Arc<Clusters>, mut wanted: watch::Receiver<Vec<Refused>>) {
    // By name, the resourceVersion that was last looked at.
    let mut seen = BTreeMap::new();
    while wanted.changed().await.is_ok() {
        let all = wanted.borrow_and_update().clone();
        let before = std::mem::take(&mut seen);
        for refused in all {
            let resource = &refused.resource;
            let name = resource.key().name.clone();
            let version = resource.resource_version().to_owned();
            if before.get(&name) != Some(&version) {
                let old = Status::of(&resource.value());
                let generation = resource.generation().unwrap_or(0);
                let now = Timestamp::now();
                let new = status::refused(&old, generation, refused.reason, &refused.message, now);
                if new != old && own.send(&status::replace(resource, &new)).await.is_err() {
                    continue;
                }
            }
            seen.insert(name, version);
        }
    }
}
