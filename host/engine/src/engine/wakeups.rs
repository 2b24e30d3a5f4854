//! Which objects to decide about again when something changes: those whose last decision read it.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use trimtab_model::{Key, Kind};

use crate::cache::Update;
use crate::decision::Reads;
use crate::{Query, WorkId};

/// Something that a decision read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Object(Key),
    Owner(Arc<str>),
    /// A kind in a namespace, or in all of them.
    Place(Kind, Arc<str>),
}

/// A topic, and the query that narrows it.
type Interest = (Topic, Option<Query>);

#[derive(Clone, Default)]
pub(super) struct Wakeups {
    by_topic: OrdMap<Topic, OrdSet<(WorkId, Option<Query>)>>,
    by_work: OrdMap<WorkId, Vec<Interest>>,
}

impl Wakeups {
    /// Replaces what `id` is woken by.
    pub fn register(&mut self, id: &WorkId, reads: &Reads) {
        let objects = reads.objects.keys().map(|key| (Topic::Object(key.clone()), None));
        let lists = reads.lists.keys().map(|query| {
            let place = || Topic::Place(query.kind.clone(), query.namespace.clone());
            (query.owner.clone().map_or_else(place, Topic::Owner), Some(query.clone()))
        });
        let interests: Vec<_> = objects.chain(lists).collect();
        if self.by_work.get(id) == Some(&interests) {
            return;
        }
        self.forget(id);
        for (topic, query) in interests.iter().cloned() {
            self.by_topic.entry(topic).or_default().insert((id.clone(), query));
        }
        self.by_work.insert(id.clone(), interests);
    }

    pub fn forget(&mut self, id: &WorkId) {
        for (topic, query) in self.by_work.remove(id).into_iter().flatten() {
            if let Some(readers) = self.by_topic.get_mut(&topic) {
                readers.remove(&(id.clone(), query));
                if readers.is_empty() {
                    self.by_topic.remove(&topic);
                }
            }
        }
    }

    pub fn woken_by(&self, Update { key, before, after }: &Update) -> BTreeSet<WorkId> {
        let versions = || before.iter().chain(after);
        let places = [key.namespace.clone(), Arc::default()]
            .map(|namespace| Topic::Place(key.kind.clone(), namespace));
        let owners = versions().flat_map(|object| object.owners()).map(|uid| Topic::Owner(uid.into()));
        let topics = [Topic::Object(key.clone())].into_iter().chain(places).chain(owners);
        let readers = topics.filter_map(|topic| self.by_topic.get(&topic)).flatten();
        let affected = |query: &Option<Query>| {
            query.as_ref().is_none_or(|query| versions().any(|object| query.matches(object)))
        };
        readers.filter(|(_, query)| affected(query)).map(|(id, _)| id.clone()).collect()
    }
}
