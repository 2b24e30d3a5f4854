//! Removes the children that an owner no longer wants, and the remote ones of an owner that goes.

use std::collections::BTreeSet;

use trimtab_conventions::children::{self, Bond};
use trimtab_conventions::marks::OWNER_UID_LABEL;
use trimtab_conventions::planner::Actions;
use trimtab_model::{Guard, Key, Object, Propagation, Verb};

use super::{Owner, metadata_of};
use crate::decision::inventory::Entry;
use crate::decision::module::Fault;
use crate::decision::view::View;
use crate::manifest::{Leaving, Standing};
use crate::marks::{self, Holder};
use crate::plan::{Action, Operation, Plan, Role};
use crate::witness;

/// Deletes a child that the module made. One that it adopted only loses its marks.
fn remove(child: &Object, propagation: Propagation) -> Action {
    let mut action = Action::guarded_patch(child, children::release_patch());
    if !children::is_adopted(&metadata_of(child)) {
        action.operation = Operation::Write {
            verb: Verb::Delete(propagation),
            status: false,
        };
    }
    action.role = Role::Upkeep;
    action
}

/// Has the server confirm that what is at `key` needs no removal, since the cache may be behind.
fn confirm(key: Key, read: Option<&Object>) -> Action {
    let mut action = Action::new(key, Operation::Assert);
    if let Some(object) = read {
        action.guard = Guard::unchanged(object);
    }
    action
}

/// How the owner is being deleted. The garbage collector soon takes off the finalizer that says so.
fn propagation(owner: &Owner, view: &mut View) -> Propagation {
    let is_owner = |version: &&Object| version.uid() == owner.object.uid() && version.is_deleting();
    let witnessed = view.witnessed.iter().find(is_owner);
    let may_have_missed_it = owner.object.is_deleting() && witnessed.is_none();
    let shown = witness::cascade(witnessed.unwrap_or(&owner.object));
    if let Some(propagation) = shown {
        propagation
    } else if may_have_missed_it && has_orphaned(owner, view) {
        Propagation::Orphan
    } else {
        Propagation::Background
    }
}

/// Whether the owner has no child beside it any more, and the module has one there with no owner.
///
/// That is all that shows of `--cascade=orphan` later. In a background deletion those children are still the owner's.
fn has_orphaned(owner: &Owner, view: &mut View) -> bool {
    let children = owner.modules_children_in(&owner.object.key().namespace, view);
    let is_owners = |child: &Object| child.owners().any(|uid| uid == owner.object.uid());
    let is_orphan = |child: &Object| {
        child.owners().next().is_none()
            && child.label(OWNER_UID_LABEL).is_none()
            && !marks::is_users_copy(child)
    };
    !children.iter().any(is_owners) && children.iter().any(is_orphan)
}

/// The actions that remove every child which is not `wanted`, and then update the `inventory`.
pub(super) fn unwanted(
    owner: &Owner,
    wanted: &BTreeSet<Key>,
    inventory: &BTreeSet<Entry>,
    view: &mut View,
) -> Result<Vec<Action>, String> {
    let propagation = propagation(owner, view);
    if propagation == Propagation::Orphan {
        let release = owner.write_inventory(&BTreeSet::new());
        return Ok(Vec::from_iter(owner.has_finalizer().then_some(release)));
    }

    // One child may be seen under two API versions. An entry has none, so it counts that as one.
    let wanted = BTreeSet::from_iter(wanted.iter().map(Entry::of));
    let mut actions = Vec::new();
    let mut removed = BTreeSet::new();
    for child in owner.children(view)? {
        let entry = Entry::of(child.key());
        if !wanted.contains(&entry) && !removed.contains(&entry) {
            removed.insert(entry);
            actions.push(remove(&child, propagation));
        }
    }

    let mut remaining = inventory.clone();
    for entry in inventory.difference(&wanted) {
        // A child of a kind that the module no longer sees stays listed.
        let Some(key) = owner.key_of(entry, view) else {
            continue;
        };
        let read = view.read(&key);
        let is_awaited = |child: &Object| {
            owner.parent().has(&metadata_of(child)) && owner.bond_of(child) == Bond::Remote
        };
        if propagation == Propagation::Foreground && read.as_ref().is_some_and(is_awaited) {
            continue;
        }
        if !removed.contains(entry) {
            actions.push(confirm(key, read.as_ref()));
        }
        remaining.remove(entry);
    }

    // One child that cannot be removed must not keep the others. The inventory waits for all.
    for action in &mut actions {
        action.independent = true;
    }
    if remaining != *inventory || (remaining.is_empty() && owner.has_finalizer()) {
        actions.push(owner.write_inventory(&remaining));
    }
    Ok(actions)
}

/// The prune of the kinds that only another version of the module makes, for a plan that asks for no prune.
pub(super) fn former_kinds(
    owner: &Owner,
    actions: &[Action],
    view: &mut View,
) -> Result<Option<Action>, String> {
    let prunes = |action: &Action| matches!(action.role, Role::Prune { .. });
    if owner.settings.former_kinds.is_empty() || actions.iter().any(prunes) {
        return Ok(None);
    }
    let mut keep = Vec::new();
    for child in owner.children(view)? {
        if !owner.settings.former_kinds.contains(&child.key().kind) {
            keep.push(child.key().clone());
        }
    }
    Ok(Some(Action::prune(&owner.object, keep)))
}

/// The host's own plan for an object that only the host's marks hold. The module is not asked.
///
/// None means that the module decides: the object is active, still has the module's own finalizer, or
/// has left the selector of a module that asked to be told.
pub(in crate::decision) fn finalize(
    standing: Standing,
    view: &mut View,
) -> Option<Result<Plan, Fault>> {
    let manifest = &view.module.manifest;
    let has_modules_finalizer = match view.module.finalizer_holder(&view.object) {
        Some(Holder::OtherModule) => manifest.selects(&view.object),
        holder => holder.is_some(),
    };
    let is_told = manifest.has_children_finalizer(&view.object)
        && (manifest.children.as_ref()).is_some_and(|children| children.prune_unselected);
    if standing == Standing::Active
        || has_modules_finalizer
        || (standing == Standing::Unselected && is_told)
    {
        return None;
    }

    let plan = |reason: &str, actions| Plan {
        reason: reason.into(),
        actions,
        ..Plan::default()
    };
    let reason = if standing == Standing::Deleting {
        "it is being deleted, and its children go with it"
    } else if manifest.leaving == Some(Leaving::CleaningUp) {
        "the module is being removed, and cleans up after itself"
    } else if manifest.children.is_some() {
        let reason = "it is not selected, and its children stay until it is deleted";
        return Some(Ok(plan(reason, Vec::new())));
    } else {
        "it is not selected"
    };
    let Some(owner) = Owner::of(view) else {
        return Some(Ok(plan(reason, Vec::new())));
    };
    Some(match clean_up(&owner, view) {
        Ok(prune) => Ok(plan(reason, vec![prune])),
        Err(message) => Err(Fault::permanent(message)),
    })
}

fn clean_up(owner: &Owner, view: &mut View) -> Result<Action, String> {
    for entry in owner.inventory()? {
        if owner.key_of(&entry, view).is_none() && propagation(owner, view) != Propagation::Orphan {
            return Err(format!(
                "its child {} {} is outside the module's manifest, and cannot be deleted; \
                 let the module see it again, or remove the finalizer {}",
                entry.kind, entry.name, owner.settings.finalizer
            ));
        }
    }

    // The garbage collector has the local children of an owner that is being deleted.
    let mut keep = Vec::new();
    for child in owner.children(view)? {
        if owner.object.is_deleting() && owner.bond_of(&child) == Bond::Collected {
            keep.push(child.key().clone());
        }
    }
    Ok(Action::prune(&owner.object, keep))
}
