//! Finds the duplicates in lists whose `x-kubernetes-list-type` is `set` or `map`.

use std::collections::HashMap;

use serde_json::Value;

use super::error::{FieldError, Path, Reason};
use super::{Placeholders, ratchet, walk};
use crate::schema::{ListType, Structural};

pub(super) fn check(
    schema: &Structural,
    object: &Value,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let mut errors = Vec::new();
    walk(schema, object, Path::Root, &mut |schema, value, path| {
        if let Value::Array(items) = value {
            errors.extend(check_list(schema, items, unknown, path));
        }
    });
    errors
}

fn check_list(
    schema: &Structural,
    items: &[Value],
    unknown: Placeholders<'_>,
    path: Path<'_>,
) -> Vec<FieldError> {
    let identities = match &schema.list_type {
        ListType::Atomic => return Vec::new(),
        ListType::Set => items.to_vec(),
        ListType::Keyed(keys) => {
            let is_scalar =
                |item: &Value| !item.is_object() && !item.is_null() && !unknown.is(item);
            if let Some(index) = items.iter().position(is_scalar) {
                let detail = "must be an object for an array of list-type map";
                return vec![FieldError::invalid(
                    Path::Index(&path, index),
                    items[index].clone(),
                    detail,
                )];
            }
            items
                .iter()
                .map(|item| ratchet::key_of(keys, item))
                .collect()
        }
    };
    let mut errors = Vec::new();
    let mut counts: HashMap<&Value, usize> = HashMap::new();
    for (index, identity) in identities.iter().enumerate() {
        let count = counts.entry(identity).or_default();
        *count += 1;
        // The server names only the second of equal items.
        if *count == 2 && !unknown.is_in(identity) {
            let error = FieldError::new(Path::Index(&path, index), Reason::Duplicate, "");
            errors.push(error.with_value(identity.clone()));
        }
    }
    errors
}

/// Whether a placeholder keys an item. It may turn out to be another item's key, and then the list is
/// not the one at hand.
pub(super) fn has_unknown_key(
    schema: &Structural,
    items: &[Value],
    unknown: Placeholders<'_>,
) -> bool {
    match &schema.list_type {
        ListType::Atomic => false,
        ListType::Set => items.iter().any(|item| unknown.is_in(item)),
        ListType::Keyed(keys) => items
            .iter()
            .any(|item| keys.iter().any(|key| unknown.is(&item[key]))),
    }
}
