//! Removes the children that an owner no longer wants, and the remote ones of an owner that goes.

use std::collections::BTreeSet;

use trimtab_conventions::children;
use trimtab_model::{Key, Object, Propagation, Verb};

use super::{Entry, Owner, is_remote, merge_patch, metadata_of, unchanged};
use crate::decision::View;
use crate::{Action, Fault, Leaving, Operation, Plan, Standing};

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
    let guard = view.read(&key).as_ref().map(unchanged).unwrap_or_default();
    Action {
        guard,
        ..Action::new(key, Operation::Assert)
    }
}

/// The actions that remove every child which is not `wanted`, and then strike it from the `inventory`.
pub(super) fn unwanted(
    owner: &Owner,
    wanted: &BTreeSet<Key>,
    inventory: &BTreeSet<Entry>,
    view: &mut View,
) -> Result<Vec<Action>, String> {
    // Entries tell objects apart without their API version, under two of which one child may be seen.
    let wanted = BTreeSet::from_iter(wanted.iter().map(Entry::of));
    let mut actions = Vec::new();
    let mut removed = BTreeSet::new();
    for child in owner.children(view)? {
        let entry = Entry::of(child.key());
        if !wanted.contains(&entry) && removed.insert(entry) {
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
    for action in &mut actions {
        action.independent = true;
    }
    if remaining != *inventory || (remaining.is_empty() && owner.is_held()) {
        actions.push(owner.record(&remaining));
    }
    Ok(actions)
}

/// The host's own plan for an object that only its remote children hold. The module is not asked.
///
/// None means that the module decides: the object is active, or still has the module's own finalizer.
pub(in crate::decision) fn finalize(
    standing: Standing,
    view: &mut View,
) -> Option<Result<Plan, Fault>> {
    let manifest = &view.module.manifest;
    let awaits_module = view
        .object
        .finalizers()
        .any(|name| Some(name) == manifest.finalizer.as_deref());
    if standing == Standing::Active || awaits_module {
        return None;
    }
    let reason = match (standing, manifest.leaving) {
        (Standing::Deleting, _) => "it is being deleted, and its children go with it",
        (_, Some(Leaving::CleaningUp)) => "the module is being removed, and cleans up its children",
        _ => {
            let reason = "it is not selected, and its children stay until it is deleted".into();
            return Some(Ok(Plan {
                reason,
                ..Plan::default()
            }));
        }
    };
    let owner = Owner::of(view)?;
    Some(match clean_up(&owner, view) {
        Ok(actions) => Ok(Plan {
            reason: reason.into(),
            actions,
            requeue: None,
        }),
        Err(message) => Err(Fault {
            message,
            retry: false,
            trap: false,
        }),
    })
}

fn clean_up(owner: &Owner, view: &mut View) -> Result<Vec<Action>, String> {
    let inventory = owner.inventory()?;
    if let Some(Entry { kind, name, .. }) = inventory
        .iter()
        .find(|entry| owner.key_of(entry, view).is_none())
    {
        return Err(format!(
            "its child {kind} {name} is outside the module's manifest, and cannot be deleted; \
             let the module see it again, or remove the finalizer {}",
            owner.settings.finalizer
        ));
    }
    // The garbage collector has the others, and honours `--cascade=orphan` for them.
    let mut others = BTreeSet::new();
    for child in owner.children(view)? {
        if !is_remote(owner.object.key(), child.key()) {
            others.insert(child.key().clone());
        }
    }
    unwanted(owner, &others, &inventory, view)
}
