//! The logic of the bundled modules, for any author to reuse.
//!
//! Each has a `Config`, a `describe` and a `reconcile`, and states its contract. All of them leave an
//! object that is being deleted alone.

pub mod cluster_version;
pub mod deployed_flag;
pub mod endpoint_health;
pub mod generation_gate;
mod revision;
pub mod version_annotation;
pub mod workload;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Kind, Ref};

/// One object, named in config.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Named {
    /// Such as `operator.openshift.io/v1`.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its namespace, if its kind has them.
    pub namespace: Option<String>,
    /// A cluster that the ReconcileModule names. The default is the host's own.
    pub cluster: Option<String>,
}

impl Named {
    /// The reference to it.
    pub fn target(&self) -> Ref {
        Kind::new(&self.api_version, &self.kind)
            .in_cluster(self.cluster.as_deref())
            .named(self.namespace.as_deref(), &self.name)
    }
}

fn desired_annotation() -> String {
    version_annotation::DESIRED.into()
}

/// An optional setting. Empty text, as from a script's unset variable, is none.
fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|text| !text.is_empty())
}

/// A few of `items`, for a reason or a message.
fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 10;
    match items.len().saturating_sub(SHOWN) {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..SHOWN].join(", ")),
    }
}
