//! Judges an object by all the conditions whose types say what is healthy.

use jiff::{SignedDuration, Timestamp};
use trimtab_sdk::Object;

use super::{Standing, have_statuses, text};
use crate::conditions;

/// How long an operator gets to answer an edit, where its status names no generation. It may have
/// nothing to say, so silence for this long counts as an answer.
const REACTION_TIME: SignedDuration = SignedDuration::from_secs(30);

/// Each such condition's type, with its healthy status.
pub(super) fn wanted(object: &Object) -> Vec<(String, String)> {
    let mut wanted = Vec::new();
    for kind in conditions::of(object).map(|condition| text(&condition["type"])) {
        if let Some(status) = conditions::healthy_status(kind) {
            wanted.push((kind.into(), status.into()));
        }
    }
    wanted
}

/// When a manager last wrote this top-level field.
fn last_write(object: &Object, field: &str) -> Option<Timestamp> {
    let entries = object["metadata"]["managedFields"].as_array()?.iter();
    let writers = entries.filter(|entry| entry["fieldsV1"][field].is_object());
    writers.filter_map(|entry| text(&entry["time"]).parse().ok()).max()
}

/// When the waiter first found the spec newer than the status.
#[derive(Default)]
pub(super) struct Memory(Option<Timestamp>);

impl Memory {
    pub fn judge(&mut self, object: &Object, generation: i64, now: Timestamp) -> Standing {
        let wanted = wanted(object);
        let standing = have_statuses(object, generation, &wanted);
        if object.observed_generation().is_some() || !matches!(standing, Standing::Done(_)) {
            return standing;
        }
        // Conditions appear one by one, and the first may only be a probe's or an absence of trouble.
        let has = |ending: &str| wanted.iter().any(|(kind, _)| kind.ends_with(ending));
        let has_verdict = ["Ready", "Reconciled", "Available"].iter().any(|kind| object.is(kind));
        if !(has_verdict || (has("Available") && has("Progressing"))) {
            return Standing::Waiting("no condition says yet that its work is done".into());
        }
        let names_generation =
            conditions::of(object).any(|condition| condition["observedGeneration"].is_i64());
        if !names_generation && self.awaits_reaction(object, now) {
            return Standing::Waiting(
                "its spec was written after its status, which names no generation".into(),
            );
        }
        standing
    }

    fn awaits_reaction(&mut self, object: &Object, now: Timestamp) -> bool {
        let (Some(spec), Some(status)) = (last_write(object, "f:spec"), last_write(object, "f:status"))
        else {
            return false;
        };
        if object.generation() < 2 || spec <= status {
            return false;
        }
        // The server's clock may be ahead of this one.
        let since = spec.min(*self.0.get_or_insert(now));
        now.duration_since(since) < REACTION_TIME
    }
}
