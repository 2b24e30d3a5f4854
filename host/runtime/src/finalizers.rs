//! Keeps a module's finalizers from being stranded on objects when the module goes.
//!
//! The host puts a finalizer of its own on the ReconcileModule, and takes it off when no object
//! carries the module's any more. A record of mutations counts as a finalizer here, since it too asks for a clean-up.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use trimtab_api::{FinalizerScope, FinalizerStatus, OnRemoval};
use trimtab_conventions::marks::{CHILDREN, MUTATIONS};
use trimtab_engine::{Manifest, Module, Watch, watches_for};
use trimtab_kube::Clusters;
use trimtab_model::schema::Catalog;
use trimtab_model::{Guard, Kind, Object, Refusal, RefusalKind, Request, Selector, Verb, write};

use crate::MANAGER;

pub const HOST_FINALIZER: &str = "trimtab.dev/held-objects";
/// How often to try a removal on an object that others keep writing.
const TRIES: usize = 10;

/// A module's finalizers, and where the objects that carry them can be.
#[derive(Clone, PartialEq)]
pub struct Finalizers {
    /// There is at least one.
    names: Vec<String>,
    scopes: Vec<Watch>,
}

impl Finalizers {
    /// Those of `module`, if it has any.
    pub fn of(module: &Module, on_removal: OnRemoval, catalog: &Catalog) -> Option<Self> {
        let mut names = module.manifest.finalizers(catalog);
        // The removal then has children to wait for, wherever they are.
        if let Some(children) = &module.manifest.children
            && on_removal == OnRemoval::CleanUp
            && !names.contains(&children.finalizer)
        {
            names.push(children.finalizer.clone());
        }
        names.extend(module.manifest.mutation_record.clone());
        if names.is_empty() {
            return None;
        }
        // They go only on the objects that it reconciles, and not on the others that it uses.
        let mut narrowed = module.clone();
        narrowed.manifest.access.clear();
        let scopes = watches_for(&[Arc::new(narrowed)], catalog);
        Some(Self { names, scopes })
    }

    /// Those that a ReconcileModule's status records, for when its module no longer loads.
    pub fn from_status(status: FinalizerStatus) -> Self {
        let mut names = vec![status.name];
        names.extend(status.others);
        let mut scopes = Vec::new();
        for scope in status.on {
            let kind = Kind::new(&scope.api_version, &scope.kind).in_cluster(&scope.cluster);
            scopes.push(Watch {
                name: scope.name.into(),
                ..Watch::all(kind, &scope.namespace)
            });
        }
        Self { names, scopes }
    }

    pub fn to_status(&self) -> FinalizerStatus {
        let mut on = Vec::new();
        for scope in &self.scopes {
            on.push(FinalizerScope {
                api_version: scope.kind.api_version.to_string(),
                kind: scope.kind.name.to_string(),
                cluster: scope.kind.cluster.to_string(),
                namespace: scope.namespace.to_string(),
                name: scope.name.to_string(),
            });
        }
        FinalizerStatus {
            name: self.names[0].clone(),
            others: self.names[1..].to_vec(),
            on,
        }
    }

    /// The record of mutations alone, if it is among them.
    pub fn only_mutations(&self) -> Option<Self> {
        self.only(is_record)
    }

    /// The true finalizers, if there are any.
    pub fn without_mutations(&self) -> Option<Self> {
        self.only(|name| !is_record(name))
    }

    /// The host's finalizer for the module's children alone, if it is among them.
    pub fn only_children(&self) -> Option<Self> {
        self.only(|name| CHILDREN.module_in(name).is_some())
    }

    /// The same, on the objects in `namespace` of the host's own cluster. An empty one leaves them as they are.
    pub fn within(mut self, namespace: &str) -> Self {
        if namespace.is_empty() {
            return self;
        }
        self.scopes.retain(|scope| {
            let is_there = scope.namespace.is_empty() || *scope.namespace == *namespace;
            is_there && scope.kind.cluster.is_empty()
        });
        for scope in &mut self.scopes {
            scope.namespace = namespace.into();
        }
        self
    }

    /// The same names, for one scope at a time.
    pub fn each_scope(&self) -> Vec<Self> {
        let alone = |scope: &Watch| Self {
            names: self.names.clone(),
            // A status records no selector.
            scopes: vec![Watch {
                selector: Selector::default(),
                except: Default::default(),
                ..scope.clone()
            }],
        };
        self.scopes.iter().map(alone).collect()
    }

    /// The same names, also where `other` is.
    pub fn with_scopes_of(mut self, other: Self) -> Self {
        for scope in other.scopes {
            if !self.scopes.contains(&scope) {
                self.scopes.push(scope);
            }
        }
        self
    }

    /// The kinds that can carry them.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.scopes.iter().map(|scope| &scope.kind)
    }

    /// Whether `object` is in their scopes, and carries one.
    pub fn is_on(&self, object: &Object) -> bool {
        let mut names = self.names.iter();
        names.any(|name| carries(object, name) && self.covers(object, name))
    }

    /// Whether `name` is one of them, and `object` one of those that can carry it.
    pub fn covers(&self, object: &Object, name: &str) -> bool {
        let mut scopes = self.scopes.iter();
        self.names.iter().any(|own| own == name) && scopes.any(|own| own.covers(object.key()))
    }

    fn only(&self, is_kept: impl Fn(&str) -> bool) -> Option<Self> {
        let mut part = self.clone();
        part.names.retain(|name| is_kept(name));
        (!part.names.is_empty()).then_some(part)
    }

    /// Those that `object` carries.
    pub fn on(&self, object: &Object) -> Vec<&str> {
        let names = self.names.iter().map(String::as_str);
        names.filter(|name| carries(object, name)).collect()
    }

    /// Whether the module of `manifest` would take them off `object` when that is deleted.
    pub fn are_handled_by(&self, manifest: &Manifest, object: &Object) -> bool {
        let knows_all = self
            .on(object)
            .iter()
            .all(|name| manifest.answers_for(name));
        knows_all
            && manifest
                .standing(&manifest.in_own_version(object))
                .is_some()
    }

    /// Asks the server for the objects that carry any of them.
    pub async fn list_held(&self, clusters: &Clusters) -> Result<Vec<Object>> {
        let mut objects = self.list_reconciled(clusters).await?;
        objects.retain(|object| !self.on(object).is_empty());
        Ok(objects)
    }

    /// Asks the server for the objects that could carry them.
    pub async fn list_reconciled(&self, clusters: &Clusters) -> Result<Vec<Object>> {
        let mut clusters = clusters.clone();
        let mut found = Vec::new();
        for scope in &self.scopes {
            ensure!(
                clusters.has(&scope.kind.cluster),
                "the host has no connection for {}",
                scope.kind
            );
            // With no version, the CRD is gone, and its objects with it.
            let Some(kind) = served_version(&mut clusters, &scope.kind).await? else {
                continue;
            };
            // `within` gives a namespace to any kind.
            if !scope.namespace.is_empty() && !clusters.catalog().get(&kind).namespaced {
                continue;
            }
            let scope = Watch {
                kind,
                ..scope.clone()
            };
            found.extend(clusters.list(&scope).await?);
        }
        Ok(found)
    }

    /// Takes them off `objects`, with no clean-up.
    pub async fn release(&self, clusters: &Clusters, objects: &[Object]) -> Result<()> {
        let mut clusters = clusters.clone();
        let kinds = objects.iter().map(|object| object.key().kind.clone());
        clusters.discover(kinds).await?;
        for object in objects {
            remove(&clusters, object, &self.on(object)).await?;
        }
        Ok(())
    }
}

/// Discovers `kind`, or another of its versions if the host's own cluster has stopped serving that one.
pub async fn served_version(clusters: &mut Clusters, kind: &Kind) -> Result<Option<Kind>> {
    match clusters.discover([kind.clone()]).await {
        Ok(()) => Ok(Some(kind.clone())),
        Err(trimtab_kube::Error::NotServed { .. }) => {
            let word = format!("{}.{}", kind.name, kind.group());
            let other = clusters.resolve(&word).await.ok();
            Ok(other.filter(|other| other.is_version_of(kind)))
        }
        Err(error) => Err(error.into()),
    }
}

/// Whether a ReconcileModule has the host's finalizer.
pub fn is_protected(resource: &Object) -> bool {
    carries(resource, HOST_FINALIZER)
}

/// Puts the host's finalizer on a ReconcileModule.
pub async fn protect(clusters: &Clusters, resource: &Object) -> Result<()> {
    if is_protected(resource) || resource.is_deleting() {
        return Ok(());
    }
    let mut body = write::identity(resource.key());
    body["metadata"]["finalizers"] = json!([HOST_FINALIZER]);
    let apply = Verb::Apply { body, force: true };
    let mut request = Request::new(MANAGER, resource.key().clone(), apply);
    request.guard.uid = Some(resource.uid().into());
    clusters
        .send(&request)
        .await
        .context("cannot put the host's finalizer on the ReconcileModule")?;
    Ok(())
}

/// Takes the host's finalizer off a ReconcileModule.
pub async fn unprotect(clusters: &Clusters, resource: &Object) -> Result<()> {
    remove(clusters, resource, &[HOST_FINALIZER]).await
}

/// Takes `finalizers` off `object`, which it reads again if that has changed. One that has gone needs nothing.
pub async fn remove_persistently(
    clusters: &Clusters,
    object: &Object,
    finalizers: &[String],
) -> Result<()> {
    let finalizers = Vec::from_iter(finalizers.iter().map(String::as_str));
    let mut latest = object.clone();
    for _ in 1..TRIES {
        let Err(error) = remove(clusters, &latest, &finalizers).await else {
            return Ok(());
        };
        let kind = error.downcast_ref::<Refusal>().map(|own| own.kind);
        if !matches!(kind, Some(RefusalKind::Conflict | RefusalKind::NotFound)) {
            return Err(error);
        }
        let get = Request::new(MANAGER, object.key().clone(), Verb::Get);
        match clusters.send(&get).await? {
            Some(found) if found.uid() == object.uid() => latest = found,
            _ => return Ok(()),
        }
    }
    remove(clusters, &latest, &finalizers).await
}

fn is_record(name: &str) -> bool {
    MUTATIONS.module_in(name).is_some()
}

fn carries(object: &Object, finalizer: &str) -> bool {
    if is_record(finalizer) {
        return object.has_record(finalizer);
    }
    object.finalizers().any(|name| name == finalizer)
}

async fn remove(clusters: &Clusters, object: &Object, finalizers: &[&str]) -> Result<()> {
    let rest: Vec<_> = object
        .finalizers()
        .filter(|name| !finalizers.contains(name))
        .collect();
    let mut patch = json!({"metadata": {"finalizers": rest}});
    for record in finalizers.iter().filter(|name| is_record(name)) {
        patch["metadata"]["annotations"][record] = Value::Null;
    }
    let patch = Verb::MergePatch(patch);
    let mut request = Request::new(MANAGER, object.key().clone(), patch);
    // The patch replaces the whole list, so it must not land on a newer one.
    request.guard = Guard::unchanged(object);
    clusters.send(&request).await.with_context(|| {
        format!(
            "cannot take {} off {}",
            finalizers.join(" and "),
            object.key()
        )
    })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use trimtab_engine::{Access, Scope};

    use super::*;

    const OWN: &str = "example.com/clean-up";

    fn status() -> Value {
        let on =
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "a"}]);
        json!({"name": OWN, "others": [MUTATIONS.name("m")], "on": on})
    }

    fn recorded() -> Finalizers {
        Finalizers::from_status(serde_json::from_value(status()).unwrap())
    }

    fn map_with(finalizers: &[&str]) -> Object {
        let mut map = write::identity(&Kind::new("v1", "ConfigMap").key("shop", "a"));
        map["metadata"]["finalizers"] = json!(finalizers);
        Object::new("", map).unwrap()
    }

    #[test]
    fn a_status_keeps_the_finalizers_and_tells_a_record_of_mutations_from_them() {
        assert_eq!(json!(recorded().to_status()), status());
        assert_eq!(recorded().without_mutations().unwrap().names, [OWN]);
        let record = recorded().only_mutations().unwrap();
        assert_eq!(record.names, [MUTATIONS.name("m")]);
        assert!(record.without_mutations().is_none());
    }

    #[test]
    fn a_status_that_names_other_places_reaches_only_its_own_namespace() {
        let scope = |namespace: &str, cluster: &str| json!({"apiVersion": "v1", "kind": "Secret", "namespace": namespace, "cluster": cluster});
        let on = [scope("", ""), scope("bank", ""), scope("shop", "far")];
        let forged = serde_json::from_value(json!({"name": OWN, "on": on})).unwrap();
        let scopes = Finalizers::from_status(forged).within("shop").scopes;
        assert_eq!(scopes, [Watch::all(Kind::new("v1", "Secret"), "shop")]);
    }

    #[test]
    fn a_successor_must_know_the_finalizer_and_reconcile_the_object() {
        let held = map_with(&["example.com/other", OWN]);
        assert_eq!(recorded().on(&held), [OWN]);
        for (finalizer, kind, is_handled) in [
            (Some(OWN), "ConfigMap", true),
            (Some(OWN), "Secret", false),
            (Some("example.com/renamed"), "ConfigMap", false),
            (None, "ConfigMap", false),
        ] {
            let manifest = Manifest {
                reconciles: vec![Access {
                    scope: Scope::all(Kind::new("v1", kind)),
                    writes: Default::default(),
                }],
                finalizer: finalizer.map(String::from),
                ..Manifest::default()
            };
            let found = recorded().are_handled_by(&manifest, &held);
            assert_eq!(found, is_handled, "{finalizer:?} on {kind}");
        }
    }
}
