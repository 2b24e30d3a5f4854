//! YAML as kubectl means it, which is YAML 1.1 turned into JSON.
//!
//! The parser is a library's. What a plain scalar means is decided here, in one function that the
//! reader and the writer share, so that the writer quotes exactly what the reader would misread.

mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use read::{parse, too_deep};
pub(crate) use scalar::number;
pub use write::to_string;
