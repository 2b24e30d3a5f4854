//! Finds what earlier versions of a module have left in the cluster, so that the new one cleans it up.

use std::collections::BTreeSet;

use anyhow::Result;
use trimtab_api::FinalizerScope;
use trimtab_engine::{Module, Place, Snapshot, Watch};
use trimtab_kube::Clusters;
use trimtab_model::{Kind, Object, text};

use crate::finalizers::{Finalizers, served_version};
use crate::runnable::Runnable;

const MAX_LIST_BYTES: usize = 600;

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

/// Where a module that runs has nothing, by its cache. Its roles may be narrowed before the next version loads.
pub struct Traces {
    childless: BTreeSet<Place>,
    unmutated: Vec<Finalizers>,
}

impl Traces {
    /// `cached` must have all that the module watches.
    pub fn of(running: &Runnable, cached: &Snapshot) -> Self {
        let module = &running.module;
        let selector = module.children_selector();
        let record = running.finalizers().and_then(|own| own.only_mutations());
        let mut childless = module.child_places();
        let mut unmutated = Vec::from_iter(record.iter().flat_map(Finalizers::each_scope));
        for object in cached.iter() {
            if selector.matches(object) {
                childless.retain(|place| place.kind != object.key().kind);
            }
            unmutated.retain(|own| !own.is_on(object));
        }
        Self {
            childless,
            unmutated,
        }
    }
}

/// Where earlier versions of a module may have left something, and the host may not look.
#[derive(Clone, Default)]
pub struct LeftBehind {
    pub children: BTreeSet<Place>,
    pub mutations: Option<Finalizers>,
}

impl LeftBehind {
    /// What a status says of it. None if there is nothing.
    pub fn message(&self) -> Option<String> {
        let children = self.children.iter().map(|place| &place.kind);
        let mutated = self.mutations.iter().flat_map(Finalizers::kinds);
        let kinds = BTreeSet::from_iter(children.chain(mutated).map(Kind::to_string));
        let list = text::shorten(Vec::from_iter(kinds).join(", "), MAX_LIST_BYTES);
        (!list.is_empty()).then(|| {
            format!(
                "an earlier version may have left children or mutations in {list}, which the module may no longer \
                 list; apply the roles that `trimtab manifests --previous FILE` prints"
            )
        })
    }

    /// Whether the host may now list any of it.
    pub async fn is_in_reach(&self, module: &Module, clusters: &Clusters) -> bool {
        for place in &self.children {
            if list_children(module, place, &mut clusters.clone())
                .await
                .is_ok()
            {
                return true;
            }
        }
        for record in self.mutations.iter().flat_map(Finalizers::each_scope) {
            if record.list_held(clusters).await.is_ok() {
                return true;
            }
        }
        false
    }
}

/// What is known of a module's past when it is loaded.
#[derive(Default)]
pub struct Past {
    /// Where its earlier versions could have children.
    pub places: BTreeSet<Place>,
    /// Where its canaries can. They may make some at any time.
    pub lent: BTreeSet<Place>,
    /// What its last version has put on the objects that it reconciled.
    pub finalizers: Option<Finalizers>,
    /// The mutations of the versions before that, which could not be undone.
    pub former_mutations: Option<Finalizers>,
    pub traces: Option<Traces>,
}

impl Past {
    /// Widens `module` by what is left to clean up.
    ///
    /// What the host may not list is given back, so that narrower RBAC never stops a module.
    pub async fn hand_to(&self, module: &mut Module, clusters: &mut Clusters) -> LeftBehind {
        if module.canary().is_some() {
            return LeftBehind::default();
        }
        LeftBehind {
            children: self.hand_children_to(module, clusters).await,
            mutations: self.hand_mutations_to(module, clusters).await,
        }
    }

    async fn hand_children_to(
        &self,
        module: &mut Module,
        clusters: &mut Clusters,
    ) -> BTreeSet<Place> {
        let mut unreachable = BTreeSet::new();
        for place in self.places.union(&self.lent) {
            if module.makes(&place.kind) {
                continue;
            }
            let is_childless = self.traces.iter().any(|own| own.childless.contains(place));
            match list_children(module, place, clusters).await {
                Ok(children) if self.lent.contains(place) || !children.is_empty() => {
                    let served = children.first().map(|child| child.key().kind.clone());
                    module.prune_former_children(&Place {
                        kind: served.unwrap_or(place.kind.clone()),
                        namespace: place.namespace.clone(),
                    });
                }
                Ok(_) => {}
                Err(_) if is_childless => {}
                Err(error) => {
                    let kind = &place.kind;
                    tracing::warn!(module = %module.name, "its old children of the kind {kind} stay: {error:#}");
                    unreachable.insert(place.clone());
                }
            }
        }
        unreachable
    }

    async fn hand_mutations_to(
        &self,
        module: &mut Module,
        clusters: &Clusters,
    ) -> Option<Finalizers> {
        let records = self.finalizers.iter().chain(&self.former_mutations);
        let records = Vec::from_iter(records.filter_map(Finalizers::only_mutations));
        let mut places = BTreeSet::new();
        let mut unreachable = Vec::new();
        for record in records.iter().flat_map(Finalizers::each_scope) {
            let is_unmutated = self
                .traces
                .iter()
                .any(|own| own.unmutated.contains(&record));
            let objects = match record.list_held(clusters).await {
                Ok(objects) => objects,
                Err(_) if is_unmutated => continue,
                Err(error) => {
                    tracing::warn!(module = %module.name, "its old mutations may stay: {error:#}");
                    unreachable.push(record);
                    continue;
                }
            };
            for object in objects {
                let seen = module.manifest.in_own_version(&object);
                if module.manifest.standing(&seen).is_none() && !object.is_deleting() {
                    places.insert(Place {
                        kind: seen.key().kind.clone(),
                        namespace: object.key().namespace.clone(),
                    });
                }
            }
        }
        for place in &places {
            module.undo_former_mutations(place);
        }
        unreachable.into_iter().reduce(Finalizers::with_scopes_of)
    }
}
