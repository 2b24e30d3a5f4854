//! Finds what earlier versions of a module have left in the cluster, so that the new one cleans it up.

use std::collections::BTreeSet;

use anyhow::Result;
use trimtab_api::FinalizerScope;
use trimtab_engine::{Module, Place, Watch};
use trimtab_kube::Clusters;
use trimtab_model::{Kind, Object};

use crate::finalizers::{Finalizers, served_version};

/// The places that a ReconcileModule's status records.
pub fn places_in_status(recorded: &[FinalizerScope]) -> BTreeSet<Place> {
    let place = |scope: &FinalizerScope| Place {
        kind: Kind::new(&scope.api_version, &scope.kind).in_cluster(&scope.cluster),
        namespace: scope.namespace.as_str().into(),
    };
    recorded.iter().map(place).collect()
}

pub fn places_to_status(places: &BTreeSet<Place>) -> Vec<FinalizerScope> {
    let scope = |place: &Place| FinalizerScope {
        api_version: place.kind.api_version.to_string(),
        kind: place.kind.name.to_string(),
        cluster: place.kind.cluster.to_string(),
        namespace: place.namespace.to_string(),
        name: String::new(),
    };
    places.iter().map(scope).collect()
}

/// Asks the server for the children of `module` at `place`, under whichever version of the kind it serves.
pub async fn list_children(
    module: &Module,
    place: &Place,
    clusters: &mut Clusters,
) -> Result<Vec<Object>> {
    anyhow::ensure!(
        clusters.has(&place.kind.cluster),
        "the host has no connection for {}",
        place.kind
    );
    let Some(kind) = served_version(clusters, &place.kind).await? else {
        return Ok(Vec::new());
    };
    let is_namespaced = clusters.catalog().get(&kind).namespaced;
    let namespace = if is_namespaced { &place.namespace } else { "" };
    let watch = Watch {
        selector: module.children_selector(),
        ..Watch::all(kind, namespace)
    };
    Ok(clusters.list(&watch).await?)
}

/// What is known of a module's past when it is loaded.
#[derive(Default)]
pub struct Past {
    /// Where its earlier versions could have children.
    pub places: BTreeSet<Place>,
    /// Where its canaries can. They may make some at any time.
    pub lent: BTreeSet<Place>,
    /// What its earlier versions have put on the objects that they reconciled.
    pub finalizers: Option<Finalizers>,
}

impl Past {
    /// Widens `module` by what is left to clean up, and gives the places to remember.
    ///
    /// What the host may not list is remembered and left, so that narrower RBAC never stops a module.
    pub async fn hand_to(&self, module: &mut Module, clusters: &mut Clusters) -> BTreeSet<Place> {
        let mut unreachable = BTreeSet::new();
        if module.canary().is_some() {
            return module.child_places();
        }
        for place in self.places.union(&self.lent) {
            if module.makes(&place.kind) {
                continue;
            }
            match list_children(module, place, clusters).await {
                Ok(children) if self.lent.contains(place) || !children.is_empty() => {
                    let served = children.first().map(|child| child.key().kind.clone());
                    module.prune_former_children(&Place {
                        kind: served.unwrap_or(place.kind.clone()),
                        namespace: place.namespace.clone(),
                    });
                }
                Ok(_) => {}
                Err(error) => {
                    let kind = &place.kind;
                    tracing::warn!(module = %module.name, "its old children of the kind {kind} stay: {error:#}");
                    unreachable.insert(place.clone());
                }
            }
        }

        if let Err(error) = self.hand_mutations_to(module, clusters).await {
            tracing::warn!(module = %module.name, "its old mutations may stay: {error:#}");
        }
        &module.child_places() | &unreachable
    }

    async fn hand_mutations_to(&self, module: &mut Module, clusters: &Clusters) -> Result<()> {
        let Some(record) = self
            .finalizers
            .as_ref()
            .and_then(Finalizers::only_mutations)
        else {
            return Ok(());
        };
        let mut places = BTreeSet::new();
        for object in record.list_held(clusters).await? {
            let seen = module.manifest.in_own_version(&object);
            if module.manifest.standing(&seen).is_none() && !object.is_deleting() {
                places.insert(Place {
                    kind: seen.key().kind.clone(),
                    namespace: object.key().namespace.clone(),
                });
            }
        }
        for place in &places {
            module.undo_former_mutations(place);
        }
        Ok(())
    }
}
