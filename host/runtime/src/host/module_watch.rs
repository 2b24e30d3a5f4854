//! What the host knows of the list of modules, beside the ones that it runs.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use trimtab_api::Status;
use trimtab_model::Object;

use crate::module_state::name_of;

/// The state of the list of modules, and the modules in it that other hosts run.
#[derive(Default)]
pub(super) struct ModuleWatch {
    has_list: bool,
    /// The ReconcileModules that are outside the module selector, and are not being deleted. Each has
    /// whether some host has taken it up.
    others: BTreeMap<String, bool>,
    /// Since when the watch of ReconcileModules has been failing.
    failing_since: Option<Instant>,
}

impl ModuleWatch {
    /// Starts on a whole list, which replaces all that is known. Each entry is then to be noted.
    pub fn begin_list(&mut self) {
        self.has_list = true;
        self.others.clear();
    }

    /// Whether there has been a whole list. Until then, a module that is not known may still exist.
    pub fn has_list(&self) -> bool {
        self.has_list
    }

    /// Notes a ReconcileModule, which `is_own` if it matches the host's module selector.
    pub fn note(&mut self, resource: &Object, is_own: bool) {
        let name = name_of(resource);
        if is_own || resource.is_deleting() {
            self.forget(&name);
        } else {
            let has_had_host = Status::of(&resource.value()).observed_generation > 0;
            self.others.insert(name, has_had_host);
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.others.remove(name);
    }

    /// The names of the modules that exist, and are not for this host.
    pub fn others(&self) -> Vec<String> {
        self.others.keys().cloned().collect()
    }

    /// Those of [`Self::others`] that some host has taken up.
    pub fn others_with_host(&self) -> impl Iterator<Item = String> {
        let taken_up = self.others.iter().filter(|(_, has_host)| **has_host);
        taken_up.map(|(name, _)| name.clone())
    }

    /// Notes that the watch has failed, and says whether it worked before.
    pub fn note_failure(&mut self) -> bool {
        let is_new = self.failing_since.is_none();
        self.failing_since.get_or_insert_with(Instant::now);
        is_new
    }

    pub fn note_recovery(&mut self) {
        self.failing_since = None;
    }

    pub fn failing_for(&self) -> Duration {
        self.failing_since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resource(metadata: Value, observed: i64) -> Object {
        let status = json!({"observedGeneration": observed});
        let value = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "status": status});
        Object::new("", value).unwrap()
    }

    #[test]
    fn another_hosts_module_counts_until_it_is_deleted_selected_or_not_listed() {
        let named = |name: &str, observed| resource(json!({"name": name}), observed);
        let mut watch = ModuleWatch::default();
        for (name, observed) in [("a", 0), ("b", 1), ("c", 1), ("d", 1)] {
            watch.note(&named(name, observed), false);
        }
        watch.note(&named("c", 1), true);
        let deleted = json!({"name": "d", "deletionTimestamp": "2026-01-01T00:00:00Z"});
        watch.note(&resource(deleted, 1), false);
        assert_eq!(watch.others(), ["a", "b"]);
        assert_eq!(Vec::from_iter(watch.others_with_host()), ["b"]);

        watch.begin_list();
        assert!(watch.has_list() && watch.others().is_empty());
    }
}
