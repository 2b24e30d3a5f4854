//! `status.history`, and the annotation that tells its own entries from those of other writers.

use super::{Config, Release, Target};
use crate::prelude::*;

/// The CRD has no field for an entry's writer, so the annotation lists the entries that may be dropped.
const OWN_ENTRIES: &str = "trimtab.dev/history";

/// What a `status.versionHash` starts with if this module wrote it. Another writer's stays.
const HASH_PREFIX: &str = "trimtab:";

/// The status, with the fields that a ClusterVersion's CRD requires from the first write on.
pub(super) fn status(cx: &Context) -> Status<'_> {
    let mut status = Status::new(cx);
    status.require("availableUpdates", json!([]));
    status.require("desired", json!({"version": "", "image": ""}));
    status.require("observedGeneration", 0);
    status.require("versionHash", "");
    status
}

fn entries(status: &Value) -> &[Value] {
    status["history"].as_array().map_or(&[], Vec::as_slice)
}

/// The target in `status.desired`, if the newest history entry is for it too.
pub(super) fn current_target(owner: &Object) -> Option<Target> {
    let status = &owner["status"];
    let newest = valid_target(entries(status).first()?)?;
    let desired = valid_target(&status["desired"])?;
    desired.is_met_by(&newest).then_some(desired)
}

fn valid_target(value: &Value) -> Option<Target> {
    Target::of(value).unwrap_or(None)
}

/// Whether the newest update is `Completed`.
pub(super) fn is_complete(status: &Status<'_>) -> bool {
    status.get("history")[0]["state"] == "Completed"
}

/// Whether any update has ever completed.
pub(super) fn has_completed(owner: &Object) -> bool {
    entries(&owner["status"])
        .iter()
        .any(|entry| entry["state"] == "Completed")
}

/// Whether the history has a completed update to `release`, the current one included.
pub(super) fn has_completed_release(owner: &Object, release: &Target) -> bool {
    entries(&owner["status"])
        .iter()
        .filter(|entry| entry["state"] == "Completed")
        .filter_map(valid_target)
        .any(|target| target.is_same_release(release))
}

/// How the annotation names an entry.
fn identity(entry: &Value) -> Value {
    json!([entry["startedTime"], entry["version"]])
}

/// The identities that the annotation lists. If it cannot be read, no entry is ours and none is dropped.
fn own_entries(owner: &Object) -> Vec<Value> {
    let text = owner.annotation(OWN_ENTRIES).unwrap_or_default();
    let record: Value = text.parse().unwrap_or_default();
    if record["version"] != 1 {
        return Vec::new();
    }
    record["entries"].as_array().cloned().unwrap_or_default()
}

/// The entries so far. An update that is superseded stays `Partial`, and ends now.
fn superseded_entries(cx: &Context) -> Vec<Value> {
    let owner = cx.object();
    let mut entries = entries(&owner["status"]).to_vec();
    if current_target(owner).is_some()
        && let Some(newest) = entries.first_mut()
        && newest["state"] == "Partial"
        && newest["completionTime"].is_null()
    {
        newest["completionTime"] = cx.timestamp().into();
    }
    entries
}

/// Starts an entry for `release`, and returns the write that lists it in the annotation.
///
/// That write must go before the status. A listed entry that never appears does no harm, while an
/// unlisted one would never be dropped.
pub(super) fn begin(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    release: &Release,
) -> Action {
    let owner = cx.object();
    let version = release.target.version.as_deref().unwrap_or_default();
    let image = release.target.image.as_deref().unwrap_or_default();
    let newest = json!({
        "state": "Partial",
        "version": version,
        "image": image,
        "startedTime": cx.timestamp(),
        "completionTime": null,
        "verified": false,
    });

    let listed = own_entries(owner);
    let mut own = vec![identity(&newest)];
    let mut history = vec![newest];
    for entry in superseded_entries(cx) {
        let is_own = listed.contains(&identity(&entry));
        // An entry that is dropped stays listed this once, in case the status write fails.
        if is_own {
            own.push(identity(&entry));
        }
        if !is_own || own.len() <= config.history_limit {
            history.push(entry);
        }
    }
    status.set("desired", json!({"version": version, "image": image}));
    status.set("history", history);

    let hash = status.get("versionHash").as_str().unwrap_or_default();
    if hash.is_empty() || hash.starts_with(HASH_PREFIX) {
        status.set("versionHash", format!("{HASH_PREFIX}{}", release.digest()));
    }

    let record = json!({"version": 1, "entries": own});
    Action::annotate(owner, OWN_ENTRIES, &record.to_string())
}

pub(super) fn complete(cx: &Context, status: &mut Status<'_>) {
    let mut history = status.get("history").clone();
    history[0]["state"] = "Completed".into();
    history[0]["completionTime"] = cx.timestamp().into();
    status.set("history", history);
}
