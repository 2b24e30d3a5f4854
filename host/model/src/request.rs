//! A request to a cluster, and its reply. Both clusters speak this.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Key, Object};

/// What a request does.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Verb {
    /// Reads from the server.
    Get,
    /// Creates.
    Create(Value),
    /// Applies, server-side.
    Apply {
        /// The fields to own.
        body: Value,
        /// Whether to take fields from other managers.
        force: bool,
    },
    /// Sends a JSON merge patch.
    MergePatch(Value),
    /// Sends a JSON patch.
    JsonPatch(Value),
    /// Deletes.
    Delete(Propagation),
}

impl Verb {
    /// The verb's name in reports.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Create(_) => "create",
            Self::Apply { .. } => "apply",
            Self::MergePatch(_) | Self::JsonPatch(_) => "patch",
            Self::Delete(_) => "delete",
        }
    }

    /// Its body, if it has one.
    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Create(body)
            | Self::Apply { body, .. }
            | Self::MergePatch(body)
            | Self::JsonPatch(body) => Some(body),
            Self::Get | Self::Delete(_) => None,
        }
    }

    /// Whether its result may depend on the stored resourceVersion.
    pub fn names_a_version(&self) -> bool {
        match self.body() {
            Some(Value::Array(operations)) => operations.iter().any(|own| own["op"] == "test"),
            Some(body) => !body["metadata"]["resourceVersion"].is_null(),
            None => false,
        }
    }

    /// Its body, to change.
    pub fn body_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Create(body)
            | Self::Apply { body, .. }
            | Self::MergePatch(body)
            | Self::JsonPatch(body) => Some(body),
            Self::Get | Self::Delete(_) => None,
        }
    }
}

/// What happens to the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Propagation {
    /// They are deleted afterwards.
    Background,
    /// They are deleted first.
    Foreground,
    /// They stay.
    Orphan,
}

impl Propagation {
    /// The API's `propagationPolicy`.
    pub fn policy(self) -> &'static str {
        match self {
            Self::Background => "Background",
            Self::Foreground => "Foreground",
            Self::Orphan => "Orphan",
        }
    }
}

/// What must hold for a request to go ahead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guard {
    /// The object has this uid.
    pub uid: Option<String>,
    /// The object has this resourceVersion.
    pub resource_version: Option<String>,
    /// The object does not exist.
    pub absent: bool,
}

impl Guard {
    /// The guard that holds only while `object` is exactly as it was read.
    pub fn unchanged(object: &Object) -> Self {
        Self {
            uid: Some(object.uid().into()),
            resource_version: Some(object.resource_version().into()),
            absent: false,
        }
    }

    /// Says how `current` breaks the guard, if it does.
    pub fn broken_by(&self, current: Option<&Object>) -> Option<&'static str> {
        let differs =
            |wanted: &Option<String>, actual: &str| wanted.as_ref().is_some_and(|w| w != actual);
        match current {
            None if self.uid.is_some() || self.resource_version.is_some() => {
                Some("it no longer exists")
            }
            None => None,
            Some(_) if self.absent => Some("it exists, but was read as missing"),
            Some(object) if differs(&self.uid, object.uid()) => {
                Some("it was replaced by a namesake")
            }
            Some(object) if differs(&self.resource_version, object.resource_version()) => {
                Some("it changed after it was read")
            }
            Some(_) => None,
        }
    }
}

/// One request about one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The object.
    pub target: Key,
    /// What to do.
    pub verb: Verb,
    /// Whether it goes to the status subresource.
    pub status: bool,
    /// What must hold first.
    pub guard: Guard,
    /// The field manager.
    pub manager: Arc<str>,
    /// Whether to ask for the result without storing it.
    pub dry_run: bool,
    /// The `userInfo` that admission in the memory cluster is to see. A server goes by the credentials.
    pub user: Option<Arc<Value>>,
}

impl Request {
    /// An unguarded request on the main resource.
    pub fn new(manager: &str, target: Key, verb: Verb) -> Self {
        Self {
            target,
            verb,
            status: false,
            guard: Guard::default(),
            manager: manager.into(),
            dry_run: false,
            user: None,
        }
    }

    /// The body, with what makes a server check the guard.
    pub fn guarded_body(&self) -> Option<Value> {
        // An apply creates a missing object whatever resourceVersion it names, and no object that exists
        // has version 1. So that is how to say "absent".
        let version = if self.guard.absent {
            Some("1")
        } else {
            self.guard.resource_version.as_deref()
        };
        let fields = [
            ("uid", self.guard.uid.as_deref()),
            ("resourceVersion", version),
        ];
        let fields = fields
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        let mut body = self.verb.body()?.clone();
        match (&self.verb, &mut body) {
            (Verb::Create(_), _) => {}
            (_, Value::Array(operations)) => {
                let test = |(name, value)| json!({"op": "test", "path": format!("/metadata/{name}"), "value": value});
                operations.splice(..0, fields.map(test));
            }
            (_, body) => fields.for_each(|(name, value)| body["metadata"][name] = value.into()),
        }
        Some(body)
    }
}

/// The object after a request, or none if it does not exist then.
pub type Reply = Result<Option<Object>, Refusal>;

/// The kinds of failed request that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// 404.
    NotFound,
    /// 409, for any cause but field ownership.
    Conflict,
    /// 409, because another manager owns a field.
    Ownership,
    /// 400, 413 or 422.
    Invalid,
    /// 403.
    Forbidden,
    /// No answer, 401, 429 or 5xx. The write may have happened.
    Unavailable,
}

/// A failed request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// Its kind.
    pub kind: RefusalKind,
    /// The server's words.
    pub message: String,
    /// How long the server asks its client to wait.
    pub retry_after: Option<std::time::Duration>,
    /// Whether the server as a whole has too many requests, so that all of them should wait.
    pub is_overload: bool,
    /// Whether the target's namespace is being deleted, so that nothing can be created there.
    pub is_namespace_terminating: bool,
}

impl Refusal {
    /// Whether the caller lacks the right to make the request. Admission also answers 403, in other words.
    pub fn is_unauthorized(&self) -> bool {
        let is_from_authorizer =
            self.message.contains("User \"") && self.message.contains("cannot ");
        self.kind == RefusalKind::Forbidden && is_from_authorizer
    }

    /// Whether a write with this foreseen refusal must not even be tried, as when its target is missing or
    /// is already there. The server has the last word on the rest.
    pub fn is_certain(&self) -> bool {
        matches!(self.kind, RefusalKind::NotFound | RefusalKind::Conflict)
    }
}

impl RefusalKind {
    /// A refusal of this kind.
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal {
            kind: self,
            message: message.into(),
            retry_after: None,
            is_overload: false,
            is_namespace_terminating: false,
        }
    }
}
