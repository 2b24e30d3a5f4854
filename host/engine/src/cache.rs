//! Merges two sources that race, watches and replies to the host's own requests, so that what
//! modules read never goes back in time (rule 5).
//!
//! Both carry resourceVersions, which order the versions of one kind's objects. That holds until the
//! server's store is restored from a backup, so a list after a break replaces whatever the cache has.

use std::collections::{BTreeMap, BTreeSet};

use imbl::OrdMap;
use trimtab_model::{Key, Kind, Object};

use crate::decision::Coverage;
use crate::query::Query;
use crate::snapshot::Snapshot;
use crate::watch::Watch;

/// What a watch delivers.
#[derive(Clone, Debug)]
pub enum WatchEvent {
    /// Everything in the stream as of a resourceVersion: at the start, and after a gap.
    Listed(Vec<Object>, Option<u64>),
    /// An object is new or has changed.
    Changed(Object),
    /// An object is gone, or has left the selector.
    Removed(Object),
}

/// A change that the cache took.
pub(crate) struct Update {
    pub key: Key,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

impl Update {
    /// The object before and after, where it exists.
    pub fn versions(&self) -> impl Iterator<Item = &Object> {
        self.before.iter().chain(&self.after)
    }

    /// Whether an object has gone back to an earlier version, as only a restore makes it.
    pub fn is_rollback(&self) -> bool {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => is_after(before.revision(), after.revision()),
            _ => false,
        }
    }

    /// Whether the object has gone back to an earlier generation, so that a change to its spec was lost.
    pub fn lowers_generation(&self) -> bool {
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            return false;
        };
        match (before.generation(), after.generation()) {
            (Some(old), Some(new)) => before.uid() == after.uid() && new < old,
            _ => false,
        }
    }

    /// Whether an object is gone from the cache, or was replaced by a namesake.
    pub fn ends_an_object(&self) -> bool {
        match (&self.before, &self.after) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(before), Some(after)) => before.uid() != after.uid(),
        }
    }
}

#[derive(Clone)]
struct Stream {
    watch: Watch,
    filled: bool,
    /// The stream has told everything up to this resourceVersion.
    reached: Option<u64>,
    /// While it is not filled, the keys that replies have told of. Only these can be newer than its next list.
    replied: BTreeSet<Key>,
}

#[derive(Clone, Default)]
pub(crate) struct Cache {
    /// By a number that is never used again.
    streams: BTreeMap<usize, Stream>,
    next_stream: usize,
    objects: Snapshot,
    /// The last version of each object that a reply showed to be gone before its stream did.
    tombstones: OrdMap<Key, Object>,
    /// The namespaces that the streams deliver. None is all.
    pub coverage: Option<Coverage>,
}

/// Whether `revision` is known to be no later than `other`.
fn is_within(revision: Option<u64>, other: Option<u64>) -> bool {
    match (revision, other) {
        (Some(revision), Some(other)) => revision <= other,
        _ => false,
    }
}

/// Whether `revision` is known to be later than `other`. If either is unknown, both tests fail.
fn is_after(revision: Option<u64>, other: Option<u64>) -> bool {
    match (revision, other) {
        (Some(revision), Some(other)) => revision > other,
        _ => false,
    }
}

impl Cache {
    /// Keeps the streams that are still wanted, adds the rest, and drops what no stream covers now.
    pub fn set_watches(&mut self, watches: Vec<Watch>) -> Vec<Update> {
        let dropped: Vec<_> = self
            .streams
            .extract_if(.., |_, stream| !watches.contains(&stream.watch))
            .collect();

        for watch in watches {
            let is_new = self.watches().all(|(_, own)| *own != watch);
            if is_new {
                let stream = Stream {
                    watch,
                    filled: false,
                    reached: None,
                    replied: BTreeSet::new(),
                };
                self.streams.insert(self.next_stream, stream);
                self.next_stream += 1;
            }
        }

        let mut uncovered = Vec::new();
        for (_, stream) in dropped {
            for object in self.objects.list(&Query::within(stream.watch.kind, "")) {
                if !self.watches().any(|(_, watch)| watch.covers(object.key())) {
                    uncovered.push(object);
                }
            }
        }

        let mut updates = Vec::new();
        for object in uncovered {
            updates.push(self.set(object.key(), None));
        }
        updates
    }

    pub fn watches(&self) -> impl Iterator<Item = (usize, &Watch)> {
        self.streams.iter().map(|(id, stream)| (*id, &stream.watch))
    }

    /// Counts a stream as empty until it is listed again. That list must be asked for after this call.
    pub fn interrupt(&mut self, stream: usize) {
        if let Some(stream) = self.streams.get_mut(&stream) {
            stream.filled = false;
            stream.replied.clear();
        }
    }

    pub fn objects(&self) -> &Snapshot {
        &self.objects
    }

    pub fn index_labels_of(&mut self, query: &Query) {
        if query.owner.is_none() && !query.selector.is_empty() {
            self.objects.index_labels_of(query);
        }
    }

    pub fn is_filled(&self, kind: &Kind) -> bool {
        self.streams
            .values()
            .all(|stream| stream.filled || stream.watch.kind != *kind)
    }

    pub fn handle_event(&mut self, stream: usize, event: WatchEvent) -> Vec<Update> {
        // An event may still arrive from a stream that was just dropped.
        let Some(stream) = self.streams.get_mut(&stream) else {
            return Vec::new();
        };
        match event {
            WatchEvent::Listed(objects, revision) => {
                let before = stream.clone();
                stream.filled = true;
                stream.reached = revision;
                stream.replied.clear();
                self.replace(&before, objects, revision)
            }
            WatchEvent::Changed(object) => {
                stream.reached = object.revision();
                Vec::from_iter(self.offer(object))
            }
            WatchEvent::Removed(object) => {
                stream.reached = object.revision();
                Vec::from_iter(self.remove(&object))
            }
        }
    }

    /// Takes a stream's word that `object` is gone. What a reply has shown since is newer, and stays.
    fn remove(&mut self, object: &Object) -> Option<Update> {
        let key = object.key();
        if let Some(last) = self.tombstones.get(key)
            && !is_after(last.revision(), object.revision())
        {
            self.tombstones.remove(key);
        }

        let cached = self.objects.get(key)?;
        if is_after(cached.revision(), object.revision()) {
            return None;
        }
        Some(self.set(key, None))
    }

    /// `stream` is as it was before the list.
    fn replace(
        &mut self,
        stream: &Stream,
        objects: Vec<Object>,
        revision: Option<u64>,
    ) -> Vec<Update> {
        let watch = &stream.watch;
        let may_be_newer = |key: &Key| stream.filled || stream.replied.contains(key);
        // What the host wrote after the list was taken is not in it, and stays.
        let is_newer =
            |object: &Object| may_be_newer(object.key()) && is_after(object.revision(), revision);
        let listed: BTreeSet<_> = objects.iter().map(Object::key).collect();
        let is_gone = |object: &Object| {
            watch.covers(object.key()) && !listed.contains(object.key()) && !is_newer(object)
        };

        for (key, last) in self.tombstones.clone() {
            if is_gone(&last) || (watch.covers(&key) && !may_be_newer(&key)) {
                self.tombstones.remove(&key);
            }
        }

        let mut updates = Vec::new();
        let query = Query::within(watch.kind.clone(), &watch.namespace);
        for cached in self.objects.list(&query) {
            if is_gone(&cached) {
                updates.push(self.set(cached.key(), None));
            }
        }
        for object in objects {
            let key = object.key().clone();
            if may_be_newer(&key) {
                updates.extend(self.offer(object));
            } else if self.objects.get(&key) != Some(&object) {
                updates.push(self.set(&key, Some(object)));
            }
        }
        updates
    }

    /// The stream that covers `key`, once it has noted a reply about it.
    fn stream_of_reply(&mut self, key: &Key) -> Option<&Stream> {
        let mut streams = self.streams.values_mut();
        let stream = streams.find(|stream| stream.watch.covers(key))?;
        if !stream.filled {
            stream.replied.insert(key.clone());
        }
        Some(stream)
    }

    /// Takes an object from a reply.
    pub fn handle_found(&mut self, object: Object) -> Option<Update> {
        let cached = self.objects.get(object.key());
        let is_cached = cached.is_some();
        // Whoever read the part is getting the whole, so nobody needs waking.
        if cached.is_some_and(|own| {
            own.is_partial() && own.resource_version() == object.resource_version()
        }) {
            self.objects.set(&object.key().clone(), Some(object));
            return None;
        }

        let stream = self.stream_of_reply(object.key())?;
        // The stream has told of this version already, and perhaps of its removal since.
        let told = is_within(object.revision(), stream.reached);
        // The stream would never tell of changes to an object outside its selector.
        let unwatched = !stream.watch.matches(&object) && !is_cached;
        if told || unwatched {
            None
        } else {
            self.offer(object)
        }
    }

    /// Takes a reply's word that the object `uid` is gone. A newer namesake is left alone.
    pub fn handle_missing(&mut self, key: &Key, uid: &str) -> Option<Update> {
        let last = self
            .objects
            .get(key)
            .filter(|cached| cached.uid() == uid)?
            .clone();
        self.stream_of_reply(key);
        self.tombstones.insert(key.clone(), last);
        Some(self.set(key, None))
    }

    /// Stores `object`, unless the cache has a later version or knows that it is gone.
    fn offer(&mut self, object: Object) -> Option<Update> {
        let key = object.key().clone();
        let is_old = |known: &Object| {
            is_within(object.revision(), known.revision())
                || known.resource_version() == object.resource_version()
        };
        if let Some(last) = self.tombstones.get(&key)
            && (last.uid() == object.uid() || is_old(last))
        {
            return None;
        }
        if self.objects.get(&key).is_some_and(is_old) {
            return None;
        }

        self.tombstones.remove(&key);
        Some(self.set(&key, Some(object)))
    }

    fn set(&mut self, key: &Key, after: Option<Object>) -> Update {
        let before = self.objects.set(key, after.clone());
        Update {
            key: key.clone(),
            before,
            after,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::WatchEvent::{Changed, Listed, Removed};
    use super::*;

    fn version(uid: &str, revision: u64) -> Object {
        let meta = json!({"name": "a", "uid": uid, "resourceVersion": revision.to_string()});
        Object::new(
            "",
            json!({"apiVersion": "v1", "kind": "K", "metadata": meta}),
        )
        .unwrap()
    }

    fn cache(objects: Vec<Object>) -> Cache {
        let watch = Watch::all(Kind::new("v1", "K"), "");
        let mut cache = Cache::default();
        cache.set_watches(vec![watch]);
        cache.handle_event(0, Listed(objects, Some(5)));
        cache
    }

    fn held(cache: &Cache) -> Option<u64> {
        cache.objects().iter().next().and_then(Object::revision)
    }

    #[test]
    fn a_late_event_or_list_does_not_undo_a_write() {
        let mut cache = cache(vec![version("u", 5)]);
        cache.handle_found(version("u", 10));
        cache.handle_event(0, Changed(version("u", 9)));
        cache.handle_event(0, Listed(vec![], Some(9)));
        assert_eq!(held(&cache), Some(10));
        cache.handle_event(0, Listed(vec![], Some(11)));
        assert_eq!(held(&cache), None);
    }

    #[test]
    fn a_list_after_a_break_replaces_newer_versions() {
        for revision in [3, 1_000_000] {
            let mut cache = cache(vec![version("u", 5)]);
            cache.handle_found(version("u", 10));
            cache.interrupt(0);
            let updates = cache.handle_event(0, Listed(vec![version("u", 2)], Some(revision)));
            assert_eq!(held(&cache), Some(2));
            assert!(updates[0].is_rollback());
        }
    }

    #[test]
    fn a_write_during_a_break_outlives_the_list() {
        let mut cache = cache(vec![version("u", 5)]);
        cache.interrupt(0);
        cache.handle_found(version("u", 10));
        cache.handle_event(0, Listed(vec![version("u", 5)], Some(9)));
        assert_eq!(held(&cache), Some(10));
    }

    #[test]
    fn a_restore_brings_back_a_deleted_object() {
        let mut cache = cache(vec![version("u", 5)]);
        cache.handle_missing(version("u", 5).key(), "u");
        cache.interrupt(0);
        cache.handle_event(0, Listed(vec![version("u", 5)], Some(5)));
        assert_eq!(held(&cache), Some(5));
    }

    #[test]
    fn a_late_event_does_not_undo_a_delete() {
        let mut cache = cache(vec![version("u", 5)]);
        cache.handle_missing(version("u", 5).key(), "u");
        cache.handle_event(0, Changed(version("u", 6)));
        assert_eq!(held(&cache), None);
        cache.handle_event(0, Removed(version("u", 7)));
        assert!(cache.tombstones.is_empty());
        cache.handle_event(0, Changed(version("new", 8)));
        assert_eq!(held(&cache), Some(8));
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let mut cache = cache(vec![]);
        cache.handle_event(0, Changed(version("u", 6)));
        cache.handle_event(0, Removed(version("u", 7)));
        cache.handle_found(version("u", 6));
        assert_eq!(held(&cache), None);
    }

    #[test]
    fn news_of_an_old_object_spares_its_namesake() {
        let mut cache = cache(vec![version("old", 5)]);
        cache.handle_found(version("new", 8));
        cache.handle_missing(version("old", 5).key(), "old");
        cache.handle_event(0, Removed(version("old", 7)));
        assert_eq!(held(&cache), Some(8));
    }
}
