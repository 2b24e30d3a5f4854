//! Seeded random content for the common built-in kinds. Any one result is valid, and so is a mix of several.

use fastrand::Rng;
use serde_json::{Value, json};

/// A map with some of these fields.
pub fn some<const N: usize>(rng: &mut Rng, fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|_| rng.bool()).collect()
}

pub fn pick<const N: usize>(rng: &mut Rng, values: [&str; N]) -> Value {
    json!(values[rng.usize(..N)])
}

fn one_of<const N: usize>(rng: &mut Rng, values: [Value; N]) -> Value {
    values[rng.usize(..N)].clone()
}

/// A map of some strings. With `nulls` it is fit for a merge patch.
pub fn strings(rng: &mut Rng, nulls: bool) -> Value {
    let mut map = json!({});
    for name in ["a", "b", "c"] {
        if nulls && rng.u8(..8) == 0 {
            map[name] = Value::Null;
        } else if rng.bool() {
            map[name] = pick(rng, ["1", "2"]);
        }
    }
    map
}

/// A list with some of the entries that `names` key.
pub fn keyed(rng: &mut Rng, names: [&str; 3], entry: impl Fn(&mut Rng, &str) -> Value) -> Value {
    let mut chosen = Vec::from_iter(names.into_iter().filter(|_| rng.bool()));
    rng.shuffle(&mut chosen);
    chosen.into_iter().map(|name| entry(rng, name)).collect()
}

fn container(rng: &mut Rng) -> Value {
    let env = keyed(
        rng,
        ["A", "B", "C"],
        |rng, name| json!({"name": name, "value": pick(rng, ["1", "2"])}),
    );
    let fields = [
        ("env", env),
        ("args", json!([pick(rng, ["x", "y"])])),
        (
            "resources",
            json!({"limits": {"cpu": pick(rng, ["1", "1000m", "500m", "+1", "1E3"])}}),
        ),
        (
            "readinessProbe",
            json!({"httpGet": {"port": rng.u8(80..82)}}),
        ),
    ];
    let mut container = some(rng, fields);
    container["name"] = "c".into();
    container["image"] = pick(rng, ["i:1", "i:2", "i:latest", "i"]);
    if rng.u8(..4) == 0 {
        container["imagePullPolicy"] = pick(rng, ["Always", "Never"]);
    }
    container
}

fn pod_spec(rng: &mut Rng) -> Value {
    let volumes = keyed(rng, ["config", "scratch", "secret"], |_, name| match name {
        "config" => json!({"name": name, "configMap": {"name": "m"}}),
        "secret" => json!({"name": name, "secret": {"secretName": "s"}}),
        _ => json!({"name": name, "emptyDir": {}}),
    });
    let account_field = ["serviceAccountName", "serviceAccount"][usize::from(rng.u8(..4) == 0)];
    let fields = [
        (account_field, pick(rng, ["admin", "reader"])),
        ("volumes", volumes),
        ("terminationGracePeriodSeconds", pick_number(rng, [5, 30])),
    ];
    let mut spec = some(rng, fields);
    spec["containers"] = json!([container(rng)]);
    // No node has this label, so a DaemonSet makes no Pods.
    spec["nodeSelector"] = json!({"none": "true"});
    spec
}

fn pick_number(rng: &mut Rng, numbers: [u16; 2]) -> Value {
    numbers[rng.usize(..2)].into()
}

fn workload_spec(rng: &mut Rng, kind: &str) -> Value {
    let (field, other_type, limit) = match kind {
        "Deployment" => ("strategy", "Recreate", "maxSurge"),
        "DaemonSet" => ("updateStrategy", "OnDelete", "maxUnavailable"),
        _ => ("updateStrategy", "OnDelete", "partition"),
    };
    let strategies = [
        json!({"type": other_type}),
        json!({"type": "RollingUpdate"}),
        json!({"type": "RollingUpdate", "rollingUpdate": {limit: 2}}),
    ];
    let fields = [
        (field, one_of(rng, strategies)),
        ("minReadySeconds", rng.u8(1..3).into()),
    ];
    let mut spec = some(rng, fields);
    if kind != "DaemonSet" && rng.bool() {
        spec["replicas"] = rng.u8(..2).into();
    }

    let labels = json!({"app": "a"});
    spec["selector"] = json!({"matchLabels": labels});
    spec["template"] = json!({"metadata": {"labels": labels}, "spec": pod_spec(rng)});
    spec
}

fn job_spec(rng: &mut Rng) -> Value {
    let fields = [
        ("backoffLimit", pick_number(rng, [1, 6])),
        ("ttlSecondsAfterFinished", pick_number(rng, [60, 600])),
        ("suspend", rng.bool().into()),
    ];
    let mut spec = some(rng, fields);
    // Most changes to a Job's template are refused, so they are rare.
    let image = if rng.u8(..8) == 0 { "i:2" } else { "i:1" };
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": image}]});
    spec["template"] = json!({"spec": pod});
    spec
}

fn service_spec(rng: &mut Rng) -> Value {
    let fields = [
        ("type", pick(rng, ["ClusterIP", "NodePort", "LoadBalancer"])),
        ("sessionAffinity", pick(rng, ["None", "ClientIP"])),
        ("internalTrafficPolicy", pick(rng, ["Cluster", "Local"])),
        ("selector", json!({"app": pick(rng, ["a", "b"])})),
    ];
    let mut spec = some(rng, fields);

    let mut ports = Vec::new();
    for number in [80, 443] {
        if number == 80 || rng.bool() {
            let mut port = json!({"name": format!("p{number}"), "port": number});
            if rng.bool() {
                port["targetPort"] = one_of(rng, [8080.into(), "web".into()]);
            }
            ports.push(port);
        }
    }
    spec["ports"] = ports.into();
    spec
}

fn network_policy_spec(rng: &mut Rng) -> Value {
    let peers = [json!({"podSelector": {}}), json!({"namespaceSelector": {}})];
    let fields = [
        ("ingress", json!([{"from": [one_of(rng, peers)]}])),
        ("egress", json!([{"ports": [{"port": rng.u8(53..55)}]}])),
    ];
    let mut spec = some(rng, fields);
    spec["podSelector"] = json!({"matchLabels": {"app": pick(rng, ["a", "b"])}});
    if rng.u8(..4) == 0 {
        spec["policyTypes"] = json!([pick(rng, ["Ingress", "Egress"])]);
    }
    spec
}

fn secret(rng: &mut Rng) -> Value {
    let mut data = json!({});
    for name in ["a", "b", "c"] {
        if rng.u8(..3) == 0 {
            data[name] = pick(rng, ["eA==", "eQ=="]);
        }
    }
    json!({"data": data, "stringData": strings(rng, false)})
}

fn definition_spec(rng: &mut Rng, name: &str) -> Value {
    let (plural, group) = name.split_once('.').expect("it is named as a CRD must be");
    let mut size = json!({"type": "string"});
    if rng.bool() {
        size["default"] = pick(rng, ["", "s"]);
    }
    let schema = json!({"type": "object", "properties": {"size": size}});
    let fields = [("subresources", json!({"status": {}}))];
    let mut version = some(rng, fields);
    json_patch::merge(
        &mut version,
        &json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}),
    );

    let fields = [("categories", json!([pick(rng, ["x", "y"])]))];
    let mut names = some(rng, fields);
    names["plural"] = plural.into();
    names["kind"] = "Thing".into();
    json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]})
}

/// The top-level fields of the object `name` of `kind`, apart from its metadata.
pub fn content(rng: &mut Rng, kind: &str, name: &str) -> Value {
    match kind {
        "ConfigMap" => json!({"data": strings(rng, false)}),
        "Secret" => secret(rng),
        "Service" => json!({"spec": service_spec(rng)}),
        "Job" => json!({"spec": job_spec(rng)}),
        "CronJob" => {
            let mut pod = pod_spec(rng);
            pod["restartPolicy"] = "Never".into();
            let job = json!({"spec": {"template": {"spec": pod}}});
            json!({"spec": {"schedule": "0 0 31 2 *", "jobTemplate": job}})
        }
        "NetworkPolicy" => json!({"spec": network_policy_spec(rng)}),
        "Role" => {
            let rules = keyed(rng, ["pods", "secrets", "services"], |rng, resource| {
                let verb = pick(rng, ["get", "list"]);
                json!({"apiGroups": [""], "resources": [resource], "verbs": [verb]})
            });
            json!({"rules": rules})
        }
        "RoleBinding" => {
            let subjects = keyed(
                rng,
                ["Group", "ServiceAccount", "User"],
                |_, kind| json!({"kind": kind, "name": "s"}),
            );
            json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": subjects})
        }
        "CustomResourceDefinition" => json!({"spec": definition_spec(rng, name)}),
        _ => json!({"spec": workload_spec(rng, kind)}),
    }
}

/// Removes the values that the server allocates, or makes from an object's uid.
pub fn without_allocated_values(value: &mut Value) {
    const ALLOCATED: [&str; 11] = [
        "batch.kubernetes.io/controller-uid",
        "batch.kubernetes.io/job-name",
        "clusterIP",
        "clusterIPs",
        "controller-uid",
        "deprecated.daemonset.template.generation",
        "healthCheckNodePort",
        "ipFamilies",
        "ipFamilyPolicy",
        "job-name",
        "nodePort",
    ];
    match value {
        Value::Object(map) => {
            map.retain(|name, _| !ALLOCATED.contains(&name.trim_start_matches("f:")));
            map.values_mut().for_each(without_allocated_values);
        }
        Value::Array(items) => items.iter_mut().for_each(without_allocated_values),
        _ => {}
    }
}
