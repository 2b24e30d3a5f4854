//! The objects and modules that are measured.

use serde_json::{Value, json};
use trimtab_sdk::patterns::version_annotation::DESIRED;

pub const OWNER_VERSION: &str = "ingress.openshift.io/v1alpha1";

/// A rolled-out Deployment that desires version 1.
///
/// Its status has observed every generation to come, so that no controller has to run beside the peers.
pub fn deployment(namespace: &str, index: usize, containers: usize, variables: usize) -> Value {
    let container = |own: usize| {
        let env = (0..variables)
            .map(|n| json!({"name": format!("SETTING_{n}"), "value": format!("value-{own}-{n}")}));
        json!({"name": format!("c{own}"), "image": "registry.example/driver:4.18.0", "env": Vec::from_iter(env),
            "args": ["--endpoint=unix:///csi/csi.sock", "--v=2"], "ports": [{"containerPort": 8080 + own, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}}})
    };
    let (labels, containers) = (
        json!({"app": format!("d{index}")}),
        Vec::from_iter((0..containers).map(container)),
    );
    json!({"apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": format!("d{index}"), "namespace": namespace, "annotations": {DESIRED: "1"}},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}},
        "status": {"observedGeneration": 1_000_000, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
            "conditions": [{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}})
}

pub fn owner(namespace: &str, index: usize) -> Value {
    json!({"apiVersion": OWNER_VERSION, "kind": "ClusterIngress", "metadata": {"name": format!("o{index}"), "namespace": namespace},
        "spec": {"ingressDomain": format!("{index}.example")}})
}

pub fn resource(name: &str, source: &str, config: Value) -> String {
    json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": name}, "spec": {"source": source, "config": config}}).to_string()
}

/// `version-annotation` for Deployments, which writes the annotation `key`.
pub fn versions_config(key: &str) -> Value {
    json!({"kinds": [{"apiVersion": "apps/v1", "kind": "Deployment"}], "versionAnnotation": key})
}

pub fn versions_module(key: &str) -> String {
    resource(
        "versions",
        "builtin:version-annotation",
        versions_config(key),
    )
}

/// `generation-gate`, which gives each owner a ConfigMap.
pub fn owners_module() -> String {
    let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${metadata.name}"}, "data": {"domain": "${spec.ingressDomain}"}});
    resource(
        "owners",
        "builtin:generation-gate",
        json!({"owner": {"apiVersion": OWNER_VERSION, "kind": "ClusterIngress"}, "children": [{"template": child}]}),
    )
}
