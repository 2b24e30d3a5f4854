//! Runs the made-up stories on two versions of some modules, and with a swap from one to the other in the middle.

mod causes;
mod picture;
mod splits;

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde_json::json;
use trimtab_model::text;

use self::causes::Cause;
use self::picture::Picture;
use self::splits::{Runs, Split};
use super::explore::{Coverage, Finding, OnFailure, judge};
use super::library::Library;
use super::story::Story;
use super::{Effort, Subject};
use crate::script::Script;
use crate::search::{Progress, Settings, search};
use crate::violation::Violation;

/// The hex digits of an id. A letter goes before them, so that YAML takes none for a number.
const ID_LENGTH: usize = 8;
/// For one object. The id covers the others too.
const MAX_FIELDS_SHOWN: usize = 16;

/// One cause for which the two versions end differently.
pub struct Difference {
    /// It follows from what differs, so it stays the same while that does.
    pub id: String,
    /// The shortest story that shows it, with the new version or with the swap.
    pub finding: Finding,
    /// What differs, without Secret values.
    pub violation: Violation,
}

/// The result of [`compare`].
pub struct Comparison {
    /// Those with the shortest stories come first.
    pub differences: Vec<Difference>,
    /// The failures of oracles that the old version has too.
    pub old_failures: Vec<Finding>,
    /// What `check` only warns of in the new version.
    pub warnings: Vec<Finding>,
    /// How many stories ran on both versions, and again with a swap.
    pub stories: usize,
    /// What the oracles were tried on, with the new version.
    pub coverage: Coverage,
}

/// The two scripts must differ only in their modules. It is an error if neither reconciles a sample.
pub fn compare(
    old: &Subject,
    new: &Subject,
    settings: &Settings<'_>,
    progress: &Progress,
) -> Result<Comparison, String> {
    let effort = Effort { settings, progress };
    effort.spend(|| {
        let (old_library, new_library) =
            match (Library::of(old, &effort), Library::of(new, &effort)) {
                (Err(cause), Err(_)) => return Err(cause),
                (old, new) => (old.ok(), new.ok()),
            };
        let libraries = Vec::from_iter(old_library.iter().chain(&new_library));
        let mut obstacles = libraries.iter().map(|library| &library.survey.obstacle);
        if let Some(Some(obstacle)) = obstacles.next()
            && obstacles.all(Option::is_some)
        {
            return Err(obstacle.clone());
        }

        let sides = Sides {
            old: &old.script,
            new: &new.script,
            effort: &effort,
        };
        let mut comparison = sides.compare(&shared_stories(&libraries));
        if let Some(library) = &new_library {
            sides.add_failures(library, &mut comparison);
        }
        comparison.coverage.is_cut = effort.is_spent();
        Ok(comparison)
    })
}

/// The stories of either version, each once. One about the name of a child needs both to want that child.
fn shared_stories<'a>(libraries: &[&'a Library]) -> Vec<&'a Story> {
    let mut plots = BTreeSet::new();
    let mut stories = Vec::from_iter(libraries.iter().flat_map(|library| &library.stories));
    stories.retain(|story| {
        let plot = story.plot();
        let is_shared = libraries.iter().all(|library| library.has(&plot));
        (is_shared || !story.has_namesake) && plots.insert(plot)
    });
    stories
}

struct Sides<'a> {
    old: &'a Script,
    new: &'a Script,
    effort: &'a Effort<'a>,
}

impl Sides<'_> {
    fn compare(&self, stories: &[&Story]) -> Comparison {
        self.effort
            .begin(format!("comparing {} stories", stories.len()));
        let results: Vec<_> = stories
            .par_iter()
            .filter_map(|story| self.splits(story))
            .collect();
        let compared = results.len();
        let mut splits = Vec::from_iter(results.into_iter().flatten());
        splits.sort_by_key(|own| (own.swap.is_some(), own.steps + own.story.world.len()));

        let samples =
            [self.old, self.new].map(|side| self.pictures(&Story::default().bare_script(side)));
        let causes = causes::group(splits, &samples.concat());
        Comparison {
            differences: causes.iter().map(|cause| self.difference(cause)).collect(),
            old_failures: Vec::new(),
            warnings: Vec::new(),
            stories: compared,
            coverage: Coverage::default(),
        }
    }

    fn pictures(&self, script: &Script) -> Vec<Picture> {
        Picture::all_of(script, self.effort)
    }

    /// None if the time was up.
    fn splits<'s>(&self, story: &'s Story) -> Option<Vec<Split<'s>>> {
        let swap = story.steps.len() / 2;
        let mut runs = Runs {
            old: self.pictures(&story.bare_script(self.old)),
            new: self.pictures(&story.bare_script(self.new)),
            swapped: self.pictures(&self.with_swap(story, swap)),
            swap,
        };
        // The picture after the swap takes the place of the one before it.
        if runs.swapped.len() > swap {
            runs.swapped.remove(swap);
        }
        (!self.effort.is_spent()).then(|| runs.splits(story))
    }

    /// `story` on the old modules, which the new ones replace after `steps`.
    fn with_swap(&self, story: &Story, steps: usize) -> Script {
        let mut story = story.clone();
        story
            .steps
            .insert(steps, json!({"swap": {"to": "the new version"}}));
        let mut script = story.bare_script(self.old);
        script.module_sets.insert(steps + 1, self.new.modules(0));
        script
    }

    fn difference(&self, cause: &Cause<'_>) -> Difference {
        let shortest = &cause[0];
        let story = shortest.story.start(shortest.steps);
        let script = match shortest.swap {
            Some(steps) => self.with_swap(&story, steps),
            None => story.bare_script(self.new),
        };
        let faults = Vec::new();
        Difference {
            id: id_of(&causes::describe(cause, usize::MAX)),
            finding: Finding { script, faults },
            violation: causes::describe(cause, MAX_FIELDS_SHOWN),
        }
    }

    /// A failure of an oracle is a difference too, unless the old version fails in the same story in the same way.
    fn add_failures(&self, library: &Library, comparison: &mut Comparison) {
        let found = judge(self.new, library, self.effort, OnFailure::GoOn);
        comparison.coverage = found.coverage;
        comparison.warnings = found.warnings;
        let seed = self.effort.settings.seed;
        for finding in found.failures {
            let Some(violation) = finding.violation(seed) else {
                continue;
            };
            let script = Script {
                module_sets: self.old.module_sets.clone(),
                ..finding.script.clone()
            };
            let settings = Settings {
                depth: finding.faults.len(),
                random_runs: 0,
                ..*self.effort.settings
            };
            let faults = search(&script, &settings, self.effort.progress).failure;
            let before = faults.and_then(|faults| Finding { script, faults }.violation(seed));
            if before.is_some_and(|before| before.title == violation.title) {
                comparison.old_failures.push(finding);
            } else {
                let id = id_of(&violation);
                comparison.differences.push(Difference {
                    id,
                    finding,
                    violation,
                });
            }
        }
    }
}

fn id_of(violation: &Violation) -> String {
    let digest = text::digest(json!([violation.title, violation.details]).to_string());
    format!("d{}", &digest[digest.len() - ID_LENGTH..])
}
