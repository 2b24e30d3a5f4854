//! An action as JSON.

use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_engine::{
    self as engine, Binding, Event, Input, Operation, Random, Role, Source, View,
};
use trimtab_model::{Guard, Object, Propagation, Verb};

use super::status::{GivenCondition, Status};
use crate::options::{self, ObjectRef};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Action {
    verb: Option<GivenVerb>,
    /// None is the reconciled object.
    target: Option<ObjectRef>,
    body: Value,
    on_status: bool,
    force: bool,
    create_only: bool,
    retain: bool,
    propagation: GivenPropagation,
    warning: bool,
    reason: String,
    message: String,
    keep: Vec<ObjectRef>,
    conditions: Vec<GivenCondition>,
    precondition: Precondition,
    independent: bool,
    preflight: bool,
    leave_alone: Value,
    bindings: Vec<GivenBinding>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum GivenVerb {
    Create,
    Apply,
    Patch,
    JsonPatch,
    Mutate,
    Delete,
    Event,
    Assert,
    Child,
    PruneChildren,
    SetStatus,
    AddFinalizer,
    RemoveFinalizer,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum GivenPropagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Precondition {
    uid: Option<String>,
    resource_version: Option<String>,
    absent: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum GivenBinding {
    Generation {
        of: usize,
        pointer: String,
    },
    Uid {
        of: usize,
        pointer: String,
    },
    Random {
        key: String,
        length: u32,
        alphabet: String,
    },
}

/// Converts the actions of one plan, which share the status that they edit.
pub(super) struct Actions<'a> {
    input: &'a Input,
    status: Status<'a>,
}

impl<'a> Actions<'a> {
    pub fn new(input: &'a Input, view: &View) -> Self {
        Self {
            input,
            status: Status::of(input, view),
        }
    }

    pub fn into_status(self) -> Status<'a> {
        self.status
    }

    pub fn convert(&mut self, mut given: Action) -> Result<engine::Action, String> {
        let object = &self.input.object;
        let finalizer = self.input.module.manifest.finalizer.as_deref();
        let mut action = match given.verb {
            Some(GivenVerb::SetStatus) if given.bindings.is_empty() => {
                self.status.merge(given.body.take())?;
                for condition in given.conditions.drain(..) {
                    self.status.set_condition(condition.into());
                }
                self.status.observe_generation();
                self.status.write()
            }
            Some(GivenVerb::SetStatus) => {
                return Err("`setStatus` takes no binding; use a patch with `onStatus`".into());
            }
            Some(GivenVerb::AddFinalizer) => set_finalizer(object, finalizer, true)?,
            Some(GivenVerb::RemoveFinalizer) => set_finalizer(object, finalizer, false)?,
            _ => return given.into_plain(object),
        };
        action.independent = given.independent;
        Ok(action)
    }
}

impl Action {
    /// Any action but those that the host works out from the reconciled object's status or finalizers.
    pub fn into_plain(mut self, object: &Object) -> Result<engine::Action, String> {
        let target = self
            .target
            .as_ref()
            .map_or_else(|| object.key().clone(), ObjectRef::key);
        let (operation, role) = self.operation()?;
        let Precondition {
            uid,
            resource_version,
            absent,
        } = self.precondition;
        // The server takes an empty precondition for none.
        if uid.iter().chain(&resource_version).any(String::is_empty) {
            return Err("a precondition may not be empty".into());
        }

        let mut action = engine::Action {
            guard: Guard {
                uid,
                resource_version,
                absent,
            },
            independent: self.independent,
            preflight: self.preflight,
            role,
            leave_alone: options::leave_alone(self.leave_alone)?,
            ..engine::Action::new(target, operation)
        };
        for binding in self.bindings {
            bind(&mut action, binding);
        }
        Ok(action)
    }

    fn operation(&mut self) -> Result<(Operation, Role), String> {
        let body = match self.body.take() {
            Value::Null => json!({}),
            body => body,
        };
        let mut role = Role::Plain;
        let verb = match self.verb.ok_or("it has no verb")? {
            GivenVerb::Create | GivenVerb::Delete | GivenVerb::Child if self.on_status => {
                return Err("only an apply or a patch can go to the status".into());
            }
            GivenVerb::Create => Verb::Create(body),
            GivenVerb::Apply => Verb::Apply {
                body,
                force: self.force,
            },
            GivenVerb::Child => {
                role = Role::Child {
                    create_only: self.create_only,
                    retain: self.retain,
                };
                Verb::Apply { body, force: true }
            }
            GivenVerb::Patch => Verb::MergePatch(body),
            GivenVerb::JsonPatch => Verb::JsonPatch(body),
            GivenVerb::Mutate => {
                role = Role::Mutation { keep: false };
                Verb::MergePatch(body)
            }
            GivenVerb::Delete => Verb::Delete(match self.propagation {
                GivenPropagation::Background => Propagation::Background,
                GivenPropagation::Foreground => Propagation::Foreground,
                GivenPropagation::Orphan => Propagation::Orphan,
            }),
            GivenVerb::Event => {
                let event = Event {
                    warning: self.warning,
                    reason: self.reason.clone(),
                    message: self.message.clone(),
                };
                return Ok((Operation::Event(event), role));
            }
            GivenVerb::Assert => return Ok((Operation::Assert, role)),
            GivenVerb::PruneChildren => {
                let keep = self.keep.iter().map(ObjectRef::key).collect();
                return Ok((Operation::Assert, Role::Prune { keep }));
            }
            GivenVerb::SetStatus | GivenVerb::AddFinalizer | GivenVerb::RemoveFinalizer => {
                return Err("only a plan can hold this verb".into());
            }
        };
        let status = self.on_status;
        Ok((Operation::Write { verb, status }, role))
    }
}

fn bind(action: &mut engine::Action, binding: GivenBinding) {
    let (source, of, pointer) = match binding {
        GivenBinding::Generation { of, pointer } => (Source::Generation, of, pointer),
        GivenBinding::Uid { of, pointer } => (Source::Uid, of, pointer),
        GivenBinding::Random {
            key,
            length,
            alphabet,
        } => {
            return action.random.push(Random {
                pointer: format!("/data/{key}"),
                length,
                alphabet,
            });
        }
    };
    action.bindings.push(Binding {
        action: of,
        source,
        pointer,
    });
}

/// The patch that puts the manifest's finalizer on `object`, or takes it off.
pub(crate) fn set_finalizer(
    object: &Object,
    name: Option<&str>,
    is_wanted: bool,
) -> Result<engine::Action, String> {
    let name = name.ok_or("the manifest names no finalizer")?;
    let mut finalizers: Vec<_> = object.finalizers().collect();
    if !is_wanted {
        finalizers.retain(|held| *held != name);
    } else if !finalizers.contains(&name) {
        finalizers.push(name);
    }
    Ok(engine::Action::guarded_patch(
        object,
        json!({"metadata": {"finalizers": finalizers}}),
    ))
}
