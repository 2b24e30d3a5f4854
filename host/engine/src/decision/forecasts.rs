//! Keeps forecasts and their parsed targets, so that neither is worked out twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab_model::schema::Catalog;
use trimtab_model::write::Stored;
use trimtab_model::{Key, Memo, Object, Parts, Request, Verb, hash_of};

use super::forecast::{Forecast, NeedsDryRun, foresee, parse, relevant_parts};
use super::history::WriteHistory;
use crate::plan::{Action, Role};

/// Forecasts that the decisions of one search share, since those that differ still make many of the same writes.
///
/// Each holds its catalog, so that no other catalog gets that address.
pub(super) type SharedForecasts = Memo<(Result<Forecast, NeedsDryRun>, Catalog)>;

/// The forecasts of one decision. A module mostly asks what a write would change, and then puts it in its plan.
#[derive(Default)]
pub(super) struct Forecasts {
    pub shared: Option<Arc<SharedForecasts>>,
    targets: BTreeMap<Key, Target>,
}

struct Target {
    /// The top-level fields that `parsed` has. None is all of them.
    parts: Option<Parts>,
    parsed: Option<Arc<Stored>>,
    /// The last write that the module asked about, by its [`Write::hash`].
    asked: Option<(u64, Result<Forecast, NeedsDryRun>)>,
}

/// A write to an object as the decision has read it.
pub(super) struct Write<'a> {
    pub read: Option<&'a Object>,
    /// All the plan's writes to that object, since each later one starts from this one's result.
    pub verbs: &'a [&'a Verb],
    pub action: &'a Action,
    pub request: &'a Request,
    /// Whether the module only asks about it, so that it may come again in the plan.
    pub is_question: bool,
}

impl Write<'_> {
    /// A hash of all in the write itself that its forecast follows from.
    fn hash(&self) -> u64 {
        let Self {
            action, request, ..
        } = self;
        let is_child = matches!(action.role, Role::Child { .. });
        let sent = (&request.verb, request.status, &request.manager);
        hash_of((&request.target, sent, &action.inheritance, is_child))
    }
}

impl Forecasts {
    pub fn of(
        &mut self,
        catalog: &Catalog,
        history: &WriteHistory,
        write: &Write<'_>,
    ) -> Result<Forecast, NeedsDryRun> {
        // Objects with one content hash differ in their resourceVersions.
        let names_a_version = write.verbs.iter().any(|verb| verb.names_a_version());
        let Some(shared) = self.shared.clone().filter(|_| !names_a_version) else {
            return self.of_this_decision(catalog, history, write);
        };
        let key = (
            catalog.address(),
            write.read.map(Object::content_hash),
            history.hash_of(&write.request.target),
            write.hash(),
            write.verbs,
        );
        let work = || {
            (
                self.of_this_decision(catalog, history, write),
                catalog.clone(),
            )
        };
        shared.get_or(key, work).0
    }

    fn of_this_decision(
        &mut self,
        catalog: &Catalog,
        history: &WriteHistory,
        write: &Write<'_>,
    ) -> Result<Forecast, NeedsDryRun> {
        let target = self.target(write);
        let current = target.parsed.as_ref();
        let forecast = match target.asked.take_if(|(hash, _)| *hash == write.hash()) {
            Some((_, forecast)) => forecast,
            None => foresee(catalog, history, current, write.action, write.request),
        };
        if write.is_question {
            target.asked = Some((write.hash(), forecast.clone()));
        }
        forecast
    }

    fn target(&mut self, write: &Write<'_>) -> &mut Target {
        let key = &write.request.target;
        let parts = relevant_parts(write.verbs);
        let known = self.targets.get(key);
        if known.is_some_and(|own| own.parts.is_some() && own.parts != parts) {
            self.targets.remove(key);
        }
        self.targets.entry(key.clone()).or_insert_with(|| Target {
            parsed: write.read.map(|object| parse(object, parts.as_ref())),
            parts,
            asked: None,
        })
    }
}
