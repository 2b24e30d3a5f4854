//! `input-resources` and `output-resources`, from the modules' manifests.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use trimtab_api::{ClusterType, Spec};
use trimtab_engine::{Module, Scope};
use trimtab_model::schema::{Catalog, Origin};

use super::{Resource, cluster_type};

/// Lists by name, each sorted and without repeats.
#[derive(Default)]
struct Lists(BTreeMap<&'static str, BTreeMap<String, Value>>);

impl Lists {
    fn add(&mut self, list: &'static str, entry: Value) {
        self.0
            .entry(list)
            .or_default()
            .insert(entry.to_string(), entry);
    }

    fn value(self) -> Value {
        self.0
            .into_iter()
            .map(|(name, entries)| (name, Value::from_iter(entries.into_values())))
            .collect()
    }
}

/// The namespaces of a scope. The empty one is all of them, or none for a cluster-scoped kind.
fn namespaces(scope: &Scope) -> BTreeSet<&str> {
    match scope
        .namespaces
        .as_ref()
        .filter(|_| Catalog::default().get(&scope.kind).namespaced)
    {
        Some(names) => names.iter().map(|name| &**name).collect(),
        None => BTreeSet::from([""]),
    }
}

fn exact(mut entry: Value, name: &str) -> Value {
    entry["name"] = name.into();
    entry
}

pub fn inputs(modules: &[(&Spec, Module)]) -> Value {
    let mut lists = Lists::default();
    for (spec, module) in modules {
        for scope in module.manifest.scopes() {
            let resource = Resource::of(spec, &Catalog::default(), &scope.kind);
            for mut entry in namespaces(scope)
                .into_iter()
                .map(|namespace| resource.entry(namespace))
            {
                if let Some(names) = &scope.names {
                    names
                        .iter()
                        .for_each(|name| lists.add("exactResources", exact(entry.clone(), name)));
                    continue;
                }
                // The protocol has no other terms. The host applies the whole selector to what it gets.
                let has_finalizer = !module.manifest.finalizers(&Catalog::default()).is_empty();
                let exact = scope.selector.exact_labels().filter(|_| !has_finalizer);
                let labels: Map<_, _> = exact
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect();
                entry["labelSelector"] = if labels.is_empty() {
                    json!({})
                } else {
                    json!({"matchLabels": labels})
                };
                lists.add("labelSelectedResources", entry);
            }
        }
    }
    json!({"applyConfigurationResources": lists.value()})
}

pub fn outputs(modules: &[(&Spec, Module)]) -> Value {
    let mut clusters: BTreeMap<ClusterType, Lists> = BTreeMap::new();
    for (spec, Module { name, manifest, .. }) in modules {
        for access in manifest.reconciles.iter().chain(&manifest.access) {
            let (scope, info) = (&access.scope, Catalog::default().get(&access.scope.kind));
            let lists = clusters.entry(cluster_type(spec, &scope.kind)).or_default();
            let (resource, places) = (
                Resource::of(spec, &Catalog::default(), &scope.kind),
                namespaces(scope),
            );
            let anywhere = places.contains("") && info.namespaced && info.origin != Origin::Unknown;
            if manifest.reconciles.contains(access) && !anywhere {
                // Events about cluster-scoped objects live in `default`.
                let eventing = places
                    .iter()
                    .map(|place| if place.is_empty() { "default" } else { place });
                eventing.for_each(|place| lists.add("eventingNamespaces", place.into()));
            }
            match scope.names.as_ref().filter(|_| !anywhere) {
                _ if access.writes.is_empty() => {}
                Some(names) => {
                    for (place, object) in places
                        .iter()
                        .flat_map(|place| names.iter().map(move |name| (place, name)))
                    {
                        lists.add("exactResources", exact(resource.entry(place), object));
                    }
                }
                None => tracing::warn!(
                    "{name} may write any {}, and the protocol lists only objects of known name and namespace",
                    scope.kind
                ),
            }
        }
    }
    let key = |cluster| match cluster {
        ClusterType::Configuration => "configurationResources",
        ClusterType::Management => "managementResources",
        ClusterType::UserWorkload => "userWorkloadResources",
    };
    let mut all = json!({"configurationResources": {}, "managementResources": {}, "userWorkloadResources": {}});
    clusters
        .into_iter()
        .for_each(|(cluster, lists)| all[key(cluster)] = lists.value());
    all
}
