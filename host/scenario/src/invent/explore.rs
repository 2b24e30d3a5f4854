//! Runs the made-up stories, from the cheapest to the dearest, and shrinks the first that fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use serde_json::{Value, json};
use trimtab_files::Document;

use super::probe;
use super::stories::{self, Story, Weight};
use crate::fault::Injection;
use crate::format::{FaultKind, Oracle};
use crate::memory::play;
use crate::scenario::Scenario;
use crate::script::Script;
use crate::search::{Progress, Settings, search};
use crate::violation::Violation;

/// A made-up scenario that fails under these faults.
pub struct Finding {
    /// It has as few steps as still fail.
    pub script: Script,
    /// There may be none.
    pub faults: Vec<Injection>,
}

/// What was tried.
#[derive(Default)]
pub struct Coverage {
    /// By a number of faults, how many stories hold in every run with up to that many.
    pub stories: BTreeMap<usize, usize>,
    /// The owners' fields that were edited, each after its kind.
    pub fields_tried: BTreeSet<String>,
    /// Those of them for which no module did anything.
    pub fields_idle: BTreeSet<String>,
    /// How many further fields got no valid edit.
    pub fields_untried: usize,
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
    /// The first failure, after which nothing more was tried.
    pub failure: Option<Finding>,
    /// These are no failures: a condition that rests on stale news, and an owner that fails for its long name.
    pub warnings: Vec<Finding>,
}

/// Makes up stories for `base`, a script with oracles and no steps. It is an error if no sample is reconciled.
pub fn explore(
    base: &Script,
    settings: &Settings<'_>,
    progress: &Progress,
) -> Result<Exploration, String> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(settings.threads)
        .build();
    pool.map_err(|error| error.to_string())?.install(|| {
        let survey = probe::survey(base, settings.expired);
        if survey.owners.is_empty() {
            return Err("no module reconciles any of the objects; give a sample with -f".into());
        }
        let stories = stories::write(base, &survey, settings.seed);
        let mut explorer = Explorer {
            base,
            settings,
            progress,
            oracles: base.scenario.file.oracles.clone(),
            has_warned_of_names: false,
            found: Exploration::default(),
        };
        explorer.found.failure = explorer.run(&stories);

        let coverage = &mut explorer.found.coverage;
        coverage.fields_tried = survey.tried;
        coverage.fields_idle = survey.idle;
        coverage.fields_untried = survey.untried;
        Ok(explorer.found)
    })
}

struct Explorer<'a> {
    base: &'a Script,
    settings: &'a Settings<'a>,
    progress: &'a Progress,
    oracles: Vec<Oracle>,
    has_warned_of_names: bool,
    found: Exploration,
}

impl Explorer<'_> {
    fn run(&mut self, stories: &[Story]) -> Option<Finding> {
        let depths = [
            (Weight::NoFault, 0),
            (Weight::OneFault, 1),
            (Weight::Full, self.settings.depth),
        ];
        for (index, (weight, depth)) in depths.into_iter().enumerate() {
            if self.settings.depth < index {
                break;
            }
            let due = Vec::from_iter(stories.iter().filter(|story| story.weight >= weight));
            while let Some((story, finding)) = self.try_all(&due, depth) {
                match self.violation(&finding).and_then(|found| found.oracle) {
                    Some(Oracle::StaleStatus) => {
                        self.oracles.retain(|oracle| *oracle != Oracle::StaleStatus);
                    }
                    Some(Oracle::NoFailure) if story.has_long_names => {
                        self.has_warned_of_names = true;
                    }
                    _ => return Some(finding),
                }
                self.found.warnings.push(finding);
            }
        }
        None
    }

    /// The first of `stories` that fails with up to `depth` faults.
    fn try_all<'s>(&mut self, stories: &[&'s Story], depth: usize) -> Option<(&'s Story, Finding)> {
        self.progress.depth.store(depth, Relaxed);
        let try_one = |story: &&Story, threads| {
            let script = self.script(story, &story.steps);
            search(&script, &self.settings_for(depth, threads), self.progress)
        };
        let results: Vec<_> = match stories {
            [only] => vec![try_one(only, self.settings.threads)],
            _ => stories.par_iter().map(|story| try_one(story, 1)).collect(),
        };

        let coverage = &mut self.found.coverage;
        coverage.stories.insert(
            depth,
            results
                .iter()
                .filter(|own| own.proved == Some(depth))
                .count(),
        );
        coverage.is_cut |= results
            .iter()
            .any(|own| own.proved != Some(depth) && own.failure.is_none());
        for (kind, count) in results.iter().flat_map(|own| &own.injected) {
            *coverage.injected.entry(*kind).or_default() += count;
        }

        let mut failures = stories
            .iter()
            .zip(results)
            .filter_map(|(story, own)| Some((story, own.failure?)));
        let (story, faults) = failures.next()?;
        Some((story, self.shrink(story, faults)))
    }

    fn settings_for(&self, depth: usize, threads: usize) -> Settings<'_> {
        Settings {
            depth,
            threads,
            random_runs: 0,
            ..*self.settings
        }
    }

    fn script(&self, story: &Story, steps: &[Value]) -> Script {
        let mut oracles = self.oracles.clone();
        if !story.has_good_specs || (story.has_long_names && self.has_warned_of_names) {
            oracles.retain(|oracle| *oracle != Oracle::NoFailure);
        }
        let base = &self.base.scenario;
        let mut value = base.source.clone();
        value["name"] = json!(story.name);
        value["steps"] = json!(steps);
        value["oracles"] = json!(oracles);

        let place = base.lines.place("");
        let path = base.folder.join("made-up.yaml");
        let scenario = Scenario::read(Document { value, place }, base.lines.clone(), &path);
        Script {
            scenario: scenario.expect("its steps are well formed"),
            ..self.base.clone()
        }
    }

    fn violation(&self, finding: &Finding) -> Option<Violation> {
        play(&finding.script, &finding.faults, self.settings.seed)
            .result
            .err()
    }

    /// Drops each step that the same violation can do without, from the last to the first.
    fn shrink(&self, story: &Story, faults: Vec<Injection>) -> Finding {
        let title = |finding: &Finding| self.violation(finding).map(|found| found.title);
        let mut steps = story.steps.clone();
        let mut best = Finding {
            script: self.script(story, &steps),
            faults,
        };
        let wanted = title(&best);
        for index in (0..steps.len()).rev() {
            let mut fewer = steps.clone();
            fewer.remove(index);
            let script = self.script(story, &fewer);
            let settings = self.settings_for(best.faults.len(), self.settings.threads);
            if let Some(faults) = search(&script, &settings, &Progress::default()).failure {
                let shorter = Finding { script, faults };
                if title(&shorter) == wanted {
                    (best, steps) = (shorter, fewer);
                }
            }
        }
        best
    }
}
