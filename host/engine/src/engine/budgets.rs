//! Holds back the deletes that are past a module's budget, or past what a new spec may delete, until a person releases them.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use jiff::Timestamp;
use trimtab_model::{Key, Object};

use super::modules::Modules;
use crate::budget::{DeleteBudget, Ledger, Spending};
use crate::decision::{Decision, Module};
use crate::first_decisions::FirstDecision;
use crate::work_id::WorkId;

const PAST_BUDGET: &str = "it is past the module's deleteBudget, and waits for a release";
const PAST_FIRST_DELETES: &str =
    "it is more than a new spec with no deleteBudget may delete, and waits for a release";

/// The deletes of one plan that wait.
#[derive(Clone)]
struct WaitingDeletes {
    /// The module whose budget they are past.
    payer: Arc<str>,
    /// Each object's key and uid.
    objects: Vec<(Key, String)>,
}

/// What each module has deleted, and the deletes that wait.
#[derive(Clone, Default)]
pub struct Budgets {
    /// By a module's name. A ledger outlasts a swap and a suspension.
    ledgers: OrdMap<Arc<str>, Ledger>,
    waiting: OrdMap<WorkId, WaitingDeletes>,
}

/// The deletes that wait are left out, since the decisions find them again.
impl Hash for Budgets {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.ledgers.hash(hasher);
    }
}

impl Budgets {
    /// Pays for the deletes of `decision`, and gives the indexes of the steps that must wait, with the cause.
    /// It brings `first_decision`, which is that of the same object, up to date.
    pub(super) fn charge(
        &mut self,
        decision: &Decision,
        first_decision: &mut Option<FirstDecision>,
        modules: &Modules,
        now: Timestamp,
    ) -> Vec<(usize, &'static str)> {
        self.drop_waiting(&decision.id);
        let module = &decision.input.module;
        if module.is_shadow() {
            return Vec::new();
        }

        let first = module
            .spec_version
            .as_ref()
            .map(|spec| match first_decision {
                Some(first) if first.digest == spec.digest => first.clone(),
                _ => FirstDecision {
                    is_pending: !self.is_spec_decided(&module.name),
                    ..FirstDecision::pending(spec)
                },
            });
        let is_first = first
            .as_ref()
            .is_some_and(|own| own.is_continued_by(decision));
        let waiting = match payer_for(module, modules) {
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
            *first_decision = Some(first);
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
        self.waiting.insert(decision.id.clone(), waiting);
        steps
    }

    pub(super) fn drop_waiting(&mut self, id: &WorkId) {
        self.waiting.remove(id);
    }

    /// Lets the waiting deletes of the module `name` go ahead, if it is since `exceeded_at` that they wait.
    /// Gives the work whose deletes they are.
    pub(super) fn release(
        &mut self,
        name: &str,
        exceeded_at: Timestamp,
        now: Timestamp,
    ) -> Vec<WorkId> {
        let mut ids = Vec::new();
        let mut uids = OrdSet::new();
        for (id, waiting) in self.waiting_for(name) {
            ids.push(id.clone());
            uids.extend(waiting.objects.iter().map(|(_, uid)| uid.clone()));
        }
        let ledger = self.ledgers.get_mut(name);
        let Some(ledger) = ledger.filter(|own| own.spending.exceeded_at == Some(exceeded_at))
        else {
            return Vec::new();
        };
        ledger.start_period(now, uids);
        ledger.released = Some(exceeded_at);
        ids
    }

    pub(super) fn is_exceeded(&self, name: &str) -> bool {
        let ledger = self.ledgers.get(name);
        ledger.is_some_and(|own| own.spending.exceeded_at.is_some())
    }

    pub(super) fn is_spec_decided(&self, name: &str) -> bool {
        self.ledgers
            .get(name)
            .is_some_and(|ledger| ledger.is_spec_decided)
    }

    /// Says whether each object has had its first decision under the spec of the module `name`. Other
    /// replicas and earlier hosts have a part in that, so the engine cannot tell.
    pub fn set_spec_decided(&mut self, name: &str, is_decided: bool) {
        self.ledgers.entry(name.into()).or_default().is_spec_decided = is_decided;
    }

    fn waiting_for(&self, name: &str) -> impl Iterator<Item = (&WorkId, &WaitingDeletes)> {
        let all = self.waiting.iter();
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
}

/// A canary spends its stable module's budget, if that has one.
fn payer_for(module: &Module, modules: &Modules) -> Option<(Arc<str>, DeleteBudget)> {
    if let Some((_, stable)) = modules.named(module.stable_name())
        && let Some(budget) = stable.delete_budget
    {
        return Some((stable.name.clone(), budget));
    }
    Some((module.name.clone(), module.delete_budget?))
}

fn uids(objects: &[&Object]) -> Vec<String> {
    objects.iter().map(|object| object.uid().into()).collect()
}
