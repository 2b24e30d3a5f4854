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
    /// Its apiVersion.
    pub api_version: String,
    /// Its kind.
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

/// The versions that a status names, each with what it is the version of.
fn versions(status: &Value) -> BTreeMap<&str, &str> {
    let mut versions = BTreeMap::new();
    for entry in status["versions"].as_array().into_iter().flatten() {
        versions.extend(entry["name"].as_str().zip(entry["version"].as_str()));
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

    /// How far `object` is from what `manifest` asks of it, in the release of this version.
    pub(super) fn progress(&self, object: &Object, manifest: &Value, release: &str) -> Rollout {
        if object
            .observed_generation()
            .is_some_and(|observed| observed < object.generation())
        {
            return Rollout::Waiting(format!(
                "its status is not yet about generation {}",
                object.generation()
            ));
        }
        let mut unmet = Vec::new();
        let mut is_failing = false;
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
        for (kind, wanted) in &self.conditions {
            let wanted = if *wanted { "True" } else { "False" };
            let condition = object.condition(kind).unwrap_or(&Value::Null);
            if condition["status"] == wanted {
                continue;
            }
            is_failing |= kind.ends_with("Degraded") && condition["status"] == "True";
            unmet.push(match condition["message"].as_str() {
                Some(message) => format!("{kind} is not {wanted} ({message})"),
                None => format!("{kind} is not {wanted}"),
            });
        }
        match unmet.join(", ") {
            why if why.is_empty() => Rollout::Complete,
            why if is_failing => Rollout::Stuck(why),
            why => Rollout::Waiting(why),
        }
    }
}
