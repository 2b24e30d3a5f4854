//! What a module needs to write Roles and RoleBindings. The server lets nobody hand out a right that they
//! lack, unless they have `bind` on the role that they bind, or `escalate` to write one.

use serde_json::Value;
use trimtab_engine::{Access, Module, Permission};

use crate::rbac::RBAC_GROUP;

/// A role that a module's config binds.
pub struct BoundRole {
    /// `roles` or `clusterroles`.
    pub plural: &'static str,
    pub name: String,
    /// The binding's namespace, if the config spells it out.
    pub namespace: Option<String>,
}

/// The module's accesses that can make or change an object of one of these RBAC kinds.
pub fn writers<'a>(module: &'a Module, kinds: [&str; 2]) -> Vec<&'a Access> {
    let manifest = &module.manifest;
    let is_writer = |access: &&Access| {
        let writes = access.writes.iter().any(|verb| *verb != Permission::Delete);
        writes
            && kinds
                .iter()
                .any(|kind| access.scope.kind.is(RBAC_GROUP, kind))
    };
    manifest
        .reconciles
        .iter()
        .chain(&manifest.access)
        .filter(is_writer)
        .collect()
}

/// The objects of `kind` that `config` holds, at any depth.
pub fn objects_in<'a>(config: &'a Value, kind: &str) -> Vec<&'a Value> {
    match config {
        // A roleRef has a kind too, but no metadata.
        Value::Object(map) if config["kind"] == kind && map.contains_key("metadata") => {
            vec![config]
        }
        Value::Object(map) => map
            .values()
            .flat_map(|inner| objects_in(inner, kind))
            .collect(),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| objects_in(item, kind))
            .collect(),
        _ => Vec::new(),
    }
}

/// Text that no template fills in.
pub fn literal(value: &Value) -> Option<&str> {
    value
        .as_str()
        .filter(|text| !text.is_empty() && !text.contains("${"))
}

/// The role of a binding, if its name is known before the module runs.
pub fn bound_role(binding: &Value) -> Option<BoundRole> {
    let plural = match binding["roleRef"]["kind"].as_str()? {
        "Role" => "roles",
        "ClusterRole" => "clusterroles",
        _ => return None,
    };
    Some(BoundRole {
        plural,
        name: literal(&binding["roleRef"]["name"])?.into(),
        namespace: literal(&binding["metadata"]["namespace"]).map(String::from),
    })
}
