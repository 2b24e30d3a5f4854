//! The objects and modules that are measured.

use serde_json::{Value, json};
use trimtab_model::text::digest;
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

/// The same through `rules`, with the annotation `key` and the status that the native peer writes. It sends no Event.
pub fn owners_policy(key: &str) -> String {
    let domain = "${object.spec.ingressDomain}";
    let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${object.metadata.name}"}, "data": {"domain": domain}});
    let condition = json!({"type": "Reconciled", "status": true, "reason": "Applied"});
    let rules = json!([
        {"name": "child", "generate": child},
        {"name": "record", "mutate": {"metadata": {"annotations": {key: domain}}}, "keep": true},
        {"name": "status", "status": {"observedGeneration": "${object.metadata.generation}", "conditions": [condition]}},
    ]);
    let owners = json!({"apiVersion": OWNER_VERSION, "kind": "ClusterIngress"});
    resource(
        "owners",
        "builtin:rules",
        json!({"match": owners, "rules": rules}),
    )
}

/// As [`deployment`], but each has its own images, digests, settings, probes and volumes, as those of many teams do.
pub fn varied_deployment(namespace: &str, index: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(index as u64);
    let containers = random.usize(1..=3);
    let mut object = deployment(namespace, index, containers, 0);
    let mut word = |most: usize| {
        let length = random.usize(most / 2..=most);
        String::from_iter((0..length).map(|_| random.lowercase()))
    };

    let (team, app) = (word(8), word(12));
    object["metadata"]["labels"] = json!({"app.kubernetes.io/name": app, "app.kubernetes.io/part-of": team, "helm.sh/chart": format!("{app}-1.{}.0", index % 40)});
    object["metadata"]["annotations"]["example.com/commit"] = digest(&app)[..40].into();
    let template = &mut object["spec"]["template"];
    template["metadata"]["annotations"] = json!({"checksum/config": digest(&team)});
    template["spec"]["serviceAccountName"] = json!(app);
    template["spec"]["volumes"] = json!([{"name": "config", "configMap": {"name": word(16)}}]);
    for container in template["spec"]["containers"].as_array_mut().unwrap() {
        let name = word(12);
        let setting = |_| json!({"name": word(18).to_uppercase(), "value": word(30)});
        container["env"] = (0..name.len() - 4).map(setting).collect();
        container["image"] =
            format!("registry.example/{team}/{name}@sha256:{}", digest(&name)).into();
        container["args"] = json!([format!("--{}={}", word(10), word(20))]);
        container["volumeMounts"] =
            json!([{"name": "config", "mountPath": format!("/etc/{name}")}]);
        if name.len() % 2 == 0 {
            let port = &container["ports"][0]["containerPort"];
            container["readinessProbe"] =
                json!({"httpGet": {"path": format!("/{}", word(8)), "port": port}});
        }
    }
    object
}
