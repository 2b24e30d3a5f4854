//! Scenarios: their format, the interpreter of their steps, and the search for faults that break them.
//!
//! `trimtab test`, `trimtab test --live` and `trimtab check` share one interpreter, [`Run`], which works
//! on any [`Backend`]. So a step means the same on each cluster, and a failure that the search finds is
//! a list of faults under which the scenario fails in the same way.

mod as_new;
mod backend;
mod expect;
mod expression;
mod fault;
pub mod format;
mod fresh;
mod invariant;
pub mod invent;
mod leaves;
mod memory;
mod monitor;
mod oracles;
mod outcome;
mod outside;
mod reader;
mod run;
mod scenario;
mod scope;
mod script;
pub mod search;
mod step;
#[cfg(test)]
mod tests;
mod violation;

pub use backend::Backend;
pub use expect::Expect;
pub use expression::Expression;
pub use fault::{Fault, Injection, Moment};
pub use memory::play;
pub use outcome::{Entry, Outcome};
pub use run::Run;
pub use scenario::Scenario;
pub use scope::Scope;
pub use script::Script;
pub use step::{Step, StepKind};
pub use violation::Violation;
