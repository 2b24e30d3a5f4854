//! Keeps an owner's children as templates describe them, and tells a change of spec from a repair.
//!
//! # Guarantees
//!
//! - `status.observedGeneration` moves to the generation that was read, and only after every child's
//!   write has succeeded, or the server has confirmed that it needs none.
//! - A change to the owner's status or metadata alone causes no write, unless a template reads it.
//! - Without a new generation it still recreates a missing child, repairs the fields that it owns and
//!   takes up a changed template.
//! - It takes no object that it did not make, and prunes only its own children. They go with their
//!   owner, in whichever namespace they are. The host sees to that: see [`Action::child`].
//! - It never writes the status of a built-in kind. There, and for a kind with no status subresource,
//!   its status is [in an annotation](Status::in_annotation).
//!
//! # Assumes
//!
//! - Nothing else writes the owner's `status.observedGeneration`. If something does, turn `writeStatus` off.
//! - No other controller keeps rewriting the fields that the templates name. Each apply is forced.
//! - A kind whose last template is dropped is listed in `pruneKinds` until its children are gone.

mod children;
mod mirror;
mod neighbours;
mod record;

use std::collections::BTreeMap;

use children::Work;
use record::SpecState;
use schemars::JsonSchema;
use serde::Deserialize;
pub use trimtab_conventions::marks::CHILD_LABEL;
use trimtab_conventions::status::WRITE_REFUSED;

use super::{RESYNC_PERIOD, desired_annotation, short_list};
use crate::prelude::*;
use crate::{path, template};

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
    /// Remove the children of an owner that leaves the selector. Each owner then gets a finalizer.
    #[serde(default)]
    pub prune_unselected: bool,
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
    /// Keep it when it is no longer wanted, and when its owner goes. A later owner of that name takes it back.
    #[serde(default)]
    pub retain: bool,
    /// Fields that are set only when the child is made, and are another manager's after that, such as
    /// `spec.replicas` or `webhooks.*.clientConfig.caBundle`.
    #[serde(default)]
    pub leave_alone: Vec<String>,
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
        let mut kinds = self.prune_kinds.clone();
        for child in &self.children {
            kinds.extend(Kind::of(&child.template));
        }
        for kind in &mut kinds {
            kind.cluster.clone_from(&self.owner.cluster);
        }
        kinds.sort();
        kinds.dedup();
        kinds
    }

    fn not_reconciled(&self, cx: &Context, reason: &str, message: String) -> Condition {
        let message = neighbours::sign(cx, message);
        Condition::new(&self.condition_type, false, reason, message)
    }
}

/// It annotates the owners and writes their status, and manages the children's kinds.
pub fn describe(config: &Config) -> Result<Manifest> {
    for (index, child) in config.children.iter().enumerate() {
        check_template(&child.template)
            .map_err(|cause| Error::new(format!("children[{index}].template: {cause}")))?;
        for field in &child.leave_alone {
            path::parse(field)
                .map_err(|cause| Error::new(format!("children[{index}].leaveAlone: {cause}")))?;
        }
    }
    mirror::check(config)?;

    let mut owners = Access::to(config.owner.clone()).patch();
    if config.write_status && !config.owner.is_builtin() {
        owners = owners.status();
    }

    let mut manifest = Manifest::new()
        .reconciles(owners)
        .children(config.kinds())
        .resync(RESYNC_PERIOD);
    if config.children.iter().any(Child::may_leave_namespace) {
        manifest = manifest.children_in_other_namespaces();
    }
    if config.prune_unselected {
        manifest = manifest.prune_unselected();
    }
    Ok(manifest)
}

fn check_template(template: &Value) -> Result<()> {
    if Kind::of(template).is_none() || !template["metadata"]["name"].is_string() {
        return Err(Error::new(
            "it needs an apiVersion, a kind and a metadata.name",
        ));
    }
    template::check(template, &["children"])
}

/// Applies the children, then records the spec, then advances `observedGeneration`.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }

    let mut status = read_status(cx, config);
    if cx.standing() == Standing::Unselected {
        return Ok(remove_children(cx, config, status));
    }
    let work = match children::plan(cx, config) {
        Ok(work) => work,
        Err(cause) => {
            let problem = config.not_reconciled(cx, "InvalidSpec", cause.to_string());
            if neighbours::has_reported_problem(cx, config, &status) {
                return Ok(Plan::new(problem.message));
            }
            return Ok(status.halt(problem));
        }
    };
    let spec = SpecState::of(cx, config, &status);
    let has_work = spec.is_new || !work.repairs.is_empty();

    let mut plan = Plan::new(reason(&spec, &work));
    let leaves_condition = neighbours::has_reported_problem(cx, config, &status);
    if !leaves_condition && let Some(problem) = problem(cx, config, &work, has_work) {
        plan.extend(status.report(problem));
    }
    plan.extend(work.planner.children(owner, Vec::new()));

    let copied = mirror::copy_fields(config, &work.children, &mut status);
    mirror::set_readiness(cx, config, &work.children, &mut status);
    if !work.obstacles.is_empty() {
        return Ok(plan.with_all(status.write()));
    }

    let mut writes = Vec::from_iter(record::update(cx, config, &spec, has_work));
    if !leaves_condition {
        set_outcome(cx, config, &mut status, &copied.dropped, has_work);
    }
    writes.extend(status.write());
    plan.extend(work.planner.status(writes, spec.is_new));

    if has_work {
        let event_reason = if spec.is_new {
            "SpecApplied"
        } else {
            "Repaired"
        };
        plan.push(Action::event(owner, event_reason, &plan.reason));
    }
    Ok(plan)
}

/// The status comes first: once the children are gone, the module hears no more of this owner.
fn remove_children(cx: &Context, config: &Config, mut status: Status<'_>) -> Plan {
    let message = "it is not selected, so its children are removed";
    status.set_condition(Condition::new(
        &config.condition_type,
        false,
        "NotSelected",
        message,
    ));
    Plan::new(message)
        .with_all(status.write())
        .with(Action::prune_children(cx.object(), []))
}

fn read_status<'a>(cx: &'a Context, config: &Config) -> Status<'a> {
    if config.write_status {
        Status::of(cx)
    } else {
        Status::in_annotation(cx)
    }
}

fn reason(spec: &SpecState, work: &Work) -> String {
    if !work.obstacles.is_empty() {
        format!("blocked: {}", short_list(&work.obstacles))
    } else if !spec.is_new && !work.repairs.is_empty() {
        format!("repair: {}", short_list(&work.repairs))
    } else {
        spec.summary.clone()
    }
}

/// What to report before the children are written: the previous plan's refusal, or a blocked child.
fn problem(cx: &Context, config: &Config, work: &Work, has_work: bool) -> Option<Condition> {
    if let Some(refusal) = cx.refusal()
        && (has_work || has_fields_to_copy(cx, config, work))
    {
        return Some(config.not_reconciled(cx, WRITE_REFUSED, refusal));
    }
    if !work.obstacles.is_empty() {
        return Some(config.not_reconciled(cx, "ChildBlocked", short_list(&work.obstacles)));
    }
    None
}

/// Copies into a scratch status. If a copied field is what was refused, the report must not hold it.
fn has_fields_to_copy(cx: &Context, config: &Config, work: &Work) -> bool {
    let mut scratch = read_status(cx, config);
    mirror::copy_fields(config, &work.children, &mut scratch).has_changed
}

/// Sets the condition and `observedGeneration` that hold once every child is written.
fn set_outcome(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    dropped_fields: &[String],
    has_work: bool,
) {
    let unprunable_kinds = record::unprunable_kinds(cx, config);
    let condition = if !unprunable_kinds.is_empty() {
        let kinds = short_list(&unprunable_kinds);
        let message = format!("add {kinds} to pruneKinds, so that old children can be deleted");
        config.not_reconciled(cx, "CannotPrune", message)
    } else if !dropped_fields.is_empty() {
        let message = format!("the CRD does not declare {}", short_list(dropped_fields));
        config.not_reconciled(cx, "StatusNotStored", message)
    } else if !has_work && status.condition(&config.condition_type).is_none() {
        // Another writer has removed the condition. A change of status alone must cause no write.
        return;
    } else {
        Condition::new(
            &config.condition_type,
            true,
            "Applied",
            "every child is applied",
        )
    };
    status.observe_generation();
    status.set_condition(condition);
}
