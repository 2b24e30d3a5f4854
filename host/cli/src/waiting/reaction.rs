//! Gives an operator time to answer an edit, where what it has said names no generation.
//!
//! managedFields tell when the spec and the status were last written. An operator may have nothing new to
//! say, so silence for long enough counts as an answer.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trimtab_conventions::object;

use super::text;

const REACTION_TIME: SignedDuration = SignedDuration::from_secs(30);
/// The times are whole seconds, so a status of the edit's own second may or may not be the answer.
const REACTION_TIME_IN_DOUBT: SignedDuration = SignedDuration::from_secs(3);

/// When a manager last wrote this top-level field.
fn last_write(object: &Value, field: &str) -> Option<Timestamp> {
    let entries = object["metadata"]["managedFields"].as_array()?.iter();
    let writers = entries.filter(|entry| entry["fieldsV1"][field].is_object());
    writers
        .filter_map(|entry| text(&entry["time"]).parse().ok())
        .max()
}

#[derive(Default)]
pub(super) struct Reaction {
    /// When the waiter first found the status no newer than the spec.
    since: Option<Timestamp>,
}

impl Reaction {
    /// Whether the status may be about an older spec, and its operator still has time.
    pub fn is_awaited(&mut self, object: &Value, now: Timestamp) -> bool {
        let (Some(spec), Some(status)) =
            (last_write(object, "f:spec"), last_write(object, "f:status"))
        else {
            return false;
        };
        // A Deployment's controller observes an edit, and only later takes back that the last rollout was stuck.
        let stuck = object::condition(object, "Progressing");
        let stuck = stuck.filter(|own| own["reason"] == "ProgressDeadlineExceeded");
        let since = stuck.and_then(|own| text(&own["lastUpdateTime"]).parse().ok());
        let status = since.unwrap_or(status);
        if object::generation(object) < 2 || spec < status {
            return false;
        }
        // The server's clock may be ahead of this one.
        let since = spec.min(*self.since.get_or_insert(now));
        now.duration_since(since)
            < if spec == status {
                REACTION_TIME_IN_DOUBT
            } else {
                REACTION_TIME
            }
    }
}
