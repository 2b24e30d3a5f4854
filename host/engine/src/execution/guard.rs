//! The guards that keep a write from resurrecting an object or landing on a namesake (rule 3).

use trimtab_model::{Guard, Object};

use crate::Step;

/// The guard for the first of `steps`. `current` is its target as read, or as the plan last wrote it.
pub(super) fn complete(steps: &[Step], current: Option<&Object>) -> Guard {
    let (step, own) = (&steps[0], &steps[0].action.guard);
    let Some(current) = current.filter(|_| !own.absent) else {
        return Guard {
            absent: own.uid.is_none() && own.resource_version.is_none(),
            ..own.clone()
        };
    };
    // A later guard moves to the version that this write makes. That is sound only if nobody
    // wrote in between, so this write is guarded as strictly as any that follows it.
    let strict = steps
        .iter()
        .map(|step| &step.action)
        .filter(|later| later.target == step.action.target)
        .any(|later| later.is_status() || later.guard.resource_version.is_some());
    let read = step.read.as_ref().map(Object::resource_version);
    let foreign = own
        .resource_version
        .clone()
        .filter(|given| Some(given.as_str()) != read);
    Guard {
        uid: own.uid.clone().or_else(|| Some(current.uid().to_owned())),
        resource_version: foreign.or_else(|| strict.then(|| current.resource_version().to_owned())),
        absent: false,
    }
}
