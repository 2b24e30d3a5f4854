//! Names and label values that are valid and distinct, however long or odd their parts are.
//!
//! A valid one is kept as it is. Any other is cut and cleaned, and ends in a digest of what was
//! asked for. Clusters hold objects under these names, so the method never changes.

use sha2::{Digest, Sha256};

use crate::Kind;

const DIGEST_LENGTH: usize = 10;

/// The first `length` hexadecimal digits of the SHA-256 of `text`.
pub fn digest(text: &str, length: usize) -> String {
    let digits = Sha256::digest(text)
        .into_iter()
        .flat_map(|byte| [byte >> 4, byte & 15]);
    digits
        .take(length)
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// `wanted`, as the name of an object of `kind`.
pub fn object(kind: &Kind, wanted: &str) -> String {
    let (limit, dots) = match (kind.group(), kind.kind.as_str()) {
        ("rbac.authorization.k8s.io", _) if wanted.len() <= 253 && !wanted.contains(['/', '%']) => {
            return wanted.into();
        }
        // A Service's name must start with a letter.
        ("", "Service") if !wanted.starts_with(|c: char| c.is_ascii_lowercase()) => {
            return mend(&format!("x-{wanted}"), 63);
        }
        ("", "Service" | "Namespace") => (63, false),
        ("batch", "Job") => (63, true),
        // Their controllers add 11 characters, in a Job's name and in a label.
        ("batch", "CronJob") => (52, true),
        ("apps", "StatefulSet") => (52, false),
        _ => (253, true),
    };
    let is_word = |part: &str| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-");
    let valid = wanted.len() <= limit
        && if dots {
            wanted.split('.').all(is_word)
        } else {
            is_word(wanted)
        };
    if valid {
        wanted.into()
    } else {
        mend(wanted, limit)
    }
}

/// Whether a namespace can be called `name`.
pub(crate) fn is_namespace(name: &str) -> bool {
    object(&Kind::new("v1", "Namespace"), name) == name
}

/// `wanted`, as the value of a label.
pub fn label(wanted: &str) -> String {
    let valid = wanted.is_empty()
        || (wanted.len() <= 63 && is_word(wanted, |c| c.is_ascii_alphanumeric(), "-_."));
    if valid {
        wanted.into()
    } else {
        mend(wanted, 63)
    }
}

/// A name of at most `limit` characters that reads like `stem` and is distinct for each `identity`.
pub fn unique(stem: &str, identity: &str, limit: usize) -> String {
    let clean = stem.chars().map(|c| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            '-'
        }
    });
    let clean: String = clean
        .take(limit.saturating_sub(DIGEST_LENGTH + 1))
        .collect();
    format!(
        "{}-{}",
        clean.trim_matches('-'),
        digest(identity, DIGEST_LENGTH)
    )
    .trim_start_matches('-')
    .into()
}

fn mend(wanted: &str, limit: usize) -> String {
    unique(wanted, wanted, limit)
}

fn is_word(text: &str, edge: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || inner.contains(c))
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
