//! Gathers the stories for some modules, and builds on those that bring a new reason or a new shape of plan.

use std::collections::BTreeSet;
use std::time::Duration;

use rayon::prelude::*;
use serde_json::json;

use super::probe::Edit;
use super::story::{Story, Weight, delete};
use super::survey::{Survey, survey};
use super::trace::{Sighting, Trace, words_of};
use super::{Effort, Subject, stories, world};
use crate::script::Script;

/// How often it builds on the stories that it has just built.
const GENERATIONS: usize = 3;
/// In one generation: the most stories to build on, and the most to build.
const MAX_PARENTS: usize = 16;
const MAX_CHILDREN: usize = 160;
/// How many requeues in a row the clock passes.
const MAX_REQUEUES: usize = 3;
/// A requeue that is more resyncs away than this is not passed, since each resync is a decision.
const MAX_RESYNCS: u32 = 300;

/// The start of a story, up to a decision that no earlier story had.
pub(super) struct Discovery {
    pub story: Story,
    pub sighting: Sighting,
    has_new_reason: bool,
}

pub(super) struct Library {
    pub survey: Survey,
    pub stories: Vec<Story>,
    pub discoveries: Vec<Discovery>,
    plots: BTreeSet<String>,
    reasons: BTreeSet<u64>,
    shapes: BTreeSet<u64>,
}

impl Library {
    pub fn of(subject: &Subject, effort: &Effort<'_>) -> Result<Self, String> {
        let base = &subject.script;
        effort.begin("trying edits");
        let survey = survey(subject, effort.settings.expired)?;
        let mut library = Self {
            survey,
            stories: Vec::new(),
            discoveries: Vec::new(),
            plots: BTreeSet::new(),
            reasons: BTreeSet::new(),
            shapes: BTreeSet::new(),
        };

        effort.begin("making up stories");
        let healthy = stories::write(base, &library.survey, effort.settings.seed);
        let traces = library.add(base, healthy, effort);
        let failing = world::write(base, &library.survey, &traces);
        library.add(base, failing, effort);

        let mut rng = fastrand::Rng::with_seed(effort.settings.seed);
        let mut built_on = 0;
        for _ in 0..GENERATIONS {
            let children = library.build_on(built_on, &mut rng);
            built_on = library.discoveries.len();
            library.add(base, children, effort);
        }
        Ok(library)
    }

    /// Whether it has a story with this [plot](Story::plot).
    pub fn has(&self, plot: &str) -> bool {
        self.plots.contains(plot)
    }

    /// Adds `stories`, and after each the ones in which the clock goes on. It gives the traces of `stories`.
    fn add(&mut self, base: &Script, stories: Vec<Story>, effort: &Effort<'_>) -> Vec<Trace> {
        let (traces, mut waiting) = self.trace(base, stories, effort);
        for _ in 0..MAX_REQUEUES {
            (_, waiting) = self.trace(base, waiting, effort);
        }
        traces
    }

    /// Adds `stories`. It gives their traces, and for those that end with a requeue a story in which that comes.
    fn trace(
        &mut self,
        base: &Script,
        mut stories: Vec<Story>,
        effort: &Effort<'_>,
    ) -> (Vec<Trace>, Vec<Story>) {
        // A story that is held to more than others stays, even if one of those has its plot.
        let asks_more = |story: &Story| story.weight > Weight::NoFault || story.has_good_specs;
        stories.retain(|story| self.plots.insert(story.plot()) || asks_more(story));
        let trace = |story: &Story| Trace::of(&story.bare_script(base), effort);
        let mut traces: Vec<Trace> = stories.par_iter().map(trace).collect();

        let resyncs = base.all_modules().filter_map(|own| own.manifest.resync);
        let horizon = resyncs.min().map_or(Duration::MAX, |own| own * MAX_RESYNCS);
        let mut waiting = Vec::new();
        for (story, trace) in stories.iter().zip(&mut traces) {
            let known = self.discoveries.len();
            for sighting in std::mem::take(&mut trace.sightings) {
                self.note(story, sighting);
            }
            let has_waited = story
                .steps
                .last()
                .is_some_and(|own| own.get("advance").is_some());
            let is_notable =
                self.discoveries.len() > known || has_waited || !story.world.is_empty();
            if let Some(requeue) = trace.requeue.filter(|own| is_notable && *own <= horizon) {
                let seconds = requeue.as_millis().div_ceil(1000).max(1);
                waiting.push(story.then("time passes", json!({"advance": format!("{seconds}s")})));
            }
        }
        self.stories.extend(stories);
        (traces, waiting)
    }

    fn note(&mut self, story: &Story, sighting: Sighting) {
        let has_new_reason = self.reasons.insert(sighting.reason);
        if self.shapes.insert(sighting.shape) || has_new_reason {
            self.discoveries.push(Discovery {
                story: story.start(sighting.steps_done),
                sighting,
                has_new_reason,
            });
        }
    }

    /// Stories that each add one step to a discovery from `first` on.
    fn build_on(&self, first: usize, rng: &mut fastrand::Rng) -> Vec<Story> {
        let mut parents = Vec::from_iter(&self.discoveries[first..]);
        parents.sort_by_key(|own| (!own.has_new_reason, own.story.steps.len()));
        // The samples alone have met every edit already.
        let mut plots = BTreeSet::from([Story::default().plot()]);
        parents.retain(|own| !own.story.has_long_names && plots.insert(own.story.plot()));
        parents.truncate(MAX_PARENTS);

        let share = MAX_CHILDREN / parents.len().max(1);
        let mut children = Vec::new();
        for parent in parents {
            let all = self.sequels(parent, rng).into_iter();
            let new = all.filter(|story| !self.has(&story.plot()));
            children.extend(new.take(share));
        }
        children
    }

    /// The likeliest come first: edits of a value that the decision has used, the end of its owner, and then edits
    /// with an effect. Every other one of the rest had none on the samples, and may have one here.
    fn sequels(&self, parent: &Discovery, rng: &mut fastrand::Rng) -> Vec<Story> {
        let (story, decision) = (&parent.story, &parent.sighting.decision);
        let owner = decision.input.object.key();
        let mut said = words_of(decision).to_owned();
        for verb in decision.steps().iter().filter_map(|own| own.shown.as_ref()) {
            said.extend(verb.body().map(ToString::to_string));
        }

        let mut busy = self.survey.edits_with_new_effects();
        let mut idle = Vec::from_iter(&self.survey.idle_edits);
        rng.shuffle(&mut busy);
        rng.shuffle(&mut idle);
        let mut fields = BTreeSet::new();
        let mut used = Vec::from_iter(self.survey.edits.iter().chain(&self.survey.idle_edits));
        used.retain(|edit| {
            let is_used = edit
                .old_text
                .as_ref()
                .is_some_and(|text| said.contains(text));
            edit.target == *owner && is_used && fields.insert(&edit.field)
        });
        used.truncate(MAX_CHILDREN / MAX_PARENTS / 2);

        let edited = |edit: &&Edit| {
            story.then(
                &format!("{} of {} is edited", edit.field, edit.target),
                edit.there(),
            )
        };
        let mut sequels = Vec::from_iter(used.iter().map(edited));
        sequels.push(story.then(&format!("{owner} is deleted"), delete(owner)));
        for index in 0..MAX_CHILDREN / 2 {
            sequels.extend(busy.get(index).map(edited));
            sequels.extend(idle.get(index).map(edited));
        }
        sequels
    }
}
