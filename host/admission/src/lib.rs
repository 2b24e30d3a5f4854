//! What has a module enforced at admission, and admission without a server.
//!
//! A review itself is the engine's. A [`Registration`] gives the objects with which an API server asks for one, or
//! enforces a module's rules on its own. A [`Chain`] does the server's part for the memory cluster and for previews.
//! Nothing here does I/O or reads a clock.

mod chain;
mod conditions;
mod native;
mod policies;
mod registration;
mod routes;
mod targets;
#[cfg(test)]
mod tests;
mod webhooks;

pub use chain::{Attempt, Chain, Mutated};
pub use registration::{KINDS, LABEL, Registration, name_for};
pub use routes::{Obstacle, Route, needs_request, routes};
pub use targets::POD_SUBRESOURCES;
pub use webhooks::{Address, Endpoint, PROBE_LABEL, Phase, SERVICE, TIMEOUT, probe, probe_name};

/// Where `trimtab manifests` installs the host, unless it is told otherwise.
pub const DEFAULT_HOST_NAMESPACE: &str = "trimtab";
