//! Why a decision could not be made.

use std::fmt;

use crate::Violation;

/// The result of `describe` and `reconcile`.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A decision that could not be made. `?` turns any error into one that a retry will not help.
///
/// A fault in the object itself is better told in a condition, where its author will look.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) message: String,
    pub(crate) retry: bool,
    pub(crate) violations: Vec<Violation>,
}

impl Error {
    /// An error that lasts until something that the module read changes.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            retry: false,
            violations: Vec::new(),
        }
    }

    /// An error that time may cure. The host tries again with backoff.
    pub fn retry(message: impl Into<String>) -> Self {
        Self {
            retry: true,
            ..Self::new(message)
        }
    }

    /// Reports the violations that were found all the same, so that the error hides none.
    pub fn with_violations(self, violations: Vec<Violation>) -> Self {
        Self { violations, ..self }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
