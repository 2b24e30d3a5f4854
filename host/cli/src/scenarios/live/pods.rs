//! Plays the kubelet for Pods that no node has taken, and tells when the real controllers are at rest.

use serde_json::{Value, json};
use trimtab_memory::Course;
use trimtab_model::{Object, Request, Selector, Verb};
use trimtab_sdk::rollout::{self, Rollout};

/// The status that `course` gives a waiting Pod of `workload`, if it is one.
pub fn mark(workload: &Object, course: Course, pod: &Object) -> Option<Request> {
    let (spec, value) = (workload.value()["spec"].take(), pod.value());
    let is_own = workload.key().namespace == pod.key().namespace
        && Selector::from_structured(&spec["selector"])
            .ok()?
            .matches(pod);
    let status = match (workload.key().kind.is("batch", "Job"), course) {
        _ if !is_own
            || value["status"]["phase"] != "Pending"
            || !value["spec"]["nodeName"].is_null() =>
        {
            return None;
        }
        (true, Course::Succeed) => json!({"phase": "Succeeded"}),
        (true, Course::Fail) => json!({"phase": "Failed"}),
        (false, Course::Succeed) => {
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2000-01-01T00:00:00Z"}]})
        }
        _ => return None,
    };
    Some(Request {
        status: true,
        ..Request::new(
            "scenario-kubelet",
            pod.key().clone(),
            Verb::MergePatch(json!({"status": status})),
        )
    })
}

/// Whether a workload's or Job's controller has nothing more to do under `course`.
pub fn is_at_rest(workload: &Object, course: Course) -> bool {
    let object = trimtab_sdk::Object::new(workload.value(), None);
    let (spec, strategy) = (&object["spec"], &object["spec"]["updateStrategy"]);
    if object["kind"] == "Job" {
        let started = course == Course::Hold && object["status"]["active"] != Value::Null;
        return object.is("Complete")
            || object.is("Failed")
            || started
            || (spec["suspend"] == true && object.is("Suspended"));
    }
    let held_back = spec["paused"] == true
        || strategy["type"] == "OnDelete"
        || strategy["rollingUpdate"]["partition"].as_i64() > Some(0);
    match (rollout::state(&object), course) {
        (Rollout::Complete, _) | (Rollout::Stuck(_), Course::Fail) => true,
        _ if object.observed_generation() != Some(object.generation()) => false,
        (_, Course::Succeed) => held_back,
        (_, Course::Fail) => held_back || object["kind"] != "Deployment",
        _ => true,
    }
}
