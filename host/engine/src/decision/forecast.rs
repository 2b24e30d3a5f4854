//! Foresees what a write would change, so that one that changes nothing is not sent (rule 4).

use serde_json::Value;
use trimtab_model::diff::{self, Change};
use trimtab_model::schema::{Catalog, KindInfo, Origin};
use trimtab_model::write::{self, FieldPath, Owners, Written};
use trimtab_model::{Object, Parts, Refusal, RefusalKind, Request, Verb};

use super::history::{WriteHistory, body_digest};
use crate::plan::{Action, Role};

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
        /// The managedFields to set first, so that an apply also removes what it would leave behind.
        takeover: Option<Value>,
        /// What a person should know of the write, although it goes ahead.
        warnings: Vec<String>,
    },
    /// The server would refuse it, or the host will.
    Refused(Refusal),
}

/// A forecast, and what follows from it.
#[derive(Clone)]
pub(crate) struct Foreseen {
    pub forecast: Forecast,
    /// The target afterwards, or none if it is gone.
    pub after: Option<Value>,
    /// Whether [`Forecast::Nothing`] is only the model's guess, which a dry run should confirm.
    pub is_unsure: bool,
}

impl Foreseen {
    fn new(forecast: Forecast, after: Option<Value>) -> Self {
        Self {
            forecast,
            after,
            is_unsure: false,
        }
    }
}

impl Forecast {
    fn of_changes(changes: Vec<Change>) -> Self {
        Self::Changes {
            changes,
            taken: Vec::new(),
            doubtful: false,
            takeover: None,
            warnings: Vec::new(),
        }
    }

    /// The managedFields that must be set before the write.
    pub(crate) fn takeover(&self) -> Option<&Value> {
        match self {
            Self::Changes { takeover, .. } => takeover.as_ref(),
            _ => None,
        }
    }
}

/// `current`, once it has the managedFields of a takeover.
pub(crate) fn taken_over(current: &Value, managed_fields: &Value) -> Value {
    let mut object = current.clone();
    object["metadata"]["managedFields"] = managed_fields.clone();
    object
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

/// What `request`, which is that of `action`, would do to `current`.
pub(crate) fn foresee(
    catalog: &Catalog,
    history: &WriteHistory,
    current: Option<&Value>,
    action: &Action,
    request: &Request,
) -> Foreseen {
    let info = catalog.get(&request.target.kind);
    let unchanged = |forecast| Foreseen::new(forecast, current.cloned());
    if let Verb::Delete(_) = request.verb {
        return foresee_delete(&info, current);
    }

    let inheritance = action.inheritance.as_ref();
    let takeover = current.and_then(|object| write::takeover(&info, object, request, inheritance));
    let prepared = current
        .zip(takeover.as_ref())
        .map(|(object, managed_fields)| taken_over(object, managed_fields));
    let target = prepared.as_ref().or(current);
    let (written, conflict) = match perform_past_conflict(&info, target, request) {
        Ok(result) => result,
        Err(refusal) => return unchanged(Forecast::Refused(refusal)),
    };
    if let Some(cause) = write::value_that_stays(&written) {
        return unchanged(Forecast::Refused(RefusalKind::Conflict.because(cause)));
    }

    let (mut changes, doubtful) = visible_changes(&info, history, target, request, &written);
    // Take over the named fields now, though no value changes. Otherwise a field
    // that the module later drops would stay, under its earlier manager.
    if changes.is_empty() && takeover.is_some() && inheritance.is_some_and(|own| own.named) {
        changes.push(change_of_share(request));
    }
    if changes.is_empty() && !written.unsure.is_empty() {
        let record = history.get(request);
        match record.and_then(|record| record.verdict(&body_digest(request))) {
            Some(true) => changes.clone_from(&written.unsure),
            Some(false) => {}
            None => {
                return Foreseen {
                    is_unsure: true,
                    ..unchanged(Forecast::Nothing)
                };
            }
        }
    }
    if changes.is_empty() {
        return unchanged(Forecast::Nothing);
    }
    if let Some(refusal) = conflict {
        return unchanged(Forecast::Refused(refusal));
    }

    let warnings = wiped_by_placeholders(&info, target, request, &written);
    if let Some(first) = warnings.first()
        && matches!(action.role, Role::Child { .. })
    {
        let cause = format!("{first}; name that path in the child's leaveAlone");
        return unchanged(Forecast::Refused(RefusalKind::Conflict.because(cause)));
    }

    let forecast = Forecast::Changes {
        changes,
        taken: written.taken,
        // A dry run could not see the takeover.
        doubtful: doubtful && takeover.is_none(),
        takeover,
        warnings,
    };
    Foreseen::new(forecast, Some(written.object))
}

/// An unforced apply can conflict over a field that it only spells differently, and an apply that
/// changes nothing is not sent at all. So this gives the result as if it were forced, beside the conflict.
fn perform_past_conflict(
    info: &KindInfo,
    current: Option<&Value>,
    request: &Request,
) -> Result<(Written, Option<Refusal>), Refusal> {
    let refusal = match write::perform(info, current, request) {
        Ok(written) => return Ok((written, None)),
        Err(refusal) => refusal,
    };
    match with_force(request) {
        Some(forced) if refusal.kind == RefusalKind::Ownership => {
            Ok((write::perform(info, current, &forced)?, Some(refusal)))
        }
        _ => Err(refusal),
    }
}

/// The changes that the model sees and the server is not known to undo, and whether they are doubtful.
fn visible_changes(
    info: &KindInfo,
    history: &WriteHistory,
    current: Option<&Value>,
    request: &Request,
    written: &Written,
) -> (Vec<Change>, bool) {
    let mut changes = diff::objects(info, current, Some(&written.object));
    let Some(current) = current else {
        return (changes, false);
    };
    changes.extend(ownership_changes(info, current, request, written));
    if changes.is_empty() {
        return (changes, false);
    }

    let owners = Owners::of(current);
    let is_own = |change: &Change| owners.owns(&request.manager, &change.field);
    if info.origin == Origin::Builtin {
        // Owning a field that is not there means that the server dropped its zero value.
        changes.retain(|change| !(adds_zero_value(change) && is_own(change)));
    }
    if let Some(record) = history.get(request) {
        changes.retain(|change| !record.no_ops.contains(change));
    }

    let doubtful = changes.iter().any(is_own);
    (changes, doubtful)
}

/// The fields whose values stay, and whose owners change.
///
/// A module that went on owning a field which it no longer names would keep the other owner from removing it.
fn ownership_changes(
    info: &KindInfo,
    current: &Value,
    request: &Request,
    written: &Written,
) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    for field in &written.released {
        let is_inside_last = changes
            .last()
            .is_some_and(|last| field.starts_with(&last.field));
        if !is_inside_last
            && let Some(change) = diff::at(info, current, &written.object, field)
            && change.is_release()
        {
            changes.push(change);
        }
    }

    // Only the host's own patches can name managedFields.
    if let Verb::MergePatch(patch) = &request.verb
        && patch["metadata"].get("managedFields").is_some()
    {
        changes.push(change_of_share(request));
    }
    changes
}

fn change_of_share(request: &Request) -> Change {
    Change {
        pointer: "/metadata/managedFields".into(),
        path: "metadata.managedFields".into(),
        field: write::field_path(&["metadata", "managedFields"]),
        after: Some(format!("the share of {} changes", request.manager).into()),
        ..Change::default()
    }
}

/// Describes each field in which an empty value of the apply would replace what a controller has written.
fn wiped_by_placeholders(
    info: &KindInfo,
    current: Option<&Value>,
    request: &Request,
    written: &Written,
) -> Vec<String> {
    let (Some(current), Verb::Apply { body, .. }) = (current, &request.verb) else {
        return Vec::new();
    };

    let mut sentences = Vec::new();
    for (field, manager) in &written.taken {
        // An edit by hand is drift, which the module is there to repair.
        let is_person = manager.starts_with("kubectl");
        if !is_person
            && write::is_placeholder(info, body, field)
            && !write::is_placeholder(info, current, field)
            && let Some(change) = diff::at(info, current, body, field)
            && change.before.is_some()
        {
            let path = change.path;
            sentences.push(format!(
                "its empty {path} wipes what {manager} has written there"
            ));
        }
    }
    sentences
}

fn foresee_delete(info: &KindInfo, current: Option<&Value>) -> Foreseen {
    let is_gone_or_going = match current {
        Some(object) => !object["metadata"]["deletionTimestamp"].is_null(),
        None => true,
    };
    if is_gone_or_going {
        return Foreseen::new(Forecast::Nothing, current.cloned());
    }
    let changes = diff::objects(info, current, None);
    Foreseen::new(Forecast::of_changes(changes), None)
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
