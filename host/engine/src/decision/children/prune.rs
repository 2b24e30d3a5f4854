//! Removes the children that an owner no longer wants, and the remote ones of an owner that goes.

use std::collections::BTreeSet;

use trimtab_conventions::children;
use trimtab_model::{Guard, Key, Object, Propagation, Verb};

use super::inventory::Entry;
use super::{Owner, merge_patch, metadata_of};
use crate::decision::module::Fault;
use crate::decision::view::View;
use crate::manifest::{Leaving, Standing};
use crate::marks::Holder;
use crate::plan::{Action, Operation, Plan};

/// Deletes a child that the module made. One that it adopted only loses its marks.
fn remove(child: &Object) -> Action {
    if children::is_adopted(&metadata_of(child)) {
        return merge_patch(child, children::release_patch());
    }
    let delete = Operation::Write {
        verb: Verb::Delete(Propagation::Background),
        status: false,
    };
    Action::new(child.key().clone(), delete)
}

/// Has the server confirm that what is at `key` needs no removal, since the cache may be behind.
fn confirm(key: Key, view: &mut View) -> Action {
    let read = view.read(&key);
    let mut action = Action::new(key, Operation::Assert);
    if let Some(object) = read {
        action.guard = Guard::unchanged(&object);
    }
    action
}

/// The actions that remove every child which is not `wanted`, and then update the `inventory`.
pub(super) fn unwanted(
    owner: &Owner,
    wanted: &BTreeSet<Key>,
    inventory: &BTreeSet<Entry>,
    view: &mut View,
) -> Result<Vec<Action>, String> {
    // One child may be seen under two API versions. An entry has none, so it counts that as one.
    let wanted = BTreeSet::from_iter(wanted.iter().map(Entry::of));
    let mut actions = Vec::new();
    let mut removed = BTreeSet::new();
    for child in owner.children(view)? {
        let entry = Entry::of(child.key());
        if !wanted.contains(&entry) && !removed.contains(&entry) {
            removed.insert(entry);
            actions.push(remove(&child));
        }
    }

    let mut remaining = inventory.clone();
    for entry in inventory.difference(&wanted) {
        // A child of a kind that the module no longer sees stays listed.
        let Some(key) = owner.key_of(entry, view) else {
            continue;
        };
        if !removed.contains(entry) {
            actions.push(confirm(key, view));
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

/// The host's own plan for an object that only its remote children hold. The module is not asked.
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
    let prunes_unselected = manifest.children.as_ref()?.prune_unselected;
    if standing == Standing::Active
        || has_modules_finalizer
        || (standing == Standing::Unselected && prunes_unselected)
    {
        return None;
    }

    let reason = if standing == Standing::Deleting {
        "it is being deleted, and its children go with it"
    } else if manifest.leaving == Some(Leaving::CleaningUp) {
        "the module is being removed, and cleans up its children"
    } else {
        return Some(Ok(Plan {
            reason: "it is not selected, and its children stay until it is deleted".into(),
            ..Plan::default()
        }));
    };

    let owner = Owner::of(view)?;
    let plan = match clean_up(&owner, view) {
        Ok(actions) => Ok(Plan {
            reason: reason.into(),
            actions,
            ..Plan::default()
        }),
        Err(message) => Err(Fault::permanent(message)),
    };
    Some(plan)
}

fn clean_up(owner: &Owner, view: &mut View) -> Result<Vec<Action>, String> {
    let mut inventory = owner.inventory()?;
    inventory.retain(|entry| !owner.is_local(entry, view));
    for entry in &inventory {
        if owner.key_of(entry, view).is_none() {
            return Err(format!(
                "its child {} {} is outside the module's manifest, and cannot be deleted; \
                 let the module see it again, or remove the finalizer {}",
                entry.kind, entry.name, owner.settings.finalizer
            ));
        }
    }

    // The garbage collector has the local children, and honours `--cascade=orphan` for them.
    let mut local = BTreeSet::new();
    for child in owner.children(view)? {
        if !owner.is_remote(child.key()) {
            local.insert(child.key().clone());
        }
    }
    unwanted(owner, &local, &inventory, view)
}
