//! Spaces the host's writes out.

use std::time::Duration;

use tokio::time::Instant;

/// Lets through a burst of one second's worth, and then a steady rate. With no rate, only the server's own
/// request for a pause holds a write back.
pub(crate) struct Throttle {
    gap: Duration,
    /// When the next write would go if there were no burst.
    next: Instant,
    /// The server has asked for no write before this.
    quiet_until: Instant,
}

impl Throttle {
    pub fn new(per_second: Option<u32>) -> Self {
        Self {
            gap: per_second.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.max(1)),
            next: Instant::now(),
            quiet_until: Instant::now(),
        }
    }

    /// Takes a turn, and says when it comes.
    pub fn turn(&mut self, now: Instant) -> Instant {
        self.next = self.next.max(now).max(self.quiet_until) + self.gap;
        self.next
            .checked_sub(Duration::from_secs(1))
            .unwrap_or(now)
            .max(self.quiet_until)
    }

    /// Holds all writes back for `wait`, and says whether that begins a pause.
    pub fn pause(&mut self, now: Instant, wait: Duration) -> bool {
        let is_new = self.quiet_until <= now;
        self.quiet_until = self.quiet_until.max(now + wait);
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_the_burst_writes_keep_the_rate_and_the_servers_pause() {
        let (mut throttle, now) = (Throttle::new(Some(10)), Instant::now());
        let wait = |throttle: &mut Throttle| {
            throttle
                .turn(now)
                .saturating_duration_since(now)
                .as_millis()
        };
        assert_eq!(
            Vec::from_iter((0..12).map(|_| wait(&mut throttle)))[9..],
            [0, 100, 200]
        );
        assert!(throttle.pause(now, Duration::from_secs(5)));
        assert!(!throttle.pause(now, Duration::from_secs(1)));
        assert_eq!(wait(&mut throttle), 5000);
    }

    #[test]
    fn with_no_rate_only_the_servers_pause_holds_a_write_back() {
        let (mut throttle, now) = (Throttle::new(None), Instant::now());
        assert!((0..10_000).all(|_| throttle.turn(now) <= now));
        let later = now + Duration::from_secs(5);
        throttle.pause(now, later - now);
        assert_eq!(throttle.turn(now), later);
    }
}
