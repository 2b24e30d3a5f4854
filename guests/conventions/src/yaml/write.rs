//! Writes JSON values as block YAML.

use serde_json::Value;

use super::scalar;

/// A longer key must be written in YAML's explicit form.
const MAX_PLAIN_KEY: usize = 1000;

/// `value` as a YAML document that ends in a newline.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    block(value, 0, &mut out);
    out
}

fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

/// Writes `value` from where `out` ends. Its further lines start at `indent`.
fn block(value: &Value, indent: usize, out: &mut String) {
    let pad = |out: &mut String, width: usize| out.extend(std::iter::repeat_n(' ', width));
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (name, value)) in map.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                match text(name) {
                    name if name.len() > MAX_PLAIN_KEY => {
                        out.push_str(&format!("? {name}\n{:indent$}:", ""))
                    }
                    name => out.push_str(&format!("{name}:")),
                }
                let inner = if value.is_array() { indent } else { indent + 2 };
                out.push(if is_block(value) { '\n' } else { ' ' });
                pad(out, if is_block(value) { inner } else { 0 });
                block(value, inner, out);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                block(item, indent + 2, out);
            }
        }
        Value::String(string) => out.push_str(&format!("{}\n", text(string))),
        other => out.push_str(&format!("{other}\n")),
    }
}

/// Text is plain only where no YAML reader could take it for something else. That rules out a
/// leading digit, since some readers know dates and base 60.
fn text(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "/_".contains(c))
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " -_./:=@+()".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && scalar::resolve(text).is_none();
    if plain {
        return text.into();
    }
    // JSON's escapes are YAML's too. YAML needs more characters escaped, and so does a terminal.
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}'
        | '\u{61c}'
        | '\u{200e}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{feff}'
        | '\u{fffe}'
        | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        other => other.into(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}
