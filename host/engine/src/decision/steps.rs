//! Foresees a whole plan, each action after the ones before it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use trimtab_model::write::Stored;
use trimtab_model::{Key, Verb};

use super::forecast::{Forecast, NeedsDryRun, foresee};
use super::forecasts::Write;
use super::view::View;
use super::{Step, bind, messages, random, rebase};
use crate::plan::{Action, Binding, Event, Operation, Source};

/// One step for each of `actions`, which must have been checked.
pub(super) fn of(
    mut actions: Vec<Action>,
    view: &mut View,
    previous_events: &[Event],
) -> Vec<Step> {
    if let Cow::Owned(masked) = messages::masked(&actions, view) {
        actions = masked;
    }
    let mut sequence = Sequence::default();
    for action in &actions {
        if let Operation::Write { verb, .. } = &action.operation {
            sequence.verbs.entry(&action.target).or_default().push(verb);
        }
    }
    for action in &actions {
        sequence.add(action, view);
    }

    drop_idle_events(&mut sequence.steps, previous_events);
    sequence.steps
}

#[derive(Default)]
struct Sequence<'a> {
    /// All the plan's writes to each target.
    verbs: BTreeMap<&'a Key, Vec<&'a Verb>>,
    /// The targets that the steps so far would change, as they would leave them.
    changed: BTreeMap<Key, Option<Arc<Stored>>>,
    steps: Vec<Step>,
}

impl Sequence<'_> {
    fn add(&mut self, action: &Action, view: &mut View) {
        let changed = self.changed.get(&action.target);
        let mut step = Step {
            action: action.clone(),
            read: view.read(&action.target),
            shown: None,
            symbolic: false,
            forecast: Forecast::Sent,
            refusal: None,
            confirmation: None,
            direct: changed.is_none(),
        };
        if let Some(changed) = changed
            && let Some(patch) = rebase::patch(&step, changed.as_ref().map(|own| &own.value))
            && let Some(body) = step.action.body_mut()
        {
            *body = patch;
        }

        if let Some(verb) = step.action.verb_of_write() {
            let (verb, has_placeholder) = self.fill_in(verb, &step.action);
            step.symbolic = has_placeholder;
            step.direct &= !has_placeholder;
            step.forecast = self.foresee(&step, verb.clone(), view);
            step.shown = Some(verb);
        }
        if let Forecast::Changes {
            warnings, after, ..
        } = &mut step.forecast
        {
            warnings.extend(step.action.notice.clone());
            self.changed.insert(action.target.clone(), after.clone());
        }
        self.steps.push(step);
    }

    fn foresee(&self, step: &Step, verb: Verb, view: &mut View) -> Forecast {
        let action = &step.action;
        if let Some(refusal) = action.refusal() {
            return Forecast::Refused(refusal);
        }
        let request = view.module.request(action, verb);
        let write = Write {
            read: step.read.as_ref(),
            verbs: &self.verbs[&action.target],
            action,
            request: &request,
            is_question: false,
        };
        let (catalog, history) = (&view.catalog, &view.history);
        let forecast = match self.changed.get(&action.target) {
            Some(changed) => foresee(catalog, history, changed.as_ref(), action, &request),
            None => view.foresee(&write),
        };
        forecast.unwrap_or_else(|NeedsDryRun| {
            if step.direct {
                view.note_unconfirmed(&write);
            }
            Forecast::Nothing
        })
    }

    /// `verb` with its bindings and random values, and whether any of them is only a placeholder.
    fn fill_in(&self, verb: &Verb, action: &Action) -> (Verb, bool) {
        let mut has_placeholder = !action.random.is_empty();
        let resolve = |binding: &Binding| {
            if let Some(value) = self.known_value(binding) {
                return Ok(value);
            }
            has_placeholder = true;
            let target = &self.steps[binding.action].action.target;
            Ok(format!("<{} of {target}>", binding.source.name()).into())
        };

        let mut filled =
            bind::bound(verb, &action.bindings, resolve).unwrap_or_else(|_| verb.clone());
        random::show(&mut filled, action);
        (filled, has_placeholder)
    }

    /// No write changes the uid of an object that exists. Its generation is known only after a write that changes nothing.
    fn known_value(&self, binding: &Binding) -> Option<Value> {
        let earlier = &self.steps[binding.action];
        let object = earlier.read.as_ref().filter(|_| earlier.direct)?;
        match (binding.source, &earlier.forecast) {
            (Source::Uid, _) => Some(object.uid().into()),
            (Source::Generation, Forecast::Nothing) => Some(object.generation().into()),
            (Source::Generation, _) => None,
        }
    }
}

/// An Event is a write too, so a quiet cluster must get none. A plan whose writes all change nothing
/// loses its Events. A plan with no writes loses those that the previous plan had.
fn drop_idle_events(steps: &mut [Step], previous_events: &[Event]) {
    let mut has_writes = false;
    for step in steps.iter() {
        if step.shown.is_some() {
            if !matches!(step.forecast, Forecast::Nothing) {
                return;
            }
            has_writes = true;
        }
    }

    for step in steps {
        if let Operation::Event(event) = &step.action.operation
            && (has_writes || previous_events.contains(event))
        {
            step.forecast = Forecast::Nothing;
        }
    }
}
