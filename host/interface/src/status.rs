//! Edits the reconciled object's status for a module, as the Rust SDK's `Status::of` does.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use trimtab_conventions::marks;
use trimtab_conventions::status::{self, Condition};
use trimtab_engine::{Action, Input, Operation, View};
use trimtab_model::schema::Origin;
use trimtab_model::{Parts, Verb};

use crate::error::Invalid;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JsonCondition {
    #[serde(rename = "type")]
    kind: String,
    /// None is `Unknown`.
    status: Option<bool>,
    reason: String,
    #[serde(default)]
    message: String,
}

impl From<JsonCondition> for Condition {
    fn from(given: JsonCondition) -> Self {
        Self::new(&given.kind, given.status, &given.reason, given.message)
    }
}

/// Where a status is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Subresource,
    /// The field `status` of a kind with no subresource.
    Field,
    Annotation,
}

#[derive(Clone)]
pub(crate) struct Status<'a> {
    input: &'a Input,
    place: Place,
    /// What was read, once something is edited.
    edit: Option<Edit>,
}

#[derive(Clone)]
struct Edit {
    /// The object's metadata and status.
    owner: Value,
    written: Value,
    current: Value,
}

impl<'a> Status<'a> {
    /// The real status of a custom kind that has the subresource, and otherwise one in an annotation.
    pub fn of(input: &'a Input, view: &View) -> Self {
        let info = view.kind_info();
        if info.status && info.origin != Origin::Builtin {
            Self::at(input, Place::Subresource)
        } else {
            Self::at(input, Place::Annotation)
        }
    }

    pub fn at(input: &'a Input, place: Place) -> Self {
        Self {
            input,
            place,
            edit: None,
        }
    }

    fn edit(&mut self) -> &mut Edit {
        self.edit.get_or_insert_with(|| {
            let owner = self.input.object.parts(&Parts::of(["status"]));
            let name = marks::STATUS.name(self.input.module.writes_as());
            let read = match self.place {
                Place::Annotation => status::read_record(&owner, &name),
                Place::Subresource | Place::Field => owner["status"].clone(),
            };
            let read = if read.is_object() { read } else { json!({}) };
            Edit {
                owner,
                written: read.clone(),
                current: read,
            }
        })
    }

    /// The generation that the status can name. A write of the field itself would raise it.
    fn generation(&mut self) -> Option<i64> {
        let names_one = match self.place {
            Place::Subresource => true,
            Place::Field => false,
            Place::Annotation => status::record_names_generations(&self.edit().owner),
        };
        self.input.object.generation().filter(|_| names_one)
    }

    /// Merges `fields` into it, as a JSON merge patch.
    pub fn merge(&mut self, fields: Value) -> Result<(), Invalid> {
        match fields {
            Value::Null => {}
            Value::Object(_) => json_patch::merge(&mut self.edit().current, &fields),
            _ => return Err(Invalid::StatusFields),
        }
        Ok(())
    }

    /// Replaces every field but the conditions and `observedGeneration`.
    pub fn set_fields(&mut self, fields: Map<String, Value>) {
        let edit = self.edit();
        edit.current = status::with_fields(&edit.current, fields);
    }

    /// Replaces all of it.
    pub fn replace(&mut self, fields: Map<String, Value>) {
        self.edit().current = status::with_fields(&Value::Null, fields);
    }

    /// Says whether the condition is new.
    pub fn set_condition(&mut self, condition: Condition) -> bool {
        let generation = self.generation();
        let now = format!("{:.0}", self.input.now);
        let slot = &mut self.edit().current["conditions"];
        let mut conditions = slot.as_array().cloned().unwrap_or_default();
        let is_new = status::set_condition(&mut conditions, condition, generation, &now);
        *slot = conditions.into();
        is_new
    }

    /// Sets `observedGeneration`, and says whether that moves it.
    pub fn observe_generation(&mut self) -> bool {
        let Some(generation) = self.generation() else {
            return false;
        };
        let edit = self.edit();
        edit.current["observedGeneration"] = generation.into();
        edit.written["observedGeneration"] != generation
    }

    /// The write for the edits since the last call. Without any it changes nothing, and is not sent.
    pub fn write(&mut self) -> Action {
        let (input, place) = (self.input, self.place);
        let edit = self.edit();
        let patch = status::merge_patch(&edit.written, &edit.current);
        edit.written = edit.current.clone();

        let body = match (patch, place) {
            (None, _) => json!({}),
            (Some(_), Place::Annotation) => {
                let name = marks::STATUS.name(input.module.writes_as());
                let record = status::record(&edit.owner, &edit.current);
                json!({"metadata": {"annotations": {name: record}}})
            }
            (Some(patch), _) => status::patch_body(patch, &edit.current),
        };
        let verb = if body.is_array() {
            Verb::JsonPatch(body)
        } else {
            Verb::MergePatch(body)
        };
        Action {
            operation: Operation::Write {
                verb,
                status: place == Place::Subresource,
            },
            ..Action::guarded_patch(&input.object, Value::Null)
        }
    }
}
