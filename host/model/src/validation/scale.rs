//! Checks the fields that a CRD's scale subresource reads. Ratcheting does not apply to them.

use serde_json::Value;

use super::Placeholders;
use super::error::FieldError;
use crate::schema::Scale;

pub(super) fn check_spec(
    scale: &Scale,
    object: &Value,
    unknown: Placeholders<'_>,
) -> Option<FieldError> {
    check_replicas(&scale.spec_replicas, object, unknown)
}

pub(super) fn check_status(
    scale: &Scale,
    object: &Value,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let mut errors = Vec::from_iter(check_replicas(&scale.status_replicas, object, unknown));
    if let Some(path) = &scale.label_selector
        && let Some(selector) = at(object, path).filter(|selector| !selector.is_string())
    {
        errors.push(FieldError::invalid(
            path,
            selector.clone(),
            "should be a string",
        ));
    }
    errors
}

fn check_replicas(path: &str, object: &Value, unknown: Placeholders<'_>) -> Option<FieldError> {
    let replicas = at(object, path).filter(|replicas| !unknown.is(replicas))?;
    let detail = match replicas.as_i64() {
        None | Some(..0) => "should be a non-negative integer".to_owned(),
        Some(count) if count > i32::MAX.into() => {
            format!("should be less than or equal to {}", i32::MAX)
        }
        Some(_) => return None,
    };
    Some(FieldError::invalid(path, replicas.clone(), detail))
}

fn at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    object.pointer(&path.replace('.', "/"))
}
