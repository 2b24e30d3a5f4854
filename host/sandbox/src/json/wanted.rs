//! Turns the children and the status that an owner wants into actions, as the Rust SDK's `Wanted` does.

use serde::Deserialize;
use serde_json::{Map, Value};
use trimtab_conventions::status;
use trimtab_engine::{Action, Event, Fault, Input, Operation, Plan, Role, View};
use trimtab_model::{Guard, Key, Kind, Object, Verb};

use super::status::{GivenCondition, Status};
use crate::convert;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Wanted {
    children: Vec<Value>,
    status: Option<Map<String, Value>>,
    conditions: Vec<GivenCondition>,
    report_ready: bool,
}

/// How an owner's wanted children stand.
#[derive(Default)]
pub(crate) struct Children {
    /// Every one of them.
    pub targets: Vec<Key>,
    /// Those that get no write now, as they were read.
    pub existing: Vec<Object>,
    /// The writes for the others.
    pub writes: Vec<Action>,
}

impl Children {
    /// Adds the child that `write` applies. One that is being deleted is made again once it is gone.
    pub fn add(&mut self, write: Action, view: &mut View) -> Result<(), Fault> {
        self.targets.push(write.target.clone());
        match view.get(&write.target)? {
            Some(child) if child.is_deleting() || view.changes(write.clone())?.is_empty() => {
                self.existing.push(child);
            }
            _ => self.writes.push(write),
        }
        Ok(())
    }

    /// Adds the writes and the pruning to `plan`, and says whether there is nothing to write or remove.
    pub fn extend(&self, plan: &mut Plan, owner: &Object, view: &mut View) -> Result<bool, Fault> {
        let mut pending = self.writes.len();
        for child in view.children()? {
            pending += usize::from(!self.targets.contains(&child));
        }
        if plan.reason.is_empty() {
            plan.reason = status::children_reason(self.targets.len(), pending);
        }

        // A stale owner must not undo what a newer one has had written.
        if pending > 0 {
            plan.actions.push(confirm(owner));
        }
        for write in &self.writes {
            plan.actions.push(Action {
                independent: true,
                ..write.clone()
            });
        }
        if view.manifest().children.is_some() {
            plan.actions.push(Action {
                role: Role::Prune {
                    keep: self.targets.clone(),
                },
                ..Action::new(owner.key().clone(), Operation::Assert)
            });
        }
        Ok(pending == 0)
    }

    /// Adds the write of `status` to `plan`, with the generation that was read.
    pub fn observe(
        &self,
        plan: &mut Plan,
        mut status: Status<'_>,
        view: &mut View,
    ) -> Result<(), Fault> {
        let is_new_generation = status.observe_generation();
        let write = status.write();
        if view.changes(write.clone())?.is_empty() {
            return Ok(());
        }
        // The cache may be behind, so the server confirms each child before a generation is observed.
        if is_new_generation {
            plan.actions.extend(self.existing.iter().map(confirm));
        }
        plan.actions.push(write);
        Ok(())
    }
}

impl Wanted {
    /// Adds its actions to `plan`.
    ///
    /// The status was worked out from the children as they were read. So it is written only when they
    /// need no write, and never speaks for a generation that they do not have.
    pub fn extend(
        self,
        plan: &mut Plan,
        input: &Input,
        mut status: Status<'_>,
        view: &mut View,
    ) -> Result<(), Fault> {
        let mut children = Children::default();
        for manifest in self.children {
            children.add(child_write(manifest, &input.object, view)?, view)?;
        }
        if self.report_ready
            && !children.writes.is_empty()
            && let Some(refusal) = super::refusal(input)
        {
            report_refusal(plan, &mut status, refusal, &input.object);
        }

        let is_settled = children.extend(plan, &input.object, view)?;
        let has_status = self.status.is_some() || !self.conditions.is_empty() || self.report_ready;
        if !is_settled || !has_status {
            return Ok(());
        }
        if let Some(fields) = self.status {
            status.set_fields(fields);
        }
        if self.report_ready {
            let values = Vec::from_iter(children.existing.iter().map(Object::value));
            status.set_condition(status::ready(&values));
        }
        for condition in self.conditions {
            status.set_condition(condition.into());
        }
        children.observe(plan, status, view)
    }
}

/// These go before another try at the work, since a plan stops at its first failure.
fn report_refusal(plan: &mut Plan, status: &mut Status<'_>, refusal: String, owner: &Object) {
    let condition = status::refused(refusal);
    let warning = Operation::Event(Event {
        warning: true,
        reason: condition.reason.clone(),
        message: condition.message.clone(),
    });
    if status.set_condition(condition) {
        for action in [status.write(), Action::new(owner.key().clone(), warning)] {
            plan.actions.push(Action {
                independent: true,
                ..action
            });
        }
    }
}

/// The apply of a whole manifest as a child. Without a namespace it goes into its owner's.
pub(crate) fn child_write(manifest: Value, owner: &Object, view: &View) -> Result<Action, Fault> {
    let metadata = &manifest["metadata"];
    let (Some(api_version), Some(kind), Some(name)) = (
        manifest["apiVersion"].as_str(),
        manifest["kind"].as_str(),
        metadata["name"].as_str().filter(|name| !name.is_empty()),
    ) else {
        return Err(convert::refused(status::UNNAMED_CHILD.into()));
    };
    let kind = Kind::new(api_version, kind).in_cluster(&owner.key().kind.cluster);
    let namespace = metadata["namespace"].as_str().filter(|own| !own.is_empty());
    let key = kind.key(namespace.unwrap_or(&owner.key().namespace), name);
    let target = view
        .resolve_namespace(&key)
        .map_err(|cause| convert::refused(format!("the wanted child {key}: {cause}")))?;

    let declared = view.manifest().children.as_ref();
    if declared.is_none_or(|children| !children.kinds.contains(&kind)) {
        return Err(convert::refused(format!(
            "it wants {target}, whose kind is not among the manifest's children"
        )));
    }
    let apply = Operation::Write {
        verb: Verb::Apply {
            body: manifest,
            force: true,
        },
        status: false,
    };
    Ok(Action {
        role: Role::Child { create_only: false },
        ..Action::new(target, apply)
    })
}

fn confirm(object: &Object) -> Action {
    Action {
        guard: Guard::unchanged(object),
        ..Action::new(object.key().clone(), Operation::Assert)
    }
}
