//! Results that are kept by a hash of all that they follow from.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Past this it starts afresh, which bounds its memory.
const MAX_ENTRIES: usize = 50_000;

/// Threads may share it. Two inputs with one 64-bit hash count as the same.
pub struct Memo<V>(Mutex<HashMap<u64, V>>);

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V: Clone> Memo<V> {
    /// The result for `input`, from `work` unless it is known.
    pub fn get_or(&self, input: impl Hash, work: impl FnOnce() -> V) -> V {
        let key = hash_of(input);
        if let Some(known) = self.entries().get(&key) {
            return known.clone();
        }

        let value = work();
        let mut entries = self.entries();
        if entries.len() == MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key, value.clone());
        value
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<u64, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A hash that is the same throughout one process.
pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
