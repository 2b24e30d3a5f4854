//! What the owner's annotations remember: the last applied spec, and the kinds of its children.
//!
//! The generation decides whether the spec has changed. The stored spec only serves to name the fields.

use std::collections::BTreeSet;

use serde_json::Map;
use trimtab_conventions::marks::{CHILD_KINDS, module_label};

use super::Config;
use crate::names;
use crate::patterns::short_list;
use crate::prelude::*;

/// An object's annotations may have 256 KiB in all, and kubectl keeps a copy of the spec there too.
const MAX_SPEC_BYTES: usize = 64 << 10;
const MAX_ANNOTATION_BYTES: usize = 248 << 10;
/// Where 0.1.0 listed the kinds, for all modules alike.
const LEGACY_KINDS_ANNOTATION: &str = "trimtab.dev/child-kinds";

/// The annotation that lists the kinds of this module's children.
fn kinds_annotation(cx: &Context) -> String {
    CHILD_KINDS.name(&cx.options.writes_as)
}

/// Whether another module has listed the kinds of its children on the owner.
pub(super) fn has_other_module(cx: &Context) -> bool {
    let own = module_label(&cx.options.writes_as);
    let modules = CHILD_KINDS.modules_on(cx.object());
    modules.iter().any(|module| *module != own)
}

/// The annotation that stands in for a spec that is too large: a digest of each top-level field.
fn digests_annotation(config: &Config) -> String {
    format!("{}-digests", config.spec_annotation)
}

fn digests(spec: &Value) -> Value {
    let mut digests = Map::new();
    for (name, value) in spec.as_object().into_iter().flatten() {
        let digest = names::digest(&value.to_string(), 16);
        digests.insert(name.clone(), digest.into());
    }
    digests.into()
}

/// Whether the owner's spec has been applied.
pub(super) struct SpecState {
    pub is_new: bool,
    /// The plan's reason, unless a child is blocked or repaired.
    pub summary: String,
}

impl SpecState {
    pub fn of(cx: &Context, config: &Config, status: &Status<'_>) -> Self {
        let owner = cx.object();

        // Without generations, the only spec known to be new is that of an owner never seen before.
        if !status.names_generations() {
            let is_new = status.condition(&config.condition_type).is_none();
            let summary = if is_new {
                "new owner"
            } else {
                "every child is applied"
            };
            return Self {
                is_new,
                summary: summary.into(),
            };
        }

        let observed = status.get("observedGeneration").as_i64();
        // Another module may have moved the status on, so this one's condition counts too.
        let condition = status.condition(&config.condition_type);
        let reported = condition.and_then(|own| own["observedGeneration"].as_i64());
        let is_new = observed != Some(owner.generation())
            || reported.is_some_and(|generation| generation != owner.generation());
        let summary = if is_new {
            describe_change(owner, config, observed)
        } else {
            format!("generation {} is applied", owner.generation())
        };
        Self { is_new, summary }
    }
}

fn describe_change(owner: &Object, config: &Config, observed: Option<i64>) -> String {
    let generation = owner.generation();
    let stored = |name: &str| owner.annotation(name)?.parse::<Value>().ok();

    let mut fields = Vec::new();
    if let Some(old_spec) = stored(&config.spec_annotation) {
        differences("spec", &old_spec, &owner["spec"], &mut fields);
    } else if let Some(old_digests) = stored(&digests_annotation(config)) {
        differences("spec", &old_digests, &digests(&owner["spec"]), &mut fields);
    } else if observed.is_none() {
        return format!("new spec (generation {generation})");
    }

    if fields.is_empty() {
        return format!("spec changed (generation {generation})");
    }
    let fields = short_list(&fields);
    format!("spec changed (generation {generation}): {fields}")
}

/// Adds the path of each field that differs to `fields`. A list counts as one field.
fn differences(path: &str, old: &Value, new: &Value, fields: &mut Vec<String>) {
    if let (Some(old_map), Some(new_map)) = (old.as_object(), new.as_object()) {
        let names: BTreeSet<_> = old_map.keys().chain(new_map.keys()).collect();
        for name in names {
            differences(&format!("{path}.{name}"), &old[name], &new[name], fields);
        }
    } else if old != new {
        fields.push(path.into());
    }
}

/// As kubectl spells it: `Deployment.apps`, or `ConfigMap` for a core kind.
fn group_kind(kind: &Kind) -> String {
    let name = format!("{}.{}", kind.kind, kind.group());
    name.trim_end_matches('.').into()
}

fn recorded_kinds(cx: &Context) -> Option<&str> {
    let owner = cx.object();
    let own = owner.annotation(&kinds_annotation(cx));
    own.or(owner.annotation(LEGACY_KINDS_ANNOTATION))
}

/// Kinds that the owner had children of, and that the config no longer lets the module see.
pub(super) fn unprunable_kinds(cx: &Context, config: &Config) -> Vec<String> {
    let visible: BTreeSet<_> = config.kinds().iter().map(group_kind).collect();

    let mut unprunable = Vec::new();
    for kind in recorded_kinds(cx).unwrap_or_default().split(',') {
        if !kind.is_empty() && !visible.contains(kind) {
            unprunable.push(kind.to_owned());
        }
    }
    unprunable
}

/// The value of the kinds annotation. A kind stays listed until its children can be pruned.
fn kinds_to_record(cx: &Context, config: &Config) -> String {
    let mut kinds = BTreeSet::from_iter(unprunable_kinds(cx, config));
    for child in &config.children {
        if let Some(kind) = Kind::of(&child.template) {
            kinds.insert(group_kind(&kind));
        }
    }
    Vec::from_iter(kinds).join(",")
}

/// The spec if it fits, or else its digests if they do. None removes an annotation.
fn spec_annotations(owner: &Object, config: &Config) -> [(String, Option<String>); 2] {
    let spec_name = config.spec_annotation.clone();
    let digests_name = digests_annotation(config);

    let mut used_by_others = 0;
    let annotations = owner["metadata"]["annotations"].as_object();
    for (name, value) in annotations.into_iter().flatten() {
        if *name != spec_name && *name != digests_name {
            used_by_others += name.len() + value.as_str().map_or(0, str::len);
        }
    }
    let room = MAX_SPEC_BYTES.min(MAX_ANNOTATION_BYTES.saturating_sub(used_by_others));

    let spec = owner.get("spec").unwrap_or(&json!({})).to_string();
    if spec.len() <= room {
        return [(spec_name, Some(spec)), (digests_name, None)];
    }
    let digests = digests(&owner["spec"]).to_string();
    if digests.len() <= room {
        return [(spec_name, None), (digests_name, Some(digests))];
    }
    [(spec_name, None), (digests_name, None)]
}

/// The write that brings the annotations up to date. It must follow the children's writes.
pub(super) fn update(
    cx: &Context,
    config: &Config,
    spec: &SpecState,
    has_work: bool,
) -> Option<Action> {
    let owner = cx.object();
    let mut wanted = Vec::new();

    // If another writer has removed the annotation, it stays away until there is work: a change of
    // metadata alone must cause no write.
    let kinds = kinds_to_record(cx, config);
    let is_outdated = recorded_kinds(cx).is_some_and(|recorded| recorded != kinds);
    if has_work || is_outdated {
        wanted.push((kinds_annotation(cx), Some(kinds)));
        wanted.push((LEGACY_KINDS_ANNOTATION.to_owned(), None));
    }
    if spec.is_new && !cx.is_builtin() {
        wanted.extend(spec_annotations(owner, config));
    }

    let mut annotations = Map::new();
    for (name, value) in wanted {
        if owner.annotation(&name) != value.as_deref() {
            annotations.insert(name, value.into());
        }
    }
    if annotations.is_empty() {
        return None;
    }
    let patch = json!({"metadata": {"annotations": annotations}});
    Some(Action::patch(owner, patch))
}
