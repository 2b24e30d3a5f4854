//! The merge and the pruning of a server-side apply.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::fields::FieldSet;
use crate::schema::Node;

/// `live` with `body` laid over it.
pub(super) fn merge(node: Node<'_>, live: Value, body: &Value) -> Value {
    match (live, body) {
        // A null claims a struct, map or keyed list without emptying it. It replaces one that is empty.
        (live, Value::Null) if !node.is_leaf(&live) && !is_empty(&live) => live,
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

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

/// The body's items take the body's order. Other managers' items keep their places among them.
fn merge_items(node: Node<'_>, live: Vec<Value>, body: &[Value]) -> Vec<Value> {
    let ids: Vec<_> = body.iter().map(|item| node.identity(item)).collect();
    let indexes: BTreeMap<_, _> = ids.iter().zip(0..).collect();
    let mut shared = BTreeMap::new();
    let places: Vec<_> = (live.into_iter())
        .map(|item| match indexes.get(&node.identity(&item)) {
            Some(index) => {
                shared.insert(*index, item);
                Ok(*index)
            }
            None => Err(item),
        })
        .collect();
    let (mut out, mut body) = (Vec::new(), body.iter().enumerate().peekable());
    let merged = |old: Option<Value>, item| merge(node.item(), old.unwrap_or_default(), item);
    for place in places {
        match place {
            Err(foreign) => out.push(foreign),
            // The body goes on only at the place of the next item that both have.
            Ok(index) if shared.keys().next() == Some(&index) => {
                while let Some((own, item)) = body.next_if(|(own, _)| *own <= index) {
                    out.push(merged(shared.remove(&own), item));
                }
            }
            Ok(_) => {}
        }
    }
    out.extend(body.map(|(own, item)| merged(shared.remove(&own), item)));
    out
}

/// Puts back into `merged` the unknown fields and the nulls of `body` that were pruned from it.
pub(super) fn restore(node: Node<'_>, merged: &mut Value, body: &Value) {
    match (merged, body) {
        (Value::Object(merged), Value::Object(fields)) => {
            for (name, value) in fields {
                // A declared field that is gone was removed by the apply itself, as an emptied list is.
                let is_declared = node
                    .object()
                    .is_some_and(|shape| shape.fields.contains_key(name));
                if let Some(slot) = merged.get_mut(name) {
                    restore(node.field(name), slot, value);
                } else if !is_declared || value.is_null() {
                    merged.insert(name.clone(), value.clone());
                }
            }
        }
        (Value::Array(merged), Value::Array(items)) if node.is_leaf(body) => {
            for (slot, item) in merged.iter_mut().zip(items) {
                restore(node.item(), slot, item);
            }
        }
        (Value::Array(merged), Value::Array(items)) => {
            let items = BTreeMap::from_iter(items.iter().map(|item| (node.identity(item), item)));
            for slot in merged {
                if let Some(item) = items.get(&node.identity(slot)) {
                    restore(node.item(), slot, item);
                }
            }
        }
        _ => {}
    }
}

/// Removes `fields` from `value`. A map or a list that this empties becomes null.
pub(super) fn prune(root: Node<'_>, value: &mut Value, fields: &FieldSet) {
    for path in fields.paths() {
        remove(root, value, &path);
    }
}

fn remove(node: Node<'_>, value: &mut Value, path: &[String]) {
    let [element, rest @ ..] = path else { return };
    match (&mut *value, element.strip_prefix("f:")) {
        (Value::Object(map), Some(name)) if rest.is_empty() => {
            let was_there = map.remove(name).is_some();
            if was_there && map.is_empty() {
                *value = Value::Null;
            }
        }
        (Value::Array(items), None) if rest.is_empty() => {
            let count = items.len();
            items.retain(|item| node.identity(item) != *element);
            if count > 0 && items.is_empty() {
                *value = Value::Null;
            }
        }
        (Value::Object(map), Some(name)) => {
            if let Some(inner) = map.get_mut(name) {
                remove(node.field(name), inner, rest);
            }
        }
        (Value::Array(items), None) => {
            if let Some(item) = items
                .iter_mut()
                .find(|item| node.identity(item) == *element)
            {
                remove(node.item(), item, rest);
            }
        }
        _ => {}
    }
}
