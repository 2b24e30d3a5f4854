//! Waits that double, computed from a count so that the engine stays cloneable.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Any cap in use is reached well before this many doublings.
const MAX_DOUBLINGS: u32 = 32;

/// `first`, doubled `doublings` times, and at most `longest`.
pub(super) fn exponential(first: Duration, longest: Duration, doublings: u32) -> Duration {
    // Jitter is off. The seed only keeps backon from asking the system for one.
    let mut waits = ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest)
        .without_max_times()
        .with_jitter_seed(0)
        .build();
    let index = doublings.min(MAX_DOUBLINGS) as usize;
    let wait = waits.nth(index).unwrap_or(longest);

    // backon multiplies in f32, which can be off by some microseconds.
    let rounded = (wait + Duration::from_micros(500)).as_millis();
    Duration::from_millis(rounded as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wait_is_exactly_twice_the_last_until_the_cap() {
        let first = Duration::from_millis(100);
        let longest = Duration::from_secs(300);

        let mut expected = first;
        for doublings in 0..40 {
            assert_eq!(exponential(first, longest, doublings), expected);
            expected = longest.min(expected * 2);
        }
        assert_eq!(exponential(first, longest, u32::MAX), longest);
    }
}
