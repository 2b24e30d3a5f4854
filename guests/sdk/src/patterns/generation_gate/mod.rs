//! Keeps an owner's children as templates describe them, and tells a change of spec from a repair.
//!
//! # Guarantees
//!
//! - `status.observedGeneration` moves to the generation that was read, and only after every child's
//!   write has succeeded, or the server has confirmed that it needs none.
//! - A change to the owner's status or metadata alone causes no write.
//! - Without a new generation it still recreates a missing child, repairs the fields that it owns and
//!   takes up a changed template.
//! - It takes no object that something else controls, and prunes only children that it has labelled.

mod children;
mod record;

use std::time::Duration;

pub use children::CHILD_LABEL;
use children::Work;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{desired_annotation, some_of};
use crate::prelude::*;
use crate::template;

/// The owner's kind and its children's templates.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The kind to reconcile.
    pub owner: Kind,
    /// What each owner gets.
    pub children: Vec<Child>,
    /// Further kinds to prune. A module can touch only the kinds that its config names, so list a kind
    /// here when its last template is dropped.
    #[serde(default)]
    pub prune_kinds: Vec<Kind>,
    /// Written to each Deployment, DaemonSet and StatefulSet child as its desired version.
    pub version: Option<String>,
    /// The annotation for `version`.
    #[serde(default = "desired_annotation")]
    pub desired_annotation: String,
    /// The annotation that holds the last applied spec.
    #[serde(default = "spec_annotation")]
    pub spec_annotation: String,
    /// The type of the condition to write.
    #[serde(default = "condition_type")]
    pub condition_type: String,
}

fn spec_annotation() -> String {
    "trimtab.dev/last-applied-spec".into()
}

fn condition_type() -> String {
    "Reconciled".into()
}

/// One child of each owner.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Child {
    /// A manifest. `${spec.a.b}` and `${metadata.name}` refer to the owner, and `${children.0}` is the
    /// name of the first child.
    pub template: Value,
    /// Make it when it is missing, and never change it.
    #[serde(default)]
    pub create_only: bool,
}

impl Config {
    /// The kinds that children can have, in the owner's cluster.
    fn kinds(&self) -> Vec<Kind> {
        let kinds = self
            .children
            .iter()
            .filter_map(|child| Kind::of(&child.template))
            .chain(self.prune_kinds.clone());
        let mut kinds: Vec<_> = kinds.map(|kind| kind.in_cluster(self.owner.cluster.as_deref())).collect();
        kinds.sort();
        kinds.dedup();
        kinds
    }
}

/// It annotates the owners and writes their status, and manages the children's kinds.
pub fn describe(config: &Config) -> Result<Manifest> {
    for (index, Child { template, .. }) in config.children.iter().enumerate() {
        let fault = |cause: String| Error::new(format!("children[{index}].template: {cause}"));
        if Kind::of(template).is_none() || !template["metadata"]["name"].is_string() {
            return Err(fault("it needs an apiVersion, a kind and a metadata.name".into()));
        }
        template::check(template, &["children"]).map_err(|error| fault(error.to_string()))?;
    }
    let children = config.kinds().into_iter().map(|kind| Access::to(kind).apply().patch().delete());
    Ok(Manifest::new()
        .reconciles(Access::to(config.owner.clone()).patch().status())
        .uses(children)
        .resync(Duration::from_secs(600)))
}

/// Brings the children in line, then records the spec, then advances `observedGeneration`.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }
    let mut status = Status::new(cx);
    let problem = |reason, message| Condition::new(&config.condition_type, false, reason, message);
    let Work { writes, checks, repairs, obstacles } = match children::plan(cx, config) {
        Ok(work) => work,
        Err(cause) => return Ok(status.halt(problem("InvalidSpec", cause.to_string()))),
    };
    let new_spec = owner.observed_generation() != Some(owner.generation());
    let busy = new_spec || !writes.is_empty();
    let mut plan = Plan::new(match (new_spec, busy) {
        _ if !obstacles.is_empty() => format!("blocked: {}", some_of(&obstacles)),
        (true, _) => record::describe_change(owner, config),
        (false, true) => format!("repair: {}", some_of(&repairs)),
        (false, false) => format!("generation {} is applied", owner.generation()),
    });

    match cx.refusal().filter(|_| busy) {
        Some(refusal) => plan.extend(status.report(problem("WriteRefused", refusal))),
        None if !obstacles.is_empty() => {
            plan.extend(status.report(problem("ChildBlocked", some_of(&obstacles))))
        }
        None => {}
    }
    plan.extend(writes.into_iter().map(Action::independent));
    if !obstacles.is_empty() {
        return Ok(plan);
    }

    // A stale cache must not vouch for a child.
    plan.extend(checks.into_iter().filter(|_| new_spec));
    let stranded = record::stranded_kinds(owner, config);
    plan.extend(record::update(owner, config, new_spec, busy));
    // If another writer has removed the condition, that is a change of status alone.
    if busy || !stranded.is_empty() || owner.condition(&config.condition_type).is_some() {
        status.set("observedGeneration", owner.generation());
        status.set_condition(match stranded.is_empty() {
            true => Condition::new(&config.condition_type, true, "Applied", "every child is applied"),
            false => problem(
                "CannotPrune",
                format!("add {} to pruneKinds, so that old children can be deleted", some_of(&stranded)),
            ),
        });
        plan.extend(status.write());
    }
    let event =
        busy.then(|| Action::event(owner, if new_spec { "SpecApplied" } else { "Repaired" }, &plan.reason));
    Ok(plan.with_all(event))
}
