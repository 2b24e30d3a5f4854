//! What the host and its modules must mean alike, each as Kubernetes defines it.
//!
//! Nothing here does I/O or reads a clock, and all of it builds for `wasm32-wasip2`.

#[cfg(feature = "cel")]
pub mod cel;
pub mod children;
pub mod conditions;
#[cfg(feature = "formats")]
pub mod formats;
pub mod health;
pub mod jobs;
pub mod marks;
pub mod names;
pub mod object;
#[cfg(feature = "formats")]
pub mod pattern;
pub mod planner;
pub mod quantity;
pub mod rollout;
pub mod selector;
pub mod status;
pub mod writers;
#[cfg(feature = "yaml")]
pub mod yaml;
