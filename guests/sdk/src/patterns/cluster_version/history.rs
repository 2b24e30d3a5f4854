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

/// The target that the status is about, if its history agrees.
pub(super) fn in_hand(owner: &Object) -> Option<Target> {
    let head = Target::of(entries(&owner["status"]).first()?).ok()??;
    Target::of(&owner["status"]["desired"])
        .ok()?
        .filter(|desired| desired.is_met_by(&head))
}

pub(super) fn is_complete(status: &Status<'_>) -> bool {
    status.get("history")[0]["state"] == "Completed"
}

pub(super) fn has_completed(owner: &Object) -> bool {
    entries(&owner["status"])
        .iter()
        .any(|entry| entry["state"] == "Completed")
}

/// Whether the history has a completed update to `release`, the one in hand included.
pub(super) fn has_completed_release(owner: &Object, release: &Target) -> bool {
    let completed = entries(&owner["status"])
        .iter()
        .filter(|entry| entry["state"] == "Completed");
    completed
        .filter_map(|entry| Target::of(entry).ok()?)
        .any(|target| target.is_same_release(release))
}

fn identity(entry: &Value) -> Value {
    json!([entry["startedTime"], entry["version"]])
}

/// Starts an entry for `release`, and gives the write that marks it as ours. That goes first: a mark
/// without its entry does no harm.
pub(super) fn begin(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    release: &Release,
) -> Action {
    let owner = cx.object();
    let target = &release.target;
    let mark = owner
        .annotation(OWN_ENTRIES)
        .and_then(|text| text.parse::<Value>().ok())
        .unwrap_or_default();
    let marked = mark["entries"]
        .as_array()
        .filter(|_| mark["version"] == 1)
        .map_or(&[][..], Vec::as_slice);
    let desired = json!({"version": target.version.as_deref().unwrap_or_default(), "image": target.image.as_deref().unwrap_or_default()});
    let head = json!({"state": "Partial", "version": desired["version"], "image": desired["image"],
        "startedTime": cx.timestamp(), "completionTime": null, "verified": false});

    let (mut own, mut history) = (vec![identity(&head)], vec![head]);
    let mut earlier = entries(&owner["status"]).to_vec();
    // An update that is superseded stays `Partial`, and ends now.
    if in_hand(owner).is_some()
        && earlier[0]["state"] == "Partial"
        && earlier[0]["completionTime"].is_null()
    {
        earlier[0]["completionTime"] = cx.timestamp().into();
    }
    for entry in &earlier {
        let is_own = marked.contains(&identity(entry));
        own.extend(is_own.then(|| identity(entry)));
        history.extend((!is_own || own.len() <= config.history_limit).then(|| entry.clone()));
    }
    status.set("desired", desired);
    status.set("history", history);
    let hash = status.get("versionHash").as_str().unwrap_or_default();
    if hash.is_empty() || hash.starts_with(HASH_PREFIX) {
        status.set("versionHash", format!("{HASH_PREFIX}{}", release.digest()));
    }
    // The entries that are dropped stay marked this once, in case the status write fails.
    Action::annotate(
        owner,
        OWN_ENTRIES,
        &json!({"version": 1, "entries": own}).to_string(),
    )
}

pub(super) fn complete(cx: &Context, status: &mut Status<'_>) {
    let mut history = status.get("history").clone();
    (history[0]["state"], history[0]["completionTime"]) =
        ("Completed".into(), cx.timestamp().into());
    status.set("history", history);
}
