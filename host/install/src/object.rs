//! What the objects of an installation have in common.

use serde_json::{Value, json};

/// The name of the host's Deployment and service account, and the start of its roles' names.
pub const NAME: &str = "trimtab";

pub fn labels() -> Value {
    json!({"app.kubernetes.io/name": NAME})
}

/// An object with nothing but its identity and the host's labels.
pub fn new_object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    let mut metadata = json!({"name": name, "labels": labels()});
    if let Some(namespace) = namespace {
        metadata["namespace"] = namespace.into();
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// Keeps Helm, Argo CD and Flux from deleting an object whose deletion would take others' objects with it.
pub fn kept(mut object: Value) -> Value {
    let annotations = &mut object["metadata"]["annotations"];
    annotations["helm.sh/resource-policy"] = "keep".into();
    annotations["argocd.argoproj.io/sync-options"] = "Prune=false,Delete=false".into();
    annotations["kustomize.toolkit.fluxcd.io/prune"] = "disabled".into();
    object
}

/// Has Argo CD create an object before the modules, and delete it only after they have gone.
pub fn early(mut object: Value) -> Value {
    object["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = "-1".into();
    object
}

/// Keeps Flux from taking a module's `${…}`, or a CRD's, for variables of its own.
pub fn verbatim(mut object: Value) -> Value {
    if object.to_string().contains("${") {
        let annotations = &mut object["metadata"]["annotations"];
        annotations["kustomize.toolkit.fluxcd.io/substitute"] = "disabled".into();
    }
    object
}
