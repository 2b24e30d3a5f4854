//! How the server defaults and prunes a custom resource.

use serde_json::{Map, Value};

use super::normalize;
use crate::schema::{AdditionalProperties, Definition, Structural};

/// What becomes of a null in a field that is not `nullable` and has no default.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// The server drops it as it decodes a create or a patch.
    Drop,
    /// An apply is not decoded that way, so its nulls reach validation, which refuses most of them.
    KeepInvalid,
}

/// Fills in the missing fields that have a default, and the nulls that are not `nullable`.
pub(super) fn default(schema: &Structural, value: &mut Value) {
    if let Some(default) = &schema.default
        && value.is_null()
        && !schema.nullable
    {
        *value = default.clone();
    }
    match value {
        Value::Object(map) => {
            for (name, property) in &schema.properties {
                if let Some(default) = &property.default
                    && !map.contains_key(name)
                {
                    map.insert(name.clone(), default.clone());
                }
            }
            for (name, inner) in map {
                if let Some(field) = schema.field(name) {
                    default(field, inner);
                }
            }
        }
        Value::Array(items) => {
            if let Some(item_schema) = &schema.items {
                for item in items {
                    default(item_schema, item);
                }
            }
        }
        _ => {}
    }
}

/// Removes from an object with its defaults the fields that its CRD does not declare.
pub(super) fn prune(definition: &Definition, object: &mut Value, nulls: Nulls) {
    if !definition.prunes {
        return;
    }
    if let Value::Object(map) = object {
        let keeps_unknown = definition.root.preserves_unknown_fields;
        prune_map(
            &definition.root,
            map,
            Place {
                is_resource: true,
                keeps_unknown,
            },
            nulls,
        );
    }
}

#[derive(Clone, Copy)]
struct Place {
    /// A resource has `apiVersion`, `kind` and `metadata`, whatever its schema says.
    is_resource: bool,
    keeps_unknown: bool,
}

/// `in_preserved_list` is for the items of a list that preserves unknown fields, which then do so too.
fn prune_value(schema: &Structural, value: &mut Value, in_preserved_list: bool, nulls: Nulls) {
    let keeps_unknown = in_preserved_list || schema.preserves_unknown_fields;
    match value {
        Value::Object(map) => {
            let is_resource = schema.embedded_resource;
            if is_resource && let Some(metadata) = map.get_mut("metadata") {
                normalize::object_meta(metadata);
            }
            prune_map(
                schema,
                map,
                Place {
                    is_resource,
                    keeps_unknown,
                },
                nulls,
            );
        }
        Value::Array(items) => {
            let untyped = Structural::default();
            let item_schema = schema.items.as_deref().unwrap_or(&untyped);
            for item in items {
                prune_value(item_schema, item, keeps_unknown, nulls);
            }
        }
        _ => {}
    }
}

fn prune_map(schema: &Structural, map: &mut Map<String, Value>, place: Place, nulls: Nulls) {
    map.retain(|name, value| {
        if place.is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
            return true;
        }
        if let Some(field) = schema.field(name) {
            prune_value(field, value, false, nulls);
            let is_invalid = nulls == Nulls::KeepInvalid && field.refuses_null();
            return !value.is_null() || field.nullable || is_invalid;
        }
        if matches!(schema.additional_properties, AdditionalProperties::Unstated) {
            return place.keeps_unknown;
        }
        // `additionalProperties: true` keeps the key, and declares nothing inside its value.
        prune_value(&Structural::default(), value, false, nulls);
        true
    });
}
