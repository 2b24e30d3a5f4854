//! Kubernetes objects, their schemas, and what a write does to them.
//!
//! The engine foresees a write by its [`write::Effect`], and the memory cluster carries one out by the
//! same. Nothing here does I/O or reads a clock.

pub mod diff;
mod key;
mod memo;
pub mod names;
mod object;
mod packed;
mod parts;
mod pattern;
mod request;
pub mod schema;
pub mod text;
mod validation;
pub mod write;

pub use key::{Key, Kind, KindNames};
pub use memo::{Memo, hash_of};
pub use object::{Object, ObjectError, Reader};
pub use packed::{Packed, Packer};
pub use parts::Parts;
pub use pattern::{Pattern, matches_wildcard};
pub use request::{Guard, Propagation, Refusal, RefusalKind, Reply, Request, Verb};
pub use trimtab_conventions::quantity;
pub use trimtab_conventions::selector::{Selector, SelectorError};
pub use validation::FieldError;
