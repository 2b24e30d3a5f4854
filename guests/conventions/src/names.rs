//! The API server's rules for names, and the digest that keeps shortened names distinct.

use sha2::{Digest, Sha256};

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
    text.len() <= 253
        && text
            .split('.')
            .all(|part| is_word(part, 253, is_lower, b"-"))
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

/// The first `length` hexadecimal digits of the SHA-256 of `text`.
pub fn digest(text: &str, length: usize) -> String {
    let mut digits = hex::encode(Sha256::digest(text));
    digits.truncate(length);
    digits
}
