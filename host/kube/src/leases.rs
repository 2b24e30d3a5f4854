//! Shares the work among replicas: a Lease for each shard, and one for each replica to be counted by.
//!
//! No wall clock is trusted. A lease has expired when this replica has seen it unchanged for its whole
//! duration. Its holder counts from before it sent the renewal, and stops writing after two thirds of that.
//! Every change to a lease names the resourceVersion that was read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;
use trimtab_engine::Watch;
use trimtab_model::{Guard, Key, Kind, Object, Propagation, Reply, Request, Verb, text, write};

use crate::{Clusters, Error};

const GROUP_LABEL: &str = "trimtab.dev/host";

#[derive(Default)]
struct Held {
    /// By shard, until when this replica may write for it.
    valid: BTreeMap<usize, Instant>,
    /// Shards to give up: first asked for, and then drained of their plans.
    surplus: BTreeMap<usize, bool>,
    members: BTreeSet<String>,
}

/// The shards that this replica holds. A clone sees the same.
#[derive(Clone)]
pub struct Shards {
    count: usize,
    held: Arc<Mutex<Held>>,
}

impl Shards {
    fn lock(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The shard of a module's objects in one namespace. Replicas of different versions must agree on it.
    pub fn of(&self, module: &str, namespace: &str) -> usize {
        if self.count == 1 {
            return 0;
        }
        usize::from_str_radix(&text::digest(format!("{module}/{namespace}"))[..7], 16).unwrap_or(0)
            % self.count
    }

    /// Until when this replica may write for a shard.
    pub fn deadline(&self, shard: usize) -> Option<Instant> {
        self.lock().valid.get(&shard).copied()
    }

    /// The shards to start work in.
    pub fn active(&self) -> BTreeSet<usize> {
        let held = self.lock();
        held.valid
            .iter()
            .filter(|(shard, end)| **end > Instant::now() && !held.surplus.contains_key(shard))
            .map(|(shard, _)| *shard)
            .collect()
    }

    /// Lets go of each surplus shard for which `is_drained` holds.
    pub fn drain(&self, is_drained: impl Fn(usize) -> bool) {
        self.lock()
            .surplus
            .iter_mut()
            .for_each(|(shard, drained)| *drained = *drained || is_drained(*shard));
    }

    /// The replicas that are alive.
    pub fn members(&self) -> BTreeSet<String> {
        self.lock().members.clone()
    }
}

/// One replica's part in sharing the shards.
pub struct Election {
    clusters: Clusters,
    namespace: String,
    group: String,
    identity: String,
    duration: Duration,
    shards: Shards,
    /// By name, each lease as it was last seen, and since when it has been so.
    seen: BTreeMap<Arc<str>, (Object, Instant)>,
}

fn holder(lease: &Object) -> String {
    lease.value()["spec"]["holderIdentity"]
        .as_str()
        .unwrap_or_default()
        .into()
}

impl Election {
    /// The replicas that share `namespace` and `group` share `count` shards.
    pub fn new(
        clusters: Clusters,
        namespace: &str,
        group: &str,
        identity: &str,
        count: usize,
        duration: Duration,
    ) -> Self {
        let shards = Shards {
            count,
            held: Arc::default(),
        };
        Self {
            clusters,
            namespace: namespace.into(),
            group: group.into(),
            identity: identity.into(),
            duration,
            shards,
            seen: BTreeMap::new(),
        }
    }

    /// What it holds, now and later.
    pub fn shards(&self) -> Shards {
        self.shards.clone()
    }

    fn key(&self, rest: &str) -> Key {
        Kind::new("coordination.k8s.io/v1", "Lease")
            .key(&self.namespace, &format!("{}-{rest}", self.group))
    }

    fn shard_key(&self, shard: usize) -> Key {
        self.key(&format!("shard-{shard}-of-{}", self.shards.count))
    }

    fn member_key(&self) -> Key {
        self.key(&format!("replica-{}", self.identity))
    }

    /// Keeps its leases until `stop` ends, and then releases them.
    pub async fn run(mut self, stop: impl Future<Output = ()>) {
        let (mut stop, mut failing) = (std::pin::pin!(stop), false);
        loop {
            let problem = match tokio::time::timeout(self.duration / 3, self.round()).await {
                Ok(result) => result.err().map(|error| error.to_string()),
                Err(_) => Some("the server does not answer".into()),
            };
            if let (Some(cause), false) = (&problem, failing) {
                tracing::warn!("cannot keep this replica's leases: {cause}");
            }
            failing = problem.is_some();
            tokio::select! { () = &mut stop => break, () = tokio::time::sleep(self.duration / 8) => {} }
        }
        let _ = tokio::time::timeout(self.duration / 3, self.leave()).await;
    }

    async fn leave(&mut self) {
        self.shards.lock().valid.clear();
        let _ = self.look().await;
        for key in Vec::from_iter((0..self.shards.count).map(|shard| self.shard_key(shard))) {
            if self.live_holder(&key).as_ref() == Some(&self.identity) {
                let _ = self.write(&key, json!({"holderIdentity": null})).await;
            }
        }
        self.delete(&self.member_key()).await;
    }

    async fn look(&mut self) -> Result<(), Error> {
        let selector = format!("{GROUP_LABEL}={}", self.group)
            .parse()
            .unwrap_or_default();
        let leases = self
            .clusters
            .list(&Watch {
                selector,
                ..Watch::all(self.key("").kind, &self.namespace)
            })
            .await?;
        let since = |lease: &Object| {
            let known = self
                .seen
                .get(&lease.key().name)
                .filter(|(old, _)| old.resource_version() == lease.resource_version());
            known.map_or_else(Instant::now, |(_, since)| *since)
        };
        self.seen = leases
            .into_iter()
            .map(|lease| (lease.key().name.clone(), (lease.clone(), since(&lease))))
            .collect();
        Ok(())
    }

    /// Who holds a lease that has not expired.
    fn live_holder(&self, key: &Key) -> Option<String> {
        let (lease, since) = self.seen.get(&key.name)?;
        let seconds = lease.value()["spec"]["leaseDurationSeconds"]
            .as_u64()
            .map_or(self.duration, Duration::from_secs);
        Some(holder(lease)).filter(|holder| !holder.is_empty() && since.elapsed() < seconds)
    }

    fn guarded(&self, key: &Key, verb: Verb) -> Request {
        let resource_version = self
            .seen
            .get(&key.name)
            .map(|(lease, _)| lease.resource_version().into());
        Request {
            guard: Guard {
                resource_version,
                ..Guard::default()
            },
            ..Request::new("trimtab", key.clone(), verb)
        }
    }

    async fn write(&self, key: &Key, spec: Value) -> Reply {
        let mut body = write::identity(key);
        (body["metadata"]["labels"], body["spec"]) = (json!({GROUP_LABEL: self.group}), spec);
        let verb = if self.seen.contains_key(&key.name) {
            Verb::MergePatch(body)
        } else {
            Verb::Create(body)
        };
        self.clusters.send(&self.guarded(key, verb)).await
    }

    async fn delete(&self, key: &Key) {
        let _ = self
            .clusters
            .send(&self.guarded(key, Verb::Delete(Propagation::Background)))
            .await;
    }

    async fn claim(&self, key: &Key) -> Reply {
        let (now, seconds) = (
            format!("{:.6}", Timestamp::now()),
            self.duration.as_secs_f64().ceil() as u64,
        );
        self.write(
            key,
            json!({"holderIdentity": self.identity, "leaseDurationSeconds": seconds, "renewTime": now}),
        )
        .await
    }

    async fn round(&mut self) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self.look().await?;
        let (keys, start) = (
            Vec::from_iter((0..self.shards.count).map(|shard| self.shard_key(shard))),
            Instant::now(),
        );
        let (mut members, mut other_count) = (BTreeSet::from([self.identity.clone()]), false);
        for key in self
            .seen
            .values()
            .map(|(lease, _)| lease.key())
            .filter(|key| !keys.contains(key) && **key != self.member_key())
        {
            match (
                self.live_holder(key),
                key.name.starts_with(&*self.key("replica-").name),
            ) {
                (Some(member), true) => drop(members.insert(member)),
                // Replicas with another number of shards divide the work otherwise, so they must go first.
                (Some(_), false) => other_count = true,
                (None, _) => self.delete(key).await,
            }
        }
        let quota = if other_count {
            0
        } else {
            keys.len().div_ceil(members.len())
        };
        let holders: Vec<_> = keys.iter().map(|key| self.live_holder(key)).collect();
        let own: Vec<_> = (0..keys.len())
            .filter(|shard| holders[*shard].as_ref() == Some(&self.identity))
            .collect();
        let free = (0..keys.len())
            .filter(|shard| holders[*shard].is_none())
            .take(quota.saturating_sub(own.len()));
        let (released, claimed): (Vec<_>, Vec<_>) = {
            let mut held = self.shards.lock();
            held.surplus = own
                .iter()
                .skip(quota)
                .map(|shard| (*shard, held.surplus.get(shard) == Some(&true)))
                .collect();
            let (released, claimed) = own
                .iter()
                .copied()
                .chain(free)
                .partition::<Vec<_>, _>(|shard| held.surplus.get(shard) == Some(&true));
            held.valid.retain(|shard, _| claimed.contains(shard));
            held.members = members;
            (released, claimed)
        };
        let (this, keys) = (&*self, &keys);
        let renewals = claimed.into_iter().map(|shard| async move {
            if this.claim(&keys[shard]).await.is_ok() {
                this.shards
                    .lock()
                    .valid
                    .insert(shard, start + this.duration * 2 / 3);
            }
        });
        let releases = released
            .into_iter()
            .map(|shard| this.write(&keys[shard], json!({"holderIdentity": null})));
        futures::future::join(
            futures::future::join_all(renewals),
            futures::future::join_all(releases),
        )
        .await;
        self.claim(&self.member_key()).await?;
        Ok(())
    }
}
