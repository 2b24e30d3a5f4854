//! Probes an operand's URL, and reports in one condition whether it answers.
//!
//! This is the part of an operator that reaches outside the cluster. As a module of its own, it lets the
//! operator's other modules stay pure.
//!
//! # Guarantees
//!
//! - It writes only its condition, and an Event when that condition changes.
//! - It never repeats the body that the endpoint sent.
//! - The condition is `Unknown`, not `False`, when no probe can be made.
//! - After a restart of the host, the condition stays as it is until the first new result.
//!
//! # Assumes
//!
//! - The ReconcileModule allows a probe of the URL.
//! - Nothing else writes a condition of the same type.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Named, Problem, non_empty};
use crate::prelude::*;
use crate::{path, template};

/// What to probe, and where to report.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The resource that gets the condition.
    pub operator: Named,
    /// An `http` or `https` URL, or `tcp://HOST:PORT`. `${spec.a.b}` refers to the operator resource.
    pub url: String,
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<String>,
    /// A ConfigMap that holds such certificates.
    pub ca_from: Option<CaSource>,
    /// The pause between two tries.
    #[serde(default = "seconds::<30>")]
    #[schemars(range(min = 1))]
    pub interval_seconds: u32,
    /// How long one try may take.
    #[serde(default = "seconds::<5>")]
    #[schemars(range(min = 1, max = 30))]
    pub timeout_seconds: u32,
    /// The type of the condition to write.
    #[serde(default = "condition_type")]
    pub condition_type: String,
}

/// One key of a ConfigMap.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CaSource {
    /// The ConfigMap's namespace.
    pub namespace: String,
    /// The ConfigMap's name.
    pub name: String,
    /// The key, such as `ca.crt`.
    pub key: String,
    /// A cluster that the ReconcileModule names. The default is the host's own.
    pub cluster: Option<String>,
}

fn seconds<const N: u32>() -> u32 {
    N
}

fn condition_type() -> String {
    "EndpointAvailable".into()
}

impl CaSource {
    fn target(&self) -> Ref {
        Kind::new("v1", "ConfigMap")
            .in_cluster(self.cluster.as_deref())
            .named(Some(&self.namespace), &self.name)
    }

    fn read(&self, cx: &Context) -> Result<String, Problem> {
        let target = self.target();
        if let Some(config_map) = cx.get(&target)
            && let Some(pem) = config_map["data"][&self.key].as_str()
        {
            return Ok(pem.into());
        }
        let message = format!("{target} is missing, or has no {}", self.key);
        Err(Problem::new("CaMissing", message))
    }
}

impl Config {
    fn condition(&self, status: Option<bool>, reason: &str, message: String) -> Condition {
        Condition::new(&self.condition_type, status, reason, message)
    }
}

/// It writes the operator resource's status, and reads the CA.
pub fn describe(config: &Config) -> Result<Manifest> {
    if non_empty(&config.ca).is_some() && config.ca_from.is_some() {
        return Err(Error::new("give `ca` or `caFrom`, not both"));
    }
    template::check(&json!(config.url), &[])
        .map_err(|error| Error::new(format!("url: {error}")))?;

    let operator = Access::to_one(&config.operator.target()).status();
    let mut manifest = Manifest::new().reconciles(operator);
    if let Some(source) = &config.ca_from {
        manifest = manifest.uses([Access::to_one(&source.target())]);
    }
    Ok(manifest.rests_by("/spec/managementState"))
}

/// Turns the latest result of the probe into the condition.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let operator = cx.object();
    let management_state = &operator["spec"]["managementState"];
    let probe = build_probe(cx, config);

    if operator.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }
    if management_state == "Unmanaged" {
        return Ok(Plan::new("it is Unmanaged"));
    }
    if management_state == "Removed" {
        let removed = config.condition(None, "Removed", "the operand is removed".into());
        return Ok(report(cx, removed));
    }
    let probe = match probe {
        Ok(probe) => probe,
        Err(Problem { reason, message }) => {
            return Ok(report(cx, config.condition(None, reason, message)));
        }
    };

    let url = &probe.target;
    match condition_for(config, url, cx.probe(&probe)) {
        Some(condition) => Ok(report(cx, condition)),
        None => Ok(Plan::new(format!("waiting for a first answer from {url}"))),
    }
}

/// None while the probe is pending, so that the condition from before a restart stands.
fn condition_for(config: &Config, url: &str, observation: Observation) -> Option<Condition> {
    let (status, reason, message) = match observation {
        Observation::Pending => return None,
        Observation::Unavailable => (None, "NotProbed", format!("this host does not probe {url}")),
        Observation::Connected => (Some(true), "Reachable", format!("{url} takes connections")),
        Observation::Replied { status, .. } if (200..300).contains(&status) => {
            (Some(true), "Reachable", format!("{url} answers"))
        }
        Observation::Replied { status, .. } => {
            let message = format!("{url} answers with status {status}");
            (Some(false), "BadStatus", message)
        }
        Observation::Failed(cause) => {
            let message = format!("the endpoint cannot be reached: {cause}");
            (Some(false), "Unreachable", message)
        }
    };
    Some(config.condition(status, reason, message))
}

fn report(cx: &Context, condition: Condition) -> Plan {
    let plan = Plan::new(&condition.message);
    let is_warning = condition.status != Some(true);

    let mut status = Status::new(cx);
    let event = status.announce(condition, is_warning);
    plan.with_all(status.write()).with_all(event)
}

fn build_probe(cx: &Context, config: &Config) -> Result<Probe, Problem> {
    let lookup = |field: &str| path::get(cx.object(), field).cloned();
    let url = template::render(&json!(config.url), &lookup)
        .map_err(|cause| Problem::new("InvalidSpec", cause.to_string()))?;
    let Some(url) = url.as_str() else {
        let message = format!("{} gives no URL", config.url);
        return Err(Problem::new("InvalidSpec", message));
    };

    let ca = match &config.ca_from {
        Some(source) => Some(source.read(cx)?),
        None => non_empty(&config.ca).map(String::from),
    };
    Ok(Probe::new(url)
        .trusting(ca.as_deref())
        .every(Duration::from_secs(config.interval_seconds.into()))
        .within(Duration::from_secs(config.timeout_seconds.into())))
}
