//! Takes the host from the modules that are desired to modules that run.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use trimtab_api::{RELEASE_DELETES, Status};
use trimtab_engine::{Engine, Module, ModuleStats, WatchEvent};
use trimtab_loader::Loaded;
use trimtab_model::write::LAST_APPLIED;
use trimtab_model::{Key, Object, Refusal, text};

use super::{Done, Host};
use crate::admission::Want;
use crate::deletes;
use crate::leftovers::Traces;
use crate::loading::Preparer;
use crate::module_state::{LoadFailure, Loading, ModuleState, name_of};
use crate::replica::Replica;
use crate::runnable::{Desired, LoadError, LoadResult, Order, Runnable};
use crate::teams::{Roster, Teams, account_of};

const OVER_QUOTA_PAUSE: Duration = Duration::from_secs(60);
const MAX_FAILURE_BYTES: usize = 4000;
const MAX_OBJECT_LIST_BYTES: usize = 2000;

/// Starts loads, and numbers them so that the result of one that was overtaken can be told.
pub(super) struct Loads {
    preparer: Arc<Preparer>,
    last_id: u64,
}

impl Loads {
    pub fn new(preparer: Preparer) -> Self {
        Self {
            preparer: Arc::new(preparer),
            last_id: 0,
        }
    }

    /// Marks `state` as loading, and gives the task that loads what it desires just now.
    fn start(
        &mut self,
        module: String,
        state: &mut ModuleState,
        traces: Option<Traces>,
    ) -> impl Future<Output = Done> + use<> {
        self.last_id += 1;
        let id = self.last_id;
        state.loading = Loading::UnderWay { id };

        state.load_token = Arc::default();

        let preparer = self.preparer.clone();
        let order = Order {
            desired: state.desired.clone(),
            running: state.running.clone(),
            interrupted: state.reporting.was_interrupted,
            lent: state.lent.clone(),
            traces,
            token: Arc::downgrade(&state.load_token),
        };
        async move {
            // A compile cannot be stopped, so the load must keep its team's turn even if its host ends.
            let load = tokio::spawn(async move { preparer.load(order).await });
            match load.await {
                Ok(Some(result)) => {
                    let result = Box::new(result);
                    Done::Load { module, id, result }
                }
                _ => Done::Other,
            }
        }
    }
}

impl Host {
    /// Runs these modules and no others. One that has not changed goes on undisturbed.
    pub(super) fn set_given_modules(&mut self, modules: Vec<Loaded>) {
        self.module_watch.begin_list();
        self.remove_modules(|name| modules.iter().all(|module| module.name != name));
        for module in modules {
            let old = self.modules.get(&module.name).map(|state| &state.desired);
            let is_unchanged = matches!(old, Some(Desired::Given(old)) if old.is_same(&module));
            if !is_unchanged {
                self.desire(module.name.clone(), Desired::Given(Box::new(module)));
            }
        }
        self.name_resting_modules();
        self.start_due_loads();
    }

    pub(super) fn handle_resource_event(&mut self, event: WatchEvent) {
        match event {
            WatchEvent::Listed(resources, _) => {
                self.module_watch.begin_list();
                let listed = BTreeSet::from_iter(resources.iter().map(name_of));
                self.remove_modules(|name| !listed.contains(name));
                for resource in resources {
                    self.handle_any_resource(resource);
                }
            }
            WatchEvent::Changed(resource) => self.handle_any_resource(resource),
            WatchEvent::Removed(resource) => {
                let name = name_of(&resource);
                self.module_watch.forget(&name);
                self.remove_module(&name);
            }
        }
        self.name_resting_modules();
        self.start_due_loads();
    }

    pub(super) fn handle_roster(&mut self, roster: Roster) {
        self.modules_elsewhere = roster.others;
        self.handle_resource_event(WatchEvent::Listed(roster.resources, None));
    }

    /// Takes note of the teams' modules that have come or gone.
    pub(super) fn follow_teams(&mut self) {
        if let Some(names) = self.teams.as_mut().and_then(Teams::modules) {
            self.modules_elsewhere = names;
            self.name_resting_modules();
        }
    }

    /// A module outside the host's selector, or of another account, does not run here. It still keeps its children.
    fn handle_any_resource(&mut self, resource: Object) {
        let name = name_of(&resource);
        let account = self.team.as_ref().map(|team| &team.service_account);
        let is_own = self.config.policy.selects(&resource)
            && account.is_none_or(|own| account_of(&resource).as_ref() == Ok(own));
        self.module_watch.note(&resource, is_own);
        if is_own {
            self.handle_resource(resource);
        } else {
            self.name_resting_modules();
            self.remove_module(&name);
        }
    }

    /// Tells the engine of every module that exists, since it may not take what is theirs.
    fn name_resting_modules(&mut self) {
        let mut names = self.module_watch.others();
        for (name, state) in &self.modules {
            if state.on_removal().is_none() {
                names.push(name.clone());
            }
        }
        // A single run would not wait for the teams' modules, so it starts none.
        if let Some(teams) = &self.teams
            && self.module_watch.has_list()
            && !self.config.once
        {
            teams.set_cluster_modules(names.iter().cloned().collect());
        }
        names.extend(self.modules_elsewhere.iter().cloned());
        self.driver.engine_mut().set_resting_modules(names);
    }

    fn handle_resource(&mut self, resource: Object) {
        let name = name_of(&resource);
        let old = self.modules.get(&name).and_then(ModuleState::resource);
        // A new resource with the name of a deleted one inherits nothing from it.
        if old.is_some_and(|old| old.uid() != resource.uid()) {
            self.remove_module(&name);
        }
        // After a restore, another spec can get a generation that the host has seen before.
        let has_same_spec = |old: &Object| {
            old.generation() == resource.generation()
                && old.value()["spec"] == resource.value()["spec"]
                // A blank key that `kubectl apply` has dropped shows only here.
                && old.annotation(LAST_APPLIED) == resource.annotation(LAST_APPLIED)
        };
        let status = Status::of(&resource.value());
        if let Some(history) = &mut self.history
            && !self.modules.contains_key(&name)
        {
            history.note_first_status(&status);
            self.note_lost_history();
        }
        match self.modules.get_mut(&name) {
            // Only its metadata or its status has changed, so there is nothing to load.
            Some(state) if state.resource().is_some_and(has_same_spec) => {
                state.desired = Desired::Resource(resource);
            }
            _ => self.desire(name.clone(), Desired::Resource(resource)),
        }
        let has_shard = self.replica.shard_count() > 0;
        deletes::adopt(self.driver.engine_mut(), &self.modules[&name], has_shard);
        self.adopt_stop(&name, &status);
    }

    /// Carries out the releases that were given while this replica could not tell what they free.
    pub(super) fn take_up_releases(&mut self) {
        let has_shard = self.replica.shard_count() > 0;
        for state in self.modules.values() {
            let release = state
                .resource()
                .and_then(|own| own.annotation(RELEASE_DELETES));
            if release.is_some() && state.reporting.exceeded_at.is_some() {
                deletes::adopt(self.driver.engine_mut(), state, has_shard);
            }
        }
    }

    fn desire(&mut self, name: String, desired: Desired) {
        let state = self
            .modules
            .entry(name.clone())
            .or_insert_with(|| ModuleState::new(desired.clone()));
        let was_active = !state.is_stopping();
        state.desire(desired);
        if was_active && state.is_suspended() {
            tracing::info!(module = %name, "it is suspended");
        }
        // Stopping must not wait for a load, nor depend on one. Starting again does.
        if state.is_stopping() {
            self.update_engine(&name);
        }
    }

    fn remove_modules(&mut self, is_gone: impl Fn(&str) -> bool) {
        let names: Vec<_> = self.modules.keys().cloned().collect();
        for name in names {
            if is_gone(&name) {
                self.remove_module(&name);
            }
        }
    }

    fn remove_module(&mut self, name: &str) {
        let Some(state) = self.modules.remove(name) else {
            return;
        };
        tracing::info!(module = %name, "it is removed, and its objects stay as they are");
        if state.may_be_registered() {
            self.removed.insert(name.into(), Want::nothing(state.uid()));
        }
        // A ReconcileModule goes only after its finalizers. Nothing holds back a given module.
        if let (Desired::Given(_), Some(module)) = (&state.desired, &state.in_engine)
            && module.canary().is_none()
        {
            self.warn_of_held_objects(module);
        }
        self.metrics.set_objects(name, &ModuleStats::default());
        self.metrics.set_stopped(name, false);
        self.metrics.set_budget_exceeded(name, false);
        // A team could otherwise leave any number of series behind.
        if self.team.is_some() {
            self.metrics.forget(name);
        }
        self.driver.engine_mut().budgets_mut().forget_spending(name);
        self.update_engine(name);
    }

    fn warn_of_held_objects(&self, module: &Module) {
        let mut held = Vec::new();
        for object in self.engine().cached().iter() {
            if module.manifest.holds(object) {
                held.push(object.key().to_string());
            }
        }
        if !held.is_empty() {
            let held = text::shorten(held.join(", "), MAX_OBJECT_LIST_BYTES);
            tracing::warn!(module = %module.name, "its finalizer is still on {held}");
        }
    }

    /// Stops a team's module that has grown too large, and tries it again later.
    pub(super) fn unload(&mut self, name: &str, cause: &Refusal) {
        let Some(state) = self.modules.get_mut(name) else {
            return;
        };
        tracing::warn!(module = %name, "it is stopped: {cause}");
        state.running = None;
        state.finish_load(Some(LoadFailure {
            reason: "NotAllowed",
            message: cause.to_string(),
        }));
        state.loading = Loading::Due(Instant::now() + OVER_QUOTA_PAUSE);
        self.update_engine(name);
    }

    /// Has the module `name` loaded afresh, since the cluster now has more or less for it.
    pub(super) fn load_again(&mut self, name: &str) {
        if let Some(state) = self.modules.get_mut(name)
            && !matches!(state.loading, Loading::UnderWay { .. })
        {
            state.reporting.was_interrupted = true;
            state.loading = Loading::Due(Instant::now());
        }
    }

    pub(super) fn start_due_loads(&mut self) {
        let now = Instant::now();
        for (name, state) in &mut self.modules {
            let is_due = matches!(state.loading, Loading::Due(at) if at <= now);
            if !is_due || state.is_suspended() {
                continue;
            }
            // To go through the cache is not worth it for a source that is only read again.
            let may_swap = !state.has_observed_generation()
                || state.failure().is_some()
                || state.reporting.was_interrupted;
            let engine = self.driver.engine();
            let is_known = may_swap && is_cached_whole(name, state, engine, &self.replica);
            let running = state.running.as_ref().filter(|_| is_known);
            let traces = running.map(|own| Traces::of(own, engine.cached()));
            self.tasks
                .spawn(self.loads.start(name.clone(), state, traces));
        }
    }

    pub(super) fn handle_load_result(
        &mut self,
        name: &str,
        id: u64,
        result: LoadResult,
    ) -> Result<()> {
        let Some(state) = self.modules.get_mut(name) else {
            return Ok(());
        };
        if state.loading != (Loading::UnderWay { id }) {
            return Ok(());
        }
        let (runnable, failure) = match result {
            LoadResult::Ready(runnable) => (Some(runnable), None),
            LoadResult::Moves(spec) => {
                tracing::info!(module = %name, "it goes to the account {}", spec["serviceAccountName"]);
                state.moves_with = Some(spec);
                state.in_engine = None;
                (None, None)
            }
            LoadResult::Failed { error, .. } if self.config.once => {
                return Err(error.source.context(format!("module {name}")));
            }
            LoadResult::Failed { error, fallback } => {
                let failure = load_failure(&error);
                if state.failure() != Some(&failure) {
                    let has_old_one = state.running.is_some() || fallback.is_some();
                    log_failure(name, &error, has_old_one);
                    self.metrics.record_swap(name, false);
                }
                (fallback, Some(failure))
            }
        };

        if let Some(runnable) = runnable
            && is_worth_a_swap(state, &runnable)
        {
            log_swap(name, &runnable.loaded, state.running.is_some());
            for warning in runnable.warnings() {
                tracing::warn!(module = %name, "{warning}");
            }
            self.metrics.record_swap(name, true);
            deletes::swap(self.driver.engine_mut(), state.running.as_ref(), &runnable);
            state.set_lack(name, runnable.lack.clone());
            state.rights_reviewed = Some(Instant::now());
            state.reporting.was_filled = false;
            state.running = Some(runnable);
            deletes::adopt(self.driver.engine_mut(), state, false);
            state.in_engine = None;
            state.reporting.was_interrupted = false;
        }
        // A deleted canary may have been waiting for this result, even for a failure.
        let was_awaited = !state.has_observed_generation();
        state.finish_load(failure);
        if state.in_engine.is_none() || was_awaited {
            self.update_engine(name);
        }
        Ok(())
    }

    /// Gives the engine what should now run under `name`, beside the other modules as they are.
    pub(super) fn update_engine(&mut self, name: &str) {
        // The driver keeps the kinds that it knows. It is told only of those that this module needs.
        let mut needed = self.clusters.fresh();
        let is_at_work = |module: &Arc<Module>| module.manifest.leaving.is_none();
        let next = self
            .modules
            .get(name)
            .and_then(ModuleState::module_for_engine);
        let will_work = next.as_ref().is_some_and(is_at_work);
        let stops = !will_work && self.engine().module(name).is_some_and(is_at_work);
        let held = stops.then(|| self.held_in_cache(name)).flatten();
        if let Some(state) = self.modules.get_mut(name) {
            if stops || will_work {
                state.removal.last_seen = held;
            }
            state.in_engine = next;
            if let Some(running) = &state.running {
                needed.extend(&running.clusters);
            }
        }
        self.driver.set_modules(self.modules_for_engine(), &needed);

        if let Some(recorder) = &mut self.recorder {
            let running = self
                .modules
                .values()
                .filter_map(|state| state.running.as_ref());
            recorder.keep(running.map(|running| &running.loaded));
        }
    }
}

/// Whether the cache has all that the module `name` has written, as far as this replica can know.
pub(super) fn is_cached_whole(
    name: &str,
    state: &ModuleState,
    engine: &Engine,
    replica: &Replica,
) -> bool {
    let (_, shards) = replica.shards();
    let is_its_work = |module: &str, _: &Key| module == name;
    let is_watching = state.reporting.was_filled && engine.module(name).is_some();
    shards == 1 && is_watching && !engine.is_busy_with(&is_its_work)
}

fn is_worth_a_swap(state: &ModuleState, new: &Runnable) -> bool {
    let Some(old) = &state.running else {
        return true;
    };
    // After a watch has failed, its kind may have come back with another schema.
    state.reporting.was_interrupted || !old.loaded.is_same(&new.loaded)
}

fn load_failure(error: &LoadError) -> LoadFailure {
    LoadFailure {
        reason: error.reason,
        message: text::shorten(format!("{:#}", error.source), MAX_FAILURE_BYTES),
    }
}

fn log_failure(name: &str, error: &LoadError, has_old_one: bool) {
    let meanwhile = if has_old_one {
        "the old one keeps running"
    } else {
        "it will be tried again"
    };
    let cause = &error.source;
    tracing::error!(module = %name, "it cannot be loaded, and {meanwhile}: {cause:#}");
}

fn log_swap(name: &str, new: &Loaded, has_old_one: bool) {
    let verb = if has_old_one {
        "it is swapped for"
    } else {
        "it runs"
    };
    let info = &new.info;
    tracing::info!(module = %name, "{verb} {} {}, {}", info.name, info.version, new.digest);
}
