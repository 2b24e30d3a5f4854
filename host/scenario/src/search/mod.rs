//! Looks for the fewest faults under which a scenario breaks.
//!
//! It tries every run with one fault, then with two, and so on. A run stops early when it reaches a state
//! that an earlier run has been followed from, with as many faults left. Then it tries longer lists at random.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::fault::{Fault, Injection, Moment};
use crate::format::FaultKind;
use crate::run::{Run, play};
use crate::script::Script;
use crate::violation::Violation;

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
    /// Says that the time is up.
    pub expired: &'a (dyn Fn() -> bool + Sync),
}

/// How far a search has come. Another thread may read it.
#[derive(Default)]
pub struct Progress {
    /// The states that runs have passed through.
    pub states: AtomicU64,
    /// The runs that were started.
    pub runs: AtomicU64,
    /// Those that ended in a state that was known.
    pub merged: AtomicU64,
    /// Those that were random.
    pub random: AtomicU64,
    /// The number of faults that is being tried.
    pub depth: AtomicUsize,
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
    Found(Vec<Injection>),
    Expired,
}

struct Search<'a> {
    settings: &'a Settings<'a>,
    progress: &'a Progress,
    /// By fingerprint, how many further faults have been tried from each state.
    visited: Mutex<HashMap<u64, usize>>,
    injected: Mutex<BTreeMap<FaultKind, u64>>,
    halt: AtomicBool,
}

/// Searches `script`.
pub fn search(script: &Script, settings: &Settings<'_>, progress: &Progress) -> Findings {
    let search = Search {
        settings,
        progress,
        visited: Mutex::default(),
        injected: Mutex::default(),
        halt: AtomicBool::new(false),
    };
    let mut proved = None;
    let mut go = || {
        play(script, &[], settings.seed)
            .1
            .map_err(|_| Stop::Found(Vec::new()))?;
        proved = Some(0);
        let start = Run::new(script, settings.seed);
        for depth in 1..=settings.depth {
            progress.depth.store(depth, Relaxed);
            match search.exhaust(&start, depth, settings.threads) {
                // Which thread is first is chance. One alone always finds the same failure.
                Err(Stop::Found(faults)) => {
                    return Err(search
                        .exhaust(&start, depth, 1)
                        .err()
                        .filter(|stop| matches!(stop, Stop::Found(_)))
                        .unwrap_or(Stop::Found(faults)));
                }
                other => other?,
            }
            proved = Some(depth);
        }
        search.spread(settings.threads, settings.random_runs, |index| {
            search.wander(&start, index)
        })
    };
    let failure = if let Err(Stop::Found(faults)) = go() {
        Some(shrink(script, faults, settings.seed))
    } else {
        None
    };
    Findings {
        proved,
        failure,
        injected: search.injected.into_inner().unwrap_or_default(),
    }
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Search<'_> {
    /// Does `job` for each number below `count`, until one stops.
    fn spread(
        &self,
        threads: usize,
        count: u64,
        job: impl Fn(u64) -> Result<(), Stop> + Sync,
    ) -> Result<(), Stop> {
        let next = AtomicU64::new(0);
        self.halt.store(false, Relaxed);
        let work = || {
            let mut numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|index| *index < count);
            numbers
                .try_for_each(&job)
                .inspect_err(|_| self.halt.store(true, Relaxed))
        };
        let results: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .map(|worker| {
                    worker
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        });
        results
            .into_iter()
            .filter_map(Result::err)
            .min_by_key(|stop| matches!(stop, Stop::Expired))
            .map_or(Ok(()), Err)
    }

    fn exhaust(&self, start: &Run<'_>, depth: usize, threads: usize) -> Result<(), Stop> {
        locked(&self.visited).clear();
        self.halt.store(false, Relaxed);
        let mut forks = Vec::new();
        for mut state in self.follow(start.clone(), &[], depth)? {
            forks.extend(
                state
                    .faults()
                    .into_iter()
                    .map(|fault| (state.clone(), fault)),
            );
        }
        self.spread(threads, forks.len() as u64, |index| {
            let (state, fault) = &forks[index as usize];
            self.branch(state, fault, &[], depth - 1)
        })
    }

    fn inject(
        &self,
        run: &mut Run<'_>,
        fault: &Fault,
        faults: &mut Vec<Injection>,
    ) -> Result<(), Stop> {
        *locked(&self.injected).entry(fault.kind).or_default() += 1;
        faults.push(Injection {
            moment: Moment::AfterMove(run.moves()),
            fault: fault.clone(),
        });
        run.inject(fault).map_err(|_| Stop::Found(faults.clone()))
    }

    /// Tries every run that has `fault` here, and up to `left` more afterwards.
    fn branch(
        &self,
        state: &Run<'_>,
        fault: &Fault,
        earlier: &[Injection],
        left: usize,
    ) -> Result<(), Stop> {
        let (mut run, mut faults) = (state.clone(), earlier.to_vec());
        self.inject(&mut run, fault, &mut faults)?;
        self.follow(run, &faults, left)?
            .iter_mut()
            .try_for_each(|state| {
                state
                    .faults()
                    .iter()
                    .try_for_each(|fault| self.branch(state, fault, &faults, left - 1))
            })
    }

    fn advance(&self, run: &mut Run<'_>, faults: &[Injection]) -> Result<bool, Stop> {
        if self.halt.load(Relaxed) || (self.settings.expired)() {
            return Err(Stop::Expired);
        }
        self.progress.states.fetch_add(1, Relaxed);
        run.advance().map_err(|_| Stop::Found(faults.to_vec()))
    }

    /// Follows a run with no further fault, to its end or to a known state. Gives the new states from
    /// which `left` more faults have yet to be tried.
    fn follow<'r>(
        &self,
        mut run: Run<'r>,
        faults: &[Injection],
        left: usize,
    ) -> Result<Vec<Run<'r>>, Stop> {
        self.progress.runs.fetch_add(1, Relaxed);
        let (mut states, mut seen) = (Vec::new(), HashSet::new());
        loop {
            run.next_move();
            let print = run.fingerprint(left > 0);
            if print.is_some_and(|print| {
                locked(&self.visited)
                    .get(&print)
                    .is_some_and(|tried| *tried >= left)
            }) {
                self.progress.merged.fetch_add(1, Relaxed);
                break;
            }
            seen.extend(print.map(|print| (print, left)));
            if left > 0 {
                seen.extend(run.fingerprint(false).map(|print| (print, 0)));
                states.push(run.clone());
            }
            if !self.advance(&mut run, faults)? {
                break;
            }
        }
        // Only now are these known to settle. Marked sooner, two runs in one loop could excuse each other.
        let mut visited = locked(&self.visited);
        for (print, left) in seen {
            let tried = visited.entry(print).or_default();
            *tried = left.max(*tried);
        }
        Ok(states)
    }

    /// One run with a few more faults than the exhaustive search tried.
    fn wander(&self, start: &Run<'_>, index: u64) -> Result<(), Stop> {
        let mut rng = fastrand::Rng::with_seed(
            self.settings
                .seed
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .wrapping_add(index),
        );
        let (mut run, mut faults) = (start.clone(), Vec::new());
        let (wanted, odds) = (self.settings.depth + rng.usize(1..=4), rng.u32(2..16));
        self.progress.runs.fetch_add(1, Relaxed);
        loop {
            let fault = (faults.len() < wanted && rng.u32(..odds) == 0)
                .then(|| rng.choice(run.faults()))
                .flatten();
            match fault {
                Some(fault) => self.inject(&mut run, &fault, &mut faults)?,
                None if !self.advance(&mut run, &faults)? => break,
                None => {}
            }
        }
        self.progress.random.fetch_add(1, Relaxed);
        Ok(())
    }
}

/// Drops the faults that the failure does not need, and moves the rest to where all is quiet if it can.
/// A fault there reads as a step, survives a change to the module, and can be injected on a real cluster.
fn shrink(script: &Script, mut faults: Vec<Injection>, seed: u64) -> Vec<Injection> {
    let verdict = |faults: &[Injection]| {
        play(script, faults, seed)
            .1
            .err()
            .map(|Violation { title, .. }| title)
    };
    let wanted = verdict(&faults);
    let mut index = 0;
    while index < faults.len() {
        let mut fewer = faults.clone();
        fewer.remove(index);
        // The moves of the others shift with it, a little.
        let shifted = |by: usize| {
            let shift = |(place, mut other): (usize, Injection)| {
                if let (true, Moment::AfterMove(count)) = (place >= index, &mut other.moment) {
                    *count = count.saturating_sub(by);
                }
                other
            };
            Vec::from_iter(fewer.iter().cloned().enumerate().map(shift))
        };
        match (0..12).map(shifted).find(|fewer| verdict(fewer) == wanted) {
            Some(fewer) => faults = fewer,
            None => index += 1,
        }
    }
    for index in 0..faults.len() {
        let at_rest = |step| {
            let mut moved = faults.clone();
            moved[index].moment = Moment::AfterStep(step);
            moved
        };
        faults = (0..=script.scenario.steps.len())
            .map(at_rest)
            .find(|moved| verdict(moved) == wanted)
            .unwrap_or(faults);
    }
    faults
}
