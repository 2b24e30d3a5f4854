//! Reads manifests as kubectl reads them, and writes YAML that kubectl reads back unchanged.

mod document;
mod folder;
mod lines;
mod objects;
mod places;
mod split;
mod state;
#[cfg(test)]
mod tests;
mod text;

use std::fmt;
use std::sync::Arc;

pub use document::{Document, parse, read};
pub use folder::{files_in, manifests_that_mention};
pub use lines::{Lines, read_with_lines};
pub use objects::{CLUSTER_FIELD, read_objects};
pub use places::Places;
pub use state::{Input, InvalidObject, State};
pub use trimtab_conventions::yaml;

/// Where something stands in the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's name as the user gave it.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: Option<usize>,
    /// Its place among a List's items, from 0.
    pub item: Option<usize>,
}

impl Place {
    /// A whole file, or other input that has no lines.
    pub fn file(name: &str) -> Self {
        Self {
            file: name.into(),
            line: None,
            item: None,
        }
    }

    fn line(&self, line: usize) -> Self {
        Self {
            line: Some(line),
            ..self.clone()
        }
    }

    fn item(&self, index: usize) -> Self {
        Self {
            item: Some(index),
            ..self.clone()
        }
    }

    /// An error at this place.
    pub fn error(&self, cause: impl fmt::Display) -> Error {
        Error {
            place: self.clone(),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))?;
        self.item
            .map_or(Ok(()), |item| write!(f, " (items[{item}])"))
    }
}

/// Input that cannot be used. It never quotes the file, which may hold Secrets.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    /// Where.
    pub place: Place,
    /// Why.
    pub cause: String,
}
