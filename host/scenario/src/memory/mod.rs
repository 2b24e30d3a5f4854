//! The memory cluster as a [`Backend`].
//!
//! Left alone it keeps one order: a plan's requests, the rest of the decisions that were due, a step of
//! each controller, and so on until all is quiet. A fault departs from that order.

mod backend;
mod faults;
mod restless;

use std::hash::{DefaultHasher, Hash, Hasher};

pub(crate) use backend::MemoryBackend;

use crate::backend::Backend;
use crate::fault::Injection;
use crate::outcome::Outcome;
use crate::run::Run;
use crate::script::Script;

pub(crate) type MemoryRun<'a> = Run<'a, MemoryBackend>;

/// Runs `script` on the memory cluster, with `faults` in place of its own. The random values in Secrets
/// follow from `seed`.
pub fn play<'a>(script: &'a Script, faults: &[Injection], seed: u64) -> Outcome<'a> {
    play_on(MemoryBackend::without_memos(script, seed), script, faults)
}

pub(crate) fn play_on<'a>(
    backend: MemoryBackend,
    script: &'a Script,
    faults: &[Injection],
) -> Outcome<'a> {
    let mut run = Run::new(script, backend);
    let result = run.play_with(faults, |run, fault| {
        if !run.possible_faults().contains(fault) {
            return Ok(false);
        }
        run.inject(fault)?;
        Ok(true)
    });

    let (backend, story) = run.finish();
    Outcome::new(script, result, story, backend.objects().clone())
}

impl MemoryRun<'_> {
    /// A hash that is equal for runs that go on alike once their hosts are replaced.
    pub(crate) fn fingerprint_without_host(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.backend.hash_without_host(&mut hasher);
        self.backend.hash_history(&mut hasher);
        self.state.hash(&mut hasher);
        hasher.finish()
    }

    /// A hash that is equal for runs that go on alike. There is none while a plan is under way.
    ///
    /// With `more_faults` it also covers the earlier states that a failover could go back to.
    pub(crate) fn fingerprint(&mut self, more_faults: bool) -> Option<u64> {
        // This expires timers, so that a state hashes alike however it was reached.
        self.backend.next_work();
        if self.backend.simulation.next_request().is_some() {
            return None;
        }

        let mut hasher = DefaultHasher::new();
        self.backend.hash_state(&mut hasher);
        self.state.hash(&mut hasher);
        if more_faults {
            self.backend.hash_history(&mut hasher);
        }
        more_faults.hash(&mut hasher);
        Some(hasher.finish())
    }
}
