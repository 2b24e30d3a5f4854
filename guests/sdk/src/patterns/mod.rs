//! The logic of the bundled modules, for any author to reuse.
//!
//! Each pattern has a `Config`, a `describe` and a `reconcile`. Its page says what it guarantees, and what
//! it assumes in return. No pattern writes anything for an object that is being deleted.

pub mod cluster_version;
pub mod deployed_flag;
pub mod endpoint_health;
pub mod generation_gate;
mod revision;
pub mod version_annotation;
pub mod workload;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Kind, Ref};

/// How often a pattern decides about an object although nothing has changed.
const RESYNC_PERIOD: Duration = Duration::from_secs(600);

/// One object, named in config.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Named {
    /// Such as `operator.openshift.io/v1`.
    pub api_version: String,
    /// Such as `KubeAPIServer`.
    pub kind: String,
    /// Its `metadata.name`.
    pub name: String,
    /// Its namespace, if its kind has them.
    pub namespace: Option<String>,
    /// A cluster that the ReconcileModule names. The default is the host's own.
    pub cluster: Option<String>,
}

impl Named {
    /// The object as the target of a read or an action.
    pub fn target(&self) -> Ref {
        Kind::new(&self.api_version, &self.kind)
            .in_cluster(self.cluster.as_deref())
            .named(self.namespace.as_deref(), &self.name)
    }
}

fn desired_annotation() -> String {
    version_annotation::DESIRED.into()
}

/// Takes an empty setting for an unset one, since that is what a script's unset variable gives.
fn non_empty(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|text| !text.is_empty())
}

/// Lists the first ten of `items` and counts the rest, so that a message stays readable.
fn short_list(items: &[String]) -> String {
    const SHOWN: usize = 10;
    if items.len() <= SHOWN {
        return items.join(", ");
    }

    let shown = items[..SHOWN].join(", ");
    let more = items.len() - SHOWN;
    format!("{shown} and {more} more")
}

/// The reason and message of a condition that reports a problem, before its type is chosen.
struct Problem {
    reason: &'static str,
    message: String,
}

impl Problem {
    fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }
}
