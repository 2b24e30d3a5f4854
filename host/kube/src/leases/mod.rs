//! Shares the work among replicas: a Lease for each shard, and one for each replica to be counted by.
//!
//! No wall clock is trusted. A Lease has expired when this replica has seen it unchanged for its
//! whole duration. Its holder counts from before it sent the renewal, and stops writing after two
//! thirds of that. Every change to a Lease names the resourceVersion that was read.
//!
//! `candidate` decides what to write, with no I/O and no clock. This file sends it.

mod candidate;
mod shards;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures::future::{join, join_all};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use self::candidate::{Candidate, Claim};
pub use self::shards::Shards;
use crate::{Clusters, Error};

const LEAVE_LIMIT: Duration = Duration::from_secs(5);

/// One replica's part in sharing the shards.
pub struct Election {
    clusters: Clusters,
    candidate: Candidate,
    duration: Duration,
}

impl Election {
    /// The replicas that share `namespace` and `group` share `count` shards. Each needs an
    /// `identity` of its own. Nothing is claimed before [`Self::run`].
    pub fn new(
        clusters: Clusters,
        namespace: &str,
        group: &str,
        identity: &str,
        count: usize,
        duration: Duration,
    ) -> Self {
        Self {
            clusters,
            candidate: Candidate::new(namespace, group, identity, count, duration),
            duration,
        }
    }

    /// A handle that follows what this replica holds while [`Self::run`] runs.
    pub fn shards(&self) -> Shards {
        self.candidate.shards().clone()
    }

    /// Keeps its Leases until `stop` ends, and then releases them.
    pub async fn run(mut self, stop: impl Future<Output = ()>) {
        let round_limit = self.duration / 3;
        let pause = self.duration / 8;
        let mut stop = std::pin::pin!(stop);
        loop {
            let outcome = tokio::select! {
                () = &mut stop => break,
                outcome = timeout(round_limit, self.round()) => outcome,
            };
            let problem = match outcome {
                Ok(Ok(())) => None,
                Ok(Err(error)) => Some(error.to_string()),
                Err(_) => Some("the server does not answer".into()),
            };
            self.note_outcome(problem);

            tokio::select! {
                () = &mut stop => break,
                () = sleep(pause) => {}
            }
        }

        // What cannot be released in time expires by itself.
        let _ = timeout(round_limit.min(LEAVE_LIMIT), self.leave()).await;
    }

    fn note_outcome(&self, problem: Option<String>) {
        let mut state = self.candidate.shards().lock();
        match problem {
            None => state.failing_since = None,
            Some(cause) if state.failing_since.is_none() => {
                tracing::warn!("cannot keep this replica's leases: {cause}");
                state.failing_since = Some(Instant::now());
            }
            Some(_) => {}
        }
    }

    async fn list(&mut self) -> Result<(), Error> {
        let leases = self.clusters.list(&self.candidate.watch()).await?;
        self.candidate.observe(leases, Instant::now());
        Ok(())
    }

    /// A write that loses a race is no error: the next round sees who won.
    async fn round(&mut self) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self.list().await?;
        let round = self.candidate.plan_round(Instant::now(), Timestamp::now());

        for delete in &round.deletes {
            let _ = self.clusters.send(delete).await;
        }

        let claims = round.claims.iter().map(|claim| self.send_claim(claim));
        let releases = round
            .releases
            .iter()
            .map(|release| self.clusters.send(release));
        join(join_all(claims), join_all(releases)).await;

        self.clusters.send(&round.heartbeat).await?;
        Ok(())
    }

    async fn send_claim(&self, claim: &Claim) {
        let reply = self.clusters.send(&claim.request).await;
        self.candidate.handle_claim_reply(claim, &reply);
    }

    async fn leave(&mut self) {
        self.candidate.stop_writing();

        // The last round's renewals have moved the resourceVersions that a release must name.
        let _ = self.list().await;
        for request in self.candidate.plan_departure(Instant::now()) {
            let _ = self.clusters.send(&request).await;
        }
    }
}
