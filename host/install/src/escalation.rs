//! What a module needs to write Roles and RoleBindings. The server lets nobody hand out a right that they
//! lack, unless they have `bind` on the role that they bind, or `escalate` to write one.

use serde_json::Value;
use trimtab_engine::{Access, Module, Permission};
use trimtab_model::schema::Catalog;
use trimtab_runtime::rights::{self, ALL, Rights};

use crate::roles::RBAC_GROUP;

/// `bind` on exactly the roles that the module's config names.
pub fn to_bind(module: &Module, catalog: &Catalog) -> Rights {
    let config = module.config.parse().unwrap_or_default();
    let mut own = Rights::new();
    for access in writers(module, ["RoleBinding", "ClusterRoleBinding"]) {
        let kind = &access.scope.kind.name;
        let bindings = objects_in(&config, kind);
        let roles = Vec::from_iter(bindings.iter().filter_map(|own| bound_role(own)));
        if roles.is_empty() || roles.len() < bindings.len() {
            tracing::warn!(
                "{} writes a {kind} whose role its config does not spell out; \
                 give the host `bind` on that role, or all the rights in it",
                module.name
            );
        }

        for role in roles {
            let mut namespaces = rights::namespaces(access, catalog);
            if let Some(named) = &role.namespace
                && &**kind == "RoleBinding"
                && !namespaces.is_empty()
            {
                namespaces = vec![named];
            }
            for namespace in namespaces {
                let resource = (RBAC_GROUP, role.plural);
                own.extend(rights::of(&["bind"], resource, namespace, &role.name));
            }
        }
    }
    own
}

/// Warns of a role that grants more than `held`. `escalate` amounts to every right, so it is never printed.
pub fn warn(module: &Module, held: &Rights, catalog: &Catalog) {
    let config = module.config.parse().unwrap_or_default();
    for access in writers(module, ["Role", "ClusterRole"]) {
        let kind = &access.scope.kind.name;
        let roles = objects_in(&config, kind);
        let is_held = |role: &&Value| {
            let mut places = rights::namespaces(access, catalog).into_iter();
            role["aggregationRule"].is_null()
                && places.all(|namespace| holds_rules(held, namespace, &role["rules"]))
        };
        if roles.is_empty() || !roles.iter().all(is_held) {
            tracing::warn!(
                "{} writes a {kind} that may grant more than the host has; the server refuses that \
                 unless you give the host those rights, or `escalate` on the {kind}",
                module.name
            );
        }
    }
}

/// Whether `held` has, in `namespace`, every right that a role's `rules` grant.
fn holds_rules(held: &Rights, namespace: &str, rules: &Value) -> bool {
    let holds = |group: &Value, resource: &Value, verb: &Value| {
        held.iter().any(|own| {
            let is_there = [ALL, namespace].contains(&&*own.namespace) && own.name == ALL;
            is_there && *group == own.group && *resource == own.resource && *verb == own.verb
        })
    };
    let holds_rule = |rule: &Value| {
        let list = |field: &str| rule[field].as_array().filter(|own| !own.is_empty());
        let (Some(groups), Some(resources), Some(verbs)) =
            (list("apiGroups"), list("resources"), list("verbs"))
        else {
            return false;
        };
        for group in groups {
            for resource in resources {
                if !verbs.iter().all(|verb| holds(group, resource, verb)) {
                    return false;
                }
            }
        }
        true
    };
    match rules {
        Value::Array(rules) => rules.iter().all(holds_rule),
        other => other.is_null(),
    }
}

/// A role that a module's config binds.
struct BoundRole {
    /// `roles` or `clusterroles`.
    plural: &'static str,
    name: String,
    /// The binding's namespace, if the config spells it out.
    namespace: Option<String>,
}

/// The module's accesses that can make or change an object of one of these RBAC kinds.
fn writers<'a>(module: &'a Module, kinds: [&str; 2]) -> Vec<&'a Access> {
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
fn objects_in<'a>(config: &'a Value, kind: &str) -> Vec<&'a Value> {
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
fn literal(value: &Value) -> Option<&str> {
    value
        .as_str()
        .filter(|text| !text.is_empty() && !text.contains("${"))
}

/// The role of a binding, if its name is known before the module runs.
fn bound_role(binding: &Value) -> Option<BoundRole> {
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
