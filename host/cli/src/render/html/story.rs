//! What a page tells: steps in their order, each with its writes and the owner that it belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_engine::Secrets;
use trimtab_journal::{Difference, Outcome, Record};
use trimtab_memory::Change;
use trimtab_model::Key;
use trimtab_model::schema::Catalog;
use trimtab_scenario::Entry;

use crate::render::changes;
use crate::render::journal::change_lines;

pub struct Story {
    pub title: String,
    /// Why it failed, if it did.
    pub failure: Vec<String>,
    /// Sentences about the whole.
    pub notes: Vec<String>,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Actor {
    Module,
    Cluster,
    User,
    Fault,
}

pub(super) struct Step {
    /// None for what concerns every object, such as a scenario's step or a fault.
    pub owner: Option<Key>,
    pub time: Option<Timestamp>,
    pub actor: Actor,
    pub name: String,
    pub reason: String,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Created,
    Changed,
    Deleted,
    Failed,
}

/// One write.
pub(super) struct Mark {
    pub object: Key,
    pub effect: Effect,
    /// What changed, in a few words.
    pub gist: String,
    pub diff: Vec<String>,
}

impl Step {
    pub fn has_failed(&self) -> bool {
        self.marks.iter().any(|mark| mark.effect == Effect::Failed)
    }

    fn aside(actor: Actor, name: &str, text: &str) -> Self {
        Self {
            owner: None,
            time: None,
            actor,
            name: name.into(),
            reason: text.into(),
            marks: Vec::new(),
        }
    }

    fn of_change(change: &Change, owner: &Key, secrets: &Secrets) -> Self {
        let (actor, name, reason) = match (&change.by, &change.note) {
            (Some(by), _) => {
                let reason = Record::new(by, secrets.clone()).reason();
                (
                    Actor::Module,
                    &*by.input.module.name,
                    reason.unwrap_or_default(),
                )
            }
            (None, Some(note)) => (Actor::Cluster, "the cluster", note.clone()),
            (None, None) => (Actor::User, "a user", String::new()),
        };
        Self {
            owner: Some(owner.clone()),
            time: Some(change.at),
            ..Self::aside(actor, name, &reason)
        }
    }
}

impl Mark {
    fn of_change(change: &Change, catalog: &Catalog, secrets: &Secrets) -> Self {
        let info = catalog.get(&change.key.kind);
        let [before, after] = [&change.before, &change.after].map(Option::as_ref);
        let difference = Difference::new(&info, before, after, secrets);
        let (effect, gist) = match (before, after) {
            (None, _) => (Effect::Created, String::new()),
            (_, None) => (Effect::Deleted, String::new()),
            _ => (Effect::Changed, changes::summary(&difference)),
        };
        Self {
            object: change.key.clone(),
            effect,
            gist,
            diff: difference.changes.iter().flat_map(change_lines).collect(),
        }
    }

    fn of_outcome(object: Key, outcome: &Outcome) -> Option<Self> {
        if let Some(cause) = &outcome.message {
            return Some(Self::failure(object, cause));
        }
        let first = outcome.changes.first()?;
        let effect = match (first.path.is_empty(), &first.after) {
            (true, Some(_)) => Effect::Created,
            (true, None) => Effect::Deleted,
            (false, _) => Effect::Changed,
        };
        let paths: Vec<_> = outcome.changes.iter().map(|own| &*own.path).collect();
        Some(Self {
            object,
            effect,
            gist: paths.join(", "),
            diff: outcome.changes.iter().flat_map(change_lines).collect(),
        })
    }

    fn failure(object: Key, cause: &str) -> Self {
        Self {
            object,
            effect: Effect::Failed,
            gist: cause.into(),
            diff: vec![cause.into()],
        }
    }
}

impl Story {
    fn new(title: &str, steps: Vec<Step>) -> Self {
        Self {
            title: title.into(),
            failure: Vec::new(),
            notes: Vec::new(),
            steps,
        }
    }

    pub fn of_run(title: &str, entries: &[Entry], catalog: &Catalog, secrets: &Secrets) -> Self {
        let owners = owners(entries);
        let mut steps: Vec<Step> = Vec::new();
        let mut last_decision = None;
        for entry in entries {
            let change = match entry {
                Entry::Change(change) if change.is_event() => continue,
                Entry::Change(change) => change,
                Entry::Step(text) | Entry::Fault(text) => {
                    steps.push(match entry {
                        Entry::Fault(_) => Step::aside(Actor::Fault, "fault", text),
                        _ => Step::aside(Actor::User, "step", text),
                    });
                    last_decision = None;
                    continue;
                }
            };

            // The writes of one plan are one step, unless something has come between them.
            let decision = change.by.as_ref().map(Arc::as_ptr);
            if decision.is_none() || decision != last_decision {
                let owner = match &change.by {
                    Some(by) => by.input.object.key(),
                    None => owners.get(&change.key).unwrap_or(&&change.key),
                };
                steps.push(Step::of_change(change, owner, secrets));
            }
            last_decision = decision;
            if let Some(step) = steps.last_mut() {
                step.marks.push(Mark::of_change(change, catalog, secrets));
            }
        }
        Self::new(title, steps)
    }

    pub fn of_journal(title: &str, entries: &[trimtab_journal::Entry]) -> Self {
        let mut steps = Vec::new();
        for entry in entries {
            let mut marks = Vec::new();
            if entry.plan.error().is_some() {
                marks.push(Mark::failure(entry.object.key(), entry.reason()));
            }
            for (_, target, outcome) in entry.actions() {
                marks.extend(outcome.and_then(|outcome| Mark::of_outcome(target, outcome)));
            }
            if !marks.is_empty() {
                let name = format!("{} #{}", entry.module.name, entry.id);
                steps.push(Step {
                    owner: Some(entry.object.key()),
                    time: Some(entry.time),
                    marks,
                    ..Step::aside(Actor::Module, &name, entry.reason())
                });
            }
        }
        Self::new(title, steps)
    }
}

/// For each object that a module wrote, the one that it was reconciling then. A reconciled object is its own.
fn owners(entries: &[Entry]) -> BTreeMap<&Key, &Key> {
    let mut owners = BTreeMap::new();
    for entry in entries {
        if let Entry::Change(change) = entry
            && let Some(by) = &change.by
        {
            let reconciled = by.input.object.key();
            owners.insert(reconciled, reconciled);
            owners.entry(&change.key).or_insert(reconciled);
        }
    }
    owners
}
