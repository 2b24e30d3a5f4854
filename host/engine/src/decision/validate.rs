//! Checks a plan whole, before its first action (rule 2).

use serde_json::Value;
use trimtab_model::{Key, Object, Verb, names, write};

use super::{View, bind, random};
use crate::{Action, Operation, Permission};

pub(super) fn plan(actions: &mut [Action], view: &mut View) -> Result<(), String> {
    let limit = view.module.limits.actions;
    if actions.len() > limit {
        return Err(format!(
            "it has {} actions, and the limit is {limit} (spec.limits.actions)",
            actions.len()
        ));
    }
    for index in 0..actions.len() {
        let checked = action(&mut actions[index], view)
            .and_then(|()| bind::check(actions, index, &view.catalog))
            .and_then(|()| {
                let current =
                    (!actions[index].random.is_empty()).then(|| view.read(&actions[index].target));
                random::check(&mut actions[index], current.flatten().as_ref())
            });
        checked.map_err(|cause| format!("action {index} ({}): {cause}", actions[index]))?;
    }
    Ok(())
}

/// Checks one action, and completes its target and body.
pub(super) fn action(action: &mut Action, view: &mut View) -> Result<(), String> {
    action.target = view.place(&action.target)?;
    let Action {
        target,
        operation,
        guard,
        ..
    } = action;
    if !names::is_path_segment(&target.name)
        || !(target.namespace.is_empty() || names::is_dns_label(&target.namespace))
    {
        return Err("its name or namespace is not valid".into());
    }
    if guard.absent && (guard.uid.is_some() || guard.resource_version.is_some()) {
        return Err("the precondition `absent` excludes a uid and a resourceVersion".into());
    }
    if !view.module.manifest.may_read(target) {
        return Err("the object is outside the module's manifest".into());
    }
    let Operation::Write { verb, status } = operation else {
        return Ok(());
    };
    let (permission, current) = (Permission::needed_for(verb, *status), view.read(target));
    if !view
        .module
        .manifest
        .may_write(permission, target, current.as_ref())
    {
        return Err(format!(
            "the verb `{}` on this object is outside the module's manifest",
            permission.name()
        ));
    }
    if verb
        .body()
        .is_some_and(|body| Object::depth(body) > Object::MAX_DEPTH)
    {
        return Err(format!(
            "the body is nested more than {} deep",
            Object::MAX_DEPTH
        ));
    }
    match verb {
        Verb::Create(body) | Verb::Apply { body, .. } => {
            strip_identity(body, target)?;
            let Value::Object(mut identity) = write::identity(target) else {
                unreachable!("an identity is a map")
            };
            for (name, value) in identity
                .remove("metadata")
                .iter()
                .filter_map(Value::as_object)
                .flatten()
            {
                body["metadata"][name] = value.clone();
            }
            identity
                .into_iter()
                .for_each(|(name, value)| body[name] = value);
            Ok(())
        }
        Verb::MergePatch(body) => strip_identity(body, target),
        Verb::JsonPatch(Value::Array(operations)) => {
            operations.iter().try_for_each(patch_operation)
        }
        Verb::JsonPatch(_) => Err("a JSON patch must be a list".into()),
        Verb::Delete(_) | Verb::Get => Ok(()),
    }
}

fn patch_operation(operation: &Value) -> Result<(), String> {
    match (operation["op"].as_str(), operation["path"].as_str()) {
        (Some("test"), Some(_)) => Ok(()),
        (_, Some("" | "/metadata" | "/metadata/uid" | "/metadata/resourceVersion")) => {
            Err("a JSON patch may not replace what the host's guards rest on".into())
        }
        (_, Some(path))
            if path.matches('/').count() + Object::depth(&operation["value"]) > Object::MAX_DEPTH =>
        {
            Err(format!("the result would be nested more than {} deep", Object::MAX_DEPTH))
        }
        (Some("add" | "remove" | "replace"), Some(_)) => Ok(()),
        _ => Err("each operation of a JSON patch needs a `path` and an `op` of add, remove, replace or test"
            .into()),
    }
}

/// Refuses a body that names another object, and removes what only the host and the server set.
/// A body that is an edited copy of what was read is fine.
fn strip_identity(body: &mut Value, target: &Key) -> Result<(), String> {
    if !body.is_object() || !body.get("metadata").is_none_or(Value::is_object) {
        return Err("the body and its metadata must be JSON objects".into());
    }
    let identity = write::identity(target);
    for pointer in [
        "/apiVersion",
        "/kind",
        "/metadata/name",
        "/metadata/namespace",
    ] {
        if body
            .pointer(pointer)
            .zip(identity.pointer(pointer))
            .is_some_and(|(given, own)| given != own)
        {
            return Err(format!("{pointer} in the body differs from the target"));
        }
    }
    if let Some(meta) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        for name in [
            "namespace",
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "managedFields",
        ] {
            meta.remove(name);
        }
    }
    Ok(())
}
