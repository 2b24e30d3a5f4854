//! Divides a module's objects between it and its canaries, so that exactly one decides each (rule 1).

use std::sync::Arc;

use imbl::OrdMap;
use trimtab_model::schema::Catalog;
use trimtab_model::{Object, text};

use super::modules::Modules;
use super::work::FailingObject;
use crate::decision::Module;

#[derive(Clone, Default, Hash)]
pub(super) struct Canaries {
    /// By name, why a canary has handed its objects back.
    stopped: OrdMap<Arc<str>, String>,
}

impl Canaries {
    /// The canary that decides `object` in the place of the module called `stable`, if one does.
    ///
    /// It takes only an object that it would treat as the stable module does. One that has left
    /// only the canary's selector would otherwise be cleaned up.
    pub fn taker_of<'a>(
        &self,
        stable: &str,
        object: &Object,
        modules: &'a Modules,
        catalog: &Catalog,
    ) -> Option<&'a Arc<Module>> {
        let standing = |module: &Module| module.standing(&module.manifest.in_own_version(object));
        let takes_it = |module: &&Arc<Module>| {
            let Some(canary) = module.canary() else {
                return false;
            };
            *canary.stable == *stable
                && canary.includes(object, &module.manifest)
                && !self.stopped.contains_key(&module.name)
                && stable_of(module, modules, catalog)
                    .is_ok_and(|stable| standing(stable) == standing(module))
        };
        let canaries = modules.iter().filter(takes_it);
        canaries.min_by_key(|module| &module.name)
    }

    pub fn why_stopped(&self, name: &str) -> Option<&String> {
        self.stopped.get(name)
    }

    /// Gives a canary that has been swapped a new try.
    pub fn restart(&mut self, name: &str) {
        self.stopped.remove(name);
    }

    /// Stops `module` if it is a canary with too many objects that keep failing, and says whether it did.
    pub fn stop_if_failing<'a>(
        &mut self,
        module: &Module,
        failing: impl Iterator<Item = &'a FailingObject>,
    ) -> bool {
        let Some(limit) = module.canary().and_then(|canary| canary.max_failing) else {
            return false;
        };
        let failing =
            Vec::from_iter(failing.filter(|own| own.module == module.name && own.settled));
        if failing.len() <= limit || self.stopped.contains_key(&module.name) {
            return false;
        }

        let cause = format!(
            "{} kept failing, such as {}: {}",
            text::count(failing.len(), "object"),
            failing[0].object,
            failing[0].message
        );
        self.stopped.insert(module.name.clone(), cause);
        true
    }
}

/// The module whose objects `canary` takes, or why it can take none.
pub(super) fn stable_of<'a>(
    canary: &Module,
    modules: &'a Modules,
    catalog: &Catalog,
) -> Result<&'a Arc<Module>, String> {
    let name = canary.writes_as();
    let stable = modules
        .named(name)
        .map(|(_, module)| module)
        .filter(|stable| stable.manifest.leaving.is_none())
        .ok_or_else(|| format!("{name} does not run"))?;
    if stable.writes_as() != name || stable.is_shadow() != canary.is_shadow() {
        return Err(format!("{name} is itself a shadow or a canary"));
    }

    // Objects go both ways, and nobody would take off a finalizer that only one of the two knows.
    for (one, other) in [(canary, &**stable), (&**stable, canary)] {
        for finalizer in one.manifest.finalizers(catalog) {
            if !other.manifest.answers_for(&finalizer) {
                return Err(format!("only {} knows the finalizer {finalizer}", one.name));
            }
        }
    }
    Ok(stable)
}
