//! What a search over orders and faults needs of the engine's private state. No other driver calls these.

use std::hash::{Hash, Hasher};

use trimtab_model::Key;

use super::Engine;

impl Engine {
    /// Moves the object that would go next to the back of its queue, and gives its key.
    pub fn defer(&mut self) -> Option<Key> {
        let id = self.schedule.defer()?;
        Some(id.key)
    }

    /// Hashes what bears on later decisions, apart from the budgets, the cache and the plans in flight.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        self.schedule.hash(hasher);
        self.canaries.hash(hasher);
        for (id, work) in &self.work {
            if work.failed_tries > 0 || !work.failures.is_empty() {
                (id, &work.failures, work.failed_tries, work.stale_tries).hash(hasher);
            }
            for version in work.witnessed.values() {
                (id, version.content_hash()).hash(hasher);
            }
        }
    }
}
