//! An object before and after a write, with the statuses that modules keep in its annotations.

use serde_json::Value;
use trimtab_conventions::conditions::with_annotated_statuses;
use trimtab_engine::{Decision, Forecast, Step};
use trimtab_memory::Change;
use trimtab_model::{Object, Request, Verb, write};

/// A side on which the object does not exist is null.
pub(super) struct Sides {
    pub before: Value,
    pub after: Value,
}

impl Sides {
    pub fn of_change(change: &Change) -> Self {
        let value = |side: &Option<Object>| side.as_ref().map(Object::value);
        Self::new(value(&change.before), value(&change.after))
    }

    /// As if the step were the only one of its plan.
    pub fn of_step(decision: &Decision, step: &Step) -> Self {
        let before = step.read.as_ref().map(Object::whole);
        let verb = step.shown.clone();
        let Some(verb) = verb.filter(|verb| !matches!(verb, Verb::Delete(_))) else {
            return Self::new(before, None);
        };
        let manager = decision.input.module.manager();
        let mut request = Request::new(&manager, step.action.target.clone(), verb);
        request.status = step.action.is_status();

        let info = decision.catalog.get(&request.target.kind);
        let written = write::perform(&info, before.as_ref(), &request);
        let after = written.map(|written| written.object).ok();
        let after = after.or_else(|| before.clone());
        Self::new(before, after)
    }

    fn new(before: Option<Value>, after: Option<Value>) -> Self {
        Self {
            before: before.map(with_annotated_statuses).unwrap_or_default(),
            after: after.map(with_annotated_statuses).unwrap_or_default(),
        }
    }
}

pub(super) fn changes(step: &Step) -> bool {
    matches!(step.forecast, Forecast::Changes { .. })
}
