//! Which modules run, and for which objects. Both may change while the engine runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_conventions::marks::module_label;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object};

use super::Engine;
use super::work::Work;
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
        self.assign_indexes(&modules);

        self.catalog = catalog;
        self.learn_from_cache();

        let watches = watch::derive(&modules, &self.catalog);
        let updates = self.cache.set_watches(watches);
        self.update_synced();
        for update in &updates {
            self.handle_update(update);
        }

        for index in 0..self.modules.len() {
            let old = previous.get(index).and_then(Option::as_ref);
            let new = self.modules[index].as_ref();
            if old.map(Arc::as_ptr) != new.map(Arc::as_ptr) {
                if let Some(old) = old {
                    self.stopped_canaries.remove(&old.name);
                }
                let old_and_new = &self.known_keys(index) | &self.assigned_keys(index);
                self.reassign(index, old_and_new);
            }
        }

        // Beside a canary, even a module that has not changed may gain or lose objects.
        let mut old_and_new = previous.iter().flatten().chain(&modules);
        if old_and_new.any(|module| module.canary.is_some()) {
            self.reassign_changes();
        }
        self.update_living_modules();
    }

    /// Names the modules that exist although this engine does not run them. Nothing of theirs is taken over.
    pub fn set_resting_modules(&mut self, names: Vec<String>) {
        self.resting_modules = names.into();
        self.update_living_modules();
    }

    /// Once a module has gone, the others may take over its children and its mutations.
    fn update_living_modules(&mut self) {
        let mut living: BTreeSet<String> = BTreeSet::new();
        living.extend(self.resting_modules.iter().map(|name| module_label(name)));
        for module in self.modules() {
            if module.manifest.leaving.is_none() {
                living.insert(module_label(&module.writes_as));
            }
        }
        let has_lost_one = !self.living_modules.is_subset(&living);
        self.living_modules = Arc::new(living);
        if !has_lost_one {
            return;
        }

        for index in 0..self.modules.len() {
            let may_inherit = self.modules[index].as_ref().is_some_and(|module| {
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
        for index in 0..self.modules.len() {
            let gained_or_lost = &self.known_keys(index) ^ &self.assigned_keys(index);
            self.reassign(index, gained_or_lost);
        }
    }

    /// Whether a decision or a plan is in flight for an object in `share`.
    pub fn is_busy_with(&self, share: &dyn Fn(&str, &Key) -> bool) -> bool {
        for (index, module) in self.indexed_modules() {
            for (id, work) in self.work_of(index) {
                if work.is_in_flight() && share(module.stable_name(), &id.key) {
                    return true;
                }
            }
        }
        false
    }

    /// The modules that run, which need not be in the order in which they were given.
    pub fn modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.modules.iter().flatten()
    }

    /// The module that runs under `name`.
    pub fn module(&self, name: &str) -> Option<&Arc<Module>> {
        self.modules().find(|module| *module.name == *name)
    }

    pub(super) fn indexed_modules(&self) -> impl Iterator<Item = (usize, &Arc<Module>)> {
        let slots = self.modules.iter().enumerate();
        slots.filter_map(|(index, slot)| Some((index, slot.as_ref()?)))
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
            other.writes_as != module.writes_as
                && other.manifest.finalizer == manifest.finalizer
                && other
                    .manifest
                    .selects(&other.manifest.in_own_version(object))
        };
        self.modules().any(is_neighbour) && module.finalizer_holder(object) == Some(Holder::Unknown)
    }

    /// Tells the schedule which modules have every cache that they read filled (rule 5).
    pub(super) fn update_synced(&mut self) {
        for (index, slot) in self.modules.iter().enumerate() {
            let is_synced = match slot {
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

    pub(super) fn work_of(&self, module: usize) -> impl Iterator<Item = (&WorkId, &Work)> {
        let lowest_key = Kind::new("", "").key("", "");
        self.work
            .range(WorkId::new(module, &lowest_key)..)
            .take_while(move |(id, _)| id.module == module)
            .map(|(id, work)| (id, &**work))
    }

    fn assign_indexes(&mut self, modules: &[Arc<Module>]) {
        let mut added = modules.to_vec();
        for slot in &mut self.modules {
            if let Some(running) = slot.take() {
                *slot = modules.iter().find(|new| new.name == running.name).cloned();
                added.retain(|new| new.name != running.name);
            }
        }

        for module in added {
            // A removed module's index is not free until its last object has been dropped.
            let is_free = |index: &usize| {
                self.modules[*index].is_none() && self.work_of(*index).next().is_none()
            };
            match (0..self.modules.len()).find(is_free) {
                Some(index) => self.modules[index] = Some(module),
                None => self.modules.push(Some(module)),
            }
        }
    }

    /// The objects that the engine keeps state about for the module at `index`.
    pub(super) fn known_keys(&self, index: usize) -> BTreeSet<Key> {
        self.work_of(index).map(|(id, _)| id.key.clone()).collect()
    }

    /// The cached objects that the module at `index` is to reconcile here.
    fn assigned_keys(&self, index: usize) -> BTreeSet<Key> {
        let mut keys = BTreeSet::new();
        let Some(module) = &self.modules[index] else {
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
            if let Some(trouble) = self.troubles.get_mut(&id) {
                trouble.settled = false;
            }
            self.wake(id, Wake::Assigned);
        }
    }
}
