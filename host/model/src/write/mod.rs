//! What the API server does to an object's content when it takes a write.

mod admitted;
mod builtin;
mod check;
mod custom;
mod defaults;
mod field_set;
pub(crate) mod fields;
mod immutable;
mod merge;
mod mutation;
mod normalize;
mod owners;
mod service;
mod shared;
mod takeover;
#[cfg(test)]
mod tests;
mod types;
mod unseen;

pub use admitted::Admitted;
pub use check::{check, check_loaded, check_with_placeholders};
use custom::Nulls;
pub use fields::{FieldPath, field_path};
pub use mutation::{Conflict, Mutation};
pub use normalize::{encode_string_data, normalized};
pub use owners::{MODULE_MANAGER_PREFIX, Owners};
use serde_json::{Value, json};
pub use service::{hide_allocated, value_that_stays};
pub use shared::{is_placeholder, leave_alone};
pub use takeover::{Inheritance, inherited, takeover};

use crate::diff::Change;
use crate::schema::KindInfo;
use crate::{Key, Refusal, RefusalKind, Request, Verb};

/// The annotation in which `kubectl apply` records what it was given.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The result of a write.
#[derive(Clone, Debug)]
pub struct Written {
    /// The object, with its generation and managedFields brought up to date.
    pub object: Value,
    /// The fields that it took from other managers, with their names.
    pub taken: Vec<(FieldPath, String)>,
    /// The fields that an apply no longer names, of those that its manager owned.
    pub released: Vec<FieldPath>,
    /// What it changes as it is spelled, where the model takes that for no change and may be wrong.
    pub unsure: Vec<Change>,
}

/// Carries out a create, apply or patch on `current`, which includes its managedFields.
///
/// Guards, validation, uids and resourceVersions are the caller's business. A null that an apply puts
/// or leaves where a CRD allows none stays in the result, for [`check`] to refuse.
pub fn perform(
    info: &KindInfo,
    current: Option<&Value>,
    request: &Request,
) -> Result<Written, Refusal> {
    let target = &request.target;
    if request.status && !info.status {
        return Err(
            RefusalKind::NotFound.because(format!("{} has no status subresource", target.kind))
        );
    }
    let root = info.schema.root();
    let mut owners = current.map(Owners::of).unwrap_or_default();
    let old = current.map_or_else(|| identity(target), without_managed_fields);

    let mut applied = None;
    let mut released = Vec::new();
    let mut new = old.clone();
    match (&request.verb, current) {
        (Verb::Create(_), Some(_)) => {
            return Err(RefusalKind::Conflict.because("it already exists"));
        }
        (Verb::Create(body), None) => new = body.clone(),
        (Verb::Apply { body, .. }, _) if current.is_some() || !request.status => {
            let body = confine(info, request, &identity(target), body.clone());
            let wanted = fields::named(info, &body);
            released = owners.released(request, &wanted);
            released.retain(|path| {
                fields::get(info, &old, path).is_some() && fields::get(info, &body, path).is_none()
            });
            new = merge::merge(root, new, &body);
            owners.prune(info, request, &wanted, &mut new);
            applied = Some(wanted);
        }
        (Verb::MergePatch(patch), Some(_)) => {
            // A patch, unlike an apply, may say who owns what.
            if patch["metadata"]["managedFields"][0].is_object() {
                owners = Owners::of(patch);
            }
            json_patch::merge(&mut new, &without_nulls_in_lists(patch, false))
        }
        (Verb::JsonPatch(patch), Some(_)) => {
            let invalid = |error: String| {
                RefusalKind::Invalid.because(format!("the JSON patch fails: {error}"))
            };
            let patch: json_patch::Patch =
                serde_json::from_value(patch.clone()).map_err(|e| invalid(e.to_string()))?;
            json_patch::patch(&mut new, &patch).map_err(|e| invalid(e.to_string()))?;
        }
        _ => return Err(RefusalKind::NotFound.because("it does not exist")),
    }
    if !new["metadata"].is_object() {
        return Err(RefusalKind::Invalid.because("the result has no metadata"));
    }
    for pointer in [
        "/apiVersion",
        "/kind",
        "/metadata/name",
        "/metadata/namespace",
    ] {
        if new.pointer(pointer) != old.pointer(pointer) {
            return Err(RefusalKind::Invalid.because(format!("{pointer} cannot be changed")));
        }
    }

    // An apply is held against the other managers as it is spelled, and a patch as it is stored.
    let new = confine(info, request, &old, new);
    let spelled = applied.as_ref().map(|_| fields::compare(info, &old, &new));
    let is_apply = applied.is_some();
    let unsure = match current {
        Some(_) => unseen::changes(info, request, &owners, &old, &new, spelled.as_ref()),
        None => Vec::new(),
    };
    let before = match current {
        Some(_) => normalized(info, old.clone()),
        None => old.clone(),
    };
    let mut new = if is_apply {
        normalize::defaulted(info, new)
    } else {
        normalized(info, new)
    };
    let taken = owners.record(
        request,
        applied,
        &spelled.unwrap_or_else(|| fields::compare(info, &before, &new)),
    )?;
    if target.kind.is("", "Service") && current.is_some() {
        service::prepare_update(&before, &mut new);
    }
    if let Some(generation) = next_generation(info, target, current.map(|_| &before), &new) {
        new["metadata"]["generation"] = generation.into();
    }
    // The server prunes an apply only as it stores it, so even a pruned field makes a new generation.
    if is_apply {
        normalize::prune(info, &mut new, Nulls::KeepInvalid);
    }
    // A file may lack defaults that a server would have set. Parts that the write left alone stay as given.
    for (name, value) in old.as_object().into_iter().flatten() {
        if before.get(name) == new.get(name) && new.get(name) != Some(value) {
            new[name] = value.clone();
        }
    }
    owners.store(&mut new);
    Ok(Written {
        object: new,
        taken,
        released,
        unsure,
    })
}

/// An object with nothing but what names it.
pub fn identity(key: &Key) -> Value {
    let mut value = json!({"apiVersion": key.kind.api_version, "kind": key.kind.name, "metadata": {"name": key.name}});
    if !key.namespace.is_empty() {
        value["metadata"]["namespace"] = json!(key.namespace);
    }
    value
}

/// A copy of `object` without what is half of it.
pub(crate) fn without_managed_fields(object: &Value) -> Value {
    let Some(fields) = object.as_object() else {
        return object.clone();
    };
    let copy = |(name, value): (&String, &Value)| match value {
        Value::Object(metadata) if name == "metadata" => {
            let kept = metadata.iter().filter(|(name, _)| *name != "managedFields");
            let kept = kept.map(|(name, value)| (name.clone(), value.clone()));
            (name.clone(), kept.collect())
        }
        _ => (name.clone(), value.clone()),
    };
    fields.iter().map(copy).collect()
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

fn remove(value: &mut Value, name: &str) {
    if let Some(map) = value.as_object_mut() {
        map.remove(name);
    }
}

fn copy_field(from: &Value, to: &mut Value, name: &str) {
    match from.get(name) {
        Some(value) => to[name] = value.clone(),
        None => remove(to, name),
    }
}

/// `new`, with the parts that this request cannot write taken from `old`.
fn confine(info: &KindInfo, request: &Request, old: &Value, mut new: Value) -> Value {
    if request.status {
        let mut result = old.clone();
        copy_field(&new, &mut result, "status");
        return result;
    }
    if info.status {
        copy_field(old, &mut new, "status");
    }
    for name in fields::SERVER_METADATA {
        copy_field(&old["metadata"], &mut new["metadata"], name);
    }
    new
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
