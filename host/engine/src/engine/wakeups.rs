//! Which objects to decide about again when something changes: those whose last decision read it.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use trimtab_model::{Key, Kind};

use crate::cache::Update;
use crate::decision::Reads;
use crate::{Query, WorkId};

/// Something that a decision read, apart from its own object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Object(Key),
    Owner(Arc<str>),
    /// A kind in a namespace, or in all of them.
    Place(Kind, Arc<str>),
}

/// A topic, who reads it, and the query that narrows it. With no reader it marks the start of its topic.
type Interest = Arc<(Topic, Option<(WorkId, Option<Query>)>)>;

/// The sets are flat, since even an empty nested one takes several KiB.
#[derive(Clone, Default)]
pub(super) struct Wakeups {
    by_topic: OrdSet<Interest>,
    by_work: OrdMap<WorkId, Vec<Interest>>,
}

impl Wakeups {
    /// Replaces what `id` is woken by.
    pub fn register(&mut self, id: &WorkId, reads: &Reads) {
        let others = reads.objects.keys().filter(|key| **key != id.key);
        let objects = others.map(|key| (Topic::Object(key.clone()), None));
        let lists = reads.lists.keys().map(|query| {
            let place = || Topic::Place(query.kind.clone(), query.namespace.clone());
            (
                query.owner.clone().map_or_else(place, Topic::Owner),
                Some(query.clone()),
            )
        });
        let interest = |(topic, query)| Arc::new((topic, Some((id.clone(), query))));
        let interests: Vec<_> = objects.chain(lists).map(interest).collect();
        if self.by_work.get(id).map_or(&[][..], Vec::as_slice) != interests {
            self.forget(id);
            self.by_topic.extend(interests.iter().cloned());
            self.by_work.insert(id.clone(), interests);
        }
    }

    pub fn forget(&mut self, id: &WorkId) {
        self.by_work
            .remove(id)
            .iter()
            .flatten()
            .for_each(|interest| drop(self.by_topic.remove(interest)));
    }

    pub fn woken_by(&self, Update { key, before, after }: &Update) -> BTreeSet<WorkId> {
        let versions = || before.iter().chain(after);
        let places = [key.namespace.clone(), Arc::default()]
            .map(|namespace| Topic::Place(key.kind.clone(), namespace));
        let owners = versions()
            .flat_map(|object| object.owners())
            .map(|uid| Topic::Owner(uid.into()));
        let topics = [Topic::Object(key.clone())]
            .into_iter()
            .chain(places)
            .chain(owners);
        let about = |topic: Topic| {
            self.by_topic
                .range(Arc::new((topic.clone(), None))..)
                .take_while(move |own| own.0 == topic)
        };
        let readers = topics
            .flat_map(about)
            .filter_map(|interest| interest.1.as_ref());
        let affected = |query: &Option<Query>| {
            query
                .as_ref()
                .is_none_or(|query| versions().any(|object| query.matches(object)))
        };
        readers
            .filter(|(_, query)| affected(query))
            .map(|(id, _)| id.clone())
            .collect()
    }
}
