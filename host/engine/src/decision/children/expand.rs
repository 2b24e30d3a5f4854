//! Adds to a module's plan what its children need: their marks, the owner's finalizer, and pruning.

use std::collections::BTreeSet;

use trimtab_conventions::children::Claim;
use trimtab_model::{Guard, Key, Object, Verb};

use super::inventory::Entry;
use super::{Owner, merge_patch, metadata_of, prune};
use crate::decision::validate;
use crate::decision::view::View;
use crate::plan::{Action, Operation, Role};

const UNDECLARED: &str = "the manifest has no `children`";

/// Marks one action, if it is a child's.
pub(in crate::decision) fn mark(action: &mut Action, view: &mut View) -> Result<(), String> {
    let Role::Child { create_only } = action.role else {
        return Ok(());
    };
    let owner = Owner::of(view).ok_or(UNDECLARED)?;
    mark_child(&owner, action, create_only, view)
}

/// The longer plan for `actions`, which must have been checked.
pub(in crate::decision) fn expand(
    mut actions: Vec<Action>,
    view: &mut View,
) -> Result<Vec<Action>, String> {
    if actions.iter().all(|action| action.role == Role::Plain) {
        return Ok(actions);
    }
    let owner = Owner::of(view).ok_or(UNDECLARED)?;
    let wanted = mark_all(&owner, &mut actions, view)?;

    let tracked = tracked_children(&owner, &actions, view)?;
    let recorded = owner.inventory()?;
    let mut inventory = recorded.clone();
    if !owner.settings.prune_unselected {
        inventory.retain(|entry| !owner.is_local(entry, view));
    }
    inventory.extend(tracked.iter().map(Entry::of));

    // This goes before the first write of a child, so that no remote child can outlive its owner.
    let mut prelude = if owner.object.is_deleting() || tracked.is_empty() {
        None
    } else if inventory != recorded || !owner.has_finalizer() {
        Some(owner.write_inventory(&inventory))
    } else if tracked
        .iter()
        .any(|key| owner.is_remote(key) && !is_existing_child(&owner, key, view))
    {
        // The cache may show an owner that another host has since cleaned up after.
        let mut assert = Action::new(owner.object.key().clone(), Operation::Assert);
        assert.guard = Guard::unchanged(&owner.object);
        Some(assert)
    } else {
        None
    };

    let mut expanded = Vec::new();
    // Where each of the module's actions stands in the longer plan.
    let mut new_indexes = Vec::new();
    for mut action in actions {
        if action.role != Role::Plain
            && let Some(prelude) = prelude.take()
        {
            expanded.push(checked(prelude, view)?);
        }
        new_indexes.push(expanded.len());

        if let Role::Prune { .. } = action.role {
            for removal in prune::unwanted(&owner, &wanted, &inventory, view)? {
                expanded.push(checked(removal, view)?);
            }
        } else {
            for binding in &mut action.bindings {
                binding.action = new_indexes[binding.action];
            }
            expanded.push(action);
        }
    }
    Ok(expanded)
}

/// Marks each child's action, and gives the children that are to stay.
fn mark_all(
    owner: &Owner,
    actions: &mut [Action],
    view: &mut View,
) -> Result<BTreeSet<Key>, String> {
    let mut wanted = BTreeSet::new();
    for (index, action) in actions.iter_mut().enumerate() {
        match &action.role {
            Role::Plain => {}
            &Role::Child { create_only } => {
                if let Err(cause) = mark_child(owner, action, create_only, view) {
                    return Err(format!("action {index} ({action}): {cause}"));
                }
                wanted.insert(action.target.clone());
            }
            Role::Prune { keep } => {
                if action.operation != Operation::Assert || action.target != *owner.object.key() {
                    return Err(format!(
                        "action {index}: `prune` goes on an assert of the reconciled object"
                    ));
                }
                for key in keep {
                    wanted.insert(view.resolve_namespace(key)?);
                }
            }
        }
    }
    Ok(wanted)
}

/// Turns a child's apply into the write that it needs, or blocks it.
fn mark_child(
    owner: &Owner,
    action: &mut Action,
    create_only: bool,
    view: &mut View,
) -> Result<(), String> {
    if !owner.settings.kinds.contains(&action.target.kind) {
        return Err("its kind is not among the manifest's children".into());
    }
    let is_remote = owner.is_remote(&action.target);
    if is_remote && !owner.may_have_remote_children(view) {
        return Err(
            "it is outside its owner's namespace, and the manifest does not say \
            `otherNamespaces` of its children"
                .into(),
        );
    }
    let Operation::Write {
        verb: Verb::Apply { body, .. },
        status: false,
    } = &mut action.operation
    else {
        return Err("a child is written by an apply".into());
    };

    let existing = view.read(&action.target);
    let metadata = existing.as_ref().map(metadata_of);
    let claim = metadata
        .as_ref()
        .map(|metadata| owner.parent().claim(metadata));
    action.adopts = claim == Some(Claim::Free);
    action.blocked = if let Some(Claim::Taken(why)) = claim {
        Some(format!("it {why}"))
    } else if existing.as_ref().is_some_and(Object::is_deleting) {
        Some("it is being deleted".into())
    } else if owner.object.is_deleting() {
        Some("its owner is being deleted".into())
    } else {
        None
    };
    if action.blocked.is_some() {
        return Ok(());
    }

    if create_only
        && let Some(existing) = &existing
        && let Some(metadata) = &metadata
    {
        // An apply of the marks alone would remove the fields that the child was made with.
        let marks = owner.parent().adoption_patch(is_remote, metadata);
        let patch = merge_patch(existing, marks);
        action.operation = patch.operation;
        action.guard = patch.guard;
        action.bindings.clear();
        action.random.clear();
        action.leave_alone.clear();
        return validate::action(action, view);
    }
    owner.parent().mark(body, is_remote, metadata.as_ref())
}

/// The children that the owner must list: those that the plan writes, and those that exist, in case
/// an edit has removed the inventory.
fn tracked_children(
    owner: &Owner,
    actions: &[Action],
    view: &mut View,
) -> Result<BTreeSet<Key>, String> {
    let mut keys = BTreeSet::new();
    for action in actions {
        if matches!(action.role, Role::Child { .. }) && action.blocked.is_none() {
            keys.insert(action.target.clone());
        }
    }
    if owner.settings.prune_unselected || owner.may_have_remote_children(view) {
        for child in owner.children(view)? {
            keys.insert(child.key().clone());
        }
    }

    keys.retain(|key| owner.tracks(key));
    Ok(keys)
}

fn is_existing_child(owner: &Owner, key: &Key, view: &mut View) -> bool {
    match view.read(key) {
        Some(object) => owner.is_live_child(&object, view),
        None => false,
    }
}

/// The host's own actions are held to the manifest too.
fn checked(mut action: Action, view: &mut View) -> Result<Action, String> {
    match validate::action(&mut action, view) {
        Ok(()) => Ok(action),
        Err(cause) => Err(format!("its children need {action}: {cause}")),
    }
}
