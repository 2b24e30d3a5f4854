//! The request that brings an object to admission.

use serde::Deserialize;
use serde_json::Value;

use crate::Object;

/// A create or an update that the server has not stored yet. [`crate::Context::object`] is what it would store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Review {
    /// The AdmissionRequest without its objects, as `request` is in a ValidatingAdmissionPolicy.
    pub request: Value,
    /// The stored object. None for a create.
    pub old_object: Option<Object>,
}

impl Review {
    /// `CREATE` or `UPDATE`.
    pub fn operation(&self) -> &str {
        self.request["operation"].as_str().unwrap_or_default()
    }

    /// Who has sent the request.
    pub fn username(&self) -> &str {
        let name = &self.request["userInfo"]["username"];
        name.as_str().unwrap_or_default()
    }

    /// That user's groups.
    pub fn groups(&self) -> Vec<&str> {
        let groups = self.request["userInfo"]["groups"].as_array();
        groups
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    /// Whether the server will store nothing.
    pub fn is_dry_run(&self) -> bool {
        self.request["dryRun"] == true
    }
}

/// Which part of a plan the host will use. A module may ignore this, which only costs time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Purpose {
    /// Only its violations, as for a Pod template or at admission.
    Judge,
    /// Only its changes to the object itself, at admission.
    Mutate,
    /// All of it.
    #[default]
    #[serde(other)]
    Reconcile,
}
