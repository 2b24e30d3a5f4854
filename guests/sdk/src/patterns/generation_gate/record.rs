//! What the owner's annotations remember: the last applied spec, and the kinds of its children.
//!
//! The spec only explains a change. Whether there is one is the generation's to say.

use std::collections::BTreeSet;

use serde_json::Map;
use trimtab_conventions::children::module_label;

use super::{Config, some_of};
use crate::names;
use crate::prelude::*;

/// An object's annotations may have 256 KiB in all, and kubectl keeps a copy of the spec there too.
const MAX_SPEC_BYTES: usize = 64 << 10;
const MAX_ANNOTATION_BYTES: usize = 248 << 10;
/// Where 0.1.0 listed the kinds, for all modules alike.
const SHARED_KINDS: &str = "trimtab.dev/child-kinds";

/// The annotation that lists the kinds of this module's children.
fn kinds_annotation(cx: &Context) -> String {
    format!(
        "child-kinds.trimtab.dev/{}",
        module_label(&cx.options.writes_as)
    )
}

/// The annotation that stands in for a spec that is too large: a digest of each top-level field.
fn digests_annotation(config: &Config) -> String {
    format!("{}-digests", config.spec_annotation)
}

fn digests(spec: &Value) -> Value {
    spec.as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.clone(), names::digest(&value.to_string(), 16)))
        .collect()
}

/// Whether the owner has a spec that is not applied yet.
pub(super) struct News {
    pub is_new_spec: bool,
    /// What to say when no child needs a word.
    summary: String,
}

impl News {
    pub fn of(cx: &Context, config: &Config, status: &Status<'_>) -> Self {
        let owner = cx.object();
        if !status.names_generations() {
            let is_new_spec = status.condition(&config.condition_type).is_none();
            let summary = if is_new_spec {
                "new owner"
            } else {
                "every child is applied"
            };
            return Self {
                is_new_spec,
                summary: summary.into(),
            };
        }
        let observed = status.get("observedGeneration").as_i64();
        if observed == Some(owner.generation()) {
            return Self {
                is_new_spec: false,
                summary: format!("generation {} is applied", owner.generation()),
            };
        }
        Self {
            is_new_spec: true,
            summary: describe_change(owner, config, observed),
        }
    }

    /// The plan's reason.
    pub fn reason(&self, repairs: &[String], obstacles: &[String]) -> String {
        if !obstacles.is_empty() {
            format!("blocked: {}", some_of(obstacles))
        } else if !self.is_new_spec && !repairs.is_empty() {
            format!("repair: {}", some_of(repairs))
        } else {
            self.summary.clone()
        }
    }
}

/// The reason for applying a new generation.
fn describe_change(owner: &Object, config: &Config, observed: Option<i64>) -> String {
    let stored = |name: &str| owner.annotation(name)?.parse::<Value>().ok();
    let mut fields = Vec::new();
    match (
        observed,
        stored(&config.spec_annotation),
        stored(&digests_annotation(config)),
    ) {
        (_, Some(old), _) => differences("spec", &old, &owner["spec"], &mut fields),
        (_, None, Some(old)) => differences("spec", &old, &digests(&owner["spec"]), &mut fields),
        (None, ..) => return format!("new spec (generation {})", owner.generation()),
        (Some(_), ..) => {}
    }
    let detail = if fields.is_empty() {
        String::new()
    } else {
        format!(": {}", some_of(&fields))
    };
    format!("spec changed (generation {}){detail}", owner.generation())
}

fn differences(at: &str, old: &Value, new: &Value, out: &mut Vec<String>) {
    match (old.as_object(), new.as_object()) {
        (Some(before), Some(after)) => {
            for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                differences(&format!("{at}.{name}"), &old[name], &new[name], out);
            }
        }
        _ if old != new => out.push(at.into()),
        _ => {}
    }
}

fn kind_name(kind: &Kind) -> String {
    format!("{}.{}", kind.kind, kind.group())
        .trim_end_matches('.')
        .into()
}

/// Kinds that the owner had children of, and that the config no longer lets the module see.
pub(super) fn stranded_kinds(cx: &Context, config: &Config) -> Vec<String> {
    let owner = cx.object();
    let visible: Vec<_> = config.kinds().iter().map(kind_name).collect();
    let recorded = owner
        .annotation(&kinds_annotation(cx))
        .or(owner.annotation(SHARED_KINDS));
    let recorded = recorded.unwrap_or_default().split(',');
    recorded
        .filter(|kind| !kind.is_empty() && !visible.iter().any(|known| known == kind))
        .map(String::from)
        .collect()
}

/// The write that brings the annotations up to date, once the children are.
pub(super) fn update(cx: &Context, config: &Config, new_spec: bool, busy: bool) -> Option<Action> {
    let owner = cx.object();
    let mut wanted = Vec::new();
    let present = config
        .children
        .iter()
        .filter_map(|child| Kind::of(&child.template));
    let kinds = BTreeSet::from_iter(
        present
            .map(|kind| kind_name(&kind))
            .chain(stranded_kinds(cx, config)),
    );
    let kinds = Vec::from_iter(kinds).join(",");
    let name = kinds_annotation(cx);
    // If another writer has removed the annotation, that is a change of metadata alone.
    let recorded = owner.annotation(&name).or(owner.annotation(SHARED_KINDS));
    if busy || recorded.is_some_and(|recorded| recorded != kinds) {
        wanted.push((name, Some(kinds)));
        wanted.push((SHARED_KINDS.to_owned(), None));
    }
    if new_spec {
        let own = [config.spec_annotation.clone(), digests_annotation(config)];
        let others = owner["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !own.contains(name));
        let used: usize = others
            .map(|(name, value)| name.len() + value.as_str().map_or(0, str::len))
            .sum();
        let fitting = |value: Value| {
            Some(value.to_string()).filter(|text| {
                text.len() <= MAX_SPEC_BYTES.min(MAX_ANNOTATION_BYTES.saturating_sub(used))
            })
        };
        let spec = fitting(owner.get("spec").cloned().unwrap_or_else(|| json!({})));
        let digests = spec
            .is_none()
            .then(|| fitting(digests(&owner["spec"])))
            .flatten();
        wanted.extend(own.into_iter().zip([spec, digests]));
    }
    let changed = wanted
        .into_iter()
        .filter(|(name, value)| owner.annotation(name) != value.as_deref());
    let patch: Map<_, _> = changed.map(|(name, value)| (name, value.into())).collect();
    (!patch.is_empty()).then(|| Action::patch(owner, json!({"metadata": {"annotations": patch}})))
}
