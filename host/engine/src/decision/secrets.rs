//! Finds the Secret values that a decision knew (rule 8).

use trimtab_model::Key;

use super::module::Module;
use super::view::Reads;
use super::{Decision, Forecast};
use crate::plan::Action;
use crate::secrets::Secrets;

impl Secrets {
    /// Takes the values that `decision` read, would write or overwrite, or has in its config.
    pub fn learn_decision(&mut self, decision: &Decision) {
        let actions = decision.steps().iter().map(|step| &step.action);
        self.learn_plan(&decision.input.module, &decision.reads, actions);
        if let Some(object) = &decision.input.before_restore {
            self.learn_object(object);
        }

        let may_copy = may_copy_a_secret(decision);
        for step in decision.steps() {
            if let Forecast::Changes { changes, .. } = &step.forecast {
                for change in changes {
                    self.learn_overwritten(change);
                    if may_copy && step.action.target.kind.is("", "ConfigMap") {
                        self.learn_removed_data(change);
                    }
                }
            }
        }
    }

    /// Takes the values that `module` has in its config, has read, and would write.
    pub(crate) fn learn_plan<'a>(
        &mut self,
        module: &Module,
        reads: &Reads,
        actions: impl IntoIterator<Item = &'a Action>,
    ) {
        if module.config.contains("\"Secret\"") {
            self.learn_config(&module.config.parse().unwrap_or_default());
        }
        for object in reads.answers() {
            self.learn_object(object);
        }
        for action in actions {
            if Self::is_secret(&action.target.kind)
                && let Some(body) = action.body().or(action.replacement.as_ref())
            {
                self.learn(body);
            }
        }
    }
}

/// Whether it has asked for a Secret that is none of its children.
fn may_copy_a_secret(decision: &Decision) -> bool {
    let is_target = |key: &Key| decision.steps().iter().any(|own| own.action.target == *key);
    let mut keys = decision.reads.objects.keys();
    let mut queries = decision.reads.lists.keys();
    keys.any(|key| Secrets::is_secret(&key.kind) && !is_target(key))
        || queries.any(|query| Secrets::is_secret(&query.kind) && query.owner.is_none())
}
