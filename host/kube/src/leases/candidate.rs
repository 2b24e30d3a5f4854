//! Decides which Leases one replica claims, renews and releases. It is told the time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;
use trimtab_engine::Watch;
use trimtab_model::{Key, Kind, Object, Propagation, Reply, Request, Verb, write};

use super::shards::{Handover, Shards};

const GROUP_LABEL: &str = "trimtab.dev/host";

/// The writes of one round, in the order in which to send them.
pub(super) struct Round {
    /// Of the expired Leases that no replica would use again.
    pub deletes: Vec<Request>,
    pub claims: Vec<Claim>,
    pub releases: Vec<Request>,
    /// Renews the Lease by which the others count this replica.
    pub heartbeat: Request,
}

/// Acquires or renews the Lease of a shard.
pub(super) struct Claim {
    pub request: Request,
    shard: usize,
    /// Counted from before the request is sent. No other replica can start counting earlier.
    deadline: Instant,
}

struct Observed {
    lease: Object,
    /// When this replica first saw this resourceVersion of it.
    since: Instant,
}

pub(super) struct Candidate {
    namespace: String,
    group: String,
    identity: String,
    duration: Duration,
    shards: Shards,
    observed: BTreeMap<Key, Observed>,
}

fn lease_kind() -> Kind {
    Kind::new("coordination.k8s.io/v1", "Lease")
}

impl Candidate {
    pub fn new(
        namespace: &str,
        group: &str,
        identity: &str,
        shard_count: usize,
        duration: Duration,
    ) -> Self {
        Self {
            namespace: namespace.into(),
            group: group.into(),
            identity: identity.into(),
            duration,
            shards: Shards::new(shard_count),
            observed: BTreeMap::new(),
        }
    }

    pub fn shards(&self) -> &Shards {
        &self.shards
    }

    /// The Leases to list for [`Self::observe`].
    pub fn watch(&self) -> Watch {
        let selector = format!("{GROUP_LABEL}={}", self.group);
        let mut watch = Watch::all(lease_kind(), &self.namespace);
        watch.selector = selector.parse().unwrap_or_default();
        watch
    }

    /// Takes a list of all the group's Leases. `now` must be no earlier than its arrival.
    pub fn observe(&mut self, leases: Vec<Object>, now: Instant) {
        let mut observed = BTreeMap::new();
        for lease in leases {
            let since = match self.observed.get(lease.key()) {
                Some(old) if old.lease.resource_version() == lease.resource_version() => old.since,
                _ => now,
            };
            observed.insert(lease.key().clone(), Observed { lease, since });
        }
        self.observed = observed;
    }

    /// Decides on the last list. Writing stops at once for each shard that the round does not claim.
    /// `wall_time` only goes into `renewTime`, to make each renewal a change.
    pub fn plan_round(&self, now: Instant, wall_time: Timestamp) -> Round {
        let mut members = BTreeSet::from([self.identity.clone()]);
        let mut other_shard_count_is_live = false;
        let mut deletes = Vec::new();
        for key in self.other_leases() {
            match self.live_holder(key, now) {
                Some(holder) if self.is_member_key(key) => {
                    members.insert(holder);
                }
                Some(_) => other_shard_count_is_live = true,
                None => deletes.push(self.delete(key)),
            }
        }

        // Replicas with another number of shards divide the work otherwise, so they must go first.
        let quota = if other_shard_count_is_live {
            0
        } else {
            self.shards.count.div_ceil(members.len())
        };
        self.shards.lock().members = members;
        let (to_claim, to_release) = self.rebalance(quota, now);

        let mut claims = Vec::new();
        for shard in to_claim {
            claims.push(Claim {
                request: self.claim(&self.shard_key(shard), wall_time),
                shard,
                deadline: now + self.duration * 2 / 3,
            });
        }
        let releases = to_release.into_iter().map(|shard| self.release(shard));

        Round {
            deletes,
            claims,
            releases: releases.collect(),
            heartbeat: self.claim(&self.member_key(), wall_time),
        }
    }

    /// The shards to claim and those to release, to come nearer to holding `quota` of them.
    fn rebalance(&self, quota: usize, now: Instant) -> (Vec<usize>, Vec<usize>) {
        let mut own = Vec::new();
        let mut free = Vec::new();
        for shard in 0..self.shards.count {
            match self.live_holder(&self.shard_key(shard), now) {
                Some(holder) if holder == self.identity => own.push(shard),
                Some(_) => {}
                None => free.push(shard),
            }
        }
        free.truncate(quota.saturating_sub(own.len()));

        let mut state = self.shards.lock();
        let surplus = own.get(quota..).unwrap_or_default();
        state.surplus.retain(|shard, _| surplus.contains(shard));
        for shard in surplus {
            state.surplus.entry(*shard).or_insert(Handover::Draining);
        }

        let mut to_claim = Vec::new();
        let mut to_release = Vec::new();
        for shard in own {
            if state.surplus.get(&shard) == Some(&Handover::Drained) {
                to_release.push(shard);
            } else {
                to_claim.push(shard);
            }
        }
        to_claim.extend(free);

        state.deadlines.retain(|shard, _| to_claim.contains(shard));
        (to_claim, to_release)
    }

    /// A claim that failed leaves the shard's earlier deadline to run out.
    pub fn handle_claim_reply(&self, claim: &Claim, reply: &Reply) {
        if reply.is_ok() {
            let mut state = self.shards.lock();
            state.deadlines.insert(claim.shard, claim.deadline);
        }
    }

    pub fn stop_writing(&self) {
        self.shards.lock().deadlines.clear();
    }

    /// The writes that let the others take over at once. Call [`Self::stop_writing`] first.
    pub fn plan_departure(&self, now: Instant) -> Vec<Request> {
        let mut requests = Vec::new();
        for shard in 0..self.shards.count {
            let holder = self.live_holder(&self.shard_key(shard), now);
            if holder.as_ref() == Some(&self.identity) {
                requests.push(self.release(shard));
            }
        }
        requests.push(self.delete(&self.member_key()));
        requests
    }

    /// None if the Lease is missing, has been released or has expired.
    fn live_holder(&self, key: &Key, now: Instant) -> Option<String> {
        let observed = self.observed.get(key)?;
        let lease = observed.lease.value();
        let holder = lease["spec"]["holderIdentity"].as_str()?;

        // The holder may run with a longer duration than this replica, and writes by its own.
        let duration = match lease["spec"]["leaseDurationSeconds"].as_u64() {
            Some(seconds) => Duration::from_secs(seconds),
            None => self.duration,
        };
        let has_expired = now.duration_since(observed.since) >= duration;
        if holder.is_empty() || has_expired {
            return None;
        }
        Some(holder.into())
    }

    /// The Leases of other replicas, and those of the shards of another shard count.
    fn other_leases(&self) -> impl Iterator<Item = &Key> {
        let mut own_keys = BTreeSet::from([self.member_key()]);
        for shard in 0..self.shards.count {
            own_keys.insert(self.shard_key(shard));
        }
        self.observed
            .keys()
            .filter(move |key| !own_keys.contains(key))
    }

    fn shard_key(&self, shard: usize) -> Key {
        let name = format!("{}-shard-{shard}-of-{}", self.group, self.shards.count);
        lease_kind().key(&self.namespace, &name)
    }

    fn member_key(&self) -> Key {
        let name = format!("{}-replica-{}", self.group, self.identity);
        lease_kind().key(&self.namespace, &name)
    }

    fn is_member_key(&self, key: &Key) -> bool {
        key.name.starts_with(&format!("{}-replica-", self.group))
    }

    fn claim(&self, key: &Key, wall_time: Timestamp) -> Request {
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.duration.as_secs_f64().ceil() as u64,
            "renewTime": format!("{wall_time:.6}"),
        });
        self.write(key, spec)
    }

    fn release(&self, shard: usize) -> Request {
        self.write(&self.shard_key(shard), json!({"holderIdentity": null}))
    }

    fn delete(&self, key: &Key) -> Request {
        self.guarded(key, Verb::Delete(Propagation::Background))
    }

    /// Of two replicas that write on the same list, one fails: a create by name, a patch by guard.
    fn write(&self, key: &Key, spec: Value) -> Request {
        let mut body = write::identity(key);
        body["metadata"]["labels"] = json!({GROUP_LABEL: self.group});
        body["spec"] = spec;

        if self.observed.contains_key(key) {
            self.guarded(key, Verb::MergePatch(body))
        } else {
            self.guarded(key, Verb::Create(body))
        }
    }

    fn guarded(&self, key: &Key, verb: Verb) -> Request {
        let mut request = Request::new("trimtab", key.clone(), verb);
        if let Some(observed) = self.observed.get(key) {
            request.guard.resource_version = Some(observed.lease.resource_version().into());
        }
        request
    }
}
