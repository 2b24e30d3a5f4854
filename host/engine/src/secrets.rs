//! Keeps Secret values out of what people see (rule 8).

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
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
    pub(crate) fn symbol(length: u32) -> String {
        format!("<{length} random characters>")
    }

    fn is_symbol(value: &Value) -> bool {
        let length = value
            .as_str()
            .and_then(|text| text.strip_prefix('<')?.split_once(' ')?.0.parse().ok());
        length.is_some_and(|length| *value == Self::symbol(length))
    }

    /// Whether objects of `kind` hold such values.
    pub fn is_secret(kind: &Kind) -> bool {
        kind.is("", "Secret")
    }

    /// Takes the values of a Secret, or of a patch to one.
    pub fn learn(&mut self, body: &Value) {
        let patched = body
            .as_array()
            .into_iter()
            .flatten()
            .map(|operation| &operation["value"]);
        for value in [&body["data"], &body["stringData"]]
            .into_iter()
            .chain(patched)
        {
            let values = value
                .as_object()
                .into_iter()
                .flat_map(|map| map.values())
                .chain([value]);
            for text in values.filter_map(Value::as_str) {
                let decoded = BASE64_STANDARD
                    .decode(text)
                    .ok()
                    .and_then(|bytes| String::from_utf8(bytes).ok());
                for text in decoded
                    .as_deref()
                    .into_iter()
                    .chain([text])
                    .filter(|text| text.len() >= SHORTEST)
                {
                    let quoted = Value::from(text).to_string();
                    // Output is logged line by line, so each line of a value counts too.
                    let lines = text.lines().map(str::trim).map(String::from);
                    let spellings = [
                        text.into(),
                        quoted[1..quoted.len() - 1].into(),
                        BASE64_STANDARD.encode(text),
                    ];
                    let long = spellings
                        .into_iter()
                        .chain(lines)
                        .filter(|text| text.len() >= SHORTEST);
                    self.spellings
                        .extend(long.map(|text| (Reverse(text.len()), text)));
                }
            }
        }
    }

    /// `text` without any of the values.
    pub fn scrub(&self, text: &str) -> String {
        let mask = |text: String, (_, value): &(_, String)| {
            if text.contains(value) {
                text.replace(value, MASK)
            } else {
                text
            }
        };
        self.spellings.iter().fold(text.to_owned(), mask)
    }

    /// `value`, which stands at `pointer` in an object of `kind` or in a patch to one, made safe to show.
    pub fn redact(&self, kind: &Kind, pointer: &str, value: &Value) -> Value {
        if self.revealed {
            return value.clone();
        }
        let inside = |place: &&str| {
            pointer
                .strip_prefix(*place)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        // A JSON patch is a list, and holds values at /N/value.
        let patched = pointer.split('/').nth(2) == Some("value")
            && pointer[1..].starts_with(|c: char| c.is_ascii_digit());
        let hidden = Self::is_secret(kind) && (patched || PLACES.iter().any(inside));
        let below = |token: &str, value| {
            self.redact(
                kind,
                &format!("{pointer}/{}", jsonptr::Token::new(token).encoded()),
                value,
            )
        };
        match value {
            Value::Object(map) => map
                .iter()
                .map(|(name, value)| (name.clone(), below(name, value)))
                .collect(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| below(&index.to_string(), item))
                .collect(),
            Value::Null => Value::Null,
            _ if hidden && !Self::is_symbol(value) => MASK.into(),
            // An object's identity is shown beside its body in any case.
            Value::String(text) if !matches!(pointer, "/metadata/name" | "/metadata/namespace") => {
                self.scrub(text).into()
            }
            other => other.clone(),
        }
    }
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
        let (secrets, kind) = (Secrets::default(), Kind::new("v1", "Secret"));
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
