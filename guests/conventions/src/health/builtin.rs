//! The health of Kubernetes' own kinds.

use serde_json::Value;

use super::{Health, signs, text};
use crate::object;
use crate::rollout::{self, Rollout};

/// None for a custom kind.
pub(super) fn health(object: &Value, generation: i64) -> Option<Health> {
    let (group, kind) = object::group_and_kind(object);
    if kind.is_empty() || !object::is_builtin_group(group) {
        return None;
    }
    let phase = text(&object["status"]["phase"]);
    let waiting = |why: &str| Health::Progressing(why.into());
    Some(match (group, kind) {
        _ if rollout::is_workload_kind(group, kind) => {
            let done = format!("generation {} is rolled out", object::generation(object));
            when_complete(rollout::state(object), &done)
        }
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            when_complete(rollout::of_replica_set(object), "its Pods are available")
        }
        ("batch", "Job") => when_complete(rollout::of_job(object), "Complete is True"),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            when_complete(rollout::of_definition(object), "it is established")
        }
        ("apiregistration.k8s.io", "APIService") => by_condition(object, "Available"),
        ("", "Node") => by_condition(object, "Ready"),
        ("", "Pod") => of_pod(object),
        ("", "PersistentVolumeClaim") if phase == "Lost" => {
            Health::Failed("its volume is lost".into())
        }
        ("", "PersistentVolumeClaim") if phase != "Bound" => waiting("it is not bound"),
        ("", "PersistentVolume") if phase == "Failed" => Health::Failed("it has failed".into()),
        ("", "Service") if lacks_load_balancer(object) => waiting("it has no load balancer"),
        ("autoscaling", "HorizontalPodAutoscaler")
            if object::condition(object, "AbleToScale").is_some() =>
        {
            by_condition(object, "AbleToScale")
        }
        _ => match signs::health(object, generation) {
            None | Some(Health::Unknown(_)) => Health::Ready("it exists".into()),
            Some(health) => health,
        },
    })
}

fn when_complete(rollout: Rollout, done: &str) -> Health {
    match rollout {
        Rollout::Complete => Health::Ready(done.into()),
        Rollout::Waiting(why) => Health::Progressing(why),
        Rollout::Stuck(why) => Health::Failed(why),
    }
}

fn by_condition(object: &Value, kind: &str) -> Health {
    let Some(condition) = object::condition(object, kind) else {
        return Health::Progressing(format!("it has no condition {kind} yet"));
    };
    if condition["status"] == "True" {
        return Health::Ready(format!("{kind} is True"));
    }
    Health::Progressing(crate::conditions::describe(condition))
}

fn of_pod(pod: &Value) -> Health {
    let status = &pod["status"];
    let containers = status["containerStatuses"].as_array().into_iter().flatten();
    for container in containers {
        if container["state"]["waiting"]["reason"] == "CrashLoopBackOff" {
            let name = text(&container["name"]);
            return Health::Failed(format!("its container {name} is in CrashLoopBackOff"));
        }
    }
    match text(&status["phase"]) {
        "Succeeded" => Health::Ready("it has succeeded".into()),
        "Failed" => Health::Failed("it has failed".into()),
        _ => by_condition(pod, "Ready"),
    }
}

fn lacks_load_balancer(service: &Value) -> bool {
    service["spec"]["type"] == "LoadBalancer"
        && !service["status"]["loadBalancer"]["ingress"][0].is_object()
}
