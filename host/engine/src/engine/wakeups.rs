//! Which objects to decide about again when something changes: those whose last decision read it.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use trimtab_model::{Key, Kind};

use crate::cache::Update;
use crate::decision::Reads;
use crate::label_index::{Bucket, LabelIndex};
use crate::query::Query;
use crate::work_id::WorkId;

/// What a read is indexed by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Object(Key),
    /// The dependents of the object with this uid.
    Owner(Arc<str>),
    /// A kind in a namespace. An empty namespace is all of them.
    Collection(Kind, Arc<str>),
    /// The objects with some labels, in a namespace or in all.
    Labels(Bucket, Arc<str>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subscription {
    topic: Topic,
    /// None is never stored. It sorts first, so a range from it starts at the topic's first reader.
    reader: Option<WorkId>,
    /// For a list, the query that an object must match to wake the reader.
    query: Option<Query>,
}

/// The sets are flat, since even an empty nested one takes several KiB.
#[derive(Clone, Default)]
pub(super) struct Wakeups {
    by_topic: OrdSet<Arc<Subscription>>,
    by_work: OrdMap<WorkId, Vec<Arc<Subscription>>>,
}

impl Wakeups {
    /// Replaces what `id` is woken by. Its own object always wakes it, and is not recorded here.
    pub fn register(&mut self, id: &WorkId, reads: &Reads, labels: &LabelIndex) {
        let mut subscriptions = Vec::new();
        for key in reads.objects.keys() {
            if *key != id.key {
                subscriptions.push(Arc::new(Subscription {
                    topic: Topic::Object(key.clone()),
                    reader: Some(id.clone()),
                    query: None,
                }));
            }
        }
        for query in reads.lists.keys() {
            let namespace = query.namespace.clone();
            let topic = match (&query.owner, labels.bucket_for(query)) {
                (Some(uid), _) => Topic::Owner(uid.clone()),
                (None, Some(bucket)) => Topic::Labels(bucket, namespace),
                (None, None) => Topic::Collection(query.kind.clone(), namespace),
            };
            subscriptions.push(Arc::new(Subscription {
                topic,
                reader: Some(id.clone()),
                query: Some(query.clone()),
            }));
        }

        let is_unchanged = match self.by_work.get(id) {
            Some(previous) => *previous == subscriptions,
            None => subscriptions.is_empty(),
        };
        if is_unchanged {
            return;
        }

        self.forget(id);
        self.by_topic.extend(subscriptions.iter().cloned());
        self.by_work.insert(id.clone(), subscriptions);
    }

    pub fn forget(&mut self, id: &WorkId) {
        for subscription in self.by_work.remove(id).unwrap_or_default() {
            self.by_topic.remove(&subscription);
        }
    }

    /// Both versions of the object count, since one that has left a list changes that list too.
    pub fn woken_by(&self, update: &Update, labels: &LabelIndex) -> BTreeSet<WorkId> {
        let key = &update.key;
        let mut topics = vec![
            Topic::Object(key.clone()),
            Topic::Collection(key.kind.clone(), key.namespace.clone()),
            Topic::Collection(key.kind.clone(), Arc::default()),
        ];
        for object in update.versions() {
            for uid in object.owners() {
                topics.push(Topic::Owner(uid.into()));
            }
            for bucket in labels.buckets_of(object) {
                topics.push(Topic::Labels(bucket, key.namespace.clone()));
                topics.push(Topic::Labels(bucket, Arc::default()));
            }
        }

        let mut woken = BTreeSet::new();
        for topic in topics {
            for subscription in self.subscriptions_to(topic) {
                let is_affected = match &subscription.query {
                    Some(query) => update.versions().any(|object| query.matches(object)),
                    None => true,
                };
                if is_affected && let Some(reader) = &subscription.reader {
                    woken.insert(reader.clone());
                }
            }
        }
        woken
    }

    fn subscriptions_to(&self, topic: Topic) -> impl Iterator<Item = &Arc<Subscription>> {
        let start = Arc::new(Subscription {
            topic: topic.clone(),
            reader: None,
            query: None,
        });
        self.by_topic
            .range(start..)
            .take_while(move |subscription| subscription.topic == topic)
    }
}
