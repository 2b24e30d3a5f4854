//! Ratcheting: an update may leave an invalid value as it was.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::Placeholders;
use crate::schema::{ListType, Structural};

/// Whether the server takes `new` for the same as `old`.
///
/// The order of a keyed list does not count. A map with a field that its schema does not declare always
/// counts as changed, and so does every whole object, because of its metadata.
pub(super) fn is_unchanged(
    schema: &Structural,
    new: &Value,
    old: &Value,
    unknown: Placeholders<'_>,
) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            let is_same =
                |(name, inner): (&String, &Value)| match (schema.field(name), old.get(name)) {
                    (Some(field), Some(old)) => is_unchanged(field, inner, old, unknown),
                    _ => false,
                };
            new.len() == old.len() && new.iter().all(is_same)
        }
        (Value::Array(new_items), Value::Array(old_items))
            if new_items.len() != old_items.len() =>
        {
            false
        }
        // A placeholder may turn out to be the old value.
        (Value::Array(_), Value::Array(_)) if unknown.is_in(new) || unknown.is_in(old) => true,
        (Value::Array(new_items), Value::Array(_)) => match (&schema.list_type, &schema.items) {
            (ListType::Keyed(_), Some(item_schema)) => {
                let old_items = OldItems::new(schema, Some(old));
                new_items.iter().all(|item| {
                    old_items
                        .get(item)
                        .is_some_and(|old| is_unchanged(item_schema, item, old, unknown))
                })
            }
            _ => new == old,
        },
        _ => new == old || unknown.is(new) || unknown.is(old),
    }
}

/// The items of a list before an update. Only those of a keyed list can be told apart.
pub(super) struct OldItems<'a> {
    keys: &'a [String],
    items: HashMap<Value, &'a Value>,
}

impl<'a> OldItems<'a> {
    pub fn new(schema: &'a Structural, old: Option<&'a Value>) -> Self {
        let mut items = HashMap::new();
        let ListType::Keyed(keys) = &schema.list_type else {
            return Self { keys: &[], items };
        };
        for item in old.and_then(Value::as_array).into_iter().flatten() {
            items.entry(key_of(keys, item)).or_insert(item);
        }
        Self { keys, items }
    }

    /// What `item` was before.
    pub fn get(&self, item: &Value) -> Option<&'a Value> {
        if self.items.is_empty() || self.keys.iter().any(|key| item.get(key).is_none()) {
            return None;
        }
        self.items.get(&key_of(self.keys, item)).copied()
    }
}

/// The fields that tell `item` from the others in its keyed list.
pub(super) fn key_of(keys: &[String], item: &Value) -> Value {
    let mut key = Map::new();
    for name in keys {
        if let Some(value) = item.get(name) {
            key.insert(name.clone(), value.clone());
        }
    }
    key.into()
}
