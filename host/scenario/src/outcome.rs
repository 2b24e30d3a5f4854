//! What a run leaves to be shown.

use trimtab_engine::Snapshot;
use trimtab_memory::Change;

use crate::script::Script;
use crate::violation::Violation;

/// How one run of a scenario went.
pub struct Outcome<'a> {
    /// What was run.
    pub script: &'a Script,
    /// The first violation, at which the run stopped.
    pub result: Result<(), Violation>,
    /// All that happened, in order.
    pub story: Vec<Entry>,
    /// The cluster's objects when the run stopped.
    pub objects: Snapshot,
}

/// One thing that happened in a run.
#[derive(Clone)]
pub enum Entry {
    /// A step of the scenario was taken, as the text says.
    Step(String),
    /// A fault struck, as the text says.
    Fault(String),
    /// An object changed.
    Change(Change),
}
