//! What a write has done to an object, without the values of Secrets.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_engine::Secrets;
use trimtab_model::schema::KindInfo;
use trimtab_model::{Kind, Object, diff};

/// One changed field. A creation or deletion is one change, with an empty path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldChange {
    /// The path for people, such as `spec.containers[name=web].image`.
    pub path: String,
    /// None if the field was added.
    pub before: Option<Value>,
    /// None if the field was removed.
    pub after: Option<Value>,
    /// The path as a JSON pointer. A journal does not keep it.
    #[serde(skip)]
    pub pointer: String,
    /// Whether the value stays, and only its manager gives it up. Two masked values are equal in any case.
    #[serde(skip)]
    pub is_release: bool,
}

/// How two versions of an object differ.
pub struct Difference {
    /// Whether there is an earlier version.
    pub existed: bool,
    /// Whether there is a later one.
    pub exists: bool,
    /// The fields that differ, apart from defaults and spelling.
    pub changes: Vec<FieldChange>,
    /// The later version's `status.conditions`, if its status has changed.
    pub conditions: Value,
}

impl FieldChange {
    pub(crate) fn new(change: &diff::Change, kind: &Kind, secrets: &Secrets) -> Self {
        let redact = |value: &Value| secrets.redact(kind, &change.pointer, value);
        Self {
            path: secrets.scrub(&change.path),
            before: change.before.as_ref().map(redact),
            after: change.after.as_ref().map(redact),
            pointer: secrets.scrub(&change.pointer),
            is_release: change.is_release(),
        }
    }
}

impl Difference {
    /// Compares two versions of an object of the kind that `info` describes.
    pub fn new(
        info: &KindInfo,
        before: Option<&Object>,
        after: Option<&Object>,
        secrets: &Secrets,
    ) -> Self {
        let [old, new] = match (before, after) {
            (Some(before), Some(after)) => before.differing_parts(after).map(Some),
            _ => [before, after].map(|object| object.map(Object::value)),
        };
        let mut difference = Self {
            existed: before.is_some(),
            exists: after.is_some(),
            changes: Vec::new(),
            conditions: Value::Null,
        };
        let Some(kind) = before.or(after).map(|object| &object.key().kind) else {
            return difference;
        };
        for change in diff::objects(info, old.as_ref(), new.as_ref()) {
            let masked = FieldChange::new(&change, kind, secrets);
            difference.changes.push(masked);
        }
        if let Some(new) = &new {
            let conditions = &new["status"]["conditions"];
            difference.conditions = secrets.redact(kind, "/status/conditions", conditions);
        }
        difference
    }
}
