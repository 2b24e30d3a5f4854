//! Reads the values of a scenario's document, so that each error names its line.

use serde_json::{Value, json};
use trimtab_engine::Observations;
use trimtab_files::{CLUSTER_FIELD, Error, Lines, Place};
use trimtab_model::Pattern;

use crate::format::Observed;

/// Each method takes the JSON pointer of the value in the document, to find its line.
pub(crate) struct Reader<'a> {
    pub lines: &'a Lines,
    /// Every kind that has been named so far, and where. They are checked once the modules are loaded.
    pub kinds: Vec<(String, Place)>,
}

impl Reader<'_> {
    pub fn error(&self, pointer: &str, cause: impl std::fmt::Display) -> Error {
        self.lines.place(pointer).error(cause)
    }

    pub fn pattern(&mut self, pointer: &str, text: &str) -> Result<Pattern, Error> {
        let pattern: Pattern = text.parse().map_err(|cause| self.error(pointer, cause))?;
        let place = self.lines.place(pointer);
        self.kinds.push((pattern.kind.clone(), place));
        Ok(pattern)
    }

    pub fn observations(&self, pointer: &str, entries: &[Observed]) -> Result<Observations, Error> {
        Observed::resolve(entries)
            .map_err(|(index, cause)| self.error(&format!("{pointer}/{index}"), cause))
    }

    /// Splits a partial object into the objects that it names, and its other fields.
    pub fn partial(&mut self, pointer: &str, object: &Value) -> Result<(Pattern, Value), Error> {
        let Some(kind) = object["kind"].as_str() else {
            return Err(self.error(pointer, "a partial object needs a `kind`"));
        };
        let mut pattern = self.pattern(pointer, kind)?;

        let mut fields = object.clone();
        let mut take = |parent: &str, name: &str| {
            take_string(&mut fields, parent, name).map_err(|cause| self.error(pointer, cause))
        };
        pattern.namespace = take("/metadata", "namespace")?;
        pattern.cluster = take("", CLUSTER_FIELD)?;
        if let Some(name) = take("/metadata", "name")? {
            pattern.name = name;
        }
        take("", "kind")?;
        take("", "apiVersion")?;

        if fields["metadata"] == json!({})
            && let Some(map) = fields.as_object_mut()
        {
            map.remove("metadata");
        }
        Ok((pattern, fields))
    }
}

/// Removes the field `name` from the map at the pointer `parent`.
fn take_string(object: &mut Value, parent: &str, name: &str) -> Result<Option<String>, String> {
    let Some(Value::Object(map)) = object.pointer_mut(parent) else {
        return Ok(None);
    };
    match map.remove(name) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(format!("`{name}` must be a string; put it in quotes")),
    }
}
