//! Finds and changes the places that a mutation names.
//!
//! Unlike managedFields, it reaches into a map that is owned as a whole, such as `nodeSelector`.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::schema::{ListType, Node, Shape};
use crate::write::fields::{FieldPath, below};

/// What is at a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// A map, a list that merges, or an item that has a key.
    Holder,
    /// A value that is replaced whole.
    Leaf,
}

fn keys(list: Node<'_>) -> &[String] {
    match list.shape {
        Shape::List(_, ListType::Keyed(keys)) => keys,
        _ => &[],
    }
}

/// Whether the last element of `path` names an item of a list by its key.
pub(super) fn is_item(path: &[String]) -> bool {
    path.last().is_some_and(|last| last.starts_with("k:"))
}

/// Every place in `value`, apart from the fields that are the key of an item.
pub(super) fn paths(node: Node<'_>, value: &Value) -> BTreeMap<FieldPath, Part> {
    let mut found = BTreeMap::new();
    add_paths(node, value, &[], &mut Vec::new(), &mut found);
    found
}

fn add_paths(
    node: Node<'_>,
    value: &Value,
    key_fields: &[String],
    path: &mut FieldPath,
    found: &mut BTreeMap<FieldPath, Part>,
) {
    let mut entries = Vec::new();
    let mut part = Part::Holder;
    match value {
        _ if path.last().is_some_and(|last| last.starts_with("v:")) => part = Part::Leaf,
        Value::Object(map) => {
            for (name, inner) in map {
                if !key_fields.contains(name) {
                    entries.push((format!("f:{name}"), inner));
                }
            }
        }
        Value::Array(items) if !node.is_leaf(value) => {
            for item in items {
                entries.push((node.identity(item), item));
            }
        }
        _ => part = Part::Leaf,
    }
    if !path.is_empty() {
        found.insert(path.clone(), part);
    }

    for (element, inner) in entries {
        let inner_node = below(node, &element);
        path.push(element);
        add_paths(inner_node, inner, keys(node), path, found);
        path.pop();
    }
}

/// Adds to `named` the other fields in which `new` differs from `old`, although both have what holds them.
///
/// The server sets or drops those with the named ones, as it does `rollingUpdate` with a strategy's `type`.
pub(super) fn add_side_effects(
    root: Node<'_>,
    old: &Value,
    new: &Value,
    named: &mut BTreeMap<FieldPath, Part>,
) {
    let (old_paths, new_paths) = (paths(root, old), paths(root, new));
    let is_shared_holder = |path: &[String]| {
        old_paths.get(path) == Some(&Part::Holder) && new_paths.get(path) == Some(&Part::Holder)
    };
    for path in old_paths.keys().chain(new_paths.keys()) {
        let is_candidate =
            !is_item(path) && !is_shared_holder(path) && is_shared_holder(&path[..path.len() - 1]);
        if is_candidate && get(root, old, path) != get(root, new, path) {
            named.entry(path.clone()).or_insert(Part::Leaf);
        }
    }
}

/// Of several variables with one name the last counts, so that is the one to change.
fn position(node: Node<'_>, items: &[Value], element: &str) -> Option<usize> {
    items.iter().rposition(|own| node.identity(own) == element)
}

pub(super) fn get<'v>(node: Node<'_>, value: &'v Value, path: &[String]) -> Option<&'v Value> {
    let [element, rest @ ..] = path else {
        return Some(value);
    };
    let inner = match element.strip_prefix("f:") {
        Some(name) => value.get(name)?,
        None => &value[position(node, value.as_array()?, element)?],
    };
    get(below(node, element), inner, rest)
}

/// Sets or removes what is at `path`. If its parent is gone, nothing happens.
pub(super) fn set(node: Node<'_>, value: &mut Value, path: &[String], new: Option<Value>) {
    let [element, rest @ ..] = path else { return };
    match (value, element.strip_prefix("f:")) {
        (Value::Object(map), Some(name)) if rest.is_empty() => {
            match new {
                Some(new) => map.insert(name.into(), new),
                None => map.remove(name),
            };
        }
        (Value::Object(map), Some(name)) => {
            if let Some(inner) = map.get_mut(name) {
                set(node.field(name), inner, rest, new);
            }
        }
        (Value::Array(items), None) => match position(node, items, element) {
            Some(index) if !rest.is_empty() => set(node.item(), &mut items[index], rest, new),
            Some(index) if new.is_none() => {
                items.remove(index);
            }
            _ => {}
        },
        _ => {}
    }
}

/// The start of `path` that managedFields know: all of it, or up to a map of `object` that is owned as a whole.
pub(super) fn owned_part(root: Node<'_>, object: &Value, path: &[String]) -> FieldPath {
    let mut node = root;
    for (index, element) in path.iter().enumerate() {
        node = below(node, element);
        let start = &path[..=index];
        if node.object().is_some_and(|shape| shape.atomic) && get(root, object, start).is_some() {
            return start.to_vec();
        }
    }
    path.to_vec()
}

/// Lays `fields` over `base`. Maps merge, null removes a key, and lists merge as the schema says.
pub(super) fn merge(node: Node<'_>, base: &mut Value, fields: Value) {
    Merge { by_name: false }.over(node, base, fields);
}

/// As [`merge`]. A list that the schema gives no key merges too, if each item has a `name`.
pub(super) fn merge_by_name(node: Node<'_>, base: &mut Value, fields: Value) {
    Merge { by_name: true }.over(node, base, fields);
}

struct Merge {
    by_name: bool,
}

impl Merge {
    fn over(&self, node: Node<'_>, base: &mut Value, fields: Value) {
        let has_keys = !node.is_leaf(&fields);
        match (base, fields) {
            (Value::Object(map), Value::Object(fields)) => {
                for (name, value) in fields {
                    let inner = node.field(&name);
                    if value.is_null() {
                        map.remove(&name);
                    } else if let Some(old) = map.get_mut(&name) {
                        self.over(inner, old, value);
                    } else if let Some(new) = self.without_nulls(inner, value) {
                        map.insert(name, new);
                    }
                }
            }
            (Value::Array(list), Value::Array(items)) if has_keys => {
                for item in items {
                    let index = position(node, list, &node.identity(&item));
                    self.put_item(node, list, index, item);
                }
            }
            (Value::Array(list), Value::Array(items))
                if self.by_name && !items.is_empty() && are_named(list) && are_named(&items) =>
            {
                for item in items {
                    let index = list.iter().position(|old| old["name"] == item["name"]);
                    self.put_item(node, list, index, item);
                }
            }
            (base, fields) => *base = fields,
        }
    }

    fn put_item(&self, node: Node<'_>, list: &mut Vec<Value>, index: Option<usize>, item: Value) {
        match index {
            Some(index) => self.over(node.item(), &mut list[index], item),
            None => list.extend(self.without_nulls(node.item(), item)),
        }
    }

    /// None for a map that only removes keys, since there is nothing to remove them from.
    fn without_nulls(&self, node: Node<'_>, value: Value) -> Option<Value> {
        let mut empty = match &value {
            Value::Object(map) if !map.is_empty() => Value::Object(Map::new()),
            Value::Array(_) if !node.is_leaf(&value) => Value::Array(Vec::new()),
            _ => return Some(value),
        };
        self.over(node, &mut empty, value);
        let is_hollow = empty.as_object().is_some_and(Map::is_empty);
        (!is_hollow).then_some(empty)
    }
}

fn are_named(items: &[Value]) -> bool {
    items.iter().all(|item| item["name"].is_string())
}
