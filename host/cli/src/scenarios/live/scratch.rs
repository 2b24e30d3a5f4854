//! A corner of a real cluster that looks like a whole one.
//!
//! Each of a scenario's namespaces is a new one under another name, and only the cluster-scoped objects
//! that were made here exist. Nothing else can be read, written or removed through this.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_engine::Watch;
use trimtab_kube::Clusters;
use trimtab_model::{
    Guard, Key, Kind, Object, Propagation, RefusalKind, Reply, Request, Verb, write,
};

pub const MANAGER: &str = "scenario-start";
/// What clusters put into each new namespace.
const FURNITURE: [(&str, &str); 3] = [
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ServiceAccount", "default"),
];

pub struct Scratch {
    pub clusters: Clusters,
    prefix: String,
    /// The real name of each namespace.
    namespaces: BTreeMap<String, String>,
    /// The cluster-scoped objects that were made, by their real keys, with their uids.
    made: Vec<(Key, String)>,
}

fn namespaces() -> Kind {
    Kind::new("v1", "Namespace")
}

impl Scratch {
    pub fn new(clusters: Clusters) -> Self {
        let prefix = format!(
            "trimtab-test-{}",
            String::from_iter((0..8).map(|_| fastrand::lowercase()))
        );
        Self {
            clusters,
            prefix,
            namespaces: BTreeMap::new(),
            made: Vec::new(),
        }
    }

    fn real(&mut self, namespace: &str) -> String {
        let name = format!("{}-{:03}", self.prefix, self.namespaces.len());
        self.namespaces
            .entry(namespace.into())
            .or_insert(name)
            .clone()
    }

    fn is_made(&self, key: &Key) -> Option<&String> {
        self.made
            .iter()
            .rev()
            .find(|(own, _)| own == key)
            .map(|(_, uid)| uid)
    }

    /// An object as the scenario knows it.
    fn inward(&self, object: &Object) -> Option<Object> {
        let text = self
            .namespaces
            .iter()
            .fold(object.whole().to_string(), |text, (own, real)| {
                text.replace(real, own)
            });
        Object::new("", text.parse().ok()?).ok()
    }

    /// Sends a request, after making its namespace if that is new, as a dump's namespaces are taken to exist.
    pub async fn send(&mut self, request: &Request) -> Reply {
        let (mut request, is_new) = (
            request.clone(),
            !self.namespaces.contains_key(&*request.target.namespace),
        );
        if request.target.kind == namespaces() {
            request.target.name = self.real(&request.target.name).into();
        } else if !request.target.namespace.is_empty() {
            request.target.namespace = self.real(&request.target.namespace).into();
            if is_new {
                let key = namespaces().key("", &request.target.namespace);
                self.send_real(Request::new(
                    MANAGER,
                    key.clone(),
                    Verb::Create(write::identity(&key)),
                ))
                .await?;
            }
        }
        let identity = write::identity(&request.target);
        for field in ["/metadata/name", "/metadata/namespace"] {
            let place = request
                .verb
                .body_mut()
                .and_then(|body| body.pointer_mut(field));
            place
                .zip(identity.pointer(field))
                .into_iter()
                .for_each(|(place, real)| *place = real.clone());
        }
        let owners = request
            .verb
            .body_mut()
            .and_then(|body| body.pointer_mut("/metadata/ownerReferences"));
        for owner in owners.and_then(Value::as_array_mut).into_iter().flatten() {
            // The garbage collector looks an owner up by its name.
            if let (true, Some(name)) = (owner["kind"] == "Namespace", owner["name"].as_str()) {
                owner["name"] = self.real(name).into();
            }
        }
        Ok(self
            .send_real(request)
            .await?
            .and_then(|object| self.inward(&object)))
    }

    async fn send_real(&mut self, mut request: Request) -> Reply {
        if !request.target.namespace.is_empty() {
            return self.clusters.send(&request).await;
        }
        let found = self
            .clusters
            .send(&Request::new(MANAGER, request.target.clone(), Verb::Get))
            .await?;
        match found.as_ref().map(|object| {
            self.is_made(&request.target)
                .is_some_and(|uid| uid == object.uid())
        }) {
            Some(false) => {
                return Err(RefusalKind::Forbidden
                    .because("it exists already, and a scenario touches only what it made"));
            }
            Some(true) => {
                request.guard.uid = request
                    .guard
                    .uid
                    .or(found.map(|object| object.uid().into()))
                    .filter(|_| !request.guard.absent)
            }
            None => request.guard.absent |= request.guard.uid.is_none(),
        }
        let reply = self.clusters.send(&request).await?;
        let is_new = |object: &&Object| {
            !request.dry_run
                && self
                    .is_made(&request.target)
                    .is_none_or(|uid| uid != object.uid())
        };
        let made = reply
            .as_ref()
            .filter(is_new)
            .map(|object| (request.target.clone(), object.uid().into()));
        self.made.extend(made);
        Ok(reply)
    }

    pub async fn list(&self, kind: &Kind) -> Result<Vec<Object>> {
        // A module is yet to install its CRD.
        if !self.clusters.knows(kind) {
            return Ok(Vec::new());
        }
        let namespaced = self.clusters.catalog().get(kind).namespaced;
        let places = if namespaced {
            self.namespaces.values().map(String::as_str).collect()
        } else {
            vec![""]
        };
        let watches: Vec<_> = places
            .into_iter()
            .map(|place| Watch::all(kind.clone(), place))
            .collect();
        let objects =
            futures::future::try_join_all(watches.iter().map(|watch| self.clusters.list(watch)))
                .await?
                .concat();
        let is_ours = |object: &&Object| match namespaced {
            true => !FURNITURE.contains(&(&kind.name, &object.key().name)),
            false => self
                .is_made(object.key())
                .is_some_and(|uid| uid == object.uid()),
        };
        Ok(objects
            .iter()
            .filter(is_ours)
            .filter_map(|object| self.inward(object))
            .collect())
    }

    /// Removes what was made. No host is left to release the finalizers on `objects`, so this does.
    pub async fn clean_up(mut self, objects: impl Iterator<Item = &Object>) {
        for object in objects.filter(|object| object.finalizers().next().is_some()) {
            let release = Verb::MergePatch(json!({"metadata": {"finalizers": null}}));
            let _ = self
                .send(&Request::new(MANAGER, object.key().clone(), release))
                .await;
        }
        for (key, uid) in self.made.iter().rev() {
            let request = |verb| Request {
                guard: Guard {
                    uid: Some(uid.clone()),
                    ..Guard::default()
                },
                ..Request::new(MANAGER, key.clone(), verb)
            };
            match self
                .clusters
                .send(&request(Verb::Delete(Propagation::Background)))
                .await
            {
                Err(refusal) if refusal.kind != RefusalKind::Conflict => {
                    tracing::warn!("cannot remove {key}: {refusal}")
                }
                _ => {}
            }
            // The next scenario may want the same name. A namespace's name is never wanted again.
            for _ in (0..300).filter(|_| key.kind != namespaces()) {
                if !self
                    .clusters
                    .send(&request(Verb::Get))
                    .await
                    .is_ok_and(|found| found.is_some_and(|object| object.uid() == uid))
                {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
