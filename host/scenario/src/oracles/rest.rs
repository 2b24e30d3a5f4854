//! A run that has come to rest: the order in which the oracles judge it, and what they share.

use std::sync::Arc;

use imbl::OrdMap;
use serde_json::Value;
use trimtab_engine::{Decision, Engine, Module, Secrets};
use trimtab_memory::Workloads;
use trimtab_model::{Key, Object, text};

use super::Ledger;
use super::settled::reports_a_problem;
use super::truth::delay_of;
use crate::format::Oracle;
use crate::fresh::{End, Present};
use crate::leaves;
use crate::outside::EDITED;
use crate::step::StepKind;
use crate::violation::Violation;

const MAX_FIELDS_SHOWN: usize = 6;
const MAX_VALUE_BYTES: usize = 120;

/// By module and object, the last decision of a run.
pub(crate) type LastDecisions = OrdMap<(Arc<str>, Key), Arc<Decision>>;

/// A run that is at rest.
pub(crate) struct Rest<'a> {
    pub present: &'a Present<'a>,
    pub ledger: &'a Ledger,
    pub engine: &'a Engine,
    pub last_decisions: &'a LastDecisions,
    pub has_faults: bool,
    pub fresh: Arc<End>,
    pub modules: Vec<Arc<Module>>,
}

impl Rest<'_> {
    /// The oracles of a set go first, since they name both sides of what the others see as one failure.
    pub fn check(&self) -> Result<(), Violation> {
        let scenario = &self.present.script.scenario;
        // These look only at new clusters, on which a fault has no bearing.
        if !self.has_faults {
            self.check_set()?;
        }
        if scenario.asks(Oracle::NoHarm) {
            self.check_twins()?;
            if self.present.steps_done == scenario.steps.len() {
                self.ledger.harm.check_takeovers()?;
            }
        }
        if scenario.asks(Oracle::NoFailure) {
            self.check_failures()?;
        }
        if scenario.asks(Oracle::NoLeaks) {
            self.check_finalizers()?;
            self.check_leaks()?;
        }
        if scenario.asks(Oracle::Truthful) {
            self.check_claims()?;
            self.check_for_false_failure()?;
        }
        if self.has_other_winner() || self.is_held_back() {
            return Ok(());
        }
        if scenario.asks(Oracle::Recovers) {
            self.check_recovery()?;
        }
        if scenario.asks(Oracle::SameEnd) {
            self.check_children()?;
        }
        if scenario.asks(Oracle::EditsArrive) {
            self.check_arrivals()?;
        }
        Ok(())
    }

    fn check_set(&self) -> Result<(), Violation> {
        let scenario = &self.present.script.scenario;
        if scenario.asks(Oracle::Admitted) {
            self.check_policies()?;
        }
        if scenario.asks(Oracle::AnyOrder) {
            self.check_orders()?;
        }
        if scenario.asks(Oracle::NoFight) || scenario.asks(Oracle::NoOverride) {
            self.check_appliers()?;
        }
        Ok(())
    }

    pub(super) fn last_decisions_about(&self, key: &Key) -> impl Iterator<Item = &Arc<Decision>> {
        let modules = self.modules.iter();
        modules
            .filter_map(move |module| self.last_decisions.get(&(module.name.clone(), key.clone())))
    }

    /// Whether a rollout or a Job has been made to stand otherwise than on the new cluster.
    ///
    /// A module may rightly stop for good once its Job has failed, or has been deleted before it saw the result.
    fn is_held_back(&self) -> bool {
        if self.ledger.has_lost_job && self.present.objects.iter().any(reports_a_problem) {
            return true;
        }
        let mut steps = self.present.script.scenario.steps[..self.present.steps_done].iter();
        let has_steered =
            steps.any(|step| matches!(step.kind, StepKind::Steer(..) | StepKind::Complete(_)));
        let may_differ = |object: &Object| {
            let key = object.key();
            key.kind.is("batch", "Job") || (Workloads::controls(key) && delay_of(object).is_some())
        };
        let new = self.fresh.simulation.cluster().objects();
        has_steered
            && self
                .present
                .objects
                .iter()
                .chain(new.iter())
                .any(may_differ)
    }

    /// Whether a field or a pause has a module leave the owner at `key` as it is.
    pub(super) fn is_resting(&self, key: &Key) -> bool {
        self.modules
            .iter()
            .any(|module| self.rests_for(module, key))
    }

    pub(super) fn rests_for(&self, module: &Module, key: &Key) -> bool {
        let sample = self.present.script.start().1.get(key);
        let edited = self.present.user_objects.get(key);
        let is_edited = |pointer: &String| {
            let [sample, edited] = [sample, edited].map(|side| side?.pointer(pointer));
            sample != edited
        };
        let owner = self.present.objects.get(key);
        module.manifest.history.fields.iter().any(is_edited)
            || owner.is_some_and(|owner| module.is_paused_for(owner))
    }

    /// `whose` says what `new` is.
    pub(super) fn differences(
        &self,
        key: &Key,
        whose: &str,
        new: &leaves::Leaves,
        own: &leaves::Leaves,
    ) -> Vec<String> {
        let mut details = Vec::new();
        // A field that an outsider has taken is no longer the module's to remove.
        let is_outsiders = |value: Option<&Value>| {
            value.is_some_and(|value| EDITED.iter().any(|own| value == own))
        };
        let differences = leaves::differences(new, own)
            .filter(|(_, new, own)| new.is_some() || !is_outsiders(*own));
        for (path, new, own) in differences.take(MAX_FIELDS_SHOWN) {
            if details.is_empty() {
                details.push(format!("{key} differs (- {whose}, + here):"));
            }
            for (sign, value) in [("-", new), ("+", own)] {
                details
                    .extend(value.map(|value| format!("{sign} {path}: {}", self.show(key, value))));
            }
        }
        details
    }

    fn show(&self, key: &Key, value: &Value) -> String {
        if Secrets::is_secret(&key.kind) {
            return "<redacted>".into();
        }
        text::shorten(self.masked(&value.to_string()), MAX_VALUE_BYTES)
    }

    /// `text` without the values of the Secrets at the start and now.
    pub(super) fn masked(&self, text: &str) -> String {
        let mut secrets = Secrets::default();
        let start = self.present.script.start().0.objects();
        for object in start.iter().chain(self.present.objects.iter()) {
            secrets.learn_object(object);
        }
        secrets.scrub(text)
    }
}
