//! The OpenAPI keywords that judge one value by itself: its type, text, number or enum.

use serde_json::{Number, Value};
use trimtab_cel::formats;

use super::error::{self, FieldError, Path, Reason};
use crate::schema::{Bound, Structural};
use crate::text;

/// Beyond this a `float64` no longer holds every whole number.
const LARGEST_EXACT_FLOAT: f64 = 9_007_199_254_740_991.0;

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

pub(super) fn check_type(schema: &Structural, value: &Value, path: Path<'_>) -> Option<FieldError> {
    let expected = if schema.int_or_string {
        "integer,string"
    } else {
        &schema.type_name
    };
    let found = type_of(value);
    let fits = match (expected, found) {
        ("", _) => schema.format.is_none() || matches!(found, "null" | "string"),
        (_, "null") => schema.nullable,
        ("number", "integer") => true,
        ("integer" | "integer,string", "number") => value.as_f64().is_some_and(is_whole),
        ("integer,string", _) => matches!(found, "integer" | "string"),
        _ => expected == found,
    };
    if fits {
        return None;
    }
    // Where there is a format, the server speaks of formats and not of types, and overlooks a list.
    match (&schema.format, found) {
        (None, _) | (_, "null" | "string") => Some(FieldError::wrong_type(path, expected, found)),
        (Some(_), "array") => None,
        (Some(format), "integer") => Some(FieldError::wrong_type(path, format, "int64")),
        (Some(format), "number") => Some(FieldError::wrong_type(path, format, "float64")),
        (Some(format), _) => Some(FieldError::wrong_type(path, format, "")),
    }
}

pub(super) fn check_format(schema: &Structural, value: &str, path: Path<'_>) -> Option<FieldError> {
    let format = schema.format.as_ref()?;
    if formats::is_valid(format, value)? {
        return None;
    }
    Some(FieldError::wrong_type(path, format, value))
}

/// The server reports only the first of a text's length and its pattern.
pub(super) fn check_string(schema: &Structural, value: &str, path: Path<'_>) -> Option<FieldError> {
    let length = value.chars().count();
    if let Some(max) = schema.length.max.filter(|max| length > *max) {
        // It counts characters, although it speaks of bytes.
        let detail = format!("may not be more than {}", text::count(max, "byte"));
        return Some(FieldError::new(path, Reason::TooLong, detail));
    }
    if let Some(min) = schema.length.min.filter(|min| length < *min) {
        return Some(should(path, value, format!("be at least {min} chars long")));
    }
    let pattern = schema.pattern.as_ref()?;
    if pattern.rejects(value, path) {
        return Some(should(path, value, format!("match '{}'", pattern.source())));
    }
    None
}

pub(super) fn check_number(
    schema: &Structural,
    number: &Number,
    path: Path<'_>,
) -> Vec<FieldError> {
    let mut errors = Vec::new();
    if let Some(factor) = schema.multiple_of {
        errors.extend(check_multiple(number, factor, path));
    }
    if let Some(minimum) = &schema.minimum {
        errors.extend(check_bound(
            number,
            minimum,
            std::cmp::Ordering::Greater,
            path,
        ));
    }
    if let Some(maximum) = &schema.maximum {
        errors.extend(check_bound(number, maximum, std::cmp::Ordering::Less, path));
    }
    errors
}

fn check_bound(
    number: &Number,
    bound: &Bound,
    wanted: std::cmp::Ordering,
    path: Path<'_>,
) -> Option<FieldError> {
    // The server holds a whole number against the whole part of the limit.
    let (order, limit) = match number.as_i64() {
        Some(whole) => (
            whole.cmp(&(bound.limit as i64)),
            (bound.limit as i64).to_string(),
        ),
        None => (
            number.as_f64()?.partial_cmp(&bound.limit)?,
            error::float(bound.limit),
        ),
    };
    if order == wanted || (order.is_eq() && !bound.exclusive) {
        return None;
    }
    let direction = if wanted.is_gt() { "greater" } else { "less" };
    let or_equal = if bound.exclusive { "" } else { " or equal to" };
    Some(should(
        path,
        number.clone(),
        format!("be {direction} than{or_equal} {limit}"),
    ))
}

fn check_multiple(number: &Number, factor: f64, path: Path<'_>) -> Option<FieldError> {
    // Here too a whole number meets the whole part, so no whole number is a multiple of 0.5.
    let factor = if number.is_i64() {
        factor.trunc()
    } else {
        factor
    };
    if factor <= 0.0 {
        let detail = format!("factor MultipleOf declared for {path} must be positive: {factor}");
        return Some(FieldError::invalid(path, factor, detail));
    }
    let is_multiple = match number.as_i64() {
        Some(whole) => whole % factor as i64 == 0,
        None => is_whole(number.as_f64()? / factor),
    };
    if is_multiple {
        return None;
    }
    Some(should(
        path,
        number.clone(),
        format!("be a multiple of {factor}"),
    ))
}

/// Allows for rounding, so that 0.3 is a multiple of 0.1.
fn is_whole(number: f64) -> bool {
    let nearest = number.round();
    number.abs() <= LARGEST_EXACT_FLOAT && (number - nearest).abs() <= 1e-9 * nearest.abs()
}

pub(super) fn check_enum(schema: &Structural, value: &Value, path: Path<'_>) -> Option<FieldError> {
    let is_same = |allowed: &Value| match (allowed.as_f64(), value.as_f64()) {
        (Some(allowed), Some(number)) => allowed == number,
        // No enum admits a null, not even one that lists it.
        _ => allowed == value && !value.is_null(),
    };
    if schema.allowed_values.is_empty() || schema.allowed_values.iter().any(is_same) {
        return None;
    }
    let mut quoted = Vec::new();
    for allowed in &schema.allowed_values {
        let text = allowed
            .as_str()
            .map_or_else(|| allowed.to_string(), String::from);
        quoted.push(Value::from(text).to_string());
    }
    let detail = format!("supported values: {}", quoted.join(", "));
    Some(FieldError::new(path, Reason::Unsupported, detail).with_value(value.clone()))
}

pub(super) fn should(path: Path<'_>, value: impl Into<Value>, demand: String) -> FieldError {
    FieldError::invalid(path, value, format!("{path} in body should {demand}"))
}
