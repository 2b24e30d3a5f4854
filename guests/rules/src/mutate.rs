//! Turns the fields of the `mutate` rules into writes to the matched object.

use serde_json::Map;
use trimtab_sdk::prelude::*;

/// The fields that the rules give for one object. Where two rules differ, the later one wins.
pub struct Mutations {
    applied: Value,
    kept: Vec<Value>,
}

impl Mutations {
    pub fn new() -> Self {
        Self {
            applied: json!({}),
            kept: Vec::new(),
        }
    }

    pub fn add(&mut self, fields: Value, keep: bool) {
        if keep {
            self.kept.push(fields);
        } else {
            merge(&mut self.applied, fields);
        }
    }

    /// One apply for all rules without `keep`. The server removes what an earlier one had, and this lacks.
    pub fn apply(&self, object: &Object) -> Action {
        Action::apply(object, &self.applied).force()
    }

    /// The patch for the rules with `keep`, if the object needs one. No apply will remove its fields.
    pub fn patch(&self, object: &Object) -> Option<Action> {
        if self.kept.is_empty() {
            return None;
        }
        let mut wanted = Value::clone(object);
        for fields in &self.kept {
            merge(&mut wanted, fields.clone());
        }
        // It sends lists whole, so it must not land on a newer object.
        let patch = trimtab_sdk::merge_patch(object, &wanted)?;
        Some(Action::patch(object, patch).if_unchanged(object))
    }
}

/// Maps merge, and null removes a key. Lists whose items all have a `name` merge by that.
fn merge(base: &mut Value, fields: Value) {
    match (base, fields) {
        (Value::Object(map), Value::Object(fields)) => {
            for (key, value) in fields {
                if value.is_null() {
                    map.remove(&key);
                } else if let Some(old) = map.get_mut(&key) {
                    merge(old, value);
                } else if let Some(new) = without_nulls(value) {
                    map.insert(key, new);
                }
            }
        }
        (Value::Array(list), Value::Array(items))
            if !items.is_empty() && are_named(list) && are_named(&items) =>
        {
            for item in items {
                match list.iter_mut().find(|old| old["name"] == item["name"]) {
                    Some(old) => merge(old, item),
                    None => list.extend(without_nulls(item)),
                }
            }
        }
        (base, fields) => *base = fields,
    }
}

fn are_named(items: &[Value]) -> bool {
    items.iter().all(|item| item["name"].is_string())
}

/// None for a map that only removes keys, since there is nothing to remove them from.
fn without_nulls(value: Value) -> Option<Value> {
    if value.as_object().is_none_or(Map::is_empty) {
        return Some(value);
    }
    let mut map = json!({});
    merge(&mut map, value);
    (map != json!({})).then_some(map)
}
