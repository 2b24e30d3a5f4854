//! Judges a custom resource by its CRD, in the server's order and in its words.

mod cel_value;
mod compile;
mod embedded;
mod error;
mod lists;
mod openapi;
mod ratchet;
mod rules;
mod scalars;
mod scale;
#[cfg(test)]
mod tests;

pub(crate) use compile::{LazyPattern, LazyProgram};
pub use error::FieldError;
use error::Path;
pub(crate) use error::{Reason, message};
use serde_json::Value;

use crate::schema::{Definition, Structural};

const RULES_NOT_CHECKED: &str = "some validation rules were not checked because the object was invalid; \
    correct the existing errors to complete validation";

/// What is being judged. An old object has its defaults, like the new one.
#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    Create,
    Update {
        old: &'a Value,
    },
    UpdateStatus {
        old: &'a Value,
    },
    /// An object that a server may have held for long. Nothing is known of how it came about.
    Load,
}

impl<'a> Operation<'a> {
    fn old(self) -> Option<&'a Value> {
        match self {
            Self::Update { old } | Self::UpdateStatus { old } => Some(old),
            Self::Create | Self::Load => None,
        }
    }
}

/// Texts that stand for values which are not known yet. Whatever depends on one is taken to be valid.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placeholders<'a>(pub &'a [String]);

impl Placeholders<'_> {
    pub fn is(self, value: &Value) -> bool {
        self.0.iter().any(|placeholder| value == placeholder)
    }

    /// Whether `value` is one, or holds one.
    pub fn is_in(self, value: &Value) -> bool {
        match value {
            _ if self.0.is_empty() => false,
            Value::Object(map) => map.values().any(|inner| self.is_in(inner)),
            Value::Array(items) => items.iter().any(|item| self.is_in(item)),
            _ => self.is(value),
        }
    }
}

/// What the server would find wrong with `object`, which is defaulted and pruned.
pub(crate) fn validate(
    definition: &Definition,
    operation: Operation<'_>,
    object: &Value,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let root = &definition.root;
    let old = operation.old();
    let is_status = matches!(operation, Operation::UpdateStatus { .. });

    let mut errors = if is_status {
        check_status(root, object, old, unknown)
    } else {
        openapi::check(root, object, old, unknown)
    };
    if let Some(scale) = &definition.scale {
        if !is_status {
            errors.extend(scale::check_spec(scale, object, unknown));
        }
        errors.extend(scale::check_status(scale, object, unknown));
    }
    if !is_status {
        errors.extend(embedded::check(root, object, unknown));
    }
    // An object that has a duplicate anywhere may get more of them.
    let duplicates = lists::check(root, object, unknown);
    if !duplicates.is_empty() && old.is_none_or(|old| lists::check(root, old, unknown).is_empty()) {
        errors.extend(duplicates);
    }

    if !errors.iter().any(|error| error.reason.blocks_rules()) {
        errors.extend(rules::check(root, operation, object, unknown));
    } else if root.has_rules && !matches!(operation, Operation::Load) {
        errors.push(FieldError::invalid(
            Path::Root,
            Value::Null,
            RULES_NOT_CHECKED,
        ));
    }
    errors
}

/// A status write is held to the schema of `status` alone.
fn check_status(
    root: &Structural,
    object: &Value,
    old: Option<&Value>,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let (Some(schema), Some(status)) = (root.properties.get("status"), object.get("status")) else {
        return Vec::new();
    };
    let old_status = old.and_then(|old| old.get("status"));
    let mut errors = openapi::check(schema, status, old_status, unknown);
    for error in &mut errors {
        let dot = if error.field.is_empty() { "" } else { "." };
        error.field = format!("status{dot}{}", error.field);
    }
    errors
}

/// An error for each field of `given` that has a value, and that pruning left out of `stored`.
pub(crate) fn pruned_fields(given: &Value, stored: &Value) -> Vec<FieldError> {
    fn compare(given: &Value, stored: &Value, path: Path<'_>, errors: &mut Vec<FieldError>) {
        for (name, inner) in given.as_object().into_iter().flatten() {
            let field = Path::Field(&path, name);
            match stored.get(name) {
                // Metadata loses its empty values too, which is no error.
                _ if name == "metadata" || inner.is_null() => {}
                Some(kept) => compare(inner, kept, field, errors),
                None => errors.push(FieldError::new(field, Reason::Unknown, "it is dropped")),
            }
        }
        for (index, item) in given.as_array().into_iter().flatten().enumerate() {
            compare(item, &stored[index], Path::Index(&path, index), errors);
        }
    }
    let mut errors = Vec::new();
    compare(given, stored, Path::Root, &mut errors);
    errors
}

/// Visits `value`, and all in it that has a schema.
fn walk(
    schema: &Structural,
    value: &Value,
    path: Path<'_>,
    visit: &mut impl FnMut(&Structural, &Value, Path<'_>),
) {
    visit(schema, value, path);
    if let Value::Object(map) = value {
        for (name, inner) in map {
            if let Some(property) = schema.properties.get(name) {
                walk(property, inner, Path::Field(&path, name), visit);
            } else if let Some(values) = schema.map_values() {
                walk(values, inner, Path::Key(&path, name), visit);
            }
        }
    }
    if let (Value::Array(items), Some(item_schema)) = (value, &schema.items) {
        for (index, item) in items.iter().enumerate() {
            walk(item_schema, item, Path::Index(&path, index), visit);
        }
    }
}
