//! Which modules run, and for which objects. Both may change while the engine runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object};

use super::{Engine, Phase, Work, WorkId};
use crate::{Module, Query, Standing, Wake, watch};

/// Says, by a module's name and an object's key, whether this engine is the one to reconcile it.
pub type Share = Arc<dyn Fn(&str, &Key) -> bool + Send + Sync>;

/// How one module's objects stand.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Whether every cache that it reads is filled.
    pub filled: bool,
    /// The objects that it has decided about.
    pub objects: usize,
    /// Those that wait for a decision.
    pub queued: usize,
    /// Those whose last decision or plan failed, with the cause.
    pub failing: Vec<(Key, String)>,
    /// Those for which it is slowed, with what it keeps rewriting.
    pub slowed: Vec<(Key, String)>,
    /// In shadow mode, those for which it would write, with the writes.
    pub would_change: Vec<(Key, String)>,
    /// A sentence for each name that it is to reconcile, and that no object has.
    pub missing: Vec<String>,
}

impl Engine {
    /// Runs `modules` from now on. One that has the name of a running one takes its place, once each
    /// object's plan in flight has ended. Watches that are still needed go on, so no event is lost.
    pub fn set_modules(&mut self, modules: Vec<Arc<Module>>, catalog: Catalog) {
        let old = self.modules.clone();
        for place in &mut self.modules {
            *place = place
                .take()
                .and_then(|own| modules.iter().find(|new| new.name == own.name).cloned());
        }
        for module in modules
            .iter()
            .filter(|new| !old.iter().flatten().any(|own| own.name == new.name))
        {
            let is_free = |index: &usize| {
                self.modules[*index].is_none() && self.work_of(*index).next().is_none()
            };
            match (0..old.len()).find(is_free) {
                Some(index) => self.modules[index] = Some(module.clone()),
                None => self.modules.push(Some(module.clone())),
            }
        }
        self.catalog = catalog;
        self.learn_from_cache();
        let updates = self
            .cache
            .set_watches(watch::derive(&modules, &self.catalog));
        self.update_synced();
        updates.iter().for_each(|update| self.handle_update(update));
        for index in 0..self.modules.len() {
            let pointer = |place: Option<&Option<Arc<Module>>>| place?.as_ref().map(Arc::as_ptr);
            if pointer(old.get(index)) != pointer(self.modules.get(index)) {
                self.reassign(index, true);
            }
        }
    }

    /// Reconciles only the objects in `share` from now on. None is all of them.
    pub fn set_share(&mut self, share: Option<Share>) {
        self.share = share;
        (0..self.modules.len()).for_each(|index| self.reassign(index, false));
    }

    /// Whether a decision or a plan is in flight for an object in `share`.
    pub fn is_busy_with(&self, share: &dyn Fn(&str, &Key) -> bool) -> bool {
        self.indexed_modules().any(|(index, module)| {
            let mut work = self.work_of(index);
            work.any(|(id, work)| {
                matches!(work.phase, Phase::Deciding | Phase::Executing(..))
                    && share(&module.name, &id.key)
            })
        })
    }

    /// The modules that run.
    pub fn modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.modules.iter().flatten()
    }

    /// How the objects of the module called `name` stand.
    pub fn census(&self, name: &str, now: Timestamp) -> Option<Census> {
        let (index, module) = self
            .indexed_modules()
            .find(|(_, module)| *module.name == *name)?;
        let mut census = Census {
            filled: self.schedule.is_synced(index),
            queued: self.schedule.queue(index).len(),
            ..Census::default()
        };
        for (id, work) in self.work_of(index).filter(|(_, work)| !work.uid.is_empty()) {
            let about = |text: &String| (id.key.clone(), text.clone());
            census.objects += 1;
            census
                .failing
                .extend(self.troubles.get(id).map(|trouble| about(&trouble.message)));
            census.slowed.extend(
                work.brake
                    .as_ref()
                    .and_then(|brake| brake.complaint(now))
                    .map(about),
            );
            census.would_change.extend(work.wanted.as_ref().map(about));
        }
        if census.filled {
            census.missing = self.missing(module);
        }
        Some(census)
    }

    /// A sentence for each name that `module` is to reconcile, and that no object of any of its kinds has.
    ///
    /// A module is called only for an object that exists, so it cannot say this itself.
    pub fn missing(&self, module: &Module) -> Vec<String> {
        if module.manifest.leaving.is_some() {
            return Vec::new();
        }
        let mut kinds_by_name: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut found = BTreeSet::new();
        for scope in module
            .manifest
            .reconciles
            .iter()
            .map(|access| &access.scope)
        {
            let Some(names) = &scope.names else { continue };
            for name in names {
                kinds_by_name
                    .entry(name)
                    .or_default()
                    .push(&scope.kind.name);
            }
            for object in self
                .cache
                .objects()
                .list(&Query::within(scope.kind.clone(), ""))
            {
                if module.manifest.sees(&object) {
                    found.insert(object.key().name.clone());
                }
            }
        }
        kinds_by_name.retain(|name, _| !found.contains(*name));
        let describe =
            |(name, kinds): (&str, Vec<&str>)| format!("{} {name} is missing", kinds.join(" or "));
        kinds_by_name.into_iter().map(describe).collect()
    }

    pub(super) fn indexed_modules(&self) -> impl Iterator<Item = (usize, &Arc<Module>)> {
        self.modules
            .iter()
            .enumerate()
            .filter_map(|(index, module)| Some((index, module.as_ref()?)))
    }

    /// Why this engine asks `module` about `object`, if it does.
    pub(super) fn standing(&self, module: &Module, object: &Object) -> Option<Standing> {
        module.manifest.standing(object).filter(|_| {
            self.share
                .as_ref()
                .is_none_or(|share| share(&module.name, object.key()))
        })
    }

    pub(super) fn update_synced(&mut self) {
        for (index, module) in self.modules.iter().enumerate() {
            let mut scopes = module.iter().flat_map(|module| module.manifest.scopes());
            self.schedule
                .set_synced(index, scopes.all(|scope| self.cache.is_filled(&scope.kind)));
        }
    }

    fn work_of(&self, module: usize) -> impl Iterator<Item = (&WorkId, &Work)> {
        let first = WorkId::new(module, &Kind::new("", "").key("", ""));
        self.work
            .range(first..)
            .take_while(move |(id, _)| id.module == module)
    }

    /// Wakes the objects that a module has gained or lost, and with `all` also those that it keeps.
    fn reassign(&mut self, index: usize, all: bool) {
        let mut keys = BTreeSet::new();
        if let Some(module) = &self.modules[index] {
            let kinds = module
                .manifest
                .reconciles
                .iter()
                .map(|access| Query::within(access.scope.kind.clone(), ""));
            let objects = kinds.flat_map(|query| self.cache.objects().list(&query));
            keys.extend(
                objects
                    .filter(|object| self.standing(module, object).is_some())
                    .map(|object| object.key().clone()),
            );
        }
        let known = self.work_of(index).map(|(id, _)| id.key.clone()).collect();
        for key in if all { &keys | &known } else { &keys ^ &known } {
            let id = WorkId::new(index, &key);
            let work = self.work.entry(id.clone()).or_default();
            (work.brake, work.failed) = (None, 0);
            self.wake(id, Wake::Assigned);
        }
    }
}
