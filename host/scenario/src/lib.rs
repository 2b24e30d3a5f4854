//! Scenarios: their format, their run on the memory cluster, and the search for faults that break them.
//!
//! `trimtab test` and `trimtab check` share one machine, [`Run`]. So a failure that the search finds is
//! a list of faults, and a scenario with that list fails the same way.

mod expect;
mod expression;
mod fault;
pub mod format;
mod invariant;
mod run;
mod scenario;
pub mod search;

pub use expect::Expect;
pub use fault::{Fault, Injection, Intents, Moment};
pub use invariant::Monitor;
pub use run::{Entry, Run, play};
pub use scenario::{Act, Scenario, Script, Step};
use trimtab_files::Place;

/// An expectation or an invariant that does not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// What does not hold, in one line.
    pub title: String,
    /// Where the scenario asks for it. A built-in invariant has no place.
    pub place: Option<Place>,
    /// What was found. In a diff, lines start with `- ` for what was expected and `+ ` for what was there.
    pub details: Vec<String>,
}

impl Violation {
    /// A violation of something that every scenario asks for.
    pub fn new(title: impl Into<String>, details: impl IntoIterator<Item = String>) -> Self {
        Self {
            title: title.into(),
            place: None,
            details: details.into_iter().collect(),
        }
    }

    /// The same, of something that is written at `place`.
    pub fn at(self, place: &Place) -> Self {
        Self {
            place: Some(place.clone()),
            ..self
        }
    }
}
