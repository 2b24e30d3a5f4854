//! A CustomResourceDefinition, derived from the Rust types of its spec and status.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Kind;

const ANY: &str = "x-kubernetes-preserve-unknown-fields";

/// A CustomResourceDefinition with one version, for [`crate::Manifest::carries`].
///
/// Comments become descriptions, and serde's defaults and schemars' ranges become the server's. A type
/// that Kubernetes cannot describe, such as an enum with fields, is taken unchecked.
///
/// ```
/// # use trimtab_sdk::{Crd, prelude::*};
/// #[derive(schemars::JsonSchema)]
/// struct Spec {
///     image: String,
/// }
///
/// let crd = json!(Crd::new::<Spec>(&Kind::new("example.com/v1", "Site"), "sites"));
/// assert_eq!(crd["metadata"]["name"], "sites.example.com");
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Crd(Value);

impl Crd {
    /// A namespaced kind with this spec. Its status has conditions and `observedGeneration`.
    pub fn new<Spec: JsonSchema>(kind: &Kind, plural: &str) -> Self {
        let (group, version) = kind.api_version.split_once('/').unwrap_or_default();
        let root = json!({
            "type": "object",
            "properties": {"spec": schema::<Spec>(), "status": with_conventions(json!({"type": "object"}))},
            "required": ["spec"],
        });
        Self(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind.kind, "plural": plural},
                "versions": [{
                    "name": version,
                    "served": true,
                    "storage": true,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": root},
                }],
            },
        }))
    }

    /// Gives the status these fields too. None is required, since a condition may be written alone.
    pub fn status<Status: JsonSchema>(mut self) -> Self {
        let root = &mut self.0["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        root["properties"]["status"] = with_conventions(schema::<Status>());
        self
    }

    /// Makes the kind cluster-scoped.
    pub fn cluster_scoped(mut self) -> Self {
        self.0["spec"]["scope"] = "Cluster".into();
        self
    }
}

fn with_conventions(mut status: Value) -> Value {
    let text = json!({"type": "string"});
    let generation = json!({"type": "integer", "format": "int64"});
    if let Some(keywords) = status.as_object_mut() {
        keywords.remove("required");
    }
    status["properties"]["observedGeneration"] = generation.clone();
    status["properties"]["conditions"] = json!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status"],
            "properties": {
                "type": text,
                "status": text,
                "reason": text,
                "message": text,
                "lastTransitionTime": {"type": "string", "format": "date-time"},
                "observedGeneration": generation,
            },
        },
    });
    status
}

fn schema<T: JsonSchema>() -> Value {
    let mut settings =
        SchemaSettings::openapi3().with_transform(RecursiveTransform(make_structural));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("components");
    schema.remove("title");
    schema.to_value()
}

/// Rewrites one node to what Kubernetes calls a structural schema.
fn make_structural(schema: &mut Schema) {
    if schema.as_bool() == Some(false) {
        return;
    }
    let node = schema.ensure_object();
    flatten_choices(node);

    if node.get("additionalProperties") == Some(&json!(true)) {
        node.insert(ANY.into(), true.into());
    }
    if node.contains_key("properties")
        || node
            .get("additionalProperties")
            .is_some_and(Value::is_boolean)
    {
        node.remove("additionalProperties");
    }
    if node.remove("uniqueItems").is_some() && node.get("items").is_some_and(is_scalar) {
        node.insert("x-kubernetes-list-type".into(), "set".into());
    }
    // A recursive type keeps a reference, and a tuple has a list of schemas.
    node.remove("$ref");
    if node.get("items").is_some_and(Value::is_array) {
        node.insert("items".into(), json!({ANY: true}));
        node.remove("additionalItems");
    }
    if node.get("default") == Some(&Value::Null) {
        node.remove("default");
    }
    // The server warns of Rust's other widths.
    let is_standard = |format: &Value| format == "int32" || format == "int64";
    if node.get("type") == Some(&json!("integer")) && !node.get("format").is_some_and(is_standard) {
        node.remove("format");
    }
    if !node.contains_key("type") && !node.contains_key("x-kubernetes-int-or-string") {
        node.insert(ANY.into(), true.into());
    }
}

fn is_scalar(schema: &Value) -> bool {
    matches!(
        schema["type"].as_str(),
        Some("string" | "integer" | "boolean")
    )
}

/// Folds `allOf`, `anyOf` and `oneOf` into their node: an optional type, or an enum whose names have comments.
fn flatten_choices(node: &mut Map<String, Value>) {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(mut choices)) = node.remove(keyword) else {
            continue;
        };
        let count = choices.len();
        choices.retain(|choice| choice["enum"] != json!([null]));
        if choices.len() < count {
            node.insert("nullable".into(), true.into());
        }

        if let [Value::Object(only)] = &choices[..] {
            for (name, value) in only {
                node.entry(name).or_insert_with(|| value.clone());
            }
            flatten_choices(node);
        } else if choices
            .iter()
            .all(|choice| choice["type"] == "string" && choice["enum"].is_array())
        {
            let names = choices
                .iter()
                .filter_map(|choice| choice["enum"].as_array());
            node.insert("type".into(), "string".into());
            node.insert("enum".into(), names.flatten().cloned().collect());
        } else {
            node.insert(ANY.into(), true.into());
        }
    }
}
