//! Whether a workload runs its present spec, and whether another object is ready.

use serde_json::Value;

use crate::{Kind, Object};

/// `progressDeadlineSeconds` with this value switches the deadline, and the condition, off.
const NO_DEADLINE: i64 = i32::MAX as i64;

/// The fields that [`state`] reads, for [`crate::Manifest::fields`].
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

/// The kinds that [`state`] knows.
pub fn kinds() -> Vec<Kind> {
    ["Deployment", "DaemonSet", "StatefulSet"]
        .map(|kind| Kind::new("apps/v1", kind))
        .into()
}

/// Whether `kind` is one of [`kinds`], in any cluster.
pub fn is_workload(kind: &Kind) -> bool {
    kind.group() == "apps"
        && matches!(
            kind.kind.as_str(),
            "Deployment" | "DaemonSet" | "StatefulSet"
        )
}

/// The state of a Deployment's, DaemonSet's or StatefulSet's rollout.
///
/// The counts decide, because a Deployment's condition can outlive the rollout that set it. Old Pods
/// that are still terminating are in none of the counts, so some may be left when it is complete.
pub fn state(workload: &Object) -> Rollout {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    if workload
        .observed_generation()
        .is_none_or(|observed| observed < workload.generation())
    {
        return Rollout::Waiting(format!(
            "its controller has not yet seen generation {}",
            workload.generation()
        ));
    }
    // The server omits counts that are zero.
    let count = |value: &Value| value.as_i64().unwrap_or(0);
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    let (wanted, counts): (i64, &[(&str, &str)]) = match workload["kind"].as_str() {
        Some("DaemonSet") => (
            count(&status["desiredNumberScheduled"]),
            &[
                ("updatedNumberScheduled", "updated"),
                ("numberAvailable", "available"),
            ],
        ),
        Some("StatefulSet") if count(&spec["minReadySeconds"]) > 0 => (
            replicas,
            &[
                ("updatedReplicas", "updated"),
                ("replicas", "present"),
                ("readyReplicas", "ready"),
                ("availableReplicas", "available"),
            ],
        ),
        Some("StatefulSet") => (
            replicas,
            &[
                ("updatedReplicas", "updated"),
                ("replicas", "present"),
                ("readyReplicas", "ready"),
            ],
        ),
        _ => (
            replicas,
            &[
                ("updatedReplicas", "updated"),
                ("replicas", "present"),
                ("availableReplicas", "available"),
            ],
        ),
    };
    let short = counts
        .iter()
        .find(|(field, _)| count(&status[field]) != wanted)
        .map(|(field, word)| match count(&status[field]) {
            found if found > wanted => format!("{found} Pods are {word}, and it wants {wanted}"),
            found => format!("{found} of {wanted} Pods are {word}"),
        });

    let progressing = workload.condition("Progressing").unwrap_or(&Value::Null);
    let confirmed = workload["kind"] != "Deployment"
        || wanted == 0
        || spec["progressDeadlineSeconds"] == NO_DEADLINE
        || (progressing["status"] == "True" && progressing["reason"] == "NewReplicaSetAvailable");
    match short {
        _ if spec["paused"] == true => Rollout::Waiting("it is paused".into()),
        None if confirmed => Rollout::Complete,
        _ if progressing["reason"] == "ProgressDeadlineExceeded" => Rollout::Stuck(format!(
            "it has passed its progress deadline{}",
            short.map(|why| format!(": {why}")).unwrap_or_default()
        )),
        Some(why) => Rollout::Waiting(why),
        None => Rollout::Waiting(
            "its controller has not yet reported the new ReplicaSet as available".into(),
        ),
    }
}

/// Whether a Job has run to its end.
pub(crate) fn of_job(job: &Object) -> Rollout {
    if job.is("Complete") {
        Rollout::Complete
    } else if job.is("Failed") {
        Rollout::Stuck("it has failed".into())
    } else {
        Rollout::Waiting("it has not finished".into())
    }
}

/// Whether the server serves the kind that a CustomResourceDefinition defines.
pub(crate) fn of_definition(definition: &Object) -> Rollout {
    match definition.condition("NamesAccepted") {
        _ if definition.is("Established") => Rollout::Complete,
        Some(names) if names["status"] == "False" => Rollout::Stuck(format!(
            "its names are refused: {}",
            names["message"].as_str().unwrap_or_default()
        )),
        _ => Rollout::Waiting("it is not established".into()),
    }
}

/// Whether an object of any kind is ready.
///
/// A custom kind is judged by its condition `Ready`, or else `Available`. Until it has one, its controller
/// may only be slow, so it is not ready. Other built-in kinds are ready as soon as they exist.
pub fn readiness(object: &Object) -> Rollout {
    let kind = object.kind();
    let unless = |is_ready: bool, why: &str| match is_ready {
        true => Rollout::Complete,
        false => Rollout::Waiting(why.into()),
    };
    match (kind.group(), kind.kind.as_str()) {
        _ if is_workload(&kind) => state(object),
        ("batch", "Job") => of_job(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => of_definition(object),
        ("", "PersistentVolumeClaim") => {
            unless(object["status"]["phase"] == "Bound", "it is not bound")
        }
        ("", "Service") if object["spec"]["type"] == "LoadBalancer" => unless(
            object["status"]["loadBalancer"]["ingress"][0].is_object(),
            "it has no load balancer",
        ),
        ("", "Pod") => by_condition(object),
        _ if kind.is_builtin() => Rollout::Complete,
        _ => by_condition(object),
    }
}

fn by_condition(object: &Object) -> Rollout {
    let Some(condition) = object.condition("Ready").or(object.condition("Available")) else {
        return Rollout::Waiting("it has no condition Ready or Available".into());
    };
    let observed = condition["observedGeneration"]
        .as_i64()
        .or(object.observed_generation());
    if observed.is_some_and(|observed| observed < object.generation()) {
        return Rollout::Waiting(format!(
            "its controller has not yet seen generation {}",
            object.generation()
        ));
    }
    if condition["status"] == "True" {
        return Rollout::Complete;
    }
    let text = |field: &str| condition[field].as_str().unwrap_or_default();
    let said = format!(
        "{} is {}: {}",
        text("type"),
        text("status"),
        text("message")
    );
    Rollout::Waiting(said.trim_end_matches([':', ' ']).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_custom_kind_needs_a_condition_to_be_ready() {
        let ready = |observed: i64| json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": observed}]});
        for (group, status, is_ready) in [
            ("scheduling.k8s.io", Value::Null, true),
            ("policy", Value::Null, true),
            ("gateway.networking.k8s.io", Value::Null, false),
            ("x.dev", ready(1), false),
            ("x.dev", ready(2), true),
        ] {
            let value = json!({"apiVersion": format!("{group}/v1"), "kind": "K", "metadata": {"generation": 2}, "status": status});
            assert_eq!(
                readiness(&Object::new(value, None)) == Rollout::Complete,
                is_ready,
                "{group} {status}"
            );
        }
    }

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
                state(&Object::new(value, None)) == Rollout::Complete,
                complete,
                "{} {change}",
                base["kind"]
            );
        }
    }
}
