//! Refuses a key that is present and blank, where leaving it out would let a module touch more.
//!
//! That is what a template gives for a variable that is not set, and it must not come to mean "all".

use anyhow::{Result, bail};
use serde_json::Value;
use trimtab_api::NARROWING_KEYS;
use trimtab_model::Selector;
use trimtab_model::write::LAST_APPLIED;

use crate::schema::{BadValue, Schema};

/// The keys that narrow a module, in the config of any module.
pub const CONFIG_KEYS: [&str; 12] = [
    "cluster",
    "forEach",
    "labelSelector",
    "name",
    "names",
    "namespace",
    "namespaceSelector",
    "namespaces",
    "operator",
    "readyWhen",
    "selector",
    "when",
];

/// Checks a spec, apart from its config.
pub fn check_spec(spec: &Value, schema: Schema<'_>) -> Result<()> {
    refuse("spec", find(spec, schema, &NARROWING_KEYS))
}

/// Checks the keys that a config's schema declares. A template of an object has none.
pub fn check_config(config: &Value, schema: Schema<'_>) -> Result<()> {
    // A module need not have a schema.
    let at_top = CONFIG_KEYS.iter().find(|key| {
        let value = config.get(key);
        value.is_some_and(|value| is_blank(key, value))
    });
    let at_top = at_top.map(|key| format!("/{key}"));
    refuse(
        "config",
        at_top.or_else(|| find(config, schema, &CONFIG_KEYS)),
    )
}

fn refuse(name: &str, pointer: Option<String>) -> Result<()> {
    let Some(pointer) = pointer else {
        return Ok(());
    };
    let key = pointer.replace('/', ".");
    let message = format!("{name}{key} is blank; give it a value, or leave the key out");
    bail!(BadValue { pointer, message })
}

/// The pointer to the first of `keys` that is blank.
fn find(value: &Value, schema: Schema<'_>, keys: &[&str]) -> Option<String> {
    let find_in = |step: &str, inner: &Value| {
        let rest = find(inner, schema.child(step).ok()?, keys)?;
        Some(format!("/{step}{rest}"))
    };
    match value {
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            let is_narrowing = keys.contains(&key.as_str()) && schema.declares(key);
            if is_narrowing && is_blank(key, field) {
                return Some(format!("/{key}"));
            }
            find_in(key, field)
        }),
        Value::Array(items) => {
            let mut items = items.iter().enumerate();
            items.find_map(|(index, item)| find_in(&index.to_string(), item))
        }
        _ => None,
    }
}

fn is_blank(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        // An empty list of grants allows nothing.
        Value::Array(items) => items.is_empty() && key != "grants",
        Value::Object(_) if key == "selector" || key.ends_with("Selector") => {
            has_null(value) || Selector::from_structured(value).is_ok_and(|own| own.is_empty())
        }
        _ => false,
    }
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_null),
        other => other.is_null(),
    }
}

/// The spec of a ReconcileModule as its author wrote it.
///
/// `kubectl apply` drops each null before the server stores the object. Only its own record has them.
pub fn written_spec(resource: &Value) -> Value {
    let mut spec = resource["spec"].clone();
    let record = resource["metadata"]["annotations"][LAST_APPLIED].as_str();
    if let Some(applied) = record.and_then(|text| text.parse::<Value>().ok()) {
        restore_nulls(&mut spec, &applied["spec"]);
    }
    spec
}

/// Gives `value` each null of `written` whose key it lacks.
pub fn restore_nulls(value: &mut Value, written: &Value) {
    match (value, written) {
        (Value::Object(fields), Value::Object(written)) => {
            for (key, written) in written {
                if let Some(field) = fields.get_mut(key) {
                    restore_nulls(field, written);
                } else if written.is_null() {
                    fields.insert(key.clone(), Value::Null);
                }
            }
        }
        // In a list that has grown or shrunk since, the items no longer line up.
        (Value::Array(items), Value::Array(written)) if items.len() == written.len() => {
            for (item, written) in items.iter_mut().zip(written) {
                restore_nulls(item, written);
            }
        }
        _ => {}
    }
}
