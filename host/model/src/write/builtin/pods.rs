//! A Pod's spec, in a Pod or in a template.

use serde_json::Value;

use super::{Check, Field};
use crate::{names, quantity};

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];
const PROTOCOLS: [&str; 3] = ["TCP", "UDP", "SCTP"];
/// The fields of a Pod's spec that an update may change, beside the images.
const MUTABLE: [&str; 4] = [
    "activeDeadlineSeconds",
    "schedulingGates",
    "terminationGracePeriodSeconds",
    "tolerations",
];
/// What an environment variable's `fieldRef` may name, beside one label or annotation.
const DOWNWARD_FIELDS: [&str; 10] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.host",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

/// `claims` are the names of the volumes that a StatefulSet adds.
pub(super) fn spec(check: &mut Check<'_>, spec: &Field<'_>, claims: &[&str]) {
    check.required(&spec.get("containers"));
    check.one_of(
        &spec.get("restartPolicy"),
        &["Always", "OnFailure", "Never"],
    );
    let policies = ["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"];
    check.one_of(&spec.get("dnsPolicy"), &policies);
    if spec.value["dnsPolicy"] == "None" {
        check.required(&spec.get("dnsConfig").get("nameservers"));
    }
    let account = spec.get("serviceAccountName");
    let is_name = !account.is_set() || names::is_subdomain(account.text());
    check.that(is_name, &account, "must be a lower-case DNS name");

    let volumes = spec.get("volumes").items();
    let mut volume_names = claims.to_vec();
    check.unique(&volumes, "name");
    for volume in &volumes {
        self::volume(check, volume);
        volume_names.push(volume.get("name").text());
    }

    let mut containers = spec.get("containers").items();
    containers.extend(spec.get("initContainers").items());
    check.unique(&containers, "name");
    for own in &containers {
        container(check, own, &volume_names);
    }
    for own in spec.get("initContainers").items() {
        init_container(check, &own);
    }
    scheduling(check, spec);
}

fn init_container(check: &mut Check<'_>, container: &Field<'_>) {
    let is_sidecar = container.value["restartPolicy"] == "Always";
    if is_sidecar {
        return;
    }
    let place = "without restartPolicy: Always";
    check.forbidden(&container.get("lifecycle"), place);
    for name in PROBES {
        check.forbidden(&container.get(name), place);
    }
}

fn scheduling(check: &mut Check<'_>, spec: &Field<'_>) {
    check.labels(&spec.get("nodeSelector"));
    for constraint in spec.get("topologySpreadConstraints").items() {
        for name in ["maxSkew", "topologyKey", "whenUnsatisfiable"] {
            check.required(&constraint.get(name));
        }
        check.at_least(&constraint.get("maxSkew"), 1);
        check.one_of(
            &constraint.get("whenUnsatisfiable"),
            &["DoNotSchedule", "ScheduleAnyway"],
        );
    }
    for toleration in spec.get("tolerations").items() {
        let effects = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
        check.one_of(&toleration.get("effect"), &effects);
        check.one_of(&toleration.get("operator"), &["Equal", "Exists"]);
        if toleration.value["operator"] == "Exists" {
            check.forbidden(&toleration.get("value"), "with the operator Exists");
        }
    }
}

fn volume(check: &mut Check<'_>, volume: &Field<'_>) {
    check.required(&volume.get("name"));
    check.dns_label(&volume.get("name"));
    check.that(
        volume.keys().count() <= 2,
        volume,
        "may have only one source",
    );
    for (source, name) in [
        ("configMap", "name"),
        ("persistentVolumeClaim", "claimName"),
        ("secret", "secretName"),
    ] {
        if volume.get(source).is_set() {
            check.required(&volume.get(source).get(name));
        }
    }
    for source in ["configMap", "downwardAPI", "projected", "secret"] {
        let mode = volume.get(source).get("defaultMode");
        let is_mode = mode
            .value
            .as_i64()
            .is_none_or(|bits| (0..=0o777).contains(&bits));
        check.that(
            is_mode,
            &mode,
            "must be between 0 and 511, which is 0777 in octal",
        );
    }
}

fn container(check: &mut Check<'_>, container: &Field<'_>, volumes: &[&str]) {
    check.required(&container.get("name"));
    check.dns_label(&container.get("name"));
    check.required(&container.get("image"));
    check.one_of(
        &container.get("imagePullPolicy"),
        &["Always", "IfNotPresent", "Never"],
    );

    let ports = container.get("ports").items();
    check.unique(&ports, "name");
    for port in &ports {
        check.required(&port.get("containerPort"));
        check.port(&port.get("containerPort"));
        check.port(&port.get("name"));
        protocol(check, port);
    }

    for variable in container.get("env").items() {
        check.required(&variable.get("name"));
        let has_both = variable.get("value").is_set() && variable.get("valueFrom").is_set();
        check.that(
            !has_both,
            &variable,
            "may not have both value and valueFrom",
        );
        let path = variable.get("valueFrom").get("fieldRef").get("fieldPath");
        if !path.text().ends_with(']') {
            check.one_of(&path, &DOWNWARD_FIELDS);
        }
    }
    for source in container.get("envFrom").items() {
        check.exactly_one(&source, &["configMapRef", "secretRef"]);
    }

    let mounts = container.get("volumeMounts").items();
    check.unique(&mounts, "mountPath");
    for mount in &mounts {
        check.required(&mount.get("mountPath"));
        let name = mount.get("name");
        check.that(volumes.contains(&name.text()), &name, "must name a volume");
        let sub_path = mount.get("subPath");
        let is_absolute = sub_path.text().starts_with('/');
        let goes_up = sub_path.text().split('/').any(|step| step == "..");
        check.that(
            !is_absolute && !goes_up,
            &sub_path,
            "must be a relative path with no `..`",
        );
    }

    for name in PROBES {
        let probe = container.get(name);
        if probe.is_set() {
            check.exactly_one(&probe, &["exec", "grpc", "httpGet", "tcpSocket"]);
            check.one_of(&probe.get("httpGet").get("scheme"), &["HTTP", "HTTPS"]);
            let threshold = probe.get("successThreshold");
            let is_one = threshold.value.as_i64().is_none_or(|count| count == 1);
            check.that(is_one || name == "readinessProbe", &threshold, "must be 1");
            for handler in ["httpGet", "tcpSocket"].map(|own| probe.get(own)) {
                if handler.is_set() {
                    check.required(&handler.get("port"));
                    check.port(&handler.get("port"));
                }
            }
        }
    }

    let security = container.get("securityContext");
    let is_at_odds =
        security.value["privileged"] == true && security.value["allowPrivilegeEscalation"] == false;
    check.that(
        !is_at_odds,
        &security,
        "cannot be privileged without allowPrivilegeEscalation",
    );
    resources(check, &container.get("resources"));
}

fn resources(check: &mut Check<'_>, resources: &Field<'_>) {
    let amount = |field: &Field<'_>| quantity::amount(field.text());
    let requests = resources.get("requests");
    for list in [&requests, &resources.get("limits")] {
        for name in list.keys() {
            let is_standard = ["cpu", "memory", "ephemeral-storage"].contains(&name.as_str());
            let is_known = is_standard || name.starts_with("hugepages-") || name.contains('/');
            check.that(
                is_known,
                &list.get(name),
                "is no standard resource, and has no domain",
            );
        }
    }
    for name in requests.keys() {
        let request = requests.get(name);
        let limit = amount(&resources.get("limits").get(name));
        let exceeds = amount(&request)
            .zip(limit)
            .is_some_and(|(own, limit)| own.nanos > limit.nanos);
        check.that(!exceeds, &request, "may not be more than its limit");
        let is_extended = name.contains('/') && !name.contains("kubernetes.io/");
        if is_extended {
            check.required(&resources.get("limits").get(name));
        }
    }
}

pub(super) fn protocol(check: &mut Check<'_>, port: &Field<'_>) {
    check.one_of(&port.get("protocol"), &PROTOCOLS);
}

/// What an update changes of a Pod's spec, and may not.
pub(super) fn fault_of_update(old: &Value, new: &Value) -> Option<String> {
    // A Pod that is held back from scheduling may still be told where to go.
    let is_gated = old["schedulingGates"].is_array();
    let fixed = |spec: &Value| {
        let mut spec = spec.as_object().cloned().unwrap_or_default();
        spec.retain(|name, _| !MUTABLE.contains(&name.as_str()));
        spec.retain(|name, _| !is_gated || (name != "affinity" && name != "nodeSelector"));
        for list in ["containers", "initContainers"] {
            let containers = spec.get_mut(list).and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten() {
                super::super::remove(container, "image");
            }
        }
        spec
    };
    let (was, now) = (fixed(old), fixed(new));
    let mut names = was.keys().chain(now.keys());
    if let Some(name) = names.find(|name| was.get(*name) != now.get(*name)) {
        return Some(format!(
            "spec.{name} of a Pod is immutable, apart from the images"
        ));
    }

    let kept = new["tolerations"].as_array().cloned().unwrap_or_default();
    let is_kept = |own: &Value| {
        let fields = ["key", "operator", "value", "effect"];
        kept.iter()
            .any(|other| fields.iter().all(|name| own[name] == other[name]))
    };
    let mut earlier = old["tolerations"].as_array().into_iter().flatten();
    (!earlier.all(is_kept)).then(|| "spec.tolerations of a Pod can only be added to".into())
}
