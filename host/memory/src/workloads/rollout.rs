//! The stand-in for the controllers that roll Pods out.
//!
//! A rollout takes three steps: the first new Pod starts, all but one are available, and it is
//! complete. The second is there because that is where a hasty test of completion goes wrong.

use serde_json::Value;
use trimtab_model::Kind;

use super::{Course, Status};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Workload {
    Deployment,
    DaemonSet,
    StatefulSet,
}

impl Workload {
    pub fn of(kind: &Kind) -> Option<Self> {
        match (kind.group(), &*kind.name) {
            ("apps", "Deployment") => Some(Self::Deployment),
            ("apps", "DaemonSet") => Some(Self::DaemonSet),
            ("apps", "StatefulSet") => Some(Self::StatefulSet),
            _ => None,
        }
    }

    /// The status fields that count all, updated, ready and available Pods.
    fn fields(self) -> [&'static str; 4] {
        match self {
            Self::DaemonSet => [
                "currentNumberScheduled",
                "updatedNumberScheduled",
                "numberReady",
                "numberAvailable",
            ],
            _ => [
                "replicas",
                "updatedReplicas",
                "readyReplicas",
                "availableReplicas",
            ],
        }
    }
}

/// `replaced` says that the Pod template is not the one that the status is about.
pub(super) fn step(
    workload: Workload,
    object: &Value,
    status: &mut Status,
    replaced: bool,
    course: Course,
) -> String {
    let spec = &object["spec"];
    let fields = workload.fields();
    let [total, updated, ready, _] = fields.map(|name| status.count(name));
    let observed =
        status.value["observedGeneration"].as_i64() >= object["metadata"]["generation"].as_i64();
    let wanted = match workload {
        // There are no nodes to count. A DaemonSet keeps the number in its status, or else has one.
        Workload::DaemonSet if status.value["observedGeneration"].is_null() => {
            status.count("desiredNumberScheduled").max(1)
        }
        Workload::DaemonSet => status.count("desiredNumberScheduled"),
        _ => spec["replicas"]
            .as_i64()
            .unwrap_or(1)
            .clamp(0, i32::MAX.into()),
    };
    if !observed {
        status.value["observedGeneration"] = object["metadata"]["generation"].clone();
    }
    if spec["paused"] == true {
        status.set_condition("Progressing", "Unknown", "DeploymentPaused");
        status.set_count(fields[1], if replaced { 0 } else { updated });
        return "paused".into();
    }

    // Old Pods that the update strategy does not replace.
    let kept = match (
        spec["updateStrategy"]["type"].as_str(),
        if replaced { total } else { total - updated },
    ) {
        (Some("OnDelete"), old) => old.clamp(0, wanted),
        (_, old) => old.clamp(0, wanted).min(
            spec["updateStrategy"]["rollingUpdate"]["partition"]
                .as_i64()
                .unwrap_or(0)
                .max(0),
        ),
    };
    let goal = wanted - kept;
    let [total, updated, ready] = match course {
        _ if goal == 0 => [wanted, 0, wanted],
        _ if replaced && workload == Workload::Deployment => {
            [total.min(wanted) + 1, 1, ready.min(wanted)]
        }
        _ if replaced => [total.clamp(1, wanted), 1, (ready.min(wanted) - 1).max(0)],
        Course::Succeed if updated < goal => [wanted, goal, wanted - 1],
        Course::Succeed => [wanted, updated.min(wanted), wanted],
        _ => [total, updated, ready],
    };
    let available = if course == Course::Succeed || replaced {
        ready
    } else {
        status.count(fields[3])
    };
    for (name, count) in fields.into_iter().zip([total, updated, ready, available]) {
        status.set_count(name, count);
    }
    let complete = [total, updated, available] == [wanted; 3];
    match workload {
        Workload::Deployment => {
            let (state, reason) = match course {
                _ if complete => ("True", "NewReplicaSetAvailable"),
                Course::Fail if !replaced => ("False", "ProgressDeadlineExceeded"),
                _ => ("True", "ReplicaSetUpdated"),
            };
            status.set_condition("Progressing", state, reason);
            // By default a quarter of the Pods may be unavailable.
            let (state, reason) = match available >= wanted - wanted / 4 {
                true => ("True", "MinimumReplicasAvailable"),
                false => ("False", "MinimumReplicasUnavailable"),
            };
            status.set_condition("Available", state, reason);
            status.set_count("unavailableReplicas", (wanted - available).max(0));
        }
        Workload::DaemonSet => {
            status.set_count("desiredNumberScheduled", wanted);
            status.set_count("numberUnavailable", (wanted - available).max(0));
        }
        Workload::StatefulSet => {}
    }
    match complete {
        true => format!(
            "generation {} is rolled out: {available} of {wanted} available",
            object["metadata"]["generation"]
        ),
        false => format!("rolling out: {updated} of {wanted} updated, {available} available"),
    }
}
