//! Holds a module's manifest against what its ReconcileModule grants.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use trimtab_engine::{Access, Manifest, Scope};

/// Lets a module read some objects of a kind, and write them in these ways.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Grant {
    api_version: String,
    kind: String,
    /// Every grant allows `read`.
    #[serde(default)]
    #[schemars(extend("items" = {"enum": ["read", "create", "apply", "patch", "delete", "status"]}))]
    verbs: Vec<String>,
    /// Only in these namespaces. Empty is all.
    #[serde(default)]
    namespaces: BTreeSet<String>,
    /// Only these names. Empty is all.
    #[serde(default)]
    names: BTreeSet<String>,
    /// The default is the host's own.
    #[serde(default)]
    cluster: String,
}

/// The grants that a module lacks.
#[derive(Debug, thiserror::Error)]
#[error("the module asks for more than it is granted; spec.grants lacks [{0}]")]
pub struct Ungranted(String);

impl Grant {
    fn allows(
        &self,
        Scope {
            kind,
            namespaces,
            names,
            ..
        }: &Scope,
        verb: &str,
    ) -> bool {
        let within = |asked: &Option<BTreeSet<Arc<str>>>, given: &BTreeSet<String>| {
            given.is_empty()
                || asked
                    .as_ref()
                    .is_some_and(|asked| asked.iter().all(|one| given.contains(&**one)))
        };
        [&*self.api_version, &self.kind, &self.cluster]
            == [&*kind.api_version, &kind.name, &kind.cluster]
            && (verb == "read" || self.verbs.iter().any(|own| own == verb))
            && within(namespaces, &self.namespaces)
            && within(names, &self.names)
    }
}

/// Refuses a manifest that asks for more than `grants` give, and lists what is missing as grants.
pub fn check(manifest: &Manifest, grants: &[Grant]) -> Result<()> {
    let missing = |Access { scope, writes }: &Access| {
        let verbs = ["read"]
            .into_iter()
            .chain(writes.iter().map(|write| write.name()));
        let verbs: Vec<_> = verbs
            .filter(|verb| !grants.iter().any(|grant| grant.allows(scope, verb)))
            .collect();
        let cluster = Some(&scope.kind.cluster).filter(|name| !name.is_empty());
        let fields = [
            ("verbs", json!(verbs)),
            ("namespaces", json!(scope.namespaces)),
            ("names", json!(scope.names)),
            ("cluster", json!(cluster)),
        ];
        let rest = fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| format!(", {name}: {value}"));
        (!verbs.is_empty()).then(|| {
            format!(
                "{{apiVersion: {}, kind: {}{}}}",
                scope.kind.api_version,
                scope.kind.name,
                String::from_iter(rest)
            )
        })
    };
    let missing: BTreeSet<_> = manifest
        .reconciles
        .iter()
        .chain(&manifest.access)
        .filter_map(missing)
        .collect();
    ensure!(
        missing.is_empty(),
        Ungranted(Vec::from_iter(missing).join(", "))
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use trimtab_engine::Permission;
    use trimtab_model::Kind;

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
