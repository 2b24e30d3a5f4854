//! The API server's rules for names.

use crate::Kind;

fn is_word(text: &str, limit: usize, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= limit
        && bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn is_lower(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// An RFC 1123 label, such as a namespace.
pub fn is_dns_label(text: &str) -> bool {
    is_word(text, 63, is_lower, b"-")
}

/// An RFC 1123 subdomain, which most names are.
pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, 253, is_lower, b"-"))
}

/// The value of a label.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63, u8::is_ascii_alphanumeric, b"-_.")
}

/// The key of a label or annotation, or a finalizer.
pub fn is_qualified(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    is_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}

/// What any kind's name must be, since it becomes one segment of a URL or a file path.
pub fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '%'])
}

/// An `apiVersion`: a version, with or without a group.
pub fn is_api_version(text: &str) -> bool {
    let (group, version) = text.split_once('/').unwrap_or(("a", text));
    is_subdomain(group) && is_dns_label(version)
}

/// Says what the name of a new object of `kind` must be, if `name` is not that.
pub fn unmet_rule(kind: &Kind, name: &str) -> Option<&'static str> {
    let (valid, rule) = match (kind.group(), &*kind.name) {
        ("rbac.authorization.k8s.io" | "certificates.k8s.io", _) | ("", "Event") => {
            (is_path_segment(name), "free of `/` and `%`")
        }
        ("", "Service") => (
            is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
            "at most 63 lowercase letters, digits or `-`, starting with a letter",
        ),
        ("", "Namespace") | ("apps", "StatefulSet") => {
            (is_dns_label(name), "at most 63 lowercase letters, digits or `-`")
        }
        ("batch", "Job") => (is_subdomain(name) && name.len() <= 63, "a DNS name of at most 63 characters"),
        ("batch", "CronJob") => {
            (is_subdomain(name) && name.len() <= 52, "a DNS name of at most 52 characters")
        }
        _ => (is_subdomain(name), "a lowercase DNS name of at most 253 characters"),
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
            ("v1", "ConfigMap", "a.b".into(), true),
            ("v1", "ConfigMap", "a.-b".into(), false),
            ("rbac.authorization.k8s.io/v1", "Role", "system:A".into(), true),
        ] {
            assert_eq!(unmet_rule(&Kind::new(api_version, kind), &name).is_none(), valid, "{kind} {name}");
        }
    }
}
