//! What the host and its modules must mean alike, each as Kubernetes defines it.
//!
//! Nothing here does I/O or reads a clock, and all of it builds for `wasm32-wasip2`.

pub mod children;
pub mod conditions;
pub mod health;
pub mod jobs;
pub mod marks;
pub mod names;
pub mod object;
pub mod planner;
pub mod quantity;
pub mod rollout;
pub mod selector;
pub mod status;
pub mod writers;
#[cfg(feature = "yaml")]
pub mod yaml;
