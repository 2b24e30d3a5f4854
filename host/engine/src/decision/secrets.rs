//! Finds the Secret values that a decision knew (rule 8).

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

        for step in decision.steps() {
            if let Forecast::Changes { changes, .. } = &step.forecast {
                for change in changes {
                    self.learn_overwritten(change);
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
