//! The fields in which two objects differ.

use std::collections::{BTreeMap, BTreeSet};

use jsonptr::Token;
use serde_json::Value;

use crate::schema::{KindInfo, ListType, Node, Shape};
use crate::write::{self, FieldPath, fields};

/// Metadata that the server maintains.
const BOOKKEEPING: [&str; 5] = [
    "resourceVersion",
    "generation",
    "managedFields",
    "uid",
    "creationTimestamp",
];

/// One changed field.
#[derive(Clone, Debug, Default, PartialEq)]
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
    let [before, after] = [before, after].map(|side| side.map(|own| comparable(info, own)));
    let mut changes = Vec::new();
    match (&before, &after) {
        (Some(_), Some(_)) => walk(
            info.schema.root(),
            before.as_ref(),
            after.as_ref(),
            Change::default(),
            &mut changes,
        ),
        (None, None) => {}
        _ => changes.push(Change {
            before,
            after,
            ..Change::default()
        }),
    }
    changes
}

fn comparable(info: &KindInfo, object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|name, _| !BOOKKEEPING.contains(&name.as_str()));
    }
    write::normalized(info, object)
}

/// As [`objects`], for the top-level fields that are given with their earlier values. Both sides are normalized.
pub(crate) fn top_level_fields(
    info: &KindInfo,
    before: &[(String, Option<Value>)],
    after: &Value,
) -> Vec<Change> {
    let root = info.schema.root();
    let mut changes = Vec::new();
    for (name, old) in before {
        let pair = [old.as_ref(), after.get(name)];
        walk_field(root, name, pair, &Change::default(), &mut changes);
    }
    changes
}

/// The values at one field, whether or not they differ. None if `after` lacks the field.
pub fn at(info: &KindInfo, before: &Value, after: &Value, field: &FieldPath) -> Option<Change> {
    let mut node = info.schema.root();
    let mut value = after;
    let mut change = Change::default();
    for element in field {
        let (token, inner) = fields::child(node, value, element)?;
        let label = if value.is_array() {
            item_label(node, inner, &token)
        } else {
            field_label(&token)
        };
        change = change.descend(&token, &label, element.clone(), false);
        node = fields::below(node, element);
        value = inner;
    }
    change.before = fields::get(info, before, field).cloned();
    change.after = Some(value.clone());
    Some(change)
}

fn field_label(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if !name.is_empty() && name.chars().all(is_plain) {
        format!(".{name}")
    } else {
        format!("[{}]", Value::from(name))
    }
}

/// An item of a keyed list goes by its keys, and any other by its index.
fn item_label(list: Node<'_>, item: &Value, index: &str) -> String {
    let Shape::List(_, ListType::Keyed(keys)) = list.shape else {
        return format!("[{index}]");
    };
    let mut pairs = Vec::new();
    for key in keys {
        match item.get(key) {
            Some(Value::String(text)) => pairs.push(format!("{key}={text}")),
            Some(other) => pairs.push(format!("{key}={other}")),
            None => {}
        }
    }
    format!("[{}]", pairs.join(","))
}

impl Change {
    /// Whether the value stays, and only its manager gives it up.
    pub fn is_release(&self) -> bool {
        self.before == self.after
    }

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
    let names: BTreeSet<_> = before
        .into_iter()
        .chain(after)
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .collect();
    for name in names {
        let is_bookkeeping = at.pointer == "/metadata" && BOOKKEEPING.contains(&name.as_str());
        if !is_bookkeeping {
            let pair = [before, after].map(|side| side.and_then(|map| map.get(name)));
            walk_field(node, name, pair, at, out);
        }
    }
}

/// `map` and `at` are those of the map that holds the field.
fn walk_field(
    map: Node<'_>,
    name: &str,
    [before, after]: [Option<&Value>; 2],
    at: &Change,
    out: &mut Vec<Change>,
) {
    if before != after {
        let is_atomic = map.object().is_some_and(|object| object.atomic);
        let inner = at.descend(name, &field_label(name), format!("f:{name}"), is_atomic);
        walk(map.field(name), before, after, inner, out);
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
        let label = item_label(node, item, &index.to_string());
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
