//! Foresees what a write would change, so that one that changes nothing is not sent (rule 4).

use std::sync::Arc;

use serde_json::Value;
use trimtab_model::diff::{self, Change};
use trimtab_model::schema::{Catalog, KindInfo, Origin};
use trimtab_model::write::{self, Effect, FieldPath, Owners, Stored};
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
        /// The target as the write meets it, with the top-level fields that the plan's writes bear on.
        before: Option<Arc<Stored>>,
        /// The same fields afterwards. None after a delete.
        after: Option<Arc<Stored>>,
    },
    /// The server would refuse it, or the host will.
    Refused(Refusal),
}

/// The model sees no change in a write, and only the server can tell whether that is right.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NeedsDryRun;

impl Forecast {
    /// The managedFields that must be set before the write.
    pub(crate) fn takeover(&self) -> Option<&Value> {
        match self {
            Self::Changes { takeover, .. } => takeover.as_ref(),
            _ => None,
        }
    }
}

/// The top-level fields that foreseeing these writes needs, since parsing the rest is slow. None is all of them.
///
/// A merge patch bears only on those that it names.
pub(crate) fn relevant_parts(verbs: &[&Verb]) -> Option<Parts> {
    let mut names = Vec::new();
    for verb in verbs {
        let Verb::MergePatch(Value::Object(patch)) = verb else {
            return None;
        };
        for name in patch.keys() {
            // `stringData` is stored in `data`, and `Parts` would read a dot as a path.
            if name == "stringData" || name.contains('.') {
                return None;
            }
            names.push(name.as_str());
        }
    }
    Some(Parts::of(names))
}

/// Parses these `parts` of `object`, or all of it.
pub(crate) fn parse(object: &Object, parts: Option<&Parts>) -> Arc<Stored> {
    let whole = match parts {
        Some(parts) => object.whole_parts(parts),
        None => object.whole(),
    };
    Arc::new(Stored::of(whole))
}

/// What `request`, which is that of `action`, would do to `current`.
pub(crate) fn foresee(
    catalog: &Catalog,
    history: &WriteHistory,
    current: Option<&Arc<Stored>>,
    action: &Action,
    request: &Request,
) -> Result<Forecast, NeedsDryRun> {
    let info = catalog.get(&request.target.kind);
    let mut before = current.cloned();
    if let Verb::Delete(_) = request.verb {
        return Ok(foresee_delete(&info, before));
    }

    let inheritance = action.inheritance.as_ref();
    let takeover = current.and_then(|object| write::takeover(&info, object, request, inheritance));
    if let (Some(object), Some(managed_fields)) = (&mut before, &takeover) {
        Arc::make_mut(object).owners = Owners::of_list(managed_fields);
    }
    let target = before.as_deref();
    let (effect, conflict) = match effect_past_conflict(&info, target, request) {
        Ok(result) => result,
        Err(refusal) => return Ok(Forecast::Refused(refusal)),
    };
    if let Some(cause) = write::value_that_stays(&effect) {
        return Ok(Forecast::Refused(RefusalKind::Conflict.because(cause)));
    }

    let (mut changes, doubtful) = visible_changes(&info, history, target, request, &effect);
    // Take over the named fields now, though no value changes. Otherwise a field
    // that the module later drops would stay, under its earlier manager.
    if changes.is_empty() && takeover.is_some() && inheritance.is_some_and(|own| own.named) {
        changes.push(change_of_share(request));
    }
    if changes.is_empty() && !effect.unsure.is_empty() {
        let record = history.get(request);
        let verdict = record.and_then(|record| record.verdict(&body_digest(request)));
        if verdict.ok_or(NeedsDryRun)? {
            changes.clone_from(&effect.unsure);
        }
    }
    if changes.is_empty() {
        return Ok(Forecast::Nothing);
    }
    if let Some(refusal) = conflict {
        return Ok(Forecast::Refused(refusal));
    }

    let warnings = wiped_by_placeholders(&info, target, request, &effect);
    if let Some(first) = warnings.first()
        && matches!(action.role, Role::Child { .. })
    {
        let cause = format!("{first}; name that path in the child's leaveAlone");
        return Ok(Forecast::Refused(RefusalKind::Conflict.because(cause)));
    }

    Ok(Forecast::Changes {
        changes,
        taken: effect.taken,
        // A dry run could not see the takeover.
        doubtful: doubtful && takeover.is_none(),
        takeover,
        warnings,
        before,
        after: Some(Arc::new(effect.after)),
    })
}

/// An unforced apply can conflict over a field that it only spells differently, and an apply that
/// changes nothing is not sent at all. So this gives the result as if it were forced, beside the conflict.
fn effect_past_conflict(
    info: &KindInfo,
    current: Option<&Stored>,
    request: &Request,
) -> Result<(Effect, Option<Refusal>), Refusal> {
    let refusal = match Effect::of(info, current, request) {
        Ok(effect) => return Ok((effect, None)),
        Err(refusal) => refusal,
    };
    match with_force(request) {
        Some(forced) if refusal.kind == RefusalKind::Ownership => {
            Ok((Effect::of(info, current, &forced)?, Some(refusal)))
        }
        _ => Err(refusal),
    }
}

/// The changes that the model sees and the server is not known to undo, and whether they are doubtful.
fn visible_changes(
    info: &KindInfo,
    history: &WriteHistory,
    current: Option<&Stored>,
    request: &Request,
    effect: &Effect,
) -> (Vec<Change>, bool) {
    let mut changes = effect.changes(info, current);
    let Some(current) = current else {
        return (changes, false);
    };
    changes.extend(ownership_changes(info, &current.value, request, effect));
    if changes.is_empty() {
        return (changes, false);
    }

    let is_own = |change: &Change| current.owners.owns(&request.manager, &change.field);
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
    effect: &Effect,
) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    for field in &effect.released {
        let is_inside_last = changes
            .last()
            .is_some_and(|last| field.starts_with(&last.field));
        if !is_inside_last
            && let Some(change) = diff::at(info, current, &effect.after.value, field)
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
    current: Option<&Stored>,
    request: &Request,
    effect: &Effect,
) -> Vec<String> {
    let (Some(current), Verb::Apply { body, .. }) = (current, &request.verb) else {
        return Vec::new();
    };
    let current = &current.value;

    let mut sentences = Vec::new();
    for (field, manager) in &effect.taken {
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

fn foresee_delete(info: &KindInfo, before: Option<Arc<Stored>>) -> Forecast {
    let object = before.as_ref().map(|own| &own.value);
    if object.is_none_or(|own| !own["metadata"]["deletionTimestamp"].is_null()) {
        return Forecast::Nothing;
    }
    Forecast::Changes {
        changes: diff::objects(info, object, None),
        taken: Vec::new(),
        doubtful: false,
        takeover: None,
        warnings: Vec::new(),
        before,
        after: None,
    }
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
