//! Who has made and written what, and the oracles that judge a single change by that.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde_json::Value;
use trimtab_conventions::marks::{CHILD_LABEL, JOBS};
use trimtab_conventions::object::is_condition_true;
use trimtab_engine::{Action, Children, Decision, Input, Snapshot};
use trimtab_memory::Change;
use trimtab_model::{Key, Object, Parts};

use super::harm::Harm;
use super::truth::{self, Claims};
use super::{Overtaken, stale};
use crate::format::Oracle;
use crate::leaves::{self, Leaves};
use crate::script::Script;
use crate::violation::Violation;

/// The decision that made an object.
#[derive(Clone, Hash)]
pub(crate) struct Maker {
    pub module: Arc<str>,
    pub owner: Key,
    uid: String,
    generation: Option<i64>,
}

impl From<&Input> for Maker {
    fn from(input: &Input) -> Self {
        Self {
            module: input.module.writes_as().clone(),
            owner: input.object.key().clone(),
            uid: input.object.uid().into(),
            generation: input.object.generation(),
        }
    }
}

impl Maker {
    /// None unless a module creates an object in `change`.
    pub fn of(change: &Change) -> Option<Self> {
        let input = &change.by.as_ref()?.input;
        let is_creation = change.before.is_none() && !change.is_event();
        is_creation.then(|| input.into())
    }

    /// The objects that modules create in `changes`.
    pub fn all_of(changes: Vec<Change>) -> BTreeMap<Key, Self> {
        let mut made = BTreeMap::new();
        for change in changes {
            made.extend(Self::of(&change).map(|maker| (change.key, maker)));
        }
        made
    }

    /// Whether the owner still exists. A namesake is another.
    pub fn is_in(&self, objects: &Snapshot) -> bool {
        objects
            .get(&self.owner)
            .is_some_and(|owner| owner.uid() == self.uid)
    }
}

#[derive(Clone, Default, Hash)]
pub(crate) struct Ledger {
    /// The objects that modules have made, and that exist.
    pub made: OrdMap<Key, Maker>,
    /// The module that wrote each field last. It is kept only if there are several.
    writers: OrdMap<(Key, String), Arc<str>>,
    /// Each Job that has succeeded, with its owner's uid and generation.
    succeeded: OrdSet<(Key, String, Option<i64>)>,
    /// Whether someone else has deleted a Job that a module made.
    pub(super) has_lost_job: bool,
    /// Whether a fault may have kept the host from seeing a change.
    may_have_missed: bool,
    /// What they have done to the other objects.
    pub harm: Harm,
    pub(super) claims: Claims,
    /// The writes that a step has overtaken, until their owner is decided again.
    pub overtaken: Option<Overtaken>,
    /// The owners whose specs a module has edited for good, as when it clears a trigger.
    self_edited: OrdSet<Key>,
}

impl Ledger {
    /// The host restarts, or its cache falls behind. That sets runs apart only where a child can be a Job.
    pub fn note_gap(&mut self, script: &Script) {
        let mut children = script
            .all_modules()
            .filter_map(|own| own.manifest.children.as_ref());
        self.may_have_missed =
            script.scenario.asks(Oracle::RunOnce) && children.any(Children::has_jobs);
    }

    /// Makes `written`, which is `owner` as its users wrote it, fit for a new owner with the same spec.
    pub fn renew(&self, owner: &Object, written: &mut Value) {
        if self.self_edited.contains(owner.key()) {
            written["spec"] = owner.value()["spec"].take();
        }
        // What a module has reported in place of a sample's value is not the user's to give.
        if let Some(Value::Object(annotations)) = written.pointer_mut("/metadata/annotations") {
            annotations.retain(|name, _| !self.claims.has_annotation(owner.key(), name));
        }
    }

    /// Judges a decision before any of its plan is sent.
    pub fn check_decision(
        &mut self,
        script: &Script,
        decision: &Decision,
        objects: &Snapshot,
    ) -> Result<(), Violation> {
        let owner = decision.input.object.key();
        self.overtaken.take_if(|race| race.owner == *owner);
        if script.scenario.asks(Oracle::Truthful) {
            truth::check_order(decision)?;
        }
        if script.scenario.asks(Oracle::OwnNames) {
            self.check_names(decision, objects)?;
        }
        stale::check_for_stale_news(&script.scenario, decision)
    }

    /// Judges `change`, which led to `objects`, and notes it.
    pub fn record(
        &mut self,
        script: &Script,
        change: &Change,
        objects: &Snapshot,
    ) -> Result<(), Violation> {
        if change.is_event() {
            return Ok(());
        }
        if let Some(overtaken) = &self.overtaken {
            overtaken.check(change)?;
        }
        if let Some(decision) = &change.by
            && script.scenario.asks(Oracle::Neighbours)
        {
            self.check_owner(change, decision, objects)?;
            if script.all_modules().nth(1).is_some() {
                self.check_module(change, decision)?;
            }
        }

        if script.scenario.asks(Oracle::NoHarm) && !self.made.contains_key(&change.key) {
            self.harm.record(change)?;
        }
        if let Some(maker) = Maker::of(change) {
            self.made.insert(change.key.clone(), maker);
        }
        if change.key.kind.is("batch", "Job") && script.scenario.asks(Oracle::RunOnce) {
            self.check_job(change, objects)?;
        }
        if script.scenario.asks(Oracle::Truthful) {
            self.record_claims(change, objects);
        }
        if edits_own_spec(change) {
            self.self_edited.insert(change.key.clone());
        }
        if change.after.is_none() {
            let was_made = self.made.remove(&change.key).is_some();
            self.has_lost_job |=
                was_made && change.by.is_none() && change.key.kind.is("batch", "Job");
            self.self_edited.remove(&change.key);
        }
        Ok(())
    }

    /// One owner's plan may add to what was made for another, but not change or remove any of it.
    fn check_owner(
        &self,
        change: &Change,
        decision: &Decision,
        objects: &Snapshot,
    ) -> Result<(), Violation> {
        let (module, owner) = (&decision.input.module, decision.input.object.key());
        let Some(maker) = self.made.get(&change.key) else {
            return Ok(());
        };
        let is_anothers = maker.owner != *owner && change.key != *owner && maker.is_in(objects);
        if !is_anothers || module.manifest.history.kinds.contains(&change.key.kind) {
            return Ok(());
        }

        let [before, after] = sides(change);
        let mut differences = leaves::differences(&before, &after);
        let Some((path, ..)) = differences.find(|(_, before, _)| before.is_some()) else {
            return Ok(());
        };
        let detail = format!(
            "the plan for {owner} {}, which was made for {}",
            deed(change, path),
            maker.owner
        );
        Err(Violation::of(
            Oracle::Neighbours,
            "one owner harms another",
            [detail],
        ))
    }

    fn check_module(&mut self, change: &Change, decision: &Decision) -> Result<(), Violation> {
        let module = decision.input.module.writes_as();
        let [before, after] = sides(change);
        // A module may delete the object that it reconciles, whoever else has written on it.
        let is_own_end = change.after.is_none() && change.key == *decision.input.object.key();

        for (path, before, after) in leaves::differences(&before, &after) {
            if leaves::is_routine(path) {
                continue;
            }
            let field = (change.key.clone(), path.clone());
            let last = match after {
                Some(_) => self.writers.insert(field, module.clone()),
                None => self.writers.remove(&field),
            };
            let is_its_own = change.after.is_none()
                && self
                    .made
                    .get(&change.key)
                    .is_some_and(|maker| maker.module == *module);
            if let Some(other) = last.filter(|last| last != module && before.is_some())
                && !is_own_end
                && !is_its_own
            {
                let detail = format!("{module} {}, which {other} wrote", deed(change, path));
                return Err(Violation::of(
                    Oracle::Neighbours,
                    "one module undoes another",
                    [detail],
                ));
            }
        }
        Ok(())
    }

    fn check_job(&mut self, change: &Change, objects: &Snapshot) -> Result<(), Violation> {
        let (Some(maker), Some(job)) = (self.made.get(&change.key), &change.after) else {
            return Ok(());
        };
        let work = (change.key.clone(), maker.uid.clone(), maker.generation);
        // The host runs its own child again if that was deleted before it could record the result.
        let owner = objects.get(&maker.owner);
        let record = owner.and_then(|owner| owner.annotation(&JOBS.name(&maker.module)));
        let is_recorded =
            record.is_some_and(|text| text.contains(&format!("\"{}\"", change.key.name)));
        let was_missed = self.may_have_missed && job.label(CHILD_LABEL).is_some() && !is_recorded;

        let job = job.value();
        if is_condition_true(&job, "Complete") {
            self.succeeded.insert(work);
        } else if job["spec"]["suspend"] != true && self.succeeded.contains(&work) && !was_missed {
            let detail = format!(
                "{} has succeeded before, and {} has not changed since",
                change.key, maker.owner
            );
            return Err(Violation::of(Oracle::RunOnce, "work runs twice", [detail]));
        }
        Ok(())
    }
}

/// Whether a module changes the spec of the object that it reconciles, by a patch that is not to be undone.
fn edits_own_spec(change: &Change) -> bool {
    let (Some(decision), Some(before), Some(after)) = (&change.by, &change.before, &change.after)
    else {
        return false;
    };
    let is_lasting_patch = |action: &Action| {
        action.target == change.key && !action.is_temporary && action.verb() == "patch"
    };
    let spec = |object: &Object| object.parts(&Parts::of(["spec"]))["spec"].take();
    change.key == *decision.input.object.key()
        && before.generation() != after.generation()
        && decision
            .steps()
            .iter()
            .any(|step| is_lasting_patch(&step.action))
        && spec(before) != spec(after)
}

fn sides(change: &Change) -> [Leaves; 2] {
    let leaves = |object: &Object| leaves::of(&object.value());
    [&change.before, &change.after].map(|side| side.as_ref().map(leaves).unwrap_or_default())
}

fn deed(change: &Change, path: &str) -> String {
    match change.after {
        Some(_) => format!("changes {path} of {}", change.key),
        None => format!("deletes {}", change.key),
    }
}
