//! Records decisions, and makes them again from the record.
//!
//! A journal is a folder. `NNNNNNNN.jsonl` files hold one JSON document a line, and `modules/` holds the
//! components by digest. A decision is written before its plan is carried out, and its results after.

mod entry;
mod replay;
mod store;

pub use entry::{Entry, FieldChange, List, Module, Outcome, Probed, Reads, Reference, Results};
pub use replay::{Replay, Verdict};
pub use store::{Error, Journal, module_bytes, read};
