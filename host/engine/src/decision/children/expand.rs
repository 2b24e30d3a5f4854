//! Adds to a module's plan what its children need: their marks, the owner's records, and pruning.

use std::collections::{BTreeMap, BTreeSet};

use trimtab_conventions::children::Bond;
use trimtab_conventions::marks::CHILDREN;
use trimtab_conventions::planner::Actions;
use trimtab_model::Key;

use super::mark::{self, Marked};
use super::{Owner, jobs, metadata_of, prune};
use crate::decision::inventory::{self, Entry};
use crate::decision::view::View;
use crate::decision::{bind, validate};
use crate::plan::{Action, Operation, Role};

const UNDECLARED: &str = "the manifest has no `children`";

/// Marks one action, if it is a child's.
pub(in crate::decision) fn mark(action: &mut Action, view: &mut View) -> Result<Marked, String> {
    if !matches!(action.role, Role::Child { .. }) {
        return Ok(Marked::Nothing);
    }
    let owner = Owner::of(view).ok_or(UNDECLARED)?;
    mark::child(&owner, action, view)
}

/// The children that a plan names.
#[derive(Default)]
struct Named {
    /// Those that are to stay.
    wanted: BTreeSet<Key>,
    /// Those that it writes.
    bonds: BTreeMap<Key, Bond>,
    /// The Jobs that have run, whose actions are dropped.
    finished: BTreeSet<Key>,
}

/// The longer plan for `actions`, which must have been checked.
pub(in crate::decision) fn expand(
    mut actions: Vec<Action>,
    view: &mut View,
) -> Result<Vec<Action>, String> {
    let is_about_children = |action: &Action| action.role != Role::Plain;
    let Some(owner) = Owner::of(view) else {
        if actions.iter().any(is_about_children) {
            return Err(UNDECLARED.into());
        }
        return Ok(actions);
    };
    actions.extend(prune::former_kinds(&owner, &actions, view)?);
    let named = mark_all(&owner, &mut actions, view)?;
    let jobs = jobs::work(&owner, &named.wanted, view)?;

    let mut prelude = Vec::new();
    let mut inventory = BTreeSet::new();
    if actions.iter().any(is_about_children) {
        inventory = update_inventory(&owner, &named, &mut prelude, view)?;
    }

    let mut expanded = bind::rewrite(actions, |action| {
        if action.role == Role::Plain {
            return Ok(vec![action]);
        }
        let mut steps = std::mem::take(&mut prelude);
        if let Role::Prune { .. } = action.role {
            steps.extend(prune::unwanted(&owner, &named.wanted, &inventory, view)?);
        } else if !named.finished.contains(&action.target) {
            steps.push(action);
        }
        Ok(steps)
    })?;
    if let Some(record) = jobs.record {
        bind::prepend(&mut expanded, record);
    }
    expanded.extend(jobs.ttls);
    for action in &mut expanded {
        if action.role == Role::Upkeep {
            check(action, view)?;
        }
    }
    Ok(expanded)
}

/// Holds one of the host's own actions to the manifest.
fn check(action: &mut Action, view: &mut View) -> Result<(), String> {
    validate::action(action, view).map_err(|cause| format!("its children need {action}: {cause}"))
}

/// Marks each child's action.
fn mark_all(owner: &Owner, actions: &mut [Action], view: &mut View) -> Result<Named, String> {
    let mut named = Named::default();
    for (index, action) in actions.iter_mut().enumerate() {
        if let Role::Prune { keep } = &action.role {
            if action.operation != Operation::Assert || action.target != *owner.object.key() {
                return Err(format!(
                    "action {index}: `prune` goes on an assert of the reconciled object"
                ));
            }
            for key in keep {
                named.wanted.insert(view.resolve_namespace(key)?);
            }
        } else if let Role::Child { .. } = action.role {
            let target = action.target.clone();
            match mark::child(owner, action, view) {
                Ok(Marked::Child(bond)) => {
                    named.bonds.insert(target.clone(), bond);
                }
                Ok(Marked::Finished(_)) => {
                    named.finished.insert(target.clone());
                }
                Ok(Marked::Blocked(_) | Marked::Nothing) => {}
                Err(cause) => return Err(format!("action {index} ({action}): {cause}")),
            }
            named.wanted.insert(target);
        }
    }
    Ok(named)
}

/// Gives the children that the owner must list, and adds to `prelude` the writes that list them.
///
/// Those go before the first write of a child, so that no remote child can outlive its owner.
fn update_inventory(
    owner: &Owner,
    named: &Named,
    prelude: &mut Vec<Action>,
    view: &mut View,
) -> Result<BTreeSet<Entry>, String> {
    let tracked = tracked_children(owner, named, view)?;
    let recorded = owner.inventory()?;
    let mut inventory = recorded.clone();
    inventory.retain(|entry| owner.still_tracks(entry, view));
    inventory.extend(tracked.iter().map(Entry::of));
    if owner.object.is_deleting() {
        return Ok(inventory);
    }

    let is_new = |key: &Key| owner.is_remote(key) && named.bonds.contains_key(key);
    if inventory != recorded || (!inventory.is_empty() && !owner.has_finalizer()) {
        let mut write = owner.write_inventory(&inventory);
        // The user has asked for an adoption, and a shorter list gives the module no hold on the owner.
        let is_modules_wish = |bond: &Bond| owner.tracks(*bond) && *bond != Bond::Adopted;
        if named.bonds.values().any(is_modules_wish) {
            check(&mut write, view)?;
        }
        prelude.push(write);
    } else if let Some(release) = release_gone_module(owner, view) {
        prelude.push(release);
    } else if tracked
        .iter()
        .any(|key| is_new(key) && !owner.has_live_child_at(key, view))
    {
        // The cache may show an owner that another host has since cleaned up after.
        prelude.push(Action::assert_unchanged(&owner.object));
    }
    Ok(inventory)
}

/// The children that the owner must list: those that the plan writes, and those that exist, in case
/// an edit has removed the inventory.
fn tracked_children(owner: &Owner, named: &Named, view: &mut View) -> Result<Vec<Key>, String> {
    let mut keys = Vec::new();
    for (key, bond) in &named.bonds {
        if owner.tracks(*bond) {
            keys.push(key.clone());
        }
    }
    if owner.settings.prune_unselected || owner.may_have_listed_children(view) {
        for child in owner.children(view)? {
            if owner.tracks(owner.bond_of(&child)) {
                keys.push(child.key().clone());
            }
        }
    }
    Ok(keys)
}

/// The write that takes the children which this module has taken over off a gone module's list.
fn release_gone_module(owner: &Owner, view: &mut View) -> Option<Action> {
    for module in CHILDREN.modules_on(&owner.metadata) {
        if view.living_modules.contains(module) {
            continue;
        }
        let name = CHILDREN.name(module);
        let listed = inventory::read(&owner.metadata, &name).unwrap_or_default();
        let mut remaining = listed.clone();
        remaining.retain(|entry| {
            let child = owner.key_of(entry, view).and_then(|key| view.read(&key));
            !child.is_some_and(|child| owner.parent().has(&metadata_of(&child)))
        });
        if name != owner.settings.finalizer && remaining != listed {
            let patch = inventory::patch(&owner.metadata, &name, &remaining);
            return Some(Action::guarded_patch(&owner.object, patch));
        }
    }
    None
}
