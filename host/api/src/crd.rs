//! The CustomResourceDefinitions of the host's own kinds.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::{Explanation, GROUP, NARROWING_KEYS, NamespacedReconcileModule, ReconcileModule};

/// The definitions of ReconcileModule and Explanation, and of their namespaced kinds.
pub fn definitions() -> [Value; 4] {
    [
        reconcile_module(),
        namespaced_reconcile_module(),
        definition::<Explanation>(&Explanation::kind().name),
        namespaced(definition::<Explanation>(
            &Explanation::namespaced_kind().name,
        )),
    ]
}

fn namespaced(mut definition: Value) -> Value {
    definition["spec"]["scope"] = "Namespaced".into();
    definition
}

fn reconcile_module() -> Value {
    module(ReconcileModule::KIND, "rmod")
}

/// It keeps the fields that a team cannot have, so that the host refuses them, where the server would drop them.
fn namespaced_reconcile_module() -> Value {
    let mut definition = module(NamespacedReconcileModule::KIND, "nrmod");
    let schema = &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["description"] =
        "A WebAssembly module that sees and writes only its own namespace, as a ServiceAccount."
            .into();
    let spec = &mut schema["properties"]["spec"];
    spec["properties"]["serviceAccountName"] = NamespacedReconcileModule::account_schema();
    spec["required"] = json!(["source", "serviceAccountName"]);
    namespaced(definition)
}

fn module(kind: &str, short_name: &str) -> Value {
    let mut definition = definition::<ReconcileModule>(kind);
    definition["spec"]["names"]["shortNames"] = json!([short_name]);
    let version = &mut definition["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    keep_nulls(&mut version["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    // Without a status, kstatus would call a module current that no host has seen.
    version["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] = json!({
        "observedGeneration": -1,
        "conditions": [{
            "type": "Ready",
            "status": "Unknown",
            "reason": "NoHost",
            "message": "no host has taken it up yet; one with a module selector needs the roles that `trimtab manifests --only roles` prints for it",
        }],
    });
    let ready = r#".status.conditions[?(@.type=="Ready")]"#;
    version["additionalPrinterColumns"] = json!([
        {"name": "Ready", "type": "string", "jsonPath": format!("{ready}.status")},
        {"name": "Reason", "type": "string", "jsonPath": format!("{ready}.reason")},
        {"name": "Objects", "type": "integer", "jsonPath": ".status.objects"},
        {"name": "Failing", "type": "integer", "jsonPath": ".status.failing"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Paused", "type": "integer", "jsonPath": ".status.paused", "priority": 1},
        {"name": "Would change", "type": "integer", "jsonPath": ".status.wouldChange", "priority": 1},
        {"name": "Violations", "type": "integer", "jsonPath": ".status.violations", "priority": 1},
        {"name": "Source", "type": "string", "jsonPath": ".spec.source", "priority": 1},
        {"name": "Digest", "type": "string", "jsonPath": ".status.digest", "priority": 1},
    ]);
    definition
}

/// Has the server store a null in a narrowing key, so that the host can refuse it. Otherwise the server
/// drops the key without a word.
fn keep_nulls(schema: &mut Value) {
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        for (name, field) in fields {
            if NARROWING_KEYS.contains(&name.as_str()) {
                field["nullable"] = true.into();
            }
            keep_nulls(field);
        }
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(keyword) {
            keep_nulls(inner);
        }
    }
}

/// A cluster-scoped kind with one version, whose `spec` and `status` are those of `T`.
fn definition<T: JsonSchema>(kind: &str) -> Value {
    let settings = SchemaSettings::openapi3()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(make_structural));
    let derived = settings.into_generator().into_root_schema_for::<T>();
    let derived = derived.as_value();
    // The server has its own schema for `apiVersion`, `kind` and `metadata`.
    let schema = json!({
        "description": derived["description"],
        "type": "object",
        "properties": {
            "spec": derived["properties"]["spec"],
            "status": derived["properties"]["status"],
        },
    });

    let singular = kind.to_lowercase();
    let plural = format!("{singular}s");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural, "singular": singular},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

/// Rewrites one node of a derived schema in the form that the API server accepts.
fn make_structural(schema: &mut Schema) {
    // An optional field that may have several types is derived as a choice between those and null.
    if let Some(Value::Array(alternatives)) = schema.get("anyOf")
        && let [Value::Object(present), absent] = &alternatives[..]
        && absent["enum"] == json!([null])
    {
        let present = present.clone();
        schema.remove("anyOf");
        for (keyword, value) in present {
            schema.ensure_object().entry(keyword).or_insert(value);
        }
    }

    // The server would store a default in every object, and keep a null where we want it pruned.
    schema.remove("default");
    schema.remove("nullable");
    // The server forbids the first, and warns of Rust's formats such as `uint`.
    schema.remove("uniqueItems");
    if schema.get("format").is_some_and(|format| format != "int64") {
        schema.remove("format");
    }

    // An enum whose values have comments is derived as one alternative for each value.
    if let Some(Value::Array(alternatives)) = schema.remove("oneOf") {
        let values = alternatives.iter().map(|value| value["enum"][0].clone());
        schema.insert("enum".into(), values.collect());
        schema.insert("type".into(), "string".into());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }

    let is_int_or_string = schema.get("x-kubernetes-int-or-string").is_some();
    if is_int_or_string {
        schema.remove("anyOf");
    }

    // The server prunes unknown fields unless it is told to keep them.
    let mut takes_anything = schema.get("type").is_none() && !is_int_or_string;
    if let Some(&Value::Bool(is_allowed)) = schema.get("additionalProperties") {
        schema.remove("additionalProperties");
        takes_anything |= is_allowed;
    }
    if takes_anything {
        schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec_field(name: &str) -> Value {
        let mut definition = reconcile_module();
        let schema = &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let mut field = schema["properties"]["spec"]["properties"][name].take();
        assert!(
            field["description"].is_string(),
            "{name} has no description"
        );
        field.as_object_mut().unwrap().remove("description");
        field
    }

    #[test]
    fn the_server_keeps_whatever_a_config_or_a_selector_holds() {
        assert_eq!(
            spec_field("config"),
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
        );
        assert_eq!(
            spec_field("selector"),
            json!({"x-kubernetes-preserve-unknown-fields": true, "nullable": true})
        );
    }

    #[test]
    fn enums_are_plain_and_nothing_is_defaulted() {
        assert_eq!(
            spec_field("onRemoval"),
            json!({"type": "string", "enum": ["hold", "cleanUp", "release"]})
        );
        assert_eq!(spec_field("suspend"), json!({"type": "boolean"}));
        assert_eq!(spec_field("replaces"), json!({"type": "string"}));
    }

    #[test]
    fn a_limit_is_a_number_or_a_quantity_and_a_mistyped_one_is_kept() {
        let limits = spec_field("limits");
        assert_eq!(limits["x-kubernetes-preserve-unknown-fields"], true);
        assert_eq!(
            limits["properties"]["memory"],
            json!({"description": "Bytes of memory.", "x-kubernetes-int-or-string": true})
        );
    }
}
