//! Makes up scenarios from CRDs and sample objects, and holds the modules to the oracles in each.
//!
//! `fields`, `values` and `hints` propose edits, and `survey` has `probe` find those that the modules react to. `stories`, `world`
//! and `races` string them together, and `library` builds on what a `trace` of each has shown. `explore` runs the
//! stories with the oracles, and `compare` runs them on two versions.

mod compare;
mod explore;
mod fields;
mod hints;
mod library;
mod namesakes;
mod probe;
mod races;
mod rules;
mod stories;
mod story;
mod strings;
mod survey;
mod trace;
mod values;
mod world;

pub use compare::{Comparison, Difference, compare};
pub use explore::{Coverage, Exploration, Finding, explore};
pub use rules::IdleRules;

use crate::script::Script;
use crate::search::{Progress, Settings};

/// What the stories are made for.
pub struct Subject {
    /// The modules and the samples, with oracles and no steps.
    pub script: Script,
    /// By a module's name, the strings of its component in their order there.
    pub strings: Vec<(String, Vec<String>)>,
}

/// How far to look, and how far that has come.
struct Effort<'a> {
    settings: &'a Settings<'a>,
    progress: &'a Progress,
}

impl Effort<'_> {
    /// Does `work` on as many threads as the settings allow.
    fn spend<T: Send>(&self, work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.settings.threads);
        pool.build()
            .map_err(|error| error.to_string())?
            .install(work)
    }

    fn begin(&self, stage: impl Into<String>) {
        self.progress.begin(stage.into());
    }

    fn is_spent(&self) -> bool {
        (self.settings.expired)()
    }
}
