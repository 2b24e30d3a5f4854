//! Records decisions, and makes them again from the record.
//!
//! A [`Record`] is the one masked form of a decision, which every output reads. An [`Entry`] is a record as it is stored.
//!
//! A journal is a folder. `NNNNNNNN.jsonl` files hold one JSON document a line, and `modules/` holds the
//! components by digest. A decision is written before its plan is carried out, and its results after.
//! `writes/` holds each decision that wrote once more.
//!
//! Later versions read these files, so a field may be added, with a default, and never changed or
//! removed.

mod change;
mod copies;
mod entry;
mod held;
mod line;
mod plan;
mod reads;
mod record;
mod reference;
mod replay;
mod results;
mod store;
#[cfg(test)]
mod tests;
mod words;
mod writes;

pub use change::{Difference, FieldChange};
pub use copies::Copies;
pub use entry::{Entry, Module};
pub use held::Held;
pub use plan::{Action, Plan, Violation, event_body};
pub use reads::{List, Probed, Reads};
pub use record::{Record, StepEnd, StepRecord};
pub use reference::Reference;
pub use replay::{Replay, Verdict};
pub use results::{Outcome, Results};
pub use store::{Error, Journal, has_decisions, is_trimmed, module_bytes, read};
pub use writes::{Writes, read_writes, writes_folder};
