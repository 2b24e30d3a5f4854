//! The operator resource's `status.generations`, which lists the generation that each write produced.
//!
//! Other controllers keep entries in the same list, so only the Deployment's own entry is ever changed.

use crate::prelude::*;

fn entries(status: &Status<'_>) -> Vec<Value> {
    let entries = status.get("generations").as_array();
    entries.cloned().unwrap_or_default()
}

fn is_about(entry: &Value, deployment: &Ref) -> bool {
    entry["group"] == "apps"
        && entry["resource"] == "deployments"
        && entry["namespace"].as_str() == deployment.namespace.as_deref()
        && entry["name"] == *deployment.name
}

pub(super) fn last_generation(status: &Status<'_>, deployment: &Ref) -> Option<i64> {
    let entries = status.get("generations").as_array()?;
    let entry = entries.iter().find(|entry| is_about(entry, deployment))?;
    entry["lastGeneration"].as_i64()
}

pub(super) fn remove(status: &mut Status<'_>, deployment: &Ref) {
    if last_generation(status, deployment).is_none() {
        return;
    }
    let mut entries = entries(status);
    entries.retain(|entry| !is_about(entry, deployment));
    status.set("generations", entries);
}

/// Puts a placeholder into the Deployment's entry, and returns the pointer to bind the generation to.
pub(super) fn reserve(status: &mut Status<'_>, deployment: &Ref) -> String {
    let mut entries = entries(status);
    let index = match entries.iter().position(|entry| is_about(entry, deployment)) {
        Some(index) => index,
        None => {
            entries.push(json!({
                "group": "apps",
                "resource": "deployments",
                "namespace": deployment.namespace,
                "name": deployment.name,
            }));
            entries.len() - 1
        }
    };

    // The placeholder must differ from the stored value, or the status patch would leave the list out.
    let last_generation = &mut entries[index]["lastGeneration"];
    let placeholder = if *last_generation == 0 { -1 } else { 0 };
    *last_generation = placeholder.into();

    status.set("generations", entries);
    format!("/generations/{index}/lastGeneration")
}
