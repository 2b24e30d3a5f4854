//! Records decisions, and makes them again from the record.
//!
//! A journal is a folder. `NNNNNNNN.jsonl` files hold one JSON document a line, and `modules/` holds the
//! components by digest. A decision is written before its plan is carried out, and its results after.
//! `writes/` holds each decision that wrote once more.
//!
//! Later versions read these files, so a field may be added, with a default, and never changed or
//! removed.

mod copies;
mod entry;
mod line;
mod plan;
mod reads;
mod reference;
mod replay;
mod results;
mod store;
mod words;
mod writes;

pub use copies::Copies;
pub use entry::{Entry, Module};
pub use plan::violations_to_json;
pub use reads::{List, Probed, Reads};
pub use reference::Reference;
pub use replay::{Replay, Verdict};
pub use results::{FieldChange, Outcome, Results};
pub use store::{Error, Journal, has_decisions, is_trimmed, module_bytes, read};
pub use writes::{Writes, read_writes, writes_folder};
