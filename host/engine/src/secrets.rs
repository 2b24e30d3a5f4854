//! Keeps Secret values out of what people see (rule 8).

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jsonptr::Token;
use serde_json::{Map, Value};
use trimtab_model::Kind;

const MASK: &str = "<redacted>";
/// Shorter values are masked in their Secret only. Elsewhere they would match ordinary words.
const SHORTEST: usize = 4;
/// Where a Secret holds values. kubectl copies them into the annotation.
const PLACES: [&str; 3] = [
    "/data",
    "/stringData",
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

/// The Secret values that one decision knew, in the spellings in which a module might repeat them.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    /// Longest first, so that a value that contains another is masked whole.
    spellings: BTreeSet<(Reverse<usize>, String)>,
    revealed: bool,
}

impl Secrets {
    /// What a masked value becomes.
    pub const MASK: &str = MASK;

    /// Masks nothing, for a user who asked to see Secrets.
    pub fn revealed() -> Self {
        Self {
            revealed: true,
            ..Self::default()
        }
    }

    /// What stands for a random value that the host has yet to make.
    pub(crate) fn placeholder(length: u32) -> String {
        format!("<{length} random characters>")
    }

    fn is_placeholder(value: &Value) -> bool {
        if let Some(text) = value.as_str()
            && let Some(rest) = text.strip_prefix('<')
            && let Some((number, _)) = rest.split_once(' ')
            && let Ok(length) = number.parse()
        {
            return text == Self::placeholder(length);
        }
        false
    }

    /// Whether `kind` is the core Secret, in any cluster.
    pub fn is_secret(kind: &Kind) -> bool {
        kind.is("", "Secret")
    }

    /// Takes the values of a Secret, or of a patch to one.
    pub fn learn(&mut self, body: &Value) {
        self.learn_values(&body["data"]);
        self.learn_values(&body["stringData"]);
        if let Value::Array(operations) = body {
            for operation in operations {
                self.learn_values(&operation["value"]);
            }
        }
    }

    /// Takes the literal values of the Secrets that a module's config holds, as in a template.
    pub fn learn_config(&mut self, config: &Value) {
        match config {
            Value::Object(_) if config["kind"] == "Secret" => {
                let maps = ["data", "stringData"].map(|field| config[field].as_object());
                for value in maps.into_iter().flatten().flat_map(Map::values) {
                    if let Some(text) = value.as_str().filter(|text| !is_reference(text)) {
                        self.learn_value(text);
                    }
                }
            }
            Value::Object(map) => map.values().for_each(|inner| self.learn_config(inner)),
            Value::Array(items) => items.iter().for_each(|item| self.learn_config(item)),
            _ => {}
        }
    }

    /// A module's config, made safe to show.
    pub fn redact_config(&self, config: &Value) -> Value {
        match config {
            _ if self.revealed => config.clone(),
            Value::Object(map) => {
                let mut redacted = Map::new();
                for (name, inner) in map {
                    let holds_values =
                        config["kind"] == "Secret" && (name == "data" || name == "stringData");
                    let shown = if holds_values {
                        mask_literals(inner)
                    } else {
                        self.redact_config(inner)
                    };
                    redacted.insert(name.clone(), shown);
                }
                Value::Object(redacted)
            }
            Value::Array(items) => items.iter().map(|item| self.redact_config(item)).collect(),
            Value::String(text) => self.scrub(text).into(),
            other => other.clone(),
        }
    }

    /// Takes one value, or a map of them.
    fn learn_values(&mut self, values: &Value) {
        match values {
            Value::String(text) => self.learn_value(text),
            Value::Object(map) => {
                for text in map.values().filter_map(Value::as_str) {
                    self.learn_value(text);
                }
            }
            _ => {}
        }
    }

    /// A value may be plain or in base64, and a patch does not say which. It is taken as both.
    fn learn_value(&mut self, text: &str) {
        self.add_spellings(text);
        if let Ok(bytes) = BASE64_STANDARD.decode(text)
            && let Ok(decoded) = String::from_utf8(bytes)
        {
            self.add_spellings(&decoded);
        }
    }

    fn add_spellings(&mut self, text: &str) {
        if text.len() < SHORTEST {
            return;
        }

        let quoted = Value::from(text).to_string();
        let json_escaped = &quoted[1..quoted.len() - 1];
        self.add(text);
        self.add(json_escaped);
        self.add(&BASE64_STANDARD.encode(text));

        // Output is logged line by line, so each line of a value counts too.
        for line in text.lines() {
            self.add(line.trim());
        }
    }

    fn add(&mut self, spelling: &str) {
        if spelling.len() >= SHORTEST {
            let longest_first = Reverse(spelling.len());
            self.spellings.insert((longest_first, spelling.to_owned()));
        }
    }

    /// `text` with each known value replaced by [`Self::MASK`].
    pub fn scrub(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (_, spelling) in &self.spellings {
            if text.contains(spelling) {
                text = text.replace(spelling, MASK);
            }
        }
        text
    }

    /// Whether [`Self::redact`] leaves everything of `kind` as it is.
    pub fn leaves_alone(&self, kind: &Kind) -> bool {
        self.revealed || (self.spellings.is_empty() && !Self::is_secret(kind))
    }

    /// `value` made safe to show. It stands at `pointer` in an object of `kind`, or in a patch to one.
    pub fn redact(&self, kind: &Kind, pointer: &str, value: &Value) -> Value {
        if self.leaves_alone(kind) {
            return value.clone();
        }

        match value {
            Value::Object(map) => {
                let mut redacted = Map::new();
                for (name, value) in map {
                    let pointer = format!("{pointer}/{}", Token::new(name).encoded());
                    redacted.insert(name.clone(), self.redact(kind, &pointer, value));
                }
                Value::Object(redacted)
            }
            Value::Array(items) => {
                let mut redacted = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    redacted.push(self.redact(kind, &format!("{pointer}/{index}"), item));
                }
                Value::Array(redacted)
            }
            // In a patch, null removes a key, which is worth showing.
            Value::Null => Value::Null,
            scalar => self.redact_scalar(kind, pointer, scalar),
        }
    }

    fn redact_scalar(&self, kind: &Kind, pointer: &str, value: &Value) -> Value {
        if Self::is_secret(kind) && holds_secret_value(pointer) && !Self::is_placeholder(value) {
            return MASK.into();
        }

        if Self::is_secret(kind) && is_copy_of_secret(pointer, value) {
            return MASK.into();
        }

        // An object's identity is shown beside its body in any case.
        let is_identity = matches!(pointer, "/metadata/name" | "/metadata/namespace");
        match value {
            Value::String(text) if !is_identity => self.scrub(text).into(),
            other => other.clone(),
        }
    }
}

/// Whether a template's string only names a value from elsewhere, and holds none.
fn is_reference(text: &str) -> bool {
    let inner = text
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    inner.is_some_and(|inner| !inner.contains('}') && !inner.contains("default "))
}

fn mask_literals(values: &Value) -> Value {
    match values {
        Value::Object(map) => {
            let masked = map
                .iter()
                .map(|(name, value)| (name.clone(), mask_literals(value)));
            masked.collect()
        }
        Value::String(text) if is_reference(text) => values.clone(),
        Value::Null => Value::Null,
        _ => MASK.into(),
    }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_masked_in_each_spelling() {
        let mut secrets = Secrets::default();
        secrets.learn(
            &json!({"data": {"a": BASE64_STANDARD.encode("hunter\"2\n")}, "stringData": {"b": "swordfish"}}),
        );
        let text = r#"hunter"2 {"p":"hunter\"2\n"} aHVudGVyIjIK c3dvcmRmaXNo swordfish"#;
        assert_eq!(
            secrets.scrub(text),
            r#"<redacted> {"p":"<redacted>"} <redacted> <redacted> <redacted>"#
        );
    }

    #[test]
    fn a_secrets_own_fields_are_masked_however_short() {
        let secrets = Secrets::default();
        let kind = Kind::new("v1", "Secret");
        let body = json!({"type": "Opaque", "stringData": {"pin": "1"}, "data": {"gone": null}});
        assert_eq!(
            secrets.redact(&kind, "", &body),
            json!({"type": "Opaque", "stringData": {"pin": MASK}, "data": {"gone": null}})
        );
        let patch = json!([{"op": "add", "path": "/data/pin", "value": "MQ=="}]);
        assert_eq!(secrets.redact(&kind, "", &patch)[0]["value"], MASK);
        assert_eq!(Secrets::revealed().redact(&kind, "", &body), body);
    }
}
