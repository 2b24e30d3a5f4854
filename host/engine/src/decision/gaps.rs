//! What a decision read, and a live host's cache does not hold.
//!
//! Such a decision is void. The gaps are filled, and it is made again (rule 5).

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_model::{Kind, Object};

use super::view::Reads;

/// Says whether the cache has the objects of a kind in a namespace. An empty namespace is all of them.
pub type Coverage = Arc<dyn Fn(&Kind, &str) -> bool + Send + Sync>;

/// What must be got from the server before a decision can stand.
#[derive(Clone, Debug, Default)]
pub struct Gaps {
    /// The objects of which it read only a [part](Object::is_partial).
    pub objects: Vec<Object>,
    /// The kinds that it read in a namespace which the cache leaves out.
    pub kinds: BTreeSet<Kind>,
}

impl Gaps {
    pub(super) fn of(reads: &Reads, reconciled: &Object, coverage: Option<&Coverage>) -> Self {
        let mut gaps = Self::default();
        let partial = reads.answers().filter(|object| object.is_partial());
        gaps.objects.extend(partial.cloned());
        gaps.objects.sort_by(|a, b| a.key().cmp(b.key()));
        gaps.objects.dedup_by(|a, b| a.key() == b.key());

        let Some(covers) = coverage else {
            return gaps;
        };
        for key in reads.objects.keys() {
            if !covers(&key.kind, &key.namespace) {
                gaps.kinds.insert(key.kind.clone());
            }
        }
        for query in reads.lists.keys() {
            // The dependents of a namespaced object are in its namespace.
            let is_for_dependents = query.owner.as_deref() == Some(reconciled.uid());
            let namespace = if is_for_dependents && query.namespace.is_empty() {
                &reconciled.key().namespace
            } else {
                &query.namespace
            };
            if !covers(&query.kind, namespace) {
                gaps.kinds.insert(query.kind.clone());
            }
        }
        gaps
    }

    /// Whether the decision stands.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.kinds.is_empty()
    }
}
