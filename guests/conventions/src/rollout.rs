//! Whether a workload runs its present spec.

use serde_json::Value;

use crate::jobs::{self, End};
use crate::object;

/// `progressDeadlineSeconds` with this value switches the deadline, and the condition, off.
const NO_DEADLINE: i64 = i32::MAX as i64;

/// The kinds of the group `apps` that have a rollout.
pub const WORKLOAD_KINDS: [&str; 3] = ["Deployment", "DaemonSet", "StatefulSet"];

/// The fields that [`state`] reads, besides the kind and the metadata.
pub const FIELDS: &[&str] = &[
    "spec.replicas",
    "spec.paused",
    "spec.minReadySeconds",
    "spec.progressDeadlineSeconds",
    "status",
];

/// How far a rollout has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rollout {
    /// Every Pod is of the present spec and available.
    Complete,
    /// Not yet, for this reason.
    Waiting(String),
    /// A Deployment has passed its progress deadline. It may still complete.
    Stuck(String),
}

/// Whether the kind `kind` of `group` is a Deployment, DaemonSet or StatefulSet.
pub fn is_workload_kind(group: &str, kind: &str) -> bool {
    group == "apps" && WORKLOAD_KINDS.contains(&kind)
}

/// Whether `object` is a Deployment, DaemonSet or StatefulSet.
pub fn is_workload(object: &Value) -> bool {
    let (group, kind) = object::group_and_kind(object);
    is_workload_kind(group, kind)
}

/// The state of a Deployment's, DaemonSet's or StatefulSet's rollout.
///
/// The counts decide, because a Deployment's condition can outlive the rollout that set it. Old Pods
/// that are still terminating are in none of the counts, so some may be left when it is complete.
pub fn state(workload: &Value) -> Rollout {
    let generation = object::generation(workload);
    if object::observed_generation(workload).is_none_or(|observed| observed < generation) {
        return unobserved(generation);
    }
    let spec = &workload["spec"];
    if spec["paused"] == true {
        return Rollout::Waiting("it is paused".into());
    }

    let desired = desired_pods(workload);
    let mismatch = count_mismatch(workload, desired);
    let progressing = object::condition(workload, "Progressing").unwrap_or(&Value::Null);
    let needs_condition = workload["kind"] == "Deployment"
        && desired != 0
        && spec["progressDeadlineSeconds"] != NO_DEADLINE;
    let is_confirmed =
        progressing["status"] == "True" && progressing["reason"] == "NewReplicaSetAvailable";
    if mismatch.is_none() && (is_confirmed || !needs_condition) {
        return Rollout::Complete;
    }

    let is_past_deadline = progressing["reason"] == "ProgressDeadlineExceeded";
    match mismatch {
        Some(why) if is_past_deadline => {
            Rollout::Stuck(format!("it has passed its progress deadline: {why}"))
        }
        None if is_past_deadline => Rollout::Stuck("it has passed its progress deadline".into()),
        Some(why) => Rollout::Waiting(why),
        None => Rollout::Waiting(
            "its controller has not yet reported the new ReplicaSet as available".into(),
        ),
    }
}

fn unobserved(generation: i64) -> Rollout {
    Rollout::Waiting(format!(
        "its controller has not yet seen generation {generation}"
    ))
}

/// The server omits a count that is zero.
fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn desired_pods(workload: &Value) -> i64 {
    if workload["kind"] == "DaemonSet" {
        count(&workload["status"]["desiredNumberScheduled"])
    } else {
        workload["spec"]["replicas"].as_i64().unwrap_or(1)
    }
}

/// Describes the first count in the status that is not `desired`.
fn count_mismatch(workload: &Value, desired: i64) -> Option<String> {
    const UPDATED: (&str, &str) = ("updatedReplicas", "updated");
    const PRESENT: (&str, &str) = ("replicas", "present");
    const READY: (&str, &str) = ("readyReplicas", "ready");
    const AVAILABLE: (&str, &str) = ("availableReplicas", "available");

    let counts: &[(&str, &str)] = match workload["kind"].as_str() {
        Some("DaemonSet") => &[
            ("updatedNumberScheduled", "updated"),
            ("numberAvailable", "available"),
        ],
        Some("StatefulSet") if count(&workload["spec"]["minReadySeconds"]) > 0 => {
            &[UPDATED, PRESENT, READY, AVAILABLE]
        }
        Some("StatefulSet") => &[UPDATED, PRESENT, READY],
        Some("ReplicaSet" | "ReplicationController") => &[PRESENT, AVAILABLE],
        _ => &[UPDATED, PRESENT, AVAILABLE],
    };
    for (field, word) in counts {
        let found = count(&workload["status"][field]);
        if found > desired {
            return Some(format!("{found} Pods are {word}, and it wants {desired}"));
        }
        if found < desired {
            return Some(format!("{found} of {desired} Pods are {word}"));
        }
    }
    None
}

/// Whether a ReplicaSet or a ReplicationController has all its Pods available.
pub fn of_replica_set(set: &Value) -> Rollout {
    let generation = object::generation(set);
    if object::observed_generation(set).is_none_or(|observed| observed < generation) {
        return unobserved(generation);
    }
    count_mismatch(set, desired_pods(set)).map_or(Rollout::Complete, Rollout::Waiting)
}

/// Whether a Job has run to its end.
pub fn of_job(job: &Value) -> Rollout {
    match jobs::end_of(job) {
        Some(End::Succeeded) => Rollout::Complete,
        Some(End::Failed) => Rollout::Stuck("it has failed".into()),
        None => Rollout::Waiting("it has not finished".into()),
    }
}

/// Whether the server serves the kind that a CustomResourceDefinition defines.
pub fn of_definition(definition: &Value) -> Rollout {
    if object::is_condition_true(definition, "Established") {
        return Rollout::Complete;
    }
    match object::condition(definition, "NamesAccepted") {
        Some(names) if names["status"] == "False" => {
            let message = names["message"].as_str().unwrap_or_default();
            Rollout::Stuck(format!("its names are refused: {message}"))
        }
        _ => Rollout::Waiting("it is not established".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn complete_means_what_each_controller_means() {
        let done =
            json!([{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]);
        let deployment = json!({"kind": "Deployment", "spec": {"replicas": 2},
            "status": {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "conditions": done}});
        let daemons = json!({"kind": "DaemonSet", "status": {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2}});
        let stateful = json!({"kind": "StatefulSet", "spec": {"replicas": 2}, "status": {"replicas": 2, "updatedReplicas": 2, "readyReplicas": 2}});
        let no_pods = json!({"replicas": null, "updatedReplicas": null, "availableReplicas": null, "conditions": null});
        for (base, change, complete) in [
            (&deployment, json!({}), true),
            (&deployment, json!({"metadata": {"generation": 3}}), false),
            (
                &deployment,
                json!({"status": {"observedGeneration": null}}),
                false,
            ),
            (&deployment, json!({"status": {"replicas": 3}}), false),
            (
                &deployment,
                json!({"status": {"updatedReplicas": 1}}),
                false,
            ),
            (
                &deployment,
                json!({"status": {"availableReplicas": null}}),
                false,
            ),
            (&deployment, json!({"status": {"conditions": null}}), false),
            (
                &deployment,
                json!({"status": {"conditions": null}, "spec": {"progressDeadlineSeconds": 2147483647}}),
                true,
            ),
            (&deployment, json!({"spec": {"paused": true}}), false),
            (&deployment, json!({"spec": {"replicas": null}}), false),
            (
                &deployment,
                json!({"spec": {"replicas": 0}, "status": no_pods}),
                true,
            ),
            (&daemons, json!({}), true),
            (&daemons, json!({"status": {"numberAvailable": 1}}), false),
            (
                &daemons,
                json!({"status": {"updatedNumberScheduled": null}}),
                false,
            ),
            (
                &daemons,
                json!({"status": {"desiredNumberScheduled": 0, "updatedNumberScheduled": null, "numberAvailable": null}}),
                true,
            ),
            (&stateful, json!({}), true),
            (&stateful, json!({"status": {"readyReplicas": 1}}), false),
            (&stateful, json!({"spec": {"minReadySeconds": 5}}), false),
            (
                &stateful,
                json!({"spec": {"minReadySeconds": 5}, "status": {"availableReplicas": 2}}),
                true,
            ),
            (
                &stateful,
                json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, "status": {"updatedReplicas": 1}}),
                false,
            ),
        ] {
            let mut value =
                json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 2}});
            json_patch::merge(&mut value, base);
            json_patch::merge(&mut value, &change);
            assert_eq!(
                state(&value) == Rollout::Complete,
                complete,
                "{} {change}",
                base["kind"]
            );
        }
    }
}
