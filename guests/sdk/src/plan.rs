//! What `reconcile` returns.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Action;

/// Actions, and the reason for them. They run in order and stop at the first failure, so a status
/// write that comes last never claims work that did not happen.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// One line that says why, also when there is nothing to do.
    pub reason: String,
    /// What to do.
    pub actions: Vec<Action>,
    /// Decide again after this long, even if nothing changes.
    pub requeue: Option<Duration>,
    /// The rules that the object breaks now. The host reports them until a plan no longer has them.
    pub violations: Vec<Violation>,
}

/// A rule that the reconciled object breaks. It needs [`crate::Manifest::reports_violations`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The rule's name: up to 63 letters, digits, `-`, `_` and `.`.
    pub rule: String,
    /// What is wrong, for people.
    pub message: String,
    /// How much it matters, for reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// Whether it never refuses a request, and never fails `plan`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub warn: bool,
}

/// How much a violation matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(
    missing_docs,
    reason = "with comments the schema is a `oneOf`, whose errors do not list the values"
)]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl Violation {
    /// A violation of the rule called `rule`.
    pub fn new(rule: &str, message: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            message: message.into(),
            severity: None,
            warn: false,
        }
    }

    /// Gives it a severity.
    pub fn severity(self, severity: Severity) -> Self {
        Self {
            severity: Some(severity),
            ..self
        }
    }

    /// Makes it only a warning.
    pub fn warning(self) -> Self {
        Self { warn: true, ..self }
    }
}

/// An action's place in its plan, for a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActionId(pub(crate) u32);

impl Plan {
    /// A plan with no actions yet.
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            ..Self::default()
        }
    }

    /// Adds an action, and gives its place.
    pub fn push(&mut self, action: Action) -> ActionId {
        self.actions.push(action);
        ActionId(self.actions.len() as u32 - 1)
    }

    /// Adds an action.
    pub fn with(mut self, action: Action) -> Self {
        self.push(action);
        self
    }

    /// Adds several actions, or an optional one.
    pub fn with_all(mut self, actions: impl IntoIterator<Item = Action>) -> Self {
        self.actions.extend(actions);
        self
    }

    /// Reports that the object breaks a rule. That changes nothing, and stops no action.
    pub fn violates(self, rule: &str, message: impl Into<String>) -> Self {
        self.with_violation(Violation::new(rule, message))
    }

    /// As [`Self::violates`], for a violation with a severity, or one that only warns.
    pub fn with_violation(mut self, violation: Violation) -> Self {
        self.violations.push(violation);
        self
    }

    /// Asks for another decision after `delay`. Changes to what the module read need no such request.
    pub fn requeue_after(self, delay: Duration) -> Self {
        Self {
            requeue: Some(delay),
            ..self
        }
    }
}

impl Extend<Action> for Plan {
    fn extend<T: IntoIterator<Item = Action>>(&mut self, actions: T) {
        self.actions.extend(actions);
    }
}
