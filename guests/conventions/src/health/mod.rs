//! The one judge of whether an object of any kind is ready.
//!
//! It follows kstatus, and then the conventions for conditions and phases. It knows Kubernetes' own kinds, and no others.

mod builtin;
mod phase;
mod signs;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::rollout::Rollout;
use crate::{conditions, object};

/// How an object stands. Each has a sentence that says why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It does what its spec asks.
    Ready(String),
    /// It does not, and its controller is still trying.
    Progressing(String),
    /// It does not, and its controller has given up or gets nowhere.
    Failed(String),
    /// Its status does not say. That is not ready.
    Unknown(String),
}

impl Health {
    /// Whether it is [`Self::Ready`].
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready(_))
    }
}

impl From<Health> for Rollout {
    fn from(health: Health) -> Self {
        match health {
            Health::Ready(_) => Self::Complete,
            Health::Progressing(why) | Health::Unknown(why) => Self::Waiting(why),
            Health::Failed(why) => Self::Stuck(why),
        }
    }
}

/// How `object` stands. If its kind cannot have a status, there is nothing to wait for.
pub fn of(object: &Value, can_have_status: bool) -> Health {
    of_generation(object, object::generation(object), can_have_status)
}

/// As [`of`], by a status that is about `generation` or a later one.
pub fn of_generation(object: &Value, generation: i64, can_have_status: bool) -> Health {
    if object::is_deleting(object) {
        return Health::Progressing("it is being deleted".into());
    }
    if is_behind(object, generation) {
        return unobserved(generation);
    }
    if let Some(health) = builtin::health(object, generation) {
        return health;
    }

    match (signs::health(object, generation), phase::health(object)) {
        (Some(failed @ Health::Failed(_)), _) | (_, Some(failed @ Health::Failed(_))) => failed,
        (Some(late @ Health::Progressing(_)), _) | (_, Some(late @ Health::Progressing(_))) => late,
        (Some(ready @ Health::Ready(_)), _) | (_, Some(ready @ Health::Ready(_))) => ready,
        (Some(unknown), _) | (_, Some(unknown)) => unknown,
        (None, None) if !can_have_status => Health::Ready("it exists".into()),
        (None, None) if has_status(object) => {
            Health::Unknown("its status says nothing of its health".into())
        }
        (None, None) => Health::Progressing("it has no status yet".into()),
    }
}

/// Whether the status is about an earlier spec: by `observedGeneration`, or by each condition that names a generation.
pub fn is_stale(object: &Value) -> bool {
    let generation = object::generation(object);
    let newest = conditions::of(object)
        .filter_map(conditions::generation)
        .max();
    let is_old = newest.is_some_and(|newest| newest < generation);
    is_behind(object, generation) || (is_old && object::observed_generation(object).is_none())
}

/// Whether the status says which generation it is about.
pub fn names_generation(object: &Value) -> bool {
    object::observed_generation(object).is_some()
        || conditions::of(object).any(|own| conditions::generation(own).is_some())
}

/// Whether the status has neither a condition nor a phase.
pub fn is_silent(object: &Value) -> bool {
    conditions::of(object).next().is_none() && phase::health(object).is_none()
}

/// A status that is ahead of its object has come with it from a backup.
fn is_behind(object: &Value, generation: i64) -> bool {
    let latest = object::generation(object);
    let observed = object::observed_generation(object);
    latest > 0 && observed.is_some_and(|observed| observed < generation || observed > latest)
}

fn has_status(object: &Value) -> bool {
    let fields = object["status"].as_object();
    fields.is_some_and(|fields| !fields.is_empty())
}

fn unobserved(generation: i64) -> Health {
    Health::Progressing(format!(
        "its controller has not yet seen generation {generation}"
    ))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
