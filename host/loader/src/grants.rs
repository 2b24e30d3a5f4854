//! Holds a module's manifest against what its ReconcileModule grants.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use trimtab_api::Grant;
use trimtab_engine::{Access, Manifest, Permission, Scope};
use trimtab_model::Kind;
use trimtab_model::schema::{Catalog, Origin};

/// The grants that a module lacks.
#[derive(Debug, thiserror::Error)]
#[error("the module asks for more than it is granted; spec.grants lacks [{0}]")]
pub struct Ungranted(String);

/// Lets a confined module write the cluster-scoped objects that `grants` name, where its manifest names none.
pub fn add_named_objects(manifest: &mut Manifest, grants: &[Grant]) {
    let mut added = Vec::new();
    for access in manifest.reconciles.iter_mut().chain(&mut manifest.access) {
        if !may_be_unnamed_and_cluster_scoped(&access.scope) {
            continue;
        }
        let mut granted_by_name = BTreeSet::new();
        for grant in grants {
            let scope = Scope {
                names: Some(
                    grant
                        .names
                        .iter()
                        .map(|name| name.as_str().into())
                        .collect(),
                ),
                ..access.scope.clone()
            };
            let mut writes = access.writes.clone();
            writes.retain(|write| !grant.names.is_empty() && allows(grant, &scope, write.name()));
            if !writes.is_empty() {
                granted_by_name.extend(writes.clone());
                added.push(Access { scope, writes });
            }
        }

        // The named objects stand in for the kind, unless that is granted too.
        let lacking = ungranted_verbs(access, grants);
        let is_replaced =
            |write: &Permission| granted_by_name.contains(write) && lacking.contains(&write.name());
        access.writes.retain(|write| !is_replaced(write));
    }
    manifest.access.extend(added);
}

/// No cluster has been asked yet, so a custom kind may have either scope.
fn may_be_unnamed_and_cluster_scoped(scope: &Scope) -> bool {
    let info = Catalog::default().get(&scope.kind);
    let may_be_cluster_scoped = !info.namespaced || info.origin == Origin::Unknown;
    scope.namespaces.is_some() && scope.possible_names().is_none() && may_be_cluster_scoped
}

/// Refuses a manifest that asks for more than `grants` give. The error lists what is missing in the
/// form of grants, ready to be pasted into the spec.
pub fn check(manifest: &Manifest, grants: &[Grant]) -> Result<()> {
    let mut missing = BTreeSet::new();
    for access in manifest.reconciles.iter().chain(&manifest.access) {
        let verbs = ungranted_verbs(access, grants);
        if !verbs.is_empty() {
            missing.insert(as_grant(&access.scope, &verbs));
        }
    }
    ensure!(
        missing.is_empty(),
        Ungranted(Vec::from_iter(missing).join(", "))
    );
    Ok(())
}

/// The least grants that cover `manifest`. Those of a team need not repeat its namespace.
pub fn needed(manifest: &Manifest, is_team: bool) -> Value {
    let mut grants: BTreeMap<String, (Value, BTreeSet<&str>)> = BTreeMap::new();
    for Access { scope, writes } in manifest.reconciles.iter().chain(&manifest.access) {
        // An empty list would mean all.
        if scope.namespaces.as_ref().is_some_and(BTreeSet::is_empty) {
            continue;
        }
        let mut grant = json!({"apiVersion": scope.kind.api_version, "kind": scope.kind.name});
        if let Some(namespaces) = scope.namespaces.as_ref().filter(|_| !is_team) {
            grant["namespaces"] = json!(namespaces);
        }
        if let Some(names) = &scope.names {
            grant["names"] = json!(names);
        }
        if !scope.kind.cluster.is_empty() {
            grant["cluster"] = json!(scope.kind.cluster);
        }
        let entry = grants.entry(grant.to_string());
        let (_, verbs) = entry.or_insert((grant, BTreeSet::from(["read"])));
        verbs.extend(writes.iter().map(|write| write.name()));
    }
    let with_verbs = |(mut grant, verbs): (Value, BTreeSet<&str>)| {
        grant["verbs"] = json!(verbs);
        grant
    };
    grants.into_values().map(with_verbs).collect()
}

fn ungranted_verbs(access: &Access, grants: &[Grant]) -> Vec<&'static str> {
    let mut verbs = vec!["read"];
    verbs.extend(access.writes.iter().map(|write| write.name()));
    verbs.retain(|verb| {
        !grants
            .iter()
            .any(|grant| allows(grant, &access.scope, verb))
    });
    verbs
}

fn allows(grant: &Grant, scope: &Scope, verb: &str) -> bool {
    let kind = Kind::new(&grant.api_version, &grant.kind).in_cluster(&grant.cluster);
    let has_verb = verb == "read" || grant.verbs.iter().any(|granted| granted == verb);
    kind.is_version_of(&scope.kind)
        && has_verb
        && covers(&grant.namespaces, &scope.namespaces)
        && covers(&grant.names, &scope.possible_names())
}

/// A grant says "all" with an empty list, and a manifest with no list.
fn covers(granted: &BTreeSet<String>, asked: &Option<BTreeSet<Arc<str>>>) -> bool {
    if granted.is_empty() {
        return true;
    }
    match asked {
        Some(asked) => asked.iter().all(|name| granted.contains(&**name)),
        None => false,
    }
}

/// The grant that would allow `verbs` in `scope`, as one line of YAML.
fn as_grant(scope: &Scope, verbs: &[&str]) -> String {
    let mut fields = vec![
        format!("apiVersion: {}", scope.kind.api_version),
        format!("kind: {}", scope.kind.name),
        format!("verbs: {}", json!(verbs)),
    ];
    if let Some(namespaces) = &scope.namespaces {
        fields.push(format!("namespaces: {}", json!(namespaces)));
    }
    if let Some(names) = &scope.names {
        fields.push(format!("names: {}", json!(names)));
    }
    if !scope.kind.cluster.is_empty() {
        fields.push(format!("cluster: {}", json!(scope.kind.cluster)));
    }
    format!("{{{}}}", fields.join(", "))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[test]
    fn a_grant_covers_only_what_it_names() {
        let scope = Scope {
            namespaces: Some(["a".into()].into()),
            ..Scope::all(Kind::new("v1", "Secret"))
        };
        let manifest = Manifest {
            access: vec![Access {
                scope,
                writes: [Permission::Patch].into(),
            }],
            ..Manifest::default()
        };
        for (change, lacking) in [
            (json!({}), None),
            (json!({"apiVersion": "v2"}), None),
            (json!({"apiVersion": "example.com/v1"}), Some("read")),
            (json!({"namespaces": ["a", "b"]}), None),
            (
                json!({"verbs": ["apply"]}),
                Some(r#"[{apiVersion: v1, kind: Secret, verbs: ["patch"], namespaces: ["a"]}]"#),
            ),
            (json!({"namespaces": ["b"]}), Some(r#"["read","patch"]"#)),
            (json!({"names": ["one"]}), Some("read")),
            (json!({"kind": "ConfigMap"}), Some("read")),
            (json!({"cluster": "far"}), Some("read")),
        ] {
            let mut grant = json!({"apiVersion": "v1", "kind": "Secret", "verbs": ["patch"]});
            json_patch::merge(&mut grant, &change);
            let error = check(&manifest, &[Grant::deserialize(grant).unwrap()])
                .err()
                .map(|error| error.to_string());
            assert_eq!(
                error.as_ref().map(|error| error.contains(lacking.unwrap())),
                lacking.map(|_| true),
                "{change}: {error:?}"
            );
        }
    }
}
