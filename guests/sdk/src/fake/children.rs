//! What the host does for children, as far as the fake cluster has it.
//!
//! It needs no finalizer: its garbage collector finds an owner's children in any namespace.

use jsonptr::Pointer;
use trimtab_conventions::children::{self, Bond, Claim, NOT_MADE_HERE, Parent};
use trimtab_conventions::planner::BEING_DELETED;

use super::{Host, MODULE};
use crate::action::Role;
use crate::export::wit::Source;
use crate::prelude::*;
use crate::{ChildState, Operation};

/// Gives `body` the values that `existing` has at `pointer`. List items are paired by their place.
fn keep_value(body: &mut Value, existing: &Value, pointer: &Pointer) {
    let Some((token, rest)) = pointer.split_front() else {
        *body = existing.clone();
        return;
    };
    let is_meant = |name: &str| token.encoded() == "*" || token.decoded() == name;
    match body {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                if is_meant(&index.to_string()) && !existing[index].is_null() {
                    keep_value(item, &existing[index], rest);
                }
            }
        }
        Value::Object(map) => map.retain(|name, inner| {
            let is_there = !existing[name].is_null();
            if is_meant(name) && is_there {
                keep_value(inner, &existing[name], rest);
            }
            is_there || !is_meant(name) || !rest.is_root()
        }),
        _ => {}
    }
}

impl Host {
    pub(super) fn owner(&self) -> &Object {
        self.owner
            .as_ref()
            .expect("the fake cluster names the object of each decision")
    }

    fn parent(&self) -> Parent<'_> {
        Parent::new(MODULE, self.owner())
    }

    pub(super) fn children(&self) -> Vec<&Object> {
        let kinds = self.manifest.children.as_deref().unwrap_or_default();
        let is_kept = |object: &&Object| {
            kinds.contains(&object.kind())
                && !object.is_deleting()
                && !children::is_retained(object)
                && self.parent().has(object)
        };
        self.store.objects.values().filter(is_kept).collect()
    }

    /// Whether the module is asked about `object` outside its selector, so that it can prune its children.
    pub(super) fn prunes_for(&self, object: &Object) -> bool {
        let parent = Parent::new(MODULE, object);
        let mut objects = self.store.objects.values();
        self.manifest.prune_unselected && objects.any(|other| parent.has(other))
    }

    /// The write that the host makes of an action, or why there can be none.
    pub(super) fn marked(&self, action: &Action) -> Result<Action, String> {
        let mut action = action.clone();
        if let Operation::Apply { body, .. } = &mut action.operation
            && let Some(existing) = self.store.objects.get(&action.target)
        {
            for pointer in &action.leave_alone {
                let pointer =
                    Pointer::parse(pointer).expect("each path to leave alone can be read");
                keep_value(body, existing, pointer);
            }
        }
        self.with_marks(&action)
    }

    fn is_remote(&self, target: &Ref) -> bool {
        let owner = self.owner();
        let is_elsewhere =
            owner.namespace().is_some() && owner.namespace() != target.namespace.as_deref();
        is_elsewhere || target.kind.cluster != owner.kind().cluster
    }

    /// Why `existing` is not the module's to write.
    fn whose(&self, existing: &Object) -> Option<String> {
        match self
            .parent()
            .claim(existing, self.is_remote(&existing.into()))
        {
            Claim::Own | Claim::Inherited(_) => None,
            Claim::OtherModule(name) => Some(format!("belongs to the module {name}")),
            Claim::Nobody => Some(NOT_MADE_HERE.into()),
            Claim::Taken(why) => Some(why),
        }
    }

    /// Why `write` cannot make `existing` a child.
    fn obstacle(&self, write: &Action, existing: &Object) -> Option<String> {
        let only_has_to_exist =
            matches!(write.role, Role::Child { create_only, .. } if create_only);
        if existing.is_deleting() {
            return Some(self.whose(existing).unwrap_or(BEING_DELETED.into()));
        }
        self.whose(existing).filter(|_| !only_has_to_exist)
    }

    pub fn child_state(&self, write: &Action) -> ChildState {
        let changes = self.changes(write);
        let Some(existing) = self.get(&write.target) else {
            return ChildState::Missing;
        };
        match self.obstacle(write, &existing) {
            Some(why) => ChildState::Blocked(why),
            None if changes.is_empty() => ChildState::Applied(existing),
            None => ChildState::Outdated(existing, changes),
        }
    }

    fn with_marks(&self, action: &Action) -> Result<Action, String> {
        let Role::Child {
            create_only,
            retain,
        } = action.role
        else {
            return Ok(action.clone());
        };
        let existing = self.store.objects.get(&action.target);
        if let Some(why) = existing.and_then(|existing| self.obstacle(action, existing)) {
            return Err(format!("it {why}"));
        }
        if self.owner().is_deleting() {
            return Err("its owner is being deleted".into());
        }

        let mut marked = action.clone();
        let is_adopted = existing.is_some_and(|existing| children::is_adopted(existing));
        let body = action.body().unwrap_or(&Value::Null);
        let bond = Bond::of(body, self.is_remote(&action.target), retain, is_adopted);
        if let Some(existing) = existing {
            if create_only {
                marked.operation = Operation::Patch(match self.whose(existing) {
                    None => self.parent().marks_patch(bond, existing),
                    Some(_) => json!({}),
                });
                marked.bindings.clear();
            }
            if create_only || marked.precondition == Default::default() {
                marked = marked.if_unchanged(existing);
            }
        }
        if let Operation::Apply { body, .. } = &mut marked.operation {
            self.parent()
                .mark(body, bond, existing.map(|object| &**object))?;
        }
        Ok(marked)
    }

    /// `plan`, with the removals in place of its request to prune.
    pub(super) fn with_pruning(&self, plan: &Plan) -> Vec<Action> {
        let is_written = |child: &Ref| {
            let mut actions = plan.actions.iter();
            actions
                .any(|action| matches!(action.role, Role::Child { .. }) && action.target == *child)
        };
        let mut actions = Vec::new();
        // Where each of the module's actions stands in the new list.
        let mut places = Vec::new();
        for action in &plan.actions {
            places.push(actions.len() as u32);
            let Role::Prune { keep } = &action.role else {
                let mut action = action.clone();
                for (source, _) in &mut action.bindings {
                    if let Source::Generation(index) | Source::Uid(index) = source {
                        *index = places[*index as usize];
                    }
                }
                actions.push(action);
                continue;
            };
            for child in self.children() {
                let target = Ref::from(child);
                if keep.contains(&target) || is_written(&target) {
                    continue;
                }
                let removal = if children::is_adopted(child) {
                    Action::patch(target, children::release_patch())
                } else {
                    Action::delete(target)
                };
                actions.push(removal.if_unchanged(child).independent());
            }
        }
        actions
    }
}
