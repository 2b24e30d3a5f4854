//! Turns the children and the status that an owner wants into actions, as the Rust SDK's `Wanted` does.

use std::fmt::Display;

use serde::Deserialize;
use serde_json::{Map, Value};
use trimtab_conventions::planner::Planner;
use trimtab_conventions::status;
use trimtab_engine::{Action, Event, Fault, Input, Operation, Plan, Role, View};
use trimtab_model::{Key, Kind, Object, Verb};

use crate::error::{Invalid, Malformed, refused};
use crate::json::action::JsonAction;
use crate::request::refusal;
use crate::status::{JsonCondition, Status};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Wanted {
    children: Vec<Value>,
    status: Option<Map<String, Value>>,
    conditions: Vec<JsonCondition>,
    report_ready: bool,
}

/// An owner's wanted children.
pub(crate) type Children = Planner<Action>;

/// Adds the writes and the pruning of `children` to `plan`, after `report` if there is any of that to do.
pub(crate) fn write_children(
    children: &mut Children,
    report: Vec<Action>,
    plan: &mut Plan,
    view: &mut View,
) -> Result<(), Fault> {
    if view.manifest().children.is_some() {
        let mut unwanted = view.children()?;
        unwanted.retain(|child| !children.targets.contains(child));
        children.unwanted = Some(unwanted.len());
    }
    if plan.reason.is_empty() {
        plan.reason = status::children_reason(children.targets.len(), children.pending());
    }
    plan.actions
        .extend(children.children(view.object(), report));
    Ok(())
}

/// Adds the write of `status` to `plan`, with the generation that was read.
pub(crate) fn write_status(
    children: &Children,
    mut status: Status<'_>,
    plan: &mut Plan,
    view: &mut View,
) -> Result<(), Fault> {
    let is_new_generation = status.observe_generation();
    let write = status.write();
    if !view.changes(write.clone())?.is_empty() {
        plan.actions
            .extend(children.status(vec![write], is_new_generation));
    }
    Ok(())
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
        let mut states = Vec::new();
        for given in self.children {
            let write = match given.get("verb") {
                Some(_) => child_action(given, &input.object, view)?,
                None => child_write(child_target(&given, &input.object, view)?, given),
            };
            let state = view.child_state(write.clone())?;
            states.push((name_of(&write), state.clone()));
            children.add(write, &state);
        }
        // The plan's own actions come first. Their children stay, and count for `Ready`.
        for write in plan.actions.iter().filter(|own| is_childs(own)) {
            states.push((name_of(write), view.child_state(write.clone())?));
            children
                .targets
                .extend(view.resolve_namespace(&write.target));
        }
        let mut report = Vec::new();
        if self.report_ready
            && let Some(refusal) = refusal(input)
        {
            report = report_refusal(status.clone(), refusal, &input.object);
        }
        write_children(&mut children, report, plan, view)?;

        let has_status = self.status.is_some() || !self.conditions.is_empty() || self.report_ready;
        if children.pending() > 0 || !has_status {
            return Ok(());
        }
        if let Some(fields) = self.status {
            status.set_fields(fields);
        }
        if self.report_ready {
            status.set_condition(status::ready(&states, |child| view.health(child)));
        }
        for condition in self.conditions {
            status.set_condition(condition.into());
        }
        write_status(&children, status, plan, view)
    }
}

fn name_of(write: &Action) -> String {
    format!("{} {}", write.target.kind.name, write.target.name)
}

fn is_childs(action: &Action) -> bool {
    matches!(action.role, Role::Child { .. })
}

/// A wanted child that is given as an action, with its options.
fn child_action(given: Value, owner: &Object, view: &View) -> Result<Action, Fault> {
    let given: JsonAction = serde_path_to_error::deserialize(given)
        .map_err(|error| refused_child(Malformed::new(error)))?;
    let mut write = given.alone(owner).map_err(refused_child)?;
    if !is_childs(&write) {
        return Err(refused_child("its verb must be `child`"));
    }
    write.target = view
        .resolve_namespace(&write.target)
        .map_err(refused_child)?;
    Ok(write)
}

fn refused_child(cause: impl Display) -> Fault {
    refused(format_args!("a wanted child: {cause}"))
}

/// The write of the condition and its warning, if that is new.
fn report_refusal(mut status: Status<'_>, refusal: String, owner: &Object) -> Vec<Action> {
    let condition = status::refused(refusal);
    let warning = Operation::Event(Event {
        warning: true,
        reason: condition.reason.clone(),
        message: condition.message.clone(),
    });
    if !status.set_condition(condition) {
        return Vec::new();
    }
    vec![status.write(), Action::new(owner.key().clone(), warning)]
}

/// Where the child with this manifest goes. Without a namespace it goes into its owner's.
pub(crate) fn child_target(manifest: &Value, owner: &Object, view: &View) -> Result<Key, Fault> {
    let metadata = &manifest["metadata"];
    let (Some(api_version), Some(kind), Some(name)) = (
        manifest["apiVersion"].as_str(),
        manifest["kind"].as_str(),
        metadata["name"].as_str().filter(|name| !name.is_empty()),
    ) else {
        return Err(refused(status::UNNAMED_CHILD));
    };
    let kind = Kind::new(api_version, kind).in_cluster(&owner.key().kind.cluster);
    let namespace = metadata["namespace"].as_str().filter(|own| !own.is_empty());
    let key = kind.key(namespace.unwrap_or(&owner.key().namespace), name);
    let target = view
        .resolve_namespace(&key)
        .map_err(|cause| refused(format!("the wanted child {key}: {cause}")))?;

    let declared = view.manifest().children.as_ref();
    if declared.is_none_or(|children| !children.kinds.contains(&kind)) {
        return Err(refused(Invalid::UndeclaredChild(target)));
    }
    Ok(target)
}

/// The apply of a whole manifest as a child.
pub(crate) fn child_write(target: Key, manifest: Value) -> Action {
    let apply = Operation::Write {
        verb: Verb::Apply {
            body: manifest,
            force: true,
        },
        status: false,
    };
    Action {
        role: Role::Child {
            create_only: false,
            retain: false,
        },
        ..Action::new(target, apply)
    }
}
