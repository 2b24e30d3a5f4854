//! The steps of a plan.

use jsonptr::PointerBuf;
use serde::Serialize;
use serde_json::{Value, json};

use crate::export::wit::{Random, Source};
use crate::object::to_json;
use crate::{ActionId, Object, Ref, path};

/// One step of a plan. The host does not send a write that would change nothing, and it guards
/// each write so that it can neither resurrect an object nor land on a namesake.
///
/// A body is JSON, or any type that serializes to it, such as k8s-openapi's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Action {
    /// The object that it is for.
    pub target: Ref,
    /// What it does.
    pub operation: Operation,
    /// Whether a write goes to the status subresource.
    pub status: bool,
    /// What must hold on the server, beside the host's own guards.
    pub precondition: Precondition,
    /// Whether it is tried even though an adjacent independent action failed.
    pub independent: bool,
    /// Whether it and the adjacent such writes are tried by dry run before any of them is sent.
    pub preflight: bool,
    pub(crate) is_final: bool,
    pub(crate) bindings: Vec<(Source, String)>,
    pub(crate) role: Role,
    /// JSON pointers, in which a token may be `*`.
    pub(crate) leave_alone: Vec<String>,
}

/// What the host makes of an action, beyond sending it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    Plain,
    Child { create_only: bool, retain: bool },
    Mutation { keep: bool },
    Prune { keep: Vec<Ref> },
}

/// What an action does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operation {
    /// See [`Action::create`].
    Create(Value),
    /// See [`Action::apply`].
    Apply {
        /// The fields to own.
        body: Value,
        /// Whether to take them from other managers.
        force: bool,
    },
    /// See [`Action::patch`].
    Patch(Value),
    /// See [`Action::json_patch`].
    JsonPatch(Value),
    /// See [`Action::delete`].
    Delete(Propagation),
    /// See [`Action::event`].
    Event {
        /// `Warning` rather than `Normal`.
        warning: bool,
        /// One UpperCamelCase word.
        reason: String,
        /// A sentence.
        message: String,
    },
    /// See [`Action::assert`].
    Assert,
}

/// What happens to the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// They are deleted afterwards.
    Background,
    /// They are deleted first.
    Foreground,
    /// They stay.
    Orphan,
}

/// What must hold on the server. If it does not, the plan stops and the module decides again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Precondition {
    /// The target has this uid.
    pub uid: Option<String>,
    /// The target has this resourceVersion.
    pub resource_version: Option<String>,
    /// The target does not exist.
    pub absent: bool,
}

impl Action {
    fn new(target: impl Into<Ref>, operation: Operation) -> Self {
        let precondition = Precondition::default();
        Self {
            target: target.into(),
            operation,
            status: false,
            precondition,
            independent: false,
            preflight: false,
            is_final: false,
            bindings: Vec::new(),
            role: Role::Plain,
            leave_alone: Vec::new(),
        }
    }

    /// Creates an object that will never be applied, such as a Job. The body needs no name or kind.
    pub fn create(target: impl Into<Ref>, body: impl Serialize) -> Self {
        Self::new(target, Operation::Create(to_json(body)))
    }

    /// Creates the object or brings the fields in `body` to their values, and removes the fields
    /// that the module applied before and now leaves out.
    pub fn apply(target: impl Into<Ref>, body: impl Serialize) -> Self {
        Self::new(
            target,
            Operation::Apply {
                body: to_json(body),
                force: false,
            },
        )
    }

    /// A forced apply of a child of the reconciled object. It needs [`crate::Manifest::children`].
    ///
    /// The host marks the child as this owner's and this module's, and sees that it goes with its owner, in any
    /// namespace. The action fails for an object that the module did not make, or that is being deleted;
    /// [`crate::Context::child_state`] tells that beforehand.
    pub fn child(target: impl Into<Ref>, body: impl Serialize) -> Self {
        Self {
            role: Role::Child {
                create_only: false,
                retain: false,
            },
            ..Self::apply(target, body).force()
        }
    }

    /// As [`Self::child`], for one that is made when it is missing, and never changed.
    pub fn create_only_child(target: impl Into<Ref>, body: impl Serialize) -> Self {
        Self {
            role: Role::Child {
                create_only: true,
                retain: false,
            },
            ..Self::child(target, body)
        }
    }

    /// Has a [child](Self::child) stay when it is no longer wanted, and when its owner goes. A later owner of
    /// that name takes it back.
    pub fn retain(mut self) -> Self {
        if let Role::Child { retain, .. } = &mut self.role {
            *retain = true;
        }
        self
    }

    /// Keeps `fields` on the reconciled object. Maps merge, and lists merge by their schema's keys. It needs
    /// [`crate::Manifest::mutates`].
    ///
    /// A plan's mutations are all that is wanted: each field that they no longer name goes back to what it was,
    /// unless someone has written it since. A plan with none leaves the fields as they are. The fake cluster
    /// takes a mutation for a merge patch, and undoes nothing.
    pub fn mutate(object: &Object, fields: impl Serialize) -> Self {
        Self {
            role: Role::Mutation { keep: false },
            ..Self::patch(object, fields)
        }
    }

    /// Has the fields of a [mutation](Self::mutate) stay for good. Null then removes a field.
    pub fn keep(mut self) -> Self {
        if let Role::Mutation { keep } = &mut self.role {
            *keep = true;
        }
        self
    }

    /// Deletes each of the module's children of `owner` that is neither in `keep` nor written by this
    /// plan. Leave it out of a plan that does not know what the owner wants, and nothing is deleted.
    pub fn prune_children(owner: &Object, keep: impl IntoIterator<Item = Ref>) -> Self {
        Self {
            role: Role::Prune {
                keep: keep.into_iter().collect(),
            },
            ..Self::assert(owner)
        }
    }

    /// Sends a JSON merge patch: maps merge, `null` removes, and a list is replaced whole.
    pub fn patch(target: impl Into<Ref>, patch: impl Serialize) -> Self {
        Self::new(target, Operation::Patch(to_json(patch)))
    }

    /// Sends a JSON patch of `add`, `remove`, `replace` and `test` operations.
    pub fn json_patch(target: impl Into<Ref>, operations: impl Serialize) -> Self {
        Self::new(target, Operation::JsonPatch(to_json(operations)))
    }

    /// Sets one annotation.
    pub fn annotate(target: impl Into<Ref>, name: &str, value: &str) -> Self {
        Self::patch(target, json!({"metadata": {"annotations": {name: value}}}))
    }

    /// Deletes the object, and afterwards what it owns.
    pub fn delete(target: impl Into<Ref>) -> Self {
        Self::delete_with(target, Propagation::Background)
    }

    /// Deletes the object, and treats what it owns as `propagation` says.
    pub fn delete_with(target: impl Into<Ref>, propagation: Propagation) -> Self {
        Self::new(target, Operation::Delete(propagation))
    }

    /// Adds a finalizer. Put it before the work that the finalizer will undo.
    pub fn add_finalizer(object: &Object, name: &str) -> Self {
        let missing = !object.finalizers().any(|held| held == name);
        Self::set_finalizers(
            object,
            object.finalizers().chain(missing.then_some(name)).collect(),
        )
    }

    /// Removes a finalizer. Put it after the clean-up, so that it stays if that fails.
    pub fn remove_finalizer(object: &Object, name: &str) -> Self {
        Self::set_finalizers(
            object,
            object.finalizers().filter(|held| *held != name).collect(),
        )
    }

    /// The patch replaces the list, so it must fail if someone else has changed it.
    fn set_finalizers(object: &Object, finalizers: Vec<&str>) -> Self {
        Self::patch(object, json!({"metadata": {"finalizers": finalizers}})).if_unchanged(object)
    }

    /// Records an Event. It is dropped from a plan whose writes all change nothing.
    pub fn event(about: impl Into<Ref>, reason: &str, message: impl Into<String>) -> Self {
        Self::new(
            about,
            Operation::Event {
                warning: false,
                reason: reason.into(),
                message: message.into(),
            },
        )
    }

    /// Records an Event of type `Warning`.
    pub fn warning(about: impl Into<Ref>, reason: &str, message: impl Into<String>) -> Self {
        Self::new(
            about,
            Operation::Event {
                warning: true,
                reason: reason.into(),
                message: message.into(),
            },
        )
    }

    /// Checks on the server that the target is the object that was read, or is missing if it was
    /// read as missing. Use it before acting on something that a stale cache could have made up.
    pub fn assert(target: impl Into<Ref>) -> Self {
        Self::new(target, Operation::Assert)
    }

    /// Sends an apply or a patch to the status subresource. The body still starts with `status`.
    pub fn on_status(self) -> Self {
        Self {
            status: true,
            ..self
        }
    }

    /// Lets an apply take fields from other managers.
    pub fn force(mut self) -> Self {
        if let Operation::Apply { force, .. } = &mut self.operation {
            *force = true;
        }
        self
    }

    /// Has an apply set these fields only when it creates the target, and leave them to others after that.
    ///
    /// A [path](crate::path) may have `*` for every item of a list, as in `webhooks.*.clientConfig.caBundle`.
    /// The host refuses the plan if one cannot be read.
    pub fn leave_alone(mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for text in paths {
            let pointer = match path::parse(text.as_ref()) {
                Ok(steps) => PointerBuf::from_tokens(steps).to_string(),
                Err(_) => text.as_ref().trim_start_matches('/').to_owned(),
            };
            self.leave_alone.push(pointer);
        }
        self
    }

    /// Fails if anything in the target has changed since it was read as `object`.
    pub fn if_unchanged(self, object: &Object) -> Self {
        let (uid, resource_version) = (
            Some(object.uid().into()),
            Some(object.resource_version().into()),
        );
        Self {
            precondition: Precondition {
                uid,
                resource_version,
                absent: false,
            },
            ..self
        }
    }

    /// Fails if the target exists.
    pub fn if_absent(self) -> Self {
        Self {
            precondition: Precondition {
                absent: true,
                ..Precondition::default()
            },
            ..self
        }
    }

    /// Adjacent independent actions all get their try. A failure among them stops what follows them.
    pub fn independent(self) -> Self {
        Self {
            independent: true,
            ..self
        }
    }

    /// Says that the module has nothing more to do once this write has had the effect that it asks for.
    /// The host then does not call it again for that change.
    ///
    /// The write must be the plan's only one to an object that exists. If admission or another writer has
    /// changed anything else in that object, the module is called as usual.
    pub fn final_write(self) -> Self {
        Self {
            is_final: true,
            ..self
        }
    }

    /// Adjacent such writes are tried by dry run first. If the server refuses one, none is sent.
    pub fn preflight(self) -> Self {
        Self {
            preflight: true,
            ..self
        }
    }

    /// Has the host put the generation that results from an earlier action at `pointer` in the body.
    pub fn bind_generation(mut self, of: ActionId, pointer: &str) -> Self {
        self.bindings
            .push((Source::Generation(of.0), pointer.into()));
        self
    }

    /// Has the host put the uid that results from an earlier action at `pointer` in the body.
    pub fn bind_uid(mut self, of: ActionId, pointer: &str) -> Self {
        self.bindings.push((Source::Uid(of.0), pointer.into()));
        self
    }

    /// Has the host put `length` random characters of `alphabet` at `key` of a Secret's data. The
    /// action must create the Secret, or be [`Self::if_unchanged`]. The module never sees the value here.
    pub fn bind_random(mut self, key: &str, length: u32, alphabet: &str) -> Self {
        if let Operation::Create(body) | Operation::Apply { body, .. } | Operation::Patch(body) =
            &mut self.operation
        {
            body["data"][key] = "".into();
        }
        self.bindings.push((
            Source::Random(Random {
                length,
                alphabet: alphabet.into(),
            }),
            format!("/data/{key}"),
        ));
        self
    }

    /// Whether it goes to the status subresource. A create or a delete cannot.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn on_subresource(&self) -> bool {
        self.status && !matches!(self.operation, Operation::Create(_) | Operation::Delete(_))
    }

    /// Its body, if it has one.
    pub fn body(&self) -> Option<&Value> {
        match &self.operation {
            Operation::Create(body)
            | Operation::Apply { body, .. }
            | Operation::Patch(body)
            | Operation::JsonPatch(body) => Some(body),
            _ => None,
        }
    }
}
