//! The `options` of manifests, actions and requests. A host refuses an option that it does not know, so
//! only those that a module uses are written.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::action::Role;
use crate::context::Options;
use crate::manifest::History;
use crate::{Action, Error, Kind, Manifest, Ref, Result, Violation};

fn text(options: Map<String, Value>) -> Option<String> {
    if options.is_empty() {
        None
    } else {
        Some(Value::Object(options).to_string())
    }
}

pub(super) fn of_manifest(manifest: &Manifest) -> Option<String> {
    let mut options = Map::new();
    let mut fields = Vec::new();
    for (kind, paths) in &manifest.fields {
        let mut entry = json!(kind);
        entry["paths"] = json!(paths);
        fields.push(entry);
    }
    if !fields.is_empty() {
        options.insert("fields".into(), fields.into());
    }
    if let Some(kinds) = &manifest.children {
        let mut children =
            json!({"kinds": kinds, "otherNamespaces": manifest.children_in_other_namespaces});
        if manifest.prune_unselected {
            children["pruneUnselected"] = true.into();
        }
        options.insert("children".into(), children);
    }
    if manifest.mutates {
        options.insert("mutates".into(), true.into());
    }
    if !manifest.defines.is_empty() {
        options.insert("defines".into(), json!(manifest.defines));
    }
    if !manifest.optional.is_empty() {
        options.insert("optional".into(), json!(manifest.optional));
    }
    if !manifest.expected_fields.is_empty() {
        options.insert("expectedFields".into(), json!(manifest.expected_fields));
    }
    if manifest.reports_ready {
        options.insert("reportsReady".into(), true.into());
    }
    if !manifest.crds.is_empty() {
        options.insert("crds".into(), manifest.crds.clone().into());
    }
    if manifest.history != History::default() {
        options.insert("history".into(), json!(manifest.history));
    }
    if manifest.reports_violations {
        options.insert("reportsViolations".into(), true.into());
    }
    text(options)
}

/// A plan has no `options`, so its violations go in those of a last action. So does the error of a decision
/// that has found some before it failed.
pub(super) fn of_violations(violations: &[Violation], error: Option<&Error>) -> Option<String> {
    let mut options = json!({"violations": violations});
    if let Some(error) = error {
        options["error"] = json!({"message": error.message, "retry": error.retry});
    }
    Some(options.to_string())
}

pub(super) fn of_action(action: &Action) -> Option<String> {
    text(action_options(action))
}

/// The options with which `changes` tells how a child stands.
#[cfg(target_family = "wasm")]
pub(super) fn of_question(write: &Action) -> Option<String> {
    let mut options = action_options(write);
    options.insert("childState".into(), true.into());
    text(options)
}

/// The options with which `changes` tells who has written the field at `path`.
#[cfg(target_family = "wasm")]
pub(super) fn of_writers(path: &[String]) -> Option<String> {
    Some(json!({"writersOf": path}).to_string())
}

fn action_options(action: &Action) -> Map<String, Value> {
    let mut options = Map::new();
    if action.preflight {
        options.insert("preflight".into(), true.into());
    }
    if !action.leave_alone.is_empty() {
        options.insert("leaveAlone".into(), json!(action.leave_alone));
    }
    match &action.role {
        Role::Plain => {}
        Role::Child {
            create_only,
            retain,
        } => {
            let child = json!({"createOnly": create_only, "retain": retain});
            options.insert("child".into(), child);
        }
        Role::Mutation { keep } => {
            options.insert("mutation".into(), json!({"keep": keep}));
        }
        Role::Prune { keep } => {
            options.insert(
                "prune".into(),
                json!({"keep": Vec::from_iter(keep.iter().map(write_ref))}),
            );
        }
    }
    options
}

/// A host that tells nothing has the defaults: a custom kind with a status subresource.
pub(super) fn of_request(text: Option<&str>, module: &str) -> Result<Options> {
    let options: Value = serde_json::from_str(text.unwrap_or("{}"))?;
    Ok(Options {
        writes_as: options["writesAs"].as_str().unwrap_or(module).into(),
        before_restore: options.get("beforeRestore").cloned(),
        unmutated: options.get("unmutated").cloned(),
        restored_dependents: Vec::deserialize(&options["restoredDependents"]).unwrap_or_default(),
        absent_kinds: read_kinds(&options["absentKinds"]),
        kinds_without_status: read_kinds(&options["kindsWithoutStatus"]),
        builtin: options["builtin"] == true,
        status_subresource: options["statusSubresource"] != false,
        children: options["children"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(read_ref)
            .collect(),
    })
}

fn write_ref(target: &Ref) -> Value {
    let mut value = json!(target.kind);
    value["namespace"] = json!(target.namespace);
    value["name"] = json!(target.name);
    value
}

fn read_kinds(list: &Value) -> Vec<Kind> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(read_kind).collect()
}

fn read_kind(value: &Value) -> Option<Kind> {
    Some(Kind::of(value)?.in_cluster(value["cluster"].as_str()))
}

fn read_ref(value: &Value) -> Option<Ref> {
    let kind = read_kind(value)?;
    Some(kind.named(value["namespace"].as_str(), value["name"].as_str()?))
}
