//! Removes a module without stranding its finalizer.
//!
//! The host puts a finalizer of its own on the ReconcileModule, and takes it off when no object carries
//! the module's any more.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use trimtab_api::OnRemoval;
use trimtab_engine::{Watch, watches_for};
use trimtab_kube::Clusters;
use trimtab_model::{Guard, Key, Kind, Object, Request, Verb, write};

use super::admit::Admitted;
use super::{Host, MANAGER, Message, resources};

const FINALIZER: &str = "trimtab.dev/held-objects";

/// A module's finalizers, and where they can be. The status keeps this for when the module no longer loads.
#[derive(Clone, PartialEq)]
pub struct Hold {
    /// At least one.
    finalizers: Vec<String>,
    places: Vec<Watch>,
}

fn carries(object: &Object, finalizer: &str) -> bool {
    object.finalizers().any(|name| name == finalizer)
}

async fn take_off(clusters: &Clusters, object: &Object, finalizers: &[&str]) -> Result<()> {
    let rest: Vec<_> = object
        .finalizers()
        .filter(|name| !finalizers.contains(name))
        .collect();
    let guard = Guard {
        uid: Some(object.uid().into()),
        resource_version: Some(object.resource_version().into()),
        absent: false,
    };
    let patch = Request::new(
        MANAGER,
        object.key().clone(),
        Verb::MergePatch(json!({"metadata": {"finalizers": rest}})),
    );
    clusters
        .send(&Request { guard, ..patch })
        .await
        .map(drop)
        .with_context(|| {
            format!(
                "cannot take {} off {}",
                finalizers.join(" and "),
                object.key()
            )
        })
}

/// Puts the host's finalizer on a ReconcileModule.
pub async fn protect(clusters: &Clusters, resource: &Object) -> Result<()> {
    if carries(resource, FINALIZER) || resource.is_deleting() {
        return Ok(());
    }
    let (mut clusters, mut body) = (clusters.clone(), write::identity(resource.key()));
    body["metadata"]["finalizers"] = json!([FINALIZER]);
    clusters.discover([resources()]).await?;
    let apply = Request::new(
        MANAGER,
        resource.key().clone(),
        Verb::Apply { body, force: true },
    );
    let guard = Guard {
        uid: Some(resource.uid().into()),
        ..Guard::default()
    };
    clusters
        .send(&Request { guard, ..apply })
        .await
        .map(drop)
        .context("cannot put the host's finalizer on the ReconcileModule")
}

impl Hold {
    pub fn of(
        Admitted {
            module, clusters, ..
        }: &Admitted,
    ) -> Option<Self> {
        let finalizers = module.manifest.finalizers(clusters.catalog());
        if finalizers.is_empty() {
            return None;
        }
        let mut alone = trimtab_engine::Module::clone(module);
        alone.manifest.access.clear();
        Some(Self {
            finalizers,
            places: watches_for(&[Arc::new(alone)], clusters.catalog()),
        })
    }

    /// Those of the finalizers that `object` carries.
    pub fn on<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a str> {
        self.finalizers
            .iter()
            .map(String::as_str)
            .filter(|name| carries(object, name))
    }

    pub fn recorded(resource: &Value) -> Option<Self> {
        let (hold, text) = (&resource["status"]["finalizer"], |value: &Value| {
            value.as_str().unwrap_or_default().to_owned()
        });
        let place = |place: &Value| {
            let kind = Kind::new(&text(&place["apiVersion"]), &text(&place["kind"]))
                .in_cluster(&text(&place["cluster"]));
            Watch {
                name: text(&place["name"]).into(),
                ..Watch::all(kind, &text(&place["namespace"]))
            }
        };
        let mut finalizers = vec![hold["name"].as_str()?.to_owned()];
        finalizers.extend(hold["others"].as_array().into_iter().flatten().map(text));
        Some(Self {
            finalizers,
            places: hold["on"].as_array()?.iter().map(place).collect(),
        })
    }

    pub fn record(&self) -> Value {
        let place = |Watch {
                         kind,
                         namespace,
                         name,
                         ..
                     }: &Watch| {
            let fields = [
                ("apiVersion", &kind.api_version),
                ("kind", &kind.name),
                ("cluster", &kind.cluster),
                ("namespace", namespace),
                ("name", name),
            ];
            Value::from_iter(
                fields
                    .into_iter()
                    .filter(|(_, text)| !text.is_empty())
                    .map(|(name, text)| (name, json!(text))),
            )
        };
        let places = Vec::from_iter(self.places.iter().map(place));
        let mut record = json!({"name": self.finalizers[0], "on": places});
        if self.finalizers.len() > 1 {
            record["others"] = json!(self.finalizers[1..]);
        }
        record
    }

    /// The objects that carry the finalizer, from the server.
    pub async fn objects(&self, clusters: &Clusters) -> Result<Vec<Object>> {
        let (mut clusters, mut held) = (clusters.clone(), Vec::new());
        for place in &self.places {
            anyhow::ensure!(
                clusters.has(&place.kind.cluster),
                "the host has no connection for {}",
                place.kind
            );
            match clusters.discover([place.kind.clone()]).await {
                Err(trimtab_kube::Error::NotServed { .. }) => continue,
                other => other?,
            }
            held.extend(
                clusters
                    .list(place)
                    .await?
                    .into_iter()
                    .filter(|object| self.on(object).next().is_some()),
            );
        }
        Ok(held)
    }

    async fn release(&self, clusters: &Clusters, held: &[Object]) -> Result<()> {
        let mut clusters = clusters.clone();
        clusters
            .discover(held.iter().map(|object| object.key().kind.clone()))
            .await?;
        for object in held {
            take_off(&clusters, object, &Vec::from_iter(self.on(object))).await?;
        }
        Ok(())
    }
}

impl Host<'_> {
    /// Lists what each module that is being removed still holds, and releases it if that is asked for.
    pub(super) fn tend_removals(&mut self) {
        let due = self.seats.iter().filter(|(name, seat)| {
            seat.removal().is_some() && !seat.listing && self.is_responsible(name, "")
        });
        for name in Vec::from_iter(due.map(|(name, _)| name.clone())) {
            let seat = &self.seats[&name];
            let hold = seat
                .resource()
                .and_then(|resource| Hold::recorded(&resource.value()))
                .or_else(|| Hold::of(seat.running.as_ref()?));
            let heirs = self.engine().modules().filter(|other| {
                *other.name != *name && !other.shadow && other.manifest.leaving.is_none()
            });
            let heirs: Vec<_> = heirs.map(|other| other.manifest.clone()).collect();
            let (clusters, inbox, release) = (
                self.driver.clusters().clone(),
                self.inbox.0.clone(),
                seat.removal() == Some(OnRemoval::Release),
            );
            self.seats
                .entry(name.clone())
                .and_modify(|seat| seat.listing = true);
            tokio::spawn(async move {
                let list = async {
                    let Some(hold) = hold else {
                        return Ok(Vec::new());
                    };
                    let mut held = hold.objects(&clusters).await?;
                    // What another module has taken over is not stranded.
                    held.retain(|object| {
                        !heirs.iter().any(|heir| {
                            hold.on(object).all(|name| heir.answers_for(name))
                                && heir.standing(object).is_some()
                        })
                    });
                    hold.release(&clusters, if release { &held } else { &[] })
                        .await?;
                    Ok(held.iter().map(|object| object.key().clone()).collect())
                };
                inbox.send(Message::Held(name, list.await)).is_ok()
            });
        }
    }

    pub(super) fn handle_held(&mut self, name: &str, held: Result<Vec<Key>>) {
        let Some(seat) = self.seats.get_mut(name) else {
            return;
        };
        let held = held
            .inspect_err(|error| tracing::warn!(module = %name, "its removal waits: {error:#}"))
            .ok();
        // A plan that was in flight at the first look may have added one.
        let free = [&seat.held, &held]
            .iter()
            .all(|look| look.as_ref().is_some_and(Vec::is_empty));
        (seat.held, seat.listing, seat.dirty) = (held, false, true);
        if let Some(resource) = seat.resource().filter(|_| free).cloned() {
            let clusters = self.driver.clusters().clone();
            tokio::spawn(async move {
                take_off(&clusters, &resource, &[FINALIZER])
                    .await
                    .inspect_err(|error| tracing::debug!("{error:#}"))
            });
        }
    }
}
