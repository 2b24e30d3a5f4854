//! Turns what a user names into modules that the engine can run.
//!
//! There are three steps:
//!
//! 1. A [`Resource`] is a ReconcileModule as it was written, or stands in for one.
//! 2. A [`Loader`] fetches and compiles its component, which gives a [`Loaded`] module with a config.
//! 3. [`Loaded::describe`] checks the config, asks the component for its manifest, and holds that to
//!    the spec's namespaces, selector and grants.

mod admission;
mod blank;
mod components;
pub mod config;
mod config_map;
mod dotted;
mod enforcement;
mod grants;
mod loaded;
mod loader;
mod locate;
pub mod recorded;
mod registry;
mod resource;
mod schema;
mod set;
mod source;
pub mod spec;
mod team;
#[cfg(test)]
mod tests;

pub use config_map::{ConfigMapKey, ConfigMaps};
pub use enforcement::enforcement;
pub use grants::Ungranted;
pub use loaded::Loaded;
pub use loader::{Loader, ModuleList, Settings};
pub use resource::Resource;
pub use schema::Schema;
pub use set::{ModuleSet, check_names};
pub use source::{Source, bundled_names};
pub use team::{OutsideNamespace, TEAM_LIMITS, Team};
pub use trimtab_oci::{Authorities, DockerConfig, PublicKey, Pulled};
