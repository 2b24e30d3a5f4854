//! The identity that joins a job, its requests and their replies.

use imbl::OrdMap;
use trimtab_model::{Key, Kind};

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

    /// The entries of `map` for the module at the index `module`.
    pub(crate) fn within<T>(
        map: &OrdMap<Self, T>,
        module: usize,
    ) -> impl Iterator<Item = (&Self, &T)> {
        let lowest = Self::new(module, &Kind::new("", "").key("", ""));
        map.range(lowest..)
            .take_while(move |(id, _)| id.module == module)
    }
}
