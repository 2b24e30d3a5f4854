//! Scenarios: their format, their run on the memory cluster, and the search for faults that break them.
//!
//! `trimtab test` and `trimtab check` share one machine, [`Run`]. So a failure that the search finds is
//! a list of faults, and a scenario with that list fails the same way.

mod expect;
mod expression;
mod fault;
pub mod format;
mod invariant;
mod monitor;
mod outside;
mod reader;
mod run;
mod scenario;
mod script;
pub mod search;
mod step;
mod violation;

pub use expect::Expect;
pub use fault::{Fault, Injection, Moment};
pub use monitor::Monitor;
pub use outside::UserObjects;
pub use run::{Entry, Run, play};
pub use scenario::Scenario;
pub use script::Script;
pub use step::{Step, StepKind};
pub use violation::Violation;
