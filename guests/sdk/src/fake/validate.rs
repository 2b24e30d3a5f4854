//! Panics for what makes the host refuse a plan whole.

use trimtab_conventions::names::is_path_segment;

use super::Host;
use crate::Operation;
use crate::action::Role;
use crate::export::wit::Source;
use crate::prelude::*;

pub(super) fn plan(plan: &Plan, read: &Host) {
    assert!(
        plan.violations.is_empty() || read.manifest.reports_violations,
        "the plan has violations, and the manifest does not say that it reports any"
    );
    for (index, own) in plan.actions.iter().enumerate() {
        action(own, read);
        bindings(own, &plan.actions[..index], read);
        if let Role::Prune { .. } = own.role {
            assert!(
                own.target == Ref::from(read.owner()),
                "only the reconciled object's children can be pruned"
            );
        }
    }
}

/// Checks one action, apart from its bindings.
pub(super) fn action(action: &Action, read: &Host) {
    read.check(action);
    let target = &action.target;
    assert!(
        is_path_segment(&target.name),
        "the name of {target} is not valid"
    );

    let guard = &action.precondition;
    assert!(
        !guard.absent || (guard.uid.is_none() && guard.resource_version.is_none()),
        "the precondition `absent` excludes a uid and a resourceVersion"
    );
    if let Role::Child { .. } = action.role {
        let mut kinds = read.manifest.children.iter().flatten();
        assert!(
            kinds.any(|kind| *kind == target.kind),
            "{} is not among the manifest's children",
            target.kind.kind
        );
    }

    match (&action.operation, action.body()) {
        (Operation::JsonPatch(operations), _) => json_patch(operations),
        (_, Some(body)) => {
            assert!(
                body.is_object(),
                "the body for {target} is not a JSON object"
            );
            let name = &body["metadata"]["name"];
            assert!(
                name.is_null() || *name == *target.name,
                "the body for {target} names another object"
            );
        }
        (_, None) => {}
    }
}

fn json_patch(operations: &Value) {
    for operation in operations.as_array().expect("a JSON patch is a list") {
        let path = operation["path"].as_str().unwrap_or_default();
        let is_guarded = matches!(
            path,
            "" | "/metadata" | "/metadata/uid" | "/metadata/resourceVersion"
        );
        match operation["op"].as_str() {
            Some("test") => {}
            Some("add" | "remove" | "replace") => {
                assert!(!is_guarded, "a JSON patch may not replace `{path}`");
            }
            _ => panic!("a JSON patch may only add, remove, replace and test"),
        }
    }
}

fn bindings(action: &Action, earlier: &[Action], read: &Host) {
    for (source, pointer) in &action.bindings {
        match source {
            Source::Generation(index) | Source::Uid(index) => assert!(
                earlier
                    .get(*index as usize)
                    .is_some_and(|own| own.body().is_some()),
                "a binding refers to an earlier create, apply or patch"
            ),
            Source::Random(_) => {
                let guard = &action.precondition;
                let is_guarded = guard.absent || guard.resource_version.is_some();
                assert!(
                    action.target.kind.is("", "Secret"),
                    "a random value goes in a Secret"
                );
                assert!(
                    is_guarded || read.whole(&action.target).is_none(),
                    "a random value in a Secret that exists needs `if_unchanged`"
                );
            }
        }
        assert!(
            slot(&mut action.clone(), pointer).is_some(),
            "`{pointer}` names no place in the body"
        );
    }
}

/// The place at `pointer` in the body. A missing key is added, but not a missing parent or item.
pub(super) fn slot<'a>(action: &'a mut Action, pointer: &str) -> Option<&'a mut Value> {
    let (Operation::Create(body)
    | Operation::Apply { body, .. }
    | Operation::Patch(body)
    | Operation::JsonPatch(body)) = &mut action.operation
    else {
        return None;
    };
    let (parent, last) = jsonptr::Pointer::parse(pointer).ok()?.split_back()?;
    match body.pointer_mut(parent.as_str())? {
        Value::Object(map) => Some(map.entry(last.decoded()).or_insert(Value::Null)),
        Value::Array(items) => items.get_mut(last.encoded().parse::<usize>().ok()?),
        _ => None,
    }
}
