//! What a module returned, as it is recorded. A replay compares plans in this form.
//!
//! An empty field is left out, so that a field that is added later leaves old records equal.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_engine::{Event, Operation};
use trimtab_model::Verb;

use crate::record::{Record, StepRecord};
use crate::reference::Reference;

/// The plan of a decision, or its error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Plan {
    /// The module or the host failed.
    Failed {
        /// The cause.
        error: String,
        /// The rules that the object was found to break all the same.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        violations: Vec<Violation>,
    },
    /// The plan is valid.
    #[serde(rename_all = "camelCase")]
    Made {
        /// The module's actions, with those that the host added.
        actions: Vec<Action>,
        /// The module's reason, in one line.
        reason: String,
        /// When the module wanted to decide again.
        requeue_ms: Option<u64>,
        /// The rules that the object breaks.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        violations: Vec<Violation>,
    },
}

/// A rule that an object breaks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    /// What is wrong, in the module's words.
    pub message: String,
    /// The rule's name.
    pub rule: String,
    /// From `info` to `critical`, if the rule has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<String>,
    /// Whether it only warns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warn: bool,
}

/// An action as the host has checked it, before any binding is filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    #[serde(default, skip_serializing_if = "Not::not")]
    absent: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bindings: Vec<Value>,
    /// The body of a write, or an Event's type, reason and message.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub body: Value,
    #[serde(default, skip_serializing_if = "Not::not")]
    force: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    independent: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    preflight: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    propagation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_version: Option<String>,
    /// Whether it writes to the status subresource.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub status: bool,
    /// The object that it is for.
    pub target: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    /// Such as `apply`, `event` or `assert`.
    pub verb: String,
}

impl Plan {
    pub(crate) fn new(record: &Record<'_>) -> Self {
        let violations = Violation::all_of(record);
        match record.reason() {
            Err(error) => Self::Failed { error, violations },
            Ok(reason) => Self::Made {
                actions: record.steps().map(Action::new).collect(),
                reason,
                requeue_ms: record.requeue().map(|wait| wait.as_millis() as u64),
                violations,
            },
        }
    }

    /// Why the decision gave no plan, if it gave none.
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Failed { error, .. } => Some(error),
            Self::Made { .. } => None,
        }
    }

    /// A failed decision has none.
    pub fn actions(&self) -> &[Action] {
        match self {
            Self::Failed { .. } => &[],
            Self::Made { actions, .. } => actions,
        }
    }

    /// The rules that the object breaks.
    pub fn violations(&self) -> &[Violation] {
        let (Self::Failed { violations, .. } | Self::Made { violations, .. }) = self;
        violations
    }
}

impl Violation {
    /// The violations that a decision has found.
    pub fn all_of(record: &Record<'_>) -> Vec<Self> {
        let mut violations = Vec::new();
        for own in record.violations() {
            violations.push(Self {
                message: own.message,
                rule: own.rule,
                severity: own.severity,
                warn: own.warn,
            });
        }
        violations
    }
}

impl Action {
    fn new(step: StepRecord<'_>) -> Self {
        let action = &step.step.action;
        let verb = match &action.operation {
            Operation::Write { verb, .. } => Some(verb),
            Operation::Event(_) | Operation::Assert => None,
        };
        let body = match (step.event(), verb.and_then(Verb::body)) {
            (Some(event), _) => event_body(&event),
            (_, Some(body)) if !is_empty(body) => step.record.body(&action.target, body),
            _ => Value::Null,
        };
        Self {
            absent: action.guard.absent,
            bindings: bindings(step),
            body,
            force: matches!(verb, Some(Verb::Apply { force: true, .. })),
            independent: action.independent,
            preflight: action.preflight,
            propagation: match verb {
                Some(Verb::Delete(propagation)) => Some(propagation.policy().into()),
                _ => None,
            },
            resource_version: action.guard.resource_version.clone(),
            status: action.is_status(),
            target: Reference::from(&action.target),
            uid: action.guard.uid.clone(),
            verb: action.verb().into(),
        }
    }

    /// Whether it is neither an Event nor an assert.
    pub fn is_write(&self) -> bool {
        self.verb != "event" && self.verb != "assert"
    }
}

/// An Event as the `body` of an action, in journals and in `plan`'s JSON.
pub fn event_body(event: &Event) -> Value {
    json!({"type": event.type_name(), "reason": event.reason, "message": event.message})
}

fn bindings(step: StepRecord<'_>) -> Vec<Value> {
    let mut bindings = Vec::new();
    for binding in step.bindings() {
        bindings.push(json!({
            "pointer": binding.pointer,
            "value": binding.source.name(),
            "index": binding.action,
        }));
    }
    for random in step.random() {
        bindings.push(json!({
            "pointer": random.pointer,
            "value": "random",
            "length": random.length,
            "alphabet": random.alphabet,
        }));
    }
    bindings
}

fn is_empty(body: &Value) -> bool {
    match body {
        Value::Array(operations) => operations.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}
