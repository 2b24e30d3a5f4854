//! An action as JSON. It has a verb for each role, and for each edit that the host makes for an SDK.

use serde::Deserialize;
use serde_json::{Value, json};
use trimtab_engine::{self as engine, Event, Input, Operation, Role};
use trimtab_model::{Object, Propagation, Verb};

use crate::action::{Action, ActionOptions, Binding, Precondition};
use crate::error::Invalid;
use crate::reference::ObjectRef;
use crate::status::{JsonCondition, Status};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct JsonAction {
    verb: Option<JsonVerb>,
    /// None is the reconciled object.
    target: Option<ObjectRef>,
    body: Value,
    on_status: bool,
    force: bool,
    create_only: bool,
    retain: bool,
    propagation: JsonPropagation,
    warning: bool,
    reason: String,
    message: String,
    keep: Vec<ObjectRef>,
    conditions: Vec<JsonCondition>,
    precondition: Precondition,
    independent: bool,
    preflight: bool,
    #[serde(rename = "final")]
    is_final: bool,
    leave_alone: Option<Vec<String>>,
    bindings: Vec<Binding>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum JsonVerb {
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
enum JsonPropagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

impl JsonAction {
    /// The engine's action. Those of one plan share `status`, so each edit builds on the last.
    pub fn in_plan(
        mut self,
        input: &Input,
        status: &mut Status<'_>,
    ) -> Result<engine::Action, Invalid> {
        let object = &input.object;
        let finalizer = input.module.manifest.finalizer.as_deref();
        let finalizer = || finalizer.ok_or(Invalid::NoFinalizer);
        let mut action = match self.verb {
            Some(JsonVerb::SetStatus) if self.bindings.is_empty() => {
                status.merge(self.body.take())?;
                for condition in self.conditions {
                    status.set_condition(condition.into());
                }
                status.observe_generation();
                status.write()
            }
            Some(JsonVerb::SetStatus) => return Err(Invalid::BoundStatus),
            Some(JsonVerb::AddFinalizer) => set_finalizer(object, finalizer()?, true),
            Some(JsonVerb::RemoveFinalizer) => set_finalizer(object, finalizer()?, false),
            _ => return self.alone(object),
        };
        action.independent = self.independent;
        Ok(action)
    }

    /// The engine's action, for any verb but those that edit the status or the finalizers of `object`.
    pub fn alone(mut self, object: &Object) -> Result<engine::Action, Invalid> {
        let (operation, role) = self.operation()?;
        let action = Action {
            target: match &self.target {
                Some(target) => target.key(),
                None => object.key().clone(),
            },
            operation,
            precondition: self.precondition,
            bindings: self.bindings,
            independent: self.independent,
            options: ActionOptions {
                preflight: self.preflight,
                is_final: self.is_final,
                role,
                leave_alone: self.leave_alone.unwrap_or_default(),
            },
        };
        action.check()
    }

    fn operation(&mut self) -> Result<(Operation, Role), Invalid> {
        let body = match self.body.take() {
            Value::Null => json!({}),
            body => body,
        };
        let mut role = Role::Plain;
        let verb = match self.verb.ok_or(Invalid::NoVerb)? {
            JsonVerb::Create | JsonVerb::Delete | JsonVerb::Child if self.on_status => {
                return Err(Invalid::NotForStatus);
            }
            JsonVerb::Create => Verb::Create(body),
            JsonVerb::Apply => Verb::Apply {
                body,
                force: self.force,
            },
            JsonVerb::Child => {
                role = Role::Child {
                    create_only: self.create_only,
                    retain: self.retain,
                };
                Verb::Apply { body, force: true }
            }
            JsonVerb::Patch => Verb::MergePatch(body),
            JsonVerb::JsonPatch => Verb::JsonPatch(body),
            JsonVerb::Mutate => {
                role = Role::Mutation { keep: false };
                Verb::MergePatch(body)
            }
            JsonVerb::Delete => Verb::Delete(match self.propagation {
                JsonPropagation::Background => Propagation::Background,
                JsonPropagation::Foreground => Propagation::Foreground,
                JsonPropagation::Orphan => Propagation::Orphan,
            }),
            JsonVerb::Event => {
                let event = Event {
                    warning: self.warning,
                    reason: self.reason.clone(),
                    message: self.message.clone(),
                };
                return Ok((Operation::Event(event), role));
            }
            JsonVerb::Assert => return Ok((Operation::Assert, role)),
            JsonVerb::PruneChildren => {
                let keep = self.keep.iter().map(ObjectRef::key).collect();
                return Ok((Operation::Assert, Role::Prune { keep }));
            }
            JsonVerb::SetStatus | JsonVerb::AddFinalizer | JsonVerb::RemoveFinalizer => {
                return Err(Invalid::OnlyInPlan);
            }
        };
        let status = self.on_status;
        Ok((Operation::Write { verb, status }, role))
    }
}

/// The patch that puts the finalizer `name` on `object`, or takes it off.
pub(crate) fn set_finalizer(object: &Object, name: &str, is_wanted: bool) -> engine::Action {
    let mut finalizers: Vec<_> = object.finalizers().collect();
    if !is_wanted {
        finalizers.retain(|held| *held != name);
    } else if !finalizers.contains(&name) {
        finalizers.push(name);
    }
    engine::Action::guarded_patch(object, json!({"metadata": {"finalizers": finalizers}}))
}
