//! Edits the reconciled object's status, and its conditions.

use serde::Serialize;
use serde_json::{Map, Value, json};
use trimtab_conventions::marks;
use trimtab_conventions::status::{self, Condition, merge_patch};

use crate::{Action, ActionId, Context, Object, Plan};

/// The reconciled object's status, being edited.
///
/// It is written as a patch that holds what changed. The host guards every status write
/// with the resourceVersion that was read, so a list can be sent whole without losing another
/// writer's entries, whether or not the CRD declares that list as keyed.
pub struct Status<'a> {
    cx: &'a Context,
    written: Value,
    current: Value,
    /// The annotation that holds it, if the status subresource does not.
    annotation: Option<String>,
    /// Fields that each write must leave in place, with the values for those that are missing.
    required: Vec<(String, Value)>,
}

impl<'a> Status<'a> {
    /// Starts from the status that was read.
    pub fn new(cx: &'a Context) -> Self {
        Self::starting_from(cx, &cx.object()["status"], None)
    }

    /// A status of the module's own, in the annotation `status.trimtab.dev/MODULE`. It is for an object whose
    /// real status cannot be written, or is another controller's. It needs [`crate::Access::patch`].
    ///
    /// As with a real status, a copy of the object or a restored one starts without it.
    pub fn in_annotation(cx: &'a Context) -> Self {
        Self::in_annotation_of(cx, cx.object())
    }

    fn in_annotation_of(cx: &'a Context, object: &Object) -> Self {
        let name = marks::STATUS.name(&cx.options.writes_as);
        let read = status::read_record(object, &name);
        Self::starting_from(cx, &read, Some(name))
    }

    /// The real status of a custom kind that has the subresource, and otherwise [`Self::in_annotation`].
    pub fn of(cx: &'a Context) -> Self {
        Self::of_version(cx, cx.object())
    }

    /// As [`Self::of`], to read from any version of the reconciled object.
    pub(crate) fn of_version(cx: &'a Context, object: &Object) -> Self {
        if cx.has_status_subresource() && !cx.is_builtin() {
            Self::starting_from(cx, &object["status"], None)
        } else {
            Self::in_annotation_of(cx, object)
        }
    }

    fn starting_from(cx: &'a Context, read: &Value, annotation: Option<String>) -> Self {
        let read = Value::Object(read.as_object().cloned().unwrap_or_default());
        Self {
            cx,
            written: read.clone(),
            current: read,
            annotation,
            required: Vec::new(),
        }
    }

    pub(crate) fn names_generations(&self) -> bool {
        self.annotation.is_none() || status::record_names_generations(self.cx.object())
    }

    /// Sets `observedGeneration` to the generation that was read.
    pub fn observe_generation(&mut self) {
        if self.names_generations() {
            self.set("observedGeneration", self.cx.object().generation());
        }
    }

    /// The condition of this type, as edited so far.
    pub fn condition(&self, kind: &str) -> Option<&Value> {
        self.get("conditions")
            .as_array()?
            .iter()
            .find(|condition| condition["type"] == kind)
    }

    /// Has each write give `field` this value, if it has none. The CRD may require it.
    pub fn require(&mut self, field: &str, value: impl Serialize) {
        self.required
            .push((field.into(), crate::object::to_json(value)));
    }

    /// The value that these names lead to, as edited so far.
    pub(crate) fn get_in(&self, path: &[&str]) -> &Value {
        path.iter().fold(&self.current, |value, name| &value[name])
    }

    /// Sets the value that these names lead to. Null removes it.
    pub fn set_in(&mut self, path: &[&str], value: Value) {
        let Some((last, parents)) = path.split_last() else {
            return;
        };
        if *self.get_in(path) == value {
            return;
        }
        let mut place = &mut self.current;
        for name in parents {
            place = &mut place[name];
            if !place.is_object() {
                *place = json!({});
            }
        }
        match (place.as_object_mut(), value) {
            (Some(map), Value::Null) => map.remove(*last),
            (Some(map), value) => map.insert((*last).into(), value),
            (None, _) => None,
        };
    }

    /// Those of the JSON pointers into the status that `fields` would change. The server drops a field that
    /// the CRD does not declare. None means that this status keeps anything.
    pub(crate) fn would_store(&self, fields: Value) -> Option<Vec<String>> {
        if self.annotation.is_some() {
            return None;
        }
        let write = Action::patch(self.cx.object(), json!({"status": fields})).on_status();
        let changes = self.cx.changes(&write);
        Some(
            changes
                .iter()
                .filter_map(|pointer| pointer.strip_prefix("/status"))
                .map(String::from)
                .collect(),
        )
    }

    /// One field, as edited so far.
    pub fn get(&self, field: &str) -> &Value {
        &self.current[field]
    }

    /// Replaces every field but the conditions and `observedGeneration`.
    pub(crate) fn set_fields(&mut self, fields: Map<String, Value>) {
        self.current = status::with_fields(&self.current, fields);
    }

    /// Sets one field.
    pub fn set(&mut self, field: &str, value: impl Serialize) {
        self.current[field] = crate::object::to_json(value);
    }

    /// Sets a condition for the generation that was read, and says whether its status, reason or
    /// message is new. `lastTransitionTime` moves only when the status flips.
    pub fn set_condition(&mut self, condition: Condition) -> bool {
        self.set_condition_for(self.cx.object().generation(), condition)
    }

    /// Removes the condition of this type.
    pub fn remove_condition(&mut self, kind: &str) {
        if let Some(Value::Array(conditions)) = self.current.get_mut("conditions") {
            conditions.retain(|condition| condition["type"] != kind);
        }
    }

    /// As [`Self::set_condition`], for a condition that is about an older generation's work.
    pub fn set_condition_for(&mut self, generation: i64, condition: Condition) -> bool {
        self.set_condition_in(&["conditions"], generation, condition)
    }

    /// As [`Self::set_condition_for`], in the list that these names lead to.
    pub(crate) fn set_condition_in(
        &mut self,
        path: &[&str],
        generation: i64,
        condition: Condition,
    ) -> bool {
        let mut conditions = self.get_in(path).as_array().cloned().unwrap_or_default();
        let generation = self.names_generations().then_some(generation);
        let is_new =
            status::set_condition(&mut conditions, condition, generation, &self.cx.timestamp());
        self.set_in(path, conditions.into());
        is_new
    }

    /// The write for the edits since the last call, if there are any.
    pub fn write(&mut self) -> Option<Action> {
        merge_patch(&self.written, &self.current)?;
        for (field, value) in &self.required {
            if self.current.get(field).is_none() {
                self.current[field] = value.clone();
            }
        }
        let patch = merge_patch(&self.written, &self.current)?;
        self.written = self.current.clone();
        if let Some(name) = &self.annotation {
            let object = self.cx.object();
            let record = status::record(object, &self.current);
            return Some(Action::annotate(object, name, &record).if_unchanged(object));
        }
        let body = status::patch_body(patch, &self.current);
        let write = if body.is_array() {
            Action::json_patch(self.cx.object(), body)
        } else {
            Action::patch(self.cx.object(), body)
        };
        Some(write.on_status())
    }

    /// As [`Self::write`], with the generation that results from an earlier action at `pointer` in the
    /// status, such as `/generations/0/lastGeneration`. The field must have been set to a placeholder, and
    /// the status must be the real one.
    pub fn write_with_generation(&mut self, of: ActionId, pointer: &str) -> Option<Action> {
        let write = self.write()?;
        let status = if write.body().is_some_and(Value::is_array) {
            "/0/value"
        } else {
            "/status"
        };
        Some(write.bind_generation(of, &format!("{status}{pointer}")))
    }

    /// Sets a condition that is about good news or bad, and gives an Event if it is new.
    pub fn announce(&mut self, condition: Condition, bad: bool) -> Option<Action> {
        let event = if bad { Action::warning } else { Action::event };
        let event = event(
            self.cx.object(),
            &condition.reason,
            condition.message.clone(),
        );
        self.set_condition(condition).then_some(event)
    }

    /// Sets a condition that tells of a problem. Gives the write, and a warning if the problem is new.
    ///
    /// They are independent, so that they can go before another try at the work: a plan stops at its
    /// first failure, and a report that came after the refused write would never be made.
    pub fn report(&mut self, problem: Condition) -> Vec<Action> {
        let warning = self.announce(problem, true);
        self.write()
            .into_iter()
            .chain(warning)
            .map(Action::independent)
            .collect()
    }

    /// A plan that does nothing but [`Self::report`] a problem.
    pub fn halt(mut self, problem: Condition) -> Plan {
        Plan::new(&problem.message).with_all(self.report(problem))
    }
}
