//! Asks the server, by dry run, about changes that schema and managedFields cannot settle (rule 4).

use trimtab_model::diff::{self, Change};
use trimtab_model::{Object, Reply, Request};

use crate::decision::{Decision, Forecast, Step, WriteHistory, body_digest};

/// The first step from `first` on that needs a dry run, and that request.
pub(super) fn next(
    decision: &Decision,
    first: usize,
    history: &WriteHistory,
) -> Option<(usize, Request)> {
    for (index, step) in decision.steps().iter().enumerate().skip(first) {
        if let Some(request) = request_for(decision, step, history) {
            return Some((index, request));
        }
    }
    None
}

fn request_for(decision: &Decision, step: &Step, history: &WriteHistory) -> Option<Request> {
    let Forecast::Changes { doubtful: true, .. } = &step.forecast else {
        return None;
    };
    let target = step.read.as_ref()?;
    let mut request = decision.dry_run(step)?;

    // A body other than the last one sent explains the difference by itself.
    if let Some(record) = history.get(&request)
        && record.last_body != body_digest(&request)
    {
        return None;
    }

    request.guard.uid = Some(target.uid().to_owned());
    Some(request)
}

/// Records the server's answer, and says whether it left out some of the foreseen changes.
pub(super) fn record_reply(
    decision: &Decision,
    index: usize,
    request: &Request,
    reply: Reply,
    history: &mut WriteHistory,
) -> bool {
    // If the dry run failed, the write itself will say why.
    let Ok(Some(result)) = reply else {
        return false;
    };
    let step = &decision.steps()[index];
    let Forecast::Changes { changes, .. } = &step.forecast else {
        return false;
    };

    let info = decision.catalog.get(&request.target.kind);
    let before = step.read.as_ref().map(Object::value);
    let real_changes = diff::objects(&info, before.as_ref(), Some(&result.value()));
    let mut no_ops = changes.clone();
    no_ops.retain(|foreseen| !real_changes.iter().any(|real| overlap(foreseen, real)));

    let record = history.entry(request);
    record.last_body = body_digest(request);
    record
        .no_ops
        .retain(|old| !no_ops.iter().any(|new| new.path == old.path));
    record.no_ops.extend_from_slice(&no_ops);
    !no_ops.is_empty()
}

/// Whether one change is at or below the other. Within a field that is owned as a whole, only the
/// pointers tell two changes apart.
fn overlap(a: &Change, b: &Change) -> bool {
    if a.partial && b.partial && a.field == b.field {
        a.pointer.starts_with(&b.pointer) || b.pointer.starts_with(&a.pointer)
    } else {
        a.field.starts_with(&b.field) || b.field.starts_with(&a.field)
    }
}
