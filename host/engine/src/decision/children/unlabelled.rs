//! Gives the module's label to the children that 0.1.0 made without it, once.
//!
//! The module is asked only afterwards. It would otherwise see each as outdated, and might replace it.
//! managedFields tell who made such a child. Without them it is taken over when a module asks for it, and never pruned.

use serde_json::json;
use trimtab_conventions::marks::{CHILD_LABEL, MODULE_LABEL, module_label};
use trimtab_conventions::object::controller;
use trimtab_model::write::{MODULE_MANAGER_PREFIX, Owners, field_path};
use trimtab_model::{Object, Parts};

use super::metadata_of;
use crate::decision::view::View;
use crate::decision::{Planned, steps, validate};
use crate::plan::{Action, Role};
use crate::query::Query;

const REASON: &str = "its children lack the label trimtab.dev/module";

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

/// The host's own plan for an owner with such children of this module. It does nothing but label them.
pub(in crate::decision) fn label_children(view: &mut View) -> Option<Planned> {
    let module = view.module.clone();
    let label = module_label(module.writes_as());
    let mut actions = Vec::new();
    for kind in &module.manifest.children.as_ref()?.kinds {
        let mut query = Query::within(kind.clone(), "");
        query.owner = Some(view.object.uid().into());
        for child in view.peek_all(&query) {
            if !makers(&child).contains(&label) || !is_live_under(&child, &view.object) {
                continue;
            }
            let patch = json!({"metadata": {"labels": {MODULE_LABEL: label}}});
            let mut action = Action::guarded_patch(&child, patch);
            action.role = Role::Upkeep;
            action.independent = true;
            if validate::action(&mut action, view).is_ok() {
                actions.push(action);
            }
        }
    }

    (!actions.is_empty()).then(|| Planned {
        reason: REASON.into(),
        requeue: None,
        steps: steps::of(actions, view, &[]),
        violations: Vec::new(),
        unnamed_children: Default::default(),
    })
}

fn is_live_under(child: &Object, owner: &Object) -> bool {
    let metadata = metadata_of(child);
    !child.is_deleting() && controller(&metadata).is_some_and(|own| own["uid"] == owner.uid())
}

impl Planned {
    /// Whether it only labels children, so that the module has yet to decide.
    pub(crate) fn only_labels_children(&self) -> bool {
        self.reason == REASON
    }
}
