//! Tells from the objects what a real cluster's controllers have yet to do.
//!
//! Silence does not show that they are done, since a busy control plane can be silent for long.

use serde_json::Value;
use trimtab_conventions::object::{self, is_condition_true};
use trimtab_conventions::rollout::{self, Rollout};
use trimtab_memory::{Course, Workloads};
use trimtab_model::{Key, Object};

use crate::mirror::Mirror;

pub fn is_job(key: &Key) -> bool {
    key.kind.is("batch", "Job")
}

pub fn is_crd(key: &Key) -> bool {
    key.kind
        .is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// Whether a controller has yet to notice a change: a workload's new generation, or an owner's removal.
pub fn are_behind(mirror: &Mirror) -> bool {
    for object in mirror.objects().iter() {
        if !object.is_deleting() && (mirror.is_garbage(object) || is_unobserved(object)) {
            return true;
        }
    }
    false
}

fn is_unobserved(object: &Object) -> bool {
    let key = object.key();
    // A Job's status names no generation.
    if !Workloads::controls(key) || is_job(key) {
        return false;
    }
    object::observed_generation(&object.value()) < object.generation()
}

/// The workloads and Jobs that have not got as far as their courses let them.
pub fn busy_workloads(mirror: &Mirror, workloads: &Workloads) -> Vec<(Object, Course)> {
    let mut busy = Vec::new();
    for object in mirror.objects().iter() {
        if !Workloads::controls(object.key()) || object.is_deleting() {
            continue;
        }

        let course = workloads.course(object);
        let is_at_rest = if is_job(object.key()) {
            is_job_at_rest(object, course)
        } else {
            is_rollout_at_rest(object, course)
        };
        if !is_at_rest {
            busy.push((object.clone(), course));
        }
    }
    busy
}

fn is_job_at_rest(job: &Object, course: Course) -> bool {
    let job = job.value();
    let is_held = course == Course::Hold && !job["status"]["active"].is_null();
    let is_suspended = job["spec"]["suspend"] == true && is_condition_true(&job, "Suspended");
    has_finished(&job) || is_held || is_suspended
}

fn is_rollout_at_rest(workload: &Object, course: Course) -> bool {
    let workload = workload.value();
    match rollout::state(&workload) {
        Rollout::Complete => return true,
        Rollout::Stuck(_) if course == Course::Fail => return true,
        _ => {}
    }
    if object::observed_generation(&workload) != Some(object::generation(&workload)) {
        return false;
    }

    let strategy = &workload["spec"]["updateStrategy"];
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let cannot_complete =
        workload["spec"]["paused"] == true || strategy["type"] == "OnDelete" || partition > 0;
    match course {
        Course::Succeed if workload["kind"] == "StatefulSet" && cannot_complete => {
            is_rolled_to_partition(&workload, partition)
        }
        Course::Succeed => cannot_complete,
        // Only a Deployment has a progress deadline to pass.
        Course::Fail => cannot_complete || workload["kind"] != "Deployment",
        Course::Hold | Course::Frozen => true,
    }
}

/// Whether a StatefulSet has all its Pods ready, and the new template in those that it may replace.
fn is_rolled_to_partition(set: &Value, partition: i64) -> bool {
    let wanted = set["spec"]["replicas"].as_i64().unwrap_or(1);
    let count = |field: &str| set["status"][field].as_i64().unwrap_or(0);
    let replaces_pods = set["spec"]["updateStrategy"]["type"] != "OnDelete";
    let is_updated = !replaces_pods || count("updatedReplicas") >= wanted - partition;
    is_updated && count("replicas") == wanted && count("availableReplicas") == wanted
}

/// The TTL controller runs on the real clock, so a scenario can wait only for a Job that it deletes at once.
fn is_expired_job(object: &Object) -> bool {
    is_job(object.key())
        && object.value()["spec"]["ttlSecondsAfterFinished"] == 0
        && has_finished(&object.value())
}

fn has_finished(job: &Value) -> bool {
    is_condition_true(job, "Complete") || is_condition_true(job, "Failed")
}

/// An object that the cluster is about to remove, or a CRD that it is about to establish.
pub fn pending_object(mirror: &Mirror) -> Option<&Object> {
    mirror.objects().iter().find(|object| {
        if object.is_deleting() {
            // Only the cluster's own finalizers have no domain. Any other may stay for good.
            object.finalizers().all(|name| !name.contains('/'))
        } else {
            mirror.is_garbage(object) || is_being_established(object) || is_expired_job(object)
        }
    })
}

fn is_being_established(object: &Object) -> bool {
    if !is_crd(object.key()) {
        return false;
    }
    let crd = object.value();
    let names = object::condition(&crd, "NamesAccepted");
    let is_refused = names.is_some_and(|condition| condition["status"] == "False");
    !is_refused && !is_condition_true(&crd, "Established")
}
