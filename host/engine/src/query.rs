//! What a list asks for.

use std::sync::Arc;

use trimtab_model::{Key, Kind, Object, Selector};

/// A set of objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    /// The kind, which also names the cluster.
    pub kind: Kind,
    /// Empty is every namespace.
    pub namespace: Arc<str>,
    /// An empty selector matches every object.
    pub selector: Selector,
    /// Only objects with an owner reference to this uid.
    pub owner: Option<Arc<str>>,
}

impl Query {
    /// Every object of `kind` in `namespace`.
    pub fn within(kind: Kind, namespace: &str) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            selector: Selector::default(),
            owner: None,
        }
    }

    /// Whether an object at `key` would be one of them, given the right labels and owner.
    pub fn covers(&self, key: &Key) -> bool {
        key.kind == self.kind && (self.namespace.is_empty() || key.namespace == self.namespace)
    }

    /// Whether `object` is one of them.
    pub fn matches(&self, object: &Object) -> bool {
        if !self.covers(object.key()) || !self.selector.matches(object) {
            return false;
        }
        match &self.owner {
            Some(owner) => object.owners().any(|uid| uid == &**owner),
            None => true,
        }
    }
}
