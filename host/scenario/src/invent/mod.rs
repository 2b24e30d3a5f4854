//! Makes up scenarios from CRDs and sample objects, and holds the modules to the oracles in each.
//!
//! `fields` and `values` propose edits, `probe` finds those that the modules react to, `namesakes` makes up
//! users' objects with the names of children, `stories` strings all that together, and `explore` runs the stories, the shortest with faults.

mod explore;
mod fields;
mod hints;
mod namesakes;
mod probe;
mod stories;
mod values;

pub use explore::{Coverage, Exploration, Finding, explore};
