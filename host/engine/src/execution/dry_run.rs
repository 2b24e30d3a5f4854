//! Asks the server, by dry run, about changes that schema and managedFields cannot settle (rule 4).

use trimtab_model::diff::{self, Change};
use trimtab_model::{Guard, Object, Reply, Request};

use crate::decision::{WriteHistory, WriteRecord};
use crate::{Decision, Forecast, Step};

/// The first step from `first` on that needs a dry run, and that request.
pub(super) fn next(
    decision: &Decision,
    first: usize,
    history: &WriteHistory,
) -> Option<(usize, Request)> {
    let question = |step: &Step| {
        let Forecast::Changes { doubtful: true, .. } = &step.forecast else {
            return None;
        };
        let guard = Guard {
            uid: Some(step.read.as_ref()?.uid().to_owned()),
            ..Guard::default()
        };
        let write = decision.dry_run(step)?;
        // A body other than the last one sent explains the difference by itself.
        let explained = history
            .get(&write)
            .is_some_and(|record| record.sent != WriteRecord::digest(&write));
        (!explained).then_some(Request { guard, ..write })
    };
    decision
        .steps()
        .iter()
        .enumerate()
        .skip(first)
        .find_map(|(index, step)| Some((index, question(step)?)))
}

/// Takes the answer, and says whether some of the foreseen changes were no_ops.
pub(super) fn settle(
    decision: &Decision,
    index: usize,
    request: &Request,
    reply: Reply,
    history: &mut WriteHistory,
) -> bool {
    let step = &decision.steps()[index];
    // If the dry run failed, the write itself will say why.
    let (
        Ok(Some(result)),
        Forecast::Changes {
            changes: foreseen, ..
        },
    ) = (reply, &step.forecast)
    else {
        return false;
    };
    let read = step.read.as_ref().map(Object::value);
    let real = diff::objects(
        &decision.catalog.get(&request.target.kind),
        read.as_ref(),
        Some(&result.value()),
    );
    let overlap = |a: &Change, b: &Change| match a.partial && b.partial && a.field == b.field {
        true => a.pointer.starts_with(&b.pointer) || b.pointer.starts_with(&a.pointer),
        false => a.field.starts_with(&b.field) || b.field.starts_with(&a.field),
    };
    let no_ops: Vec<_> = foreseen
        .iter()
        .filter(|change| !real.iter().any(|real| overlap(change, real)))
        .cloned()
        .collect();
    let record = history.entry(request);
    record.sent = WriteRecord::digest(request);
    record
        .no_ops
        .retain(|old| !no_ops.iter().any(|new| new.path == old.path));
    record.no_ops.extend_from_slice(&no_ops);
    !no_ops.is_empty()
}
