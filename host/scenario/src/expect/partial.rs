//! Compares an object with a partial one, which names only the fields that matter.

use jsonptr::Pointer;
use serde_json::Value;
use trimtab_engine::Secrets;
use trimtab_model::{Kind, Object};

/// Two lines of a diff for each field in which `object` differs from `expected`. None means a match.
pub(super) fn diff(expected: &Value, object: &Object) -> Vec<String> {
    diff_at(
        &object.key().kind,
        Pointer::root(),
        expected,
        &object.value(),
    )
}

fn diff_at(kind: &Kind, pointer: &Pointer, expected: &Value, actual: &Value) -> Vec<String> {
    match (expected, actual) {
        // A missing map counts as empty, unless all that is expected of it is that it exists.
        (Value::Object(fields), Value::Object(_) | Value::Null)
            if !fields.is_empty() || actual.is_object() =>
        {
            let mut lines = Vec::new();
            for (name, field) in fields {
                let pointer = pointer.with_trailing_token(name);
                lines.extend(diff_at(kind, &pointer, field, &actual[name]));
            }
            lines
        }
        (Value::Array(expected), Value::Array(actual))
            if expected.iter().any(Value::is_object) && expected.len() <= actual.len() =>
        {
            diff_unordered(kind, pointer, expected, actual)
        }
        // A server omits an empty list.
        (Value::Array(items), Value::Null) if items.is_empty() => Vec::new(),
        _ if expected == actual => Vec::new(),
        _ => {
            let path = dotted(pointer);
            vec![
                format!("- {path}: {}", show(kind, pointer, expected)),
                format!("+ {path}: {}", show(kind, pointer, actual)),
            ]
        }
    }
}

/// Pairs each expected item with the closest actual one that is still free, and compares the pairs.
fn diff_unordered(
    kind: &Kind,
    pointer: &Pointer,
    expected: &[Value],
    actual: &[Value],
) -> Vec<String> {
    let mut free: Vec<usize> = (0..actual.len()).collect();
    let mut lines = Vec::new();
    for item in expected {
        let mut candidates = Vec::new();
        for &index in &free {
            let pointer = pointer.with_trailing_token(index);
            candidates.push((index, diff_at(kind, &pointer, item, &actual[index])));
        }

        // The item with the same name or type is the closest, however much else differs.
        let closest = candidates
            .into_iter()
            .min_by_key(|(index, diff)| (has_other_key(item, &actual[*index]), diff.len()));
        if let Some((taken, diff)) = closest {
            free.retain(|index| *index != taken);
            lines.extend(diff);
        }
    }
    lines
}

fn has_other_key(expected: &Value, actual: &Value) -> bool {
    let differs = |key: &str| expected.get(key).is_some_and(|value| *value != actual[key]);
    differs("name") || differs("type")
}

fn dotted(pointer: &Pointer) -> String {
    let names: Vec<_> = pointer
        .tokens()
        .map(|token| token.decoded().into_owned())
        .collect();
    names.join(".")
}

fn show(kind: &Kind, pointer: &Pointer, value: &Value) -> String {
    if value.is_null() {
        return "missing".into();
    }
    let redacted = Secrets::default().redact(kind, pointer.as_str(), value);
    redacted.to_string()
}
