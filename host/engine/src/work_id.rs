//! The identity that joins a job, its requests and their replies.

use trimtab_model::Key;

/// One module's work on one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkId {
    /// The module's index in the engine.
    pub(crate) module: usize,
    pub(crate) key: Key,
}

impl WorkId {
    pub(crate) fn new(module: usize, key: &Key) -> Self {
        Self {
            module,
            key: key.clone(),
        }
    }
}
