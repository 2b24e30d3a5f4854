//! Reads each version of an object once, although a write shows it twice: in its reply and in a watch.
//!
//! Either may come first. A version is known by its text, since a resourceVersion alone is shared by the reply to
//! a dry run, and is used again after a restore.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use trimtab_model::{Kind, Object, ObjectError, Reader};

/// How much text the versions that are remembered may have had together.
const RECENT_BYTES: usize = 512 << 10;

/// Reads the objects of one kind.
pub(crate) struct KindReader {
    /// For lists, whose items come once.
    pub plain: Reader,
    hasher: RandomState,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// The newest is first.
    versions: VecDeque<(Text, Object)>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Text {
    hash: u64,
    length: usize,
}

impl KindReader {
    pub fn new(kind: Kind) -> Self {
        Self {
            plain: Reader::new(kind),
            hasher: RandomState::new(),
            recent: Mutex::default(),
        }
    }

    /// As [`Reader::read_if`]. An object that was read whole just before is whole, whatever `is_wanted` says of it.
    pub fn read_if(
        &self,
        json: &str,
        is_wanted: impl FnOnce(&Object) -> bool,
    ) -> Result<Object, ObjectError> {
        let json = json.trim_end();
        let text = Text {
            hash: self.hasher.hash_one(json),
            length: json.len(),
        };
        let known = self.recent().get(text);
        if let Some(object) = known {
            is_wanted(&object);
            return Ok(object);
        }

        let object = self.plain.read_if(json, is_wanted)?;
        if !object.is_partial() {
            self.recent().add(text, object.clone());
        }
        Ok(object)
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recent {
    fn get(&self, text: Text) -> Option<Object> {
        let (_, object) = self.versions.iter().find(|(own, _)| *own == text)?;
        Some(object.clone())
    }

    fn add(&mut self, text: Text, object: Object) {
        self.bytes += text.length;
        self.versions.push_front((text, object));
        while self.bytes > RECENT_BYTES
            && let Some((oldest, _)) = self.versions.pop_back()
        {
            self.bytes -= oldest.length;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn version(data: &str) -> String {
        json!({"metadata": {"name": "a", "resourceVersion": "7"}, "data": data}).to_string()
    }

    #[test]
    fn only_the_same_text_is_spared_a_second_reading_and_only_for_a_while() {
        let reader = KindReader::new(Kind::new("v1", "K"));
        let is_known = |text: &str| !reader.read_if(text, |_| false).unwrap().is_partial();
        let reply = format!("{}\n", version("written"));
        reader.read_if(&reply, |_| true).unwrap();
        assert!(is_known(&version("written")));
        assert!(!is_known(&version("dry run")));

        let large = version(&"x".repeat(RECENT_BYTES));
        reader.read_if(&large, |_| true).unwrap();
        assert!(!is_known(&version("written")));
    }
}
