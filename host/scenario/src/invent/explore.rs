//! Runs the made-up stories, from the cheapest to the dearest, and shrinks those that fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use trimtab_model::text::count;

use super::library::Library;
use super::races::{self, Race};
use super::rules::IdleRules;
use super::story::{Story, Weight};
use super::{Effort, Subject};
use crate::fault::Injection;
use crate::format::{FaultKind, Oracle};
use crate::memory::{MemoryBackend, play, play_on};
use crate::script::Script;
use crate::search::{Progress, Settings, search};
use crate::violation::Violation;

/// After a failure, no further batch of stories is started.
const BATCH: usize = 64;
/// With no limit on time, the stories share this many moves for each number of faults. A move takes longer with more
/// modules and more objects, so that is for one module and up to this many objects.
const MOVES: usize = 400_000;
const OBJECTS: usize = 20;

/// A made-up scenario that fails under these faults.
pub struct Finding {
    /// It has as few steps as still fail.
    pub script: Script,
    /// There may be none.
    pub faults: Vec<Injection>,
}

impl Finding {
    pub(super) fn violation(&self, seed: u64) -> Option<Violation> {
        play(&self.script, &self.faults, seed).result.err()
    }
}

/// What was tried.
#[derive(Default)]
pub struct Coverage {
    /// By a number of faults, how many stories hold in every run with up to that many.
    pub stories: BTreeMap<usize, usize>,
    /// How many searches for faults were stopped at their share of the moves.
    pub stopped: usize,
    /// In how many further runs a change came between a decision and its writes, and did no harm.
    pub races: usize,
    /// The owners' fields that were edited, each after its kind.
    pub fields_tried: BTreeSet<String>,
    /// Those of them for which no module did anything.
    pub fields_idle: BTreeSet<String>,
    /// How many further fields got no valid edit.
    pub fields_untried: usize,
    /// The rules of policies that no story reached.
    pub rules: IdleRules,
    /// How often each kind of fault was injected.
    pub injected: BTreeMap<FaultKind, u64>,
    /// Whether the time was up before all was tried.
    pub is_cut: bool,
}

/// The result of [`explore`].
#[derive(Default)]
pub struct Exploration {
    /// What was tried.
    pub coverage: Coverage,
    /// The failures. Each breaks another oracle.
    pub failures: Vec<Finding>,
    /// These are no failures: what an oracle only warns of, and an owner that fails for its long name.
    pub warnings: Vec<Finding>,
}

/// Makes up stories for `subject`, and stops at the first that fails.
///
/// It is an error if no sample is reconciled, or if none fails and admission denies each edit of a sample.
pub fn explore(
    subject: &Subject,
    settings: &Settings<'_>,
    progress: &Progress,
) -> Result<Exploration, String> {
    let effort = Effort { settings, progress };
    effort.spend(|| {
        let library = Library::of(subject, &effort)?;
        let found = judge(&subject.script, &library, &effort, OnFailure::Stop);
        match library.survey.obstacle {
            Some(obstacle) if found.failures.is_empty() => Err(obstacle),
            _ => Ok(found),
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnFailure {
    Stop,
    /// The oracle that has failed is left out from then on.
    GoOn,
}

pub(super) fn judge(
    base: &Script,
    library: &Library,
    effort: &Effort<'_>,
    on_failure: OnFailure,
) -> Exploration {
    let mut explorer = Explorer {
        base,
        effort,
        on_failure,
        oracles: base.scenario.file.oracles.clone(),
        has_warned_of_names: false,
        is_over: false,
        found: Exploration::default(),
    };
    let asked = effort.settings.depth;
    explorer.try_stories(library, Weight::NoFault, 0);
    if asked >= 1 {
        explorer.try_stories(library, Weight::OneFault, 1);
        explorer.try_races(&races::write(base, library));
    }
    if asked >= 2 {
        explorer.try_stories(library, Weight::Full, asked);
    }

    let coverage = &mut explorer.found.coverage;
    coverage.is_cut = effort.is_spent();
    coverage.fields_tried = library.survey.tried.clone();
    coverage.fields_idle = library.survey.idle.clone();
    coverage.fields_untried = library.survey.untried;
    if !coverage.is_cut {
        coverage.rules = IdleRules::of(base, library);
    }
    explorer.found
}

struct Explorer<'a> {
    base: &'a Script,
    effort: &'a Effort<'a>,
    on_failure: OnFailure,
    oracles: Vec<Oracle>,
    has_warned_of_names: bool,
    is_over: bool,
    found: Exploration,
}

impl Explorer<'_> {
    /// Tries each story of at least `weight` with up to `depth` faults.
    fn try_stories(&mut self, library: &Library, weight: Weight, depth: usize) {
        let due = Vec::from_iter(library.stories.iter().filter(|own| own.weight >= weight));
        let size = self.base.all_modules().count() * self.base.objects.len().div_ceil(OBJECTS);
        let is_limited = depth > 0 && !self.effort.settings.has_time_limit;
        let max_moves = is_limited.then(|| MOVES / (size * due.len()).max(1));
        for (index, batch) in due.chunks(BATCH).enumerate() {
            let faults = count(depth, "fault");
            let stage = format!(
                "story {} of {}, with {faults}",
                index * BATCH + 1,
                due.len()
            );
            self.effort.begin(stage);
            while !self.is_over
                && let Some((story, faults)) = self.try_batch(batch, depth, max_moves)
            {
                let finding = self.shrink(story, faults, |story| self.script(story));
                self.add(story, finding);
            }
        }
    }

    /// The first of `stories` that fails with up to `depth` faults, and those faults.
    fn try_batch<'s>(
        &mut self,
        stories: &[&'s Story],
        depth: usize,
        max_moves: Option<usize>,
    ) -> Option<(&'s Story, Vec<Injection>)> {
        let Effort { settings, progress } = self.effort;
        let try_one = |story: &&Story, threads| {
            // A search asks before each move whether it should stop.
            let moves = AtomicUsize::new(0);
            let is_over_share = || max_moves.is_some_and(|max| moves.fetch_add(1, Relaxed) > max);
            let settings = Settings {
                expired: &|| self.effort.is_spent() || is_over_share(),
                ..self.settings_for(depth, threads)
            };
            search(&self.script(story), &settings, progress)
        };
        let results: Vec<_> = match stories {
            [only] => vec![try_one(only, settings.threads)],
            _ => stories.par_iter().map(|story| try_one(story, 1)).collect(),
        };

        let coverage = &mut self.found.coverage;
        for (kind, count) in results.iter().flat_map(|own| &own.injected) {
            *coverage.injected.entry(*kind).or_default() += count;
        }
        let holding = results
            .iter()
            .filter(|own| own.proved == Some(depth))
            .count();
        let mut results = stories.iter().zip(results);
        let failure = results.find_map(|(story, own)| Some((*story, own.failure?)));
        if failure.is_none() {
            *coverage.stories.entry(depth).or_default() += holding;
            coverage.stopped += max_moves.map_or(0, |_| stories.len() - holding);
        }
        failure
    }

    fn try_races(&mut self, races: &[Race]) {
        if self.is_over || !self.oracles.contains(&Oracle::Guarded) {
            return;
        }
        self.effort.begin(count(races.len(), "race"));
        let is_lost = |Race { story, fault }: &&Race| {
            if self.effort.is_spent() {
                return false;
            }
            self.effort.progress.runs.fetch_add(1, Relaxed);
            let script = story.bare_script(self.base);
            let backend = MemoryBackend::new(&script, self.effort.settings.seed);
            let result = play_on(backend, &script, std::slice::from_ref(fault)).result;
            result.is_err_and(|violation| violation.oracle == Some(Oracle::Guarded))
        };
        match races.par_iter().find_first(is_lost) {
            Some(Race { story, fault }) => {
                let faults = vec![fault.clone()];
                let finding = self.shrink(story, faults, |story| story.bare_script(self.base));
                self.add(story, finding);
            }
            None if self.effort.is_spent() => {}
            None => self.found.coverage.races = races.len(),
        }
    }

    /// Keeps `finding`, and sees to it that it is not found again.
    fn add(&mut self, story: &Story, finding: Finding) {
        let violation = finding.violation(self.effort.settings.seed);
        let oracle = violation.as_ref().and_then(|violation| violation.oracle);
        let is_for_its_name = violation.is_some_and(|own| fails_for_a_name(&own));
        if story.has_long_names && is_for_its_name && !self.has_warned_of_names {
            self.has_warned_of_names = true;
            self.found.warnings.push(finding);
            return;
        }

        self.oracles.retain(|own| Some(*own) != oracle);
        if oracle.is_some_and(Oracle::only_warns) {
            self.found.warnings.push(finding);
        } else {
            self.found.failures.push(finding);
            self.is_over = self.on_failure == OnFailure::Stop || oracle.is_none();
        }
    }

    fn settings_for(&self, depth: usize, threads: usize) -> Settings<'_> {
        Settings {
            depth,
            threads,
            random_runs: 0,
            ..*self.effort.settings
        }
    }

    fn script(&self, story: &Story) -> Script {
        let mut oracles = self.oracles.clone();
        // The races come last, so that a graver failure of the same module is told first.
        oracles.retain(|oracle| *oracle != Oracle::Guarded);
        if !story.has_good_specs {
            oracles.retain(|oracle| *oracle != Oracle::NoFailure);
        }
        if story.has_long_names && self.has_warned_of_names {
            oracles.retain(|oracle| !matches!(oracle, Oracle::NoFailure | Oracle::OwnNames));
        }
        if oracles.is_empty() {
            return story.bare_script(self.base);
        }
        story.script(self.base, &oracles)
    }

    /// Drops each step that the same violation can do without, from the last to the first.
    fn shrink(
        &self,
        story: &Story,
        faults: Vec<Injection>,
        script_of: impl Fn(&Story) -> Script,
    ) -> Finding {
        let Settings { seed, threads, .. } = *self.effort.settings;
        let title = |finding: &Finding| finding.violation(seed).map(|found| found.title);
        let mut story = story.clone();
        let mut best = Finding {
            script: script_of(&story),
            faults,
        };
        let wanted = title(&best);
        for index in (0..story.steps.len()).rev() {
            let mut fewer = story.clone();
            fewer.steps.remove(index);
            let script = script_of(&fewer);
            let settings = self.settings_for(best.faults.len(), threads);
            if let Some(faults) = search(&script, &settings, &Progress::default()).failure {
                let shorter = Finding { script, faults };
                if title(&shorter) == wanted {
                    (best, story) = (shorter, fewer);
                }
            }
        }
        best
    }
}

fn fails_for_a_name(violation: &Violation) -> bool {
    matches!(violation.oracle, Some(Oracle::NoFailure | Oracle::OwnNames))
}
