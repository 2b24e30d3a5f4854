//! Whether a workload runs its present spec, and whether another object is ready.

pub use trimtab_conventions::rollout::Rollout;
use trimtab_conventions::{health, rollout};

use crate::{Kind, Object};

/// The fields that [`state`] reads, for [`crate::Manifest::fields`].
pub const FIELDS: &[&str] = rollout::FIELDS;

/// The kinds that [`state`] knows.
pub fn kinds() -> Vec<Kind> {
    rollout::WORKLOAD_KINDS
        .map(|kind| Kind::new("apps/v1", kind))
        .into()
}

/// Whether `kind` is one of [`kinds`], in any cluster.
pub fn is_workload(kind: &Kind) -> bool {
    rollout::is_workload_kind(kind.group(), &kind.kind)
}

/// The state of a Deployment's, DaemonSet's or StatefulSet's rollout.
///
/// The counts decide, because a Deployment's condition can outlive the rollout that set it. Old Pods
/// that are still terminating are in none of the counts, so some may be left when it is complete.
pub fn state(workload: &Object) -> Rollout {
    rollout::state(workload)
}

/// Whether the server serves the kind that a CustomResourceDefinition defines.
pub(crate) fn of_definition(definition: &Object) -> Rollout {
    rollout::of_definition(definition)
}

/// Whether an object of any kind is ready. [`crate::Context::health`] says more, and knows which kinds have no status.
pub fn readiness(object: &Object) -> Rollout {
    health::of(object, true).into()
}
