//! The rules that each object breaks, as its last decision found them.

use imbl::OrdMap;
use trimtab_model::Key;

use super::modules::Modules;
use crate::decision::Decision;
use crate::plan::PolicyViolation;
use crate::work_id::WorkId;

/// An object that breaks some of a module's rules.
#[derive(Clone, Copy, Debug)]
pub struct Violator<'a> {
    /// The module's name.
    pub module: &'a str,
    /// The object's key.
    pub object: &'a Key,
    /// The object's uid.
    pub uid: &'a str,
    /// What its last plan said, without Secret values.
    pub violations: &'a [PolicyViolation],
}

#[derive(Clone)]
struct Found {
    uid: String,
    violations: Vec<PolicyViolation>,
}

/// An object with none has no entry.
#[derive(Clone, Default)]
pub(super) struct Violations(OrdMap<WorkId, Found>);

impl Violations {
    /// Keeps the violations of `decision`, and gives those that are new.
    pub fn note(&mut self, decision: &Decision) -> Vec<PolicyViolation> {
        let mut found = Vec::new();
        if decision.violation_count() > 0 {
            found = decision.violations(&decision.secrets());
        }
        let mut known = self.forget(&decision.id);
        let mut new = found.clone();
        new.retain(|own| !known.contains(own));

        // What the rules of a failed decision had found before may still hold.
        let is_untold = |old: &PolicyViolation| found.iter().all(|own| own.rule != old.rule);
        known.retain(|old| decision.result.is_err() && is_untold(old));
        known.extend(found);
        self.keep(decision, known);
        new
    }

    /// Takes back the `new` violations of a decision that is made again, so that the next finds them new too.
    pub fn take_back(&mut self, decision: &Decision, new: &[PolicyViolation]) {
        let mut known = self.forget(&decision.id);
        known.retain(|own| !new.contains(own));
        self.keep(decision, known);
    }

    /// Removes the violations of an object, and gives them.
    pub fn forget(&mut self, id: &WorkId) -> Vec<PolicyViolation> {
        let found = self.0.remove(id);
        found.map(|own| own.violations).unwrap_or_default()
    }

    fn keep(&mut self, decision: &Decision, violations: Vec<PolicyViolation>) {
        if !violations.is_empty() {
            let uid = decision.input.object.uid().into();
            self.0
                .insert(decision.id.clone(), Found { uid, violations });
        }
    }

    pub fn of_module(&self, module: usize) -> impl Iterator<Item = &PolicyViolation> {
        WorkId::within(&self.0, module).flat_map(|(_, found)| &found.violations)
    }

    /// By module and then by key.
    pub fn violators<'a>(&'a self, modules: &'a Modules) -> impl Iterator<Item = Violator<'a>> {
        self.0.iter().filter_map(|(id, found)| {
            Some(Violator {
                module: &modules.at(id.module)?.name,
                object: &id.key,
                uid: &found.uid,
                violations: &found.violations,
            })
        })
    }
}
