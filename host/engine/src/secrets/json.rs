//! Masks objects, patches and their parts.

use std::fmt::Write;

use jsonptr::Token;
use serde_json::{Map, Value};
use trimtab_conventions::marks::MUTATIONS;
use trimtab_model::Kind;

use super::{MASK, Secrets};

pub(super) const LAST_APPLIED: &str =
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// Where a Secret holds values. kubectl copies them into the annotation.
const PLACES: [&str; 3] = ["/data", "/stringData", LAST_APPLIED];

impl Secrets {
    /// Whether [`Self::redact`] leaves everything of `kind` as it is.
    pub fn leaves_alone(&self, kind: &Kind) -> bool {
        self.revealed || (self.is_empty() && !Self::is_secret(kind))
    }

    /// `value` made safe to show. It stands at `pointer` in an object of `kind`, or in a patch to one.
    pub fn redact(&self, kind: &Kind, pointer: &str, value: &Value) -> Value {
        if self.leaves_alone(kind) {
            return value.clone();
        }
        self.redact_at(kind, &mut pointer.to_owned(), value)
    }

    fn redact_at(&self, kind: &Kind, pointer: &mut String, value: &Value) -> Value {
        match value {
            Value::Object(map) => Value::Object(self.redact_map(kind, pointer, map)),
            Value::Array(items) => {
                let mut redacted = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    redacted.push(self.redact_below(kind, pointer, index.into(), item));
                }
                Value::Array(redacted)
            }
            // In a patch, null removes a key, which is worth showing.
            Value::Null => Value::Null,
            scalar => self.redact_scalar(kind, pointer, scalar),
        }
    }

    fn redact_below(
        &self,
        kind: &Kind,
        pointer: &mut String,
        token: Token<'_>,
        value: &Value,
    ) -> Value {
        let length = pointer.len();
        let _ = write!(pointer, "/{}", token.encoded());
        let redacted = self.redact_at(kind, pointer, value);
        pointer.truncate(length);
        redacted
    }

    fn redact_map(
        &self,
        kind: &Kind,
        pointer: &mut String,
        map: &Map<String, Value>,
    ) -> Map<String, Value> {
        // Without these names it would be no object.
        let has_fixed_names = matches!(pointer.as_str(), "" | "/metadata");
        let mut redacted = Map::new();
        for (index, (name, value)) in map.iter().enumerate() {
            let mut shown = if has_fixed_names {
                name.clone()
            } else {
                self.scrub(name)
            };
            // Keys that are masked alike must still be two.
            if redacted.contains_key(&shown) {
                shown = format!("{shown} {}", index + 1);
            }
            redacted.insert(
                shown,
                self.redact_below(kind, pointer, Token::new(name), value),
            );
        }
        redacted
    }

    fn redact_scalar(&self, kind: &Kind, pointer: &str, value: &Value) -> Value {
        if Self::is_secret(kind) && holds_secret_value(pointer) && !is_placeholder(value) {
            return MASK.into();
        }

        if Self::is_secret(kind) && is_copy_of_secret(pointer, value) {
            return MASK.into();
        }

        // On a Secret itself, digests are too short to confirm a guess.
        if !Self::is_secret(kind)
            && let Some(record) = self.without_digests(pointer, value)
        {
            return self.scrub(&record).into();
        }

        // An object's identity is shown beside its body in any case.
        let is_identity = matches!(
            pointer,
            "/apiVersion" | "/kind" | "/metadata/name" | "/metadata/namespace"
        );
        match value {
            Value::String(text) if !is_identity => self.scrub(text).into(),
            other => other.clone(),
        }
    }
}

impl Secrets {
    /// A record of mutations has a digest of each value, with which a guess at a copied password could be confirmed.
    fn without_digests(&self, pointer: &str, value: &Value) -> Option<String> {
        let name = pointer.strip_prefix("/metadata/annotations/")?;
        if self.is_empty() || !name.starts_with(MUTATIONS.domain()) {
            return None;
        }
        let mut record: Value = value.as_str()?.parse().ok()?;
        for field in record.get_mut("fields")?.as_array_mut()? {
            for key in ["set", "items", "despite"] {
                match field.get_mut(key) {
                    Some(Value::Array(digests)) => digests.fill(MASK.into()),
                    Some(digest) => *digest = MASK.into(),
                    None => {}
                }
            }
        }
        Some(record.to_string())
    }
}

fn is_placeholder(value: &Value) -> bool {
    if let Some(text) = value.as_str()
        && let Some(rest) = text.strip_prefix('<')
        && let Some((number, _)) = rest.split_once(' ')
        && let Ok(length) = number.parse()
    {
        return text == Secrets::placeholder(length);
    }
    false
}

/// Whether an annotation holds a manifest, as deployment tools keep one. Its values may be earlier ones, or
/// compressed, so that searching for the present ones would not find them.
fn is_copy_of_secret(pointer: &str, value: &Value) -> bool {
    const GZIP_IN_BASE64: &str = "H4sI";
    let Some(text) = value
        .as_str()
        .filter(|_| pointer.starts_with("/metadata/annotations/"))
    else {
        return false;
    };
    let marks = ["\"data\"", "\"stringData\"", "data:\n", "stringData:"];
    text.starts_with(GZIP_IN_BASE64) || marks.iter().any(|mark| text.contains(mark))
}

/// Whether a Secret, or a patch to one, has values at `pointer`.
fn holds_secret_value(pointer: &str) -> bool {
    // A JSON patch is a list, and holds values at /N/value.
    let mut tokens = pointer.split('/').skip(1);
    if let Some(index) = tokens.next()
        && index.starts_with(|c: char| c.is_ascii_digit())
        && tokens.next() == Some("value")
    {
        return true;
    }

    PLACES
        .iter()
        .any(|place| match pointer.strip_prefix(place) {
            Some(rest) => rest.is_empty() || rest.starts_with('/'),
            None => false,
        })
}
