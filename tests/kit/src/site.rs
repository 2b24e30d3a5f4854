//! Owners of the kind Site, and `generation-gate` modules for them.

use serde_json::{Value, json};

use crate::{World, condition};

/// The group and version of Site.
pub const API_VERSION: &str = "test.trimtab.dev/v1";

/// The path of the CRD.
pub fn definition() -> String {
    let path = crate::root().join("tests/kit/sites.yaml");
    path.display().to_string()
}

/// A Site, as text.
pub fn site(name: &str, spec: Value) -> String {
    json!({"apiVersion": API_VERSION, "kind": "Site", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

/// The template of a child that has its owner's name, and these top-level fields.
pub fn template(api_version: &str, kind: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    if fields["metadata"]["name"].is_null() {
        fields["metadata"]["name"] = "${metadata.name}".into();
    }
    fields
}

/// The template of a ConfigMap that holds its owner's `spec.data`.
pub fn config_map() -> Value {
    template("v1", "ConfigMap", json!({"data": "${spec.data}"}))
}

/// The spec of a module that gives each Site one child for each of `templates`.
pub fn gate(templates: &[Value]) -> Value {
    let children = Vec::from_iter(templates.iter().map(|own| json!({"template": own})));
    let owner = json!({"apiVersion": API_VERSION, "kind": "Site"});
    json!({"source": "builtin:generation-gate", "config": {"owner": owner, "children": children}})
}

/// Writes a ReconcileModule, and gives its path.
pub fn module(world: &dyn World, name: &str, spec: &Value) -> String {
    let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule",
        "metadata": {"name": name}, "spec": spec});
    world
        .scratch()
        .file(&format!("{name}.yaml"), resource.to_string())
}

/// The spec of a policy with this config in YAML. It is about Sites unless it has a `match`.
pub fn rules(config: &str) -> Value {
    let mut config = crate::documents(config).remove(0);
    if config["match"].is_null() {
        config["match"] = json!({"apiVersion": API_VERSION, "kind": "Site"});
    }
    json!({"source": "builtin:rules", "config": config})
}

/// Writes a policy as [`rules`] gives it, and gives its path.
pub fn policy(world: &dyn World, name: &str, config: &str) -> String {
    module(world, name, &rules(config))
}

/// A CRD that takes any spec. With the schema of a `status`, it has that subresource.
pub fn crd(group: &str, kind: &str, status: Option<Value>) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": any}}});
    let mut version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    if let Some(status) = status {
        version["schema"]["openAPIV3Schema"]["properties"]["status"] = status;
        version["subresources"] = json!({"status": {}});
    }
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]}})
}

/// The reason and the message of a Site's condition.
pub fn verdict(world: &dyn World, name: &str) -> String {
    let owner = world.get(&format!("Site/{name}"));
    let condition = condition(&owner, "Reconciled");
    let text = |field: &str| condition[field].as_str().unwrap_or_default();
    format!("{}: {}", text("reason"), text("message"))
}

/// What [`verdict`] gives when all is well.
pub const APPLIED: &str = "Applied: every child is applied";
