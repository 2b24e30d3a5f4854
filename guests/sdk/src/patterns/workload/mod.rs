//! Runs an operator's Deployment, and records the generation that its own write produced.
//!
//! # Guarantees
//!
//! - The plan that writes the Deployment also records the resulting generation in the operator
//!   resource's `status.generations`, by a binding. Other entries of that list stay.
//! - Any other generation means that someone else wrote. It applies and records again, once, and
//!   leaves alone the fields that it does not name.
//! - A plan that changes the Deployment never reports it as rolled out.
//! - A change in a named ConfigMap or Secret rolls the Pods.

mod health;
mod operand;

use std::collections::BTreeMap;
use std::time::Duration;

pub use operand::INPUTS_ANNOTATION;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Named, desired_annotation, some_of};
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
    fn condition(
        &self,
        kind: &str,
        status: bool,
        reason: &str,
        message: impl Into<String>,
    ) -> Condition {
        Condition::new(
            &format!("{}{kind}", self.condition_prefix),
            status,
            reason,
            message,
        )
    }
}

/// It writes the operator resource's status, applies and deletes one Deployment, and reads its inputs.
pub fn describe(config: &Config) -> Result<Manifest> {
    let fault = |cause: &str| Error::new(format!("deployment: {cause}"));
    let (meta, pod) = (
        &config.deployment["metadata"],
        &config.deployment["spec"]["template"],
    );
    let is_literal = |value: &Value| value.as_str().is_some_and(|text| !text.contains("${"));
    if !is_literal(&meta["name"])
        || meta
            .get("namespace")
            .is_some_and(|namespace| !is_literal(namespace))
    {
        return Err(fault(
            "it needs a metadata.name, and its name and namespace must be plain text",
        ));
    }
    if !pod.is_object()
        || config
            .deployment
            .get("kind")
            .is_some_and(|kind| kind != "Deployment")
    {
        return Err(fault("it must be a Deployment with a spec.template"));
    }
    template::check(&json!(config.values), &[])
        .map_err(|error| Error::new(format!("values: {error}")))?;
    let placeholders = Vec::from_iter(config.values.keys().map(String::as_str));
    template::check(&config.deployment, &placeholders)
        .map_err(|error| fault(&format!("{error}, or give its text in `values`")))?;
    // The host itself keeps a module to another cluster's namespace.
    let namespace = match (&config.cluster, operand::namespace(config)) {
        (None, None) => return Err(fault("it needs a metadata.namespace")),
        (cluster, namespace) => namespace.filter(|_| cluster.is_none()),
    };
    let inputs = operand::inputs(config, namespace)
        .into_iter()
        .map(|input| Access::to_one(&input.target));
    Ok(Manifest::new()
        .reconciles(Access::to_one(&config.operator.target()).status())
        .uses([Access::to_one(&operand::target(config, namespace))
            .apply()
            .delete()])
        .uses(inputs)
        .resync(Duration::from_secs(600)))
}

/// Writes the Deployment if it differs or someone else wrote, and otherwise says how it stands.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let (operator, mut status) = (cx.object(), Status::new(cx));
    let degraded = |reason, message: String| config.condition("Degraded", true, reason, message);
    let target = operand::locate(cx, config)?;
    let existing = cx.get(&target);
    match operator["spec"]["managementState"]
        .as_str()
        .unwrap_or_default()
    {
        _ if operator.is_deleting() => return Ok(Plan::new("it is being deleted")),
        "Unmanaged" => return Ok(Plan::new("it is Unmanaged")),
        "Removed" => return Ok(remove(cx, config, &target, existing)),
        "" | "Managed" | "Force" => {}
        other => {
            let message =
                format!("spec.managementState is {other}, not Managed, Unmanaged or Removed");
            return Ok(status.halt(degraded("InvalidSpec", message)));
        }
    }
    let apply = match operand::body(cx, config, &target) {
        Ok(_) if existing.as_ref().is_some_and(Object::is_deleting) => Err(degraded(
            "BeingDeleted",
            format!("{target} is being deleted"),
        )),
        body => body.map(|body| Action::apply(&target, body).force()),
    };
    let apply = match apply {
        Ok(apply) => apply,
        Err(problem) => {
            status.set_condition(health::available(config, existing.as_ref()));
            return Ok(status.halt(problem));
        }
    };

    let changes = cx.changes(&apply);
    let (found, recorded) = (
        existing.as_ref().map(Object::generation),
        recorded(&status, &target),
    );
    let mut plan = Plan::new(match (&existing, recorded) {
        (None, _) => format!("create {target}"),
        _ if !changes.is_empty() => format!("update {target} at {}", some_of(&changes)),
        (Some(deployment), recorded) if recorded != found => {
            format!("record generation {} of {target}", deployment.generation())
        }
        (Some(deployment), _) => health::progressing(config, deployment).message,
    });
    let mut events = Vec::new();
    match existing.as_ref().filter(|_| changes.is_empty()) {
        Some(deployment) => events = health::report(config, &mut status, deployment),
        None => {
            let refusal = cx
                .refusal()
                .map(|refusal| status.report(degraded("WriteRefused", refusal)));
            plan.extend(refusal.into_iter().flatten());
            status.set_condition(config.condition("Progressing", true, "Applying", &plan.reason));
            existing
                .is_none()
                .then(|| status.set_condition(health::available(config, None)));
        }
    }
    status.set("observedGeneration", operator.generation());
    if changes.is_empty() && recorded == found {
        return Ok(plan.with_all(status.write()).with_all(events));
    }
    let applied = plan.push(apply);
    let verb = if existing.is_none() {
        "DeploymentCreated"
    } else {
        "DeploymentUpdated"
    };
    plan.extend((!changes.is_empty()).then(|| Action::event(operator, verb, &plan.reason)));
    let pointer = reserve_entry(&mut status, &target);
    Ok(plan
        .with_all(status.write_with_generation(applied, &pointer))
        .with_all(events))
}

fn remove(cx: &Context, config: &Config, target: &Ref, existing: Option<Object>) -> Plan {
    let (mut plan, mut status) = (
        Plan::new(format!("it is Removed, and so is {target}")),
        Status::new(cx),
    );
    if existing.is_some_and(|deployment| !deployment.is_deleting()) {
        let refusal = cx
            .refusal()
            .map(|cause| config.condition("Degraded", true, "WriteRefused", cause));
        plan.extend(
            refusal
                .into_iter()
                .flat_map(|problem| status.report(problem)),
        );
        plan.push(Action::delete(target));
        plan.push(Action::event(
            cx.object(),
            "DeploymentDeleted",
            format!("deleted {target}"),
        ));
    }
    if recorded(&status, target).is_some() {
        let others: Vec<_> = entries(&status)
            .filter(|entry| !is_about(entry, target))
            .cloned()
            .collect();
        status.set("generations", others);
    }
    for kind in ["Available", "Progressing", "Degraded"] {
        status.set_condition(config.condition(kind, false, "Removed", "the operand is removed"));
    }
    status.set("observedGeneration", cx.object().generation());
    plan.with_all(status.write())
}

fn entries<'a>(status: &'a Status<'_>) -> impl Iterator<Item = &'a Value> {
    status.get("generations").as_array().into_iter().flatten()
}

fn is_about(entry: &Value, target: &Ref) -> bool {
    entry["group"] == "apps"
        && entry["resource"] == "deployments"
        && entry["namespace"].as_str() == target.namespace.as_deref()
        && entry["name"] == *target.name
}

fn recorded(status: &Status<'_>, target: &Ref) -> Option<i64> {
    entries(status).find(|entry| is_about(entry, target))?["lastGeneration"].as_i64()
}

/// Puts a placeholder, which no generation equals, into the Deployment's entry, and gives its pointer.
fn reserve_entry(status: &mut Status<'_>, target: &Ref) -> String {
    let mut all: Vec<_> = entries(status).cloned().collect();
    let index = all.iter().position(|entry| is_about(entry, target)).unwrap_or_else(|| {
        all.push(json!({"group": "apps", "resource": "deployments", "namespace": target.namespace, "name": target.name}));
        all.len() - 1
    });
    let placeholder = if all[index]["lastGeneration"] == 0 {
        -1
    } else {
        0
    };
    all[index]["lastGeneration"] = placeholder.into();
    status.set("generations", all);
    format!("/generations/{index}/lastGeneration")
}
