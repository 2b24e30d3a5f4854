//! The status of a ReconcileModule.
//!
//! Every field has a default, so that a host can read what an older or a newer replica wrote.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the host in a cluster reports about a module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Status {
    /// The generation of the spec that every replica has tried to load.
    pub observed_generation: i64,
    /// The digest of the component that runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// `Ready` says whether the module runs as its spec asks, and `Degraded` whether objects fail.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many objects the module reconciles.
    pub objects: usize,
    /// How many objects' last decision or plan failed.
    pub failing: usize,
    /// How many objects are paused by the annotation `trimtab.dev/paused`.
    #[serde(skip_serializing_if = "is_zero")]
    pub paused: usize,
    /// In shadow mode, for how many objects the module would write.
    pub would_change: usize,
    /// How many violations the objects have, if the module reports any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violations: Option<usize>,
    /// The last failure, of loading or of an object. It stays after the failure has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// In shadow mode, some of the writes that the module would make.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// While this resource is being deleted, some of the objects that still carry the module's
    /// finalizer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<String>,
    /// While this resource is being deleted, how many objects still carry the module's finalizer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_count: Option<usize>,
    /// While a canary runs, how it and the module that it replaces are doing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<VersionStatus>,
    /// Why this canary has stopped itself. An edit of its spec starts it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopStatus>,
    /// What the module has spent of its `deleteBudget`, or of what a new spec may delete, and the
    /// deletes that wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletes: Option<DeletesStatus>,
    /// With no `deleteBudget`, whether each object has had its first decision under the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_decisions: Option<FirstDecisionsStatus>,
    /// The module's finalizers, and its record of mutations. With this the host can remove a module that no longer loads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<FinalizerStatus>,
    /// Where an earlier version may have made mutations that the host lacks the rights to undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_mutations: Option<FinalizerStatus>,
    /// Where the module, an earlier version of it or its canary can have children. With this record the
    /// host prunes those of a kind that the module no longer makes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub child_kinds: Vec<FinalizerScope>,
    /// The last spec that loaded. A host that restarts under a broken spec runs this one.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub running_spec: Value,
    /// What each replica reports. The other fields sum these up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<ReplicaStatus>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Status {
    /// The status in a ReconcileModule's JSON. One that is missing or unreadable is empty.
    pub fn of(resource: &Value) -> Self {
        Self::deserialize(&resource["status"]).unwrap_or_default()
    }
}

/// A condition, as Kubernetes' own kinds have them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Condition {
    /// `Ready` or `Degraded`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True` or `False`.
    pub status: String,
    /// The cause in one word, for programs.
    #[serde(default)]
    pub reason: String,
    /// The cause in a sentence, for people.
    #[serde(default)]
    pub message: String,
    /// The generation of the spec that the condition is about.
    #[serde(default)]
    pub observed_generation: i64,
    /// When `status` last changed.
    #[serde(default)]
    pub last_transition_time: String,
}

/// What one replica reports about the objects in its shards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ReplicaStatus {
    /// The identity under which the replica holds its Leases.
    pub name: String,
    /// The generation of the spec that the replica has tried to load.
    pub observed_generation: i64,
    /// The digest of the component that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Whether it runs the module as the spec asks.
    pub ready: bool,
    /// The reason that it gives for the Ready condition.
    pub reason: String,
    /// The message that it gives for the Ready condition.
    pub message: String,
    /// Whether it is the one that keeps the module's webhook configurations and ValidatingAdmissionPolicy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub registers: bool,
    /// How many objects it reconciles.
    pub objects: usize,
    /// How many objects' last decision or plan failed.
    pub failing: usize,
    /// How many of its objects are paused.
    #[serde(skip_serializing_if = "is_zero")]
    pub paused: usize,
    /// In shadow mode, for how many objects it would write.
    pub would_change: usize,
    /// How many violations its objects have, if the module reports any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub violations: Option<usize>,
    /// The first failing object, and the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The first object that is slowed, and what the module keeps rewriting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slowed: Option<String>,
    /// The objects that the module reconciles by name, and that do not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
    /// What an earlier version of the module may have left, and the replica may not clean up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_behind: Option<String>,
    /// In shadow mode, some of the writes that it would make.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// While a canary runs, each version's objects in this replica.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<VersionStatus>,
    /// Some of the objects whose deletes wait in this replica.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_deletes: Vec<String>,
    /// How many deletes wait in this replica.
    #[serde(skip_serializing_if = "is_zero")]
    pub waiting_count: usize,
}

/// How a module stands with its `deleteBudget`. A host that takes over goes on from this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DeletesStatus {
    /// When the latest period began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_start: Option<String>,
    /// The deletes in that period.
    pub spent: usize,
    /// Since when deletes have been waiting. To release them, give this value to the annotation
    /// `trimtab.dev/release-deletes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exceeded_at: Option<String>,
    /// Some of the objects whose deletes wait.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<String>,
    /// How many deletes wait.
    pub waiting_count: usize,
}

/// How far the first decisions under a spec have come. By this a host that starts tells a new spec from an
/// old one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FirstDecisionsStatus {
    /// A digest of the spec, and of a component that is not bundled.
    pub spec: String,
    /// The shards in which an object has had none, or deletes wait. With no shard left, the spec is no
    /// longer new.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub open_shards: BTreeSet<usize>,
    /// Since when the host marks each Secret in which it generates a value for this module. An older
    /// Secret that a module wrote is taken to have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marked_since: Option<String>,
}

/// How a module or one of its canaries is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct VersionStatus {
    /// The name of its ReconcileModule.
    pub module: String,
    /// How many objects it decides.
    pub objects: usize,
    /// How many of those are failing.
    pub failing: usize,
}

/// The record of a canary that has stopped. It keeps the canary stopped in every replica.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StopStatus {
    /// The generation of the spec that failed.
    pub generation: i64,
    /// What failed.
    pub message: String,
}

/// A module's finalizers, and the objects that can carry them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FinalizerStatus {
    /// The first finalizer.
    pub name: String,
    /// Any further finalizers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<String>,
    /// What to list in order to find the objects that carry them.
    pub on: Vec<FinalizerScope>,
}

/// Some objects of one kind. A field that is left out does not narrow them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FinalizerScope {
    /// The API group and version of the objects.
    pub api_version: String,
    /// The kind of the objects.
    pub kind: String,
    /// The name of a cluster in `spec.clusters`. The default is the host's own.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// The one namespace that they are in.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The one name that they have.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_from_the_first_release_is_read_and_written_whole() {
        let replica = json!({
            "name": "host", "observedGeneration": 2, "digest": "sha256:ab", "ready": false,
            "reason": "HoldingObjects", "message": "m", "objects": 3, "failing": 1, "wouldChange": 1,
            "error": "e", "slowed": "s", "changes": ["c"],
        });
        let condition = json!({
            "type": "Ready", "status": "False", "reason": "HoldingObjects", "message": "m",
            "observedGeneration": 2, "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let status = json!({
            "observedGeneration": 2, "digest": "sha256:ab", "conditions": [condition],
            "objects": 3, "failing": 1, "wouldChange": 1, "lastError": "e", "changes": ["c"],
            "held": ["ConfigMap a/b"], "heldCount": 1,
            "finalizer": {
                "name": "example.com/f",
                "on": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "a"}],
            },
            "runningSpec": {"source": "builtin:workload"}, "replicas": [replica],
        });
        assert_eq!(json!(Status::of(&json!({"status": status}))), status);
    }
}
