//! Checks a plan whole, before its first action (rule 2).

use serde_json::Value;
use trimtab_model::{Key, Object, Verb, names, write};

use super::view::View;
use super::{bind, confinement, random};
use crate::manifest::Permission;
use crate::plan::{Action, Operation, PolicyViolation};

/// The fields of a body that must agree with the action's target.
const IDENTITY: [&str; 4] = [
    "/apiVersion",
    "/kind",
    "/metadata/name",
    "/metadata/namespace",
];
/// The metadata that only the host and the server set.
const RESERVED_METADATA: [&str; 6] = [
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
];

/// Checks and completes every action.
pub(super) fn plan(actions: &mut [Action], view: &mut View) -> Result<(), String> {
    let limit = view.module.limits.actions;
    if actions.len() > limit {
        return Err(format!(
            "it has {} actions, and the limit is {limit} (spec.limits.actions)",
            actions.len()
        ));
    }

    for index in 0..actions.len() {
        let (earlier, rest) = actions.split_at_mut(index);
        let action = &mut rest[0];
        if let Err(cause) = action_in_plan(action, earlier, view) {
            return Err(format!("action {index} ({action}): {cause}"));
        }
    }
    Ok(())
}

pub(super) fn violations(violations: &[PolicyViolation], view: &View) -> Result<(), String> {
    if !violations.is_empty() && !view.module.manifest.reports_violations {
        return Err("it has violations, and the manifest does not say that it reports any".into());
    }
    let limit = view.module.limits.actions;
    if violations.len() > limit {
        return Err(format!(
            "it has {} violations, and the limit is {limit} (spec.limits.actions)",
            violations.len()
        ));
    }
    for PolicyViolation { rule, severity, .. } in violations {
        if let Some(severity) = severity.as_deref()
            && !PolicyViolation::SEVERITIES.contains(&severity)
        {
            let known = PolicyViolation::SEVERITIES.join(", ");
            return Err(format!("the severity `{severity}` is none of {known}"));
        }
        if rule.is_empty() || !names::is_label_value(rule) {
            return Err(format!(
                "the rule's name `{rule}` must be 1 to 63 letters, digits, `-`, `_` and `.`"
            ));
        }
    }
    Ok(())
}

fn action_in_plan(next: &mut Action, earlier: &[Action], view: &mut View) -> Result<(), String> {
    action(next, view)?;
    bind::check(next, earlier, &view.catalog)?;
    if !next.random.is_empty() {
        let target_exists = view.read(&next.target).is_some();
        random::check(next, target_exists)?;
    }
    Ok(())
}

/// Checks one action apart from its bindings, and completes its target and body.
pub(super) fn action(action: &mut Action, view: &mut View) -> Result<(), String> {
    action.target = view.resolve_namespace(&action.target)?;
    let target = &action.target;
    let has_valid_namespace = target.namespace.is_empty() || names::is_dns_label(&target.namespace);
    if !names::is_path_segment(&target.name) || !has_valid_namespace {
        return Err("its name or namespace is not valid".into());
    }

    let guard = &action.guard;
    if guard.absent && (guard.uid.is_some() || guard.resource_version.is_some()) {
        return Err("the precondition `absent` excludes a uid and a resourceVersion".into());
    }
    if !view.module.manifest.may_read(target) {
        return Err("the object is outside the module's manifest".into());
    }

    let Operation::Write { verb, status } = &mut action.operation else {
        return Ok(());
    };
    let permission = Permission::needed_for(verb, *status);
    let current = view.read(target);
    let mut sufficient = vec![permission];
    // The reconciled object's uid guards a write to it, so an apply there can never create anything.
    if permission == Permission::Apply && target == view.object.key() && !guard.absent {
        sufficient.push(Permission::Patch);
    }
    let manifest = &view.module.manifest;
    let may = |permission: &Permission| manifest.may_write(*permission, target, current.as_ref());
    if !sufficient.iter().any(may) {
        return Err(format!(
            "the verb `{}` on this object is outside the module's manifest",
            permission.name()
        ));
    }

    check_body(verb, target)?;
    random::keep_mark(verb, current.as_ref());
    confinement::check(action, &sufficient, current.as_ref(), view)?;
    if view.module.manifest.unserved.contains(&action.target.kind) {
        action.blocked = Some(format!("the server has no kind {}", action.target.kind));
    }
    if current.is_some() {
        keep_admitted(action, view);
    }
    leave_alone(action, current.as_ref(), view)
}

/// Rewrites the body of an apply so that it keeps what admission has made of it at creation.
fn keep_admitted(action: &mut Action, view: &View) {
    let admitted = view.history.admitted(&action.target, &view.module);
    if let Operation::Write {
        verb: Verb::Apply { body, .. },
        status: false,
    } = &mut action.operation
    {
        for field in admitted {
            field.put_into(&view.catalog.get(&action.target.kind), body);
        }
    }
}

/// Rewrites the body of an apply so that it changes nothing at the paths that it leaves alone.
fn leave_alone(action: &mut Action, current: Option<&Object>, view: &View) -> Result<(), String> {
    if action.leave_alone.is_empty() {
        return Ok(());
    }
    let Operation::Write {
        verb: Verb::Apply { body, .. },
        ..
    } = &mut action.operation
    else {
        return Err("only an apply can leave paths alone".into());
    };
    let Some(current) = current else {
        return Ok(());
    };

    if action.target.kind.is("", "Secret") {
        write::encode_string_data(body);
        for pointer in &mut action.leave_alone {
            if pointer
                .first()
                .is_some_and(|top| top.encoded() == "stringData")
            {
                pointer.pop_front();
                pointer.push_front("data");
            }
        }
    }

    let info = view.catalog.get(&action.target.kind);
    let manager = view.module.manager();
    let has_copied =
        write::leave_alone(&info, body, &current.whole(), &manager, &action.leave_alone);
    if has_copied && !action.guard.absent {
        let version = &mut action.guard.resource_version;
        version.get_or_insert_with(|| current.resource_version().into());
    }
    Ok(())
}

fn check_body(verb: &mut Verb, target: &Key) -> Result<(), String> {
    if let Some(body) = verb.body()
        && Object::depth(body) > Object::MAX_DEPTH
    {
        return Err(format!(
            "the body is nested more than {} deep",
            Object::MAX_DEPTH
        ));
    }

    match verb {
        Verb::Create(body) | Verb::Apply { body, .. } => {
            strip_identity(body, target)?;
            set_identity(body, target);
        }
        Verb::MergePatch(body) => strip_identity(body, target)?,
        Verb::JsonPatch(Value::Array(operations)) => {
            for operation in operations {
                check_patch_operation(operation)?;
            }
        }
        Verb::JsonPatch(_) => return Err("a JSON patch must be a list".into()),
        Verb::Delete(_) | Verb::Get => {}
    }
    Ok(())
}

fn check_patch_operation(operation: &Value) -> Result<(), String> {
    const MALFORMED: &str =
        "each operation of a JSON patch needs a `path` and an `op` of add, remove, replace or test";

    let op = operation["op"].as_str();
    let Some(path) = operation["path"].as_str() else {
        return Err(MALFORMED.into());
    };
    if op == Some("test") {
        return Ok(());
    }

    if matches!(
        path,
        "" | "/metadata" | "/metadata/uid" | "/metadata/resourceVersion"
    ) {
        return Err("a JSON patch may not replace what the host's guards rest on".into());
    }
    let depth = path.matches('/').count() + Object::depth(&operation["value"]);
    if depth > Object::MAX_DEPTH {
        return Err(format!(
            "the result would be nested more than {} deep",
            Object::MAX_DEPTH
        ));
    }
    if !matches!(op, Some("add" | "remove" | "replace")) {
        return Err(MALFORMED.into());
    }
    Ok(())
}

/// Refuses a body that names another object, and removes what only the host and the server set.
/// A body that is an edited copy of what was read is fine.
fn strip_identity(body: &mut Value, target: &Key) -> Result<(), String> {
    if !body.is_object() || !body.get("metadata").is_none_or(Value::is_object) {
        return Err("the body and its metadata must be JSON objects".into());
    }

    let identity = write::identity(target);
    for pointer in IDENTITY {
        if let Some(given) = body.pointer(pointer)
            && let Some(expected) = identity.pointer(pointer)
            && given != expected
        {
            return Err(format!("{pointer} in the body differs from the target"));
        }
    }

    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        for name in RESERVED_METADATA {
            metadata.remove(name);
        }
    }
    Ok(())
}

/// A create or an apply must name its object, and a module need not repeat the target for that.
fn set_identity(body: &mut Value, target: &Key) {
    let identity = write::identity(target);
    body["apiVersion"] = identity["apiVersion"].clone();
    body["kind"] = identity["kind"].clone();
    if let Value::Object(metadata) = &identity["metadata"] {
        for (name, value) in metadata {
            body["metadata"][name] = value.clone();
        }
    }
}
