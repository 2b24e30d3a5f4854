//! Sets of fields, as managedFields name them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::schema::Node;

/// The way to a field: `f:NAME` for a field, `k:{KEYS}` or `v:VALUE` for a list item.
pub type FieldPath = Vec<String>;

pub(super) type FieldSet = BTreeSet<FieldPath>;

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

/// Calls `visit` for every value at and below `path`, and says whether it is a leaf.
fn walk<'v>(
    node: Node<'_>,
    value: &'v Value,
    path: &mut FieldPath,
    visit: &mut impl FnMut(&FieldPath, &'v Value, bool),
) {
    let leaf = node.is_leaf(value);
    if is_ownable(path) {
        visit(path, value, leaf);
    }
    let mut descend = |element: String, node: Node<'_>, value: &'v Value| {
        path.push(element);
        walk(node, value, path, visit);
        path.pop();
    };
    match value {
        Value::Object(map) if !leaf => {
            map.iter().for_each(|(name, value)| descend(format!("f:{name}"), node.field(name), value))
        }
        Value::Array(items) if !leaf => {
            items.iter().for_each(|item| descend(node.identity(item), node.item(), item))
        }
        _ => {}
    }
}

/// The fields that an apply of `body` comes to own.
pub(super) fn named(root: Node<'_>, body: &Value) -> FieldSet {
    let mut set = FieldSet::new();
    walk(root, body, &mut Vec::new(), &mut |path, value, leaf| {
        let is_item = path.last().is_some_and(|element| !element.starts_with("f:"));
        if leaf || is_item || value.as_object().is_some_and(|map| map.is_empty()) {
            set.insert(path.clone());
        }
    });
    set
}

/// How two objects differ.
pub(super) struct Comparison {
    /// Fields that are new or have a new value.
    pub changed: FieldSet,
    pub removed: FieldSet,
}

pub(super) fn compare(root: Node<'_>, before: &Value, after: &Value) -> Comparison {
    let mut old = BTreeMap::new();
    walk(root, before, &mut Vec::new(), &mut |path, value, leaf| {
        old.insert(path.clone(), leaf.then_some(value));
    });
    let mut changed = FieldSet::new();
    walk(root, after, &mut Vec::new(), &mut |path, value, leaf| {
        if old.remove(path) != Some(leaf.then_some(value)) {
            changed.insert(path.clone());
        }
    });
    Comparison { changed, removed: old.into_keys().collect() }
}

/// Reads a `fieldsV1` tree.
pub(super) fn decode(tree: &Value, path: &mut FieldPath, set: &mut FieldSet) {
    let Some(map) = tree.as_object() else { return };
    if !path.is_empty() && (map.is_empty() || map.contains_key(".")) {
        set.insert(path.clone());
    }
    for (element, below) in map.iter().filter(|(element, _)| *element != ".") {
        // Go escapes characters such as `<` in the JSON of a list item, and serde_json does not.
        let respelled =
            element.split_at_checked(2).filter(|(prefix, text)| *prefix != "f:" && text.contains('\\'));
        let respelled =
            respelled.and_then(|(prefix, text)| Some(format!("{prefix}{}", text.parse::<Value>().ok()?)));
        path.push(respelled.unwrap_or_else(|| element.clone()));
        decode(below, path, set);
        path.pop();
    }
}

/// Writes a `fieldsV1` tree.
pub(super) fn encode(set: &FieldSet) -> Value {
    let mut tree = json!({});
    let mut paths = set.iter().peekable();
    while let Some(path) = paths.next() {
        let has_children = paths.peek().is_some_and(|next| next.starts_with(path));
        *path.iter().fold(&mut tree, |tree, element| &mut tree[element]) =
            if has_children { json!({".": {}}) } else { json!({}) };
    }
    tree
}
