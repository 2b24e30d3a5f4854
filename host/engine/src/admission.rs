//! What a module does at admission, and what it is told there.

use std::fmt;

use serde_json::Value;
use trimtab_model::Object;

/// A module's `spec.admission`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admission {
    /// What a new violation does to its request. None leaves it to the reports.
    pub violations: Option<Enforcement>,
    /// Whether its changes to an object are made before that is stored.
    pub mutates: bool,
    /// Whether a request that cannot be reviewed is refused.
    pub fails_closed: bool,
}

impl fmt::Display for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.violations {
            Some(Enforcement::Deny) => f.write_str("violations: deny, ")?,
            Some(Enforcement::Warn) => f.write_str("violations: warn, ")?,
            None => {}
        }
        if self.mutates {
            f.write_str("mutate: true, ")?;
        }
        let policy = if self.fails_closed { "Fail" } else { "Ignore" };
        write!(f, "failurePolicy: {policy}")
    }
}

/// What a new violation does to its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    /// The request is refused.
    Deny,
    /// The request goes through, and its sender is warned.
    Warn,
}

/// Which part of a module's plan will be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// All of it.
    #[default]
    Reconcile,
    /// Only its violations.
    Judge,
    /// Only its changes to the object itself.
    Mutate,
}

/// The request that brings an object.
#[derive(Clone, Debug)]
pub struct Review {
    /// The AdmissionRequest, without its objects.
    pub request: Value,
    /// The stored object. None for a create.
    pub old: Option<Object>,
    /// The name and the uid that the object has only here, if the server has yet to give it its own.
    pub(crate) stand_ins: Vec<String>,
}
