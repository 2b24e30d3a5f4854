//! How values are spelled inside the digests that name Events and seed random values.
//!
//! What comes of those digests is stored in clusters and in users' expected output, so the
//! spellings must stay as they were released, whatever becomes of the types' `Debug` output.

use serde_json::Value;
use trimtab_model::Object;

use crate::plan::Event;

pub(crate) fn bytes(bytes: &[u8]) -> String {
    let numbers: Vec<_> = bytes.iter().map(u8::to_string).collect();
    format!("[{}]", numbers.join(", "))
}

pub(crate) fn event(event: &Event) -> String {
    format!(
        "Event {{ warning: {}, reason: {}, message: {} }}",
        event.warning,
        quoted(&event.reason),
        quoted(&event.message)
    )
}

/// The object's uid and resourceVersion.
pub(crate) fn version(object: Option<&Object>) -> String {
    let Some(object) = object else {
        return "None".into();
    };
    let uid = quoted(object.uid());
    let resource_version = quoted(object.resource_version());
    format!("Some(({uid}, {resource_version}))")
}

pub(crate) fn secret_data(secret: Option<&Object>) -> String {
    match secret {
        Some(secret) => format!("Some({})", json(&secret.value()["data"])),
        None => "None".into(),
    }
}

fn json(value: &Value) -> String {
    match value {
        Value::Null => "Null".into(),
        Value::Bool(flag) => format!("Bool({flag})"),
        Value::Number(number) => format!("Number({number})"),
        Value::String(text) => format!("String({})", quoted(text)),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(json).collect();
            format!("Array [{}]", items.join(", "))
        }
        Value::Object(map) => {
            let mut entries = Vec::new();
            for (name, value) in map {
                entries.push(format!("{}: {}", quoted(name), json(value)));
            }
            format!("Object {{{}}}", entries.join(", "))
        }
    }
}

/// `text` as a Rust string literal.
fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        if character == '\'' {
            literal.push(character);
        } else {
            literal.extend(character.escape_debug());
        }
    }
    literal.push('"');
    literal
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(data: Value) -> Object {
        let metadata = json!({"name": "a", "uid": "u", "resourceVersion": "7"});
        let body =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        Object::new("", body).unwrap()
    }

    #[test]
    fn an_event_and_its_object_are_spelled_as_released() {
        let warning = Event {
            warning: true,
            reason: "Late".into(),
            message: "it's \"é\"\n\\ e\u{301}".into(),
        };
        assert_eq!(
            event(&warning),
            r#"Event { warning: true, reason: "Late", message: "it's \"é\"\n\\ e\u{301}" }"#
        );
        assert_eq!(version(Some(&secret(json!({})))), r#"Some(("u", "7"))"#);
        assert_eq!(version(None), "None");
    }

    #[test]
    fn the_seed_of_a_random_value_is_spelled_as_released() {
        assert_eq!(bytes(&[0, 7, 255]), "[0, 7, 255]");
        assert_eq!(secret_data(None), "None");
        assert_eq!(secret_data(Some(&secret(Value::Null))), "Some(Null)");
        assert_eq!(
            secret_data(Some(&secret(json!({"a": "YQ==", "b": [1, true]})))),
            r#"Some(Object {"a": String("YQ=="), "b": Array [Number(1), Bool(true)]})"#
        );
    }
}
