//! The oracles `admitted` and `anyOrder`: modules that are each right alone, and wrong together.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use trimtab_engine::Module;
use trimtab_model::Key;

use super::Maker;
use super::rest::Rest;
use super::trial::{Breach, Trial};
use crate::format::Oracle;
use crate::fresh::Present;
use crate::leaves::{self, Leaves};
use crate::violation::Violation;

const POLICY: &str = "ValidatingAdmissionPolicy";

impl Rest<'_> {
    pub(super) fn check_policies(&self) -> Result<(), Violation> {
        if self.modules.len() < 2 && self.server_policies().next().is_none() {
            return Ok(());
        }
        let all = self.present.trial(None, &self.modules);
        for (subject, breach) in &all.breaches {
            let found = self.mutation_behind(subject, breach, &all);
            let found = found.or_else(|| self.child_behind(subject, breach, &all));
            if let Some((title, mut details)) = found {
                details.push(breach.objection.clone());
                details.extend(self.expressions_behind(breach));
                let details = details.iter().map(|line| self.masked(line));
                return Err(Violation::of(Oracle::Admitted, title, details));
            }
        }
        Ok(())
    }

    /// The change without which the object would keep the rule.
    fn mutation_behind(
        &self,
        subject: &(Key, String),
        breach: &Breach,
        all: &Trial,
    ) -> Option<(&'static str, Vec<String>)> {
        let title = "a mutation breaks a rule";
        let (key, rule) = subject;
        if let Some(write) = &breach.write {
            let fields = write.fields.join(", ");
            let detail = format!("{} would change {fields} of {key}", write.maker.module);
            return (write.maker.owner == *key).then(|| (title, vec![detail]));
        }

        for module in self.changers_of(key) {
            let mut others = self.modules.clone();
            others.retain(|other| other.name != module.name);
            let without = self.present.trial(None, &others);
            let is_its_own_rule = rule.starts_with(&format!("{}/", module.name));
            if is_its_own_rule || without.objects.get(key).is_none() {
                continue;
            }
            if !without.breaches.contains_key(subject) {
                let whose = format!("without {}", module.name);
                let [without, with] = [&*without, all].map(|trial| written(&trial.value(key)));
                return Some((title, self.differences(key, &whose, &without, &with)));
            }
        }
        None
    }

    /// A child that the samples get unharmed is refused for a made-up value, and then the policy only does its job.
    fn child_behind(
        &self,
        subject: &(Key, String),
        breach: &Breach,
        all: &Trial,
    ) -> Option<(&'static str, Vec<String>)> {
        let (key, _) = subject;
        let writer = breach.write.as_ref().map(|write| &write.maker);
        let Maker { module, owner, .. } = writer.or(all.made.get(key))?;
        let script = self.present.script;
        script.start().1.get(owner)?;

        let samples = Present::at_start(script).trial(None, &self.modules);
        if samples.objects.get(key).is_some() && !samples.breaches.contains_key(subject) {
            return None;
        }
        let detail = format!("{module} writes {key} for {owner}");
        Some(("a policy refuses a child", vec![detail]))
    }

    /// The expressions of the rules that an objection names. They say which fields are at fault.
    fn expressions_behind(&self, Breach { objection, .. }: &Breach) -> Vec<String> {
        let mut expressions = Vec::new();
        for module in &self.modules {
            for rule in module.manifest.policy.iter().flat_map(|own| &own.rules) {
                let is_named = objection.contains(&*module.name)
                    && objection.contains(&format!(" {}: ", rule.name));
                expressions.extend(is_named.then_some(rule.require.as_str()));
            }
        }
        for (key, policy) in self.server_policies() {
            let validations = policy["spec"]["validations"].as_array();
            for validation in validations.into_iter().flatten() {
                let message = validation["message"].as_str();
                let is_named = objection.contains(&format!("'{}'", key.name))
                    && message.is_some_and(|message| objection.contains(message));
                expressions.extend(validation["expression"].as_str().filter(|_| is_named));
            }
        }
        let lines = expressions.into_iter();
        lines
            .map(|text| format!("the rule requires {}", text.trim()))
            .collect()
    }

    fn server_policies(&self) -> impl Iterator<Item = &(Key, Value)> {
        let objects = self.present.script.objects.iter();
        objects.filter(|(key, _)| &*key.kind.name == POLICY)
    }

    /// The modules that may change the object at `key` when they reconcile it.
    fn changers_of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Arc<Module>> {
        self.modules.iter().filter(|module| {
            let mut accesses = module.manifest.reconciles.iter();
            let may_change = accesses.any(|own| own.scope.has_key(key) && own.may_change());
            may_change && module.canary().is_none() && !module.is_shadow()
        })
    }

    /// Each module gets a turn at seeing the users' objects first, as when the others are installed later.
    pub(super) fn check_orders(&self) -> Result<(), Violation> {
        if self.modules.len() < 2 {
            return Ok(());
        }
        let mut trials = BTreeMap::new();
        for object in self.present.objects.iter() {
            let key = object.key();
            let changers = Vec::from_iter(self.changers_of(key));
            let [first, others @ ..] = &changers[..] else {
                continue;
            };
            let mut end_after = |module: &Arc<Module>| {
                let run = || self.present.trial(Some(module), &self.modules);
                trials
                    .entry(module.name.clone())
                    .or_insert_with(run)
                    .value(key)
            };
            for other in others {
                let [one, another] = [first, other].map(|module| written(&end_after(module)));
                if one == another {
                    continue;
                }
                let whose = format!("with {} first", first.name);
                let mut details = self.differences(key, &whose, &one, &another);
                details[0] = format!("{key} differs (- {whose}, + with {} first):", other.name);
                let title = "mutations depend on their order";
                return Err(Violation::of(Oracle::AnyOrder, title, details));
            }
        }
        Ok(())
    }
}

/// The leaves of `object` without its status and the host's marks.
fn written(object: &Value) -> Leaves {
    let mut leaves = leaves::of(object);
    leaves.retain(|path, _| !path.starts_with("status.") && !leaves::is_routine(path));
    leaves
}
