//! Plays the kubelet for the Pods that no node has taken, so that rollouts and Jobs can end.

use serde_json::{Value, json};
use trimtab_engine::{Watch, WatchEvent};
use trimtab_memory::Course;
use trimtab_model::{Kind, Object, Request, Selector, Verb};

use crate::controllers::is_job;
use crate::mirror::Mirror;
use crate::scratch::Scratch;

const MANAGER: &str = "scenario-kubelet";

pub fn pod_kind() -> Kind {
    Kind::new("v1", "Pod")
}

/// It keeps the Pods apart from the scenario's objects, since the memory cluster makes none.
#[derive(Default)]
pub struct Kubelet {
    pods: Mirror,
}

impl Kubelet {
    pub fn handle_event(&mut self, watch: &Watch, event: WatchEvent) {
        self.pods.handle_event(watch, event);
    }

    /// Gives each waiting Pod of `workloads` the status that their course asks for.
    pub async fn update_pods(&mut self, scratch: &Scratch, workloads: &[(Object, Course)]) {
        if workloads.is_empty() {
            return;
        }

        let pods = self.pods.objects().clone();
        for pod in pods.iter().filter(|pod| is_waiting(pod)) {
            let status = workloads
                .iter()
                .filter(|(workload, _)| selects(workload, pod))
                .find_map(|(workload, course)| pod_status(workload, *course));
            let Some(status) = status else {
                continue;
            };

            let patch = Verb::MergePatch(json!({"status": status}));
            let mut request = Request::new(MANAGER, pod.key().clone(), patch);
            request.status = true;
            // Its controller may have deleted it in the meantime.
            if let Ok(updated) = scratch.send(&request).await {
                self.pods.handle_reply(pod.key(), updated);
            }
        }
    }
}

fn is_waiting(pod: &Object) -> bool {
    let pod = pod.value();
    pod["status"]["phase"] == "Pending" && pod["spec"]["nodeName"].is_null()
}

fn selects(workload: &Object, pod: &Object) -> bool {
    if workload.key().namespace != pod.key().namespace {
        return false;
    }
    let selector = Selector::from_structured(&workload.value()["spec"]["selector"]);
    selector.is_ok_and(|selector| selector.matches(pod))
}

/// None leaves the Pod pending, which is also how a rollout fails.
fn pod_status(workload: &Object, course: Course) -> Option<Value> {
    let is_job = is_job(workload.key());
    match course {
        Course::Succeed if is_job => Some(json!({"phase": "Succeeded"})),
        Course::Fail if is_job => Some(json!({"phase": "Failed"})),
        Course::Succeed => {
            // Ready since long ago, so that no `minReadySeconds` has to be waited for.
            let since = "2000-01-01T00:00:00Z";
            let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": since});
            Some(json!({"phase": "Running", "conditions": [ready]}))
        }
        Course::Fail | Course::Hold | Course::Frozen => None,
    }
}
