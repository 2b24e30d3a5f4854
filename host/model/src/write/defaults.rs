//! The defaults that the server's code gives the common built-in kinds, and that its OpenAPI does not state.

use serde_json::{Value, json};

/// The mode of a volume's files, 0644.
const FILE_MODE: i64 = 420;
/// Three hours.
const AFFINITY_SECONDS: i64 = 10_800;

type Defaulter = fn(&mut Value);

/// Fills in the defaults of a built-in object that has lost its nulls and empty values.
///
/// The object may be only some top-level parts of one, so a missing `spec` stays missing.
pub(super) fn fill(object: &mut Value) {
    if let Some(defaulter) = defaulter(object) {
        defaulter(object);
    }
}

/// Whether [`fill`] knows the kind of `object`.
pub(super) fn exist_for(object: &Value) -> bool {
    defaulter(object).is_some()
}

fn defaulter(object: &Value) -> Option<Defaulter> {
    let defaulter: Defaulter = match (object["apiVersion"].as_str()?, object["kind"].as_str()?) {
        ("v1", "Namespace") => namespace,
        ("v1", "Pod") => pod,
        ("v1", "Secret") => secret,
        ("v1", "Service") => service,
        ("apps/v1", "DaemonSet") => daemon_set,
        ("apps/v1", "Deployment") => deployment,
        ("apps/v1", "ReplicaSet") => replica_set,
        ("apps/v1", "StatefulSet") => stateful_set,
        ("batch/v1", "CronJob") => cron_job,
        ("batch/v1", "Job") => job,
        ("networking.k8s.io/v1", "NetworkPolicy") => network_policy,
        ("storage.k8s.io/v1", "StorageClass") => storage_class,
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition") => definition,
        ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration") => mutating_webhooks,
        ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration") => webhooks,
        _ => return None,
    };
    Some(defaulter)
}

/// Sets a field of a map, unless it has a value.
fn default(map: &mut Value, name: &str, value: impl Into<Value>) {
    if let Some(map) = map.as_object_mut()
        && !map.contains_key(name)
    {
        map.insert(name.into(), value.into());
    }
}

/// As [`default`], for a field in which Go cannot tell zero from none.
fn default_nonzero(map: &mut Value, name: &str, value: impl Into<Value>) {
    if map[name] == 0 {
        super::remove(map, name);
    }
    default(map, name, value);
}

/// The map at `pointer`, if there is one.
fn map_at<'a>(value: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
    value.pointer_mut(pointer).filter(|found| found.is_object())
}

/// The maps in the list at `pointer`.
fn items_at<'a>(value: &'a mut Value, pointer: &str) -> Vec<&'a mut Value> {
    match value.pointer_mut(pointer) {
        Some(Value::Array(items)) => items.iter_mut().filter(|item| item.is_object()).collect(),
        _ => Vec::new(),
    }
}

/// The struct in a field, which is made if it is missing. None if the field holds something else.
fn struct_in<'a>(map: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    default(map, name, json!({}));
    map.get_mut(name).filter(|found| found.is_object())
}

fn namespace(object: &mut Value) {
    let name = object["metadata"]["name"].clone();
    if let Some(metadata) = map_at(object, "/metadata")
        && let Some(labels) = struct_in(metadata, "labels")
    {
        labels["kubernetes.io/metadata.name"] = name;
    }
}

fn secret(object: &mut Value) {
    default(object, "type", "Opaque");
}

fn service(object: &mut Value) {
    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    default(spec, "type", "ClusterIP");
    default(spec, "sessionAffinity", "None");
    if spec["sessionAffinity"] == "None" {
        super::remove(spec, "sessionAffinityConfig");
    } else if let Some(config) = struct_in(spec, "sessionAffinityConfig")
        && let Some(client) = struct_in(config, "clientIP")
    {
        default(client, "timeoutSeconds", AFFINITY_SECONDS);
    }

    for port in items_at(spec, "/ports") {
        if let Some(number) = port.get("port").cloned() {
            default_nonzero(port, "targetPort", number);
        }
    }
    if is_reachable_from_outside(spec) {
        default(spec, "externalTrafficPolicy", "Cluster");
    }
    if spec["type"] != "ExternalName" {
        default(spec, "internalTrafficPolicy", "Cluster");
    }
    if spec["type"] == "LoadBalancer" {
        default(spec, "allocateLoadBalancerNodePorts", true);
    }
}

pub(super) fn is_reachable_from_outside(service_spec: &Value) -> bool {
    match service_spec["type"].as_str() {
        Some("NodePort" | "LoadBalancer") => true,
        Some("ClusterIP") => service_spec["externalIPs"].is_array(),
        _ => false,
    }
}

fn deployment(object: &mut Value) {
    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    default(spec, "revisionHistoryLimit", 10);
    default(spec, "progressDeadlineSeconds", 600);
    rolling_update(spec, "strategy", "25%".into(), "25%".into());
    pod_spec(spec, "/template/spec");
}

fn daemon_set(object: &mut Value) {
    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    default(spec, "revisionHistoryLimit", 10);
    rolling_update(spec, "updateStrategy", 1.into(), 0.into());
    pod_spec(spec, "/template/spec");
}

fn rolling_update(spec: &mut Value, field: &str, max_unavailable: Value, max_surge: Value) {
    let Some(strategy) = struct_in(spec, field) else {
        return;
    };
    default(strategy, "type", "RollingUpdate");
    if strategy["type"] == "RollingUpdate"
        && let Some(limits) = struct_in(strategy, "rollingUpdate")
    {
        default(limits, "maxUnavailable", max_unavailable);
        default(limits, "maxSurge", max_surge);
    }
}

fn replica_set(object: &mut Value) {
    if let Some(spec) = map_at(object, "/spec") {
        default(spec, "replicas", 1);
        pod_spec(spec, "/template/spec");
    }
}

fn stateful_set(object: &mut Value) {
    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    default(spec, "podManagementPolicy", "OrderedReady");
    default(spec, "revisionHistoryLimit", 10);
    if let Some(policy) = struct_in(spec, "persistentVolumeClaimRetentionPolicy") {
        default(policy, "whenDeleted", "Retain");
        default(policy, "whenScaled", "Retain");
    }

    if let Some(strategy) = struct_in(spec, "updateStrategy") {
        // A strategy that names its type gets no `rollingUpdate`.
        if strategy["type"].is_null() {
            strategy["type"] = "RollingUpdate".into();
            default(strategy, "rollingUpdate", json!({}));
        }
        if strategy["type"] == "RollingUpdate"
            && let Some(limits) = map_at(strategy, "/rollingUpdate")
        {
            default(limits, "partition", 0);
        }
    }
    pod_spec(spec, "/template/spec");
}

fn job(object: &mut Value) {
    if let Some(labels) = object.pointer("/spec/template/metadata/labels").cloned()
        && let Some(metadata) = map_at(object, "/metadata")
    {
        default(metadata, "labels", labels);
    }

    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    if spec["parallelism"].is_null() {
        default(spec, "completions", 1);
        default(spec, "parallelism", 1);
    }
    if spec["backoffLimitPerIndex"].is_null() {
        default(spec, "backoffLimit", 6);
    } else {
        default(spec, "backoffLimit", i32::MAX);
    }
    if spec["podFailurePolicy"].is_null() {
        default(spec, "podReplacementPolicy", "TerminatingOrFailed");
    } else {
        default(spec, "podReplacementPolicy", "Failed");
    }
    default(spec, "completionMode", "NonIndexed");
    default(spec, "manualSelector", false);
    default(spec, "suspend", false);
    pod_spec(spec, "/template/spec");
}

fn cron_job(object: &mut Value) {
    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    default(spec, "concurrencyPolicy", "Allow");
    default(spec, "suspend", false);
    default(spec, "successfulJobsHistoryLimit", 3);
    default(spec, "failedJobsHistoryLimit", 1);
    pod_spec(spec, "/jobTemplate/spec/template/spec");
}

fn pod(object: &mut Value) {
    // The admission plugin ServiceAccount does this one.
    if let Some(spec) = map_at(object, "/spec").filter(|own| own["serviceAccount"].is_null()) {
        default(spec, "serviceAccountName", "default");
    }
    for list in ["/spec/initContainers", "/spec/containers"] {
        for container in items_at(object, list) {
            let limits = container["resources"]["limits"].as_object().cloned();
            for (name, limit) in limits.into_iter().flatten() {
                if let Some(requests) = struct_in(&mut container["resources"], "requests") {
                    default(requests, &name, limit);
                }
            }
        }
    }
    pod_spec(object, "/spec");
    if let Some(spec) = map_at(object, "/spec") {
        default(spec, "enableServiceLinks", true);
    }
}

fn pod_spec(parent: &mut Value, pointer: &str) {
    let Some(spec) = map_at(parent, pointer) else {
        return;
    };
    default(spec, "dnsPolicy", "ClusterFirst");
    default(spec, "restartPolicy", "Always");
    default(spec, "schedulerName", "default-scheduler");
    default(spec, "securityContext", json!({}));
    default(spec, "terminationGracePeriodSeconds", 30);

    // `serviceAccount` is an old name for the same field. The new one wins, and both are stored.
    let account = spec
        .get("serviceAccountName")
        .or(spec.get("serviceAccount"));
    if let Some(account) = account.cloned() {
        spec["serviceAccountName"] = account.clone();
        spec["serviceAccount"] = account;
    }

    for list in ["/initContainers", "/containers"] {
        items_at(spec, list).into_iter().for_each(container);
    }
    items_at(spec, "/volumes").into_iter().for_each(volume);
}

fn container(container: &mut Value) {
    let policy = pull_policy(container["image"].as_str().unwrap_or_default());
    default(container, "imagePullPolicy", policy);
    default(container, "resources", json!({}));
    default(container, "terminationMessagePath", "/dev/termination-log");
    default(container, "terminationMessagePolicy", "File");

    for pointer in ["/livenessProbe", "/readinessProbe", "/startupProbe"] {
        if let Some(probe) = map_at(container, pointer) {
            default_nonzero(probe, "timeoutSeconds", 1);
            default_nonzero(probe, "periodSeconds", 10);
            default_nonzero(probe, "successThreshold", 1);
            default_nonzero(probe, "failureThreshold", 3);
            http_get(probe);
        }
    }
    for pointer in ["/lifecycle/postStart", "/lifecycle/preStop"] {
        if let Some(handler) = map_at(container, pointer) {
            http_get(handler);
        }
    }
}

/// An image with neither a tag nor a digest is `latest`.
fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    // A colon before the last slash belongs to the registry's port.
    let last_part = name.rsplit('/').next().unwrap_or(name);
    let is_latest = match last_part.split_once(':') {
        Some((_, tag)) => tag == "latest",
        None => digest.is_empty() && !name.is_empty(),
    };
    if is_latest { "Always" } else { "IfNotPresent" }
}

fn http_get(handler: &mut Value) {
    if let Some(request) = map_at(handler, "/httpGet") {
        default(request, "path", "/");
        default(request, "scheme", "HTTP");
    }
}

fn volume(volume: &mut Value) {
    let has_source = volume
        .as_object()
        .is_some_and(|fields| fields.keys().any(|name| name != "name"));
    if !has_source {
        default(volume, "emptyDir", json!({}));
    }
    for pointer in ["/configMap", "/downwardAPI", "/projected", "/secret"] {
        if let Some(source) = map_at(volume, pointer) {
            default(source, "defaultMode", FILE_MODE);
        }
    }
}

fn network_policy(object: &mut Value) {
    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    default(spec, "podSelector", json!({}));
    if spec["egress"].is_null() {
        default(spec, "policyTypes", json!(["Ingress"]));
    } else {
        default(spec, "policyTypes", json!(["Ingress", "Egress"]));
    }
}

fn storage_class(object: &mut Value) {
    default(object, "reclaimPolicy", "Delete");
    default(object, "volumeBindingMode", "Immediate");
}

fn definition(object: &mut Value) {
    let Some(spec) = map_at(object, "/spec") else {
        return;
    };
    default(spec, "conversion", json!({"strategy": "None"}));
    if let Some(names) = map_at(spec, "/names")
        && let Some(kind) = names["kind"].as_str().map(String::from)
    {
        default(names, "singular", kind.to_lowercase());
        default(names, "listKind", format!("{kind}List"));
    }
}

fn mutating_webhooks(object: &mut Value) {
    webhooks(object);
    for webhook in items_at(object, "/webhooks") {
        default(webhook, "reinvocationPolicy", "Never");
    }
}

fn webhooks(object: &mut Value) {
    for webhook in items_at(object, "/webhooks") {
        default(webhook, "failurePolicy", "Fail");
        default(webhook, "matchPolicy", "Equivalent");
        default(webhook, "namespaceSelector", json!({}));
        default(webhook, "objectSelector", json!({}));
        default(webhook, "timeoutSeconds", 10);
        if let Some(service) = map_at(webhook, "/clientConfig/service") {
            default(service, "port", 443);
        }
        for rule in items_at(webhook, "/rules") {
            default(rule, "scope", "*");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_image_is_always_pulled() {
        for (image, policy) in [
            ("web", "Always"),
            ("web:latest", "Always"),
            ("registry.example:5000/web", "Always"),
            ("web:latest@sha256:00", "Always"),
            ("registry.example:5000/web:1", "IfNotPresent"),
            ("web@sha256:00", "IfNotPresent"),
        ] {
            assert_eq!(pull_policy(image), policy, "{image}");
        }
    }
}
