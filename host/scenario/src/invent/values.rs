//! The values to try in a field.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::fields::Field;

const MAX_CHOICES: usize = 5;
const MAX_HINTS: usize = 9;
/// Longer than a label's value may be.
const LONG_TEXT: usize = 70;
const MAX_TEXT: u64 = 300;

/// Text in the usual formats. The first that a schema takes is used.
const TEXTS: [&str; 12] = [
    "a",
    "1",
    "A",
    "a.example.com",
    "https://a.example.com",
    "1h",
    "1Gi",
    "10.0.0.1",
    "10.0.0.0/8",
    "2026-01-02T00:00:00Z",
    "00000000-0000-4000-8000-000000000000",
    "YQ==",
];

/// Groups of values. Each group is one edit, made with the first of its values that the server takes.
/// Null removes the field. `hints` are values that the samples or the config suggest.
pub(super) fn of(field: &Field<'_>, current: &Value, hints: Vec<Value>) -> Vec<Vec<Value>> {
    let schema = field.schema();
    let mut groups = match (choices(schema), type_of(schema, current)) {
        (Some(choices), _) => singly(choices.into_iter().take(MAX_CHOICES)),
        (_, "boolean") => singly([json!(true), json!(false)]),
        (_, "integer" | "number") => numbers(schema, current),
        (_, "string") => texts(schema, current),
        (_, "array") => lists(schema, current),
        (_, "object") => maps(schema, current),
        _ => vec![vec![json!("a"), json!(2), json!(true)]],
    };
    groups.splice(0..0, singly(hints.into_iter().take(MAX_HINTS)));
    if !current.is_null() {
        groups.push(vec![Value::Null]);
    }
    groups
}

/// The values of an enum, or the words of a pattern such as `^(Managed|Removed)$`.
fn choices(schema: &Value) -> Option<Vec<Value>> {
    if let Some(values) = schema["enum"].as_array() {
        return Some(values.clone());
    }
    let words = schema["pattern"]
        .as_str()?
        .strip_prefix("^(")?
        .strip_suffix(")$")?;
    let is_plain = words.chars().all(|c| c.is_alphanumeric() || c == '|');
    is_plain.then(|| words.split('|').map(Value::from).collect())
}

fn singly(values: impl IntoIterator<Item = Value>) -> Vec<Vec<Value>> {
    values.into_iter().map(|value| vec![value]).collect()
}

fn type_of<'a>(schema: &'a Value, current: &Value) -> &'a str {
    match (schema["type"].as_str(), current) {
        (Some(name), _) => name,
        (_, Value::Bool(_)) => "boolean",
        (_, Value::Number(_)) => "integer",
        (_, Value::String(_)) => "string",
        (_, Value::Array(_)) => "array",
        (_, Value::Object(_)) => "object",
        (_, Value::Null) => "",
    }
}

fn numbers(schema: &Value, current: &Value) -> Vec<Vec<Value>> {
    let next = current.as_i64().unwrap_or(1).saturating_add(1);
    let mut numbers = vec![json!(next), json!(0), json!(1)];
    numbers.extend(
        ["minimum", "maximum"]
            .into_iter()
            .filter_map(|bound| schema.get(bound).cloned()),
    );
    singly(numbers)
}

fn texts(schema: &Value, current: &Value) -> Vec<Vec<Value>> {
    let mut other = Vec::from_iter(current.as_str().map(|text| json!(changed(text))));
    other.extend(TEXTS.map(Value::from));
    let longest = schema["maxLength"]
        .as_u64()
        .map_or(LONG_TEXT, |length| length.min(MAX_TEXT) as usize);
    vec![other, vec![json!("")], vec![json!("x".repeat(longest))]]
}

/// `text` with its last digit moved on, or with one added. Most formats allow that.
pub(super) fn changed(text: &str) -> String {
    let mut bytes = Vec::from(text);
    match bytes.iter_mut().rfind(|byte| byte.is_ascii_digit()) {
        Some(digit @ b'9') => *digit = b'1',
        Some(digit) => *digit += 1,
        None => bytes.push(b'2'),
    }
    String::from_utf8_lossy(&bytes).into()
}

/// The values for a key of a Secret. They must not be derived from the real one, since a saved scenario shows them.
pub(super) fn of_secret(is_encoded: bool) -> Vec<Vec<Value>> {
    let text = if is_encoded {
        BASE64_STANDARD.encode("made-up")
    } else {
        "made-up".into()
    };
    singly([json!(text), Value::Null])
}

fn lists(schema: &Value, current: &Value) -> Vec<Vec<Value>> {
    let items = current.as_array().cloned().unwrap_or_default();
    let with = |item: Value| Value::from_iter(items.iter().cloned().chain([item]));
    let mut longer = Vec::from_iter(items.last().map(another).map(with));
    longer.push(with(smallest(&schema["items"])));
    if schema["items"]["type"] == "string" {
        longer.extend(TEXTS.map(Value::from).map(with));
    }

    let mut groups = vec![longer, vec![json!([])]];
    if items.len() > 1 {
        groups.push(vec![items[..items.len() - 1].into()]);
        groups.push(vec![items.iter().rev().cloned().collect()]);
    }
    groups
}

/// An item like `item` that can stand beside it.
fn another(item: &Value) -> Value {
    match item {
        Value::String(text) => changed(text).into(),
        Value::Number(number) => number.as_i64().unwrap_or(0).saturating_add(1).into(),
        Value::Object(map) => {
            let is_key =
                |name: &str| ["name", "type", "key", "port", "containerPort"].contains(&name);
            let field = |(name, value): (&String, &Value)| {
                (
                    name.clone(),
                    if is_key(name) {
                        another(value)
                    } else {
                        value.clone()
                    },
                )
            };
            map.iter().map(field).collect::<Map<_, _>>().into()
        }
        other => other.clone(),
    }
}

/// A struct changes through its fields, so only a map with free keys gets another.
fn maps(schema: &Value, current: &Value) -> Vec<Vec<Value>> {
    let map = current.as_object().cloned().unwrap_or_default();
    let mut groups = vec![vec![json!({})]];
    let value = match (&schema["additionalProperties"], map.values().next()) {
        (values @ Value::Object(_), _) => smallest(values),
        (_, Some(Value::String(_))) if schema["properties"].is_null() => json!("a"),
        _ => return groups,
    };
    let mut larger = map;
    larger.insert("extra".into(), value);
    groups.insert(0, vec![larger.into()]);
    groups
}

/// A value with no more than `schema` requires.
pub(super) fn smallest(schema: &Value) -> Value {
    if let Some(given) = schema.get("default").or(schema["enum"].get(0)) {
        return given.clone();
    }
    match schema["type"].as_str() {
        Some("boolean") => json!(true),
        Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(json!(1)),
        Some("array") => json!([smallest(&schema["items"])]),
        Some("object") => {
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let field = |name: &str| (name.to_owned(), smallest(&schema["properties"][name]));
            required.map(field).collect::<Map<_, _>>().into()
        }
        _ => json!("a"),
    }
}
