//! Renders the children, and finds the writes that they need.

use std::collections::BTreeSet;

use super::{Child, Config};
use crate::patterns::{non_empty, short_list};
use crate::prelude::*;
use crate::{ChildState, Planner, names, path, rollout, template};

/// What an owner's children need.
#[derive(Default)]
pub(super) struct Work {
    pub planner: Planner,
    /// Why each child needs a write. Empty if none does.
    pub repairs: Vec<String>,
    /// Why each blocked child cannot be written.
    pub obstacles: Vec<String>,
    /// The state of each child, in the order of the config's `children`.
    pub children: Vec<(Ref, ChildState)>,
}

pub(super) fn plan(cx: &Context, config: &Config) -> Result<Work> {
    let owner = cx.object();
    let targets = targets(owner, config)?;
    let names: Vec<_> = targets.iter().map(|target| &target.name).collect();
    let variables = json!({"children": names});

    let mut work = Work::default();
    for (child, target) in config.children.iter().zip(&targets) {
        let body = body(owner, config, &child.template, target, &variables)?;
        let state = plan_child(cx, child, target, body, &mut work);
        work.children.push((target.clone(), state));
    }

    let unwanted = cx.unwanted_children(&targets);
    work.planner.unwanted = Some(unwanted.len());
    for child in unwanted {
        work.repairs.push(format!("{child} is no longer wanted"));
    }
    Ok(work)
}

fn plan_child(
    cx: &Context,
    child: &Child,
    target: &Ref,
    body: Value,
    work: &mut Work,
) -> ChildState {
    let mut write = if child.create_only {
        Action::create_only_child(target, body)
    } else {
        Action::child(target, body).leave_alone(&child.leave_alone)
    };
    if child.retain {
        write = write.retain();
    }

    let state = cx.child_state(&write);
    if let ChildState::Blocked(obstacle) = &state {
        // The condition tells of it, beside what the other children report.
        work.obstacles.push(format!("{target} {obstacle}"));
        work.planner.targets.push(target.clone());
        return state;
    }
    if let Some(why) = why_outdated(child, &state) {
        work.repairs.push(format!("{target} {why}"));
    }
    work.planner.add(write, &state);
    state
}

fn why_outdated(child: &Child, state: &ChildState) -> Option<String> {
    let why = match state {
        ChildState::Missing => "is missing".into(),
        // The only write to an existing create-only child is that of its marks.
        ChildState::Outdated(..) if child.create_only => "lacks its marks".into(),
        // The host names the whole object for a write that it would refuse.
        ChildState::Outdated(_, changes) if changes.iter().any(String::is_empty) => {
            "differs from its template".into()
        }
        ChildState::Outdated(_, changes) => {
            format!("differs from its template at {}", short_list(changes))
        }
        _ => return None,
    };
    Some(why)
}

fn targets(owner: &Object, config: &Config) -> Result<Vec<Ref>> {
    let mut targets = Vec::new();
    let mut seen = BTreeSet::new();
    for child in &config.children {
        let target = target(owner, config, &child.template)?;
        if !seen.insert(target.clone()) {
            return Err(Error::new(format!("two templates both give {target}")));
        }
        targets.push(target);
    }
    Ok(targets)
}

fn target(owner: &Object, config: &Config, template: &Value) -> Result<Ref> {
    let metadata = &template["metadata"];
    let lookup = |reference: &str| template::lookup(owner, reference);
    let name = template::render(&metadata["name"], &lookup)?;
    let namespace = template::render(&metadata["namespace"], &lookup)?;

    let name = name.as_str().unwrap_or_default();
    let kind = match Kind::of(template) {
        Some(kind) if !name.is_empty() => kind.in_cluster(config.owner.cluster.as_deref()),
        _ => {
            let message = format!("the child's name {} gives no text", metadata["name"]);
            return Err(Error::new(message));
        }
    };

    let namespace = match &namespace {
        Value::String(text) if !text.is_empty() => Some(text.as_str()),
        Value::String(_) | Value::Null => owner.namespace(),
        other => {
            let message = format!("the namespace of {} {name} is not text: {other}", kind.kind);
            return Err(Error::new(message));
        }
    };
    if let Some(namespace) = namespace
        && !names::is_namespace(namespace)
    {
        return Err(Error::new(format!(
            "{} {name} cannot be in a namespace called `{namespace}`",
            kind.kind
        )));
    }
    Ok(kind.named(namespace, &names::object(&kind, name)))
}

fn body(
    owner: &Object,
    config: &Config,
    template: &Value,
    target: &Ref,
    variables: &Value,
) -> Result<Value> {
    let lookup = |reference: &str| match path::get(variables, reference) {
        Some(value) => Some(value.clone()),
        None => template::lookup(owner, reference),
    };
    let mut body = template::render(template, &lookup)?;

    let metadata = &mut body["metadata"];
    for field in ["labels", "annotations"] {
        let value = metadata.get(field).unwrap_or(&Value::Null);
        if !value.is_object() && !value.is_null() {
            return Err(Error::new(format!(
                "metadata.{field} of {target} must be a map"
            )));
        }
    }

    // The name may have been shortened. The host sets the namespace and the owner reference.
    metadata["name"] = target.name.as_str().into();
    if let Some(fields) = metadata.as_object_mut() {
        fields.remove("namespace");
        fields.remove("ownerReferences");
    }

    if let Some(version) = non_empty(&config.version)
        && rollout::is_workload(&target.kind)
    {
        metadata["annotations"][&config.desired_annotation] = version.into();
    }
    Ok(body)
}
