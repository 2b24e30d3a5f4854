//! Holds back the deletes that are past a module's budget, until a person releases them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_model::Key;

use super::Engine;
use crate::budget::{DeleteBudget, Spending};
use crate::decision::{Decision, Module, Wake};
use crate::work_id::WorkId;

/// The deletes of one plan that wait.
#[derive(Clone)]
pub(super) struct WaitingDeletes {
    /// The module whose budget they are past.
    payer: Arc<str>,
    /// Each object's key and uid.
    objects: Vec<(Key, String)>,
}

impl Engine {
    /// Pays for the deletes of `decision`, and gives the indexes of the steps that must wait.
    pub(super) fn budget_deletes(&mut self, decision: &Decision, now: Timestamp) -> Vec<usize> {
        self.waiting_deletes.remove(&decision.id);
        let Some((payer, budget)) = self.payer_for(&decision.input.module) else {
            return Vec::new();
        };
        let ledger = self.ledgers.entry(payer.clone()).or_default();

        let mut indexes = Vec::new();
        let mut objects = Vec::new();
        for (index, step) in decision.steps().iter().enumerate() {
            if step.deletes()
                && let Some(object) = &step.read
                && !ledger.allows(object.uid())
            {
                indexes.push(index);
                objects.push((object.key().clone(), object.uid().to_owned()));
            }
        }
        let uids = objects.iter().map(|(_, uid)| uid.clone()).collect();
        if objects.is_empty() || ledger.spend(uids, budget, now) {
            return Vec::new();
        }
        let waiting = WaitingDeletes { payer, objects };
        self.waiting_deletes.insert(decision.id.clone(), waiting);
        indexes
    }

    /// A canary spends its stable module's budget, if that has one.
    fn payer_for(&self, module: &Module) -> Option<(Arc<str>, DeleteBudget)> {
        if module.shadow {
            return None;
        }
        if let Some(stable) = self.module(module.stable_name())
            && let Some(budget) = stable.delete_budget
        {
            return Some((stable.name.clone(), budget));
        }
        Some((module.name.clone(), module.delete_budget?))
    }

    fn waiting_for(&self, name: &str) -> impl Iterator<Item = (&WorkId, &WaitingDeletes)> {
        let all = self.waiting_deletes.iter();
        all.filter(move |(_, waiting)| *waiting.payer == *name)
    }

    /// The objects whose deletes are past the budget of the module `name`.
    pub fn waiting_deletes(&self, name: &str) -> BTreeSet<Key> {
        let objects = self.waiting_for(name).flat_map(|(_, own)| &own.objects);
        objects.map(|(key, _)| key.clone()).collect()
    }

    /// By module, what has been spent. A host that takes over gives each to [`Self::adopt_spending`].
    pub fn spendings(&self) -> impl Iterator<Item = (&Arc<str>, Spending)> {
        let ledgers = self.ledgers.iter();
        ledgers.map(|(name, ledger)| (name, ledger.spending))
    }

    /// Takes in what an earlier host or another replica has spent for the module `name`.
    pub fn adopt_spending(&mut self, name: &str, recorded: Spending) {
        self.ledgers.entry(name.into()).or_default().adopt(recorded);
    }

    /// Forgets what the module `name` has spent, as when its resource is deleted.
    pub fn forget_spending(&mut self, name: &str) {
        self.ledgers.remove(name);
    }

    /// Lets the waiting deletes of the module `name` go ahead, if it is since `exceeded_at` that they wait.
    pub fn release_deletes(&mut self, name: &str, exceeded_at: Timestamp, now: Timestamp) {
        let mut ids = Vec::new();
        let mut uids = imbl::OrdSet::new();
        for (id, waiting) in self.waiting_for(name) {
            ids.push(id.clone());
            uids.extend(waiting.objects.iter().map(|(_, uid)| uid.clone()));
        }
        if let Some(ledger) = self.ledgers.get_mut(name)
            && ledger.spending.exceeded_at == Some(exceeded_at)
        {
            ledger.start_period(now, uids);
            for id in ids {
                self.wake(id, Wake::Retry);
            }
        }
    }
}
