//! Fields that an apply shares with another manager.

use jsonptr::PointerBuf;
use serde_json::Value;

use super::fields::{self, FieldPath};
use super::owners::Owners;
use crate::schema::{KindInfo, Node};

/// As a token of a pointer, every item of a list or key of a map.
const EVERY: &str = "*";

/// Whether `body` has at `field` a value that says nothing, such as `caBundle: ""` or `rules: []`.
pub fn is_placeholder(info: &KindInfo, body: &Value, field: &FieldPath) -> bool {
    match fields::get(info, body, field) {
        Some(Value::Null) => true,
        Some(Value::String(text)) => text.is_empty(),
        Some(Value::Array(items)) => items.is_empty(),
        Some(Value::Object(map)) => map.is_empty(),
        _ => false,
    }
}

/// Changes the body of an apply by `manager` so that it leaves `current` as it is at `pointers`.
///
/// A field that another manager owns is left out. Any other must stay in the body, or the apply would remove
/// it, and gets its current value. The result says whether one did: the body is then good only for this
/// version of the object.
pub fn leave_alone(
    info: &KindInfo,
    body: &mut Value,
    current: &Value,
    manager: &str,
    pointers: &[PointerBuf],
) -> bool {
    let mut walk = Walk {
        owners: Owners::of(current),
        manager,
        path: FieldPath::new(),
        has_copied: false,
    };
    for pointer in pointers {
        let tokens: Vec<_> = pointer
            .tokens()
            .map(|token| token.decoded().into_owned())
            .collect();
        walk.visit(info.schema.root(), body, current, &tokens, false);
    }
    walk.has_copied
}

struct Walk<'a> {
    owners: Owners,
    manager: &'a str,
    /// The way to the value being visited, as far as managedFields go.
    path: FieldPath,
    has_copied: bool,
}

impl Walk<'_> {
    /// `in_atomic` says that the value is part of one that is owned and replaced whole.
    fn visit(
        &mut self,
        node: Node<'_>,
        body: &mut Value,
        current: &Value,
        tokens: &[String],
        in_atomic: bool,
    ) {
        let [token, rest @ ..] = tokens else { return };
        let in_atomic = in_atomic || node.is_leaf(current);
        match (body, current) {
            (Value::Array(items), Value::Array(current_items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if token != EVERY && *token != index.to_string() {
                        continue;
                    }
                    let identity = node.identity(item);
                    let counterpart = if in_atomic {
                        current_items.get(index)
                    } else {
                        current_items
                            .iter()
                            .find(|own| node.identity(own) == identity)
                    };
                    // An item that is new has nothing yet to leave alone.
                    if let Some(counterpart) = counterpart {
                        self.path.push(identity);
                        self.visit(node.item(), item, counterpart, rest, in_atomic);
                        self.path.pop();
                    }
                }
            }
            (Value::Object(map), Value::Object(_)) => {
                let names: Vec<String> = if token == EVERY {
                    map.keys().cloned().collect()
                } else {
                    vec![token.clone()]
                };
                for name in names {
                    self.path.push(format!("f:{name}"));
                    if rest.is_empty() {
                        match self.value_to_keep(current.get(&name), in_atomic) {
                            Some(value) => map.insert(name, value),
                            None => map.remove(&name),
                        };
                    } else if let Some(inner) = map.get_mut(&name) {
                        self.visit(node.field(&name), inner, &current[&name], rest, in_atomic);
                    }
                    self.path.pop();
                }
            }
            _ => {}
        }
    }

    fn value_to_keep(&mut self, current: Option<&Value>, in_atomic: bool) -> Option<Value> {
        let current = current?;
        if !in_atomic && !self.owners.owns_alone(self.manager, &self.path) {
            return None;
        }
        self.has_copied = true;
        Some(current.clone())
    }
}
