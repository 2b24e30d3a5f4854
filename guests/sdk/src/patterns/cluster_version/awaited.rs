//! Objects that a release waits for and never writes, such as a ClusterOperator.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::prelude::*;
use crate::rollout::Rollout;

/// A kind whose objects something else writes. A manifest of it says what to wait for.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Awaited {
    /// Such as `config.openshift.io/v1`.
    pub api_version: String,
    /// Such as `ClusterOperator`.
    pub kind: String,
    /// The conditions that the object must have: true for `True`, and false for `False`.
    #[serde(default = "conditions")]
    pub conditions: BTreeMap<String, bool>,
    /// In the manifest's `status.version` or `status.versions`, this stands for the release's version.
    #[serde(default = "version_placeholder")]
    pub version_placeholder: String,
}

fn conditions() -> BTreeMap<String, bool> {
    BTreeMap::from([("Available".into(), true), ("Degraded".into(), false)])
}

fn version_placeholder() -> String {
    "0.0.1-snapshot".into()
}

/// The versions in a status, by operand. `status.version` is listed as `it`, which is how a message names it.
fn versions(status: &Value) -> BTreeMap<&str, &str> {
    let mut versions = BTreeMap::new();
    for entry in status["versions"].as_array().into_iter().flatten() {
        if let (Some(name), Some(version)) = (entry["name"].as_str(), entry["version"].as_str()) {
            versions.insert(name, version);
        }
    }
    if let Some(version) = status["version"].as_str() {
        versions.insert("it", version);
    }
    versions
}

impl Awaited {
    pub(super) fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    /// Whether `object` has the versions in `manifest` and the config's conditions. `release` is the
    /// version that the placeholder stands for.
    pub(super) fn progress(&self, object: &Object, manifest: &Value, release: &str) -> Rollout {
        let generation = object.generation();
        if object
            .observed_generation()
            .is_some_and(|observed| observed < generation)
        {
            return Rollout::Waiting(format!(
                "its status is not yet about generation {generation}"
            ));
        }

        let mut unmet = Vec::new();
        let reported = versions(&object["status"]);
        for (name, version) in versions(&manifest["status"]) {
            let version = if version == self.version_placeholder {
                release
            } else {
                version
            };
            if reported.get(name) != Some(&version) {
                unmet.push(format!("{name} is not at version {version}"));
            }
        }

        let mut is_degraded = false;
        for (kind, wanted) in &self.conditions {
            let wanted = if *wanted { "True" } else { "False" };
            let condition = object.condition(kind).unwrap_or(&Value::Null);
            if condition["status"] == wanted {
                continue;
            }
            if kind.ends_with("Degraded") && condition["status"] == "True" {
                is_degraded = true;
            }
            match condition["message"].as_str() {
                Some(message) => unmet.push(format!("{kind} is not {wanted} ({message})")),
                None => unmet.push(format!("{kind} is not {wanted}")),
            }
        }

        if unmet.is_empty() {
            Rollout::Complete
        } else if is_degraded {
            Rollout::Stuck(unmet.join(", "))
        } else {
            Rollout::Waiting(unmet.join(", "))
        }
    }
}
