//! The oracle `guarded`: a write that matters does not land once what it rests on has changed.
//!
//! The change comes between a decision and its first request. No guard closes the gap between two requests.

use std::collections::BTreeSet;
use std::fmt;

use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_engine::{Decision, Job, Snapshot};
use trimtab_memory::Change;
use trimtab_model::{Key, Object};

use super::claims::{self, Claim};
use super::sides::{Sides, changes};
use crate::format::Oracle;
use crate::violation::Violation;

/// A write that cannot be taken back, or that others act on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stake {
    Delete(Key),
    Start(Key),
    Claim(Claim),
}

impl Stake {
    /// Those of a plan, in its order.
    pub fn all_of(decision: &Decision) -> Vec<(usize, Self)> {
        let owner = decision.input.object.key();
        let mut stakes = Vec::new();
        for (index, step) in decision.steps().iter().enumerate() {
            let target = &step.action.target;
            let may_matter = step.deletes() || target == owner || target.kind.is("batch", "Job");
            if changes(step) && may_matter {
                let own = Self::of(target, owner, &Sides::of_step(decision, step));
                stakes.extend(own.into_iter().map(|stake| (index, stake)));
            }
        }
        stakes
    }

    fn of(target: &Key, owner: &Key, Sides { before, after }: &Sides) -> Vec<Self> {
        let is_deleting =
            |side: &serde_json::Value| !side["metadata"]["deletionTimestamp"].is_null();
        if !before.is_null() && !is_deleting(before) && (after.is_null() || is_deleting(after)) {
            return vec![Self::Delete(target.clone())];
        }
        let runs = |job: &serde_json::Value| !job.is_null() && job["spec"]["suspend"] != true;
        if target.kind.is("batch", "Job") && runs(after) && !runs(before) {
            return vec![Self::Start(target.clone())];
        }
        if target != owner {
            return Vec::new();
        }
        let gained = claims::gained(before, after);
        gained.into_iter().map(Self::Claim).collect()
    }

    /// What sort of write it is, whatever its target and its value are.
    pub fn sort(&self) -> &'static str {
        match self {
            Self::Delete(_) => "delete",
            Self::Start(_) => "start",
            Self::Claim(Claim::Condition(..)) => "condition",
            Self::Claim(Claim::Field(..)) => "field",
            Self::Claim(Claim::Generation(_)) => "generation",
        }
    }

    /// Whether it is wrong to land after a change to `read`, even if the module would then decide otherwise.
    ///
    /// A claim that names its generation stays true when the spec moves on, and one about a Job that has ended stays
    /// true whatever becomes of that Job. The host confirms its own children only for a new generation.
    pub fn rests_on(&self, read: &Key, decision: &Decision, is_gone: bool) -> bool {
        let is_owner = read == decision.input.object.key();
        let mut answers = decision.reads.answers();
        let object = answers.find(|object| object.key() == read);
        let is_child = object.is_some_and(|object| object.label(CHILD_LABEL).is_some());
        let is_workload = read.kind.group() == "apps";
        match self {
            Self::Delete(_) => !(is_owner && is_gone),
            Self::Start(_) => true,
            Self::Claim(Claim::Condition(_, generation)) => is_owner && generation.is_none(),
            Self::Claim(Claim::Field(..)) => is_owner || (is_workload && !is_child),
            Self::Claim(Claim::Generation(_)) => {
                !is_owner && (is_workload || is_child) && !read.kind.is("batch", "Job")
            }
        }
    }
}

impl fmt::Display for Stake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delete(key) => write!(f, "deletes {key}"),
            Self::Start(key) => write!(f, "starts {key}"),
            Self::Claim(claim) => write!(f, "says {claim}"),
        }
    }
}

/// The writes of a plan in flight that its module would no longer make.
#[derive(Clone, Hash)]
pub(crate) struct Overtaken {
    pub owner: Key,
    /// What has changed since the plan was made.
    read: Key,
    stakes: BTreeSet<Stake>,
}

impl Overtaken {
    /// None unless `decision` would be another now that the cluster has gone from `before` to `after`.
    pub fn of(decision: &Decision, before: &Snapshot, after: &Snapshot) -> Option<Self> {
        let version = |objects: &Snapshot, key: &Key| objects.get(key).map(Object::content_hash);
        let answers = decision.reads.answers().map(Object::key);
        let mut reads = decision.reads.objects.keys().chain(answers);
        let read = reads.find(|key| version(before, key) != version(after, key))?;
        let now = after.get(read);

        let mut stakes = Stake::all_of(decision);
        let is_gone = now.is_none_or(Object::is_deleting);
        stakes.retain(|(_, stake)| stake.rests_on(read, decision, is_gone));
        if stakes.is_empty() {
            return None;
        }

        let again = decide_again(decision, after, read);
        let still_made = again.as_ref().map(Stake::all_of).unwrap_or_default();
        let mut overtaken = BTreeSet::new();
        for (index, stake) in stakes {
            let same = still_made.iter().find(|(_, own)| *own == stake);
            let stands = match (same, &again, &stake) {
                // A claim that now has to follow another write was not true without it.
                (Some((new_index, _)), Some(again), Stake::Claim(_)) => {
                    written_before(again, *new_index).is_subset(&written_before(decision, index))
                }
                _ => same.is_some(),
            };
            if !stands {
                overtaken.insert(stake);
            }
        }
        Some(Self {
            owner: decision.input.object.key().clone(),
            read: read.clone(),
            stakes: overtaken,
        })
    }

    /// Fails if `change` is one of those writes.
    pub fn check(&self, change: &Change) -> Result<(), Violation> {
        let Self { owner, read, .. } = self;
        let by = change.by.as_ref();
        let Some(decision) = by.filter(|by| by.input.object.key() == owner && !change.is_event())
        else {
            return Ok(());
        };
        let landed = Stake::of(&change.key, owner, &Sides::of_change(change));
        let Some(stake) = landed.iter().find(|own| self.stakes.contains(own)) else {
            return Ok(());
        };
        let module = &decision.input.module.name;
        let details = [
            format!("for {owner}, {module} {stake}"),
            format!(
                "but {read} has changed since it was read, and the module would now decide otherwise"
            ),
            format!("make that write depend on {read} being unchanged, by a guard or an assert"),
        ];
        Err(Violation::of(
            Oracle::Guarded,
            "a guard is missing",
            details,
        ))
    }
}

/// The other objects that a plan changes before its step at `index`.
fn written_before(decision: &Decision, index: usize) -> BTreeSet<&Key> {
    let earlier = decision.steps()[..index]
        .iter()
        .filter(|step| changes(step));
    let targets = earlier.map(|step| &step.action.target);
    targets
        .filter(|target| *target != decision.input.object.key())
        .collect()
}

/// Makes `decision` again, with the object at `changed` as `objects` have it. None if the module would not be asked.
///
/// What else it read stays as it was read, so that a stale cache has no part in the difference.
fn decide_again(decision: &Decision, objects: &Snapshot, changed: &Key) -> Option<Decision> {
    let mut reads = decision.reads.clone();
    for object in std::mem::take(&mut reads.lists).into_values().flatten() {
        reads.objects.insert(object.key().clone(), Some(object));
    }
    reads.objects.remove(changed);
    for object in objects.iter() {
        let entry = reads.objects.entry(object.key().clone());
        entry.or_insert_with(|| Some(object.clone()));
    }

    let mut input = decision.input.clone();
    input.object = reads.objects.get(input.object.key())?.clone()?;
    input.standing = input.module.standing(&input.object)?;
    Some(Job::replay(input, &reads, decision.catalog.clone(), false).run())
}
