//! Reports which version a workload runs, once that version has rolled out.
//!
//! Whoever publishes a workload's spec writes the desired version in an annotation. This pattern copies it
//! to a second annotation when the rollout is complete.
//!
//! # Guarantees
//!
//! - The version is written only if the workload is unchanged since it was seen to be rolled out.
//! - It is removed once no Pod of it can be running, or once a rollback has made it doubtful.
//! - Nothing else on the workload changes, but a record of the revision that the version was seen at.
//! - Versions are compared only for equality, so a downgrade works like an upgrade.
//!
//! # Assumes
//!
//! - The desired version is written in the same request as the spec that it describes.

mod doubts;

use schemars::JsonSchema;
use serde::Deserialize;
use trimtab_conventions::marks;

use super::{Named, RESYNC_PERIOD, non_empty};
use crate::prelude::*;
use crate::rollout::{self, Rollout};

/// The default annotation for the version that a spec is for.
pub const DESIRED: &str = "release.openshift.io/desired-version";
/// The default annotation for the version that runs.
pub const RUNNING: &str = "release.openshift.io/version";

/// The fields of a status that it reads. A change to another causes no decision.
const STATUS_FIELDS: [&str; 12] = [
    "status.observedGeneration",
    "status.conditions",
    "status.replicas",
    "status.updatedReplicas",
    "status.readyReplicas",
    "status.availableReplicas",
    "status.currentReplicas",
    "status.currentRevision",
    "status.currentNumberScheduled",
    "status.desiredNumberScheduled",
    "status.updatedNumberScheduled",
    "status.numberAvailable",
];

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
        Self {
            version: None,
            kinds: rollout::kinds(),
            names: Vec::new(),
            cluster: None,
            operator: None,
            desired_annotation: DESIRED.into(),
            version_annotation: RUNNING.into(),
        }
    }
}

/// It patches the workloads, of which it is shown only what tells a rollout, and reads the operator resource.
pub fn describe(config: &Config) -> Result<Manifest> {
    if config.desired_annotation == config.version_annotation {
        return Err(Error::new(
            "desiredAnnotation and versionAnnotation must differ",
        ));
    }

    let mut fields = rollout::FIELDS.to_vec();
    fields.retain(|field| *field != "status");
    fields.extend(STATUS_FIELDS);

    let mut manifest = Manifest::new().resync(RESYNC_PERIOD);
    if let Some(operator) = &config.operator {
        manifest = manifest.uses([Access::to_one(&operator.target())]);
    }
    for kind in &config.kinds {
        if !rollout::is_workload(kind) {
            return Err(Error::new(format!(
                "kinds: {} is not a Deployment, DaemonSet or StatefulSet",
                kind.kind
            )));
        }
        let cluster = kind.cluster.as_deref().or(config.cluster.as_deref());
        let kind = kind.clone().in_cluster(cluster);

        let mut workloads = Access::to(kind.clone()).patch();
        for name in &config.names {
            workloads = workloads.named(name);
        }
        manifest = manifest.reconciles(workloads).fields(kind, &fields);
    }
    Ok(manifest)
}

/// Copies the desired version once the rollout is complete, and takes back one that does not run.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let workload = cx.object();
    if workload.is_deleting() {
        return skip(cx, "it is being deleted");
    }

    let desired = workload
        .annotation(&config.desired_annotation)
        .unwrap_or_default();
    if desired.is_empty() {
        return skip(cx, "it has no desired version");
    }
    if let Some(release) = non_empty(&config.version)
        && release != desired
    {
        let reason = format!("it desires version {desired}, and this release is {release}");
        return skip(cx, &reason);
    }
    if let Some(operator) = config.operator.as_ref().map(Named::target)
        && !is_managed(cx, &operator)
    {
        return skip(cx, &format!("{operator} is missing or not Managed"));
    }

    let reported = workload.annotation(&config.version_annotation);
    let is_rolled_back = doubts::is_rolled_back_alone(cx, config);
    let obstacle = match rollout::state(workload) {
        _ if is_rolled_back => Some(doubts::ROLLED_BACK_ALONE.into()),
        Rollout::Complete if !doubts::has_pods(workload) => Some(doubts::NO_PODS.into()),
        Rollout::Complete => None,
        Rollout::Waiting(why) | Rollout::Stuck(why) => Some(why),
    };
    if let Some(reported) = reported.filter(|_| obstacle.is_some())
        && let Some(why) = doubts::why_untrue(cx, config, reported == desired, is_rolled_back)
    {
        let reason = format!("version {reported} is no longer reported: {why}");
        return Ok(withdraw(cx, config, &reason));
    }
    let record = marks::REVISION.name(cx.module());
    let revision = doubts::revision(workload);
    if reported == Some(desired) {
        // A restart makes a new revision of the same version.
        if let (None, Some(revision), Some(recorded)) =
            (&obstacle, revision, workload.annotation(&record))
            && revision != recorded
        {
            let update = Action::annotate(workload, &record, revision).if_unchanged(workload);
            return Ok(
                Plan::new(format!("version {desired} runs at revision {revision}")).with(update),
            );
        }
        return skip(cx, &format!("it already reports version {desired}"));
    }
    if let Some(why) = obstacle {
        let reason = format!("waiting for version {desired} to roll out: {why}");
        return skip(cx, &reason);
    }

    let reason = format!("version {desired} is rolled out");
    cx.info(&reason);

    // The status that was read is about the spec that was read, so a newer spec must fail the write.
    let mut patch = json!({"metadata": {"annotations": {&config.version_annotation: desired}}});
    if let Some(revision) = revision {
        patch["metadata"]["annotations"][record] = revision.into();
    }
    let annotate = Action::patch(workload, patch).if_unchanged(workload);
    let event = Action::event(workload, "VersionRolledOut", &reason);
    Ok(Plan::new(reason).with(annotate.final_write()).with(event))
}

fn withdraw(cx: &Context, config: &Config, reason: &str) -> Plan {
    cx.info(reason);
    let workload = cx.object();
    let patch = json!({"metadata": {"annotations": {&config.version_annotation: null}}});
    Plan::new(reason)
        .with(Action::patch(workload, patch).if_unchanged(workload))
        .with(Action::event(workload, "VersionWithdrawn", reason))
}

fn skip(cx: &Context, reason: &str) -> Result<Plan> {
    cx.debug(reason);
    Ok(Plan::new(reason))
}

fn is_managed(cx: &Context, operator: &Ref) -> bool {
    match cx.get(operator) {
        Some(operator) => operator["spec"]["managementState"] == "Managed",
        None => false,
    }
}
