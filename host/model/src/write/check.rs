//! The part of the server's validation that a schema, a CRD and the naming rules can do.

use serde_json::Value;

use super::types::TypeCheck;
use super::{
    MODULE_MANAGER_PREFIX, builtin, confine, identity, immutable, merge, normalized, remove,
};
use crate::schema::{Definition, KindInfo, Node, Origin};
use crate::validation::{self, Operation, Placeholders};
use crate::{FieldError, Object, Refusal, RefusalKind, Request, Verb, names};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
const MAX_OBJECT_BYTES: usize = 1536 * 1024;

/// Refuses `request` if the server would. It turns `old` into `result`.
///
/// A custom resource is judged whole, by its CRD. Of anything else only what the request brings is
/// checked, so that an odd field in a loaded file blocks nothing.
pub fn check(
    info: &KindInfo,
    request: &Request,
    old: Option<&Value>,
    result: &Value,
) -> Result<(), Refusal> {
    check_with_placeholders(info, request, old, result, &[])
}

/// [`check`], where each of `placeholders` stands for a value that is not known yet. It refuses only
/// what the server would refuse whatever those values are.
pub fn check_with_placeholders(
    info: &KindInfo,
    request: &Request,
    old: Option<&Value>,
    result: &Value,
    placeholders: &[String],
) -> Result<(), Refusal> {
    let unknown = Placeholders(placeholders);
    let invalid = |cause| RefusalKind::Invalid.because(format!("it is invalid: {cause}"));
    match old {
        Some(old) => check_update(info, request, old, result, unknown).map_err(invalid)?,
        None => check_name(request).map_err(invalid)?,
    }
    check_body(info, request, unknown).map_err(invalid)?;
    check_rolling_update(request, result).map_err(invalid)?;
    check_strategy_type(request, result).map_err(invalid)?;
    check_size(result).map_err(invalid)?;
    // A scenario's own objects may be as sketchy as those in a file.
    if info.origin == Origin::Builtin && request.manager.starts_with(MODULE_MANAGER_PREFIX) {
        builtin::check(info, request, old, result, unknown).map_err(invalid)?;
    }
    if let Some(definition) = info.schema.definition() {
        let errors = check_custom(info, definition, request, old, result, unknown);
        if !errors.is_empty() {
            return Err(RefusalKind::Invalid.because(validation::message(&request.target, &errors)));
        }
    }
    Ok(())
}

/// Whether a write that bears only on these `parts` of `object` can be checked without the rest.
///
/// That holds for the metadata of a built-in object, unless it is near the limit on size. A Secret's
/// annotations must fit its type, and a CRD's rules may read any field.
pub fn is_judged_by_metadata(info: &KindInfo, object: &Object, parts: &Value) -> bool {
    info.origin == Origin::Builtin
        && builtin::has_only_metadata(parts)
        && !object.key().kind.is("", "Secret")
        && object.size() < MAX_OBJECT_BYTES / 2
}

/// What its CRD finds wrong with an object from a file. The errors quote nothing of its content.
pub fn check_loaded(info: &KindInfo, object: &Value) -> Vec<FieldError> {
    let Some(definition) = info.schema.definition() else {
        return Vec::new();
    };
    let stored = normalized(info, object.clone());
    let mut errors = validation::validate(
        definition,
        Operation::Load,
        &stored,
        Placeholders::default(),
    );
    errors.extend(validation::pruned_fields(object, &stored));
    errors.into_iter().map(FieldError::without_value).collect()
}

fn check_custom(
    info: &KindInfo,
    definition: &Definition,
    request: &Request,
    old: Option<&Value>,
    result: &Value,
    unknown: Placeholders<'_>,
) -> Vec<FieldError> {
    let Some(given) = old else {
        let new = unpruned(info, request, result.clone());
        return validation::validate(definition, Operation::Create, &new, unknown);
    };
    // The server defaults and prunes an object as it reads it, by the CRD as it is now. `perform` leaves
    // as given the parts that a write does not change.
    let old = &normalized(info, given.clone());
    let mut new = result.as_object().cloned().unwrap_or_default();
    new.retain(|name, part| given.get(name) != Some(part));
    for (name, part) in old.as_object().into_iter().flatten() {
        if result.get(name).is_some() {
            new.entry(name).or_insert_with(|| part.clone());
        }
    }
    let operation = if request.status {
        Operation::UpdateStatus { old }
    } else {
        Operation::Update { old }
    };
    validation::validate(
        definition,
        operation,
        &unpruned(info, request, new.into()),
        unknown,
    )
}

/// The server validates an apply before it prunes it, so the fields that `result` has lost count too.
fn unpruned(info: &KindInfo, request: &Request, mut result: Value) -> Value {
    let Verb::Apply { body, .. } = &request.verb else {
        return result;
    };
    let mut body = confine(info, request, &identity(&request.target), body.clone());
    remove(&mut body, "metadata");
    merge::restore(info.schema.root(), &mut result, &body);
    result
}

fn check_name(request: &Request) -> Result<(), String> {
    match names::unmet_rule(&request.target.kind, &request.target.name) {
        Some(rule) => Err(format!("metadata.name must be {rule}")),
        None => Ok(()),
    }
}

fn check_update(
    info: &KindInfo,
    request: &Request,
    old: &Value,
    result: &Value,
    unknown: Placeholders<'_>,
) -> Result<(), String> {
    if !old["metadata"]["deletionTimestamp"].is_null() {
        let had = old["metadata"]["finalizers"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let mut finalizers = result["metadata"]["finalizers"]
            .as_array()
            .into_iter()
            .flatten();
        if finalizers.any(|finalizer| !had.contains(finalizer) && !unknown.is(finalizer)) {
            return Err("no finalizer can be added to an object that is being deleted".into());
        }
    }
    match immutable::first_changed(info, &request.target.kind, old, result, unknown) {
        Some(pointer) => Err(format!("{} is immutable", pointer[1..].replace('/', "."))),
        None => Ok(()),
    }
}

fn check_body(info: &KindInfo, request: &Request, unknown: Placeholders<'_>) -> Result<(), String> {
    let (Verb::Create(body) | Verb::Apply { body, .. } | Verb::MergePatch(body)) = &request.verb
    else {
        return Ok(());
    };
    let is_apply = matches!(request.verb, Verb::Apply { .. });
    let has_crd = info.schema.definition().is_some();
    let types = TypeCheck {
        is_apply,
        has_crd,
        unknown,
    };
    if has_crd && !is_apply {
        // The CRD's validation judges the rest, and lets through what has not changed.
        types
            .check(Node::object_meta(), &body["metadata"])
            .map_err(|error| format!("metadata{error}"))?;
    } else {
        types
            .check(info.schema.root(), body)
            .map_err(|error| error.trim_start_matches('.').to_owned())?;
    }
    // In a custom kind a template or a selector holds whatever its CRD allows.
    let label_maps: &[&str] = match info.origin {
        Origin::Builtin => &[
            "/metadata/labels",
            "/spec/template/metadata/labels",
            "/spec/selector/matchLabels",
        ],
        Origin::Custom | Origin::Unknown => &["/metadata/labels"],
    };
    for pointer in label_maps {
        for (name, value) in body
            .pointer(pointer)
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            let is_valid_value =
                unknown.is(value) || value.as_str().is_none_or(names::is_label_value);
            if !names::is_qualified(name) || !is_valid_value {
                return Err(format!(
                    "the label {name}: {value} must be at most 63 letters, digits or `-_.`"
                ));
            }
        }
    }
    Ok(())
}

/// A Deployment must be allowed to add a Pod or to lose one, or it could never roll.
fn check_rolling_update(request: &Request, result: &Value) -> Result<(), String> {
    let sets_strategy = request
        .verb
        .body()
        .is_some_and(|body| body.pointer("/spec/strategy").is_some());
    let limits = &result["spec"]["strategy"]["rollingUpdate"];
    let is_zero = |field: &str| limits[field] == 0 || limits[field] == "0%";
    if request.target.kind.is("apps", "Deployment")
        && sets_strategy
        && is_zero("maxSurge")
        && is_zero("maxUnavailable")
    {
        return Err(
            "spec.strategy.rollingUpdate.maxUnavailable may not be 0 when `maxSurge` is 0".into(),
        );
    }
    Ok(())
}

/// The limits of a rolling update are often defaults, which stay behind when the type changes.
fn check_strategy_type(request: &Request, result: &Value) -> Result<(), String> {
    let kind = &request.target.kind;
    let field = match (kind.group(), &*kind.name) {
        ("apps", "Deployment") => "strategy",
        ("apps", "StatefulSet") => "updateStrategy",
        _ => return Ok(()),
    };
    let strategy = &result["spec"][field];
    match strategy["type"].as_str() {
        Some(other @ ("Recreate" | "OnDelete"))
            if !request.status && strategy["rollingUpdate"].is_object() =>
        {
            Err(format!(
                "spec.{field}.rollingUpdate may not be specified when its type is {other}"
            ))
        }
        _ => Ok(()),
    }
}

fn check_size(result: &Value) -> Result<(), String> {
    let annotations = result["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten();
    let bytes: usize = annotations
        .map(|(name, value)| name.len() + value.as_str().map_or(0, str::len))
        .sum();
    if bytes > MAX_ANNOTATION_BYTES {
        return Err(format!(
            "metadata.annotations may not have more than {MAX_ANNOTATION_BYTES} bytes"
        ));
    }
    if result.to_string().len() > MAX_OBJECT_BYTES {
        return Err(format!(
            "an object may not have more than {MAX_OBJECT_BYTES} bytes"
        ));
    }
    Ok(())
}
