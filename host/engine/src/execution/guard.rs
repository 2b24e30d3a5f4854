//! The guards that keep a write from resurrecting an object or landing on a namesake (rule 3).

use trimtab_model::{Guard, Object};

use crate::decision::Step;

/// The guard for the first of `steps`. `current` is its target as read, or as the plan last wrote it.
pub(super) fn complete(steps: &[Step], current: Option<&Object>) -> Guard {
    let step = &steps[0];
    let mut guard = step.action.guard.clone();
    let current = match current {
        Some(current) if !guard.absent => current,
        _ => {
            guard.absent = guard.uid.is_none() && guard.resource_version.is_none();
            return guard;
        }
    };

    if guard.uid.is_none() {
        guard.uid = Some(current.uid().to_owned());
    }

    // A version that the module did not get from its read of the target stays as it gave it.
    let read_version = step.read.as_ref().map(Object::resource_version);
    if guard.resource_version.is_some() && guard.resource_version.as_deref() != read_version {
        return guard;
    }

    // A later guard moves to the version that this write makes. That is sound only if nobody
    // wrote in between, so this write is guarded as strictly as any that follows it.
    let needs_version = steps
        .iter()
        .map(|step| &step.action)
        .filter(|action| action.target == step.action.target)
        .any(|action| action.is_status() || action.guard.resource_version.is_some());
    if needs_version {
        guard.resource_version = Some(current.resource_version().to_owned());
    }
    guard
}
