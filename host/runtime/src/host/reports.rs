//! Keeps each module's metrics and status up to date.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use trimtab_api::Status;
use trimtab_engine::{Engine, FirstDecisions, Manifest, Module, ModuleStats, Spending, Watch};
use trimtab_kube::{Clusters, Driver};
use trimtab_model::{Key, Kind, RefusalKind, Request};

use super::lookout::Lookout;
use super::{Done, Host, canaries};
use crate::module_state::{Loading, ModuleState};
use crate::replica::Replica;
use crate::status::{self, Progress};

/// A module whose decisions are slow to fail still gets a status after this long.
const PROOF_LIMIT: Duration = Duration::from_secs(10);
/// How long a host that stops tries to say so in the statuses.
const LEAVING_LIMIT: Duration = Duration::from_secs(3);

impl Host {
    /// Takes this replica out of each status, so that none says `Running` with no host.
    pub(super) async fn report_leaving(&mut self) {
        let Some(peers) = self.replica.peers() else {
            return;
        };
        let resources = self.modules.values().filter_map(ModuleState::resource);
        let writes = resources.map(|own| leave(&self.own, own.key(), &peers));
        let all = futures::future::join_all(writes);
        if tokio::time::timeout(LEAVING_LIMIT, all).await.is_err() {
            tracing::warn!("some statuses do not say that this host has stopped");
        }
    }

    /// Reports on the modules whose state has changed, and in a periodic report on all.
    pub(super) fn report_modules(&mut self, is_periodic: bool) {
        let mut decided = Vec::new();
        for (name, state) in &mut self.modules {
            // Until the status says that deletes wait, a crash would forget what was spent.
            let since = spending(self.driver.engine(), name).and_then(|own| own.exceeded_at);
            let was_since = std::mem::replace(&mut state.reporting.exceeded_at, since);
            state.reporting.is_due |= since != was_since;
            // While objects are queued, the status waits for the next periodic report anyway.
            let is_busy = state.reporting.has_started && self.driver.engine().queued(name) > 0;
            if !is_periodic && (is_busy || !state.reporting.is_due) {
                continue;
            }
            let progress = progress(&self.driver, &self.lookout, name, state);
            // A ReconcileModule's status says this, once all shards are as far.
            if state.resource().is_none() && progress.first_decisions == Some(FirstDecisions::Made)
            {
                decided.push(name.clone());
            }
            self.metrics.set_objects(name, &progress.stats);
            self.metrics.set_stopped(name, state.stopped.is_some());
            let exceeded_at = progress.spending.and_then(|spending| spending.exceeded_at);
            self.metrics
                .set_budget_exceeded(name, exceeded_at.is_some());
            // A single run says this when it ends.
            if !self.config.once {
                warn_of_missing_objects(name, state, &progress.stats);
            }
            note_progress(state, &progress);

            // A state that is about to pass is not worth a write of its own.
            let is_passing = progress.is_filling_caches
                || state.registering.is_pending()
                || progress.stats.queued > 0
                || progress.is_deciding_first;
            let awaits_proof = awaits_proof(state, &progress);
            let must_wait = !state.has_observed_generation()
                || state.reporting.is_sending
                || awaits_proof
                || (is_passing && !is_periodic);
            state.reporting.is_due = must_wait;
            if must_wait {
                continue;
            }
            if let Some(request) = status_write(state, &progress, &self.replica) {
                state.reporting.is_sending = true;
                let module = name.clone();
                let clusters = self.own.clone();
                self.tasks.spawn(async move {
                    send_status(&clusters, &module, &request).await;
                    Done::StatusWrite { module }
                });
            }
        }
        for name in decided {
            self.driver
                .engine_mut()
                .budgets_mut()
                .set_spec_decided(&name, true);
        }
    }
}

/// Whether to hold back the status until one object has succeeded.
/// Helm stops waiting at the first `Running` of a spec, even if every object then fails.
fn awaits_proof(state: &mut ModuleState, progress: &Progress<'_>) -> bool {
    if !is_unproven(state, progress) {
        state.reporting.unproven_since = None;
        return false;
    }
    let since = state
        .reporting
        .unproven_since
        .get_or_insert_with(Instant::now);
    since.elapsed() < PROOF_LIMIT
}

/// Whether it may yet turn out to fail for all its objects.
fn is_unproven(state: &ModuleState, progress: &Progress<'_>) -> bool {
    let stats = &progress.stats;
    let has_succeeded = stats.objects > stats.failing.len() + stats.untried;
    let is_open = stats.undecided > 0 || stats.untried > 0;
    let has_other_news = state.failure().is_some() || !progress.waiting_deletes.is_empty();
    stats.filled && is_open && !has_succeeded && !has_other_news
}

fn spending(engine: &Engine, name: &str) -> Option<Spending> {
    let (_, spending) = engine
        .budgets()
        .spendings()
        .find(|(own, _)| ***own == *name)?;
    Some(spending)
}

fn progress<'a>(
    driver: &'a Driver,
    lookout: &Lookout,
    name: &str,
    state: &ModuleState,
) -> Progress<'a> {
    let engine = driver.engine();
    let mut progress = Progress {
        stats: engine.stats(name, Timestamp::now()).unwrap_or_default(),
        spending: spending(engine, name),
        waiting_deletes: engine.budgets().waiting_deletes(name),
        ..Progress::default()
    };
    let Some(module) = &state.in_engine else {
        return progress;
    };

    let outage = driver
        .outages()
        .filter(|outage| lookout.blames_kind(outage))
        .find(|outage| {
            module
                .manifest
                .scopes()
                .any(|scope| scope.kind == outage.watch.kind)
        });
    progress.outage = outage;
    progress.is_filling_caches = !progress.stats.filled && outage.is_none();
    progress.versions = canaries::versions(engine, module);
    if module.canary().is_some() {
        progress.obstacle = engine.stable_of(module).err();
    }

    let first = engine.first_decisions(name);
    progress.is_deciding_first = first == Some(FirstDecisions::UnderWay) && progress.stats.filled;
    // A canary that cannot take its objects, and a module whose canary has some, have yet to meet those.
    let has_canary = module.canary().is_none() && !progress.versions.is_empty();
    let lacks_objects = has_canary || progress.obstacle.is_some();
    progress.first_decisions = match first {
        Some(FirstDecisions::Made) if lacks_objects => Some(FirstDecisions::UnderWay),
        other => other,
    };
    // Once the spec is no longer new, there is nothing left to count or to release.
    if first == Some(FirstDecisions::Over) {
        progress.spending = None;
    } else if first.is_some() {
        progress.spending.take_if(|own| *own == Spending::default());
    }
    progress
}

fn warn_of_missing_objects(name: &str, state: &mut ModuleState, stats: &ModuleStats) {
    for warning in &stats.missing {
        if !state.reporting.missing.contains(warning) {
            tracing::warn!(module = %name, "{warning}");
        }
    }
    state.reporting.missing.clone_from(&stats.missing);
}

fn note_progress(state: &mut ModuleState, progress: &Progress<'_>) {
    state.reporting.was_filled |= progress.stats.filled;
    if state.has_been_tried() && !progress.is_filling_caches {
        state.reporting.has_started = true;
    }
    let is_at_rest =
        state.failure().is_none() && !matches!(state.loading, Loading::UnderWay { .. });
    if let Some(outage) = progress.outage {
        state.reporting.was_interrupted = true;
        let is_former = |module: &Arc<Module>| is_former_kind(&module.manifest, &outage.watch.kind);
        if is_at_rest && state.in_engine.as_ref().is_some_and(is_former) {
            state.loading = Loading::Due(Instant::now());
        }
    } else if state.reporting.was_interrupted && is_at_rest && !state.is_blind() {
        // The kind is back, and its schema must be read again.
        state.loading = Loading::Due(Instant::now());
    }
}

/// Whether only an earlier version made or mutated `kind`, so that the module can do without it.
fn is_former_kind(manifest: &Manifest, kind: &Kind) -> bool {
    let mut children = manifest.children.iter();
    let mut reconciles = manifest.reconciles.iter();
    children.any(|own| own.former_kinds.contains(kind))
        || reconciles.any(|own| own.is_former() && own.scope.kind == *kind)
}

/// The write that brings a ReconcileModule's status up to date, if one is needed.
fn status_write(
    state: &ModuleState,
    progress: &Progress<'_>,
    replica: &Replica,
) -> Option<Request> {
    let resource = state.resource()?;
    let live_peers = replica.peers()?;
    let old = Status::of(&resource.value());
    // A restart must not take a module that was Ready back to Starting.
    let is_starting = progress.is_filling_caches || state.registering.is_pending();
    if is_starting && old.observed_generation == state.generation() {
        return None;
    }

    let own = status::of_replica(replica.identity(), state, progress);
    let mut peers = old.replicas.clone();
    peers.retain(|peer| live_peers.contains(&peer.name));
    let new = status::next(
        &old,
        own,
        peers,
        state,
        progress,
        replica.shards(),
        Timestamp::now(),
    );
    (new != old).then(|| status::replace(resource, &new))
}

/// Tries until no other replica has written in between.
async fn leave(clusters: &Clusters, key: &Key, peers: &BTreeSet<String>) {
    // The host has the right to list, and not to get.
    let mut by_name = Watch::all(key.kind.clone(), &key.namespace);
    by_name.name = key.name.clone();
    while let Some(resource) = clusters.list(&by_name).await.unwrap_or_default().pop() {
        let old = Status::of(&resource.value());
        let new = status::with_only(&old, peers, Timestamp::now());
        if new == old {
            return;
        }
        let reply = clusters.send(&status::replace(&resource, &new)).await;
        if !reply.is_err_and(|own| matches!(own.kind, RefusalKind::Conflict | RefusalKind::Invalid))
        {
            return;
        }
    }
}

async fn send_status(clusters: &Clusters, module: &str, request: &Request) {
    let Err(refusal) = clusters.send(request).await else {
        return;
    };
    if refusal.kind == RefusalKind::Forbidden {
        tracing::warn!(%module, "its status cannot be written: {refusal}");
    } else {
        tracing::debug!(%module, "its status was not written: {refusal}");
    }
}
