//! Reads the server's OpenAPI v3 documents, and the schemas inside CRDs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ListType, ObjectShape, Shape, Types};
use crate::Kind;

pub(super) const OBJECT_META: &str = "meta.v1.ObjectMeta";

/// Defaults that the server's code sets and its OpenAPI does not state. Those inside atomic values
/// matter most: there managedFields cannot tell a default from a field that a module dropped.
fn unstated_defaults(name: &str) -> Value {
    match name {
        "apps.v1.DeploymentSpec" | "apps.v1.StatefulSetSpec" => json!({"replicas": 1}),
        "core.v1.ObjectFieldSelector" => json!({"apiVersion": "v1"}),
        "core.v1.ResourceFieldSelector" => json!({"divisor": "0"}),
        "core.v1.PersistentVolumeClaimSpec" => json!({"volumeMode": "Filesystem"}),
        "core.v1.ServiceAccountTokenProjection" => json!({"expirationSeconds": 3600}),
        "networking.v1.NetworkPolicyPort" => json!({"protocol": "TCP"}),
        "rbac.v1.RoleRef" => json!({"apiGroup": "rbac.authorization.k8s.io"}),
        _ => json!({}),
    }
}

/// The kinds and types of one or more API groups.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// By `apiVersion` and kind, joined by a space.
    pub kinds: BTreeMap<String, Entry>,
    /// The types that they refer to.
    pub types: Types,
    /// The whole schemas of the custom kinds, by the name of their type.
    #[serde(skip)]
    pub(super) custom_schemas: BTreeMap<String, Value>,
}

/// One kind in a [`Table`].
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its name in URLs.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether it has a status subresource.
    pub status: bool,
    /// The name of its type.
    pub root: String,
}

pub(super) fn id(kind: &Kind) -> String {
    format!("{} {}", kind.api_version, kind.name)
}

impl Table {
    /// Whether it describes `kind`.
    pub fn has(&self, kind: &Kind) -> bool {
        self.kinds.contains_key(&id(kind))
    }

    /// Adds the document of one group and version.
    pub fn add(&mut self, document: &Value) {
        for (path, operations) in document["paths"].as_object().into_iter().flatten() {
            let Some((collection, subresource)) = path.split_once("/{name}") else {
                continue;
            };
            let kind = &operations["get"]["x-kubernetes-group-version-kind"];
            let reply =
                &operations["get"]["responses"]["200"]["content"]["application/json"]["schema"];
            let (Some(id), Shape::Ref(root)) = (kind_id(kind), shape(reply)) else {
                continue;
            };
            if subresource == "/status" {
                self.kinds.entry(id).or_default().status = true;
            } else if subresource.is_empty() && operations["get"]["x-kubernetes-action"] == "get" {
                let entry = self.kinds.entry(id).or_default();
                entry.plural = collection.rsplit('/').next().unwrap_or_default().into();
                entry.namespaced = collection.contains("{namespace}");
                entry.root = root.clone();
                self.add_type(&root, document);
            }
        }
    }

    fn add_type(&mut self, root: &str, document: &Value) {
        let schemas = document["components"]["schemas"]
            .as_object()
            .into_iter()
            .flatten();
        let schemas: BTreeMap<_, _> = schemas
            .map(|(name, schema)| (type_name(name), schema))
            .collect();
        let mut wanted = vec![root.to_owned()];
        while let Some(name) = wanted.pop() {
            let (false, Some(schema)) =
                (self.types.contains_key(&name), schemas.get(name.as_str()))
            else {
                continue;
            };
            let mut shape = if name == "resource.Quantity" {
                Shape::Quantity
            } else {
                shape(schema)
            };
            if let (Shape::Object(object), Value::Object(defaults)) =
                (&mut shape, unstated_defaults(&name))
            {
                object.defaults.extend(defaults);
            }
            if name == root && is_from_crd(schema) {
                self.custom_schemas.insert(name.clone(), (*schema).clone());
            }
            references(&shape, &mut wanted);
            self.types.insert(name, shape);
        }
    }
}

/// Only a CRD's OpenAPI lacks the marks of Go structs, such as a default of `{}` for metadata. A CRD
/// whose schema the server does not publish has no metadata at all.
fn is_from_crd(schema: &Value) -> bool {
    let metadata = &schema["properties"]["metadata"];
    metadata.is_object() && metadata["default"].is_null()
}

fn kind_id(kind: &Value) -> Option<String> {
    let (group, version, name) = (
        kind["group"].as_str()?,
        kind["version"].as_str()?,
        kind["kind"].as_str()?,
    );
    Some(if group.is_empty() {
        format!("{version} {name}")
    } else {
        format!("{group}/{version} {name}")
    })
}

fn type_name(reference: &str) -> &str {
    let name = reference.rsplit('/').next().unwrap_or(reference);
    let prefixes = [
        "io.k8s.api.",
        "io.k8s.apimachinery.pkg.apis.",
        "io.k8s.apimachinery.pkg.api.",
    ];
    prefixes
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name)
}

fn references(shape: &Shape, found: &mut Vec<String>) {
    match shape {
        Shape::Ref(name) => found.push(name.clone()),
        Shape::List(item, _) => references(item, found),
        Shape::Object(object) => object
            .fields
            .values()
            .chain(&object.rest)
            .for_each(|inner| references(inner, found)),
        _ => {}
    }
}

/// The named type that `schema` refers to.
pub(super) fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"]
        .as_str()
        .or(schema["allOf"][0]["$ref"].as_str())
}

/// The shape that an OpenAPI schema describes.
pub(super) fn shape(schema: &Value) -> Shape {
    if let Some(reference) = reference(schema) {
        return Shape::Ref(type_name(reference).into());
    }
    if schema["x-kubernetes-int-or-string"] == true || schema["format"] == "int-or-string" {
        return Shape::IntOrString;
    }
    match schema["type"].as_str() {
        Some("string") => Shape::String,
        Some("integer") => Shape::Integer,
        Some("number") => Shape::Number,
        Some("boolean") => Shape::Boolean,
        Some("array") => Shape::List(Box::new(shape(&schema["items"])), list_type(schema)),
        Some("object") => Shape::Object(Box::new(object_shape(schema))),
        _ => Shape::Any,
    }
}

pub(super) fn list_type(schema: &Value) -> ListType {
    let merges = schema["x-kubernetes-patch-strategy"]
        .as_str()
        .is_some_and(|strategy| strategy.contains("merge"));
    match (
        schema["x-kubernetes-list-type"].as_str(),
        schema["x-kubernetes-patch-merge-key"].as_str(),
    ) {
        (Some("map"), _) => {
            let keys = schema["x-kubernetes-list-map-keys"]
                .as_array()
                .into_iter()
                .flatten();
            ListType::Keyed(
                keys.filter_map(|key| Some(key.as_str()?.to_owned()))
                    .collect(),
            )
        }
        (Some("set"), _) => ListType::Set,
        (None, Some(key)) if merges => ListType::Keyed(vec![key.into()]),
        (None, None) if merges => ListType::Set,
        _ => ListType::Atomic,
    }
}

fn object_shape(schema: &Value) -> ObjectShape {
    let properties = || schema["properties"].as_object().into_iter().flatten();
    let open =
        schema["x-kubernetes-preserve-unknown-fields"] == true || schema["properties"].is_null();
    let mut object = ObjectShape {
        fields: properties()
            .map(|(name, field)| (name.clone(), shape(field)))
            .collect(),
        defaults: properties()
            .filter_map(|(name, field)| Some((name.clone(), field.get("default")?.clone())))
            .collect(),
        rest: schema
            .get("additionalProperties")
            .map(shape)
            .or(open.then_some(Shape::Any)),
        atomic: schema["x-kubernetes-map-type"] == "atomic",
    };
    if schema["x-kubernetes-preserve-unknown-fields"] == true {
        allow_unknown_fields(&mut object);
    }
    if schema["x-kubernetes-embedded-resource"] == true {
        add_identity(&mut object);
    }
    object
}

/// Anywhere below `x-kubernetes-preserve-unknown-fields` an apply may name an unknown field, even where
/// it is then pruned.
fn allow_unknown_fields(object: &mut ObjectShape) {
    let rest = object.rest.get_or_insert(Shape::Any);
    for mut shape in object.fields.values_mut().chain([rest]) {
        while let Shape::List(item, _) = shape {
            shape = item;
        }
        if let Shape::Object(inner) = shape {
            allow_unknown_fields(inner);
        }
    }
}

/// Declares the fields that every resource has, whatever its CRD says.
pub(super) fn add_identity(object: &mut ObjectShape) {
    object.fields.insert("apiVersion".into(), Shape::String);
    object.fields.insert("kind".into(), Shape::String);
    object
        .fields
        .insert("metadata".into(), Shape::Ref(OBJECT_META.into()));
}
