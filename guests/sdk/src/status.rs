//! Edits the reconciled object's status, and its conditions.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{Action, ActionId, Context, Plan};

/// The server's limit for a standard condition is 32 KiB. People read far less.
const MAX_MESSAGE_BYTES: usize = 4096;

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
        Self { kind: kind.into(), status: status.into(), reason: reason.into(), message }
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
}

impl<'a> Status<'a> {
    /// Starts from the status that was read.
    pub fn new(cx: &'a Context) -> Self {
        let read = cx.object()["status"].as_object().cloned().unwrap_or_default();
        Self { cx, written: read.clone().into(), current: read.into() }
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
    pub fn set_condition_for(
        &mut self,
        generation: i64,
        Condition { kind, status, reason, message }: Condition,
    ) -> bool {
        let status = status.map_or("Unknown", |status| if status { "True" } else { "False" });
        let mut conditions = self.get("conditions").as_array().cloned().unwrap_or_default();
        let index =
            conditions.iter().position(|condition| condition["type"] == *kind).unwrap_or(conditions.len());
        let old = conditions.get(index).unwrap_or(&Value::Null);
        let is_new = old["status"] != status || old["reason"] != *reason || old["message"] != *message;
        let since = old["lastTransitionTime"].as_str().filter(|_| old["status"] == status);
        let new = json!({"type": kind, "status": status, "reason": reason, "message": message,
            "observedGeneration": generation, "lastTransitionTime": since.map_or_else(|| self.cx.timestamp(), String::from)});
        conditions.splice(index..conditions.len().min(index + 1), [new]);
        self.set("conditions", conditions);
        is_new
    }

    /// The write for the edits since the last call, if there are any.
    pub fn write(&mut self) -> Option<Action> {
        let patch = merge_patch(&self.written, &self.current)?;
        self.written = self.current.clone();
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
    /// status, such as `/generations/0/lastGeneration`. The field must have been set to a placeholder.
    pub fn write_with_generation(&mut self, of: ActionId, pointer: &str) -> Option<Action> {
        let write = self.write()?;
        let status = if write.body().is_some_and(Value::is_array) { "/0/value" } else { "/status" };
        Some(write.bind_generation(of, &format!("{status}{pointer}")))
    }

    /// Sets a condition that is about good news or bad, and gives an Event if it is new.
    pub fn announce(&mut self, condition: Condition, bad: bool) -> Option<Action> {
        let event = if bad { Action::warning } else { Action::event };
        let event = event(self.cx.object(), &condition.reason, condition.message.clone());
        self.set_condition(condition).then_some(event)
    }

    /// Sets a condition that tells of a problem. Gives the write, and a warning if the problem is new.
    ///
    /// They are independent, so that they can go before another try at the work: a plan stops at its
    /// first failure, and a report that came after the refused write would never be made.
    pub fn report(&mut self, problem: Condition) -> Vec<Action> {
        let warning = self.announce(problem, true);
        self.write().into_iter().chain(warning).map(Action::independent).collect()
    }

    /// A plan that does nothing but [`Self::report`] a problem.
    pub fn halt(mut self, problem: Condition) -> Plan {
        Plan::new(&problem.message).with_all(self.report(problem))
    }
}

/// The merge patch that turns `old` into `new`, if they differ.
fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else {
        return (old != new).then(|| new.clone());
    };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter_map(|(name, value)| {
        Some((name.clone(), merge_patch(old.get(name).unwrap_or(&Value::Null), value)?))
    });
    Some(removed.chain(changed).collect::<Map<_, _>>()).filter(|patch| !patch.is_empty()).map(Value::Object)
}

fn has_null_in_list(value: &Value, in_list: bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_null_in_list(item, true)),
        Value::Object(map) => map.values().any(|inner| has_null_in_list(inner, in_list)),
        other => in_list && other.is_null(),
    }
}
