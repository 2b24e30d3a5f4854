//! Foresees a whole plan, each action after the ones before it.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab_model::{Key, Verb};

use super::forecast::{Forecast, foresee};
use super::view::View;
use super::{Step, bind, messages, random, rebase};
use crate::plan::{Action, Binding, Event, Operation, Source};

/// One step for each of `actions`, which must have been checked.
pub(super) fn steps(actions: &[Action], view: &mut View, previous_events: &[Event]) -> Vec<Step> {
    let actions = &*messages::masked(actions, view);
    let mut preview = Preview::default();
    for action in actions {
        if let Operation::Write { verb, .. } = &action.operation {
            preview.verbs.entry(&action.target).or_default().push(verb);
        }
    }
    for action in actions {
        preview.add(action, view);
    }

    drop_idle_events(&mut preview.steps, previous_events);
    preview.steps
}

#[derive(Default)]
struct Preview<'a> {
    /// All the plan's writes to each target.
    verbs: BTreeMap<&'a Key, Vec<&'a Verb>>,
    /// The targets that the steps so far would change, as they would leave them.
    changed: BTreeMap<Key, Option<Value>>,
    /// By step, the target's metadata after a write that changes nothing. After any other write,
    /// only the server knows it.
    known_metadata: BTreeMap<usize, Value>,
    steps: Vec<Step>,
}

impl Preview<'_> {
    fn add(&mut self, action: &Action, view: &mut View) {
        let mut step = Step {
            action: action.clone(),
            read: view.read(&action.target),
            shown: None,
            symbolic: false,
            forecast: Forecast::Sent,
            confirmation: None,
            direct: !self.changed.contains_key(&action.target),
        };
        let mut verb = action.verb_of_write();
        let rebased;
        if let Some(changed) = self.changed.get(&action.target)
            && let Some(patch) = rebase::patch(&step, changed.as_ref())
            && let Some(body) = step.action.body_mut()
        {
            body.clone_from(&patch);
            rebased = Verb::MergePatch(patch);
            verb = Some(&rebased);
        }
        if let Some(verb) = verb {
            self.foresee_write(&mut step, verb, view);
        }
        self.steps.push(step);
    }

    fn foresee_write(&mut self, step: &mut Step, verb: &Verb, view: &mut View) {
        let (verb, has_placeholder) = self.fill_in(verb, &step.action);
        if has_placeholder {
            step.symbolic = true;
            step.direct = false;
        }
        step.shown = Some(verb.clone());
        if let Some(refusal) = step.action.refusal() {
            step.forecast = Forecast::Refused(refusal);
            return;
        }

        let request = view.module.request(&step.action, verb);
        let (action, target) = (&step.action, &request.target);
        let foreseen = match self.changed.get(target) {
            Some(changed) => foresee(
                &view.catalog,
                &view.history,
                changed.as_ref(),
                action,
                &request,
            ),
            None => view.foresee(step.read.as_ref(), &self.verbs[target], action, &request),
        };
        match (&foreseen.forecast, foreseen.after) {
            (Forecast::Changes { .. }, after) => {
                self.changed.insert(request.target, after);
            }
            (Forecast::Nothing, Some(mut object)) if step.direct => {
                let metadata = object["metadata"].take();
                self.known_metadata.insert(self.steps.len(), metadata);
                if foreseen.is_unsure {
                    view.note_guess(request, step.read.clone());
                }
            }
            _ => {}
        }
        step.forecast = foreseen.forecast;
        if let Forecast::Changes { warnings, .. } = &mut step.forecast {
            warnings.extend(step.action.notice.clone());
        }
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

    fn known_value(&self, binding: &Binding) -> Option<Value> {
        // No write changes the uid of an object that exists.
        let earlier = &self.steps[binding.action];
        if binding.source == Source::Uid
            && earlier.direct
            && let Some(object) = &earlier.read
        {
            return Some(object.uid().into());
        }

        let metadata = self.known_metadata.get(&binding.action)?;
        Some(metadata[binding.source.name()].clone())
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
