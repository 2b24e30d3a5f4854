//! What `reconcile` returns.

use std::time::Duration;

use serde::Serialize;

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
}

impl Violation {
    /// A violation of the rule called `rule`.
    pub fn new(rule: &str, message: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            message: message.into(),
        }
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
    pub fn violates(mut self, rule: &str, message: impl Into<String>) -> Self {
        self.violations.push(Violation::new(rule, message));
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
