//! The reconcile state machine.
//!
//! It does no I/O and reads no clock. A driver hands it events and replies through `handle_*`, takes
//! work from it through `poll_*`, and passes the time as an argument. The rules that it keeps are
//! numbered in `docs/architecture.md`, and comments here refer to those numbers.

mod cache;
mod decision;
mod engine;
mod execution;
mod manifest;
mod module;
mod plan;
mod probe;
mod report;
mod secrets;
mod snapshot;
mod watch;

pub use cache::WatchEvent;
pub use decision::{Decision, Forecast, Job, Planned, Reads, Step, View};
pub use engine::{Census, Engine, Settings, Share, Trouble, WorkId};
pub use manifest::{Access, Children, Leaving, Manifest, Permission, Scope};
pub use module::{Fault, Input, Level, Limits, LogLine, Logic, Module, Standing, Wake};
pub use plan::{
    Action, Binding, Event, Failure, FailureCause, Operation, Plan, Random, Role, Source,
};
pub use probe::{Address, Allowed, Check, Observation, Observations, Probe};
pub use report::{Outcome, Report};
pub use secrets::Secrets;
pub use snapshot::{Query, Snapshot};
pub use watch::{Watch, derive as watches_for};
