//! Tells when the version that a workload reports does not run, or may not.

use trimtab_conventions::marks;

use super::Config;
use crate::Writer;
use crate::prelude::*;
use crate::rollout::{self, Rollout};

pub(super) const NO_PODS: &str = "it has no Pods";
pub(super) const ROLLED_BACK_ALONE: &str =
    "its Pod template was rolled back, and its desired version was not";

struct Pods {
    present: i64,
    /// Those that are of the present template.
    updated: i64,
    ready: i64,
}

pub(super) fn has_pods(workload: &Object) -> bool {
    pods(workload).present > 0
}

fn pods(workload: &Object) -> Pods {
    let count = |field: &str| workload["status"][field].as_i64().unwrap_or(0);
    if workload["kind"] != "DaemonSet" {
        return Pods {
            present: count("replicas"),
            updated: count("updatedReplicas"),
            ready: count("readyReplicas").max(count("availableReplicas")),
        };
    }
    let updated = count("updatedNumberScheduled");
    Pods {
        present: count("currentNumberScheduled")
            .max(count("numberAvailable"))
            .max(updated),
        updated,
        ready: count("numberAvailable"),
    }
}

/// Why the version that a workload reports does not run, or may not, while its rollout is not complete.
pub(super) fn why_untrue(
    cx: &Context,
    config: &Config,
    is_desired: bool,
    is_rolled_back: bool,
) -> Option<&'static str> {
    let workload = cx.object();
    if is_rolled_back {
        return Some(ROLLED_BACK_ALONE);
    }

    // `kubectl rollout undo` copies an old ReplicaSet's annotations, and a manifest may be an old export.
    let writers = cx.writers(&["metadata", "annotations", &config.version_annotation]);
    let is_foreign = !writers.is_empty() && !writers.iter().any(|own| cx.is_self(own));
    if is_foreign && writers.iter().any(Writer::is_rollback) {
        return Some("a rollback has brought it back, and is not complete");
    }

    // The counts are about the spec that the status has observed.
    if workload["status"]["observedGeneration"] != workload.generation() {
        return None;
    }
    let pods = pods(workload);
    // At the end of a sound rollout the new version is about to take its place, in one write.
    let is_down_or_stuck = pods.ready == 0 || matches!(rollout::state(workload), Rollout::Stuck(_));
    if pods.present == 0 {
        Some(NO_PODS)
    } else if !is_desired && pods.updated >= pods.present && is_down_or_stuck {
        Some("its last Pod has been replaced")
    } else if has_been_overtaken(cx) {
        Some("no Pod is known to be of it")
    } else if is_desired && is_foreign && pods.updated < pods.present {
        Some("someone else has written it, and the rollout is not complete")
    } else {
        None
    }
}

/// The revision of its Pod template, as its controller tells it. A StatefulSet's is that of its last whole rollout.
pub(super) fn revision(workload: &Object) -> Option<&str> {
    match workload["kind"].as_str()? {
        "Deployment" => workload.annotation("deployment.kubernetes.io/revision"),
        "DaemonSet" => workload.annotation("deprecated.daemonset.template.generation"),
        _ => workload["status"]["currentRevision"].as_str(),
    }
}

/// Whether the old Pods may be of a later revision than the one that the reported version was seen at.
fn has_been_overtaken(cx: &Context) -> bool {
    let workload = cx.object();
    let recorded = workload.annotation(&marks::REVISION.name(cx.module()));
    let pods = pods(workload);
    let Some((recorded, now)) = recorded
        .zip(revision(workload))
        .filter(|_| pods.updated < pods.present)
    else {
        return false;
    };
    if workload["kind"] == "StatefulSet" {
        // The status counts a terminating Pod under no revision, and a rollout terminates one Pod at a time.
        // So if more Pods are neither current nor updated, they are of a revision in between.
        let has_pods_in_between =
            workload["status"]["currentReplicas"].is_null() && pods.present - pods.updated > 1;
        return recorded != now || has_pods_in_between;
    }
    let number = |text: &str| text.parse::<i64>().unwrap_or(0);
    number(now).saturating_sub(number(recorded)) > 1
}

/// Whether `kubectl rollout undo` has changed the template since the desired version was written. Only for a
/// Deployment does it bring the annotations back too.
pub(super) fn is_rolled_back_alone(cx: &Context, config: &Config) -> bool {
    if cx.object()["kind"] == "Deployment" {
        return false;
    }
    let writers = cx.writers(&["spec", "template"]);
    let Some(rollback) = writers.iter().find(|own| own.is_rollback()) else {
        return false;
    };
    let publishers = cx.writers(&["metadata", "annotations", &config.desired_annotation]);
    let is_earlier = |own: &Writer| own != rollback && own.time <= rollback.time;
    !publishers.is_empty() && publishers.iter().all(is_earlier)
}
