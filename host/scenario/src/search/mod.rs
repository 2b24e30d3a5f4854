//! Looks for the fewest faults under which a scenario breaks.
//!
//! It tries every run with one fault, then with two, and so on. A run stops early when it reaches a state
//! that an earlier run has been followed from, with as many faults left. Then it tries longer lists at random.

mod shrink;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use shrink::shrink;
use trimtab_model::hash_of;

use crate::fault::{Fault, Injection, Moment};
use crate::format::FaultKind;
use crate::memory::{MemoryBackend, MemoryRun, play_on};
use crate::run::Run;
use crate::script::Script;

/// Spreads neighbouring seeds far apart, so that they share no random run. It is 2^64 over the golden ratio.
const SEED_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// How far to look.
pub struct Settings<'a> {
    /// Every run with up to this many faults is tried.
    pub depth: usize,
    /// The seed of the random runs, and of random values in Secrets.
    pub seed: u64,
    /// How many random runs to make, at most.
    pub random_runs: u64,
    /// How many threads to use.
    pub threads: usize,
    /// Is asked before each move. The search stops once it says that the time is up.
    pub expired: &'a (dyn Fn() -> bool + Sync),
    /// Whether it ever will. If not, the search of made-up stories limits its moves.
    pub has_time_limit: bool,
}

/// How far a search has come. Another thread may read it.
#[derive(Default)]
pub struct Progress {
    /// The states that runs have passed through.
    pub states: AtomicU64,
    /// The runs that were started.
    pub runs: AtomicU64,
    /// The runs that stopped early, in a state that had been explored.
    pub merged: AtomicU64,
    /// The random runs that reached their end.
    pub random: AtomicU64,
    stage: Mutex<String>,
}

impl Progress {
    /// What is being done, in a few words.
    pub fn stage(&self) -> String {
        lock(&self.stage).clone()
    }

    pub(crate) fn begin(&self, stage: String) {
        *lock(&self.stage) = stage;
    }
}

/// What a search found.
pub struct Findings {
    /// Every run with up to this many faults holds. None means that not even the run without faults is known to.
    pub proved: Option<usize>,
    /// How often each kind of fault was injected.
    pub injected: BTreeMap<FaultKind, u64>,
    /// The shortest list of faults that was found to break it.
    pub failure: Option<Vec<Injection>>,
}

/// Why a search stops before its end.
enum Stop {
    /// These faults break the scenario.
    Found(Vec<Injection>),
    /// The time is up, or another thread has stopped.
    Interrupted,
}

struct Search<'a> {
    script: &'a Script,
    settings: &'a Settings<'a>,
    progress: &'a Progress,
    /// By fingerprint, how many further faults have been tried from each state.
    visited: Mutex<HashMap<u64, usize>>,
    injected: Mutex<BTreeMap<FaultKind, u64>>,
    /// Set by a thread that stops, for the others to see.
    halt: AtomicBool,
}

/// Searches `script` on the memory cluster. The scenario's own `faults` are left out.
pub fn search(script: &Script, settings: &Settings<'_>, progress: &Progress) -> Findings {
    let search = Search {
        script,
        settings,
        progress,
        visited: Mutex::default(),
        injected: Mutex::default(),
        halt: AtomicBool::new(false),
    };

    let mut proved = None;
    let failure = match search.deepen(&mut proved) {
        Err(Stop::Found(faults)) => Some(shrink(script, faults, settings.seed)),
        Err(Stop::Interrupted) | Ok(()) => None,
    };

    Findings {
        proved,
        failure,
        injected: search.injected.into_inner().unwrap_or_default(),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Search<'_> {
    /// Tries one depth after another, and then the random runs. `proved` follows the depths that hold.
    fn deepen(&self, proved: &mut Option<usize>) -> Result<(), Stop> {
        let settings = self.settings;
        if settings.depth == 0 && (settings.expired)() {
            return Err(Stop::Interrupted);
        }
        let backend = MemoryBackend::new(self.script, settings.seed);
        self.progress.runs.fetch_add(1, Relaxed);
        if play_on(backend.clone(), self.script, &[]).result.is_err() {
            return Err(Stop::Found(Vec::new()));
        }
        *proved = Some(0);

        let start = Run::new(self.script, backend);
        for depth in 1..=settings.depth {
            // Among made-up stories, one search is only a part of a stage.
            if settings.random_runs > 0 {
                self.progress.begin(format!("depth {depth}"));
            }
            let result = self.exhaust(&start, depth, settings.threads);

            // Which thread is first is chance. One alone always finds the same failure.
            if let Err(Stop::Found(_)) = result
                && let Err(Stop::Found(faults)) = self.exhaust(&start, depth, 1)
            {
                return Err(Stop::Found(faults));
            }
            result?;
            *proved = Some(depth);
        }

        self.in_parallel(settings.threads, settings.random_runs, |index| {
            self.random_run(&start, index)
        })
    }

    /// Does `job` for each number below `count`, until one stops.
    fn in_parallel(
        &self,
        threads: usize,
        count: u64,
        job: impl Fn(u64) -> Result<(), Stop> + Sync,
    ) -> Result<(), Stop> {
        self.halt.store(false, Relaxed);
        let next = AtomicU64::new(0);
        let work = || {
            loop {
                let index = next.fetch_add(1, Relaxed);
                if index >= count {
                    return Ok(());
                }
                if let Err(stop) = job(index) {
                    self.halt.store(true, Relaxed);
                    return Err(stop);
                }
            }
        };

        std::thread::scope(|scope| {
            let mut workers = Vec::new();
            for _ in 0..threads {
                workers.push(scope.spawn(work));
            }

            // A finding interrupts the other threads, so it outranks their results.
            let mut result = Ok(());
            for worker in workers {
                match worker.join() {
                    Err(panic) => std::panic::resume_unwind(panic),
                    Ok(Err(stop)) if !matches!(result, Err(Stop::Found(_))) => result = Err(stop),
                    Ok(_) => {}
                }
            }
            result
        })
    }

    /// Tries every run with up to `depth` faults. The threads share them out by their first fault.
    fn exhaust(&self, start: &MemoryRun<'_>, depth: usize, threads: usize) -> Result<(), Stop> {
        lock(&self.visited).clear();
        self.halt.store(false, Relaxed);

        let mut branches = Vec::new();
        for mut state in self.follow(start.clone(), &[], depth)? {
            for fault in state.possible_faults() {
                branches.push((state.clone(), fault));
            }
        }

        self.in_parallel(threads, branches.len() as u64, |index| {
            let (state, fault) = &branches[index as usize];
            self.branch(state, fault, &[], depth - 1)
        })
    }

    /// Tries every run that has `fault` here, and up to `faults_left` more afterwards.
    fn branch(
        &self,
        state: &MemoryRun<'_>,
        fault: &Fault,
        earlier: &[Injection],
        faults_left: usize,
    ) -> Result<(), Stop> {
        // A new host forgets all that tells apart the states between two writes.
        let restarts = matches!(fault.kind, FaultKind::Crash | FaultKind::Failover);
        let restart = restarts.then(|| hash_of((state.fingerprint_without_host(), fault)));
        if restart.is_some_and(|restart| self.is_visited(restart, faults_left)) {
            return Ok(());
        }

        let mut run = state.clone();
        let mut faults = earlier.to_vec();
        self.inject(&mut run, fault, &mut faults)?;
        let states = self.follow(run, &faults, faults_left)?;
        self.mark_visited(restart.map(|restart| (restart, faults_left)));

        for mut state in states {
            for fault in state.possible_faults() {
                self.branch(&state, &fault, &faults, faults_left - 1)?;
            }
        }
        Ok(())
    }

    /// Follows a run with no further fault, to its end or to a known state. Returns the new states from
    /// which `faults_left` more have yet to be tried.
    fn follow<'r>(
        &self,
        mut run: MemoryRun<'r>,
        faults: &[Injection],
        faults_left: usize,
    ) -> Result<Vec<MemoryRun<'r>>, Stop> {
        self.progress.runs.fetch_add(1, Relaxed);
        let more_faults = faults_left > 0;

        let mut states = Vec::new();
        let mut seen = HashSet::new();
        loop {
            if let Some(fingerprint) = run.fingerprint(more_faults) {
                if self.is_visited(fingerprint, faults_left) {
                    self.progress.merged.fetch_add(1, Relaxed);
                    break;
                }
                seen.insert((fingerprint, faults_left));
            }

            if more_faults {
                // A run with no fault left may stop here too, whatever its history.
                if let Some(fingerprint) = run.fingerprint(false) {
                    seen.insert((fingerprint, 0));
                }
                states.push(run.clone());
            }

            if !self.make_move(&mut run, faults)? {
                break;
            }
        }

        // Only now are these known to settle. Marked sooner, two runs in one loop could excuse each other.
        self.mark_visited(seen);
        Ok(states)
    }

    fn mark_visited(&self, seen: impl IntoIterator<Item = (u64, usize)>) {
        let mut visited = lock(&self.visited);
        for (fingerprint, faults_left) in seen {
            let tried = visited.entry(fingerprint).or_default();
            *tried = faults_left.max(*tried);
        }
    }

    fn is_visited(&self, fingerprint: u64, faults_left: usize) -> bool {
        let visited = lock(&self.visited);
        visited
            .get(&fingerprint)
            .is_some_and(|tried| *tried >= faults_left)
    }

    /// One run with a few more faults than the exhaustive search tried.
    fn random_run(&self, start: &MemoryRun<'_>, index: u64) -> Result<(), Stop> {
        self.progress.runs.fetch_add(1, Relaxed);
        let seed = self.settings.seed.wrapping_mul(SEED_MULTIPLIER);
        let mut rng = fastrand::Rng::with_seed(seed.wrapping_add(index));
        let max_faults = self.settings.depth + rng.usize(1..=4);
        let moves_per_fault = rng.u32(2..16);

        let mut run = start.clone();
        let mut faults = Vec::new();
        loop {
            if faults.len() < max_faults
                && rng.u32(..moves_per_fault) == 0
                && let Some(fault) = rng.choice(run.possible_faults())
            {
                self.inject(&mut run, &fault, &mut faults)?;
            } else if !self.make_move(&mut run, &faults)? {
                break;
            }
        }

        self.progress.random.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Injects `fault` into `run`, and adds it to the run's `faults`.
    fn inject(
        &self,
        run: &mut MemoryRun<'_>,
        fault: &Fault,
        faults: &mut Vec<Injection>,
    ) -> Result<(), Stop> {
        *lock(&self.injected).entry(fault.kind).or_default() += 1;
        faults.push(Injection {
            moment: Moment::AfterMove(run.moves),
            fault: fault.clone(),
        });
        run.inject(fault).map_err(|_| Stop::Found(faults.clone()))
    }

    /// False means that the run has reached its end.
    fn make_move(&self, run: &mut MemoryRun<'_>, faults: &[Injection]) -> Result<bool, Stop> {
        if self.halt.load(Relaxed) || (self.settings.expired)() {
            return Err(Stop::Interrupted);
        }
        self.progress.states.fetch_add(1, Relaxed);
        run.make_move().map_err(|_| Stop::Found(faults.to_vec()))
    }
}
