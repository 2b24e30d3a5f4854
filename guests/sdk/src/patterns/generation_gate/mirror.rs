//! Copies children's fields and readiness into their owner's status.

use std::collections::BTreeMap;

use super::children::State;
use super::{Config, some_of};
use crate::path;
use crate::prelude::*;
use crate::rollout::{self, Rollout};

/// The fields of the status that the pattern itself writes.
const OWN_FIELDS: [&str; 2] = ["observedGeneration", "conditions"];

/// Refuses a config that would have two things written to one place.
pub(super) fn check(config: &Config) -> Result<()> {
    let mut fields: Vec<Vec<&str>> = OWN_FIELDS.map(|field| vec![field]).into();
    for (index, child) in config.children.iter().enumerate() {
        if child.ready_condition.as_ref() == Some(&config.condition_type) {
            return Err(Error::new(format!(
                "children[{index}].readyCondition must differ from conditionType"
            )));
        }
        for (to, from) in &child.status {
            path::parse(from)?;
            let field = path::parse(to)?;
            if fields
                .iter()
                .any(|other| other.starts_with(&field) || field.starts_with(other))
            {
                return Err(Error::new(format!(
                    "children[{index}].status: `{to}` is written already"
                )));
            }
            fields.push(field);
        }
    }
    Ok(())
}

/// What copying did.
#[derive(Default)]
pub(super) struct Copied {
    /// Whether a field has a new value.
    pub is_new: bool,
    /// The fields that the owner's CRD would drop.
    pub dropped: Vec<String>,
}

/// Copies the fields. One that the child lacks is removed.
pub(super) fn copy_fields(
    config: &Config,
    children: &[(Ref, State)],
    status: &mut Status<'_>,
) -> Copied {
    let mut copied = Copied::default();
    for (child, (_, state)) in config.children.iter().zip(children) {
        for (to, from) in &child.status {
            let value = match state {
                State::Outdated(object) | State::Applied(object) => {
                    path::get(object, from).cloned()
                }
                State::Missing | State::Blocked => None,
            };
            let value = value.unwrap_or_default();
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
            copied.is_new = true;
        }
    }
    copied
}

fn can_store(status: &Status<'_>, field: &[&str], value: &Value) -> bool {
    let patch = field
        .iter()
        .rev()
        .fold(value.clone(), |inner, name| json!({*name: inner}));
    let Some(stored) = status.would_store(patch) else {
        return true;
    };
    // A shorter pointer is only an empty parent of the field.
    stored
        .iter()
        .any(|pointer| pointer.matches('/').count() >= field.len())
}

/// Sets each `readyCondition`. Several children may share one, which then needs them all.
pub(super) fn set_readiness(config: &Config, children: &[(Ref, State)], status: &mut Status<'_>) {
    let mut unready: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (child, (target, state)) in config.children.iter().zip(children) {
        if let Some(kind) = &child.ready_condition {
            let causes = unready.entry(kind).or_default();
            causes.extend(why_unready(state).map(|why| format!("{target}: {why}")));
        }
    }
    for (kind, causes) in unready {
        status.set_condition(match causes.is_empty() {
            true => Condition::new(
                kind,
                true,
                "ChildReady",
                "every child that it is about is ready",
            ),
            false => Condition::new(kind, false, "ChildNotReady", some_of(&causes)),
        });
    }
}

fn why_unready(state: &State) -> Option<String> {
    let child = match state {
        State::Applied(child) => child,
        State::Missing | State::Outdated(_) => return Some("it is being applied".into()),
        State::Blocked => return Some("it is blocked".into()),
    };
    match rollout::readiness(child) {
        Rollout::Complete => None,
        Rollout::Waiting(why) | Rollout::Stuck(why) => Some(why),
    }
}
