//! Divides a module's objects between it and its canaries, so that exactly one decides each (rule 1).

use std::sync::Arc;

use trimtab_model::{Object, text};

use super::Engine;
use crate::decision::Module;

impl Engine {
    /// The canary that decides `object` in the place of the module called `stable`, if one does.
    ///
    /// It takes only an object that it would treat as the stable module does. One that has left
    /// only the canary's selector would otherwise be cleaned up.
    pub fn canary_for(&self, stable: &str, object: &Object) -> Option<&Arc<Module>> {
        let standing = |module: &Module| module.standing(&module.manifest.in_own_version(object));
        let takes_it = |module: &&Arc<Module>| {
            let Some(canary) = &module.canary else {
                return false;
            };
            *module.writes_as == *stable
                && canary.includes(stable, object)
                && !self.stopped_canaries.contains_key(&module.name)
                && self
                    .stable_of(module)
                    .is_ok_and(|stable| standing(stable) == standing(module))
        };
        let canaries = self.modules().filter(takes_it);
        canaries.min_by_key(|module| &module.name)
    }

    /// Whether `object` falls to `module`, and not to its canary or its stable module.
    pub(super) fn falls_to(&self, module: &Module, object: &Object) -> bool {
        match self.canary_for(module.stable_name(), object) {
            Some(canary) => canary.name == module.name,
            None => module.canary.is_none(),
        }
    }

    /// The module whose objects `canary` takes, or why it can take none.
    pub fn stable_of(&self, canary: &Module) -> Result<&Arc<Module>, String> {
        let name = &canary.writes_as;
        let stable = self
            .module(name)
            .filter(|stable| stable.manifest.leaving.is_none())
            .ok_or_else(|| format!("{name} does not run"))?;
        if stable.writes_as != *name || stable.shadow != canary.shadow {
            return Err(format!("{name} is itself a shadow or a canary"));
        }

        // Objects go both ways, and nobody would take off a finalizer that only one of the two knows.
        for (one, other) in [(canary, &**stable), (&**stable, canary)] {
            for finalizer in one.manifest.finalizers(&self.catalog) {
                if !other.manifest.answers_for(&finalizer) {
                    return Err(format!("only {} knows the finalizer {finalizer}", one.name));
                }
            }
        }
        Ok(stable)
    }

    /// Why the canary called `name` has stopped itself, if it has.
    pub fn why_stopped(&self, name: &str) -> Option<&String> {
        self.stopped_canaries.get(name)
    }

    /// Stops the module at `index` if it is a canary with too many objects that keep failing.
    pub(super) fn stop_failing_canary(&mut self, index: usize) {
        let Some(module) = self.modules[index].clone() else {
            return;
        };
        let Some(limit) = module.canary.as_ref().and_then(|canary| canary.max_failing) else {
            return;
        };
        let failing: Vec<_> = self
            .troubles()
            .filter(|trouble| trouble.module == module.name && trouble.settled)
            .collect();
        if failing.len() <= limit || self.stopped_canaries.contains_key(&module.name) {
            return;
        }

        let cause = format!(
            "{} kept failing, such as {}: {}",
            text::count(failing.len(), "object"),
            failing[0].object,
            failing[0].message
        );
        self.stopped_canaries.insert(module.name.clone(), cause);
        self.reassign_changes();
    }
}
