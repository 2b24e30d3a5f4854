//! Slows a module that keeps rewriting one object, as in a fight with another manager.
//!
//! A write is a rewrite if it puts back values that the module wrote just before, or if it changes
//! again the fields that the module's last write changed, with nothing else having happened. A write that
//! only follows a source back and forth is none.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trimtab_model::diff::Change;
use trimtab_model::write::FieldPath;
use trimtab_model::{Key, Object};

use super::backoff;
use crate::decision::{Forecast, Wake};
use crate::report::Report;

/// The pauses start with this rewrite in a row.
const FREE_REWRITES: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After this long without a write, the earlier ones no longer count.
const EXPIRY: SignedDuration = SignedDuration::from_secs(120);
/// A source that changes sooner than this after a write may be answering it.
const FEEDBACK_TIME: SignedDuration = SignedDuration::from_millis(200);
/// A module that cycles through at most this many sets of values is recognised.
const REMEMBERED_WRITES: usize = 4;

/// The recent writes of one module for one reconciled object. Only a plan's first write counts.
#[derive(Clone, Default)]
pub(super) struct Brake {
    /// Hashes of the targets, fields and values of the last few writes.
    recent_values: VecDeque<u64>,
    /// The reconciled object's generation at the last write.
    last_generation: Option<i64>,
    /// A hash of the fields that the last write changed, and of the resourceVersion that it left.
    last_result: u64,
    last_written_at: Timestamp,
    rewrites: u32,
    is_on: bool,
    message: Option<String>,
}

pub(super) struct Slowdown {
    pub pause: Duration,
    /// What the module keeps rewriting, without Secret values.
    pub message: String,
}

impl Brake {
    /// Whether the object is in a pause, which no event may cut short.
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// Ends the pause. The count stays, so that another rewrite gets a longer one.
    pub fn release(&mut self) {
        self.is_on = false;
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        now.duration_since(self.last_written_at) > EXPIRY
    }

    /// Why the last write was slowed, if it was, and if that is recent.
    pub fn message(&self, now: Timestamp) -> Option<&String> {
        if self.has_expired(now) {
            return None;
        }
        self.message.as_ref()
    }

    /// Counts a plan that wrote, and says whether the object is now to pause.
    pub fn observe(&mut self, report: &Report, now: Timestamp) -> Option<Slowdown> {
        let (step, before, after) = report.writes().next()?;
        let Forecast::Changes { changes, taken, .. } = &step.forecast else {
            return None;
        };
        let input = &report.decision.input;
        let target = &step.action.target;

        let values = hash_values(target, changes, |change| &change.after);
        let replaced = hash_values(target, changes, |change| &change.before);
        let follows_source = self.recent_values.front() == Some(&replaced)
            && input
                .woken
                .iter()
                .any(|wake| is_about_another(wake, target))
            && input.now.duration_since(self.last_written_at) >= FEEDBACK_TIME;
        let repeats_values = self.recent_values.contains(&values) && !follows_source;

        let only_target_changed = input.woken.iter().all(|wake| match wake {
            Wake::Changed(key) => key == target,
            Wake::Retry => true,
            _ => false,
        });
        let follows_own_write =
            only_target_changed && self.last_result == hash_version(changes, before);

        // A new spec is a good reason to write a child or a status again. A write to the spec
        // itself raises the generation too, and is no such reason.
        let is_child_or_status = target != input.object.key() || step.action.is_status();
        let follows_new_spec =
            is_child_or_status && self.last_generation != input.object.generation();

        if (repeats_values || follows_own_write) && !follows_new_spec && !self.has_expired(now) {
            self.rewrites += 1;
        } else {
            self.rewrites = 0;
        }
        self.recent_values.push_front(values);
        self.recent_values.truncate(REMEMBERED_WRITES);
        self.last_generation = input.object.generation();
        self.last_result = hash_version(changes, after);
        self.last_written_at = now;

        self.is_on = self.rewrites >= FREE_REWRITES;
        if !self.is_on {
            self.message = None;
            return None;
        }

        let pause = backoff::exponential(FIRST_PAUSE, LONGEST_PAUSE, self.rewrites - FREE_REWRITES);
        let message = report
            .decision
            .secrets()
            .scrub(&describe(target, changes, taken));
        self.message = Some(message.clone());
        Some(Slowdown { pause, message })
    }
}

fn is_about_another(wake: &Wake, target: &Key) -> bool {
    match wake {
        Wake::Seen(key) | Wake::Changed(key) | Wake::Gone(key) => key != target,
        Wake::Probe => true,
        Wake::Resync | Wake::Requeue | Wake::Retry | Wake::Assigned => false,
    }
}

fn hash_values(target: &Key, changes: &[Change], side: fn(&Change) -> &Option<Value>) -> u64 {
    let mut hasher = DefaultHasher::new();
    target.hash(&mut hasher);
    for change in changes {
        change.path.hash(&mut hasher);
        side(change).hash(&mut hasher);
    }
    hasher.finish()
}

fn hash_version(changes: &[Change], object: &Option<Object>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for change in changes {
        change.path.hash(&mut hasher);
    }
    let version = object.as_ref().map(Object::resource_version);
    version.hash(&mut hasher);
    hasher.finish()
}

fn describe(target: &Key, changes: &[Change], taken: &[(FieldPath, String)]) -> String {
    let mut message = match changes.first() {
        Some(change) if !change.path.is_empty() => {
            format!("it keeps rewriting {} of {target}", change.path)
        }
        // A creation or a deletion has no path.
        _ => format!("it keeps rewriting {target}"),
    };

    let managers: BTreeSet<_> = taken.iter().map(|(_, manager)| manager.as_str()).collect();
    let managers = Vec::from_iter(managers).join(", ");
    if !managers.is_empty() {
        message.push_str(&format!(", which {managers} also writes"));
    }
    message
}
