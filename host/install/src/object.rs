//! What the objects of an installation have in common.

use serde_json::{Value, json};

/// The name of the host's Deployment, service account and roles.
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
