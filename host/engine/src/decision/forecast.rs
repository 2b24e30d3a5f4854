//! Foresees what a write would change, so that one that changes nothing is not sent (rule 4).

use serde_json::Value;
use trimtab_model::diff::{self, Change};
use trimtab_model::schema::{Catalog, KindInfo, Origin};
use trimtab_model::write::{self, FieldPath, Owners};
use trimtab_model::{Object, Parts, Refusal, RefusalKind, Request, Verb};

use super::history::WriteHistory;

/// What an action is expected to do.
#[derive(Clone, Debug)]
pub enum Forecast {
    /// It would change nothing, and is not sent.
    Nothing,
    /// It is an Event or an assert, and is sent.
    Sent,
    /// It would change the target.
    Changes {
        /// The fields that would differ, apart from defaults and spelling.
        changes: Vec<Change>,
        /// The fields that other managers would lose, with their names.
        taken: Vec<(FieldPath, String)>,
        /// Whether the module wrote one of these fields last. Then either it wants something new,
        /// or the server rewrote what it sent, and only the server can say which.
        doubtful: bool,
    },
    /// The server would refuse it.
    Refused(Refusal),
}

/// As much of `object` as foreseeing these writes needs, since unpacking all of it is slow. A merge
/// patch bears only on the top-level fields that it names.
pub(crate) fn relevant_parts(object: &Object, verbs: &[&Verb]) -> Value {
    let mut names = Vec::new();
    for verb in verbs {
        let Verb::MergePatch(Value::Object(patch)) = verb else {
            return object.whole();
        };
        for name in patch.keys() {
            // `stringData` is stored in `data`, and `Parts` would read a dot as a path.
            if name == "stringData" || name.contains('.') {
                return object.whole();
            }
            names.push(name.as_str());
        }
    }
    object.whole_parts(&Parts::of(names))
}

/// What `request` would do to `current`, and the object that would result.
pub(crate) fn foresee(
    catalog: &Catalog,
    history: &WriteHistory,
    current: Option<&Value>,
    request: &Request,
) -> (Forecast, Option<Value>) {
    let info = catalog.get(&request.target.kind);
    if let Verb::Delete(_) = request.verb {
        return foresee_delete(&info, current);
    }

    // An unforced apply can conflict over a field that it only spells differently. Look past the
    // conflict first, since an apply that changes nothing is not sent at all.
    let mut written = write::perform(&info, current, request);
    let mut conflict = None;
    if let Err(refusal) = &written
        && refusal.kind == RefusalKind::Ownership
        && let Some(forced) = with_force(request)
    {
        conflict = Some(refusal.clone());
        written = write::perform(&info, current, &forced);
    }
    let written = match written {
        Ok(written) => written,
        Err(refusal) => return (Forecast::Refused(refusal), current.cloned()),
    };

    let mut changes = diff::objects(&info, current, Some(&written.object));
    if changes.is_empty() {
        return (Forecast::Nothing, current.cloned());
    }

    let owners = current.map(Owners::of).unwrap_or_default();
    let is_own = |change: &Change| owners.owns(&request.manager, &change.field);
    if info.origin == Origin::Builtin {
        // Owning a field that is not there means that the server dropped its zero value.
        changes.retain(|change| !(adds_zero_value(change) && is_own(change)));
    }
    if let Some(record) = history.get(request) {
        changes.retain(|change| !record.no_ops.contains(change));
    }

    if changes.is_empty() {
        return (Forecast::Nothing, current.cloned());
    }
    if let Some(refusal) = conflict {
        return (Forecast::Refused(refusal), current.cloned());
    }

    let doubtful = changes.iter().any(is_own);
    let forecast = Forecast::Changes {
        changes,
        taken: written.taken,
        doubtful,
    };
    (forecast, Some(written.object))
}

fn foresee_delete(info: &KindInfo, current: Option<&Value>) -> (Forecast, Option<Value>) {
    let is_gone_or_going = match current {
        Some(object) => !object["metadata"]["deletionTimestamp"].is_null(),
        None => true,
    };
    if is_gone_or_going {
        return (Forecast::Nothing, current.cloned());
    }

    let forecast = Forecast::Changes {
        changes: diff::objects(info, current, None),
        taken: Vec::new(),
        doubtful: false,
    };
    (forecast, None)
}

/// None unless `request` is an apply.
fn with_force(request: &Request) -> Option<Request> {
    let mut forced = request.clone();
    let Verb::Apply { force, .. } = &mut forced.verb else {
        return None;
    };
    *force = true;
    Some(forced)
}

/// Whether `change` adds a whole field with a value that Go's `omitempty` leaves out.
fn adds_zero_value(change: &Change) -> bool {
    let Some(value) = &change.after else {
        return false;
    };
    let is_zero = *value == false || *value == 0 || *value == "";
    is_zero && change.before.is_none() && !change.partial
}
