//! The part of the server's validation that a schema and the naming rules can do.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::schema::{KindInfo, ListType, Node, Shape};
use crate::{Kind, Refusal, RefusalKind, Request, Verb, names, quantity, text};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
const MAX_OBJECT_BYTES: usize = 1536 * 1024;

/// Fields that cannot change once they are set, for the kinds that modules write most.
fn immutable_fields(kind: &Kind, old: &Value) -> &'static [&'static str] {
    match (kind.group(), &*kind.name) {
        ("apps", "Deployment" | "DaemonSet") => &["/spec/selector"],
        ("apps", "StatefulSet") => &["/spec/selector", "/spec/serviceName", "/spec/volumeClaimTemplates"],
        ("batch", "Job") => &["/spec/selector", "/spec/template/spec/containers"],
        ("", "ConfigMap" | "Secret") if old["immutable"] == true => &["/data", "/binaryData", "/immutable"],
        _ => &[],
    }
}

/// Refuses `request` if the server would. It turns `old` into `result`.
///
/// Only what the request brings is checked, so that an odd field in a loaded file blocks nothing.
pub fn check(info: &KindInfo, request: &Request, old: Option<&Value>, result: &Value) -> Result<(), Refusal> {
    problem(info, request, old, result)
        .map_err(|cause| RefusalKind::Invalid.because(format!("it is invalid: {cause}")))
}

fn problem(info: &KindInfo, request: &Request, old: Option<&Value>, result: &Value) -> Result<(), String> {
    if let (true, Some(rule)) = (old.is_none(), names::unmet_rule(&request.target.kind, &request.target.name))
    {
        return Err(format!("metadata.name must be {rule}"));
    }
    if let Some(old) = old {
        let finalizers =
            |object: &Value| object["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        if !old["metadata"]["deletionTimestamp"].is_null()
            && finalizers(result).iter().any(|own| !finalizers(old).contains(own))
        {
            return Err("no finalizer can be added to an object that is being deleted".into());
        }
        let moved = |old: &Value, new: &Value, pointer: &str| {
            old.pointer(pointer).is_some_and(|was| Some(was) != new.pointer(pointer))
        };
        let stored = |value: &Value| super::normalized(info, value.clone());
        let mut fields = immutable_fields(&request.target.kind, old).iter();
        if let Some(pointer) =
            fields.find(|at| moved(old, result, at) && moved(&stored(old), &stored(result), at))
        {
            return Err(format!("{} is immutable", pointer[1..].replace('/', ".")));
        }
    }
    if let Verb::Create(body) | Verb::Apply { body, .. } | Verb::MergePatch(body) = &request.verb {
        // Only an apply refuses unknown fields. Other writes drop them.
        types(info.schema.root(), body, matches!(request.verb, Verb::Apply { .. }))
            .map_err(|e| e.trim_start_matches('.').to_owned())?;
        for pointer in ["/metadata/labels", "/spec/template/metadata/labels", "/spec/selector/matchLabels"] {
            for (name, value) in body.pointer(pointer).and_then(Value::as_object).into_iter().flatten() {
                if !names::is_qualified(name) || !value.as_str().is_none_or(names::is_label_value) {
                    return Err(format!(
                        "the label {name}: {value} must be at most 63 letters, digits or `-_.`"
                    ));
                }
            }
        }
    }
    let annotations = result["metadata"]["annotations"].as_object().into_iter().flatten();
    let bytes: usize = annotations.map(|(name, value)| name.len() + value.as_str().map_or(0, str::len)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        return Err(format!("metadata.annotations may not have more than {MAX_ANNOTATION_BYTES} bytes"));
    }
    if result.to_string().len() > MAX_OBJECT_BYTES {
        return Err(format!("an object may not have more than {MAX_OBJECT_BYTES} bytes"));
    }
    Ok(())
}

/// The error starts with the path from `node` down.
fn types(node: Node<'_>, value: &Value, strict: bool) -> Result<(), String> {
    let is_integer = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let (fits, expected) = match (node.shape, value) {
        (Shape::Any | Shape::Ref(_), _) | (_, Value::Null) => return Ok(()),
        (Shape::Object(shape), Value::Object(map)) => {
            return map.iter().try_for_each(|(name, value)| match node.declared(name) {
                Some(field) => types(field, value, strict).map_err(|error| format!(".{name}{error}")),
                None if strict => {
                    let hint = text::suggestion(name, shape.fields.keys().map(String::as_str));
                    Err(format!(".{name} is not declared in the schema{hint}"))
                }
                None => Ok(()),
            });
        }
        (Shape::List(_, list), Value::Array(items)) => {
            let mut seen = BTreeSet::new();
            return items.iter().enumerate().try_for_each(|(index, item)| {
                if strict && *list != ListType::Atomic && !seen.insert(node.identity(item)) {
                    return Err(format!("[{index}] repeats an earlier entry"));
                }
                types(node.item(), item, strict).map_err(|error| format!("[{index}]{error}"))
            });
        }
        (Shape::Object(_), _) => (false, "a map"),
        (Shape::List(..), _) => (false, "a list"),
        (Shape::String, _) => (value.is_string(), "a string"),
        (Shape::Integer, _) => (is_integer, "an integer"),
        (Shape::Number, _) => (value.is_number(), "a number"),
        (Shape::Boolean, _) => (value.is_boolean(), "true or false"),
        (Shape::IntOrString, _) => (is_integer || value.is_string(), "an integer or a string"),
        (Shape::Quantity, _) => {
            (value.is_number() || value.as_str().and_then(quantity::canonical).is_some(), "a quantity")
        }
    };
    if fits { Ok(()) } else { Err(format!(" must be {expected}")) }
}
