//! Slows a module that keeps rewriting one object, as in a fight with another manager.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::{Forecast, Report, Wake};

/// This many rewrites in a row pass at full speed.
const FREE_REWRITES: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After this long without a write, what went before is forgotten.
const MEMORY: SignedDuration = SignedDuration::from_secs(120);

#[derive(Clone, Default)]
pub(super) struct Brake {
    /// Hashes of the last few writes' changes.
    recent: VecDeque<u64>,
    /// The reconciled object's generation, and a hash of the fields and the version of the last write.
    last: (Option<i64>, u64),
    written_at: Timestamp,
    rewrites: u32,
    on: bool,
    complaint: Option<String>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Brake {
    pub fn is_on(&self) -> bool {
        self.on
    }

    pub fn release(&mut self) {
        self.on = false;
    }

    pub fn is_over(&self, now: Timestamp) -> bool {
        now.duration_since(self.written_at) > MEMORY
    }

    pub fn complaint(&self, now: Timestamp) -> Option<&String> {
        self.complaint.as_ref().filter(|_| !self.is_over(now))
    }

    /// Takes a plan that wrote. Gives the pause and the complaint, if the module is now to be slowed.
    ///
    /// A rewrite puts back values that it wrote just before, or changes again what nobody else touched.
    pub fn observe(&mut self, report: &Report, now: Timestamp) -> Option<(Duration, String)> {
        let (input, (step, before, after)) = (&report.decision.input, report.writes().next()?);
        let Forecast::Changes { changes, taken, .. } = &step.forecast else {
            return None;
        };
        let (target, paths) = (
            &step.action.target,
            Vec::from_iter(changes.iter().map(|change| &change.path)),
        );
        let values = hash((
            target,
            &paths,
            Vec::from_iter(changes.iter().map(|change| &change.after)),
        ));
        let version = |object: &Option<trimtab_model::Object>| {
            hash((
                &paths,
                object.as_ref().map(|object| object.resource_version()),
            ))
        };
        let own_echo = self.last.1 == version(before)
            && input
                .woken
                .iter()
                .all(|wake| *wake == Wake::Changed(target.clone()) || *wake == Wake::Retry);
        // A new spec is a good reason to write a child or a status again.
        let new_spec = self.last.0 != input.object.generation()
            && (target != input.object.key() || step.action.is_status());
        let is_rewrite =
            (own_echo || self.recent.contains(&values)) && !new_spec && !self.is_over(now);
        self.rewrites = if is_rewrite { self.rewrites + 1 } else { 0 };
        self.recent.push_front(values);
        self.recent.truncate(4);
        (self.last, self.written_at) = ((input.object.generation(), version(after)), now);

        let excess = self.rewrites.checked_sub(FREE_REWRITES);
        self.on = excess.is_some();
        self.complaint = excess.map(|_| {
            let field = paths
                .first()
                .filter(|path| !path.is_empty())
                .map(|path| format!("{path} of "))
                .unwrap_or_default();
            let others = Vec::from_iter(BTreeSet::from_iter(
                taken.iter().map(|(_, manager)| manager.as_str()),
            ))
            .join(", ");
            let fight = if others.is_empty() {
                others
            } else {
                format!(", which {others} also writes")
            };
            report
                .decision
                .secrets()
                .scrub(&format!("it keeps rewriting {field}{target}{fight}"))
        });
        Some((
            super::backoff::exponential(FIRST_PAUSE, LONGEST_PAUSE, excess?),
            self.complaint.clone()?,
        ))
    }
}
