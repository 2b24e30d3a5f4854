//! What installs the host in a cluster.

pub mod rbac;

use serde_json::{Value, json};

use crate::args::Manifests;

pub const NAME: &str = "trimtab";
const PORT: u16 = 8080;
/// Where the Secrets and the ConfigMap of the host's own are mounted.
const MOUNTS: &str = "/etc/trimtab";

pub fn object(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: &str,
    mut body: Value,
) -> Value {
    (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
    body["metadata"] = json!({"name": name, "labels": {"app.kubernetes.io/name": NAME}});
    namespace
        .into_iter()
        .for_each(|namespace| body["metadata"]["namespace"] = namespace.into());
    body
}

/// The host's Deployment, with these flags beside its own. Each other cluster's kubeconfig comes from
/// the key `kubeconfig` of the Secret `trimtab-cluster-NAME`.
pub fn deployment(
    args: &Manifests,
    mut flags: Vec<String>,
    clusters: &[String],
    has_key: bool,
) -> Value {
    let mut volumes = vec![(
        json!({"name": "cache", "emptyDir": {"sizeLimit": "2Gi"}}),
        "/var/cache/trimtab".to_owned(),
    )];
    for name in clusters {
        flags.push(format!(
            "--allow-cluster={name}={MOUNTS}/clusters/{name}/kubeconfig"
        ));
        let volume = json!({"name": format!("cluster-{}", volumes.len()), "secret": {"secretName": format!("{NAME}-cluster-{name}")}});
        volumes.push((volume, format!("{MOUNTS}/clusters/{name}")));
    }
    if has_key {
        flags.push(format!("--cosign-key={MOUNTS}/cosign/cosign.pub"));
        volumes.push((
            json!({"name": "cosign", "configMap": {"name": format!("{NAME}-cosign")}}),
            format!("{MOUNTS}/cosign"),
        ));
    }
    let own = [
        "run".into(),
        format!("--shards={}", args.shards),
        format!("--listen=0.0.0.0:{PORT}"),
        "--log-json".into(),
    ];
    // Kubernetes would expand `$(NAME)` in an argument.
    let flags = own
        .into_iter()
        .chain(flags)
        .map(|flag| flag.replace("$(", "$$("));
    let (labels, probe) = (
        json!({"app.kubernetes.io/name": NAME}),
        |path| json!({"httpGet": {"path": path, "port": "admin"}, "timeoutSeconds": 5}),
    );
    let container = json!({
        "name": NAME, "image": args.image, "args": Vec::from_iter(flags), "ports": [{"name": "admin", "containerPort": PORT}],
        "env": [{"name": "TRIMTAB_CACHE_DIR", "value": volumes[0].1}],
        "livenessProbe": probe("/healthz"), "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": Vec::from_iter(volumes.iter().map(|(volume, path)| json!({"name": volume["name"], "mountPath": path}))),
    });
    let apart = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": labels}});
    let pod = json!({"serviceAccountName": NAME, "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container], "volumes": Vec::from_iter(volumes.iter().map(|(volume, _)| volume)), "topologySpreadConstraints": [apart]});
    let spec = json!({"replicas": args.replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    object(
        "apps/v1",
        "Deployment",
        Some(&args.host_namespace),
        NAME,
        json!({"spec": spec}),
    )
}
