//! Renders the children, and finds the writes that they need.

use std::collections::BTreeSet;

use super::{Child, Config, some_of};
use crate::patterns::given;
use crate::prelude::*;
use crate::{names, path, rollout, template};

#[derive(Default)]
pub(super) struct Work {
    /// The last one has the host prune, and may come to nothing.
    pub writes: Vec<Action>,
    /// Asserts for the children that need no write, as far as the cache knows.
    pub checks: Vec<Action>,
    /// What each write is for. Empty means that no child needs one.
    pub repairs: Vec<String>,
    /// Why some child cannot be written.
    pub obstacles: Vec<String>,
    /// How each child of the config stands, in its order.
    pub children: Vec<(Ref, State)>,
}

/// How a child stands, as it was read.
pub(super) enum State {
    Missing,
    /// It is someone else's, or is being deleted.
    Blocked,
    /// It is about to be written.
    Outdated(Object),
    Applied(Object),
}

impl Work {
    fn add(&mut self, write: Action, purpose: &str) {
        self.repairs.push(format!("{} {purpose}", write.target));
        self.writes.push(write);
    }
}

pub(super) fn plan(cx: &Context, config: &Config) -> Result<Work> {
    let owner = cx.object();
    let targets = targets(owner, config)?;
    let mut work = Work::default();
    for (child, target) in config.children.iter().zip(&targets) {
        let body = body(owner, config, &child.template, target, &targets)?;
        let state = plan_child(cx, child, target, body, &mut work);
        work.children.push((target.clone(), state));
    }
    // A target has its owner's namespace even if its kind is cluster-scoped, and the child then has none.
    let mut wanted = BTreeSet::new();
    for target in &targets {
        wanted.insert((identity(target), target.namespace.as_deref()));
        wanted.insert((identity(target), None));
    }
    for child in cx.children() {
        if !wanted.contains(&(identity(child), child.namespace.as_deref())) {
            work.repairs.push(format!("{child} is no longer wanted"));
        }
    }
    work.writes.push(Action::prune_children(owner, targets));
    Ok(work)
}

fn plan_child(cx: &Context, child: &Child, target: &Ref, body: Value, work: &mut Work) -> State {
    let write = match child.create_only {
        true => Action::create_only_child(target, body),
        false => Action::child(target, body),
    };
    let Some(existing) = cx.get(target) else {
        work.add(write, "is missing");
        return State::Missing;
    };
    if let Some(obstacle) = cx.obstacle(&existing) {
        work.obstacles.push(format!("{target} {obstacle}"));
        return State::Blocked;
    }
    let changes = cx.changes(&write);
    if changes.is_empty() {
        if !child.create_only {
            work.checks
                .push(Action::assert(target).if_unchanged(&existing));
        }
        return State::Applied(existing);
    }
    if child.create_only {
        work.add(write, "has no controller");
    } else {
        work.add(
            write,
            &format!("differs from its template at {}", some_of(&changes)),
        );
    }
    State::Outdated(existing)
}

/// What tells objects in one namespace apart. The API version does not.
fn identity(target: &Ref) -> [&str; 3] {
    [target.kind.group(), &target.kind.kind, &target.name]
}

fn targets(owner: &Object, config: &Config) -> Result<Vec<Ref>> {
    let mut targets: Vec<Ref> = Vec::new();
    for child in &config.children {
        let field = |name: &str| {
            template::render(&child.template["metadata"][name], &|at| {
                path::get(owner, at).cloned()
            })
        };
        let (name, namespace) = (field("name")?, field("namespace")?);
        let (Some(kind), Some(name)) = (
            Kind::of(&child.template),
            name.as_str().filter(|name| !name.is_empty()),
        ) else {
            return Err(Error::new(format!(
                "the child's name {} gives no text",
                child.template["metadata"]["name"]
            )));
        };
        if !namespace.is_string() && !namespace.is_null() {
            return Err(Error::new(format!(
                "the namespace of {} {name} is not text: {namespace}",
                kind.kind
            )));
        }
        let namespace = namespace
            .as_str()
            .filter(|name| !name.is_empty())
            .or(owner.namespace());
        if let Some(invalid) = namespace.filter(|name| !names::is_namespace(name)) {
            return Err(Error::new(format!(
                "{} {name} cannot be in a namespace called `{invalid}`",
                kind.kind
            )));
        }
        let kind = kind.in_cluster(config.owner.cluster.as_deref());
        let target = kind.named(namespace, &names::object(&kind, name));
        if targets.contains(&target) {
            return Err(Error::new(format!("two templates both give {target}")));
        }
        targets.push(target);
    }
    Ok(targets)
}

fn body(
    owner: &Object,
    config: &Config,
    template: &Value,
    target: &Ref,
    targets: &[Ref],
) -> Result<Value> {
    let siblings = json!({"children": Vec::from_iter(targets.iter().map(|target| &target.name))});
    let mut body = template::render(template, &|at| {
        path::get(&siblings, at)
            .or_else(|| path::get(owner, at))
            .cloned()
    })?;
    let meta = &mut body["metadata"];
    if let Some(field) = ["labels", "annotations"]
        .iter()
        .find(|field| !meta[**field].is_object() && !meta[**field].is_null())
    {
        return Err(Error::new(format!(
            "metadata.{field} of {target} must be a map"
        )));
    }
    meta["name"] = target.name.as_str().into();
    if let Some(fields) = meta.as_object_mut() {
        fields.remove("namespace");
        fields.remove("ownerReferences");
    }
    if let Some(version) = given(&config.version).filter(|_| rollout::is_workload(&target.kind)) {
        meta["annotations"][&config.desired_annotation] = version.into();
    }
    Ok(body)
}
