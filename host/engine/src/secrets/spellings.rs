//! The ways in which a module or a server writes a value into a text.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jsonptr::Token;
use serde_json::Value;

use super::index::SHORTEST;

/// A longer value, such as a certificate, is not looked for in URLs and JSON pointers.
const LONGEST_IN_PATH: usize = 512;
/// What goes between the quotes, for each language's way to quote.
const QUOTINGS: [fn(&str) -> String; 5] = [json, rust, go_json, python, python_json];

/// `value` as it is, in base64, and escaped. Some spellings may come twice.
pub(super) fn of(value: &str) -> Vec<String> {
    if value.len() < SHORTEST {
        return Vec::new();
    }
    let mut spellings = vec![value.to_owned(), BASE64_STANDARD.encode(value)];
    if value.contains('\n') {
        spellings.push(json(value));
    } else if value.len() <= LONGEST_IN_PATH {
        spellings.push(in_url(value));
        spellings.push(Token::new(value).encoded().to_owned());
    }

    // Output is logged line by line, so each line of a value counts too.
    let lines = value.lines().map(str::trim);
    for line in lines.filter(|line| line.len() >= SHORTEST) {
        spellings.push(line.to_owned());
        if line.bytes().any(may_be_escaped) {
            for quoting in QUOTINGS {
                // A message that quotes a value is often quoted in its turn.
                let quoted = quoting(line);
                spellings.push(json(&quoted));
                spellings.push(quoted);
            }
        }
    }
    spellings
}

fn may_be_escaped(byte: u8) -> bool {
    !matches!(byte, b' '..=b'~') || matches!(byte, b'"' | b'\'' | b'\\' | b'<' | b'>' | b'&')
}

fn unquoted(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].to_owned()
}

fn json(text: &str) -> String {
    unquoted(&Value::from(text).to_string())
}

fn rust(text: &str) -> String {
    unquoted(&format!("{text:?}"))
}

fn go_json(text: &str) -> String {
    json_escaping(text, |c| matches!(c, '<' | '>' | '&'))
}

fn python_json(text: &str) -> String {
    json_escaping(text, |c| !c.is_ascii())
}

fn python(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\'', "\\'")
}

/// As JSON, with `\u` also for the characters that are `picked`.
fn json_escaping(text: &str, picked: fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for c in json(text).chars() {
        if !picked(c) {
            escaped.push(c);
            continue;
        }
        for unit in c.encode_utf16(&mut [0; 2]) {
            let _ = write!(escaped, "\\u{unit:04x}");
        }
    }
    escaped
}

fn in_url(text: &str) -> String {
    let form = String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
    form.replace('+', "%20")
}
