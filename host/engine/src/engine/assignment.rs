//! Gives each module its objects. Either may change while the engine runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object};

use super::{Engine, canaries};
use crate::decision::{Module, Wake};
use crate::manifest::Standing;
use crate::marks::Holder;
use crate::query::Query;
use crate::watch;
use crate::work_id::WorkId;

/// Says, by a module's [stable name](Module::stable_name) and an object's key, whether this engine is the one to reconcile it.
pub type Share = Arc<dyn Fn(&str, &Key) -> bool + Send + Sync>;

impl Engine {
    /// Runs `modules` from now on. One that has the name of a running one takes its place, once each
    /// object's plan in flight has ended. Watches that are still needed go on, so no event is lost.
    pub fn set_modules(&mut self, modules: Vec<Arc<Module>>, catalog: Catalog) {
        let previous = self.modules.clone();
        let is_drained = |index| WorkId::within(&self.work, index).next().is_none();
        self.modules.set(&modules, is_drained);

        self.definitions.reset(catalog, &self.modules, &self.cache);

        let watches = watch::derive(&modules, self.catalog());
        let updates = self.cache.set_watches(watches);
        self.update_synced();
        for update in &updates {
            self.handle_update(update);
        }

        for index in self.modules.indexes() {
            let old = previous.at(index);
            let new = self.modules.at(index);
            if old.map(Arc::as_ptr) != new.map(Arc::as_ptr) {
                if let Some(old) = old {
                    self.canaries.restart(&old.name);
                }
                let old_and_new = &self.known_keys(index) | &self.assigned_keys(index);
                self.reassign(index, old_and_new);
            }
        }

        // Beside a canary, even a module that has not changed may gain or lose objects.
        let mut old_and_new = previous.iter().chain(&modules);
        if old_and_new.any(|module| module.canary().is_some()) {
            self.reassign_changes();
        }
        self.update_living_modules();
    }

    /// Names the modules that exist although this engine does not run them. Nothing of theirs is taken over.
    pub fn set_resting_modules(&mut self, names: Vec<String>) {
        self.modules.set_resting(names);
        self.update_living_modules();
    }

    /// Once a module has gone, the others may take over its children and its mutations.
    fn update_living_modules(&mut self) {
        if !self.modules.update_living() {
            return;
        }

        for index in self.modules.indexes() {
            let may_inherit = self.modules.at(index).is_some_and(|module| {
                module.manifest.children.is_some() || module.manifest.mutates
            });
            if may_inherit {
                self.reassign(index, self.known_keys(index));
            }
        }
    }

    /// Reconciles only the objects in `share` from now on. None is all of them.
    pub fn set_share(&mut self, share: Option<Share>) {
        self.share = share;
        self.reassign_changes();
    }

    /// Wakes the objects that each module has gained or lost.
    pub(super) fn reassign_changes(&mut self) {
        for index in self.modules.indexes() {
            let gained_or_lost = &self.known_keys(index) ^ &self.assigned_keys(index);
            self.reassign(index, gained_or_lost);
        }
    }

    /// Whether a decision or a plan is in flight for an object in `share`.
    pub fn is_busy_with(&self, share: &dyn Fn(&str, &Key) -> bool) -> bool {
        for (index, module) in self.modules.indexed() {
            for (id, work) in WorkId::within(&self.work, index) {
                if work.is_in_flight() && share(module.stable_name(), &id.key) {
                    return true;
                }
            }
        }
        false
    }

    /// The modules that run, which need not be in the order in which they were given.
    pub fn modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.modules.iter()
    }

    /// The module that runs under `name`.
    pub fn module(&self, name: &str) -> Option<&Arc<Module>> {
        self.modules.named(name).map(|(_, module)| module)
    }

    /// The canary that decides `object` in the place of the module called `stable`, if one does.
    pub fn canary_for(&self, stable: &str, object: &Object) -> Option<&Arc<Module>> {
        self.canaries
            .taker_of(stable, object, &self.modules, self.catalog())
    }

    /// The module whose objects `canary` takes, or why it can take none.
    pub fn stable_of(&self, canary: &Module) -> Result<&Arc<Module>, String> {
        canaries::stable_of(canary, &self.modules, self.catalog())
    }

    /// Why the canary called `name` has stopped itself, if it has.
    pub fn why_stopped(&self, name: &str) -> Option<&String> {
        self.canaries.why_stopped(name)
    }

    /// Whether `object` falls to `module`, and not to its canary or its stable module.
    fn falls_to(&self, module: &Module, object: &Object) -> bool {
        match self.canary_for(module.stable_name(), object) {
            Some(canary) => canary.name == module.name,
            None => module.canary().is_none(),
        }
    }

    /// Why this engine asks `module` about `object`, if it does.
    pub(super) fn standing(&self, module: &Module, object: &Object) -> Option<Standing> {
        let standing = module.standing(object)?;
        if standing != Standing::Active && self.is_left_to_neighbour(module, object) {
            return None;
        }
        if !self.falls_to(module, object) {
            return None;
        }
        if let Some(share) = &self.share
            && !share(module.stable_name(), object.key())
        {
            return None;
        }
        Some(standing)
    }

    /// A finalizer that names no manager belongs to a module that selects the object, if one does.
    fn is_left_to_neighbour(&self, module: &Module, object: &Object) -> bool {
        let manifest = &module.manifest;
        if manifest.selects(object) || manifest.has_children_finalizer(object) {
            return false;
        }
        let is_neighbour = |other: &Arc<Module>| {
            other.writes_as() != module.writes_as()
                && other.manifest.finalizer == manifest.finalizer
                && other
                    .manifest
                    .selects(&other.manifest.in_own_version(object))
        };
        self.modules().any(is_neighbour) && module.finalizer_holder(object) == Some(Holder::Unknown)
    }

    /// Tells the schedule which modules have every cache that they read filled (rule 5).
    pub(super) fn update_synced(&mut self) {
        for index in self.modules.indexes() {
            let is_synced = match self.modules.at(index) {
                Some(module) => module
                    .manifest
                    .scopes()
                    .all(|scope| self.cache.is_filled(&scope.kind)),
                // A removed module's queue must still drain.
                None => true,
            };
            self.schedule.set_synced(index, is_synced);
        }
    }

    /// The objects that the engine keeps state about for the module at `index`.
    pub(super) fn known_keys(&self, index: usize) -> BTreeSet<Key> {
        WorkId::within(&self.work, index)
            .map(|(id, _)| id.key.clone())
            .collect()
    }

    /// The cached objects that the module at `index` is to reconcile here.
    fn assigned_keys(&self, index: usize) -> BTreeSet<Key> {
        let mut keys = BTreeSet::new();
        let Some(module) = self.modules.at(index) else {
            return keys;
        };

        for access in &module.manifest.reconciles {
            let query = Query::within(access.scope.kind.clone(), "");
            for object in self.cache.objects().list(&query) {
                if self.standing(module, &object).is_some() {
                    keys.insert(object.key().clone());
                }
            }
        }
        keys
    }

    /// Wakes `keys` with no backoff or brake. Those that are no longer assigned are dropped when
    /// their turn comes.
    pub(super) fn reassign(&mut self, index: usize, keys: BTreeSet<Key>) {
        self.note_handover(index, &keys);
        for key in keys {
            let id = WorkId::new(index, &key);
            let work = self.work.entry(id.clone()).or_default();
            work.brake = None;
            work.is_tried = false;
            work.failed_tries = 0;
            work.told_of_failure = None;
            // A failure under other logic or settings must not stop a canary.
            if let Some(failing) = self.failing.get_mut(&id) {
                failing.settled = false;
            }
            self.wake(id, Wake::Assigned);
        }
    }
}
