//! Remembers what a restore of a cluster has taken back, so that modules need not repeat it.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdMap;
use trimtab_model::{Key, Object};

use crate::cache::Update;

#[derive(Clone, Default)]
pub(super) struct Restores {
    /// The last version that was seen of each object which a restore has taken back.
    before: OrdMap<Key, Object>,
    /// By an owner's uid, the uids of its dependents that went back to an earlier generation.
    dependents: OrdMap<String, BTreeSet<String>>,
    /// The uids of the Jobs with no owner that went back so. Any object's decision may have started them.
    jobs: OrdMap<Key, String>,
    /// The clusters that have gone backwards, until the driver takes them.
    pub clusters: BTreeSet<Arc<str>>,
}

impl Restores {
    pub fn note(&mut self, update: &Update) {
        let Some(before) = &update.before else {
            return;
        };
        if update.is_rollback() {
            self.clusters.insert(update.key.kind.cluster.clone());
        }

        if update.ends_an_object() {
            self.before.remove(&update.key);
            self.dependents.remove(before.uid());
            self.jobs.remove(&update.key);
        } else if update.is_rollback() {
            self.before.insert(update.key.clone(), before.clone());
        }

        if update.lowers_generation()
            && let Some(dependent) = &update.after
        {
            for owner in dependent.owners() {
                let uids = self.dependents.entry(owner.into()).or_default();
                uids.insert(dependent.uid().into());
            }
            if update.key.kind.is("batch", "Job") && dependent.owners().next().is_none() {
                self.jobs.insert(update.key.clone(), dependent.uid().into());
            }
        }
    }

    pub fn version_before(&self, key: &Key) -> Option<Object> {
        self.before
            .get(key)
            .filter(|old| !old.is_partial())
            .cloned()
    }

    pub fn restored_dependents_of(&self, owner: &Object) -> Vec<String> {
        let uids = self.dependents.get(owner.uid());
        let own = uids.into_iter().flatten();
        own.chain(self.jobs.values()).cloned().collect()
    }
}
