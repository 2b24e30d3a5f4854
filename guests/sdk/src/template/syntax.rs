//! Splits a string of a template into text and `${…}` references, and applies a reference's filters.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{Error, Result};

pub(super) enum Piece<'a> {
    Text(&'a str),
    Reference(Reference<'a>),
}

/// `${path | filter | …}`.
pub(super) struct Reference<'a> {
    pub path: &'a str,
    filters: Vec<Filter>,
}

enum Filter {
    Default(Value),
    Text,
    Json,
    Base64,
}

pub(super) fn pieces(text: &str) -> Result<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        if !before.is_empty() {
            pieces.push(Piece::Text(before));
        }
        if before.ends_with('$') {
            pieces.push(Piece::Text("{"));
            rest = after;
            continue;
        }

        let Some((parts, after)) = split_reference(after) else {
            return Err(Error::new(format!("`${{` is not closed in `{text}`")));
        };
        pieces.push(Piece::Reference(Reference::parse(&parts)?));
        rest = after;
    }
    if !rest.is_empty() {
        pieces.push(Piece::Text(rest));
    }
    Ok(pieces)
}

/// The parts between the bars of a reference, and what follows its closing brace. A default is JSON, and
/// may hold bars and braces of its own.
fn split_reference(text: &str) -> Option<(Vec<&str>, &str)> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut in_quotes = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'"' => in_quotes = !in_quotes,
            b'\\' if in_quotes => {
                bytes.next();
            }
            _ if in_quotes => {}
            b'{' => depth += 1,
            b'}' if depth > 0 => depth -= 1,
            b'|' => {
                parts.push(&text[start..index]);
                start = index + 1;
            }
            b'}' => {
                parts.push(&text[start..index]);
                return Some((parts, &text[index + 1..]));
            }
            _ => {}
        }
    }
    None
}

/// A value as part of a string: text as it is, and anything else as JSON.
pub(super) fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

impl<'a> Reference<'a> {
    fn parse(parts: &[&'a str]) -> Result<Self> {
        let filters = parts[1..].iter().map(|part| Filter::parse(part.trim()));
        Ok(Self {
            path: parts[0].trim(),
            filters: filters.collect::<Result<_>>()?,
        })
    }

    /// What the reference gives for the value at its path. None is a missing value.
    pub fn apply(&self, mut value: Option<Value>) -> Option<Value> {
        for filter in &self.filters {
            value = match (filter, value) {
                (Filter::Default(default), None) => Some(default.clone()),
                (Filter::Default(_), given) => given,
                (_, None) => None,
                (Filter::Text, Some(value)) => Some(as_text(value).into()),
                (Filter::Json, Some(value)) => Some(value.to_string().into()),
                (Filter::Base64, Some(value)) => {
                    Some(BASE64_STANDARD.encode(as_text(value)).into())
                }
            };
        }
        value
    }
}

impl Filter {
    fn parse(text: &str) -> Result<Self> {
        if let Some(literal) = text.strip_prefix("default ") {
            return match literal.parse() {
                Ok(value) => Ok(Self::Default(value)),
                Err(_) => Err(Error::new(format!(
                    "the default `{literal}` is not JSON; put text in double quotes"
                ))),
            };
        }
        match text {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "base64" => Ok(Self::Base64),
            _ => Err(Error::new(format!(
                "`{text}` is no filter; there are `default VALUE`, `text`, `json` and `base64`"
            ))),
        }
    }
}
