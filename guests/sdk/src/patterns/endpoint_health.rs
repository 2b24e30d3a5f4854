//! Probes an operand's URL, and says in one condition whether it answers.
//!
//! It is the part of an operator that reaches outside the cluster, kept apart so that the rest stays
//! pure. It writes nothing but its condition, and never repeats what the endpoint sent.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Named, given};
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
    /// Its namespace.
    pub namespace: String,
    /// Its name.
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
}

/// It writes the operator resource's status, and reads the CA.
pub fn describe(config: &Config) -> Result<Manifest> {
    if given(&config.ca).is_some() && config.ca_from.is_some() {
        return Err(Error::new("give `ca` or `caFrom`, not both"));
    }
    template::check(&json!(config.url), &[])
        .map_err(|error| Error::new(format!("url: {error}")))?;
    Ok(Manifest::new()
        .reconciles(Access::to_one(&config.operator.target()).status())
        .uses(
            config
                .ca_from
                .iter()
                .map(|source| Access::to_one(&source.target())),
        ))
}

/// Turns the latest result of the probe into the condition.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let (operator, mut status) = (cx.object(), Status::new(cx));
    let says = |status: Option<bool>, reason, message: String| {
        Condition::new(&config.condition_type, status, reason, message)
    };
    let condition = match (
        operator["spec"]["managementState"].as_str(),
        probe(cx, config),
    ) {
        _ if operator.is_deleting() => return Ok(Plan::new("it is being deleted")),
        (Some("Unmanaged"), _) => return Ok(Plan::new("it is Unmanaged")),
        (Some("Removed"), _) => says(None, "Removed", "the operand is removed".into()),
        (_, Err((reason, message))) => says(None, reason, message),
        (_, Ok(probe)) => match (cx.probe(&probe), probe.target) {
            // After a restart the last verdict stands until there is a new one.
            (Observation::Pending, url) => {
                return Ok(Plan::new(format!("waiting for a first answer from {url}")));
            }
            (Observation::Unavailable, url) => {
                says(None, "NotProbed", format!("this host does not probe {url}"))
            }
            (Observation::Connected, url) => {
                says(Some(true), "Reachable", format!("{url} takes connections"))
            }
            (
                Observation::Replied {
                    status: 200..300, ..
                },
                url,
            ) => says(Some(true), "Reachable", format!("{url} answers")),
            (Observation::Replied { status, .. }, url) => says(
                Some(false),
                "BadStatus",
                format!("{url} answers with status {status}"),
            ),
            (Observation::Failed(cause), _) => says(
                Some(false),
                "Unreachable",
                format!("the endpoint cannot be reached: {cause}"),
            ),
        },
    };
    let (plan, bad) = (
        Plan::new(&condition.message),
        condition.status != Some(true),
    );
    let event = status.announce(condition, bad);
    Ok(plan.with_all(status.write()).with_all(event))
}

/// The probe, or the reason and message for which there is none.
fn probe(cx: &Context, config: &Config) -> Result<Probe, (&'static str, String)> {
    let url = template::render(&json!(config.url), &|at| {
        path::get(cx.object(), at).cloned()
    })
    .map_err(|cause| ("InvalidSpec", cause.to_string()))?;
    let url = url
        .as_str()
        .ok_or_else(|| ("InvalidSpec", format!("{} gives no URL", config.url)))?;
    let stored = config.ca_from.as_ref().map(|source| {
        let pem = cx
            .get(&source.target())
            .and_then(|map| Some(map["data"][&source.key].as_str()?.to_owned()));
        pem.ok_or_else(|| {
            (
                "CaMissing",
                format!("{} is missing, or has no {}", source.target(), source.key),
            )
        })
    });
    Ok(Probe::new(url)
        .trusting(stored.transpose()?.as_deref().or(given(&config.ca)))
        .every(Duration::from_secs(config.interval_seconds.into()))
        .within(Duration::from_secs(config.timeout_seconds.into())))
}
