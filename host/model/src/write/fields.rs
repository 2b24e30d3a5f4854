//! Sets of fields, as managedFields name them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::schema::{KindInfo, Node, Origin};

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

/// For each element of `path`, whether it is a field of a struct, and not a map's key or a list's item.
/// With no definition to go by, every map is taken for a struct.
pub(super) fn struct_fields<'a>(info: &'a KindInfo, path: &'a [String]) -> impl Iterator<Item = bool> + 'a {
    path.iter().scan(info.schema.root(), |node, element| {
        let name = element.strip_prefix("f:");
        let is_declared = |name| node.object().is_some_and(|shape| shape.fields.contains_key(name));
        let is_field = name.is_some_and(|name| info.origin == Origin::Unknown || is_declared(name));
        *node = name.map_or_else(|| node.item(), |name| node.field(name));
        Some(is_field)
    })
}

/// The fields that an apply of `body` comes to own.
pub(super) fn named(info: &KindInfo, body: &Value) -> FieldSet {
    let mut set = FieldSet::new();
    walk(info.schema.root(), body, &mut Vec::new(), &mut |path, value, leaf| {
        let is_empty = value.as_object().is_some_and(|map| map.is_empty());
        if leaf || is_empty || struct_fields(info, path).last() == Some(false) {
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

pub(super) fn compare(info: &KindInfo, before: &Value, after: &Value) -> Comparison {
    let (root, mut old) = (info.schema.root(), BTreeMap::new());
    walk(root, before, &mut Vec::new(), &mut |path, value, leaf| {
        old.insert(path.clone(), (value, leaf));
    });
    let mut changed = FieldSet::new();
    walk(root, after, &mut Vec::new(), &mut |path, value, leaf| {
        // Between null and a map or a list that has entries, only the entries change.
        let is_same = |(was, was_leaf): (&Value, bool)| match (was_leaf, leaf) {
            (true, true) => was == value,
            (false, false) => true,
            (true, false) => was.is_null() && *value != json!({}),
            (false, true) => value.is_null() && *was != json!({}),
        };
        if !old.remove(path).is_some_and(is_same) {
            changed.insert(path.clone());
        }
    });
    // A built-in kind has a status even when that is empty.
    if info.origin == Origin::Builtin {
        changed.remove(&["f:status".to_owned()][..]);
        old.remove(&["f:status".to_owned()][..]);
    }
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
