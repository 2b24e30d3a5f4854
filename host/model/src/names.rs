//! The API server's rules for names, and which of them each kind follows.

pub use trimtab_conventions::names::*;

use crate::Kind;

/// Says what the name of a new object of `kind` must be, if `name` is not that.
pub fn unmet_rule(kind: &Kind, name: &str) -> Option<&'static str> {
    let (valid, rule) = match (kind.group(), &*kind.name) {
        ("rbac.authorization.k8s.io" | "certificates.k8s.io", _)
        | ("", "Event")
        | ("policy", "PodDisruptionBudget") => (is_path_segment(name), "free of `/` and `%`"),
        ("", "Service") => (
            is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
            "at most 63 lowercase letters, digits or `-`, starting with a letter",
        ),
        ("", "Namespace") | ("apps", "StatefulSet") => (
            is_dns_label(name),
            "at most 63 lowercase letters, digits or `-`",
        ),
        ("batch", "Job") => (
            is_subdomain(name) && name.len() <= 63,
            "a DNS name of at most 63 characters",
        ),
        ("batch", "CronJob") => (
            is_subdomain(name) && name.len() <= 52,
            "a DNS name of at most 52 characters",
        ),
        _ => (
            is_subdomain(name),
            "a lowercase DNS name of at most 253 characters",
        ),
    };
    (!valid).then_some(rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_has_its_rule() {
        for (api_version, kind, name, valid) in [
            ("batch/v1", "Job", "a".repeat(63), true),
            ("batch/v1", "Job", "a".repeat(64), false),
            ("v1", "Service", "a.b".into(), false),
            ("v1", "Service", "1a".into(), false),
            ("policy/v1", "PodDisruptionBudget", "a:b".into(), true),
            ("v1", "ConfigMap", "a.b".into(), true),
            ("v1", "ConfigMap", "a.-b".into(), false),
            (
                "rbac.authorization.k8s.io/v1",
                "Role",
                "system:A".into(),
                true,
            ),
        ] {
            assert_eq!(
                unmet_rule(&Kind::new(api_version, kind), &name).is_none(),
                valid,
                "{kind} {name}"
            );
        }
    }
}
