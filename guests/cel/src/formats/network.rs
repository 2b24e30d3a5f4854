//! Addresses and host names.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::LazyLock;

use regex_automata::meta::Regex;

/// The server counts any letter or symbol of Unicode as a letter of a host name.
static LETTERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\p{L}*$").expect("it is valid"));
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-0-9\p{L}\p{S}]+$").expect("it is valid"));

pub fn is_hostname(text: &str) -> bool {
    let is_label =
        |label: &str| label.len() <= 63 && LABEL.is_match(label) && !label.starts_with('-');
    if text.len() > 255 || !text.split('.').all(is_label) {
        return false;
    }
    match text.rsplit_once('.') {
        // A name of one label may have a dash only as its second character.
        None => !text.chars().skip(2).any(|c| c == '-'),
        Some((_, last)) => {
            !text.contains("-.") && last.chars().count() >= 2 && LETTERS.is_match(last)
        }
    }
}

/// Reads an address in which numbers may have leading zeros, as Kubernetes has always allowed.
fn parse_sloppy(text: &str) -> Option<IpAddr> {
    let mut plain = String::new();
    for piece in text.split_inclusive(['.', ':']) {
        let trimmed = piece.trim_start_matches('0');
        if piece.starts_with('0') && !trimmed.starts_with(|c: char| c.is_ascii_hexdigit()) {
            plain.push('0');
        }
        plain.push_str(trimmed);
    }
    plain.parse().ok()
}

pub fn is_ipv4(text: &str) -> bool {
    text.contains('.') && parse_sloppy(text).is_some()
}

pub fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok()
}

pub fn is_cidr(text: &str) -> bool {
    let Some((address, prefix)) = text.split_once('/') else {
        return false;
    };
    let longest = match parse_sloppy(address) {
        Some(IpAddr::V4(_)) => 32,
        Some(IpAddr::V6(_)) => 128,
        None => return false,
    };
    !prefix.starts_with('+') && prefix.parse::<u8>().is_ok_and(|length| length <= longest)
}

/// 6, 8 or 20 bytes: singly between colons or dashes, or in pairs between dots.
pub fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)]
        .into_iter()
        .any(|(separator, width)| {
            let bytes = text.split(separator).count() * width / 2;
            let is_group = |group: &str| group.len() == width && super::is_hex(group);
            matches!(bytes, 6 | 8 | 20) && text.split(separator).all(is_group)
        })
}
