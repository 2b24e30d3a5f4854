//! Renders the children, and finds the writes that they need.

use super::{Config, some_of};
use crate::patterns::given;
use crate::prelude::*;
use crate::{names, path, rollout, template};

/// Marks the children that this pattern made or adopted. It prunes no others.
pub const CHILD_LABEL: &str = "trimtab.dev/child";

#[derive(Default)]
pub(super) struct Work {
    pub writes: Vec<Action>,
    /// Asserts for the children that need no write, as far as the cache knows.
    pub checks: Vec<Action>,
    /// What each write is for.
    pub repairs: Vec<String>,
    /// Why some child cannot be written.
    pub obstacles: Vec<String>,
}

impl Work {
    fn add(&mut self, write: Action, purpose: &str) {
        self.repairs.push(format!("{} {purpose}", write.target));
        self.writes.push(write);
    }
}

pub(super) fn plan(cx: &Context, config: &Config) -> Result<Work> {
    let (owner, mut work) = (cx.object(), Work::default());
    let targets = targets(owner, config)?;
    for (child, target) in config.children.iter().zip(&targets) {
        // A create-only child is made by apply too, so that it can be applied if the config changes.
        let apply = Action::apply(target, body(owner, config, &child.template, target, &targets)?).force();
        let Some(existing) = cx.get(target) else {
            work.add(apply, "is missing");
            continue;
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match existing.controller() {
            Some(other) if !existing.is_controlled_by(owner) => {
                let age = if other["kind"] == owner["kind"] && other["name"] == owner.name() {
                    "an earlier "
                } else {
                    ""
                };
                work.obstacles.push(format!(
                    "{target} is controlled by {age}{} {}",
                    text(&other["kind"]),
                    text(&other["name"])
                ));
            }
            _ if existing.is_deleting() => work.obstacles.push(format!("{target} is being deleted")),
            Some(_) if child.create_only => {}
            None if child.create_only => work.add(adopt(owner, &existing), "has no controller"),
            _ => match cx.changes(&apply) {
                changes if changes.is_empty() => {
                    work.checks.push(Action::assert(target).if_unchanged(&existing))
                }
                changes => work.add(apply, &format!("differs from its template at {}", some_of(&changes))),
            },
        }
    }
    for kind in config.kinds() {
        for child in cx.list(&Query::all(kind).owned_by(owner)) {
            let ours = child.is_controlled_by(owner) && child.label(CHILD_LABEL).is_some();
            if ours && !child.is_deleting() && !targets.iter().any(|target| is_same(target, &child)) {
                work.add(Action::delete(&child), "is no longer wanted");
            }
        }
    }
    Ok(work)
}

/// The version does not tell objects apart, and the host decides whether a kind has namespaces.
fn is_same(target: &Ref, object: &Object) -> bool {
    let kind = object.kind();
    (target.kind.group(), &target.kind.kind, target.name.as_str())
        == (kind.group(), &kind.kind, object.name())
        && target.namespace.as_deref().zip(object.namespace()).is_none_or(|(wanted, actual)| wanted == actual)
}

fn targets(owner: &Object, config: &Config) -> Result<Vec<Ref>> {
    let mut targets: Vec<Ref> = Vec::new();
    for child in &config.children {
        let field = |name: &str| {
            template::render(&child.template["metadata"][name], &|at| path::get(owner, at).cloned())
        };
        let (name, namespace) = (field("name")?, field("namespace")?);
        let (Some(kind), Some(name)) =
            (Kind::of(&child.template), name.as_str().filter(|name| !name.is_empty()))
        else {
            return Err(Error::new(format!(
                "the child's name {} gives no text",
                child.template["metadata"]["name"]
            )));
        };
        let namespace = match (namespace.as_str(), owner.namespace()) {
            (Some(other), Some(own)) if other != own => {
                return Err(Error::new(format!(
                    "{} {name} is in namespace {other}, where an owner in {own} cannot own it",
                    kind.kind
                )));
            }
            (given, own) => given.or(own),
        };
        let kind = kind.in_cluster(config.owner.cluster.as_deref());
        let target = kind.named(namespace, &names::object(&kind, name));
        if targets.contains(&target) {
            return Err(Error::new(format!("two templates both give {target}")));
        }
        targets.push(target);
    }
    Ok(targets)
}

fn body(owner: &Object, config: &Config, template: &Value, target: &Ref, targets: &[Ref]) -> Result<Value> {
    let siblings = json!({"children": Vec::from_iter(targets.iter().map(|target| &target.name))});
    let mut body =
        template::render(template, &|at| path::get(&siblings, at).or_else(|| path::get(owner, at)).cloned())?;
    let meta = &mut body["metadata"];
    if let Some(field) =
        ["labels", "annotations"].iter().find(|field| !meta[**field].is_object() && !meta[**field].is_null())
    {
        return Err(Error::new(format!("metadata.{field} of {target} must be a map")));
    }
    meta["name"] = target.name.as_str().into();
    meta["labels"][CHILD_LABEL] = "true".into();
    meta["ownerReferences"] = json!([owner.controller_reference()]);
    if let Some(version) = given(&config.version).filter(|_| rollout::is_workload(&target.kind)) {
        meta["annotations"][&config.desired_annotation] = version.into();
    }
    Ok(body)
}

/// An apply of the metadata alone would remove the fields that this module applied when it made the child.
fn adopt(owner: &Object, child: &Object) -> Action {
    let others = child.owners().filter(|other| other["uid"] != owner.uid()).cloned();
    let owners: Vec<_> = others.chain([owner.controller_reference()]).collect();
    Action::patch(child, json!({"metadata": {"ownerReferences": owners, "labels": {CHILD_LABEL: "true"}}}))
        .if_unchanged(child)
}
