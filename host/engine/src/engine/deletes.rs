//! Tells how far a module's deletes have come, and releases those that wait. [`Budgets`] counts them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use trimtab_model::Key;

use super::{Budgets, Engine};
use crate::decision::Wake;
use crate::first_decisions::FirstDecision;
use crate::work_id::WorkId;

/// How far the first decisions under a module's spec have come in this engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstDecisions {
    /// The caches are being filled, or some objects have had none yet.
    UnderWay,
    /// Deletes were held back, and have been neither released nor dropped from their plans. Or a plan has put off
    /// what becomes of a child.
    Holding,
    /// Each object has had one.
    Made,
    /// The engine has been told that the spec is no longer new.
    Over,
}

impl Engine {
    /// What the modules have deleted, and the deletes that wait.
    pub fn budgets(&self) -> &Budgets {
        &self.budgets
    }

    /// The budgets, to tell them what other hosts have done.
    pub fn budgets_mut(&mut self) -> &mut Budgets {
        &mut self.budgets
    }

    /// Takes the spec of the module at `index` for new to those of `keys` that it is about to get from its canary.
    pub(super) fn note_handover(&mut self, index: usize, keys: &BTreeSet<Key>) {
        let Some(module) = self.modules.at(index).cloned() else {
            return;
        };
        let Some(spec) = &module.spec_version else {
            return;
        };
        for other in self.modules.indexes().filter(|other| *other != index) {
            // A canary that has been removed is known only by its work.
            let writer =
                WorkId::within(&self.work, other).find_map(|(_, work)| work.writes_as.clone());
            if writer.as_ref() != Some(module.writes_as()) {
                continue;
            }
            for key in &self.known_keys(other) & keys {
                let work = self.work.entry(WorkId::new(index, &key)).or_default();
                work.first_decision
                    .get_or_insert(FirstDecision::pending(spec));
            }
        }
    }

    /// None unless a module called `name` runs, with a version of its spec.
    pub fn first_decisions(&self, name: &str) -> Option<FirstDecisions> {
        let (index, module) = self.modules.named(name)?;
        let digest = &module.spec_version.as_ref()?.digest;
        let mut has_pending = false;
        let mut has_undecided_children = false;
        let mut has_undecided = !self.schedule.is_synced(index);
        for (_, work) in WorkId::within(&self.work, index) {
            match &work.first_decision {
                Some(first) if first.digest == *digest => {
                    has_pending |= first.is_pending;
                    has_undecided_children |= !first.undecided_children.is_empty();
                }
                _ => has_undecided = true,
            }
        }

        let is_exceeded = self.budgets.is_exceeded(name);
        let is_spec_decided = self.budgets.is_spec_decided(name);
        Some(if has_undecided && !is_spec_decided {
            FirstDecisions::UnderWay
        } else if has_undecided_children || (has_pending && is_exceeded) {
            FirstDecisions::Holding
        } else if is_spec_decided {
            FirstDecisions::Over
        } else {
            FirstDecisions::Made
        })
    }

    /// Whether it knows all the deletes that wait for the module `name`. After a start it has yet to find them again.
    pub fn knows_waiting_deletes(&self, name: &str) -> bool {
        let spenders = self.modules.indexed();
        let spenders = Vec::from_iter(
            spenders.filter(|(_, own)| *own.name == *name || **own.stable_name() == *name),
        );
        let has_decided = |index: usize| {
            let mut all = WorkId::within(&self.work, index);
            self.schedule.is_synced(index) && all.all(|(_, work)| work.has_whole_decision)
        };
        !spenders.is_empty() && spenders.iter().all(|(index, _)| has_decided(*index))
    }

    /// Lets the waiting deletes of the module `name` go ahead, if it is since `exceeded_at` that they wait.
    pub fn release_deletes(&mut self, name: &str, exceeded_at: Timestamp, now: Timestamp) {
        for id in self.budgets.release(name, exceeded_at, now) {
            self.wake(id, Wake::Retry);
        }
    }
}
