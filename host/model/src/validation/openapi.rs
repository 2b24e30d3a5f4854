//! Holds a value to the OpenAPI keywords of its schema.

use serde_json::{Map, Value};

use super::error::{FieldError, Path, Reason};
use super::ratchet::{self, OldItems};
use super::scalars::{self, should};
use super::{Placeholders, lists};
use crate::schema::{AdditionalProperties, Count, Structural};
use crate::text;

/// The errors in `value`. Those in the parts that are the same in `old` are let through.
pub(super) fn check(
    schema: &Structural,
    value: &Value,
    old: Option<&Value>,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let mut validator = Validator::new(unknown);
    validator.value(schema, value, old, Path::Root);
    validator.errors
}

struct Validator<'a> {
    unknown: Placeholders<'a>,
    errors: Vec<FieldError>,
    /// How much of the schema applied, as the server counts it. When all the alternatives of an `anyOf`
    /// or a `oneOf` fail, the errors of the one that counts highest are shown.
    matches: usize,
}

impl<'a> Validator<'a> {
    fn new(unknown: Placeholders<'a>) -> Self {
        Self {
            unknown,
            errors: Vec::new(),
            matches: 0,
        }
    }

    fn value(&mut self, schema: &Structural, value: &Value, old: Option<&Value>, path: Path<'_>) {
        let is_ratcheted =
            old.is_some_and(|old| ratchet::is_unchanged(schema, value, old, self.unknown));
        if is_ratcheted || self.unknown.is(value) {
            return;
        }
        let type_error = scalars::check_type(schema, value, path);
        self.matches += matches(schema, value, type_error.is_none());
        self.errors.extend(type_error);

        let is_known = !self.unknown.is_in(value);
        if is_known && !value.is_null() {
            self.alternatives(schema, value, path);
        }
        match value {
            Value::String(text) => {
                self.errors
                    .extend(scalars::check_string(schema, text, path));
                self.errors
                    .extend(scalars::check_format(schema, text, path));
            }
            Value::Number(number) => self
                .errors
                .extend(scalars::check_number(schema, number, path)),
            Value::Array(items) => self.list(schema, items, old, path),
            _ => {}
        }
        if is_known {
            self.errors.extend(scalars::check_enum(schema, value, path));
        }
        if let Value::Object(map) = value {
            self.map(schema, map, old, path);
        }
    }

    fn list(&mut self, schema: &Structural, items: &[Value], old: Option<&Value>, path: Path<'_>) {
        if lists::has_unknown_key(schema, items, self.unknown) {
            return;
        }
        if let Some(item_schema) = &schema.items {
            let old_items = OldItems::new(schema, old);
            for (index, item) in items.iter().enumerate() {
                self.value(
                    item_schema,
                    item,
                    old_items.get(item),
                    Path::Index(&path, index),
                );
            }
        }
        self.count(&schema.item_count, items.len(), "items", path);
    }

    fn map(
        &mut self,
        schema: &Structural,
        map: &Map<String, Value>,
        old: Option<&Value>,
        path: Path<'_>,
    ) {
        self.count(&schema.property_count, map.len(), "properties", path);
        for (name, inner) in map {
            if let Some(field) = schema.field(name) {
                let old_inner = old.and_then(|old| old.get(name));
                self.value(field, inner, old_inner, Path::Field(&path, name));
            } else if matches!(
                schema.additional_properties,
                AdditionalProperties::Forbidden
            ) {
                let detail = format!("{path}.{name} in body is a forbidden property");
                self.errors
                    .push(FieldError::invalid(path, name.as_str(), detail));
            }
        }
        for name in &schema.required {
            if !map.contains_key(name) {
                self.errors.push(FieldError::new(
                    Path::Field(&path, name),
                    Reason::Required,
                    "",
                ));
            }
        }
    }

    fn count(&mut self, limits: &Count, count: usize, noun: &str, path: Path<'_>) {
        if let Some(min) = limits.min.filter(|min| count < *min) {
            self.errors
                .push(should(path, count, format!("have at least {min} {noun}")));
        }
        if let Some(max) = limits.max.filter(|max| count > *max) {
            let detail = format!("must have at most {}", text::count(max, "item"));
            self.errors
                .push(FieldError::new(path, Reason::TooMany, detail).with_value(count));
        }
    }

    /// `anyOf`, `oneOf`, `allOf` and `not`. Nothing inside them is ratcheted.
    fn alternatives(&mut self, schema: &Structural, value: &Value, path: Path<'_>) {
        let unknown = self.unknown;
        let attempt = |alternative: &Structural| {
            let mut validator = Self::new(unknown);
            validator.value(alternative, value, None, path);
            validator
        };
        if !schema.any_of.is_empty() {
            let attempts = Vec::from_iter(schema.any_of.iter().map(attempt));
            if valid_count(&attempts) == 0 {
                self.fail(path, "must validate at least one schema (anyOf)");
            }
            self.take_best(attempts);
        }
        if !schema.one_of.is_empty() {
            let attempts = Vec::from_iter(schema.one_of.iter().map(attempt));
            let demand = "must validate one and only one schema (oneOf)";
            match valid_count(&attempts) {
                0 => {
                    self.fail(path, &format!("{demand}. Found none valid"));
                    self.take_best(attempts);
                }
                1 => self.take_best(attempts),
                valid => self.fail(path, &format!("{demand}. Found {valid} valid alternatives")),
            }
        }
        if !schema.all_of.is_empty() {
            let attempts = Vec::from_iter(schema.all_of.iter().map(attempt));
            let valid = valid_count(&attempts);
            for attempt in attempts {
                self.take(attempt);
            }
            if valid == 0 {
                self.fail(
                    path,
                    "must validate all the schemas (allOf). None validated",
                );
            } else if valid < schema.all_of.len() {
                self.fail(path, "must validate all the schemas (allOf)");
            }
        }
        if schema
            .not
            .as_deref()
            .is_some_and(|not| attempt(not).errors.is_empty())
        {
            self.fail(path, "must not validate the schema (not)");
        }
    }

    /// The server names the field only in the text of such an error.
    fn fail(&mut self, path: Path<'_>, demand: &str) {
        self.errors.push(FieldError::invalid(
            Path::Root,
            "",
            format!("\"{path}\" {demand}"),
        ));
    }

    /// Takes the first valid attempt, or else the first of those that came nearest.
    fn take_best(&mut self, attempts: Vec<Self>) {
        let mut best: Option<Self> = None;
        for attempt in attempts {
            if attempt.errors.is_empty() {
                return self.take(attempt);
            }
            if best
                .as_ref()
                .is_none_or(|best| attempt.matches > best.matches)
            {
                best = Some(attempt);
            }
        }
        if let Some(best) = best {
            self.take(best);
        }
    }

    fn take(&mut self, attempt: Self) {
        self.errors.extend(attempt.errors);
        self.matches += attempt.matches;
    }
}

fn valid_count(attempts: &[Validator<'_>]) -> usize {
    attempts
        .iter()
        .filter(|attempt| attempt.errors.is_empty())
        .count()
}

/// What one value adds to [`Validator::matches`]: one for each of the server's validators that looks at
/// it, and one more for some of them.
fn matches(schema: &Structural, value: &Value, has_right_type: bool) -> usize {
    let is_typed = schema.int_or_string || !schema.type_name.is_empty() || schema.format.is_some();
    let for_type = if is_typed {
        1 + usize::from(has_right_type)
    } else {
        0
    };
    match value {
        Value::Null => usize::from(has_right_type),
        Value::Bool(_) => for_type + 4,
        Value::String(_) if schema.format.is_some() => for_type + 6,
        Value::String(_) | Value::Object(_) => for_type + 5,
        Value::Number(_) | Value::Array(_) => for_type + 6,
    }
}
