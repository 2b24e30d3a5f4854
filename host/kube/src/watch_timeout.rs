//! Chooses how long a watch request lasts, so that the server ends it before a load balancer would.
//!
//! A load balancer may close a connection that has been idle for a while. To the host that is a break like any other,
//! and costs a new list. A request that the server ends on time costs none.

use std::time::Duration;

use tokio::time::Instant;

/// kube allows no longer.
const LONGEST: Duration = Duration::from_secs(290);
/// A request that ends after less quiet than this was not closed for being idle.
const SHORTEST_IDLE_LIMIT: Duration = Duration::from_secs(4);
/// A break may have had another cause, so the whole period is tried again after this long.
const MEMORY: Duration = Duration::from_secs(3600);

pub(crate) struct WatchTimeout {
    period: Duration,
    /// A shorter timeout, and until when it holds.
    shortened: Option<(Duration, Instant)>,
}

impl WatchTimeout {
    pub fn new(period: Duration) -> Self {
        Self {
            period: period.min(LONGEST),
            shortened: None,
        }
    }

    /// The timeout for a request that starts `now`, in whole seconds.
    pub fn get(&self, now: Instant) -> Duration {
        let timeout = match self.shortened {
            Some((timeout, until)) if now < until => timeout,
            _ => self.period,
        };
        Duration::from_secs(timeout.as_secs().max(1))
    }

    /// Takes a request that has ended before its timeout, with nothing sent for `quiet`.
    pub fn handle_early_end(&mut self, quiet: Duration, now: Instant) {
        if quiet >= SHORTEST_IDLE_LIMIT {
            self.shortened = Some((quiet * 3 / 4, now + MEMORY));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_break_after_a_quiet_time_shortens_the_requests_for_an_hour() {
        let now = Instant::now();
        let mut timeout = WatchTimeout::new(Duration::from_secs(60));
        timeout.handle_early_end(Duration::from_secs(1), now);
        assert_eq!(timeout.get(now).as_secs(), 60);

        timeout.handle_early_end(Duration::from_secs(20), now);
        assert_eq!(timeout.get(now).as_secs(), 15);
        assert_eq!(timeout.get(now + MEMORY).as_secs(), 60);
    }
}
