//! Runs a story once, with no faults, and notes what further stories can build on.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use trimtab_engine::{Address, Decision, Forecast};
use trimtab_memory::Workloads;
use trimtab_model::{Key, hash_of};

use super::{Effort, rules};
use crate::backend::Backend;
use crate::memory::{MemoryBackend, MemoryRun};
use crate::outcome::Entry;
use crate::run::{Move, Run};
use crate::script::Script;
use crate::violation::Violation;

/// The first decision of a run with some reason or shape.
#[derive(Clone)]
pub(super) struct Sighting {
    pub decision: Arc<Decision>,
    /// The words of its reason, without the names and values in it.
    pub reason: u64,
    /// Which fields of which kinds its plan writes, and which rules it finds broken.
    pub shape: u64,
    pub steps_done: usize,
    pub moves: usize,
}

#[derive(Default)]
pub(super) struct Trace {
    pub sightings: Vec<Sighting>,
    /// The rollouts and Jobs that changed, in the order of their first changes.
    pub workloads: Vec<Key>,
    pub probes: BTreeSet<Address>,
    /// How long after the end the first decision that a module has asked for is due.
    pub requeue: Option<Duration>,
}

/// Runs `script` to its end, and shows `watch` the run before each move. It stops early if the time is up.
pub(super) fn follow(
    script: &Script,
    effort: &Effort<'_>,
    mut watch: impl FnMut(&MemoryRun<'_>, Move),
) -> Result<(), Violation> {
    let mut run = Run::new(script, MemoryBackend::new(script, effort.settings.seed));
    run.keep_story(false);
    effort.progress.runs.fetch_add(1, Relaxed);
    while !effort.is_spent() {
        let next = run.next_move();
        watch(&run, next);
        effort.progress.states.fetch_add(1, Relaxed);
        if !run.make_move()? {
            break;
        }
    }
    Ok(())
}

impl Trace {
    pub fn of(script: &Script, effort: &Effort<'_>) -> Self {
        let mut trace = Self::default();
        let mut seen = BTreeSet::new();
        // A run that fails is run again with the oracles, and is reported then.
        let _ = follow(script, effort, |run, next| {
            if let Some(decision) = &run.just_decided {
                let probes = decision.reads.probes.keys();
                trace.probes.extend(probes.map(|own| own.address.clone()));
                let (reason, shape) = (reason_of(decision), shape_of(decision));
                if seen.insert((reason, shape)) {
                    trace.sightings.push(Sighting {
                        decision: decision.clone(),
                        reason,
                        shape,
                        steps_done: run.state.steps_done,
                        moves: run.moves,
                    });
                }
            }
            if next == Move::Rest && run.next_step().is_none() {
                trace.end(run);
            }
        });
        trace
    }

    fn end(&mut self, run: &MemoryRun<'_>) {
        for entry in run.story() {
            if let Entry::Change(change) = entry
                && Workloads::controls(&change.key)
                && !self.workloads.contains(&change.key)
            {
                self.workloads.push(change.key.clone());
            }
        }

        let due = |decision: &Arc<Decision>| {
            run.backend.objects().get(decision.input.object.key())?;
            let requeue = decision.result.as_ref().ok()?.requeue?;
            let passed = run.backend.now().duration_since(decision.input.now);
            requeue.checked_sub(passed.unsigned_abs())
        };
        self.requeue = run.last_decisions.values().filter_map(due).min();
    }
}

/// A decision's reason, or its error.
pub(super) fn words_of(decision: &Decision) -> &str {
    match &decision.result {
        Ok(planned) => &planned.reason,
        Err(fault) => &fault.message,
    }
}

fn reason_of(decision: &Decision) -> u64 {
    hash_of((&decision.input.module.name, plain_words(words_of(decision))))
}

/// The words of `text` that are no made-up values. Those have a digit, or are very short or very long.
pub(super) fn plain_words(text: &str) -> Vec<&str> {
    let words = text.split_whitespace();
    let words = words.map(|word| word.trim_matches(|letter: char| letter.is_ascii_punctuation()));
    let is_plain = |word: &&str| {
        (3..30).contains(&word.len())
            && word
                .chars()
                .all(|own| own.is_alphabetic() || "-_".contains(own))
    };
    words.filter(is_plain).collect()
}

fn shape_of(decision: &Decision) -> u64 {
    let mut writes = BTreeSet::new();
    for step in decision.steps() {
        let mut fields = Vec::new();
        match &step.forecast {
            Forecast::Nothing => continue,
            Forecast::Changes {
                changes,
                before: Some(_),
                ..
            } => {
                for change in changes {
                    // A condition that turns true is other news than one that turns false.
                    let news = change.after.as_ref().and_then(|value| value.as_str());
                    let news = news.filter(|_| change.pointer.ends_with("/status"));
                    fields.push((&change.pointer, news));
                }
            }
            _ => {}
        }
        writes.insert((&step.action.target.kind.name, step.action.verb(), fields));
    }
    // The names of a policy's rules may have digits, which a reason's plain words lack.
    let held = Vec::from_iter(rules::held_by(decision));
    let violations = decision.result.iter().flat_map(|own| &own.violations);
    let broken = BTreeSet::from_iter(violations.map(|violation| &violation.rule));
    hash_of((&decision.input.module.name, writes, held, broken))
}
