//! The scenario's objects as the server is known to hold them.
//!
//! It learns from two sources that race: the replies to writes, and the watches, which tell of the same
//! writes again, and of older versions, some time later. It never goes back in time.

use std::collections::BTreeSet;

use trimtab_engine::{Snapshot, Watch, WatchEvent};
use trimtab_model::{Key, Object};

#[derive(Clone, Default)]
pub struct Mirror {
    objects: Snapshot,
    /// The uids of the objects that are gone.
    removed: BTreeSet<String>,
}

/// A change that the mirror took.
pub struct Update {
    pub key: Key,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

impl Mirror {
    pub fn objects(&self) -> &Snapshot {
        &self.objects
    }

    /// Whether `object` has owners and all are gone, so that the garbage collector will remove it.
    pub fn is_garbage(&self, object: &Object) -> bool {
        let has_owners = object.owners().next().is_some();
        has_owners && object.owners().all(|uid| self.removed.contains(uid))
    }

    /// Takes the reply to a write. None means that the object is gone.
    pub fn handle_reply(&mut self, key: &Key, object: Option<Object>) -> Option<Update> {
        match object {
            Some(object) => self.store(object),
            None => self.remove(key),
        }
    }

    pub fn handle_event(&mut self, watch: &Watch, event: WatchEvent) -> Vec<Update> {
        let mut updates = Vec::new();
        match event {
            WatchEvent::Changed(object) => updates.extend(self.store(object)),
            WatchEvent::Removed(object) => {
                // A namesake may have been made since.
                let stored = self.objects.get(object.key());
                if stored.is_some_and(|stored| stored.uid() == object.uid()) {
                    updates.extend(self.remove(object.key()));
                }
            }
            WatchEvent::Listed(objects, revision) => {
                let missing = self.missing_from(watch, &objects, revision);
                for object in objects {
                    updates.extend(self.store(object));
                }
                for key in missing {
                    updates.extend(self.remove(&key));
                }
            }
        }
        updates
    }

    /// The objects that a list shows to be gone. What was written after it was taken is not in it, and stays.
    fn missing_from(&self, watch: &Watch, listed: &[Object], revision: Option<u64>) -> Vec<Key> {
        let listed: BTreeSet<_> = listed.iter().map(Object::key).collect();

        let mut missing = Vec::new();
        for object in self.objects.iter() {
            let key = object.key();
            let is_newer = revision.is_some() && object.revision() > revision;
            if watch.covers(key) && !listed.contains(key) && !is_newer {
                missing.push(key.clone());
            }
        }
        missing
    }

    fn store(&mut self, object: Object) -> Option<Update> {
        if self.removed.contains(object.uid()) {
            return None;
        }

        let key = object.key().clone();
        if let Some(stored) = self.objects.get(&key) {
            // An Event never reaches the server, and so has no resourceVersion.
            let is_older = object.revision().is_some() && object.revision() <= stored.revision();
            if is_older || *stored == object {
                return None;
            }
            if stored.uid() != object.uid() {
                self.removed.insert(stored.uid().into());
            }
        }

        let after = Some(object);
        let before = self.objects.set(&key, after.clone());
        Some(Update { key, before, after })
    }

    fn remove(&mut self, key: &Key) -> Option<Update> {
        let before = self.objects.set(key, None)?;
        // The uid of an Event is empty, and says nothing about the next one.
        if !before.uid().is_empty() {
            self.removed.insert(before.uid().into());
        }
        Some(Update {
            key: key.clone(),
            before: Some(before),
            after: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trimtab_engine::WatchEvent::{Changed, Listed, Removed};
    use trimtab_model::Kind;

    use super::*;

    fn version(uid: &str, revision: u64) -> Object {
        let metadata = json!({"name": "a", "uid": uid, "resourceVersion": revision.to_string()});
        let value = json!({"apiVersion": "v1", "kind": "K", "metadata": metadata});
        Object::new("", value).unwrap()
    }

    fn key() -> Key {
        Kind::new("v1", "K").key("", "a")
    }

    fn is_news(mirror: &mut Mirror, event: WatchEvent) -> bool {
        let watch = Watch::all(key().kind, "");
        !mirror.handle_event(&watch, event).is_empty()
    }

    #[test]
    fn a_late_event_or_list_does_not_undo_a_write() {
        let mut mirror = Mirror::default();
        mirror.handle_reply(&key(), Some(version("u", 10)));

        assert!(!is_news(&mut mirror, Changed(version("u", 9))));
        assert!(!is_news(&mut mirror, Changed(version("u", 10))));
        assert!(!is_news(&mut mirror, Listed(Vec::new(), Some(9))));
        assert!(is_news(&mut mirror, Listed(Vec::new(), Some(11))));
    }

    #[test]
    fn late_events_neither_undo_a_delete_nor_harm_a_namesake() {
        let mut mirror = Mirror::default();
        mirror.handle_reply(&key(), Some(version("old", 5)));
        mirror.handle_reply(&key(), None);
        assert!(!is_news(&mut mirror, Changed(version("old", 6))));

        mirror.handle_reply(&key(), Some(version("new", 8)));
        assert!(!is_news(&mut mirror, Removed(version("old", 7))));
        assert!(is_news(&mut mirror, Removed(version("new", 9))));
    }
}
