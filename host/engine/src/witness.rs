//! Picks out the changes that a decision must know of, although the cache may soon show no sign of them.
//!
//! Events coalesce, so a decision sees only the latest state. These are the exceptions.

use trimtab_conventions::marks::{CHILD_LABEL, JOBS};
use trimtab_model::{Key, Object, Parts, Propagation};

use crate::cache::Update;

/// How `object` is being deleted, if it still has the finalizer that says so.
pub(crate) fn cascade(object: &Object) -> Option<Propagation> {
    if !object.is_deleting() {
        return None;
    }
    object.finalizers().find_map(|name| match name {
        "orphan" => Some(Propagation::Orphan),
        "foregroundDeletion" => Some(Propagation::Foreground),
        _ => None,
    })
}

/// The version in `update` that the next decision about `reconciled` must be given, if there is one.
pub(crate) fn of<'a>(update: &'a Update, reconciled: &Key) -> Option<&'a Object> {
    if update.key != *reconciled {
        let is_child_job =
            |job: &&Object| update.key.kind.is("batch", "Job") && job.label(CHILD_LABEL).is_some();
        let gone = update.before.as_ref().filter(|_| update.ends_an_object());
        return gone.filter(is_child_job);
    }

    let after = update.after.as_ref()?;
    if cascade(after).is_some() {
        return Some(after);
    }
    let before = update.before.as_ref()?;
    // This shows that the deletion is in the background.
    if after.is_deleting() && !before.is_deleting() {
        return Some(after);
    }
    (has_lost_jobs(before, after) || may_be_rolled_back(before, after)).then_some(before)
}

/// `kubectl replace` drops each annotation that its manifest lacks.
fn has_lost_jobs(before: &Object, after: &Object) -> bool {
    let mut records = before.records();
    records.any(|name| name.starts_with(JOBS.domain()) && !after.has_record(name))
}

/// `kubectl rollout undo` replaces a Deployment's annotations together with its template.
fn may_be_rolled_back(before: &Object, after: &Object) -> bool {
    if !before.key().kind.is("apps", "Deployment") || before.generation() == after.generation() {
        return false;
    }
    if before.records().next().is_none() {
        return false;
    }
    let parts = Parts::of(["spec.template"]);
    let (before, after) = (before.parts(&parts), after.parts(&parts));
    before["spec"] != after["spec"]
        && before["metadata"]["annotations"] != after["metadata"]["annotations"]
}
