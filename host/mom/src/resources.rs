//! `input-resources` and `output-resources`, from the modules' manifests.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use trimtab_api::{ClusterType, Spec};
use trimtab_engine::{Module, Scope};
use trimtab_model::schema::{Catalog, Origin};

use crate::names::{CLUSTER_TYPES, Resource, cluster_type, list_name};

/// Lists by name, each sorted and without repeats.
#[derive(Default)]
struct Lists(BTreeMap<&'static str, BTreeMap<String, Value>>);

impl Lists {
    fn add(&mut self, list: &'static str, entry: Value) {
        let entries = self.0.entry(list).or_default();
        entries.insert(entry.to_string(), entry);
    }

    fn into_value(self) -> Value {
        let mut lists = Map::new();
        for (name, entries) in self.0 {
            lists.insert(name.into(), entries.into_values().collect());
        }
        lists.into()
    }
}

/// The namespaces of a scope. The empty one is all of them, or none for a cluster-scoped kind.
fn namespaces<'a>(scope: &'a Scope, catalog: &Catalog) -> Vec<&'a str> {
    match &scope.namespaces {
        Some(names) if catalog.get(&scope.kind).namespaced => {
            names.iter().map(|name| &**name).collect()
        }
        _ => vec![""],
    }
}

/// What the manager must gather for these modules.
pub fn input_resources(modules: &[(&Spec, Module)]) -> Value {
    let catalog = Catalog::default();
    let mut lists = Lists::default();
    for (spec, module) in modules {
        for scope in module.manifest.scopes() {
            let resource = Resource::of(spec, &catalog, &scope.kind);
            for namespace in namespaces(scope, &catalog) {
                if let Some(names) = &scope.names {
                    for name in names {
                        lists.add("exactResources", resource.object(namespace, name));
                    }
                } else {
                    let mut entry = resource.all_in(namespace);
                    entry["labelSelector"] = label_selector(module, scope, &catalog);
                    lists.add("labelSelectedResources", entry);
                }
            }
        }
    }
    json!({"applyConfigurationResources": lists.into_value()})
}

/// The protocol has only `matchLabels`. The host applies the whole selector to what it gets.
fn label_selector(module: &Module, scope: &Scope, catalog: &Catalog) -> Value {
    // An object that has lost its labels may still carry the finalizer.
    if !module.manifest.finalizers(catalog).is_empty() {
        return json!({});
    }
    let labels: BTreeMap<_, _> = scope.selector.exact_labels().collect();
    if labels.is_empty() {
        return json!({});
    }
    json!({"matchLabels": labels})
}

/// What the manager must let these modules write.
pub fn output_resources(modules: &[(&Spec, Module)]) -> Value {
    let catalog = Catalog::default();
    let mut clusters: BTreeMap<ClusterType, Lists> = BTreeMap::new();
    for (spec, module) in modules {
        let manifest = &module.manifest;
        for access in manifest.reconciles.iter().chain(&manifest.access) {
            let scope = &access.scope;
            let lists = clusters.entry(cluster_type(spec, &scope.kind)).or_default();
            if manifest.reconciles.contains(access) {
                add_eventing_namespaces(lists, scope, &catalog);
            }
            if access.writes.is_empty() {
                continue;
            }
            match &scope.names {
                Some(names) if !is_in_any_namespace(scope, &catalog) => {
                    let resource = Resource::of(spec, &catalog, &scope.kind);
                    for namespace in namespaces(scope, &catalog) {
                        for name in names {
                            lists.add("exactResources", resource.object(namespace, name));
                        }
                    }
                }
                _ => tracing::warn!(
                    "{} may write any {}, and the protocol lists only objects of known name and namespace",
                    module.name,
                    scope.kind
                ),
            }
        }
    }

    let mut document = Map::new();
    for cluster in CLUSTER_TYPES {
        let lists = clusters.remove(&cluster).unwrap_or_default();
        document.insert(list_name(cluster).into(), lists.into_value());
    }
    document.into()
}

/// An unknown kind with no namespace is taken to be cluster-scoped.
fn is_in_any_namespace(scope: &Scope, catalog: &Catalog) -> bool {
    let info = catalog.get(&scope.kind);
    scope.namespaces.is_none() && info.namespaced && info.origin != Origin::Unknown
}

fn add_eventing_namespaces(lists: &mut Lists, scope: &Scope, catalog: &Catalog) {
    if is_in_any_namespace(scope, catalog) {
        return;
    }
    for namespace in namespaces(scope, catalog) {
        // Events about cluster-scoped objects live in `default`.
        let namespace = if namespace.is_empty() {
            "default"
        } else {
            namespace
        };
        lists.add("eventingNamespaces", namespace.into());
    }
}
