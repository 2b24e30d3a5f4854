//! Finds what keeps a deleted module from going, and releases what needs no person.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use trimtab_api::{GROUP, OnRemoval};
use trimtab_conventions::object::controller;
use trimtab_engine::{Manifest, Module, Watch, is_paused};
use trimtab_kube::Clusters;
use trimtab_model::{Key, Kind, Object, Parts, Request, Verb};

use crate::MANAGER;
use crate::finalizers::Finalizers;
use crate::leftovers;

/// One look for what a deleted module holds.
pub struct Search {
    pub module: String,
    pub resource: Key,
    pub finalizers: Finalizers,
    /// The manifests of the modules that could have taken over from it.
    pub successors: Vec<Manifest>,
    pub on_removal: OnRemoval,
    pub running: Option<Arc<Module>>,
    /// Whether it runs, and has its rights.
    pub can_undo: bool,
    /// What it held when the host could last see that.
    pub last_seen: Option<Vec<Object>>,
    /// The module's connection.
    pub clusters: Arc<Clusters>,
    /// The host's.
    pub own: Arc<Clusters>,
}

/// What a deleted module holds.
#[derive(Default)]
pub struct Holds {
    pub keys: Vec<Key>,
    /// The objects with its finalizers or its mutations, for the next search.
    pub last_seen: Vec<Object>,
    /// Why the host can no longer look at them.
    pub obstacle: Option<String>,
}

impl Search {
    pub async fn run(self) -> Result<Holds> {
        let is_doomed = self.is_doomed().await;
        let error = match self.finalizers.list_held(&self.clusters).await {
            Ok(objects) => return self.with_rights(objects, is_doomed).await,
            Err(error) if is_unauthorized(&error) => error,
            Err(error) => return Err(error),
        };

        // Its roles were deleted with it, or before it. Since then it has put nothing on any object.
        let has_only_records = self.finalizers.without_mutations().is_none();
        let leaves_mutations = is_doomed || self.on_removal == OnRemoval::Release;
        let must_delete = !is_doomed && self.on_removal == OnRemoval::CleanUp;
        let last_seen = match &self.last_seen {
            _ if has_only_records && leaves_mutations => Vec::new(),
            Some(objects) if !must_delete => objects.clone(),
            _ => return Err(error),
        };
        Ok(Holds {
            keys: keys_of(&self.still_held(&last_seen, leaves_mutations)),
            last_seen,
            obstacle: Some(format!("{error:#}")),
        })
    }

    async fn with_rights(&self, last_seen: Vec<Object>, is_doomed: bool) -> Result<Holds> {
        let objects = self.still_held(&last_seen, is_doomed && !self.can_undo);
        let to_release = match self.on_removal {
            OnRemoval::Release => Some(self.finalizers.clone()),
            // No successor can come, and the children stay either way.
            OnRemoval::Hold if is_doomed => self.finalizers.only_children(),
            _ => None,
        };
        if let Some(finalizers) = to_release {
            let mut chosen = objects.clone();
            chosen.retain(|own| !is_paused(own, &self.module) && !finalizers.on(own).is_empty());
            // The module is about to delete the remote children of such an owner.
            chosen.retain(|own| {
                self.on_removal == OnRemoval::Release || !own.is_deleting() || !self.can_undo
            });
            finalizers.release(&self.clusters, &chosen).await?;
        }

        let mut keys = keys_of(&objects);
        if let Some(running) = &self.running
            && self.on_removal == OnRemoval::CleanUp
        {
            keys.extend(self.local_children(running).await?);
        }
        Ok(Holds {
            keys,
            last_seen,
            obstacle: None,
        })
    }

    /// The objects whose finalizers no successor would take off. A record of mutations keeps no object from going.
    fn still_held(&self, objects: &[Object], leaves_mutations: bool) -> Vec<Object> {
        let mut held = objects.to_vec();
        for successor in &self.successors {
            held.retain(|object| !self.finalizers.are_handled_by(successor, object));
        }
        if leaves_mutations {
            let finalizers = self.finalizers.without_mutations();
            held.retain(|object| finalizers.iter().any(|own| !own.on(object).is_empty()));
        }
        held
    }

    /// Whether the deletion of its CRD or of its namespace waits for it.
    async fn is_doomed(&self) -> bool {
        let Key {
            kind, namespace, ..
        } = &self.resource;
        let definitions = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let mut definition = Watch::all(definitions, "");
        definition.name = format!("{}.{GROUP}", self.own.catalog().get(kind).plural).into();
        let mut above = self.own.list(&definition).await.unwrap_or_default();

        if !namespace.is_empty() {
            let key = Kind::new("v1", "Namespace").key("", namespace);
            let reply = self.own.send(&Request::new(MANAGER, key, Verb::Get)).await;
            above.extend(reply.ok().flatten());
        }
        above.iter().any(Object::is_deleting)
    }

    /// The children that `module` has yet to delete, of those that no finalizer waits for.
    async fn local_children(&self, module: &Module) -> Result<Vec<Key>> {
        let mut owners = self.finalizers.list_reconciled(&self.clusters).await?;
        owners.retain(|owner| !owner.is_deleting());
        let uids: BTreeSet<&str> = owners.iter().map(Object::uid).collect();

        let mut clusters = Clusters::clone(&self.clusters);
        let mut keys = Vec::new();
        for place in module.child_places() {
            for child in leftovers::list_children(module, &place, &mut clusters).await? {
                let metadata = child.parts(&Parts::of([]));
                let owner = controller(&metadata).and_then(|reference| reference["uid"].as_str());
                if !child.is_deleting() && owner.is_some_and(|uid| uids.contains(uid)) {
                    keys.push(child.key().clone());
                }
            }
        }
        Ok(keys)
    }
}

fn keys_of(objects: &[Object]) -> Vec<Key> {
    objects.iter().map(|object| object.key().clone()).collect()
}

fn is_unauthorized(error: &anyhow::Error) -> bool {
    use trimtab_kube::Error::{Discovery, List};
    matches!(error.downcast_ref(), Some(Discovery { cause, .. } | List { cause, .. }) if cause.is_unauthorized())
}
