//! The store: it takes requests as the API server would.

use std::sync::Arc;

use imbl::OrdSet;
use jiff::Timestamp;
use rayon::iter::ParallelIterator;
use serde_json::Value;
use trimtab_admission::Chain;
use trimtab_engine::{Snapshot, WatchEvent};
use trimtab_model::schema::{Catalog, Origin};
use trimtab_model::write::{Effect, Stored};
use trimtab_model::{Key, Object, Propagation, RefusalKind, Reply, Request, Verb, text, write};

use crate::definitions;
use crate::memos::{Memos, Written};

/// The objects of one or more clusters.
#[derive(Clone)]
pub struct Cluster {
    catalog: Catalog,
    objects: Snapshot,
    revision: u64,
    /// The revision at which it was loaded.
    loaded_at: u64,
    /// The uids of deleted objects. An owner that is not among them is taken to exist.
    pub(crate) deleted: OrdSet<Arc<str>>,
    /// What changed since the last [`Self::take_changes`], each with the version before it.
    changes: Vec<(Option<Object>, WatchEvent)>,
    pub(crate) admission: Chain,
    /// The virtual clock.
    pub now: Timestamp,
    /// With these, no decision or write is worked out twice.
    pub memos: Option<Arc<Memos>>,
}

/// Stands for the resourceVersion of an object that is not stored yet.
const NO_VERSION: &str = "none yet";
/// The resourceVersion of an object whose file gives it none. No object on a server has it.
pub(crate) const FILE_VERSION: &str = "1";

impl Cluster {
    /// A cluster that holds `objects`, given with their clusters' names. They keep their status,
    /// generation and uid, and get what they lack of those that the server would have set. Each is
    /// defaulted as the server would have, and a custom resource is pruned by its CRD.
    pub fn new(
        catalog: Catalog,
        objects: impl IntoIterator<Item = (Key, Value)>,
        now: Timestamp,
    ) -> Self {
        let mut cluster = Self::empty(catalog, now);
        for (key, value) in objects {
            cluster.hold(cluster.complete(&key, value));
        }
        cluster
    }

    /// As [`Self::new`], on all cores.
    pub fn load(
        catalog: Catalog,
        objects: impl ParallelIterator<Item = (Key, Value)>,
        now: Timestamp,
    ) -> Self {
        let mut cluster = Self::empty(catalog, now);
        let completed = objects.map(|(key, value)| cluster.complete(&key, value));
        for object in completed.collect::<Vec<_>>() {
            cluster.hold(object);
        }
        cluster
    }

    fn empty(catalog: Catalog, now: Timestamp) -> Self {
        Self {
            revision: 1,
            loaded_at: 1,
            catalog,
            objects: Snapshot::default(),
            deleted: OrdSet::new(),
            changes: Vec::new(),
            admission: Chain::default(),
            now,
            memos: None,
        }
    }

    /// An object from a file as the server would hold it, and the revision that the file gave it.
    fn complete(&self, key: &Key, mut value: Value) -> (Option<Object>, Option<u64>) {
        let info = self.catalog.get(&key.kind);
        if info.origin != Origin::Unknown {
            value = write::normalized(&info, value);
        }
        if definitions::is_crd(&key.kind) && value["status"]["conditions"].is_null() {
            definitions::establish(&mut value, &self.timestamp());
        }

        let meta = &mut value["metadata"];
        let version = meta["resourceVersion"].as_str().unwrap_or_default();
        let revision = version.parse().ok().filter(|number| *number < 1 << 62);
        if revision.is_none() {
            meta["resourceVersion"] = FILE_VERSION.into();
        }
        if meta["uid"].as_str().is_none_or(str::is_empty) {
            meta["uid"] = uid(key, 0, 0).into();
        }
        if meta["creationTimestamp"].is_null() {
            meta["creationTimestamp"] = self.timestamp();
        }
        if meta["generation"].is_null() && info.has_generation(&key.kind) {
            meta["generation"] = 1.into();
        }
        (Object::new(&key.kind.cluster, value).ok(), revision)
    }

    fn hold(&mut self, (object, revision): (Option<Object>, Option<u64>)) {
        if let Some(revision) = revision {
            self.revision = self.revision.max(revision + 1);
            self.loaded_at = self.revision;
        }
        if let Some(object) = object {
            self.objects.set(&object.key().clone(), Some(object));
        }
    }

    /// A cluster that holds what a server gave, as it is.
    pub fn holding(catalog: Catalog, objects: Vec<Object>, now: Timestamp) -> Self {
        let mut cluster = Self::new(catalog, Vec::new(), now);
        cluster.revision += objects
            .iter()
            .filter_map(Object::revision)
            .max()
            .unwrap_or(0);
        objects
            .into_iter()
            .for_each(|object| drop(cluster.objects.set(&object.key().clone(), Some(object))));
        cluster
    }

    /// Its kinds. They follow the CustomResourceDefinitions that requests create, change and delete.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Its objects.
    pub fn objects(&self) -> &Snapshot {
        &self.objects
    }

    /// Puts `object` in the place of its namesake, as if the cluster had been loaded with it.
    pub fn replace(&mut self, object: Object) {
        self.objects.set(&object.key().clone(), Some(object));
    }

    /// Its latest resourceVersion.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn take_changes(&mut self) -> Vec<(Option<Object>, WatchEvent)> {
        std::mem::take(&mut self.changes)
    }

    pub(crate) fn timestamp(&self) -> Value {
        self.now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into()
    }

    /// Carries out one request.
    pub fn handle(&mut self, request: &Request) -> Reply {
        let current = self.objects.get(&request.target).cloned();
        match (
            &request.verb,
            &current,
            request.guard.broken_by(current.as_ref()),
        ) {
            (Verb::Get, ..) | (Verb::Delete(_), None, _) => Ok(current),
            // The server judges a new object before it finds that the name is taken.
            (Verb::Create(_) | Verb::Apply { .. }, Some(_), Some(cause))
                if request.dry_run && request.guard.absent =>
            {
                self.perform(request, None, None)?;
                Err(RefusalKind::Conflict.because(cause))
            }
            (_, _, Some(cause)) => Err(RefusalKind::Conflict.because(cause)),
            (Verb::Delete(propagation), Some(object), _) => {
                if let Some(attempt) = self.attempt(request, Some(&object.whole())) {
                    self.admission.validate(&attempt, None)?;
                }
                if request.dry_run {
                    return Ok(self.clone().delete(object, *propagation));
                }
                Ok(self.delete(object, *propagation))
            }
            _ => self.write(request, current),
        }
    }

    fn write(&mut self, request: &Request, current: Option<Object>) -> Reply {
        let key = &request.target;
        let new_uid = current.is_none().then(|| self.next_uid(key));
        let perform = || self.perform(request, current.as_ref(), new_uid.as_deref());
        // Admission may read any object, which a memo's key does not cover.
        let can_recall = !request.verb.names_a_version() && self.admission.is_idle(&self.objects);
        let written = match &self.memos {
            Some(memos) if can_recall => {
                let asked = (
                    key,
                    &request.verb,
                    request.status,
                    &request.manager,
                    request.dry_run,
                );
                let state = (
                    current.as_ref().map(Object::content_hash),
                    &new_uid,
                    self.catalog.address(),
                );
                let time = (current.is_none() || definitions::is_crd(&key.kind))
                    .then(|| self.now.as_second());
                memos
                    .writes
                    .get_or((asked, state, time), || (perform(), self.catalog.clone()))
                    .0
            }
            _ => perform(),
        };
        let Some(new) = written? else {
            return Ok(current);
        };

        if current.is_none()
            && let Some(refusal) = self.objects.refusal_to_create(key)
        {
            return Err(refusal);
        }
        if request.dry_run {
            let version = current.as_ref().map_or("", Object::resource_version);
            return Ok(Some(new.with_resource_version(version)).filter(stays));
        }
        Ok(self.store_object(&new))
    }

    /// The uid of the object that a request creates at `key`, or has created and not deleted yet.
    fn next_uid(&self, key: &Key) -> String {
        let mut uids = (0..).map(|namesakes| uid(key, self.loaded_at, namesakes));
        uids.find(|uid| !self.deleted.contains(uid.as_str()))
            .expect("they have no end")
    }

    /// `new_uid` is for an object that does not exist yet.
    fn perform(
        &self,
        request: &Request,
        current: Option<&Object>,
        new_uid: Option<&str>,
    ) -> Written {
        let key = &request.target;
        let old = current.map(Object::whole);
        let info = self.catalog.get(&key.kind);
        let mut stored = old.clone().map(Stored::of);
        let was_created_here = current.is_some_and(|own| own.uid() == self.next_uid(key));
        if was_created_here && let Some(stored) = &mut stored {
            stored.owners.set_complete();
        }
        let effect = Effect::of(&info, stored.as_ref(), request)?;
        let mut new = effect.after.into_whole();
        let attempt = self.attempt(request, old.as_ref());
        if let Some(attempt) = &attempt {
            new = self.admission.mutate(attempt, new)?.object;
        }
        write::check(&info, request, old.as_ref(), &new)?;

        if let Some(uid) = new_uid {
            new["metadata"]["uid"] = uid.into();
            new["metadata"]["creationTimestamp"] = self.timestamp();
        }
        if let Some(attempt) = &attempt {
            self.admission.validate(attempt, Some(&new))?;
        }
        if old.as_ref() == Some(&new) {
            return Ok(None);
        }
        if definitions::is_crd(&key.kind) && !request.dry_run {
            definitions::establish(&mut new, &self.timestamp());
        }
        Ok(unversioned(key, new))
    }

    pub(crate) fn delete(&mut self, object: &Object, propagation: Propagation) -> Option<Object> {
        if object.is_deleting() {
            return Some(object.clone());
        }
        let mut value = object.whole();
        let added = match propagation {
            Propagation::Background => None,
            Propagation::Foreground => Some(crate::collector::FOREGROUND),
            Propagation::Orphan => Some(crate::collector::ORPHAN),
        };
        let meta = &mut value["metadata"];
        meta["finalizers"] = object.finalizers().chain(added).collect();
        meta["deletionTimestamp"] = self.timestamp();
        meta["deletionGracePeriodSeconds"] = 0.into();
        if let Some(generation) = object.generation() {
            meta["generation"] = generation.saturating_add(1).into();
        }
        self.store(object.key(), value)
    }

    /// Stores `value` as a new version, or removes it if nothing holds it back any more.
    pub(crate) fn store(&mut self, key: &Key, value: Value) -> Option<Object> {
        self.store_object(&unversioned(key, value)?)
    }

    fn store_object(&mut self, unversioned: &Object) -> Option<Object> {
        self.revision += 1;
        let key = unversioned.key();
        if self.memos.is_some() {
            // Each copy then has the hash.
            unversioned.content_hash();
        }
        let object = unversioned.with_resource_version(&self.revision.to_string());
        let stays = stays(&object);
        let after = stays.then(|| object.clone());
        let before = self.objects.set(key, after.clone());
        if !stays {
            self.deleted.insert(object.uid().into());
        }
        let event = if stays {
            WatchEvent::Changed(object)
        } else {
            WatchEvent::Removed(object)
        };
        self.changes.push((before.clone(), event));
        if definitions::is_crd(&key.kind) {
            self.follow_crd(before.as_ref(), after.as_ref());
        }
        after
    }

    fn follow_crd(&mut self, before: Option<&Object>, after: Option<&Object>) {
        let Some(crd) = after.or(before) else { return };
        let cluster = &crd.key().kind.cluster;
        // A version that is no longer served must not stay behind.
        if let Some(before) = before {
            self.catalog.remove_crd(cluster, &before.value());
        }
        if let Some(after) = after {
            self.catalog.add_crd(cluster, &after.value());
        }
        for object in definitions::objects_of(crd, &self.objects) {
            if after.is_none() {
                self.delete(&object, Propagation::Background);
                continue;
            }
            // A server defaults and prunes an object whenever it reads it.
            let stored = object.whole();
            let read = write::normalized(&self.catalog.get(&object.key().kind), stored.clone());
            if read != stored {
                self.store(object.key(), read);
            }
        }
    }
}

fn unversioned(key: &Key, mut value: Value) -> Option<Object> {
    value["metadata"]["resourceVersion"] = NO_VERSION.into();
    Object::new(&key.kind.cluster, value).ok()
}

fn stays(object: &Object) -> bool {
    !object.is_deleting() || object.finalizers().next().is_some()
}

/// A uid that depends only on the input, not on the order of work, and differs for a namesake made later.
fn uid(key: &Key, loaded_at: u64, namesakes: u64) -> String {
    let hex = text::digest(format!(
        "{} {key} {loaded_at} {namesakes}",
        key.kind.group()
    ));
    format!(
        "{}-{}-4{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..15],
        &hex[15..18],
        &hex[18..30]
    )
}
