//! The `options` of manifests, actions and requests. A host refuses an option that it does not know, so
//! only those that a module uses are written.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::action::Role;
use crate::context::Options;
use crate::manifest::History;
use crate::object::to_text;
use crate::{Action, Error, Kind, Manifest, Object, Purpose, Ref, Result, Review, Violation};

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
    if manifest.reconciles.iter().any(|own| own.pod_templates) {
        options.insert("podTemplates".into(), true.into());
    }
    if let Some(policy) = &manifest.policy {
        options.insert("policy".into(), policy.clone());
    }
    (!options.is_empty()).then(|| to_text(&options))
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

/// The options of an action. What is false or empty is left out.
#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfAction<'a> {
    #[serde(skip_serializing_if = "Not::not")]
    preflight: bool,
    #[serde(rename = "final", skip_serializing_if = "Not::not")]
    is_final: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    leave_alone: &'a [String],
    #[serde(flatten)]
    role: Option<GivenRole<'a>>,
    /// Has `changes` tell how a child stands.
    #[serde(skip_serializing_if = "Not::not")]
    pub child_state: bool,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum GivenRole<'a> {
    Child { create_only: bool, retain: bool },
    Mutation { keep: bool },
    Prune { keep: Vec<GivenRef<'a>> },
}

#[derive(PartialEq, Serialize)]
struct GivenRef<'a> {
    #[serde(flatten)]
    kind: &'a Kind,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> OfAction<'a> {
    pub fn new(action: &'a Action) -> Self {
        let given = |target: &'a Ref| GivenRef {
            kind: &target.kind,
            namespace: target.namespace.as_deref(),
            name: &target.name,
        };
        let role = match action.role {
            Role::Plain => None,
            Role::Child {
                create_only,
                retain,
            } => Some(GivenRole::Child {
                create_only,
                retain,
            }),
            Role::Mutation { keep } => Some(GivenRole::Mutation { keep }),
            Role::Prune { ref keep } => Some(GivenRole::Prune {
                keep: keep.iter().map(given).collect(),
            }),
        };
        Self {
            preflight: action.preflight,
            is_final: action.is_final,
            leave_alone: &action.leave_alone,
            role,
            child_state: false,
        }
    }

    pub fn text(&self) -> Option<String> {
        (*self != Self::default()).then(|| to_text(self))
    }
}

/// The options with which `changes` tells who has written the field at `path`.
#[cfg(target_family = "wasm")]
pub(super) fn of_writers(path: &[String]) -> Option<String> {
    Some(json!({"writersOf": path}).to_string())
}

/// The options of a request. The host leaves out a list that is empty.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Told {
    writes_as: String,
    builtin: bool,
    status_subresource: bool,
    #[serde(default)]
    children: Vec<ToldRef>,
    before_restore: Option<Value>,
    unmutated: Option<Value>,
    #[serde(default)]
    restored_dependents: Vec<String>,
    #[serde(default)]
    absent_kinds: Vec<ToldRef>,
    #[serde(default)]
    kinds_without_status: Vec<ToldRef>,
    #[serde(default)]
    purpose: Purpose,
    review: Option<ToldReview>,
    #[serde(default)]
    excepted_rules: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToldReview {
    request: Value,
    old_object: Option<Value>,
}

/// An object, or without a name a kind. Unlike a [`Kind`] in a config, it may have keys that are not known here.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToldRef {
    api_version: String,
    kind: String,
    cluster: Option<String>,
    namespace: Option<String>,
    #[serde(default)]
    name: String,
}

impl From<ToldRef> for Ref {
    fn from(told: ToldRef) -> Self {
        Self {
            kind: Kind {
                api_version: told.api_version,
                kind: told.kind,
                cluster: told.cluster,
            },
            namespace: told.namespace,
            name: told.name,
        }
    }
}

pub(super) fn of_request(text: &str) -> Result<Options> {
    let told: Told = serde_json::from_str(text).map_err(|error| {
        Error::new(format!(
            "the host may be older than this module's SDK; the request's options: {error}"
        ))
    })?;
    let kinds =
        |list: Vec<ToldRef>| Vec::from_iter(list.into_iter().map(|own| Ref::from(own).kind));
    Ok(Options {
        writes_as: told.writes_as,
        builtin: told.builtin,
        status_subresource: told.status_subresource,
        children: told.children.into_iter().map(Ref::from).collect(),
        before_restore: told.before_restore,
        unmutated: told.unmutated,
        restored_dependents: told.restored_dependents,
        absent_kinds: kinds(told.absent_kinds),
        kinds_without_status: kinds(told.kinds_without_status),
        purpose: told.purpose,
        review: told.review.map(|review| Review {
            request: review.request,
            old_object: review.old_object.map(|old| Object::new(old, None)),
        }),
        excepted_rules: told.excepted_rules,
    })
}
