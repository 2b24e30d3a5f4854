//! Write a Trimtab module as two plain functions and one export line.
//!
//! `describe` says what the module touches, and `reconcile` turns one object into a [`Plan`]. Neither
//! does I/O, so both run natively against the [`fake`] cluster.
//!
//! ```
//! use trimtab_sdk::prelude::*;
//!
//! fn describe(_: &NoConfig) -> Result<Manifest> {
//!     Ok(Manifest::new().reconciles(Access::to(Kind::new("v1", "ConfigMap")).patch()))
//! }
//!
//! fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
//!     let label = json!({"metadata": {"labels": {"seen": "yes"}}});
//!     Ok(Plan::new("every ConfigMap is labelled").with(Action::patch(cx.object(), label)))
//! }
//!
//! trimtab_sdk::export!(describe, reconcile);
//!
//! # fn main() {
//! let mut cluster = trimtab_sdk::fake::Fake::new(describe, reconcile, json!({}));
//! let map = cluster.put(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}));
//! cluster.settle();
//! assert_eq!(cluster.object(&map).label("seen"), Some("yes"));
//! # }
//! ```
//!
//! # Typed objects
//!
//! Whatever takes JSON also takes a serde type, your own or k8s-openapi's. A config is a struct, whose
//! fields and comments become its schema.
//!
//! ```
//! use k8s_openapi::api::core::v1::{ConfigMap, Service};
//! use trimtab_sdk::prelude::*;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Config {
//!     /// The key to write.
//!     key: String,
//! }
//!
//! fn describe(_: &Config) -> Result<Manifest> {
//!     let maps = Access::to(Kind::of_type::<ConfigMap>()).apply();
//!     Ok(Manifest::new().reconciles(Access::to(Kind::of_type::<Service>())).uses([maps]))
//! }
//!
//! fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
//!     let service: Service = cx.object().parse()?;
//!     let address = service.spec.and_then(|spec| spec.cluster_ip).unwrap_or_default();
//!     let map = ConfigMap { data: Some([(config.key.clone(), address)].into()), ..ConfigMap::default() };
//!     let target = Kind::of_type::<ConfigMap>().named(cx.object().namespace(), cx.object().name());
//!     Ok(Plan::new("the address is published").with(Action::apply(target, map)))
//! }
//!
//! let mut cluster = trimtab_sdk::fake::Fake::new(describe, reconcile, json!({"key": "ip"}));
//! cluster.put(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"clusterIP": "10.0.0.1"}}));
//! cluster.settle();
//! assert_eq!(cluster.all("ConfigMap")[0].parse::<ConfigMap>().unwrap().data.unwrap()["ip"], "10.0.0.1");
//! ```

mod action;
mod children;
mod context;
mod crd;
mod error;
#[doc(hidden)]
pub mod export;
#[cfg(not(target_family = "wasm"))]
pub mod fake;
mod manifest;
pub mod names;
mod object;
mod operator;
pub mod path;
pub mod patterns;
mod plan;
mod probe;
mod review;
pub mod rollout;
mod status;
pub mod template;

pub use action::{Action, Operation, Precondition, Propagation};
pub use children::{ChildState, Planner};
pub use context::{Context, Failure, FailureCause, Query, Standing};
pub use crd::Crd;
pub use error::{Error, Result};
pub use manifest::{Access, Manifest, NoConfig};
pub use object::{Kind, Object, Ref};
pub use operator::Wanted;
pub use plan::{ActionId, Plan, Severity, Violation};
pub use probe::{Observation, Probe};
pub use review::{Purpose, Review};
pub use status::Status;
pub use trimtab_conventions::health::Health;
pub use trimtab_conventions::status::{Condition, merge_patch};
pub use trimtab_conventions::writers::Writer;
pub use trimtab_conventions::yaml;
pub use {jiff, schemars, serde, serde_json};

/// What most modules use.
pub mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::{
        Access, Action, Condition, Context, Error, Kind, Manifest, NoConfig, Object, Observation,
        Plan, Probe, Query, Ref, Result, Standing, Status, Wanted,
    };
}
