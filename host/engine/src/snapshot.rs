//! A set of objects that is copied in constant time, so that each decision reads a fixed state.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use trimtab_model::{Key, Kind, Object, Selector};

/// Objects by key, with an index by owner.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    objects: OrdMap<Key, Object>,
    /// An owner's uid, and a dependent. With none it marks the start of that owner's entries.
    by_owner: OrdSet<(Arc<str>, Option<Key>)>,
}

/// A set of objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    /// Their kind.
    pub kind: Kind,
    /// Their namespace. Empty is any.
    pub namespace: Arc<str>,
    /// Their labels.
    pub selector: Selector,
    /// The uid of one of their owners.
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
        self.covers(object.key())
            && self.selector.matches(object)
            && self
                .owner
                .as_ref()
                .is_none_or(|owner| object.owners().any(|uid| uid == &**owner))
    }
}

impl Snapshot {
    /// The object at `key`.
    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key)
    }

    /// Every object, in key order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Object> {
        self.objects.values()
    }

    /// The objects that match, in key order.
    pub fn list(&self, query: &Query) -> Vec<Object> {
        let matches = |object: &&Object| query.matches(object);
        match &query.owner {
            Some(owner) => self.owned_by(owner).filter(matches).cloned().collect(),
            None => {
                let range = self.objects.range(query.kind.key(&query.namespace, "")..);
                range
                    .take_while(|(key, _)| query.covers(key))
                    .map(|(_, object)| object)
                    .filter(matches)
                    .cloned()
                    .collect()
            }
        }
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
        let owners = |object: &Option<Object>| {
            Vec::from_iter(object.iter().flat_map(Object::owners).map(Arc::from))
        };
        let (before, after) = (owners(&old), owners(&object));
        if before != after {
            before
                .into_iter()
                .for_each(|uid| drop(self.by_owner.remove(&(uid, Some(key.clone())))));
            self.by_owner
                .extend(after.into_iter().map(|uid| (uid, Some(key.clone()))));
        }
        old
    }
}
