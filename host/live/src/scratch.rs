//! A part of a real cluster that looks like a whole one.
//!
//! Each of a scenario's namespaces is a new one under another name, and only the cluster-scoped objects
//! that were made here exist. Nothing else can be read, written or removed through this.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_kube::Clusters;
use trimtab_model::{
    Key, Kind, Object, Propagation, Refusal, RefusalKind, Reply, Request, Verb, write,
};

use crate::times::Times;

/// The field manager that creates the starting state, and cleans up.
pub const MANAGER: &str = "scenario-start";

/// The kinds and names of what clusters put into each new namespace.
const NAMESPACE_DEFAULTS: [(&str, &str); 3] = [
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ServiceAccount", "default"),
];

/// How often, and how far apart, the clean-up asks whether a deleted object is gone.
const REMOVAL_CHECKS: usize = 300;
const REMOVAL_PAUSE: Duration = Duration::from_millis(100);

/// Clones share what has been made, but each has its own catalog.
#[derive(Clone)]
pub struct Scratch {
    pub clusters: Clusters,
    /// What the real names of the namespaces start with.
    prefix: String,
    inventory: Arc<Mutex<Inventory>>,
}

#[derive(Default)]
struct Inventory {
    /// The real name of each of the scenario's namespaces.
    namespaces: BTreeMap<String, String>,
    /// The real keys and uids of the cluster-scoped objects that were made, oldest first.
    created: Vec<(Key, String)>,
    times: Times,
}

fn namespace_kind() -> Kind {
    Kind::new("v1", "Namespace")
}

impl Scratch {
    pub fn new(clusters: Clusters, times: Times) -> Self {
        let inventory = Inventory {
            times,
            ..Inventory::default()
        };
        let random: String = (0..8).map(|_| fastrand::lowercase()).collect();
        Self {
            clusters,
            prefix: format!("trimtab-test-{random}"),
            inventory: Arc::new(Mutex::new(inventory)),
        }
    }

    fn inventory(&self) -> MutexGuard<'_, Inventory> {
        self.inventory
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_clock(&self, now: Timestamp) {
        self.inventory().times.now = now;
    }

    /// The real name of each namespace that the scenario has used so far.
    pub fn namespaces(&self) -> BTreeMap<String, String> {
        self.inventory().namespaces.clone()
    }

    fn real_namespace(&self, name: &str) -> String {
        let namespaces = &mut self.inventory().namespaces;
        let unused = format!("{}-{:03}", self.prefix, namespaces.len());
        namespaces.entry(name.into()).or_insert(unused).clone()
    }

    /// Whether this real, cluster-scoped object was made here. A namesake was not.
    fn has_created(&self, object: &Object) -> bool {
        let inventory = self.inventory();
        let mut created = inventory.created.iter();
        created.any(|(key, uid)| key == object.key() && uid == object.uid())
    }

    /// An object from a watch as the scenario knows it, or none if it is not the scenario's.
    pub fn admit(&self, real: &Object) -> Option<Object> {
        let key = real.key();
        let is_ours = if key.namespace.is_empty() {
            self.has_created(real)
        } else {
            !NAMESPACE_DEFAULTS.contains(&(&key.kind.name, &key.name))
        };
        if !is_ours {
            return None;
        }
        self.as_in_scenario(real)
    }

    fn as_in_scenario(&self, real: &Object) -> Option<Object> {
        let mut text = real.whole().to_string();
        for (name, real_name) in &self.inventory().namespaces {
            text = text.replace(real_name, name);
        }
        let renamed = Object::new("", text.parse().ok()?).ok()?;
        self.inventory().times.restamp(&renamed)
    }

    /// Sends a request. Its namespace is made first if it is new, as the memory cluster takes every
    /// namespace to exist.
    pub async fn send(&self, request: &Request) -> Reply {
        let mut request = request.clone();
        let target = &mut request.target;
        if target.kind == namespace_kind() {
            target.name = self.real_namespace(&target.name).into();
        } else if !target.namespace.is_empty() {
            target.namespace = self.ensure_namespace(&target.namespace).await?.into();
        }

        if let Some(body) = request.verb.body_mut() {
            self.write_real_names(body, &request.target);
        }

        let reply = if request.target.namespace.is_empty() {
            self.send_cluster_scoped(request).await?
        } else {
            self.clusters.send(&request).await?
        };
        Ok(reply.and_then(|object| self.as_in_scenario(&object)))
    }

    /// Returns the namespace's real name.
    async fn ensure_namespace(&self, name: &str) -> Result<String, Refusal> {
        let is_new = !self.inventory().namespaces.contains_key(name);
        let real_name = self.real_namespace(name);
        if is_new {
            let key = namespace_kind().key("", &real_name);
            let create = Verb::Create(write::identity(&key));
            self.send_cluster_scoped(Request::new(MANAGER, key, create))
                .await?;
        }
        Ok(real_name)
    }

    fn write_real_names(&self, body: &mut Value, real_key: &Key) {
        let identity = write::identity(real_key);
        for pointer in ["/metadata/name", "/metadata/namespace"] {
            if let Some(field) = body.pointer_mut(pointer)
                && let Some(real_name) = identity.pointer(pointer)
            {
                *field = real_name.clone();
            }
        }

        // The garbage collector looks an owner up by its name.
        if let Some(Value::Array(owners)) = body.pointer_mut("/metadata/ownerReferences") {
            for owner in owners {
                if owner["kind"] == "Namespace"
                    && let Some(name) = owner["name"].as_str()
                {
                    owner["name"] = self.real_namespace(name).into();
                }
            }
        }
    }

    /// Refuses an object that was not made here. The guard covers one that appears after the look.
    async fn send_cluster_scoped(&self, mut request: Request) -> Reply {
        let get = Request::new(MANAGER, request.target.clone(), Verb::Get);
        let guard = &mut request.guard;
        match self.clusters.send(&get).await? {
            Some(existing) if !self.has_created(&existing) => {
                let cause = "it exists already, and a scenario touches only what it made";
                return Err(RefusalKind::Forbidden.because(cause));
            }
            Some(_) if guard.absent => guard.uid = None,
            Some(existing) if guard.uid.is_none() => guard.uid = Some(existing.uid().into()),
            None if guard.uid.is_none() => guard.absent = true,
            _ => {}
        }

        let reply = self.clusters.send(&request).await?;
        if let Some(object) = &reply
            && !request.dry_run
            && !self.has_created(object)
        {
            let entry = (object.key().clone(), object.uid().into());
            self.inventory().created.push(entry);
        }
        Ok(reply)
    }

    /// Removes what was made. No host is left to release the finalizers on `objects`, so this does.
    pub async fn clean_up(&self, objects: Vec<Object>) {
        for object in objects {
            if object.finalizers().next().is_some() {
                let release = Verb::MergePatch(json!({"metadata": {"finalizers": null}}));
                let request = Request::new(MANAGER, object.key().clone(), release);
                // It may be gone already.
                let _ = self.send(&request).await;
            }
        }

        let created = std::mem::take(&mut self.inventory().created);
        for (key, uid) in created.iter().rev() {
            let delete = Verb::Delete(Propagation::Background);
            let mut request = Request::new(MANAGER, key.clone(), delete);
            request.guard.uid = Some(uid.clone());

            // A conflict means that a namesake has taken its place.
            if let Err(refusal) = self.clusters.send(&request).await
                && refusal.kind != RefusalKind::Conflict
            {
                tracing::warn!("cannot remove {key}: {refusal}");
            }

            // The next scenario may want the same name. A namespace's name is never wanted again.
            if key.kind != namespace_kind() {
                self.await_removal(key, uid).await;
            }
        }
    }

    async fn await_removal(&self, key: &Key, uid: &str) {
        let get = Request::new(MANAGER, key.clone(), Verb::Get);
        for _ in 0..REMOVAL_CHECKS {
            match self.clusters.send(&get).await {
                Ok(Some(object)) if object.uid() == uid => tokio::time::sleep(REMOVAL_PAUSE).await,
                _ => return,
            }
        }
    }
}
