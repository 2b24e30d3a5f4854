//! Keeps children for a module: marks them, adopts them, prunes them and deletes them with their owner
//! (rule 9).
//!
//! All of it becomes ordinary actions in the plan, which are checked, previewed and guarded like any other.

mod inventory;
mod prune;

use std::collections::BTreeSet;
use std::sync::Arc;

use inventory::Entry;
pub(super) use prune::finalize;
use serde_json::Value;
use trimtab_conventions::children::{CHILD_LABEL, Claim, MODULE_LABEL, OWNER_UID_LABEL, Parent};
use trimtab_model::write::Owners;
use trimtab_model::{Guard, Key, Object, Parts, Selector, Verb};

use super::{View, validate};
use crate::{Action, Children, Operation, Query, Role};

fn metadata_of(object: &Object) -> Value {
    object.parts(&Parts::of([]))
}

fn unchanged(object: &Object) -> Guard {
    Guard {
        uid: Some(object.uid().into()),
        resource_version: Some(object.resource_version().into()),
        absent: false,
    }
}

fn merge_patch(object: &Object, patch: Value) -> Action {
    let operation = Operation::Write {
        verb: Verb::MergePatch(patch),
        status: false,
    };
    Action {
        guard: unchanged(object),
        ..Action::new(object.key().clone(), operation)
    }
}

/// Whether the garbage collector could not follow an owner reference from `child` to `owner`.
fn is_remote(owner: &Key, child: &Key) -> bool {
    let is_in_another_namespace = !owner.namespace.is_empty() && child.namespace != owner.namespace;
    child.kind.cluster != owner.kind.cluster || is_in_another_namespace
}

/// The reconciled object as an owner, for one module.
pub(super) struct Owner {
    object: Object,
    metadata: Value,
    /// The name that the module writes under.
    module: String,
    settings: Children,
}

impl Owner {
    /// None if the module's manifest has no children.
    pub fn of(view: &mut View) -> Option<Arc<Self>> {
        if view.owner.is_none() {
            view.owner = Some(Arc::new(Self {
                settings: view.module.manifest.children.clone()?,
                object: view.object.clone(),
                metadata: metadata_of(&view.object),
                module: view.module.writes_as.to_string(),
            }));
        }
        view.owner.clone()
    }

    fn parent(&self) -> Parent<'_> {
        Parent::new(&self.module, &self.metadata)
    }

    fn inventory(&self) -> Result<BTreeSet<Entry>, String> {
        inventory::read(&self.metadata, &self.settings.finalizer)
    }

    fn is_held(&self) -> bool {
        self.object
            .finalizers()
            .any(|name| name == self.settings.finalizer)
    }

    fn record(&self, children: &BTreeSet<Entry>) -> Action {
        merge_patch(
            &self.object,
            inventory::patch(&self.metadata, &self.settings.finalizer, children),
        )
    }

    /// Whether `object` is this module's child, and is not being deleted.
    fn keeps(&self, object: &Object, view: &View) -> bool {
        if object.is_deleting() || self.parent().claim(&metadata_of(object)) != Claim::Own {
            return false;
        }
        if object.label(MODULE_LABEL).is_some() {
            return true;
        }
        // A child of 0.1.0 does not name its module. Whoever wrote its label made it.
        let whole = object.whole_parts(&Parts::of([]));
        let owners = Owners::of(&whole);
        let label = vec![
            "f:metadata".into(),
            "f:labels".into(),
            format!("f:{CHILD_LABEL}"),
        ];
        let entries = whole["metadata"]["managedFields"]
            .as_array()
            .into_iter()
            .flatten();
        let mut managers = entries.filter_map(|entry| entry["manager"].as_str());
        let is_some_modules =
            managers.any(|name| name.starts_with("trimtab/") && owners.owns(name, &label));
        !is_some_modules || owners.owns(&view.module.manager(), &label)
    }

    /// The children that exist, and are not being deleted.
    pub fn children(&self, view: &mut View) -> Result<Vec<Object>, String> {
        let mut found = Vec::new();
        for kind in &self.settings.kinds {
            let owner = Some(self.object.uid().into());
            found.extend(view.read_all(Query {
                owner,
                ..Query::within(kind.clone(), "")
            }));
        }
        for entry in self.inventory()? {
            if let Some(key) = self.key_of(&entry, view) {
                found.extend(view.read(&key));
            }
        }
        // An edit can remove the list. A search by label is slow, so it is made only without one.
        let is_unlisted =
            self.metadata["metadata"]["annotations"][&self.settings.finalizer].is_null();
        if is_unlisted
            && self
                .settings
                .may_be_remote(&self.object.key().kind, &view.catalog)
        {
            let selector: Selector = format!("{OWNER_UID_LABEL}={}", self.object.uid())
                .parse()
                .map_err(|_| "its uid cannot be the value of a label")?;
            for kind in &self.settings.kinds {
                let query = Query {
                    selector: selector.clone(),
                    ..Query::within(kind.clone(), "")
                };
                found.extend(view.read_all(query));
            }
        }
        found.retain(|object| self.keeps(object, view));
        found.sort_by(|a, b| a.key().cmp(b.key()));
        found.dedup_by(|a, b| a.key() == b.key());
        Ok(found)
    }

    /// The key of a listed child, if the module may see it.
    fn key_of(&self, entry: &Entry, view: &View) -> Option<Key> {
        entry
            .key(&self.settings.kinds)
            .filter(|key| view.module.manifest.may_read(key))
    }

    /// Turns a child's apply into the write that it needs, or says in it why there can be none.
    fn mark(&self, action: &mut Action, create_only: bool, view: &mut View) -> Result<(), String> {
        let is_remote = is_remote(self.object.key(), &action.target);
        if !self.settings.kinds.contains(&action.target.kind) {
            return Err("its kind is not among the manifest's children".into());
        }
        if is_remote
            && !self
                .settings
                .may_be_remote(&self.object.key().kind, &view.catalog)
        {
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
            .map(|metadata| self.parent().claim(metadata));
        action.blocked = match claim {
            Some(Claim::Taken(why)) => Some(format!("it {why}")),
            _ if existing.as_ref().is_some_and(Object::is_deleting) => {
                Some("it is being deleted".into())
            }
            _ if self.object.is_deleting() => Some("its owner is being deleted".into()),
            _ => None,
        };
        match existing.zip(metadata.as_ref()) {
            _ if action.blocked.is_some() => Ok(()),
            // An apply of the marks alone would remove the fields that the child was made with.
            Some((existing, metadata)) if create_only => {
                let patch =
                    merge_patch(&existing, self.parent().adoption_patch(is_remote, metadata));
                action.operation = patch.operation;
                action.guard = patch.guard;
                action.bindings.clear();
                action.random.clear();
                validate::action(action, view)
            }
            _ => self.parent().mark(body, is_remote, metadata.as_ref()),
        }
    }

    /// What must come before the writes of these remote children, so that none can outlive the owner.
    fn hold(&self, wanted: &BTreeSet<Key>, view: &mut View) -> Result<Hold, String> {
        let recorded = self.inventory()?;
        let mut inventory = recorded.clone();
        inventory.extend(wanted.iter().map(Entry::of));
        let mut is_new = |key: &Key| !view.read(key).is_some_and(|child| self.keeps(&child, view));
        let action = if self.object.is_deleting() || wanted.is_empty() {
            None
        } else if inventory != recorded || !self.is_held() {
            Some(self.record(&inventory))
        } else if wanted.iter().any(&mut is_new) {
            // The cache may show an owner that another host has since cleaned up after.
            let assert = Action::new(self.object.key().clone(), Operation::Assert);
            Some(Action {
                guard: unchanged(&self.object),
                ..assert
            })
        } else {
            None
        };
        Ok(Hold { action, inventory })
    }
}

struct Hold {
    action: Option<Action>,
    /// The remote children that are listed after it.
    inventory: BTreeSet<Entry>,
}

const UNDECLARED: &str = "the manifest has no `children`";

/// Marks one action, if it is a child's.
pub(super) fn mark(action: &mut Action, view: &mut View) -> Result<(), String> {
    let Role::Child { create_only } = action.role else {
        return Ok(());
    };
    Owner::of(view)
        .ok_or(UNDECLARED)?
        .mark(action, create_only, view)
}

/// A checked plan, with what its children need: their marks, the owner's finalizer, and the pruning.
pub(super) fn expand(mut actions: Vec<Action>, view: &mut View) -> Result<Vec<Action>, String> {
    if actions.iter().all(|action| action.role == Role::Plain) {
        return Ok(actions);
    }
    let owner = Owner::of(view).ok_or(UNDECLARED)?;
    let mut wanted = BTreeSet::new();
    let mut written = BTreeSet::new();
    for (index, action) in actions.iter_mut().enumerate() {
        match action.role.clone() {
            Role::Plain => {}
            Role::Child { create_only } => {
                let marked = owner.mark(action, create_only, view);
                marked.map_err(|cause| format!("action {index} ({action}): {cause}"))?;
                wanted.insert(action.target.clone());
                if action.blocked.is_none() {
                    written.insert(action.target.clone());
                }
            }
            Role::Prune { keep } => {
                if action.operation != Operation::Assert || action.target != *owner.object.key() {
                    return Err(format!(
                        "action {index}: `prune` goes on an assert of the reconciled object"
                    ));
                }
                for key in keep {
                    wanted.insert(view.place(&key)?);
                }
            }
        }
    }

    // The children that exist are listed too, in case an edit has removed the list.
    let mut remote = written;
    if owner
        .settings
        .may_be_remote(&owner.object.key().kind, &view.catalog)
    {
        remote.extend(
            owner
                .children(view)?
                .iter()
                .map(|child| child.key().clone()),
        );
    }
    remote.retain(|key| is_remote(owner.object.key(), key));
    let Hold {
        action: mut hold,
        inventory,
    } = owner.hold(&remote, view)?;
    let mut expanded = Vec::new();
    // Where each of the module's actions stands in the longer plan.
    let mut places = Vec::new();
    for mut action in actions {
        if action.role != Role::Plain {
            expanded.extend(checked(Vec::from_iter(hold.take()), view)?);
        }
        places.push(expanded.len());
        if let Role::Prune { .. } = action.role {
            let pruning = prune::unwanted(&owner, &wanted, &inventory, view)?;
            expanded.extend(checked(pruning, view)?);
            continue;
        }
        for binding in &mut action.bindings {
            binding.action = places[binding.action];
        }
        expanded.push(action);
    }
    Ok(expanded)
}

/// The host's own actions are held to the manifest too.
fn checked(mut actions: Vec<Action>, view: &mut View) -> Result<Vec<Action>, String> {
    for action in &mut actions {
        validate::action(action, view)
            .map_err(|cause| format!("its children need {action}: {cause}"))?;
    }
    Ok(actions)
}
