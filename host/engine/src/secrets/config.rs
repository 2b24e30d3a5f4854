//! The Secrets that a module's config holds, as in a template.

use serde_json::{Map, Value};

use super::{MASK, Secrets};

impl Secrets {
    /// Takes the literal values of the Secrets that a module's config holds, as in a template.
    pub(crate) fn learn_config(&mut self, config: &Value) {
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
