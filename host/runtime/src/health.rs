//! Whether the host is alive and ready.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The host's loop turns many times a second. One that has not turned for this long is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(60);

struct State {
    updated: Instant,
    failure: Option<String>,
    not_ready: Option<&'static str>,
}

/// What the host's loop last said of itself. Clones share it.
#[derive(Clone)]
pub struct Health(Arc<Mutex<State>>);

impl Default for Health {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State {
            updated: Instant::now(),
            failure: None,
            not_ready: Some("it is starting"),
        })))
    }
}

impl Health {
    /// A `failure` asks for a restart. `not_ready` passes by itself.
    pub fn set(&self, failure: Option<String>, not_ready: Option<&'static str>) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *state = State {
            updated: Instant::now(),
            failure,
            not_ready,
        };
    }

    /// The error says why the host should be restarted.
    pub fn liveness(&self) -> Result<(), String> {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.updated.elapsed() > STUCK_AFTER {
            return Err("its loop is stuck".into());
        }
        match &state.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }

    /// The error says why the host does not do its work yet, or any more.
    pub fn readiness(&self) -> Result<(), String> {
        self.liveness()?;
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match state.not_ready {
            Some(cause) => Err(cause.into()),
            None => Ok(()),
        }
    }
}
