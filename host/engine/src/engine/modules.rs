//! The modules that run, each at an index that its work goes by.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_conventions::marks::module_label;

use crate::decision::Module;

#[derive(Clone, Default)]
pub(super) struct Modules {
    /// A module keeps its index when it is swapped, and leaves it empty when it is removed.
    slots: Vec<Option<Arc<Module>>>,
    /// The names of the modules that exist and do not run, such as suspended ones.
    resting: Arc<[String]>,
    /// The labels of those, and of the modules that run and are not being removed.
    living: Arc<BTreeSet<String>>,
}

impl Modules {
    /// Runs `modules` from now on. A removed module's index goes to another only once it `is_drained`.
    pub fn set(&mut self, modules: &[Arc<Module>], is_drained: impl Fn(usize) -> bool) {
        let mut added = modules.to_vec();
        for slot in &mut self.slots {
            if let Some(running) = slot.take() {
                *slot = modules.iter().find(|new| new.name == running.name).cloned();
                added.retain(|new| new.name != running.name);
            }
        }

        for module in added {
            let is_free = |index: &usize| self.slots[*index].is_none() && is_drained(*index);
            match self.indexes().find(is_free) {
                Some(index) => self.slots[index] = Some(module),
                None => self.slots.push(Some(module)),
            }
        }
    }

    pub fn set_resting(&mut self, names: Vec<String>) {
        self.resting = names.into();
    }

    /// Works out [`Self::living`] again, and says whether a module has gone.
    pub fn update_living(&mut self) -> bool {
        let mut living = BTreeSet::from_iter(self.resting.iter().map(|name| module_label(name)));
        for module in self.iter() {
            if module.manifest.leaving.is_none() {
                living.insert(module_label(module.writes_as()));
            }
        }
        let has_lost_one = !self.living.is_subset(&living);
        self.living = Arc::new(living);
        has_lost_one
    }

    /// The labels of the modules whose children and mutations no other may take over.
    pub fn living(&self) -> &Arc<BTreeSet<String>> {
        &self.living
    }

    /// Every index that is in use or has been.
    pub fn indexes(&self) -> std::ops::Range<usize> {
        0..self.slots.len()
    }

    pub fn at(&self, index: usize) -> Option<&Arc<Module>> {
        self.slots.get(index)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.slots.iter().flatten()
    }

    pub fn indexed(&self) -> impl Iterator<Item = (usize, &Arc<Module>)> {
        self.indexes()
            .filter_map(|index| Some((index, self.at(index)?)))
    }

    /// The module that runs under `name`, with its index.
    pub fn named(&self, name: &str) -> Option<(usize, &Arc<Module>)> {
        self.indexed().find(|(_, module)| *module.name == *name)
    }
}
