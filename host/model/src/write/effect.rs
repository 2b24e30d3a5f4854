//! What one create, apply or patch does to an object.

use serde_json::{Map, Value};

use super::custom::Nulls;
use super::fields::{self, Comparison, FieldPath, FieldSet};
use super::normalize::{self, normalized};
use super::owners::Owners;
use super::{confine, identity, merge, service, unseen};
use crate::diff::{self, Change};
use crate::schema::{KindInfo, Origin};
use crate::{Key, Refusal, RefusalKind, Request, Verb};

/// An object as a write meets it, or some of its top-level fields.
#[derive(Clone, Debug)]
pub struct Stored {
    /// All but its managedFields.
    pub value: Value,
    /// Its managedFields.
    pub owners: Owners,
}

impl Stored {
    /// Takes the managedFields out of `whole`.
    pub fn of(mut whole: Value) -> Self {
        let owners = Owners::of(&whole);
        if let Some(metadata) = whole.get_mut("metadata") {
            super::remove(metadata, "managedFields");
        }
        Self {
            value: whole,
            owners,
        }
    }

    /// The object with its managedFields.
    pub fn into_whole(mut self) -> Value {
        self.owners.store(&mut self.value);
        self.value
    }
}

/// The result of a write.
///
/// Guards, validation, uids and resourceVersions are the caller's business. A null that an apply puts
/// or leaves where a CRD allows none stays in the result, for [`check`](super::check) to refuse.
#[derive(Clone, Debug)]
pub struct Effect {
    /// The object, with its generation and managedFields brought up to date.
    pub after: Stored,
    /// The fields that it took from other managers, with their names.
    pub taken: Vec<(FieldPath, String)>,
    /// The fields that an apply no longer names, of those that its manager owned.
    pub released: Vec<FieldPath>,
    /// What it changes as it is spelled, where the model takes that for no change and may be wrong.
    pub unsure: Vec<Change>,
    /// The top-level fields that differ, each as it was, normalized. None unless `after` has them normalized too.
    replaced: Option<Vec<(String, Option<Value>)>>,
}

/// The result of a write before the server defaults or respells it.
struct Spelled {
    value: Value,
    /// The fields that an apply names.
    applied: Option<FieldSet>,
    released: Vec<FieldPath>,
}

impl Effect {
    /// Carries out `request` on `current`.
    pub fn of(
        info: &KindInfo,
        current: Option<&Stored>,
        request: &Request,
    ) -> Result<Self, Refusal> {
        let target = &request.target;
        if request.status && !info.status {
            let cause = format!("{} has no status subresource", target.kind);
            return Err(RefusalKind::NotFound.because(cause));
        }
        let mut owners = owners_before(current, request);
        let old = match current {
            Some(current) => &current.value,
            None => &identity(target),
        };
        let exists = current.is_some();
        let Spelled {
            value: new,
            applied,
            released,
        } = spell(info, request, old, exists, &owners)?;

        // This is every write of a cluster at rest, and it needs no normalizing.
        if exists && new == *old {
            return Ok(Self {
                taken: owners.record(request, applied, &Comparison::default())?,
                after: Stored { value: new, owners },
                released,
                unsure: Vec::new(),
                replaced: Some(Vec::new()),
            });
        }

        // An apply is held against the other managers as it is spelled, and a patch as it is stored.
        let is_apply = applied.is_some();
        let as_spelled = is_apply.then(|| fields::compare(info, old, &new));
        let mut unsure = Vec::new();
        let mut before = old.clone();
        if exists {
            unsure = unseen::changes(info, request, &owners, old, &new, as_spelled.as_ref());
            before = normalized(info, before);
        } else if info.origin == Origin::Builtin {
            normalize::spell_absent_rules(&mut before);
        }
        let mut new = if is_apply {
            normalize::defaulted(info, new)
        } else {
            normalized(info, new)
        };
        let compared = as_spelled.unwrap_or_else(|| fields::compare(info, &before, &new));
        let taken = owners.record(request, applied, &compared)?;

        let is_service = target.kind.is("", "Service");
        if is_service && exists {
            service::prepare_update(&before, &mut new);
        }
        if let Some(generation) = next_generation(info, target, exists.then_some(&before), &new) {
            new["metadata"]["generation"] = generation.into();
        }
        // The server prunes an apply only as it stores it, so even a pruned field makes a new generation.
        if is_apply {
            normalize::prune(info, &mut new, Nulls::KeepInvalid);
        }

        let is_normalized = exists && !is_service && !holds_null(&new);
        let replaced = keep_as_given(old, before, &mut new);
        Ok(Self {
            after: Stored { value: new, owners },
            taken,
            released,
            unsure,
            replaced: is_normalized.then_some(replaced),
        })
    }

    /// As [`diff::objects`] from `current`, on which it was carried out, to its result.
    pub fn changes(&self, info: &KindInfo, current: Option<&Stored>) -> Vec<Change> {
        let after = &self.after.value;
        match &self.replaced {
            Some(replaced) => diff::top_level_fields(info, replaced, after),
            None => diff::objects(info, current.map(|own| &own.value), Some(after)),
        }
    }
}

/// What the server stores of `new`, which admission has changed. `old` is the stored object, if there is one.
pub fn after_admission(info: &KindInfo, key: &Key, old: Option<&Value>, new: Value) -> Value {
    let mut new = normalized(info, new);
    let old = old.map(|old| normalized(info, old.clone()));
    if let Some(generation) = next_generation(info, key, old.as_ref(), &new) {
        new["metadata"]["generation"] = generation.into();
    }
    new
}

/// A patch, unlike an apply, may say who owns what.
fn owners_before(current: Option<&Stored>, request: &Request) -> Owners {
    match (&request.verb, current) {
        (Verb::MergePatch(patch), _) if patch["metadata"]["managedFields"][0].is_object() => {
            Owners::of(patch)
        }
        (_, Some(current)) => current.owners.clone(),
        (_, None) => Owners::default(),
    }
}

/// If the target does not exist, `old` is its identity.
fn spell(
    info: &KindInfo,
    request: &Request,
    old: &Value,
    exists: bool,
    owners: &Owners,
) -> Result<Spelled, Refusal> {
    let mut applied = None;
    let mut released = Vec::new();
    let mut new = old.clone();
    match &request.verb {
        Verb::Create(_) if exists => return Err(RefusalKind::Conflict.because("it already exists")),
        Verb::Create(body) => new = body.clone(),
        Verb::Apply { body, .. } if exists || !request.status => {
            let body = confine(info, request, &identity(&request.target), body.clone());
            let wanted = fields::named(info, &body);
            released = owners.released(request, &wanted);
            released.retain(|path| {
                fields::get(info, old, path).is_some() && fields::get(info, &body, path).is_none()
            });
            new = merge::merge(info.schema.root(), new, &body);
            owners.prune(info, request, &wanted, &mut new);
            applied = Some(wanted);
        }
        Verb::MergePatch(patch) if exists => {
            json_patch::merge(&mut new, &without_nulls_in_lists(patch, false));
        }
        Verb::JsonPatch(patch) if exists => apply_json_patch(&mut new, patch)?,
        _ => return Err(RefusalKind::NotFound.because("it does not exist")),
    }

    check_identity(old, &new)?;
    Ok(Spelled {
        value: confine(info, request, old, new),
        applied,
        released,
    })
}

fn apply_json_patch(object: &mut Value, patch: &Value) -> Result<(), Refusal> {
    let invalid =
        |error: String| RefusalKind::Invalid.because(format!("the JSON patch fails: {error}"));
    let patch: json_patch::Patch =
        serde_json::from_value(patch.clone()).map_err(|error| invalid(error.to_string()))?;
    json_patch::patch(object, &patch).map_err(|error| invalid(error.to_string()))
}

fn check_identity(old: &Value, new: &Value) -> Result<(), Refusal> {
    if !new["metadata"].is_object() {
        return Err(RefusalKind::Invalid.because("the result has no metadata"));
    }
    let (old_metadata, new_metadata) = (&old["metadata"], &new["metadata"]);
    for (parent, old, new, name) in [
        ("", old, new, "apiVersion"),
        ("", old, new, "kind"),
        ("/metadata", old_metadata, new_metadata, "name"),
        ("/metadata", old_metadata, new_metadata, "namespace"),
    ] {
        if new.get(name) != old.get(name) {
            return Err(RefusalKind::Invalid.because(format!("{parent}/{name} cannot be changed")));
        }
    }
    Ok(())
}

/// A file may lack defaults that a server would have set. So the top-level fields of `new` that the write left
/// alone become as they were `given`. This returns the others, as they were `before`, which is `given` normalized.
fn keep_as_given(given: &Value, before: Value, new: &mut Value) -> Vec<(String, Option<Value>)> {
    let before = match before {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    let mut replaced = Vec::new();
    for name in new.as_object().into_iter().flat_map(Map::keys) {
        if !before.contains_key(name) {
            replaced.push((name.clone(), None));
        }
    }
    for (name, value) in before {
        if new.get(&name) != Some(&value) {
            replaced.push((name, Some(value)));
        }
    }
    replaced.sort_by(|a, b| a.0.cmp(&b.0));

    for (name, value) in given.as_object().into_iter().flatten() {
        let is_left_alone = replaced.iter().all(|(own, _)| own != name);
        if is_left_alone && new.get(name) != Some(value) {
            new[name] = value.clone();
        }
    }
    replaced
}

fn holds_null(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().any(holds_null),
        Value::Array(items) => items.iter().any(holds_null),
        other => other.is_null(),
    }
}

/// Unlike RFC 7386, the server drops the null fields of the maps in a patch's lists.
fn without_nulls_in_lists(value: &Value, in_list: bool) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|item| without_nulls_in_lists(item, true))
            .collect(),
        Value::Object(map) => {
            let kept = map
                .iter()
                .filter(|(_, inner)| !(in_list && inner.is_null()));
            kept.map(|(name, inner)| (name.clone(), without_nulls_in_lists(inner, in_list)))
                .collect()
        }
        other => other.clone(),
    }
}

fn next_generation(info: &KindInfo, key: &Key, old: Option<&Value>, new: &Value) -> Option<i64> {
    let Some(old) = old else {
        return info.has_generation(&key.kind).then_some(1);
    };
    let counts = |name: &&String| *name != "metadata" && !(info.status && *name == "status");
    let names = [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys());
    let changed = names.filter(counts).any(|name| old.get(name) != new.get(name))
        // A Deployment's annotations are copied to its ReplicaSets, so they count as its spec.
        || (key.kind.is("apps", "Deployment") && old["metadata"]["annotations"] != new["metadata"]["annotations"]);
    Some(
        old["metadata"]["generation"]
            .as_i64()?
            .saturating_add(changed.into()),
    )
}
