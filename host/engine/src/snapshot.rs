//! A set of objects that is copied in constant time, so that each decision reads a fixed state.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use trimtab_model::{Key, Kind, Object, Refusal, RefusalKind};

use crate::label_index::LabelIndex;
use crate::query::Query;

/// Objects by key, with indexes by owner and by labels.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    objects: OrdMap<Key, Object>,
    /// An owner's uid, and a dependent. None is never stored: it sorts first, so a range from it
    /// starts at that owner's first dependent.
    by_owner: OrdSet<(Arc<str>, Option<Key>)>,
    labels: LabelIndex,
}

impl Snapshot {
    /// The object at `key`, which must name the same API version.
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    /// Why a server with these objects would create nothing at `key`, whatever its content.
    pub fn refusal_to_create(&self, key: &Key) -> Option<Refusal> {
        let namespaces = Kind::new("v1", "Namespace").in_cluster(&key.kind.cluster);
        let namespace = self.get(&namespaces.key("", &key.namespace))?;
        let cause = format!("namespace {} is being terminated", key.namespace);
        namespace
            .is_deleting()
            .then(|| RefusalKind::Forbidden.because(cause))
    }

    /// Every object, in key order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Object> {
        self.objects.values()
    }

    /// The kinds that it has objects of, in order.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        let first = self.objects.get_min().map(|(key, _)| &key.kind);
        std::iter::successors(first, |kind| {
            let past_its_last = kind.key(&char::MAX.to_string(), "");
            let (next, _) = self.objects.range(past_its_last..).next()?;
            Some(&next.kind)
        })
    }

    /// The objects that match, in key order.
    pub fn list(&self, query: &Query) -> Vec<Object> {
        let matches = |object: &&Object| query.matches(object);
        if let Some(owner) = &query.owner {
            return self.owned_by(owner).filter(matches).cloned().collect();
        }

        // Keys sort by kind and then by namespace, so the candidates are next to each other.
        let first = query.kind.key(&query.namespace, "");
        if let Some(bucket) = self.labels.bucket_for(query) {
            let keys = self.labels.keys(bucket, first);
            let keys = keys.take_while(|key| query.covers(key));
            let objects = keys.filter_map(|key| self.objects.get(key));
            return objects.filter(matches).cloned().collect();
        }
        self.objects
            .range(first..)
            .take_while(|(key, _)| query.covers(key))
            .map(|(_, object)| object)
            .filter(matches)
            .cloned()
            .collect()
    }

    /// Makes later lists by the same label keys as `query` cost only what they find.
    pub(crate) fn index_labels_of(&mut self, query: &Query) {
        let later = self.objects.range(query.kind.key("", "")..);
        let of_kind = later.take_while(|(key, _)| key.kind == query.kind);
        self.labels.learn(query, of_kind.map(|(_, object)| object));
    }

    pub(crate) fn labels(&self) -> &LabelIndex {
        &self.labels
    }

    /// The objects that name `uid` as an owner, in key order.
    pub fn owned_by(&self, uid: &str) -> impl Iterator<Item = &Object> + use<'_> {
        let uid = Arc::<str>::from(uid);
        let entries = self
            .by_owner
            .range((uid.clone(), None)..)
            .take_while(move |(owner, _)| *owner == uid);
        entries.filter_map(|(_, key)| self.objects.get(key.as_ref()?))
    }

    /// Stores or removes the object at `key`, and gives the one that was there.
    pub fn set(&mut self, key: &Key, object: Option<Object>) -> Option<Object> {
        let old = match &object {
            Some(object) => self.objects.insert(key.clone(), object.clone()),
            None => self.objects.remove(key),
        };

        self.labels.update(key, old.as_ref(), object.as_ref());

        let old_owners = owner_uids(old.as_ref());
        let new_owners = owner_uids(object.as_ref());
        if old_owners != new_owners {
            for uid in old_owners {
                self.by_owner.remove(&(uid, Some(key.clone())));
            }
            for uid in new_owners {
                self.by_owner.insert((uid, Some(key.clone())));
            }
        }
        old
    }
}

fn owner_uids(object: Option<&Object>) -> Vec<Arc<str>> {
    match object {
        Some(object) => object.owners().map(Arc::from).collect(),
        None => Vec::new(),
    }
}
