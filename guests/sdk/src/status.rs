//! Edits the reconciled object's status, and its conditions.

use serde::Serialize;
use serde_json::{Map, Value, json};
use trimtab_conventions::children::status_annotation;

use crate::{Action, ActionId, Context, Object, Plan};

/// The server's limit for a standard condition is 32 KiB. People read far less.
const MAX_MESSAGE_BYTES: usize = 4096;
/// The version of a status that is kept in an annotation.
const VERSION: u32 = 1;

/// What a module says about one aspect of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Condition {
    /// Such as `Ready`.
    pub kind: String,
    /// None is `Unknown`.
    pub status: Option<bool>,
    /// One UpperCamelCase word.
    pub reason: String,
    /// A sentence for people.
    pub message: String,
}

impl Condition {
    /// A condition that is `True`, `False`, or with `None`, `Unknown`.
    pub fn new(
        kind: &str,
        status: impl Into<Option<bool>>,
        reason: &str,
        message: impl Into<String>,
    ) -> Self {
        let mut message: String = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message,
        }
    }
}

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
        let name = status_annotation(&cx.options.writes_as);
        let text = object.annotation(&name).unwrap_or_default();
        let record: Value = text.parse().unwrap_or_default();
        let is_own = record["version"] == VERSION && record["uid"] == object.uid();
        let read = if is_own {
            &record["status"]
        } else {
            &Value::Null
        };
        Self::starting_from(cx, read, Some(name))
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

    /// Whether it can name a generation. Some kinds have none. A Deployment gets a new one with each change to
    /// an annotation, so an annotation that named it would never be up to date.
    pub(crate) fn names_generations(&self) -> bool {
        let object = self.cx.object();
        self.annotation.is_none()
            || (object.generation() > 0 && !object.kind().is("apps", "Deployment"))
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

    /// Sets one field.
    pub fn set(&mut self, field: &str, value: impl Serialize) {
        self.current[field] = crate::object::to_json(value);
    }

    /// Sets a condition for the generation that was read, and says whether its status, reason or
    /// message is new. `lastTransitionTime` moves only when the status flips.
    pub fn set_condition(&mut self, condition: Condition) -> bool {
        self.set_condition_for(self.cx.object().generation(), condition)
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
        let Condition {
            kind,
            status,
            reason,
            message,
        } = condition;
        let status = status.map_or("Unknown", |status| if status { "True" } else { "False" });
        let mut conditions = self.get_in(path).as_array().cloned().unwrap_or_default();
        let index = conditions
            .iter()
            .position(|condition| condition["type"] == *kind);
        let old = index.map_or(&Value::Null, |index| &conditions[index]);
        let is_new =
            old["status"] != status || old["reason"] != *reason || old["message"] != *message;
        let since = match old["lastTransitionTime"].as_str() {
            Some(time) if old["status"] == status => time.into(),
            _ => self.cx.timestamp(),
        };
        let mut new = json!({
            "type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since,
        });
        if self.names_generations() {
            new["observedGeneration"] = generation.into();
        }
        match index {
            Some(index) => conditions[index] = new,
            None => conditions.push(new),
        }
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
            let record = json!({"version": VERSION, "uid": object.uid(), "status": self.current});
            return Some(Action::annotate(object, name, &record.to_string()).if_unchanged(object));
        }
        // The server drops the nulls from a list in a merge patch, where they may be required.
        let write = match has_null_in_list(&patch, false) {
            true => Action::json_patch(
                self.cx.object(),
                json!([{"op": "add", "path": "/status", "value": self.current}]),
            ),
            false => Action::patch(self.cx.object(), json!({"status": patch})),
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

/// The JSON merge patch that turns `old` into `new`, if they differ.
pub fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else {
        return (old != new).then(|| new.clone());
    };
    let removed = old
        .keys()
        .filter(|name| !new.contains_key(*name))
        .map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter_map(|(name, value)| {
        Some((
            name.clone(),
            merge_patch(old.get(name).unwrap_or(&Value::Null), value)?,
        ))
    });
    Some(removed.chain(changed).collect::<Map<_, _>>())
        .filter(|patch| !patch.is_empty())
        .map(Value::Object)
}

fn has_null_in_list(value: &Value, in_list: bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_null_in_list(item, true)),
        Value::Object(map) => map.values().any(|inner| has_null_in_list(inner, in_list)),
        other => in_list && other.is_null(),
    }
}
