//! Has the server confirm a decision, by a dry run of each write.

use trimtab_engine::{Confirmation, Decision, Forecast, Step, of_replacement};
use trimtab_kube::Answer;
use trimtab_model::{Object, Refusal, RefusalKind, Request, Verb, diff, write};

const DEPENDS: &str = "it depends on an earlier write";

/// The dry runs that would confirm the plan, each with the index of its step.
///
/// A write that holds the result of an earlier one has none, and is marked as unconfirmed.
pub(crate) fn dry_runs(decision: &mut Decision) -> Vec<(usize, Request)> {
    let mut needed = Vec::new();
    let mut dependent = Vec::new();
    for (index, step) in decision.steps().iter().enumerate() {
        if !is_sent(step) {
            continue;
        }
        if step.symbolic {
            dependent.push(index);
        } else if let Some(mut request) = decision.dry_run(step).or(decision.shown_request(step)) {
            request.dry_run = true;
            needed.push((index, request));
            let trials = decision.replacement_trials(step).into_iter();
            needed.extend(trials.map(|trial| (index, trial)));
        }
    }
    for index in dependent {
        step_mut(decision, index).confirmation = Some(Confirmation::Unconfirmed(DEPENDS.into()));
    }
    needed
}

/// Takes the server's answer to the dry run of a step. Its changes and its refusal are then the server's own.
pub(crate) fn take_answer(decision: &mut Decision, index: usize, answer: Answer) {
    // A delete is followed by the trials of its replacement, which can only take its acceptance back.
    let reply = match (&decision.steps()[index].confirmation, answer.reply) {
        (None, reply) => reply,
        (Some(Confirmation::Accepted(_)), Err(refusal))
            if refusal.kind != RefusalKind::Conflict =>
        {
            Err(of_replacement(refusal))
        }
        (Some(_), _) => return,
    };
    let confirmation = match reply {
        Ok(result) => {
            if let Some(result) = result {
                use_result(decision, index, &result);
            }
            Confirmation::Accepted(answer.warnings)
        }
        Err(refusal) if refusal.is_unauthorized() => Confirmation::Forbidden,
        Err(refusal) if refusal.kind == RefusalKind::Unavailable => {
            Confirmation::Unconfirmed(refusal.message)
        }
        Err(refusal) if may_cure(decision.steps(), index, &refusal) => {
            Confirmation::Unconfirmed(DEPENDS.into())
        }
        Err(refusal) => {
            step_mut(decision, index).refusal = Some(refusal);
            Confirmation::Refused
        }
    };
    step_mut(decision, index).confirmation = Some(confirmation);
}

/// Once all answers are in, drops the foreseen refusals of the writes that the server has accepted as they are.
pub(crate) fn drop_disproved_refusals(decision: &mut Decision) {
    for step in decision.result.iter_mut().flat_map(|own| &mut own.steps) {
        if step.direct && matches!(step.confirmation, Some(Confirmation::Accepted(_))) {
            step.refusal = None;
        }
    }
}

fn step_mut(decision: &mut Decision, index: usize) -> &mut Step {
    let planned = decision.result.as_mut().expect("only a plan has steps");
    &mut planned.steps[index]
}

fn use_result(decision: &mut Decision, index: usize, result: &Object) {
    let step = &decision.steps()[index];
    // If the object has changed since it was read, the difference is not all this write's.
    let is_as_read = step
        .read
        .as_ref()
        .is_none_or(|read| read.resource_version() == result.resource_version());
    if !step.direct || !is_as_read || matches!(step.shown, Some(Verb::Delete(_))) {
        return;
    }

    let info = decision.catalog.get(&step.action.target.kind);
    let before = step.read.as_ref().map(Object::value);
    let mut after = result.value();
    if before.is_none()
        && info.status
        && let Some(fields) = after.as_object_mut()
    {
        fields.remove("status");
    }
    let body = step.shown.as_ref().and_then(Verb::body);
    write::hide_allocated(&mut after, |pointer| {
        let mut sources = before.iter().chain(body);
        sources.any(|source| source.pointer(pointer).is_some())
    });
    let real = diff::objects(&info, before.as_ref(), Some(&after));

    // A change of ownership, or of an empty value, shows in no diff. The foreseen one then stands.
    if let Forecast::Changes { changes, .. } = &mut step_mut(decision, index).forecast
        && !real.is_empty()
    {
        changes.retain(diff::Change::is_release);
        changes.splice(..0, real);
    }
}

/// Whether a write before the one at `index` could do away with its refusal. A dry run stores nothing.
fn may_cure(steps: &[Step], index: usize, refusal: &Refusal) -> bool {
    let step = &steps[index];
    let lacks_something = refusal.kind == RefusalKind::NotFound
        || refusal.message.contains("not found")
        || refusal.message.contains("not declared in schema");

    let mut earlier_steps = steps[..index].iter().filter(|own| is_sent(own));
    earlier_steps.any(|earlier| {
        if earlier.action.target == step.action.target {
            return !changes_only_metadata(earlier);
        }
        let is_definition = &*earlier.action.target.kind.name == "CustomResourceDefinition";
        lacks_something && (earlier.read.is_none() || is_definition)
    })
}

/// Whether the host would send the step as a write.
fn is_sent(step: &Step) -> bool {
    match &step.forecast {
        Forecast::Changes { .. } => true,
        Forecast::Refused(refusal) => !refusal.is_certain(),
        Forecast::Nothing | Forecast::Sent => false,
    }
}

fn changes_only_metadata(step: &Step) -> bool {
    let Forecast::Changes { changes, .. } = &step.forecast else {
        return true;
    };
    changes
        .iter()
        .all(|change| change.pointer.starts_with("/metadata/"))
}
