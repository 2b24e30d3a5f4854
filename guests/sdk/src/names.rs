//! Names and label values that are valid and distinct, however long or odd their parts are.
//!
//! A valid one is kept as it is. Any other is cut and cleaned, and ends in a digest of what was
//! asked for. Clusters hold objects under these names, so the method never changes.

pub use trimtab_conventions::names::digest;
use trimtab_conventions::names::{is_dns_label, is_label_value, is_subdomain};

use crate::Kind;

const DIGEST_LENGTH: usize = 10;

/// `wanted`, as the name of an object of `kind`.
pub fn object(kind: &Kind, wanted: &str) -> String {
    let (limit, is_well_formed) = match (kind.group(), kind.kind.as_str()) {
        ("rbac.authorization.k8s.io", _) if wanted.len() <= 253 && !wanted.contains(['/', '%']) => {
            return wanted.into();
        }
        // A Service's name must start with a letter.
        ("", "Service") if !wanted.starts_with(|c: char| c.is_ascii_lowercase()) => {
            return mend(&format!("x-{wanted}"), 63);
        }
        ("", "Service" | "Namespace") => (63, is_dns_label(wanted)),
        ("batch", "Job") => (63, is_subdomain(wanted)),
        // Their controllers add 11 characters, in a Job's name and in a label.
        ("batch", "CronJob") => (52, is_subdomain(wanted)),
        ("apps", "StatefulSet") => (52, is_dns_label(wanted)),
        _ => (253, is_subdomain(wanted)),
    };
    if is_well_formed && wanted.len() <= limit {
        wanted.into()
    } else {
        mend(wanted, limit)
    }
}

/// Whether a namespace can be called `name`.
pub(crate) fn is_namespace(name: &str) -> bool {
    is_dns_label(name)
}

/// `wanted`, as the value of a label.
pub fn label(wanted: &str) -> String {
    if is_label_value(wanted) {
        wanted.into()
    } else {
        mend(wanted, 63)
    }
}

/// A name of at most `limit` characters that reads like `stem` and is distinct for each `identity`.
pub fn unique(stem: &str, identity: &str, limit: usize) -> String {
    let room = limit.saturating_sub(DIGEST_LENGTH + 1);
    let mut clean = String::new();
    for c in stem.chars().take(room) {
        if c.is_ascii_alphanumeric() {
            clean.push(c.to_ascii_lowercase());
        } else {
            clean.push('-');
        }
    }
    let clean = clean.trim_matches('-');
    let suffix = digest(identity, DIGEST_LENGTH);
    if clean.is_empty() {
        suffix
    } else {
        format!("{clean}-{suffix}")
    }
}

fn mend(wanted: &str, limit: usize) -> String {
    unique(wanted, wanted, limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_valid_name_is_kept_and_any_other_is_mended_the_same_way_for_ever() {
        let (service, set) = (
            Kind::new("v1", "Service"),
            Kind::new("apps/v1", "DaemonSet"),
        );
        assert_eq!(object(&set, "router-a.b"), "router-a.b");
        assert_eq!(object(&service, "router-a-b"), "router-a-b");
        assert_eq!(object(&service, "a.b"), "a-b-2e7336dc8e");
        assert!(object(&service, "1").starts_with("x-1-"));
        assert_eq!(label("é").len(), DIGEST_LENGTH);
    }

    #[test]
    fn long_names_that_differ_at_the_end_stay_distinct() {
        let [a, b] = ["a", "b"].map(|end| {
            object(
                &Kind::new("batch/v1", "Job"),
                &format!("{}{end}", "x".repeat(300)),
            )
        });
        assert_eq!((a.len(), b.len()), (63, 63));
        assert_ne!(a, b);
    }
}
