//! Runs an operator's Deployment, and records the generation that its own write produced.
//!
//! # Guarantees
//!
//! - The plan that writes the Deployment also records the resulting generation in the operator
//!   resource's `status.generations`, by a binding. Other entries of that list stay.
//! - Any other generation means that someone else wrote. It applies and records again, once, and
//!   leaves alone the fields that it does not name.
//! - A plan that changes the Deployment never reports it as rolled out.
//! - The server confirms the Deployment before a new generation is reported as rolled out, and the operator
//!   resource before the Deployment is deleted.
//! - A change in a named ConfigMap or Secret rolls the Pods.
//!
//! # Assumes
//!
//! - The operator resource has a status subresource, whose schema keeps `generations`, `conditions` and
//!   `observedGeneration`.
//! - No other controller keeps rewriting the Deployment's fields that the config names. The apply is forced.

mod generations;
mod health;
mod operand;

use std::collections::BTreeMap;

pub use operand::INPUTS_ANNOTATION;
use schemars::JsonSchema;
use serde::Deserialize;
use trimtab_conventions::status::WRITE_REFUSED;

use super::{Named, RESYNC_PERIOD, desired_annotation, short_list};
use crate::prelude::*;
use crate::template;

/// The operator resource and its operand.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The operator resource. Its `spec.managementState` may be `Managed`, `Unmanaged` or `Removed`.
    pub operator: Named,
    /// The Deployment's `metadata` and `spec`. `${spec.a.b}` refers to the operator resource, except in
    /// the name and namespace. Leave out `replicas` to leave it to an autoscaler.
    pub deployment: Value,
    /// Text for the Deployment's own placeholders: `IMAGE` here fills in `${IMAGE}` there. A value may refer
    /// to the operator resource.
    #[serde(default)]
    pub values: BTreeMap<String, String>,
    /// The cluster that holds the Deployment and its inputs, as the ReconcileModule names it. That
    /// cluster's namespace, if it has one, replaces the Deployment's.
    pub cluster: Option<String>,
    /// ConfigMaps beside the Deployment. A change to one rolls the Pods.
    #[serde(default)]
    pub config_maps: Vec<String>,
    /// Secrets beside the Deployment. A change to one rolls the Pods.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// As `configMaps`, for those that may be missing. One that appears or goes rolls the Pods too.
    #[serde(default)]
    pub optional_config_maps: Vec<String>,
    /// As `secrets`, for those that may be missing.
    #[serde(default)]
    pub optional_secrets: Vec<String>,
    /// Written to the Deployment as its desired version.
    pub version: Option<String>,
    /// The annotation for `version`.
    #[serde(default = "desired_annotation")]
    pub desired_annotation: String,
    /// Put before `Available`, `Progressing` and `Degraded`, where one resource has several operands.
    #[serde(default)]
    pub condition_prefix: String,
}

impl Config {
    fn condition_type(&self, kind: &str) -> String {
        format!("{}{kind}", self.condition_prefix)
    }

    fn condition(
        &self,
        kind: &str,
        status: bool,
        reason: &str,
        message: impl Into<String>,
    ) -> Condition {
        Condition::new(&self.condition_type(kind), status, reason, message)
    }

    fn degraded(&self, reason: &str, message: impl Into<String>) -> Condition {
        self.condition("Degraded", true, reason, message)
    }
}

/// It writes the operator resource's status, applies and deletes one Deployment, and reads its inputs.
pub fn describe(config: &Config) -> Result<Manifest> {
    check_deployment(config)?;

    let namespace = if config.cluster.is_some() {
        // The host itself confines a module to its namespace in another cluster.
        None
    } else if let Some(namespace) = operand::namespace(config) {
        Some(namespace)
    } else {
        return Err(invalid_deployment("it needs a metadata.namespace"));
    };

    let operator = Access::to_one(&config.operator.target()).status();
    let deployment = Access::to_one(&operand::target(config, namespace))
        .apply()
        .delete();
    // As in OpenShift, only `Removed` deletes the Deployment.
    let mut manifest = Manifest::new()
        .reconciles(operator)
        .uses([deployment])
        .leaves_behind([operand::target(config, namespace).kind]);
    for input in operand::inputs(config, namespace) {
        manifest = manifest.uses([Access::to_one(&input.target)]);
    }
    Ok(manifest
        .rests_by("/spec/managementState")
        .resync(RESYNC_PERIOD))
}

fn check_deployment(config: &Config) -> Result<()> {
    let deployment = &config.deployment;
    let metadata = &deployment["metadata"];

    // The manifest names the Deployment, and is made before any operator resource is read.
    let is_literal = |value: &Value| value.as_str().is_some_and(|text| !text.contains("${"));
    if !is_literal(&metadata["name"]) || !metadata.get("namespace").is_none_or(is_literal) {
        return Err(invalid_deployment(
            "it needs a metadata.name, and its name and namespace must be plain text",
        ));
    }

    let is_another_kind = deployment
        .get("kind")
        .is_some_and(|kind| kind != "Deployment");
    if is_another_kind || !deployment["spec"]["template"].is_object() {
        return Err(invalid_deployment(
            "it must be a Deployment with a spec.template",
        ));
    }

    template::check(&json!(config.values), &[])
        .map_err(|error| Error::new(format!("values: {error}")))?;
    let placeholders: Vec<_> = config.values.keys().map(String::as_str).collect();
    template::check(deployment, &placeholders)
        .map_err(|error| invalid_deployment(&format!("{error}, or give its text in `values`")))
}

fn invalid_deployment(cause: &str) -> Error {
    Error::new(format!("deployment: {cause}"))
}

/// Applies the Deployment if it differs or someone else wrote to it, and reports its health.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let operator = cx.object();
    let target = operand::locate(cx, config)?;
    let existing = cx.get(&target);
    let existing = existing.as_ref();
    if operator.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }

    let mut status = Status::new(cx);
    let management_state = operator["spec"]["managementState"].as_str();
    match management_state.unwrap_or_default() {
        "" | "Managed" | "Force" => {}
        "Unmanaged" => return Ok(Plan::new("it is Unmanaged")),
        "Removed" => return Ok(remove(cx, config, &target, existing)),
        other => {
            let message =
                format!("spec.managementState is {other}, not Managed, Unmanaged or Removed");
            return Ok(status.halt(config.degraded("InvalidSpec", message)));
        }
    }

    let problem = match operand::body(cx, config, &target) {
        Err(problem) => problem,
        Ok(_) if existing.is_some_and(Object::is_deleting) => {
            config.degraded("BeingDeleted", format!("{target} is being deleted"))
        }
        Ok(body) => {
            let apply = Action::apply(&target, body).force();
            return Ok(sync(cx, config, apply, existing));
        }
    };
    status.set_condition(health::available(config, existing));
    Ok(status.halt(problem))
}

fn sync(cx: &Context, config: &Config, apply: Action, existing: Option<&Object>) -> Plan {
    let changes = cx.changes(&apply);
    let target = &apply.target;
    match existing {
        None => {
            let reason = format!("create {target}");
            create_or_update(cx, config, apply, existing, reason)
        }
        Some(_) if !changes.is_empty() => {
            let reason = format!("update {target} at {}", short_list(&changes));
            create_or_update(cx, config, apply, existing, reason)
        }
        Some(deployment) => observe(cx, config, apply, deployment),
    }
}

/// The Deployment is about to change, so its present status says nothing about the rollout.
fn create_or_update(
    cx: &Context,
    config: &Config,
    apply: Action,
    existing: Option<&Object>,
    reason: String,
) -> Plan {
    let operator = cx.object();
    let mut status = Status::new(cx);
    let mut plan = Plan::new(&reason);
    if let Some(refusal) = cx.refusal() {
        plan.extend(status.report(config.degraded(WRITE_REFUSED, refusal)));
    }

    status.set_condition(config.condition("Progressing", true, "Applying", &reason));
    match existing {
        Some(deployment) => health::note_update(config, &mut status, deployment),
        None => {
            status.set_condition(health::available(config, None));
        }
    }
    status.set("observedGeneration", operator.generation());
    let pointer = generations::reserve(&mut status, &apply.target);

    let event_reason = match existing {
        None => "DeploymentCreated",
        Some(_) => "DeploymentUpdated",
    };
    let applied = plan.push(apply);
    plan.push(Action::event(operator, event_reason, reason));
    plan.with_all(status.write_with_generation(applied, &pointer))
}

/// Reports the health of a Deployment that `apply` would not change.
fn observe(cx: &Context, config: &Config, apply: Action, deployment: &Object) -> Plan {
    let mut status = Status::new(cx);
    let events = health::report(cx, config, &mut status, deployment);
    let observed = status.get("observedGeneration").as_i64();
    status.set("observedGeneration", cx.object().generation());

    // A stale cache must not have a new generation reported as rolled out.
    let is_new_generation = observed != Some(cx.object().generation());
    let confirm = is_new_generation.then(|| Action::assert(deployment).if_unchanged(deployment));

    let target = &apply.target;
    let generation = deployment.generation();
    if generations::last_generation(&status, target) == Some(generation) {
        let reason = health::progressing(config, deployment).message;
        let mut plan = Plan::new(reason)
            .with_all(confirm)
            .with_all(status.write())
            .with_all(events);
        if let Some(left) = health::reaction_time_left(cx, config) {
            plan = plan.requeue_after(left);
        }
        return plan;
    }

    // Someone else wrote. Only a generation that results from our own apply is ever recorded.
    let mut plan =
        Plan::new(format!("record generation {generation} of {target}")).with_all(confirm);
    let pointer = generations::reserve(&mut status, target);
    let applied = plan.push(apply);
    plan.extend(status.write_with_generation(applied, &pointer));
    plan.with_all(events)
}

fn remove(cx: &Context, config: &Config, target: &Ref, existing: Option<&Object>) -> Plan {
    let operator = cx.object();
    let mut status = Status::new(cx);
    let mut plan = Plan::new(format!("it is Removed, and so is {target}"));

    if existing.is_some_and(|deployment| !deployment.is_deleting()) {
        // The operator resource may be Managed again by now.
        plan.push(Action::assert(operator).if_unchanged(operator));
        if let Some(refusal) = cx.refusal() {
            plan.extend(status.report(config.degraded(WRITE_REFUSED, refusal)));
        }
        let message = format!("deleted {target}");
        plan.push(Action::delete(target));
        plan.push(Action::event(operator, "DeploymentDeleted", message));
    }

    generations::remove(&mut status, target);
    for kind in ["Available", "Progressing", "Degraded"] {
        status.set_condition(config.condition(kind, false, "Removed", "the operand is removed"));
    }
    status.set("observedGeneration", operator.generation());
    plan.with_all(status.write())
}
