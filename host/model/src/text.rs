//! Small helpers for messages.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// `; did you mean ...?` with the candidate nearest to `typed`, or nothing if there is none.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let distance =
        |name: &&str| strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    candidates
        .into_iter()
        .min_by_key(distance)
        .map(|name| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}

/// Whether one name could be a slip of the hand for the other.
pub fn is_near(a: &str, b: &str) -> bool {
    let slips = strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase());
    slips <= 1 + a.len().min(b.len()) / 10
}

/// Whether a terminal would obey `c`, or reorder the text around it.
pub fn is_unprintable(c: char) -> bool {
    let is_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    c.is_control() || is_mark || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with control and direction characters escaped, so that it stays text on one terminal line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            out.extend(c.escape_default())
        } else {
            out.push(c)
        }
    }
    Cow::Owned(out)
}

/// `text`, cut to at most `limit` bytes with an ellipsis.
pub fn shorten(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub('…'.len_utf8())));
        text.push('…');
    }
    text
}

/// `1 object`, `2 objects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The SHA-256 of `bytes` in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(
            printable("a\x1b[2J\nb\u{9b}\u{202e}é"),
            r"a\u{1b}[2J\nb\u{9b}\u{202e}é"
        );
    }

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("éééé".into(), 6), "é…");
        assert_eq!(shorten("abc".into(), 3), "abc");
    }
}
