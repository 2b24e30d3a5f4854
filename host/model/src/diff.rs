//! The fields in which two objects differ.

use std::collections::{BTreeMap, BTreeSet};

use jsonptr::Token;
use serde_json::Value;

use crate::schema::{KindInfo, ListType, Node, Shape};
use crate::write::{self, FieldPath};

/// Metadata that the server maintains.
const BOOKKEEPING: [&str; 5] = [
    "resourceVersion",
    "generation",
    "managedFields",
    "uid",
    "creationTimestamp",
];

/// One changed field.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// A JSON pointer: into the new object, or into the old one for a removal.
    pub pointer: String,
    /// The path for people, such as `spec.containers[name=web].image`.
    pub path: String,
    /// The value that is owned as one and holds the change.
    pub field: FieldPath,
    /// Whether the change is to a part of `field`.
    pub partial: bool,
    /// The old value.
    pub before: Option<Value>,
    /// The new value.
    pub after: Option<Value>,
}

/// The changes from `before` to `after`, apart from defaults, spelling and the server's bookkeeping.
/// A creation or deletion is one change, with the pointer `""`.
pub fn objects(info: &KindInfo, before: Option<&Value>, after: Option<&Value>) -> Vec<Change> {
    let comparable = |value: &Value| {
        let mut value = write::normalized(info, value.clone());
        if let Some(meta) = value["metadata"].as_object_mut() {
            meta.retain(|name, _| !BOOKKEEPING.contains(&name.as_str()));
        }
        value
    };
    let (before, after) = (before.map(comparable), after.map(comparable));
    let mut changes = Vec::new();
    let root = Change {
        pointer: "".into(),
        path: "".into(),
        field: vec![],
        partial: false,
        before: None,
        after: None,
    };
    match (before, after) {
        (Some(before), Some(after)) => walk(
            info.schema.root(),
            Some(&before),
            Some(&after),
            root,
            &mut changes,
        ),
        (None, None) => {}
        (before, after) => changes.push(Change {
            before,
            after,
            ..root
        }),
    }
    changes
}

impl Change {
    fn descend(&self, token: &str, label: &str, element: String, leaf: bool) -> Self {
        let partial = self.partial || leaf;
        let path = format!("{}{label}", self.path);
        let mut field = self.field.clone();
        if !partial {
            field.push(element);
        }

        Self {
            pointer: format!("{}/{}", self.pointer, Token::new(token).encoded()),
            path: path.trim_start_matches('.').into(),
            field,
            partial,
            before: None,
            after: None,
        }
    }
}

fn walk(
    node: Node<'_>,
    before: Option<&Value>,
    after: Option<&Value>,
    at: Change,
    out: &mut Vec<Change>,
) {
    if before == after {
        return;
    }
    let is_map = |value: Option<&Value>| {
        value.is_none_or(|value| value.as_object().is_some_and(|map| !map.is_empty()))
    };
    match (before, after) {
        (Some(Value::Object(_)), Some(Value::Object(_))) => walk_map(node, before, after, &at, out),
        _ if is_map(before) && is_map(after) => walk_map(node, before, after, &at, out),
        (Some(old @ Value::Array(before)), Some(Value::Array(after))) if !node.is_leaf(old) => {
            walk_keyed(node, before, after, at, out);
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            for index in 0..before.len().max(after.len()) {
                let inner = at.descend(
                    &index.to_string(),
                    &format!("[{index}]"),
                    String::new(),
                    true,
                );
                walk_item(node.item(), before.get(index), after.get(index), inner, out);
            }
        }
        _ => out.push(Change {
            before: before.cloned(),
            after: after.cloned(),
            ..at
        }),
    }
}

fn walk_map(
    node: Node<'_>,
    before: Option<&Value>,
    after: Option<&Value>,
    at: &Change,
    out: &mut Vec<Change>,
) {
    let leaf = node.object().is_some_and(|object| object.atomic);
    let names: BTreeSet<_> = before
        .into_iter()
        .chain(after)
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .collect();
    for name in names {
        let (old, new) = (
            before.and_then(|map| map.get(name)),
            after.and_then(|map| map.get(name)),
        );
        if old != new {
            let plain = !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            let label = if plain {
                format!(".{name}")
            } else {
                format!("[{}]", Value::from(name.as_str()))
            };
            walk(
                node.field(name),
                old,
                new,
                at.descend(name, &label, format!("f:{name}"), leaf),
                out,
            );
        }
    }
}

/// An added or removed list item is one change, not one for each of its fields.
fn walk_item(
    node: Node<'_>,
    before: Option<&Value>,
    after: Option<&Value>,
    at: Change,
    out: &mut Vec<Change>,
) {
    if before.is_some() && after.is_some() {
        walk(node, before, after, at, out);
    } else {
        out.push(Change {
            before: before.cloned(),
            after: after.cloned(),
            ..at
        });
    }
}

fn walk_keyed(
    node: Node<'_>,
    before: &[Value],
    after: &[Value],
    at: Change,
    out: &mut Vec<Change>,
) {
    let index = |items: &[Value]| -> BTreeMap<String, usize> {
        items
            .iter()
            .enumerate()
            .map(|(index, item)| (node.identity(item), index))
            .collect()
    };
    let (old, new) = (index(before), index(after));
    let shared = |items: &[Value]| -> Vec<String> {
        items
            .iter()
            .map(|item| node.identity(item))
            .filter(|id| old.contains_key(id) && new.contains_key(id))
            .collect()
    };
    // With repeated keys or a new order, no item can be paired with its old self.
    if old.len() < before.len() || new.len() < after.len() || shared(before) != shared(after) {
        return out.push(Change {
            before: Some(before.into()),
            after: Some(after.into()),
            ..at
        });
    }
    let removed = before
        .iter()
        .enumerate()
        .filter(|(_, item)| !new.contains_key(&node.identity(item)));
    for (index, item) in removed.chain(after.iter().enumerate()) {
        let id = node.identity(item);
        let label = match node.shape {
            Shape::List(_, ListType::Keyed(keys)) => {
                let text = |value: &Value| {
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), String::from)
                };
                let pairs = keys
                    .iter()
                    .filter_map(|key| Some(format!("{key}={}", text(item.get(key)?))));
                format!("[{}]", pairs.collect::<Vec<_>>().join(","))
            }
            _ => format!("[{index}]"),
        };
        let (was, is) = (
            old.get(&id).map(|i| &before[*i]),
            new.get(&id).map(|i| &after[*i]),
        );
        walk_item(
            node.item(),
            was,
            is,
            at.descend(&index.to_string(), &label, id, false),
            out,
        );
    }
}
