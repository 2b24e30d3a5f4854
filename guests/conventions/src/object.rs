//! Reads the fields that every Kubernetes object has, from its JSON.

use serde_json::Value;

/// The groups under `k8s.io` that Kubernetes itself serves. CRDs have such groups too, as Gateway's has.
const BUILTIN_GROUPS: [&str; 14] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// The API group in an `apiVersion`, which is empty for the core kinds.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether Kubernetes itself defines the kinds of `group`.
pub fn is_builtin_group(group: &str) -> bool {
    match group.strip_suffix(".k8s.io") {
        Some(name) => BUILTIN_GROUPS.contains(&name),
        // The group of a CRD always has a dot.
        None => !group.contains('.'),
    }
}

/// The object's API group and kind. Both are empty if it lacks `apiVersion` or `kind`.
pub fn group_and_kind(object: &Value) -> (&str, &str) {
    match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some(api_version), Some(kind)) => (group_of(api_version), kind),
        _ => ("", ""),
    }
}

/// The object's uid, which is empty until it is stored.
pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

/// The object's generation, or 0 if its kind has none.
pub fn generation(object: &Value) -> i64 {
    object["metadata"]["generation"].as_i64().unwrap_or(0)
}

/// `status.observedGeneration`.
pub fn observed_generation(object: &Value) -> Option<i64> {
    as_generation(&object["status"]["observedGeneration"])
}

/// The generation in a field of a status. Some controllers write it as text.
pub fn as_generation(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Whether the object has a deletion timestamp.
pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The value of one label.
pub fn label<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["labels"][name].as_str()
}

/// The value of one annotation.
pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}

/// The entries of `metadata.ownerReferences`.
pub fn owner_references(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten()
}

/// The owner reference that names the object's controller.
pub fn controller(object: &Value) -> Option<&Value> {
    owner_references(object).find(|reference| reference["controller"] == true)
}

/// The entry of `status.conditions` whose type is `kind`.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    let conditions = object["status"]["conditions"].as_array()?;
    conditions.iter().find(|entry| entry["type"] == kind)
}

/// Whether the condition whose type is `kind` has the status `True`.
pub fn is_condition_true(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|entry| entry["status"] == "True")
}
