//! Mends the marks of children, once: it labels those that 0.1.0 made, and takes the owner reference off those that a
//! user has marked as adopted.
//!
//! The module is asked only afterwards. It would otherwise see each as outdated, and might replace it.
//! managedFields tell who made such a child. Without them it is taken over when a module asks for it, and never pruned.

use serde_json::{Value, json};
use trimtab_conventions::children::Bond;
use trimtab_conventions::marks::{ADOPTED_ANNOTATION, CHILD_LABEL, MODULE_LABEL, module_label};
use trimtab_conventions::object::controller;
use trimtab_model::write::{MODULE_MANAGER_PREFIX, Owners, field_path};
use trimtab_model::{Object, Parts};

use super::{Owner, metadata_of};
use crate::decision::view::View;
use crate::decision::{Planned, steps, validate};
use crate::plan::{Action, Role};
use crate::query::Query;

const REASON: &str = "the marks of its children are out of date";

/// The labels of the modules that have marked `object` as a child, if it does not name its module.
pub(super) fn makers(object: &Object) -> Vec<String> {
    if object.label(MODULE_LABEL).is_some() || object.label(CHILD_LABEL).is_none() {
        return Vec::new();
    }
    let owners = Owners::of(&object.whole_parts(&Parts::of([])));
    let label = field_path(&["metadata", "labels", CHILD_LABEL]);
    let managers = owners.managers_of(&label);
    let modules = managers.filter_map(|manager| manager.strip_prefix(MODULE_MANAGER_PREFIX));
    modules.map(module_label).collect()
}

/// The host's own plan for an owner with such children of this module. It does nothing but mark them.
pub(in crate::decision) fn mend_marks(view: &mut View) -> Option<Planned> {
    let owner = Owner::of(view)?;
    let mut actions = Vec::new();
    for kind in &owner.settings.kinds {
        let mut query = Query::within(kind.clone(), "");
        query.owner = Some(view.object.uid().into());
        for child in view.peek_all(&query) {
            let Some(patch) = patch_for(&child, &owner) else {
                continue;
            };
            let mut action = Action::guarded_patch(&child, patch);
            action.role = Role::Upkeep;
            action.independent = true;
            if validate::action(&mut action, view).is_ok() {
                actions.push(action);
            }
        }
    }

    if actions.is_empty() {
        return None;
    }

    // A plan that changes nothing would keep the module from ever being asked.
    let steps = steps::of(actions, view, &[]);
    let has_change = steps.iter().any(|step| step.write_kind().is_some());
    has_change.then(|| Planned {
        reason: REASON.into(),
        requeue: None,
        steps,
        violations: Vec::new(),
        unnamed_children: Default::default(),
    })
}

fn patch_for(child: &Object, owner: &Owner) -> Option<Value> {
    let label = module_label(&owner.module);
    if makers(child).contains(&label) && is_live_under(child, &owner.object) {
        return Some(json!({"metadata": {"labels": {MODULE_LABEL: label}}}));
    }
    // The garbage collector would delete it with its owner, even while no plan names it.
    let is_adopted = child.annotation(ADOPTED_ANNOTATION).is_some() && owner.is_live_child(child);
    is_adopted.then(|| {
        owner
            .parent()
            .marks_patch(Bond::Adopted, &metadata_of(child))
    })
}

fn is_live_under(child: &Object, owner: &Object) -> bool {
    let metadata = metadata_of(child);
    !child.is_deleting() && controller(&metadata).is_some_and(|own| own["uid"] == owner.uid())
}

impl Planned {
    /// Whether it only mends the marks of children, so that the module has yet to decide.
    pub(crate) fn only_mends_marks(&self) -> bool {
        self.reason == REASON
    }
}
