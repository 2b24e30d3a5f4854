//! The common kinds that run no Pods.

use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use trimtab_cel::formats;

use super::{Check, Field, pods};
use crate::{names, quantity};

const MAX_DATA_BYTES: usize = 1 << 20;

pub(super) fn metadata(check: &mut Check<'_>, metadata: &Field<'_>) {
    let annotations = metadata.get("annotations");
    for name in annotations.keys() {
        let is_valid = names::is_qualified(&name.to_lowercase());
        check.that(
            is_valid,
            &annotations.get(name),
            "has a key that is no qualified name",
        );
    }
}

pub(super) fn config_map(check: &mut Check<'_>, object: &Field<'_>) {
    let (text, binary) = (object.get("data"), object.get("binaryData"));
    let text_bytes: usize = text.keys().map(|key| text.get(key).text().len()).sum();
    data_keys(check, &text);
    let bytes = text_bytes + binary_data(check, &binary);
    check.that(
        bytes <= MAX_DATA_BYTES,
        &text,
        "may not have more than 1 MiB",
    );
    let is_apart = binary.keys().all(|key| text.value.get(key).is_none());
    check.that(is_apart, &binary, "may not have a key of data");
}

pub(super) fn secret(check: &mut Check<'_>, object: &Field<'_>) {
    let data = object.get("data");
    let bytes = binary_data(check, &data);
    check.that(
        bytes <= MAX_DATA_BYTES,
        &data,
        "may not have more than 1 MiB",
    );
    let needed: &[&str] = match object.get("type").text() {
        "kubernetes.io/tls" => &["tls.crt", "tls.key"],
        "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
        "kubernetes.io/dockercfg" => &[".dockercfg"],
        "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
        _ => &[],
    };
    for key in needed.iter().map(|key| data.get(key)) {
        check.that(
            !key.value.is_null(),
            &key,
            "is required by the Secret's type",
        );
    }
}

/// Gives the number of bytes.
fn binary_data(check: &mut Check<'_>, data: &Field<'_>) -> usize {
    data_keys(check, data);
    let size = |key: &String| {
        let value = data.get(key);
        let decoded = BASE64_STANDARD.decode(value.text().replace(['\r', '\n'], ""));
        check.that(decoded.is_ok(), &value, "must be base64");
        decoded.map_or(0, |bytes| bytes.len())
    };
    data.keys().map(size).sum()
}

fn data_keys(check: &mut Check<'_>, data: &Field<'_>) {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    for key in data.keys() {
        let is_path = key == "." || key.starts_with("..");
        let is_valid = (1..=253).contains(&key.len()) && key.chars().all(is_allowed) && !is_path;
        check.that(
            is_valid,
            &data.get(key),
            "must have a key of letters, digits or `-_.`",
        );
    }
}

pub(super) fn service(check: &mut Check<'_>, spec: &Field<'_>) {
    let kind = spec.get("type");
    check.one_of(
        &kind,
        &["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"],
    );
    if kind.text() == "ExternalName" {
        check.required(&spec.get("externalName"));
    } else if spec.get("clusterIP").text() != "None" {
        check.required(&spec.get("ports"));
    }
    let address = spec.get("clusterIP");
    let is_external = ["NodePort", "LoadBalancer"].contains(&kind.text());
    let is_headless = address.text() == "None";
    check.that(
        !is_headless || !is_external,
        &address,
        "may be None only for the type ClusterIP",
    );
    check.labels(&spec.get("selector"));

    let ports = spec.get("ports").items();
    check.unique(&ports, "name");
    for port in &ports {
        if ports.len() > 1 {
            check.required(&port.get("name"));
        }
        check.dns_label(&port.get("name"));
        check.required(&port.get("port"));
        check.port(&port.get("port"));
        check.port(&port.get("targetPort"));
        pods::protocol(check, port);
        let is_inside = kind.text() == "ClusterIP" && port.get("nodePort").is_set();
        check.that(
            !is_inside,
            &port.get("nodePort"),
            "may not be set for the type ClusterIP",
        );
    }
}

pub(super) fn claim(check: &mut Check<'_>, spec: &Field<'_>) {
    check.required(&spec.get("accessModes"));
    for mode in spec.get("accessModes").items() {
        check.one_of(
            &mode,
            &[
                "ReadOnlyMany",
                "ReadWriteMany",
                "ReadWriteOnce",
                "ReadWriteOncePod",
            ],
        );
    }
    let size = spec.get("resources").get("requests").get("storage");
    check.required(&size);
    let is_positive = quantity::amount(size.text()).is_none_or(|own| own.nanos > 0);
    check.that(is_positive, &size, "must be more than 0");
}

pub(super) fn disruption_budget(check: &mut Check<'_>, spec: &Field<'_>) {
    let has_both = spec.get("minAvailable").is_set() && spec.get("maxUnavailable").is_set();
    check.that(
        !has_both,
        spec,
        "may not have both minAvailable and maxUnavailable",
    );
    for limit in ["minAvailable", "maxUnavailable"].map(|name| spec.get(name)) {
        let percent = limit
            .text()
            .strip_suffix('%')
            .and_then(|own| own.parse::<u8>().ok());
        let is_share = percent.is_some_and(|percent| percent <= 100);
        check.that(
            !limit.value.is_string() || is_share,
            &limit,
            "must be a number, or a percentage up to 100%",
        );
        check.at_least(&limit, 0);
    }
}

pub(super) fn autoscaler(check: &mut Check<'_>, spec: &Field<'_>) {
    check.required(&spec.get("scaleTargetRef").get("kind"));
    check.required(&spec.get("scaleTargetRef").get("name"));
    check.at_least(&spec.get("minReplicas"), 1);
    check.required(&spec.get("maxReplicas"));
    let least = spec.value["minReplicas"].as_i64().unwrap_or(1);
    check.at_least(&spec.get("maxReplicas"), least);
    for metric in spec.get("metrics").items() {
        let sources = [
            "containerResource",
            "external",
            "object",
            "pods",
            "resource",
        ];
        check.exactly_one(&metric, &sources);
    }
}

pub(super) fn ingress(check: &mut Check<'_>, spec: &Field<'_>) {
    let routes = spec.get("rules").is_set() || spec.get("defaultBackend").is_set();
    check.that(routes, spec, "must have rules or a defaultBackend");
    if spec.get("defaultBackend").is_set() {
        backend(check, &spec.get("defaultBackend"));
    }
    for rule in spec.get("rules").items() {
        let host = rule.get("host");
        let name = host.text().strip_prefix("*.").unwrap_or(host.text());
        let is_name = names::is_subdomain(name) && name.parse::<Ipv4Addr>().is_err();
        check.that(
            !host.is_set() || is_name,
            &host,
            "must be a lower-case DNS name",
        );
        for path in rule.get("http").get("paths").items() {
            let kind = path.get("pathType");
            check.required(&kind);
            check.one_of(&kind, &["Exact", "Prefix", "ImplementationSpecific"]);
            let is_absolute = path.get("path").text().starts_with('/');
            let is_literal = ["Exact", "Prefix"].contains(&kind.text());
            check.that(
                is_absolute || !is_literal,
                &path.get("path"),
                "must start with `/`",
            );
            backend(check, &path.get("backend"));
        }
    }
}

fn backend(check: &mut Check<'_>, backend: &Field<'_>) {
    check.exactly_one(backend, &["resource", "service"]);
    let service = backend.get("service");
    if service.is_set() {
        check.exactly_one(&service.get("port"), &["name", "number"]);
    }
}

pub(super) fn network_policy(check: &mut Check<'_>, spec: &Field<'_>) {
    for kind in spec.get("policyTypes").items() {
        check.one_of(&kind, &["Ingress", "Egress"]);
    }
    for (rules, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.get(rules).items() {
            for port in rule.get("ports").items() {
                check.port(&port.get("port"));
                pods::protocol(check, &port);
            }
            for peer in rule.get(peers).items() {
                let cidr = peer.get("ipBlock").get("cidr");
                let is_valid =
                    !cidr.is_set() || formats::is_valid("cidr", cidr.text()) == Some(true);
                check.that(is_valid, &cidr, "must be a CIDR, such as 192.0.2.0/24");
            }
        }
    }
}

pub(super) fn role(check: &mut Check<'_>, object: &Field<'_>) {
    for rule in object.get("rules").items() {
        check.required(&rule.get("verbs"));
        if !rule.get("nonResourceURLs").is_set() {
            check.required(&rule.get("apiGroups"));
            check.required(&rule.get("resources"));
        }
    }
}

pub(super) fn binding(check: &mut Check<'_>, object: &Field<'_>) {
    let is_cluster_wide = object.value["kind"] == "ClusterRoleBinding";
    let roles: &[&str] = match is_cluster_wide {
        true => &["ClusterRole"],
        false => &["Role", "ClusterRole"],
    };
    let role = object.get("roleRef");
    check.required(&role.get("kind"));
    check.one_of(&role.get("kind"), roles);
    check.required(&role.get("name"));
    check.one_of(&role.get("apiGroup"), &["rbac.authorization.k8s.io"]);

    for subject in object.get("subjects").items() {
        check.required(&subject.get("name"));
        check.required(&subject.get("kind"));
        check.one_of(&subject.get("kind"), &["ServiceAccount", "User", "Group"]);
        if subject.value["kind"] != "ServiceAccount" {
            check.one_of(&subject.get("apiGroup"), &["rbac.authorization.k8s.io"]);
            continue;
        }
        check.forbidden(&subject.get("apiGroup"), "for a ServiceAccount");
        if is_cluster_wide {
            check.required(&subject.get("namespace"));
        }
    }
}
