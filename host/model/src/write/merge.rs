//! The merge and the pruning of a server-side apply.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fields::{FieldPath, FieldSet};
use crate::schema::Node;

/// `live` with `body` laid over it.
pub(super) fn merge(node: Node<'_>, live: Value, body: &Value) -> Value {
    match (live, body) {
        // A null claims a struct, map or keyed list without emptying it.
        (live, Value::Null) if !node.is_leaf(&live) => live,
        (_, body) if node.is_leaf(body) => body.clone(),
        (Value::Object(mut live), Value::Object(body)) => {
            for (name, value) in body {
                let old = live.remove(name).unwrap_or_default();
                live.insert(name.clone(), merge(node.field(name), old, value));
            }
            Value::Object(live)
        }
        (Value::Array(live), Value::Array(body)) => Value::Array(merge_items(node, live, body)),
        (_, body) => body.clone(),
    }
}

/// The body's items take the body's order. Other managers' items keep their places among them.
fn merge_items(node: Node<'_>, live: Vec<Value>, body: &[Value]) -> Vec<Value> {
    let wanted: BTreeSet<_> = body.iter().map(|item| node.identity(item)).collect();
    let mut shared = BTreeMap::new();
    let mut places = Vec::new();
    for item in live {
        let id = node.identity(&item);
        if wanted.contains(&id) {
            shared.insert(id, item);
            places.push(None);
        } else {
            places.push(Some(item));
        }
    }
    let mut body = body.iter().map(|item| match shared.remove(&node.identity(item)) {
        Some(old) => (merge(node.item(), old, item), true),
        None => (item.clone(), false),
    });
    let mut out = Vec::new();
    for place in places {
        if let Some(item) = place {
            out.push(item);
            continue;
        }
        for (item, was_there) in body.by_ref() {
            out.push(item);
            if was_there {
                break;
            }
        }
    }
    out.extend(body.map(|(item, _)| item));
    out
}

/// Removes `fields` from `value`.
pub(super) fn prune(root: Node<'_>, value: &mut Value, fields: &FieldSet) {
    fields.iter().for_each(|path: &FieldPath| remove(root, value, path));
}

fn remove(node: Node<'_>, value: &mut Value, path: &[String]) {
    let [element, rest @ ..] = path else { return };
    match (value, element.strip_prefix("f:")) {
        (Value::Object(map), Some(name)) if rest.is_empty() => drop(map.remove(name)),
        (Value::Object(map), Some(name)) => {
            map.get_mut(name).into_iter().for_each(|inner| remove(node.field(name), inner, rest))
        }
        (Value::Array(items), None) if rest.is_empty() => {
            items.retain(|item| node.identity(item) != *element)
        }
        (Value::Array(items), None) => {
            let matching = items.iter_mut().filter(|item| node.identity(item) == *element);
            matching.for_each(|item| remove(node.item(), item, rest));
        }
        _ => {}
    }
}
