//! Finds the changes that the model cannot see.
//!
//! The model drops an empty value from a built-in kind, as the server mostly does. But where the Go field is
//! a pointer the server stores it, and OpenAPI does not say where that is. The model also prunes a custom
//! resource by a schema, which may be older than the CRD.

use serde_json::Value;

use super::fields::{self, Comparison};
use super::owners::Owners;
use crate::Request;
use crate::diff::{self, Change};
use crate::schema::{KindInfo, Origin};

/// The differences between `old` and `new` that normalizing would hide, and that the server might store.
///
/// `new` is the result of the request as it is spelled. `compared` is their comparison, if it was made.
pub(super) fn changes(
    info: &KindInfo,
    request: &Request,
    owners: &Owners,
    old: &Value,
    new: &Value,
    compared: Option<&Comparison>,
) -> Vec<Change> {
    let is_builtin = info.origin == Origin::Builtin;
    if !is_builtin && !info.may_be_outdated() {
        return Vec::new();
    }
    let mut paths = match compared {
        Some(compared) => compared.changed.paths(),
        None if is_builtin && !request.verb.body().is_some_and(holds_empty) => return Vec::new(),
        None => fields::compare(info, old, new).changed.paths(),
    };

    // The model knows metadata in full.
    paths.retain(|path| path[0] != "f:metadata");
    let mut changes = Vec::new();
    for path in paths {
        let before = fields::get(info, old, &path);
        let after = fields::get(info, new, &path);
        if is_builtin {
            // Owning a field that is not there shows that the server has dropped it before.
            let is_known_to_be_dropped = before.is_none() && owners.owns(&request.manager, &path);
            if is_known_to_be_dropped || !differs_by_empty(before, after) {
                continue;
            }
        }
        changes.extend(diff::at(info, old, new, &path));
    }
    changes
}

/// Whether Go's `omitempty` would drop `value`, unless it is behind a pointer. A list never is.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.is_empty(),
        Value::Array(_) | Value::Null => false,
        scalar => *scalar == "" || *scalar == 0 || *scalar == false,
    }
}

fn holds_empty(value: &Value) -> bool {
    match value {
        _ if is_empty(value) => true,
        Value::Object(map) => map.values().any(holds_empty),
        Value::Array(items) => items.iter().any(holds_empty),
        _ => false,
    }
}

/// Whether one side has an empty value where the other has none.
fn differs_by_empty(before: Option<&Value>, after: Option<&Value>) -> bool {
    match (before, after) {
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            let mut names = before.keys().chain(after.keys());
            names.any(|name| differs_by_empty(before.get(name), after.get(name)))
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            let mut pairs = before.iter().zip(after);
            pairs.any(|(before, after)| differs_by_empty(Some(before), Some(after)))
        }
        (Some(only), None) | (None, Some(only)) => is_empty(only),
        _ => false,
    }
}
