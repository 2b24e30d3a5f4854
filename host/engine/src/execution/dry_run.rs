//! Asks the server, by dry run, about changes that schema and managedFields cannot settle (rule 4).

use trimtab_model::diff::{self, Change};
use trimtab_model::write::Owners;
use trimtab_model::{Object, RefusalKind, Reply, Request};

use crate::decision::{Decision, Forecast, Step, UnconfirmedNoOp, WriteHistory, body_digest};

/// The first question from `first` on that needs a dry run, and that request.
///
/// A decision's questions are numbered: first its unconfirmed no-ops, then its steps.
pub(super) fn next(
    decision: &Decision,
    first: usize,
    history: &WriteHistory,
) -> Option<(usize, Request)> {
    let no_ops = decision.unconfirmed.len();
    for number in first..no_ops + decision.steps().len() {
        let request = match decision.unconfirmed.get(number) {
            Some(no_op) => Some(request_for_no_op(no_op)),
            None => request_for_step(decision, &decision.steps()[number - no_ops], history),
        };
        if let Some(request) = request {
            return Some((number, request));
        }
    }
    None
}

/// The step that the question with this number is about, unless that is an unconfirmed no-op.
pub(super) fn step(decision: &Decision, number: usize) -> Option<&Step> {
    decision
        .steps()
        .get(number.checked_sub(decision.unconfirmed.len())?)
}

fn request_for_no_op(no_op: &UnconfirmedNoOp) -> Request {
    let mut request = no_op.request.clone();
    request.dry_run = true;
    request.guard.uid = Some(no_op.read.uid().to_owned());
    request
}

fn request_for_step(decision: &Decision, step: &Step, history: &WriteHistory) -> Option<Request> {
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

/// Records the server's answer to a question, and says whether the decision rested on a wrong forecast.
pub(super) fn record_reply(
    decision: &Decision,
    number: usize,
    request: &Request,
    reply: Reply,
    history: &mut WriteHistory,
) -> bool {
    if let Some(no_op) = decision.unconfirmed.get(number) {
        let Some(changes) = changes_anything(&no_op.read, &reply) else {
            return false;
        };
        history.record_verdict(request, changes);
        return changes;
    }

    let Some(step) = step(decision, number) else {
        return false;
    };
    // If the dry run failed, the write itself will say why.
    let (Ok(Some(result)), Some(read)) = (&reply, &step.read) else {
        return false;
    };
    let Forecast::Changes { changes, .. } = &step.forecast else {
        return false;
    };

    let info = decision.catalog.get(&request.target.kind);
    let real_changes = diff::objects(&info, Some(&read.value()), Some(&result.value()));
    let owners = Owners::of(&result.whole());
    let mut no_ops = changes.clone();
    no_ops.retain(|foreseen| {
        if foreseen.is_release() {
            return owners.owns(&request.manager, &foreseen.field);
        }
        !real_changes.iter().any(|real| overlap(foreseen, real))
    });

    history.record_no_ops(request, &no_ops);
    if let Some(changes) = changes_anything(read, &reply) {
        history.record_verdict(request, changes);
    }
    !no_ops.is_empty()
}

/// None if the answer is about another version of the object, or says nothing about the write.
fn changes_anything(read: &Object, reply: &Reply) -> Option<bool> {
    match reply {
        Ok(Some(result)) if result.resource_version() == read.resource_version() => {
            Some(result.value() != read.value())
        }
        Ok(_) => None,
        Err(refusal) if refusal.is_certain() || refusal.is_unauthorized() => None,
        Err(refusal) if refusal.kind == RefusalKind::Ownership => None,
        // The write is then sent, and its failure is reported as any other.
        Err(_) => Some(true),
    }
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
