//! Finds the fields of an object, as managedFields name them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use super::field_set::FieldPath;
pub(super) use super::field_set::FieldSet;
use crate::schema::{KindInfo, Node, Origin};

/// Metadata that no write sets.
pub(super) const SERVER_METADATA: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// Whether a manager can own `path`. Nobody owns an object's identity.
pub(super) fn is_ownable(path: &[String]) -> bool {
    match path {
        [] => false,
        [top] => !matches!(top.as_str(), "f:apiVersion" | "f:kind" | "f:metadata"),
        [top, name] if top == "f:metadata" => {
            let name = name.trim_start_matches("f:");
            !matches!(name, "name" | "namespace") && !SERVER_METADATA.contains(&name)
        }
        _ => true,
    }
}

/// The fields or items in `value` that can have their own owners, each with its element of a path.
fn entries<'v>(node: Node<'_>, value: &'v Value) -> Vec<(String, &'v Value)> {
    match value {
        _ if node.is_leaf(value) => Vec::new(),
        Value::Object(map) => map
            .iter()
            .map(|(name, value)| (["f:", name].concat(), value))
            .collect(),
        _ => value
            .as_array()
            .into_iter()
            .flatten()
            .map(|item| (node.identity(item), item))
            .collect(),
    }
}

pub(crate) fn below<'a>(node: Node<'a>, element: &str) -> Node<'a> {
    element
        .strip_prefix("f:")
        .map_or_else(|| node.item(), |name| node.field(name))
}

/// The field or item of `value` that one element of a path names, with its name or index.
pub(crate) fn child<'v>(
    node: Node<'_>,
    value: &'v Value,
    element: &str,
) -> Option<(String, &'v Value)> {
    if node.is_leaf(value) {
        return None;
    }
    if let Some(name) = element.strip_prefix("f:") {
        return Some((name.into(), value.get(name)?));
    }
    let items = value.as_array()?;
    let index = items
        .iter()
        .position(|item| node.identity(item) == element)?;
    Some((index.to_string(), &items[index]))
}

/// What `object` holds at `path`.
pub(crate) fn get<'v>(info: &KindInfo, object: &'v Value, path: &[String]) -> Option<&'v Value> {
    let mut node = info.schema.root();
    let mut value = object;
    for element in path {
        (_, value) = child(node, value, element)?;
        node = below(node, element);
    }
    Some(value)
}

/// The path to a field of nested maps.
pub fn field_path(names: &[&str]) -> FieldPath {
    names.iter().map(|name| format!("f:{name}")).collect()
}

/// `path` as the server's messages have it, as in `.spec.replicas`.
pub(super) fn spell(path: &FieldPath) -> String {
    let spell_element = |element: &String| match element.strip_prefix("f:") {
        Some(name) => format!(".{name}"),
        None => format!("[{}]", &element[2..]),
    };
    path.iter().map(spell_element).collect()
}

/// With no definition to go by, every map is taken for a struct.
fn is_struct_field(info: &KindInfo, node: Node<'_>, element: &str) -> bool {
    let is_declared = |name| {
        node.object()
            .is_some_and(|shape| shape.fields.contains_key(name))
    };
    element
        .strip_prefix("f:")
        .is_some_and(|name| info.origin == Origin::Unknown || is_declared(name))
}

/// For each element of `path`, whether it is a field of a struct, and not a map's key or a list's item.
pub(super) fn struct_fields<'a>(
    info: &'a KindInfo,
    path: &'a [String],
) -> impl Iterator<Item = bool> + 'a {
    path.iter().scan(info.schema.root(), |node, element| {
        Some(is_struct_field(
            info,
            std::mem::replace(node, below(*node, element)),
            element,
        ))
    })
}

/// `set`, and the fields of structs that hold any of it.
pub(super) fn with_parents(info: &KindInfo, set: &FieldSet) -> FieldSet {
    fn close(info: &KindInfo, node: Node<'_>, set: &FieldSet) -> FieldSet {
        let mut closed = FieldSet::default();
        for (element, child) in set.children() {
            let mut inner = close(info, below(node, element), child);
            inner.set_member(child.is_member() || is_struct_field(info, node, element));
            closed.set_child(element, inner);
        }
        closed
    }
    close(info, info.schema.root(), set)
}

/// The fields that an apply of `body` comes to own.
pub(super) fn named(info: &KindInfo, body: &Value) -> FieldSet {
    fn inside(info: &KindInfo, node: Node<'_>, value: &Value, path: &mut FieldPath) -> FieldSet {
        let mut set = FieldSet::default();
        for (element, value) in entries(node, value) {
            let inner = below(node, &element);
            let is_empty = value.as_object().is_some_and(|map| map.is_empty());
            let is_named =
                inner.is_leaf(value) || is_empty || !is_struct_field(info, node, &element);
            path.push(element);
            let mut child = inside(info, inner, value, path);
            child.set_member(is_named && is_ownable(path));
            set.set_child(path.pop().unwrap_or_default(), child);
        }
        set
    }
    inside(info, info.schema.root(), body, &mut Vec::new())
}

/// How two objects differ.
#[derive(Default)]
pub(super) struct Comparison {
    /// Fields that are new or have a new value.
    pub changed: FieldSet,
    pub removed: FieldSet,
}

pub(super) fn compare(info: &KindInfo, before: &Value, after: &Value) -> Comparison {
    let mut found = Comparison::at(
        info.schema.root(),
        Some(before),
        Some(after),
        &mut Vec::new(),
    );
    // A built-in kind has a status even when that is empty.
    if info.origin == Origin::Builtin {
        found.changed.remove(&["f:status".to_owned()][..]);
        found.removed.remove(&["f:status".to_owned()][..]);
    }
    found
}

impl Comparison {
    fn at(
        node: Node<'_>,
        before: Option<&Value>,
        after: Option<&Value>,
        path: &mut FieldPath,
    ) -> Self {
        let mut found = Self::default();
        if before == after {
            return found;
        }
        // Between null and a map or a list that has entries, only the entries change.
        let is_holder = |own: &Value, other: &Value| {
            !node.is_leaf(own) && (!node.is_leaf(other) || (other.is_null() && *own != json!({})))
        };
        match (before, after) {
            _ if !is_ownable(path) => {}
            (Some(before), Some(after)) if is_holder(before, after) || is_holder(after, before) => {
            }
            (_, Some(_)) => found.changed.set_member(true),
            (_, None) => found.removed.set_member(true),
        }
        let mut old =
            BTreeMap::from_iter(before.map(|value| entries(node, value)).unwrap_or_default());
        let new = after.map(|value| entries(node, value)).unwrap_or_default();
        let mut pairs = Vec::from_iter(
            new.into_iter()
                .map(|(element, value)| (old.remove(&element), Some(value), element)),
        );
        pairs.extend(
            old.into_iter()
                .map(|(element, value)| (Some(value), None, element)),
        );
        for (before, after, element) in pairs {
            let inner = below(node, &element);
            path.push(element);
            let inside = Self::at(inner, before, after, path);
            let element = path.pop().unwrap_or_default();
            found.changed.set_child(&element, inside.changed);
            found.removed.set_child(element, inside.removed);
        }
        found
    }
}
