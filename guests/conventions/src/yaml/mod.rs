//! YAML as kubectl means it, which is YAML 1.1 turned into JSON.
//!
//! The parser is a library's. What a plain scalar means is decided here, in one function that the
//! reader and the writer share, so that the writer quotes exactly what the reader would misread.

mod dialect;
mod read;
mod scalar;
mod write;

use std::fmt;

pub use read::{MAX_DEPTH, for_each, for_each_split, parse};
pub use scalar::number;
use serde_json::Value;
pub use write::to_string;

/// One document of a text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Document {
    /// Its content.
    pub value: Value,
    /// The line that it starts on, from 1.
    pub line: usize,
    /// From [`for_each_split`], its list `items`, each as JSON. `value` then lacks that key.
    pub items: Option<Vec<Box<str>>>,
}

/// Text that cannot be read. It never quotes the text, which may hold Secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The line, from 1.
    pub line: usize,
    /// Why.
    pub cause: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause.contains(" at line ") {
            true => f.write_str(&self.cause),
            false => write!(f, "line {}: {}", self.line, self.cause),
        }
    }
}

impl std::error::Error for Error {}
