//! The reconcile state machine.
//!
//! It does no I/O and reads no clock. A driver hands it events and replies through `handle_*`, takes
//! work from it through `poll_*`, and passes the time as an argument. The rules that it keeps are
//! numbered in `docs/architecture.md`, and comments here refer to those numbers.
//!
//! Imports run one way: `engine` uses `execution`, which uses `decision`. What they share, such as
//! plans, manifests and snapshots, is in modules that use none of the three.

mod admission;
mod budget;
mod cache;
mod canary;
mod decision;
mod engine;
mod exception;
mod execution;
mod first_decisions;
mod former;
mod label_index;
mod manifest;
mod marks;
mod mode;
mod pause;
mod plan;
mod policy;
mod probe;
mod query;
mod report;
mod secrets;
mod settings;
mod snapshot;
mod team;
mod templates;
mod watch;
mod witness;
mod work_id;

pub use admission::{Admission, Enforcement, Purpose, Review};
pub use budget::{DeleteBudget, Spending};
pub use cache::WatchEvent;
pub use canary::Canary;
pub use decision::{
    Confirmation, Coverage, Decision, Fault, Forecast, Gaps, Input, Job, Level, Limits, LogLine,
    Logic, Module, Planned, Reads, Recall, Step, View, Wake, WriteKind, of_replacement,
};
pub use engine::{
    Budgets, Doubts, Engine, FailingObject, FirstDecisions, Incoming, ModuleStats, Reviewer, Share,
    Verdict, Violator,
};
pub use exception::Exception;
pub use first_decisions::{FIRST_DELETES, SpecVersion};
pub use former::{Place, succeed};
pub use manifest::{
    Access, Children, ExpectedField, History, Leaving, Manifest, Permission, Scope, Standing,
};
pub use mode::Mode;
pub use pause::{PAUSED, is_paused};
pub use plan::{
    Action, Binding, Event, Failure, FailureCause, Operation, Plan, PolicyViolation, Random, Role,
    Source,
};
pub use policy::{Policy, PolicyMatch, PolicyRule};
pub use probe::{Address, Allowed, Check, Observation, Observations, Probe};
pub use query::Query;
pub use report::{Outcome, Report};
pub use secrets::Secrets;
pub use settings::Settings;
pub use snapshot::Snapshot;
pub use team::{module_name, split_module_name};
pub use templates::WORKLOADS;
pub use watch::{Watch, derive as watches_for};
pub use work_id::WorkId;
