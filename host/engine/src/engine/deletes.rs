//! Holds back the deletes that are past a module's budget, or past what a new spec may delete, until a person releases them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use trimtab_model::{Key, Object};

use super::Engine;
use crate::budget::{DeleteBudget, Ledger, Spending};
use crate::decision::{Decision, Module, Wake};
use crate::first_decisions::FirstDecision;
use crate::work_id::WorkId;

/// The deletes of one plan that wait.
#[derive(Clone)]
pub(super) struct WaitingDeletes {
    /// The module whose budget they are past.
    payer: Arc<str>,
    /// Each object's key and uid.
    objects: Vec<(Key, String)>,
}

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

const PAST_BUDGET: &str = "it is past the module's deleteBudget, and waits for a release";
const PAST_FIRST_DELETES: &str =
    "it is more than a new spec with no deleteBudget may delete, and waits for a release";

impl Engine {
    /// Pays for the deletes of `decision`, and gives the indexes of the steps that must wait, with the cause.
    pub(super) fn budget_deletes(
        &mut self,
        decision: &Decision,
        now: Timestamp,
    ) -> Vec<(usize, &'static str)> {
        self.waiting_deletes.remove(&decision.id);
        let module = &decision.input.module;
        if module.shadow {
            return Vec::new();
        }

        let first = self.first_decision_of(decision);
        let is_first = first
            .as_ref()
            .is_some_and(|own| own.is_continued_by(decision));
        let waiting = match self.payer_for(module) {
            Some((payer, budget)) => self.pay(decision, payer, PAST_BUDGET, |ledger, objects| {
                ledger.spend(uids(objects), budget, now)
            }),
            // What goes with an owner that someone has deleted is not the spec's doing.
            None if is_first && !decision.input.object.is_deleting() => {
                let payer = module.name.clone();
                self.pay(decision, payer, PAST_FIRST_DELETES, |ledger, objects| {
                    let mut specs = module.spec_version.iter();
                    let has_protected =
                        specs.any(|spec| objects.iter().any(|own| spec.protects(own)));
                    ledger.spend_first(uids(objects), has_protected, now)
                })
            }
            None => Vec::new(),
        };

        if let Some(mut first) = first
            && decision.gaps.is_empty()
        {
            first.note(decision, is_first && !waiting.is_empty());
            self.work[&decision.id].first_decision = Some(first);
        }
        waiting
    }

    /// Has `spend` pay, from the ledger of `payer`, for the deletes that are not paid for yet.
    fn pay(
        &mut self,
        decision: &Decision,
        payer: Arc<str>,
        cause: &'static str,
        spend: impl FnOnce(&mut Ledger, &[&Object]) -> bool,
    ) -> Vec<(usize, &'static str)> {
        let ledger = self.ledgers.entry(payer.clone()).or_default();
        let mut steps = Vec::new();
        let mut objects = Vec::new();
        for (index, step) in decision.steps().iter().enumerate() {
            if step.deletes()
                && let Some(object) = &step.read
                && !ledger.allows(object.uid())
            {
                steps.push((index, cause));
                objects.push(object);
            }
        }
        if objects.is_empty() || spend(ledger, &objects) {
            return Vec::new();
        }

        let keys = objects.iter().map(|object| object.key().clone());
        let objects = keys.zip(uids(&objects)).collect();
        let waiting = WaitingDeletes { payer, objects };
        self.waiting_deletes.insert(decision.id.clone(), waiting);
        steps
    }

    /// How things stood before `decision`, if its module's first decisions have a limit.
    fn first_decision_of(&self, decision: &Decision) -> Option<FirstDecision> {
        let module = &decision.input.module;
        let spec = module.spec_version.as_ref()?;
        Some(match &self.work[&decision.id].first_decision {
            Some(first) if first.digest == spec.digest => first.clone(),
            _ => FirstDecision {
                is_pending: !self.is_spec_decided(&module.name),
                ..FirstDecision::pending(spec)
            },
        })
    }

    /// Takes the spec of the module at `index` for new to those of `keys` that it is about to get from its canary.
    pub(super) fn note_handover(&mut self, index: usize, keys: &BTreeSet<Key>) {
        let Some(module) = self.modules[index].clone() else {
            return;
        };
        let Some(spec) = &module.spec_version else {
            return;
        };
        for other in (0..self.modules.len()).filter(|other| *other != index) {
            // A canary that has been removed is known only by its work.
            let writer = self
                .work_of(other)
                .find_map(|(_, work)| work.writes_as.clone());
            if writer.as_ref() != Some(&module.writes_as) {
                continue;
            }
            for key in &self.known_keys(other) & keys {
                let work = self.work.entry(WorkId::new(index, &key)).or_default();
                work.first_decision
                    .get_or_insert(FirstDecision::pending(spec));
            }
        }
    }

    fn is_spec_decided(&self, name: &str) -> bool {
        self.ledgers
            .get(name)
            .is_some_and(|ledger| ledger.is_spec_decided)
    }

    /// Says whether each object has had its first decision under the spec of the module `name`. Other
    /// replicas and earlier hosts have a part in that, so the engine cannot tell.
    pub fn set_spec_decided(&mut self, name: &str, is_decided: bool) {
        self.ledgers.entry(name.into()).or_default().is_spec_decided = is_decided;
    }

    /// None unless a module called `name` runs, with a version of its spec.
    pub fn first_decisions(&self, name: &str) -> Option<FirstDecisions> {
        let (index, module) = self.indexed_modules().find(|(_, own)| *own.name == *name)?;
        let digest = &module.spec_version.as_ref()?.digest;
        let mut has_pending = false;
        let mut has_undecided_children = false;
        let mut has_undecided = !self.schedule.is_synced(index);
        for (_, work) in self.work_of(index) {
            match &work.first_decision {
                Some(first) if first.digest == *digest => {
                    has_pending |= first.is_pending;
                    has_undecided_children |= !first.undecided_children.is_empty();
                }
                _ => has_undecided = true,
            }
        }

        let ledger = self.ledgers.get(name);
        let is_exceeded = ledger.is_some_and(|ledger| ledger.spending.exceeded_at.is_some());
        Some(if has_undecided && !self.is_spec_decided(name) {
            FirstDecisions::UnderWay
        } else if has_undecided_children || (has_pending && is_exceeded) {
            FirstDecisions::Holding
        } else if self.is_spec_decided(name) {
            FirstDecisions::Over
        } else {
            FirstDecisions::Made
        })
    }

    /// A canary spends its stable module's budget, if that has one.
    fn payer_for(&self, module: &Module) -> Option<(Arc<str>, DeleteBudget)> {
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

    /// Forgets what the module `name` has spent, and takes its spec for a new one.
    pub fn forget_spending(&mut self, name: &str) {
        self.ledgers.remove(name);
    }

    /// Whether it knows all the deletes that wait for the module `name`. After a start it has yet to find them again.
    pub fn knows_waiting_deletes(&self, name: &str) -> bool {
        let spenders = self.indexed_modules();
        let spenders = Vec::from_iter(
            spenders.filter(|(_, own)| *own.name == *name || **own.stable_name() == *name),
        );
        let has_decided = |index: usize| {
            let mut all = self.work_of(index);
            self.schedule.is_synced(index) && all.all(|(_, work)| work.has_whole_decision)
        };
        !spenders.is_empty() && spenders.iter().all(|(index, _)| has_decided(*index))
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
            ledger.released = Some(exceeded_at);
            for id in ids {
                self.wake(id, Wake::Retry);
            }
        }
    }
}

fn uids(objects: &[&Object]) -> Vec<String> {
    objects.iter().map(|object| object.uid().into()).collect()
}
