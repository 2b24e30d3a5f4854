//! What a module and the host say to each other, apart from how the module is run.
//!
//! The types at the root are the wire model: what a module declares, asks and plans, before it is
//! checked. Each has one method that checks it and gives the engine's type. A module reaches them in
//! one of three ways:
//!
//! - The typed WIT, whose generated types the sandbox moves into these.
//! - [`json`], the same contract as text, in which the host also edits a status and plans children.
//! - [`metacontroller`], for a hook that knows nothing of Trimtab.

mod action;
mod error;
pub mod json;
mod manifest;
pub mod metacontroller;
mod options;
mod plan;
mod policy;
mod reference;
mod request;
mod status;
#[cfg(test)]
mod testing;
mod wanted;

pub use action::{Action, ActionOptions, Binding, Precondition, Question, child_state};
pub use error::{Invalid, Malformed, returned};
pub use manifest::{Access, Info, Manifest, Verb};
pub use options::Options;
pub use plan::Findings;
pub use reference::{KindRef, ObjectRef, Query};
pub use request::request_options;
