//! Copies children's fields and readiness into their owner's status.

use std::collections::BTreeMap;

use super::Config;
use crate::patterns::short_list;
use crate::prelude::*;
use crate::rollout::Rollout;
use crate::{ChildState, path};

/// The fields of the status that the pattern itself writes.
const OWN_FIELDS: [&str; 2] = ["observedGeneration", "conditions"];

/// Refuses a config that would have two things written to one place.
pub(super) fn check(config: &Config) -> Result<()> {
    let mut written: Vec<Vec<&str>> = OWN_FIELDS.map(|field| vec![field]).into();
    for (index, child) in config.children.iter().enumerate() {
        if child.ready_condition.as_ref() == Some(&config.condition_type) {
            return Err(Error::new(format!(
                "children[{index}].readyCondition must differ from conditionType"
            )));
        }
        for (to, from) in &child.status {
            path::parse(from)?;
            let field = path::parse(to)?;
            let overlaps =
                |other: &Vec<&str>| other.starts_with(&field) || field.starts_with(other);
            if written.iter().any(overlaps) {
                return Err(Error::new(format!(
                    "children[{index}].status: `{to}` is written already"
                )));
            }
            written.push(field);
        }
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Copied {
    /// Whether any field of the status has a new value.
    pub has_changed: bool,
    /// The fields that the owner's CRD would drop.
    pub dropped: Vec<String>,
}

/// Copies each child's `status` fields. A field that the child lacks is removed from the owner's status.
pub(super) fn copy_fields(
    config: &Config,
    children: &[(Ref, ChildState)],
    status: &mut Status<'_>,
) -> Copied {
    let mut copied = Copied::default();
    for (child, (_, state)) in config.children.iter().zip(children) {
        for (to, from) in &child.status {
            let value = state.object().and_then(|object| path::get(object, from));
            let value = value.cloned().unwrap_or_default();

            let field = path::parse(to).unwrap_or_default();
            let old = status.get_in(&field);
            if *old == value {
                continue;
            }
            if old.is_null() && !can_store(status, &field, &value) {
                copied.dropped.push(format!("status.{to}"));
                continue;
            }
            status.set_in(&field, value);
            copied.has_changed = true;
        }
    }
    copied
}

fn can_store(status: &Status<'_>, field: &[&str], value: &Value) -> bool {
    let mut patch = value.clone();
    for name in field.iter().rev() {
        patch = json!({*name: patch});
    }
    let Some(stored) = status.would_store(patch) else {
        return true;
    };

    // A shorter pointer means that the server would keep only an empty parent of the field.
    let reaches_field = |pointer: &String| pointer.matches('/').count() >= field.len();
    stored.iter().any(reaches_field)
}

/// Sets each `readyCondition`. Several children may share one, which then needs them all.
pub(super) fn set_readiness(
    cx: &Context,
    config: &Config,
    children: &[(Ref, ChildState)],
    status: &mut Status<'_>,
) {
    let mut unready: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (child, (target, state)) in config.children.iter().zip(children) {
        let Some(kind) = &child.ready_condition else {
            continue;
        };
        let causes = unready.entry(kind).or_default();
        if let Some(why) = why_unready(cx, state) {
            causes.push(format!("{target}: {why}"));
        }
    }

    for (kind, causes) in unready {
        let condition = if causes.is_empty() {
            let message = "every child that it is about is ready";
            Condition::new(kind, true, "ChildReady", message)
        } else {
            Condition::new(kind, false, "ChildNotReady", short_list(&causes))
        };
        status.set_condition(condition);
    }
}

fn why_unready(cx: &Context, state: &ChildState) -> Option<String> {
    match state.health(|child| cx.health(child)).into() {
        Rollout::Complete => None,
        Rollout::Waiting(why) | Rollout::Stuck(why) => Some(why),
    }
}
