//! Finds objects by the labels that modules select them by.
//!
//! Indexing every label would take more memory than the objects do. So only the combinations of keys that some
//! decision has listed by are indexed.

use std::sync::Arc;

use imbl::OrdSet;
use trimtab_model::{Key, Kind, Object, hash_of};

use crate::query::Query;

/// A module may make up a key for each owner. Past this many combinations, a list reads its whole namespace.
const MAX_COMBINATIONS: usize = 32;

/// A hash of a kind and some labels. Objects that share one by chance are told apart by the selector.
pub(crate) type Bucket = u64;

#[derive(Clone, Debug, PartialEq)]
struct Combination {
    kind: Kind,
    keys: Vec<String>,
}

impl Combination {
    fn of(query: &Query) -> Self {
        let labels = query.selector.exact_labels();
        Self {
            kind: query.kind.clone(),
            keys: labels.map(|(key, _)| key.to_owned()).collect(),
        }
    }

    fn bucket_of(&self, object: &Object) -> Option<Bucket> {
        if object.key().kind != self.kind {
            return None;
        }
        let mut labels = Vec::new();
        for key in &self.keys {
            labels.push((key.as_str(), object.label(key)?));
        }
        Some(hash_of((&self.kind, labels)))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LabelIndex {
    combinations: Arc<Vec<Combination>>,
    entries: OrdSet<(Bucket, Key)>,
}

impl LabelIndex {
    /// Indexes the keys of `query` from now on. `objects` are all those of its kind.
    pub fn learn<'a>(&mut self, query: &Query, objects: impl Iterator<Item = &'a Object>) {
        let new = Combination::of(query);
        let is_full = self.combinations.len() == MAX_COMBINATIONS;
        if new.keys.is_empty() || is_full || self.combinations.contains(&new) {
            return;
        }
        for object in objects {
            if let Some(bucket) = new.bucket_of(object) {
                self.entries.insert((bucket, object.key().clone()));
            }
        }
        Arc::make_mut(&mut self.combinations).push(new);
    }

    /// The bucket that holds all that `query` matches, if its keys are indexed.
    pub fn bucket_for(&self, query: &Query) -> Option<Bucket> {
        if self.combinations.is_empty() || !self.combinations.contains(&Combination::of(query)) {
            return None;
        }
        let labels = Vec::from_iter(query.selector.exact_labels());
        Some(hash_of((&query.kind, labels)))
    }

    /// The buckets that `object` is in.
    pub fn buckets_of(&self, object: &Object) -> Vec<Bucket> {
        let all = self.combinations.iter();
        all.filter_map(|own| own.bucket_of(object)).collect()
    }

    /// The keys in a bucket, in order from `first` on.
    pub fn keys(&self, bucket: Bucket, first: Key) -> impl Iterator<Item = &Key> {
        let entries = self.entries.range((bucket, first)..);
        entries
            .take_while(move |(own, _)| *own == bucket)
            .map(|(_, key)| key)
    }

    pub fn update(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        let buckets =
            |object: Option<&Object>| object.map_or(Vec::new(), |own| self.buckets_of(own));
        let (old, new) = (buckets(old), buckets(new));
        if old == new {
            return;
        }
        for bucket in old {
            self.entries.remove(&(bucket, key.clone()));
        }
        for bucket in new {
            self.entries.insert((bucket, key.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trimtab_model::write;

    use super::*;
    use crate::Snapshot;

    #[test]
    fn an_index_changes_no_list() {
        let kind = Kind::new("v1", "K");
        let mut queries = Vec::new();
        for selector in ["a=0", "a=1,b=0", "a=0,a=1", "b=1,a!=0", "a in (0,1)", "b"] {
            for namespace in ["", "x", "y"] {
                let mut query = Query::within(kind.clone(), namespace);
                query.selector = selector.parse().unwrap();
                queries.push(query);
            }
        }

        let mut random = fastrand::Rng::with_seed(1);
        let (mut plain, mut indexed) = (Snapshot::default(), Snapshot::default());
        for _ in 0..500 {
            let key = kind.key(["x", "y"][random.usize(..2)], &random.u8(..6).to_string());
            let mut value = write::identity(&key);
            for label in ["a", "b"] {
                if random.u8(..4) > 0 {
                    value["metadata"]["labels"][label] = json!(random.u8(..2).to_string());
                }
            }
            let object = Object::new("", value).ok().filter(|_| random.u8(..5) > 0);
            plain.set(&key, object.clone());
            indexed.set(&key, object);

            indexed.index_labels_of(&queries[random.usize(..queries.len())]);
            for query in &queries {
                assert_eq!(indexed.list(query), plain.list(query), "{query:?}");
            }
        }
        assert!(indexed.labels().bucket_for(&queries[0]).is_some());
    }
}
