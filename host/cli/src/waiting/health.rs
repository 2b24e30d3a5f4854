//! Judges an object by all the conditions whose types say what is healthy.

use serde_json::Value;
use trimtab_conventions::object;

use super::{Standing, have_statuses, text};
use trimtab_conventions::conditions;

/// Each such condition's type, with its healthy status.
pub(super) fn wanted(object: &Value) -> Vec<(String, String)> {
    let mut wanted = Vec::new();
    for kind in conditions::of(object).map(|condition| text(&condition["type"])) {
        if let Some(status) = conditions::healthy_status(kind) {
            wanted.push((kind.into(), status.into()));
        }
    }
    wanted
}

/// `may_be_stale` says that the status may be about an older spec.
pub(super) fn judge(object: &Value, generation: i64, may_be_stale: bool) -> Standing {
    let wanted = wanted(object);
    let standing = have_statuses(object, generation, &wanted);
    if object::observed_generation(object).is_some() || !matches!(standing, Standing::Done(_)) {
        return standing;
    }
    // Conditions appear one by one, and the first may only be a probe's or an absence of trouble.
    let has = |ending: &str| wanted.iter().any(|(kind, _)| kind.ends_with(ending));
    let has_verdict = ["Ready", "Reconciled", "Available"]
        .iter()
        .any(|kind| object::is_condition_true(object, kind));
    if !(has_verdict || (has("Available") && has("Progressing"))) {
        return Standing::Waiting("no condition says yet that its work is done".into());
    }
    let names_generation =
        conditions::of(object).any(|condition| condition["observedGeneration"].is_i64());
    if may_be_stale && !names_generation {
        return Standing::Waiting(
            "its status names no generation, and is no newer than its spec".into(),
        );
    }
    standing
}
