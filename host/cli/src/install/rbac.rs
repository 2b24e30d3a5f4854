//! The least RBAC under which the host can run some modules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{Access, Module, Permission, watches_for};
use trimtab_model::schema::Catalog;

use super::{NAME, object};

const API: &str = "rbac.authorization.k8s.io/v1";

/// By namespace, which is empty for the whole cluster: by group, resource and name, which is empty for all: the verbs.
#[derive(Default)]
pub struct Rules(BTreeMap<String, BTreeMap<[String; 3], BTreeSet<&'static str>>>);

impl Rules {
    pub fn add(
        &mut self,
        namespace: &str,
        [group, resource, name]: [&str; 3],
        verbs: &[&'static str],
    ) {
        self.0
            .entry(namespace.into())
            .or_default()
            .entry([group, resource, name].map(String::from))
            .or_default()
            .extend(verbs);
    }

    /// What the host needs for itself.
    pub fn of_host(namespace: &str) -> Self {
        let mut rules = Self::default();
        rules.add(
            "",
            ["trimtab.dev", "reconcilemodules", ""],
            &["list", "watch", "patch"],
        );
        rules.add(
            "",
            ["trimtab.dev", "reconcilemodules/status", ""],
            &["patch"],
        );
        rules.add(
            "",
            ["trimtab.dev", "explanations", ""],
            &["list", "watch", "delete"],
        );
        rules.add("", ["trimtab.dev", "explanations/status", ""], &["patch"]);
        rules.add(
            namespace,
            ["coordination.k8s.io", "leases", ""],
            &["list", "create", "patch", "delete"],
        );
        rules
    }

    /// Adds what `modules` need in the host's own cluster.
    pub fn add_modules(&mut self, modules: &[Arc<Module>], catalog: &Catalog) {
        // Modules share watches, and any of them may also run alone.
        let watches = modules
            .chunks(1)
            .chain([modules])
            .flat_map(|some| watches_for(some, catalog));
        for watch in watches.filter(|watch| watch.kind.cluster.is_empty()) {
            self.add(
                &watch.namespace,
                [
                    watch.kind.group(),
                    &catalog.get(&watch.kind).plural,
                    &watch.name,
                ],
                &["get", "list", "watch"],
            );
        }
        for Module { manifest, .. } in modules
            .iter()
            .map(|module| &**module)
            .filter(|module| !module.shadow)
        {
            for access @ Access { scope, writes } in manifest
                .reconciles
                .iter()
                .chain(&manifest.access)
                .filter(|own| own.scope.kind.cluster.is_empty())
            {
                let (info, group) = (catalog.get(&scope.kind), scope.kind.group());
                let each = |set: Option<&BTreeSet<Arc<str>>>| {
                    set.map_or(vec![Arc::default()], |set| set.iter().cloned().collect())
                };
                for namespace in each(scope.namespaces.as_ref().filter(|_| info.namespaced)) {
                    for (name, write) in each(scope.names.as_ref())
                        .iter()
                        .flat_map(|name| writes.iter().map(move |write| (name, write)))
                    {
                        match write {
                            // RBAC does not know the name of an object that is being created, unless by apply.
                            Permission::Create => {
                                self.add(&namespace, [group, &info.plural, ""], &["create"])
                            }
                            Permission::Apply => self.add(
                                &namespace,
                                [group, &info.plural, name],
                                &["create", "patch"],
                            ),
                            Permission::Patch => {
                                self.add(&namespace, [group, &info.plural, name], &["patch"])
                            }
                            Permission::Delete => {
                                self.add(&namespace, [group, &info.plural, name], &["delete"])
                            }
                            Permission::Status => self.add(
                                &namespace,
                                [group, &format!("{}/status", info.plural), name],
                                &["patch"],
                            ),
                        }
                    }
                    if manifest.reconciles.contains(access) {
                        // Events about cluster-scoped objects live in `default`.
                        self.add(
                            if info.namespaced {
                                &namespace
                            } else {
                                "default"
                            },
                            ["", "events", ""],
                            &["create", "patch"],
                        );
                    }
                }
            }
        }
    }

    /// The roles, and their bindings to the host's service account.
    pub fn objects(&self, host_namespace: &str) -> Vec<Value> {
        let name = if host_namespace == NAME {
            NAME.into()
        } else {
            format!("{NAME}-{host_namespace}")
        };
        let subject = json!({"kind": "ServiceAccount", "name": NAME, "namespace": host_namespace});
        let rule = |([group, resource, name], verbs): (&[String; 3], &BTreeSet<&str>)| {
            let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
            (!name.is_empty()).then(|| rule["resourceNames"] = json!([name]));
            rule
        };
        let role = |(namespace, rules): (&String, &BTreeMap<_, _>)| {
            let (kind, namespace) = if namespace.is_empty() {
                ("ClusterRole", None)
            } else {
                ("Role", Some(namespace.as_str()))
            };
            let binding = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}, "subjects": [subject]});
            [
                object(
                    API,
                    kind,
                    namespace,
                    &name,
                    json!({"rules": Vec::from_iter(rules.iter().map(rule))}),
                ),
                object(API, &format!("{kind}Binding"), namespace, &name, binding),
            ]
        };
        self.0.iter().flat_map(role).collect()
    }
}

/// The role for people who may ask the host about its decisions. Nobody is bound to it.
pub fn explainer() -> Value {
    let rule = json!({"apiGroups": ["trimtab.dev"], "resources": ["explanations"], "verbs": ["create", "get", "delete"]});
    object(
        API,
        "ClusterRole",
        None,
        &format!("{NAME}-explain"),
        json!({"rules": [rule]}),
    )
}
