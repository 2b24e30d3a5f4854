//! Says which version a workload runs, and only once it runs it.
//!
//! Whoever publishes a workload's spec writes the desired version in an annotation beside it. This
//! copies that to a second annotation when the rollout is complete, and changes nothing else.
//! Versions are opaque, so a downgrade works.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Named, given};
use crate::prelude::*;
use crate::rollout::{self, Rollout};

/// The default annotation for the version that a spec is for.
pub const DESIRED: &str = "release.openshift.io/desired-version";
/// The default annotation for the version that runs.
pub const RUNNING: &str = "release.openshift.io/version";

/// Which workloads to watch, and under which annotations.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Config {
    /// This release of the operator. A workload that desires another version is left alone. Unset, any counts.
    pub version: Option<String>,
    /// The kinds of workload to watch.
    pub kinds: Vec<Kind>,
    /// Only workloads with these names. Empty is all.
    pub names: Vec<String>,
    /// The cluster that holds the workloads, as the ReconcileModule names it. The default is the host's own.
    pub cluster: Option<String>,
    /// An operator resource. Nothing is done unless its `spec.managementState` is `Managed`.
    pub operator: Option<Named>,
    /// The annotation that is written with the workload's spec.
    pub desired_annotation: String,
    /// The annotation to write.
    pub version_annotation: String,
}

impl Default for Config {
    fn default() -> Self {
        let (desired_annotation, version_annotation) = (DESIRED.into(), RUNNING.into());
        Self {
            version: None,
            kinds: rollout::kinds(),
            names: Vec::new(),
            cluster: None,
            operator: None,
            desired_annotation,
            version_annotation,
        }
    }
}

/// It patches the workloads, of which it is shown only [`rollout::FIELDS`], and reads the operator resource.
pub fn describe(config: &Config) -> Result<Manifest> {
    if config.desired_annotation == config.version_annotation {
        return Err(Error::new(
            "desiredAnnotation and versionAnnotation must differ",
        ));
    }
    let operator = config
        .operator
        .iter()
        .map(|operator| Access::to_one(&operator.target()));
    config.kinds.iter().try_fold(
        Manifest::new()
            .resync(Duration::from_secs(600))
            .uses(operator),
        |manifest, kind| {
            if !rollout::is_workload(kind) {
                return Err(Error::new(format!(
                    "kinds: {} is not a Deployment, DaemonSet or StatefulSet",
                    kind.kind
                )));
            }
            let cluster = kind.cluster.as_deref().or(config.cluster.as_deref());
            let kind = kind.clone().in_cluster(cluster);
            let (all, manifest) = (
                Access::to(kind.clone()).patch(),
                manifest.fields(kind, rollout::FIELDS),
            );
            Ok(manifest.reconciles(
                config
                    .names
                    .iter()
                    .fold(all, |access, name| access.named(name)),
            ))
        },
    )
}

/// Copies the desired version once the rollout is complete.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let workload = cx.object();
    let rest = |reason: String| {
        cx.debug(&reason);
        Ok(Plan::new(reason))
    };
    if workload.is_deleting() {
        return rest("it is being deleted".into());
    }
    let Some(desired) = workload
        .annotation(&config.desired_annotation)
        .filter(|version| !version.is_empty())
    else {
        return rest("it has no desired version".into());
    };
    if workload.annotation(&config.version_annotation) == Some(desired) {
        return rest(format!("it already reports version {desired}"));
    }
    if let Some(own) = given(&config.version).filter(|own| *own != desired) {
        return rest(format!(
            "it desires version {desired}, and this release is {own}"
        ));
    }
    if let Some(operator) = config.operator.as_ref().map(Named::target)
        && cx
            .get(&operator)
            .is_none_or(|operator| operator["spec"]["managementState"] != "Managed")
    {
        return rest(format!("{operator} is missing or not Managed"));
    }
    if let Rollout::Waiting(why) | Rollout::Stuck(why) = rollout::state(workload) {
        return rest(format!("waiting for version {desired} to roll out: {why}"));
    }

    let reason = format!("version {desired} is rolled out");
    cx.info(&reason);
    // The status that was read is about the spec that was read, so a newer spec must fail the write.
    let record =
        Action::annotate(workload, &config.version_annotation, desired).if_unchanged(workload);
    Ok(Plan::new(&reason)
        .with(record)
        .with(Action::event(workload, "VersionRolledOut", reason)))
}
