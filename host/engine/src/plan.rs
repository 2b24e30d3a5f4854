//! What a module returns.

use std::fmt;
use std::time::Duration;

use jsonptr::PointerBuf;
use serde_json::Value;
use trimtab_model::write::Inheritance;
use trimtab_model::{Guard, Key, Object, Refusal, RefusalKind, Verb};

/// The output of one decision.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The module's reason for the plan, in one line.
    pub reason: String,
    /// They run in order, and stop at the first failure (rule 2).
    pub actions: Vec<Action>,
    /// Decide again after this long, unless something wakes the object sooner.
    pub requeue: Option<Duration>,
    /// The rules that the object breaks.
    pub violations: Vec<PolicyViolation>,
}

impl Plan {
    /// A plan with nothing but its reason.
    pub(crate) fn because(reason: &str) -> Self {
        Self {
            reason: reason.into(),
            ..Self::default()
        }
    }
}

/// A rule of a module that the reconciled object breaks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PolicyViolation {
    /// The rule's name, which is fit for the label of a metric.
    pub rule: String,
    /// What is wrong, in the module's words.
    pub message: String,
    /// One of [`Self::SEVERITIES`].
    pub severity: Option<String>,
    /// Whether it never refuses a request, and never fails `plan`.
    pub warn: bool,
}

impl PolicyViolation {
    /// As policy reports have them, from the least.
    pub const SEVERITIES: [&str; 5] = ["info", "low", "medium", "high", "critical"];
}

impl fmt::Display for PolicyViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.rule, self.message)
    }
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// The object that it is for.
    pub target: Key,
    /// A write, an Event or an assert.
    pub operation: Operation,
    /// The module's own precondition. The engine adds to it.
    pub guard: Guard,
    /// Results of earlier actions to put into the body.
    pub bindings: Vec<Binding>,
    /// Random values to put into the body of a Secret.
    pub random: Vec<Random>,
    /// Whether it is tried even though an adjacent independent action failed.
    pub independent: bool,
    /// Whether it and the adjacent such actions are all tried by dry run before any of them is sent.
    pub preflight: bool,
    /// Whether the module needs no further decision for this write, if it goes as foreseen.
    pub is_final: bool,
    /// Whether it is for a child, a prune or a mutation.
    pub role: Role,
    /// Why the host will not send it, as when its target is someone else's child.
    pub blocked: Option<String>,
    /// The parts of an apply's body that count only when the target is created. A token may be `*`.
    pub leave_alone: Vec<PointerBuf>,
    /// The fields that an apply takes from the earlier managers of a child. The host sets this.
    pub inheritance: Option<Inheritance>,
    /// What people should be told when it is carried out, as of a takeover. The host sets this.
    pub notice: Option<String>,
    /// For a delete, the object that is to take the target's place. The delete is sent only if the
    /// server would take that.
    pub replacement: Option<Value>,
    /// Whether it is the patch that makes or undoes mutations, of which none is kept. The host sets this.
    pub is_temporary: bool,
}

/// What the host makes of an action, beyond sending it.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// Nothing.
    Plain,
    /// It applies a child, which the host marks as such.
    Child {
        /// Whether a child that exists only gets its marks, and not the body.
        create_only: bool,
        /// Whether it is neither pruned nor collected.
        retain: bool,
    },
    /// It is the host's own write to a child, such as its removal.
    Upkeep,
    /// Its body has fields to keep on the reconciled object. The host makes one patch of all such actions.
    Mutation {
        /// Whether the fields stay once no plan names them.
        keep: bool,
    },
    /// The host replaces it with the removal of the children that the plan does not apply.
    Prune {
        /// Further children that stay.
        keep: Vec<Key>,
    },
}

/// What an action does.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Changes the target.
    Write {
        /// The verb, with its body.
        verb: Verb,
        /// Whether through the status subresource.
        status: bool,
    },
    /// Records an Event about the target.
    Event(Event),
    /// Checks the guard on the server.
    Assert,
}

/// A Kubernetes Event.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// `Warning` rather than `Normal`.
    pub warning: bool,
    /// One word in UpperCamelCase, as Kubernetes' own reasons are.
    pub reason: String,
    /// Secret values are masked in it, and it is cut to the server's limit.
    pub message: String,
}

impl Event {
    /// The API's name for its type.
    pub fn type_name(&self) -> &'static str {
        if self.warning { "Warning" } else { "Normal" }
    }
}

/// Puts the result of an earlier action into a body.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// The earlier action's index in the plan.
    pub action: usize,
    /// Which field to take from that action's target, once it is written.
    pub source: Source,
    /// Where in the body, as a JSON pointer.
    pub pointer: String,
}

/// Asks for random text in a Secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Random {
    /// Where in the body, as a JSON pointer.
    pub pointer: String,
    /// How many characters, before base64.
    pub length: u32,
    /// The characters to choose from.
    pub alphabet: String,
}

/// A field that the server sets on a write, and that a binding can carry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// `metadata.generation`.
    Generation,
    /// `metadata.uid`.
    Uid,
}

impl Source {
    /// Its name in `metadata`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Generation => "generation",
            Self::Uid => "uid",
        }
    }
}

impl Action {
    /// An action with no guard or binding.
    pub fn new(target: Key, operation: Operation) -> Self {
        Self {
            target,
            operation,
            guard: Guard::default(),
            bindings: Vec::new(),
            random: Vec::new(),
            independent: false,
            preflight: false,
            is_final: false,
            role: Role::Plain,
            blocked: None,
            leave_alone: Vec::new(),
            inheritance: None,
            notice: None,
            replacement: None,
            is_temporary: false,
        }
    }

    /// A merge patch that fails if `object` has changed.
    pub fn guarded_patch(object: &Object, patch: Value) -> Self {
        let operation = Operation::Write {
            verb: Verb::MergePatch(patch),
            status: false,
        };
        Self {
            guard: Guard::unchanged(object),
            ..Self::new(object.key().clone(), operation)
        }
    }

    /// The refusal of an action that is blocked.
    pub(crate) fn refusal(&self) -> Option<Refusal> {
        let cause = self.blocked.as_ref()?;
        Some(RefusalKind::Conflict.because(cause))
    }

    /// None for an Event or an assert.
    pub(crate) fn verb_of_write(&self) -> Option<&Verb> {
        match &self.operation {
            Operation::Write { verb, .. } => Some(verb),
            Operation::Event(_) | Operation::Assert => None,
        }
    }

    /// The body of a create, an apply or a patch.
    pub(crate) fn body(&self) -> Option<&Value> {
        self.verb_of_write()?.body()
    }

    pub(crate) fn body_mut(&mut self) -> Option<&mut Value> {
        match &mut self.operation {
            Operation::Write { verb, .. } => verb.body_mut(),
            Operation::Event(_) | Operation::Assert => None,
        }
    }

    /// Its verb in reports.
    pub fn verb(&self) -> &'static str {
        match &self.operation {
            Operation::Write { verb, .. } => verb.name(),
            Operation::Event(_) => "event",
            Operation::Assert => "assert",
        }
    }

    /// Whether it writes to the status subresource.
    pub fn is_status(&self) -> bool {
        matches!(self.operation, Operation::Write { status: true, .. })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_status() {
            write!(f, "{} status of {}", self.verb(), self.target)
        } else {
            write!(f, "{} {}", self.verb(), self.target)
        }
    }
}

/// An action that failed, as the module's next decision is told.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Failure {
    /// Its index among the steps, which include those that the host added for children.
    pub action: usize,
    /// The object that it was for.
    pub target: Key,
    /// Whether the guard, another manager, the write itself or the server was at fault.
    pub cause: FailureCause,
    /// The server's words, without Secret values.
    pub message: String,
    /// The generation of the reconciled object that the plan was made for.
    pub generation: Option<i64>,
}

/// Why an action failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureCause {
    /// A guard no longer held.
    Stale,
    /// Another manager owns a field.
    Conflict,
    /// The server refused it.
    Refused,
    /// The server gave no answer.
    Unavailable,
}
