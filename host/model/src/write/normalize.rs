//! How the server respells an object before it stores it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use super::custom::{self, Nulls};
use super::fields::{self, FieldSet};
use super::{defaults, merge};
use crate::quantity;
use crate::schema::{KindInfo, Node, Origin, Shape};

/// Fields of built-in kinds whose `false` or `0` is not stored. OpenAPI does not tell them from
/// fields such as `replicas`, where it is. For fields not listed here, managedFields decide.
const ZERO_IS_ABSENT: [&str; 14] = [
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "minReadySeconds",
    "nodePort",
    "paused",
    "publishNotReadyAddresses",
    "readOnly",
    "stdin",
    "stdinOnce",
    "tty",
    "unschedulable",
];

/// Fields of built-in kinds whose empty string is stored, and means something.
const EMPTY_IS_STORED: [&str; 5] = [
    "storageClassName",
    "volumeAttributesClassName",
    "runtimeClassName",
    "ingressClassName",
    "apiGroup",
];

/// `object` as the server would store it: defaulted, pruned, and with quantities respelled.
pub fn normalized(info: &KindInfo, object: Value) -> Value {
    let mut object = defaulted(info, object);
    prune(info, &mut object, Nulls::Drop);
    object
}

/// The fields in which `object` differs from itself once `fields` are defaulted afresh.
pub(super) fn not_restored(info: &KindInfo, object: &Value, fields: &FieldSet) -> FieldSet {
    let mut stripped = object.clone();
    merge::prune(info.schema.root(), &mut stripped, fields);
    let as_it_is = defaulted(info, object.clone());
    let compared = fields::compare(info, &as_it_is, &defaulted(info, stripped));
    let mut differing = compared.changed;
    differing |= &compared.removed;
    differing
}

/// [`normalized`], but for the pruning of a custom resource.
pub(super) fn defaulted(info: &KindInfo, mut object: Value) -> Value {
    if info.origin == Origin::Builtin {
        convert(&mut object);
        normalize(info.schema.root(), &mut object);
        defaults::fill(&mut object);
        spell_absent_rules(&mut object);
        return object;
    }
    if let Some(metadata) = object.get_mut("metadata") {
        object_meta(metadata);
    }
    if let Some(definition) = info.schema.definition() {
        custom::default(&definition.root, &mut object);
    }
    respell_numbers(&mut object);
    object
}

/// The server writes a role's `rules` even if there are none, so policies go through the field unguarded.
pub(super) fn spell_absent_rules(object: &mut Value) {
    if let Some("Role" | "ClusterRole") = object["kind"].as_str()
        && object["rules"].is_null()
    {
        object["rules"] = Value::Null;
    }
}

pub(super) fn prune(info: &KindInfo, object: &mut Value, nulls: Nulls) {
    if let Some(definition) = info.schema.definition() {
        custom::prune(definition, object, nulls);
    }
}

/// The metadata of a custom resource, or of one embedded in it, passes through a Go struct.
pub(super) fn object_meta(metadata: &mut Value) {
    let node = Node::object_meta();
    if let Value::Object(map) = metadata {
        map.retain(|name, _| node.declared(name).is_some());
    }
    normalize(node, metadata);
}

/// The server reads 1.0 and writes 1.
fn respell_numbers(value: &mut Value) {
    match value {
        Value::Object(map) => map.values_mut().for_each(respell_numbers),
        Value::Array(items) => items.iter_mut().for_each(respell_numbers),
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap_or_default();
            if float.fract() == 0.0 && float.abs() < 9e15 {
                *value = (float as i64).into();
            }
        }
        _ => {}
    }
}

/// Moves a Secret's `stringData` into its `data`, as the server does. What is not text stays, to be refused.
pub fn encode_string_data(secret: &mut Value) {
    let data = &secret["data"];
    if !data.is_null() && !data.is_object() {
        return;
    }
    let Some(Value::Object(plain)) = secret.get_mut("stringData") else {
        return;
    };

    let mut encoded = Map::new();
    plain.retain(|name, value| {
        if let Some(text) = value.as_str() {
            encoded.insert(name.clone(), BASE64_STANDARD.encode(text).into());
        }
        !value.is_string() && !value.is_null()
    });
    if plain.is_empty() {
        super::remove(secret, "stringData");
    }
    for (name, value) in encoded {
        secret["data"][name] = value;
    }
}

/// The changes that the server makes to particular kinds.
fn convert(object: &mut Value) {
    match object["kind"].as_str() {
        Some("Secret") => encode_string_data(object),
        Some("StatefulSet") => {
            for claim in items(object, "/spec/volumeClaimTemplates") {
                claim.retain(|name, _| name == "metadata" || name == "spec");
            }
        }
        Some("RoleBinding" | "ClusterRoleBinding") => {
            for subject in items(object, "/subjects") {
                if subject
                    .get("kind")
                    .is_some_and(|kind| kind == "ServiceAccount")
                {
                    subject.retain(|name, value| name != "apiGroup" || value != "");
                } else {
                    subject
                        .entry("apiGroup")
                        .or_insert("rbac.authorization.k8s.io".into());
                }
            }
        }
        _ => {}
    }
}

fn items<'a>(
    object: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Map<String, Value>> {
    object
        .pointer_mut(pointer)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0 || *value == "" || value.as_object().is_some_and(Map::is_empty)
}

/// Respells a value as a trip through its Go type would.
fn normalize(node: Node<'_>, value: &mut Value) {
    match (node.shape, &mut *value) {
        (Shape::Quantity, Value::String(_) | Value::Number(_)) => {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), String::from);
            *value = quantity::canonical(&text).unwrap_or(text).into();
        }
        (Shape::List(..), Value::Array(items)) => {
            for item in items {
                normalize(node.item(), item);
            }
        }
        (Shape::Object(shape), Value::Object(map)) => {
            // In a Go map of strings, null is read as the empty string.
            if shape.fields.is_empty() && shape.rest == Some(Shape::String) {
                for value in map.values_mut().filter(|value| value.is_null()) {
                    *value = "".into();
                }
            }
            // Unknown fields are kept: they may come from a server newer than the table.
            map.retain(|name, value| !value.is_null() || *node.field(name).shape == Shape::Any);
            for (name, default) in shape
                .defaults
                .iter()
                .filter(|(_, default)| !is_zero(default))
            {
                // To Go, an empty string is no value.
                if map.get(name).is_none_or(|given| given == "") {
                    map.insert(name.clone(), default.clone());
                }
            }
            map.retain(|name, value| {
                let field = node.field(name);
                normalize(field, value);
                !(shape.fields.contains_key(name)
                    && is_omitted(field, name, value, shape.defaults.get(name)))
            });
        }
        _ => respell_numbers(value),
    }
}

/// Whether a struct field with this value means the same as no field.
fn is_omitted(field: Node<'_>, name: &str, value: &Value, default: Option<&Value>) -> bool {
    // In a CRD, `default: ""` is a default, and `subresources: {status: {}}` turns the subresource on.
    let is_raw_default = name == "default" && *field.shape == Shape::Any;
    let is_subresource =
        name == "status" && field.object().is_some_and(|shape| shape.rest.is_some());
    if is_raw_default || is_subresource {
        return false;
    }
    match value {
        Value::Array(items) => items.is_empty(),
        // An empty struct such as `emptyDir: {}` says something, unless the server always has it.
        Value::Object(map) => {
            map.is_empty()
                && (default.is_some() || field.object().is_some_and(|o| o.fields.is_empty()))
        }
        Value::String(text) => text.is_empty() && !EMPTY_IS_STORED.contains(&name),
        _ => is_zero(value) && ZERO_IS_ABSENT.contains(&name),
    }
}
