//! Keeps an owner's children as templates describe them, and tells a change of spec from a repair.
//!
//! # Guarantees
//!
//! - `status.observedGeneration` moves to the generation that was read, and only after every child's
//!   write has succeeded, or the server has confirmed that it needs none.
//! - A change to the owner's status or metadata alone causes no write.
//! - Without a new generation it still recreates a missing child, repairs the fields that it owns and
//!   takes up a changed template.
//! - It takes no object that is someone else's, and prunes only its own children. They go with their
//!   owner, in whichever namespace they are. The host sees to that: see [`Action::child`].
//! - It never writes the status of a built-in kind. There, and for a kind with no status subresource,
//!   its status is [in an annotation](Status::in_annotation).

mod children;
mod mirror;
mod record;

use std::collections::BTreeMap;
use std::time::Duration;

use children::Work;
use record::News;
use schemars::JsonSchema;
use serde::Deserialize;
pub use trimtab_conventions::children::CHILD_LABEL;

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
    /// Turn it off if another controller owns the owner's status. The module then reports in an annotation,
    /// as it always does on a built-in kind.
    #[serde(default = "write_status")]
    pub write_status: bool,
}

fn write_status() -> bool {
    true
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
    /// name of the first child. Without a `metadata.namespace` it is beside its owner.
    pub template: Value,
    /// Make it when it is missing, and never change it.
    #[serde(default)]
    pub create_only: bool,
    /// Fields to copy into the owner's status, such as `availableReplicas: status.availableReplicas`.
    #[serde(default)]
    pub status: BTreeMap<String, String>,
    /// The type of a condition on the owner that says whether this child is ready, such as `Available`.
    pub ready_condition: Option<String>,
}

impl Child {
    fn may_leave_namespace(&self) -> bool {
        let namespace = &self.template["metadata"]["namespace"];
        !namespace.is_null() && namespace != "${metadata.namespace}"
    }
}

impl Config {
    /// The kinds that children can have, in the owner's cluster.
    fn kinds(&self) -> Vec<Kind> {
        let kinds = self
            .children
            .iter()
            .filter_map(|child| Kind::of(&child.template))
            .chain(self.prune_kinds.clone());
        let mut kinds: Vec<_> = kinds
            .map(|kind| kind.in_cluster(self.owner.cluster.as_deref()))
            .collect();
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
            return Err(fault(
                "it needs an apiVersion, a kind and a metadata.name".into(),
            ));
        }
        template::check(template, &["children"]).map_err(|error| fault(error.to_string()))?;
    }
    mirror::check(config)?;
    let mut owners = Access::to(config.owner.clone()).patch();
    if config.write_status && !config.owner.is_builtin() {
        owners = owners.status();
    }
    let manifest = Manifest::new()
        .reconciles(owners)
        .children(config.kinds())
        .resync(Duration::from_secs(600));
    match config.children.iter().any(Child::may_leave_namespace) {
        true => Ok(manifest.children_in_other_namespaces()),
        false => Ok(manifest),
    }
}

/// Brings the children in line, then records the spec, then advances `observedGeneration`.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }
    let read_status = || {
        if config.write_status {
            Status::of(cx)
        } else {
            Status::in_annotation(cx)
        }
    };
    let mut status = read_status();
    let problem = |reason, message| Condition::new(&config.condition_type, false, reason, message);
    let Work {
        writes,
        checks,
        repairs,
        obstacles,
        children,
    } = match children::plan(cx, config) {
        Ok(work) => work,
        Err(cause) => return Ok(status.halt(problem("InvalidSpec", cause.to_string()))),
    };
    let news = News::of(cx, config, &status);
    let busy = news.is_new_spec || !repairs.is_empty();
    let mut plan = Plan::new(news.reason(&repairs, &obstacles));

    // A refused copy is reported like a refused child, and the report must not hold the copy.
    let has_new_copies = || mirror::copy_fields(config, &children, &mut read_status()).is_new;
    match cx.refusal().filter(|_| busy || has_new_copies()) {
        Some(refusal) => plan.extend(status.report(problem("WriteRefused", refusal))),
        None if !obstacles.is_empty() => {
            plan.extend(status.report(problem("ChildBlocked", some_of(&obstacles))))
        }
        None => {}
    }
    plan.extend(writes.into_iter().map(Action::independent));
    let dropped = mirror::copy_fields(config, &children, &mut status).dropped;
    mirror::set_readiness(config, &children, &mut status);
    if !obstacles.is_empty() {
        return Ok(plan.with_all(status.write()));
    }

    // A stale cache must not vouch for a child.
    if news.is_new_spec {
        plan.extend(checks);
    }
    plan.extend(record::update(
        cx,
        config,
        news.is_new_spec && !cx.is_builtin(),
        busy,
    ));
    let outcome = outcome(config, &record::stranded_kinds(cx, config), &dropped);
    // If another writer has removed the condition, that is a change of status alone.
    if busy || outcome.status != Some(true) || status.condition(&config.condition_type).is_some() {
        status.observe_generation();
        status.set_condition(outcome);
    }
    plan.extend(status.write());
    if busy {
        let kind = if news.is_new_spec {
            "SpecApplied"
        } else {
            "Repaired"
        };
        plan.push(Action::event(owner, kind, &plan.reason));
    }
    Ok(plan)
}

/// The condition once every child is written.
fn outcome(config: &Config, stranded_kinds: &[String], dropped_fields: &[String]) -> Condition {
    let condition =
        |holds, reason, message| Condition::new(&config.condition_type, holds, reason, message);
    if !stranded_kinds.is_empty() {
        let kinds = some_of(stranded_kinds);
        condition(
            false,
            "CannotPrune",
            format!("add {kinds} to pruneKinds, so that old children can be deleted"),
        )
    } else if !dropped_fields.is_empty() {
        condition(
            false,
            "StatusNotStored",
            format!("the CRD does not declare {}", some_of(dropped_fields)),
        )
    } else {
        condition(true, "Applied", "every child is applied".into())
    }
}
