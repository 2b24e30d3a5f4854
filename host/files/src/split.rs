//! A document whose items are still text, since a List may be a whole cluster.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;
use trimtab_model::Object;

use crate::{Document, Error, Place, yaml};

/// An item is in a list, which is in its document's map.
const ITEM_DEPTH: usize = 2;

pub(crate) struct Split<'a> {
    /// With `items`, it lacks that key.
    pub document: Document,
    pub items: Option<Vec<Cow<'a, str>>>,
}

impl<'a> Split<'a> {
    pub fn whole(document: Document) -> Self {
        Self {
            document,
            items: None,
        }
    }

    /// None unless all of `text` is one JSON map with a list `items`.
    pub fn of_json(text: &'a str, place: Place) -> Option<Self> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let items: Vec<&RawValue> = serde_json::from_str(fields.remove("items")?.get()).ok()?;
        let mut value = serde_json::to_value(fields).ok()?;
        check_json(&mut value, 0).ok()?;
        Some(Self {
            document: Document { value, place },
            items: Some(items.iter().map(|item| item.get().into()).collect()),
        })
    }

    pub fn item(&self, index: usize, text: &str) -> Result<Value, Error> {
        let place = self.document.place.item(index);
        let parsed = serde_json::from_str(text);
        let mut value = parsed.map_err(|error| place.error(format!("bad JSON: {error}")))?;
        check_json(&mut value, ITEM_DEPTH).map_err(|cause| place.error(cause))?;
        Ok(value)
    }

    /// The document with its items.
    pub fn join(mut self) -> Result<Document, Error> {
        if let Some(texts) = &self.items {
            let mut items = Vec::new();
            for (index, text) in texts.iter().enumerate() {
                items.push(self.item(index, text)?);
            }
            self.document.value["items"] = items.into();
        }
        Ok(self.document)
    }
}

/// Holds a value at `depth` to the limit on nesting, and spells its numbers as YAML's would be.
pub(crate) fn check_json(value: &mut Value, depth: usize) -> Result<(), String> {
    if depth + Object::depth(value) > Object::MAX_DEPTH {
        return Err(format!("it is nested more than {} deep", Object::MAX_DEPTH));
    }
    respell_numbers(value);
    Ok(())
}

fn respell_numbers(value: &mut Value) {
    match value {
        Value::Object(map) => map.values_mut().for_each(respell_numbers),
        Value::Array(items) => items.iter_mut().for_each(respell_numbers),
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().map_or(Value::Null, yaml::number)
        }
        _ => {}
    }
}
