//! This replica's share of the work.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use trimtab_engine::Share;
use trimtab_kube::{Clusters, Driver, Election, Fence, Shards};
use trimtab_model::{Key, names};

use crate::MANAGER;
use crate::config::LeaderElection;

/// The name in statuses and answers of a host that holds no election.
const ONLY_REPLICA: &str = "host";
/// A lost shard stays in the cache for this many lease durations. After an outage it mostly comes back, and
/// only the old cache can show that the cluster was restored meanwhile.
const LEASES_TO_FORGET: u32 = 4;

/// Whether this host works alone, or shares the work with others.
pub enum Replica {
    Alone,
    Elected(Candidate),
}

/// One engine's part in an election. A replica has an engine for the cluster's modules, and one for each team's account.
pub struct Candidate {
    membership: Membership,
    /// The shards that the engine has been told to work in.
    active: BTreeSet<usize>,
    active_since: Instant,
    /// Those, and the ones in which it still has plans in flight.
    in_use: Arc<InUse>,
    /// The shards that it caches. None if there is only one, so that a standby takes over with full caches.
    cached: Option<BTreeSet<usize>>,
    /// The first engine has the election, which goes on until the sender is dropped.
    election: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

type InUse = Mutex<BTreeSet<usize>>;

/// What the engines of one replica share.
#[derive(Clone)]
pub struct Membership {
    identity: String,
    shards: Shards,
    /// How many shards the replicas have together.
    total: usize,
    lease_duration: Duration,
    engines: Arc<Mutex<Vec<Weak<InUse>>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Membership {
    fn candidate(self) -> Candidate {
        let in_use = Arc::default();
        lock(&self.engines).retain(|own| own.strong_count() > 0);
        lock(&self.engines).push(Arc::downgrade(&in_use));
        Candidate {
            active: BTreeSet::new(),
            active_since: Instant::now(),
            in_use,
            cached: (self.total > 1).then(BTreeSet::new),
            election: None,
            membership: self,
        }
    }

    fn is_in_use(&self, shard: usize) -> bool {
        let engines = lock(&self.engines);
        let mut living = engines.iter().filter_map(Weak::upgrade);
        living.any(|in_use| lock(&in_use).contains(&shard))
    }
}

/// A restarted container has the old one's name, and must not take the old one's Leases for its own.
fn new_identity() -> String {
    let name = match std::env::var("HOSTNAME") {
        Ok(name) if names::is_dns_label(&name) => name,
        _ => ONLY_REPLICA.into(),
    };
    let suffix: String = std::iter::repeat_with(fastrand::lowercase)
        .take(5)
        .collect();
    format!("{name}-{suffix}")
}

impl Candidate {
    fn share_of(&self, wanted: &BTreeSet<usize>) -> Share {
        let wanted = wanted.clone();
        let shards = self.membership.shards.clone();
        Arc::new(move |module, key| wanted.contains(&shards.of(module, &key.namespace)))
    }

    /// Caches a shard as soon as it is won, and until a while after it is lost.
    fn update_cache(&mut self, driver: &mut Driver) {
        let Some(cached) = &self.cached else {
            return;
        };
        let is_steady = !self.active.is_empty()
            && self.active_since.elapsed() > self.membership.lease_duration * LEASES_TO_FORGET;
        let wanted = if is_steady {
            self.active.clone()
        } else {
            cached | &self.active
        };
        if wanted != *cached {
            driver.cache_only(self.share_of(&wanted));
            self.cached = Some(wanted);
        }
    }
}

impl Replica {
    /// Joins the election, if there is to be one.
    pub fn start(config: Option<LeaderElection>, clusters: &Clusters, namespace: &str) -> Self {
        let Some(config) = config else {
            return Self::Alone;
        };
        let identity = new_identity();
        let election = Election::new(
            clusters.clone(),
            namespace,
            MANAGER,
            &identity,
            config.shards,
            config.lease_duration,
        );
        let shards = election.shards();
        let (stop, stopped) = oneshot::channel();
        let election = tokio::spawn(election.run(async {
            let _ = stopped.await;
        }));
        let membership = Membership {
            identity,
            shards,
            total: config.shards,
            lease_duration: config.lease_duration,
            engines: Arc::default(),
        };
        Self::Elected(Candidate {
            election: Some((stop, election)),
            ..membership.candidate()
        })
    }

    /// What a further engine needs to work in the same shards.
    pub fn membership(&self) -> Option<Membership> {
        match self {
            Self::Alone => None,
            Self::Elected(candidate) => Some(candidate.membership.clone()),
        }
    }

    /// The share of such an engine.
    pub fn beside(membership: Option<Membership>) -> Self {
        membership.map_or(Self::Alone, |own| Self::Elected(own.candidate()))
    }

    pub fn identity(&self) -> &str {
        match self {
            Self::Alone => ONLY_REPLICA,
            Self::Elected(candidate) => &candidate.membership.identity,
        }
    }

    /// Its identity, or for a host that works alone a new name.
    pub fn unique_name(&self) -> String {
        match self {
            Self::Alone => new_identity(),
            Self::Elected(candidate) => candidate.membership.identity.clone(),
        }
    }

    /// Says until when this replica may write for an object: as long as it holds the object's shard.
    pub fn fence(&self) -> Option<Fence> {
        let Self::Elected(candidate) = self else {
            return None;
        };
        let shards = candidate.membership.shards.clone();
        Some(Arc::new(move |module: &str, key: &Key| {
            shards.deadline(shards.of(module, &key.namespace))
        }))
    }

    /// Whether this is the replica that reconciles a module's objects in a namespace.
    pub fn is_responsible(&self, module: &str, namespace: &str) -> bool {
        match self {
            Self::Alone => true,
            Self::Elected(candidate) => {
                let shard = candidate.membership.shards.of(module, namespace);
                candidate.active.contains(&shard)
            }
        }
    }

    /// For how long it has been unable to take part in the election.
    pub fn failing_for(&self) -> Duration {
        match self {
            Self::Alone => Duration::ZERO,
            Self::Elected(candidate) => candidate.membership.shards.failing_for(),
        }
    }

    /// The shards that it holds, and how many there are. A host that works alone holds the only one.
    pub fn shards(&self) -> (BTreeSet<usize>, usize) {
        match self {
            Self::Alone => (BTreeSet::from([0]), 1),
            Self::Elected(candidate) => (candidate.active.clone(), candidate.membership.total),
        }
    }

    pub fn shard_count(&self) -> usize {
        match self {
            Self::Alone => 1,
            Self::Elected(candidate) => candidate.active.len(),
        }
    }

    /// The identities of the other live replicas. They are unknown until the Leases have been read.
    pub fn peers(&self) -> Option<BTreeSet<String>> {
        let Self::Elected(candidate) = self else {
            return Some(BTreeSet::new());
        };
        let mut members = candidate.membership.shards.members();
        if members.is_empty() {
            return None;
        }
        members.remove(&candidate.membership.identity);
        Some(members)
    }

    /// Keeps a new driver from working until a shard is won.
    pub fn restrict(&self, driver: &mut Driver) {
        let Self::Elected(candidate) = self else {
            return;
        };
        driver.set_share(self.share());
        if candidate.cached.is_some() {
            driver.cache_only(self.share());
        }
    }

    /// The objects in the shards that it holds just now.
    pub fn share(&self) -> Share {
        let Self::Elected(candidate) = self else {
            return Arc::new(|_, _| true);
        };
        candidate.share_of(&candidate.active)
    }

    /// Tells the engine of the shards that were won or lost, and the election of those that the
    /// engine has finished with.
    pub fn follow_election(&mut self, driver: &mut Driver) {
        let Self::Elected(candidate) = self else {
            return;
        };
        let shards = candidate.membership.shards.clone();
        let active = shards.active();
        if active != candidate.active {
            if candidate.election.is_some() {
                let identity = &candidate.membership.identity;
                tracing::info!("{identity} now holds the shards {active:?}");
            }
            candidate.active = active.clone();
            candidate.active_since = Instant::now();
            driver.set_share(candidate.share_of(&active));
        }
        candidate.update_cache(driver);

        let mut in_use = lock(&candidate.in_use).clone();
        in_use.retain(|shard| {
            let is_in_shard = |module: &str, key: &Key| shards.of(module, &key.namespace) == *shard;
            !active.contains(shard) && driver.engine().is_busy_with(&is_in_shard)
        });
        *lock(&candidate.in_use) = &in_use | &active;
        if candidate.election.is_some() {
            shards.drain(|shard| !candidate.membership.is_in_use(shard));
        }
    }

    /// Gives up the Leases, so that another replica need not wait for them to expire.
    pub async fn resign(self) -> Result<()> {
        if let Self::Elected(candidate) = self
            && let Some((stop, election)) = candidate.election
        {
            drop(stop);
            election.await?;
        }
        Ok(())
    }
}
