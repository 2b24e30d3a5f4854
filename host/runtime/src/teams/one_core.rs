//! Keeps a team's compile to one core. It would otherwise take all, and every other compile would wait for it.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Pools of one thread that nobody is using. What a thread has allocated keeps its pages, so a new one is costly.
static IDLE: Mutex<Vec<ThreadPool>> = Mutex::new(Vec::new());

/// Runs `work`, and all that it hands to rayon, on one thread. It blocks.
pub fn run<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let reused = idle().pop();
    let pool = match reused {
        Some(pool) => pool,
        None => ThreadPoolBuilder::new().num_threads(1).build()?,
    };
    let result = pool.install(work);
    idle().push(pool);
    result
}
