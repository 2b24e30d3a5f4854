//! Reachability checks. A module that calls [`Context::probe`] is in the `live` world.

use std::time::Duration;

use crate::Context;

/// A check that the host repeats for as long as some object's latest decision asks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Probe {
    /// An `http` or `https` URL, or `tcp://HOST:PORT`.
    pub target: String,
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<String>,
    /// The pause between two tries.
    pub interval: Duration,
    /// How long one try may take.
    pub timeout: Duration,
}

/// The latest result of a [`Probe`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Observation {
    /// The first try has not ended.
    Pending,
    /// The host does not probe, as offline, and was given no result.
    Unavailable,
    /// The TCP connection opened.
    Connected,
    /// The HTTP server answered.
    Replied {
        /// The status code, after redirects.
        status: u16,
        /// The start of the body.
        body: Vec<u8>,
        /// Whether there was more.
        truncated: bool,
    },
    /// The target was not reached, or is not among those that the user allows.
    Failed(String),
}

impl Probe {
    /// A check of `target` every 30 seconds, which may take 5.
    pub fn new(target: impl Into<String>) -> Self {
        let (interval, timeout) = (Duration::from_secs(30), Duration::from_secs(5));
        Self {
            target: target.into(),
            ca: None,
            interval,
            timeout,
        }
    }

    /// Trusts these PEM certificates in place of the system's.
    pub fn trusting(self, ca: Option<&str>) -> Self {
        Self {
            ca: ca.map(String::from),
            ..self
        }
    }

    /// Pauses this long between two tries: a second at least.
    pub fn every(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Gives one try this long: 100 ms to 30 seconds.
    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl Context {
    /// The latest result of `probe`. It never waits: the host decides again when the result changes.
    pub fn probe(&self, probe: &Probe) -> Observation {
        self.host.probe(probe)
    }
}
