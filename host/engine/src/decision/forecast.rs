//! Foresees what writes would change, so that those that change nothing are not sent (rule 4).

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use serde_json::Value;
use trimtab_model::diff::{self, Change};
use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::write::{self, FieldPath, Owners};
use trimtab_model::{Key, Object, Parts, Refusal, RefusalKind, Request, Verb, text};

use super::{Step, View, bound};
use crate::{Action, Binding, Event, Module, Operation, Source};

/// What an action is expected to do.
#[derive(Clone, Debug)]
pub enum Forecast {
    /// It would change nothing, and is not sent.
    Nothing,
    /// It is an Event or an assert, and is sent.
    Sent,
    /// It would change the target.
    Changes {
        /// The fields.
        changes: Vec<Change>,
        /// The fields that other managers would lose, with their names.
        taken: Vec<(FieldPath, String)>,
        /// Whether the module wrote one of these fields last. Then either it wants something new, or
        /// the server rewrote what it sent, and only the server can say which.
        doubtful: bool,
    },
    /// The server would refuse it.
    Refused(Refusal),
}

/// What the engine has learnt about one manager's writes to one object.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteRecord {
    /// The digest of the last body that it sent, or that a dry run confirmed as a change.
    pub sent: String,
    /// Changes that were foreseen, and that a dry run showed the server not to make.
    pub no_ops: Vec<Change>,
}

/// WriteHistory by object, then by manager and whether they are about the status.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteHistory(OrdMap<Key, BTreeMap<(Arc<str>, bool), WriteRecord>>);

impl WriteHistory {
    pub fn get(&self, request: &Request) -> Option<&WriteRecord> {
        self.0
            .get(&request.target)?
            .get(&(request.manager.clone(), request.status))
    }

    pub fn entry(&mut self, request: &Request) -> &mut WriteRecord {
        self.0
            .entry(request.target.clone())
            .or_default()
            .entry((request.manager.clone(), request.status))
            .or_default()
    }

    pub fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }
}

impl WriteRecord {
    pub fn digest(request: &Request) -> String {
        text::digest(
            request
                .verb
                .body()
                .map(Value::to_string)
                .unwrap_or_default(),
        )
    }
}

pub(crate) fn request(module: &Module, target: Key, verb: Verb, status: bool) -> Request {
    Request {
        status,
        ..Request::new(&module.manager(), target, verb)
    }
}

/// As much of `object` as foreseeing these writes needs. A merge patch bears only on what it names.
pub(crate) fn relevant_parts<'a>(
    object: &Object,
    verbs: impl IntoIterator<Item = &'a Verb>,
) -> Value {
    let named = |verb: &'a Verb| {
        let Verb::MergePatch(Value::Object(patch)) = verb else {
            return None;
        };
        let is_plain = patch
            .keys()
            .all(|name| name != "stringData" && !name.contains('.'));
        is_plain.then(|| patch.keys().map(String::as_str))
    };
    let names: Option<Vec<_>> = verbs.into_iter().map(named).collect();
    names.map_or_else(
        || object.whole(),
        |names| object.whole_parts(&Parts::of(names.into_iter().flatten())),
    )
}

/// What `request` would do to `current`, and the object that would result.
pub(crate) fn foresee(
    catalog: &Catalog,
    history: &WriteHistory,
    current: Option<&Value>,
    request: &Request,
) -> (Forecast, Option<Value>) {
    let info = catalog.get(&request.target.kind);
    let unchanged = |forecast| (forecast, current.cloned());
    if let Verb::Delete(_) = request.verb {
        if current.is_none_or(|object| !object["metadata"]["deletionTimestamp"].is_null()) {
            return unchanged(Forecast::Nothing);
        }
        return (
            Forecast::Changes {
                changes: diff::objects(&info, current, None),
                taken: Vec::new(),
                doubtful: false,
            },
            None,
        );
    }
    // An unforced apply can conflict over a field that it only spells differently. Look past the
    // conflict first, since an apply that changes nothing is not sent at all.
    let (written, conflict) = match (write::perform(&info, current, request), &request.verb) {
        (Err(refusal), Verb::Apply { body, .. }) if refusal.kind == RefusalKind::Ownership => {
            let forced = Request {
                verb: Verb::Apply {
                    body: body.clone(),
                    force: true,
                },
                ..request.clone()
            };
            (write::perform(&info, current, &forced), Some(refusal))
        }
        (written, _) => (written, None),
    };
    let written = match written {
        Ok(written) => written,
        Err(refusal) => return unchanged(Forecast::Refused(refusal)),
    };
    let mut changes = diff::objects(&info, current, Some(&written.object));
    let owners = current
        .filter(|_| !changes.is_empty())
        .map(Owners::of)
        .unwrap_or_default();
    let is_own = |change: &Change| owners.owns(&request.manager, &change.field);
    // Owning a field that is not there means that the server dropped its zero value.
    let dropped = |change: &Change| {
        let zero = change
            .after
            .as_ref()
            .is_some_and(|value| *value == false || *value == 0 || *value == "");
        info.origin == Origin::Builtin
            && zero
            && change.before.is_none()
            && !change.partial
            && is_own(change)
    };
    let no_ops = history
        .get(request)
        .map_or(&[][..], |record| &record.no_ops);
    changes.retain(|change| !dropped(change) && !no_ops.contains(change));
    if changes.is_empty() {
        return unchanged(Forecast::Nothing);
    }
    if let Some(refusal) = conflict {
        return unchanged(Forecast::Refused(refusal));
    }
    let doubtful = changes.iter().any(is_own);
    (
        Forecast::Changes {
            changes,
            taken: written.taken,
            doubtful,
        },
        Some(written.object),
    )
}

/// Foresees a whole plan, each action after the ones before it.
pub(super) fn preview(actions: &[Action], view: &mut View, previous_events: &[Event]) -> Vec<Step> {
    let mut changed: BTreeMap<Key, Option<Value>> = BTreeMap::new();
    // The metadata that results from each action, where that action changes nothing.
    let mut settled: Vec<Option<Value>> = Vec::new();
    let mut steps: Vec<Step> = Vec::new();
    let mut verbs: BTreeMap<&Key, Vec<&Verb>> = BTreeMap::new();
    for action in actions {
        if let Operation::Write { verb, .. } = &action.operation {
            verbs.entry(&action.target).or_default().push(verb);
        }
    }
    for action in actions.iter().cloned() {
        let read = view.read(&action.target);
        let (untouched, mut symbolic) = (!changed.contains_key(&action.target), false);
        let (mut shown, mut forecast, mut metadata) = (None, Forecast::Sent, None);
        if let Operation::Write { verb, status } = &action.operation {
            let resolve = |Binding {
                               action: from,
                               source,
                               ..
                           }: &Binding| {
                let earlier = &steps[*from];
                let known = match (source, &earlier.read) {
                    (Source::Uid, Some(object)) if earlier.direct => Some(object.uid().into()),
                    _ => settled[*from]
                        .as_ref()
                        .map(|metadata| metadata[source.name()].clone()),
                };
                symbolic |= known.is_none();
                Ok(known.unwrap_or_else(|| {
                    format!("<{} of {}>", source.name(), earlier.action.target).into()
                }))
            };
            let mut verb = bound(verb, &action.bindings, resolve).unwrap_or_else(|_| verb.clone());
            super::random::show(&mut verb, &action);
            symbolic |= !action.random.is_empty();
            let request = request(&view.module, action.target.clone(), verb, *status);
            let current = changed.get(&action.target).cloned().unwrap_or_else(|| {
                read.as_ref()
                    .map(|object| relevant_parts(object, verbs[&action.target].iter().copied()))
            });
            let after;
            (forecast, after) = match action.refusal() {
                Some(refusal) => (Forecast::Refused(refusal), None),
                None => foresee(&view.catalog, &view.history, current.as_ref(), &request),
            };
            match forecast {
                Forecast::Changes { .. } => drop(changed.insert(action.target.clone(), after)),
                Forecast::Nothing if untouched && !symbolic => {
                    metadata = after.map(|mut object| object["metadata"].take())
                }
                _ => {}
            }
            shown = Some(request.verb);
        }
        settled.push(metadata);
        steps.push(Step {
            action,
            read,
            shown,
            symbolic,
            forecast,
            direct: untouched && !symbolic,
        });
    }
    drop_idle_events(&mut steps, previous_events);
    steps
}

/// An Event is a write too, so a quiet cluster must get none.
fn drop_idle_events(steps: &mut [Step], previous_events: &[Event]) {
    let writes = || steps.iter().filter(|step| step.shown.is_some());
    if writes().any(|step| !matches!(step.forecast, Forecast::Nothing)) {
        return;
    }
    let has_writes = writes().next().is_some();
    for step in steps {
        if matches!(&step.action.operation, Operation::Event(event) if has_writes || previous_events.contains(event))
        {
            step.forecast = Forecast::Nothing;
        }
    }
}
