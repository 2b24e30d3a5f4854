//! What the host reports about a module in its status and metrics.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use trimtab_model::Key;

use super::Engine;
use super::violations::Violator;
use crate::decision::Module;
use crate::query::Query;
use crate::work_id::WorkId;

/// The state of the objects that one module reconciles in this engine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModuleStats {
    /// Whether every cache that the module reads is filled.
    pub filled: bool,
    /// How many objects have had a decision.
    pub objects: usize,
    /// How many of those are paused.
    pub paused: usize,
    /// How many objects wait for a decision.
    pub queued: usize,
    /// The objects whose last decision or plan failed, with the cause.
    pub failing: Vec<(Key, String)>,
    /// The objects for which the module is slowed, with what it keeps rewriting.
    pub slowed: Vec<(Key, String)>,
    /// In shadow mode, the objects for which the module would write, with the writes.
    pub would_change: Vec<(Key, String)>,
    /// What [`Engine::missing`] gives, once the caches are filled.
    pub missing: Vec<String>,
    /// By rule, how many violations the objects have.
    pub violations: BTreeMap<String, usize>,
    /// How many objects have yet to get their first decision.
    pub undecided: usize,
    /// How many of `objects` have had no plan end under the module as it is now.
    pub untried: usize,
}

impl Engine {
    /// How many objects wait for a decision by the module `name`.
    pub fn queued(&self, name: &str) -> usize {
        let module = self.modules.named(name);
        module.map_or(0, |(index, _)| self.schedule.queued_for(index))
    }

    /// None if no module called `name` runs. It visits each of the module's objects.
    pub fn stats(&self, name: &str, now: Timestamp) -> Option<ModuleStats> {
        let (index, module) = self.modules.named(name)?;
        let mut stats = ModuleStats {
            filled: self.schedule.is_synced(index),
            queued: self.schedule.queued_for(index),
            ..ModuleStats::default()
        };

        for (id, work) in WorkId::within(&self.work, index) {
            if !work.is_decided {
                stats.undecided += 1;
                continue;
            }

            stats.objects += 1;
            stats.untried += usize::from(!work.is_tried);
            stats.paused += usize::from(work.is_paused);
            if let Some(failing) = self.failing.get(id) {
                stats
                    .failing
                    .push((id.key.clone(), failing.message.clone()));
            }
            if let Some(brake) = &work.brake
                && let Some(message) = brake.message(now)
            {
                stats.slowed.push((id.key.clone(), message.clone()));
            }
            if let Some(writes) = &work.shadow_writes {
                stats.would_change.push((id.key.clone(), writes.clone()));
            }
        }

        for violation in self.violations.of_module(index) {
            *stats.violations.entry(violation.rule.clone()).or_default() += 1;
        }
        if stats.filled {
            stats.missing = self.missing(module);
        }
        Some(stats)
    }

    /// The objects that break a module's rules, by module and then by key.
    pub fn violators(&self) -> impl Iterator<Item = Violator<'_>> {
        self.violations.violators(&self.modules)
    }

    /// A sentence for each name that `module` is to reconcile, and that no object of its kinds has.
    ///
    /// A module is called only for an object that exists, so it cannot say this itself.
    pub fn missing(&self, module: &Module) -> Vec<String> {
        if module.manifest.leaving.is_some() {
            return Vec::new();
        }

        let mut kinds_by_name: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut found = BTreeSet::new();
        for access in &module.manifest.reconciles {
            let scope = &access.scope;
            let Some(names) = &scope.names else {
                continue;
            };
            for name in names {
                let kinds = kinds_by_name.entry(name).or_default();
                kinds.push(&scope.kind.name);
            }

            let query = Query::within(scope.kind.clone(), "");
            for object in self.cache.objects().list(&query) {
                if module.manifest.sees(&object) {
                    found.insert(object.key().name.clone());
                }
            }
        }

        let mut sentences = Vec::new();
        for (name, kinds) in kinds_by_name {
            if !found.contains(name) {
                sentences.push(format!("{} {name} is missing", kinds.join(" or ")));
            }
        }
        sentences
    }
}
