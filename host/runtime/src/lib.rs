//! The host that runs modules on a cluster, as a library.
//!
//! [`Host::start`] connects and begins to load the modules. [`Host::serve`] then reconciles until
//! it is told to stop. `examples/embed.rs` is a whole program that does so.
//!
//! The host logs through `tracing`. It needs a tokio runtime with I/O and time, and handles no
//! signal itself.

mod admin;
mod admission;
mod background;
mod config;
mod connect;
mod deletes;
pub mod explain;
mod file_watch;
mod finalizers;
mod first_decisions;
mod health;
pub mod held;
mod host;
mod leftovers;
mod loading;
pub mod logs;
mod metrics;
mod module_state;
mod policy;
mod policy_reports;
mod recorder;
mod removal;
mod replica;
pub mod rights;
mod runnable;
mod sources;
mod status;
mod teams;

pub use config::{Config, LeaderElection, Modules, Webhook};
pub use connect::connect;
pub use host::{Ending, Host};
pub use loading::MAX_LOADS;
pub use policy::Policy;
pub use policy_reports::possible_reports;
pub use recorder::{JournalConfig, Recorder};
pub use sources::Sources;
pub use teams::{TeamLimit, TeamLimits};
pub use trimtab_kube::Target;

/// The field manager of the host's own writes, and the prefix of its Leases' names.
const MANAGER: &str = "trimtab";
