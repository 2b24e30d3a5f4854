//! The oracle `ownNames`: each owner's children have names of their own.

use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_engine::{Decision, Snapshot};
use trimtab_model::Key;

use super::Ledger;
use crate::format::Oracle;
use crate::leaves;
use crate::violation::Violation;

impl Ledger {
    /// Two owners in one namespace want the same child, although nothing in their specs names it.
    pub(super) fn check_names(
        &self,
        decision: &Decision,
        objects: &Snapshot,
    ) -> Result<(), Violation> {
        let owner = decision.input.object.key();
        let actions = decision.steps().iter().map(|step| &step.action);
        let blocked = actions.filter(|action| action.blocked.is_some());
        let wanted = blocked.map(|action| &action.target);
        // A module may leave a blocked child out of its plan, once it has asked about it.
        let asked = decision.reads.changes.iter().map(|(key, _)| key);
        for child in wanted.chain(asked) {
            let Some(maker) = self.made.get(child) else {
                continue;
            };
            let is_rival = maker.owner != *owner
                && maker.owner.kind.key(&maker.owner.namespace, &owner.name) == *owner
                && maker.module == *decision.input.module.writes_as()
                && maker.is_in(objects);
            if !is_rival || !is_child_of_one(child, objects) {
                continue;
            }
            let spec = leaves::of_part(&decision.input.object.value(), &["spec"]);
            let mut texts = spec.values().filter_map(|value| value.as_str());
            if !texts.any(|text| !text.is_empty() && child.name.contains(text)) {
                let detail = format!("{owner} wants {child}, which was made for {}", maker.owner);
                let title = "two owners want one child";
                return Err(Violation::of(Oracle::OwnNames, title, [detail]));
            }
        }
        Ok(())
    }
}

/// Whether the host keeps the object at `key` for one owner. Owners may share any other.
fn is_child_of_one(key: &Key, objects: &Snapshot) -> bool {
    let object = objects.get(key);
    object.is_some_and(|object| object.label(CHILD_LABEL).is_some())
}
