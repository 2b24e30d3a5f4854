//! The record of one write to a cluster.

use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::Decision;
use trimtab_model::{Key, Object};

/// An object was created, updated or removed.
#[derive(Clone)]
pub struct Change {
    /// The object's key.
    pub key: Key,
    /// None if the change created the object.
    pub before: Option<Object>,
    /// None if the change removed the object.
    pub after: Option<Object>,
    /// The decision that made the change, if a module did.
    pub by: Option<Arc<Decision>>,
    /// What happened, in words, if one of the cluster's controllers made the change.
    pub note: Option<String>,
    /// The time on the virtual clock.
    pub at: Timestamp,
}

impl Change {
    /// Whether the object is a Kubernetes Event.
    pub fn is_event(&self) -> bool {
        self.key.kind.is("", "Event")
    }
}
