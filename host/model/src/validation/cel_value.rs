//! What a rule sees of a value: its schema gives it a type, and its fields their names.

use serde_json::{Map, Value};
use trimtab_cel as cel;

use crate::schema::{ListType, Structural};

/// The words that CEL reserves. A property with such a name is `__name__` in a rule.
const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

pub(super) fn convert(schema: &Structural, value: &Value) -> cel::Value {
    match value {
        Value::Object(map) => match schema.map_values() {
            Some(values) => cel::Value::Map(
                map.iter()
                    .map(|(key, inner)| (key.as_str(), convert(values, inner)))
                    .collect(),
            ),
            None if schema.properties.is_empty() => value.into(),
            None => convert_object(schema, map),
        },
        Value::Array(items) => match &schema.items {
            Some(item_schema) => {
                let items = items
                    .iter()
                    .map(|item| convert(item_schema, item))
                    .collect();
                cel::List::new(items, list_type(schema)).into()
            }
            None => value.into(),
        },
        Value::Number(number) if schema.type_name == "number" => {
            number.as_f64().unwrap_or_default().into()
        }
        Value::String(text) => {
            let formatted = schema
                .format
                .as_ref()
                .and_then(|format| cel::Value::from_format(format, text));
            formatted.unwrap_or_else(|| text.as_str().into())
        }
        _ => value.into(),
    }
}

fn convert_object(schema: &Structural, map: &Map<String, Value>) -> cel::Value {
    let mut fields = Vec::new();
    for (name, inner) in map {
        let Some(property) = schema.properties.get(name) else {
            // No rule can name an undeclared field, but it counts when objects are compared.
            fields.push((name.clone(), inner.into()));
            continue;
        };
        // The same goes for a null, of which `has` is false.
        if inner.is_null() {
            fields.push((format!("null {name}"), cel::Value::Null));
            continue;
        }
        let converted = convert(property, inner);
        if RESERVED.contains(&name.as_str()) {
            fields.push((format!("__{name}__"), converted.clone()));
        }
        fields.push((escape(name), converted));
    }
    cel::Value::Map(fields.into_iter().collect())
}

fn escape(name: &str) -> String {
    if !name.contains(['_', '.', '-', '/']) {
        return name.into();
    }
    name.replace("__", "__underscores__")
        .replace('.', "__dot__")
        .replace('-', "__dash__")
        .replace('/', "__slash__")
}

fn list_type(schema: &Structural) -> cel::ListType {
    match &schema.list_type {
        ListType::Atomic => cel::ListType::Atomic,
        ListType::Set => cel::ListType::Set,
        ListType::Keyed(keys) => cel::ListType::Map(keys.iter().map(|key| escape(key)).collect()),
    }
}
