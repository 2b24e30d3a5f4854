//! The fields of the common built-in kinds that an update may not change.

use serde_json::Value;

use super::normalized;
use crate::Kind;
use crate::schema::KindInfo;
use crate::validation::Placeholders;

/// Fields that may be set once. A Service's address and a claim's class are set by a later write. A
/// server requires the others from the start, and only an incomplete file lacks them.
const SET_ONCE: [&str; 6] = [
    "/roleRef",
    "/spec/clusterIP",
    "/spec/selector",
    "/spec/storageClassName",
    "/spec/template",
    "/spec/volumeName",
];

const JOB_FIELDS: [&str; 6] = [
    "/spec/backoffLimitPerIndex",
    "/spec/completionMode",
    "/spec/managedBy",
    "/spec/podFailurePolicy",
    "/spec/selector",
    "/spec/successPolicy",
];

/// The first immutable field in which `new` differs from `old`, as a JSON pointer.
pub(super) fn first_changed(
    info: &KindInfo,
    kind: &Kind,
    old: &Value,
    new: &Value,
    unknown: Placeholders<'_>,
) -> Option<&'static str> {
    let mut pointers = fields(kind, old, new);
    pointers.retain(|pointer| old.pointer(pointer) != new.pointer(pointer));
    if pointers.is_empty() {
        return None;
    }

    let old = normalized(info, old.clone());
    let new = normalized(info, new.clone());
    pointers.into_iter().find(|pointer| {
        let was = old.pointer(pointer);
        let now = new.pointer(pointer);
        let is_first_value = was.is_none() && SET_ONCE.contains(pointer);
        let is_unknown = was.iter().chain(&now).any(|value| unknown.is_in(value));
        was != now && !is_first_value && !is_unknown
    })
}

fn fields(kind: &Kind, old: &Value, new: &Value) -> Vec<&'static str> {
    match (kind.group(), &*kind.name) {
        ("", "ConfigMap") if old["immutable"] == true => vec!["/data", "/binaryData", "/immutable"],
        ("", "Secret") if old["immutable"] == true => vec!["/type", "/data", "/immutable"],
        ("", "Secret") => vec!["/type"],
        ("", "Service") if new["spec"]["type"] != "ExternalName" => vec!["/spec/clusterIP"],
        ("", "PersistentVolumeClaim") => vec![
            "/spec/accessModes",
            "/spec/storageClassName",
            "/spec/volumeMode",
            "/spec/volumeName",
        ],
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => vec!["/spec/selector"],
        ("apps", "StatefulSet") => vec![
            "/spec/podManagementPolicy",
            "/spec/selector",
            "/spec/serviceName",
            "/spec/volumeClaimTemplates",
        ],
        ("batch", "Job") => job_fields(old),
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => vec!["/roleRef"],
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            vec!["/spec/names/kind", "/spec/scope"]
        }
        ("networking.k8s.io", "IngressClass") => vec!["/spec/controller"],
        ("scheduling.k8s.io", "PriorityClass") => vec!["/value"],
        ("storage.k8s.io", "StorageClass") => vec![
            "/parameters",
            "/provisioner",
            "/reclaimPolicy",
            "/volumeBindingMode",
        ],
        _ => Vec::new(),
    }
}

fn job_fields(old: &Value) -> Vec<&'static str> {
    let mut fields = JOB_FIELDS.to_vec();
    if old["spec"]["completionMode"] != "Indexed" {
        fields.push("/spec/completions");
    }

    // Until a suspended Job first starts, its Pods' metadata and placement may change.
    if old["spec"]["suspend"] == true && old["status"]["startTime"].is_null() {
        fields.extend([
            "/spec/template/spec/containers",
            "/spec/template/spec/initContainers",
            "/spec/template/spec/restartPolicy",
            "/spec/template/spec/serviceAccountName",
            "/spec/template/spec/volumes",
        ]);
    } else {
        fields.push("/spec/template");
    }
    fields
}
