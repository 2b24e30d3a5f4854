//! Who has written a field, by an object's managedFields.

use std::fmt;

use serde_json::Value;

/// What a module's field manager has before the module's name.
pub const MODULE_MANAGER_PREFIX: &str = "trimtab/";

/// One entry of managedFields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Writer {
    /// The field manager's name.
    pub manager: String,
    /// `Apply` or `Update`.
    pub operation: String,
    /// When it last changed any of its fields, in RFC 3339. It may be empty.
    pub time: String,
}

impl Writer {
    /// Reads what [`fmt::Display`] writes.
    pub fn read(text: &str) -> Option<Self> {
        let (operation, rest) = text.split_once(' ')?;
        let (time, manager) = rest.split_once(' ')?;
        Some(Self {
            manager: manager.into(),
            operation: operation.into(),
            time: time.into(),
        })
    }

    /// Whether it is the module that writes as `name`.
    pub fn is_module(&self, name: &str) -> bool {
        self.manager.strip_prefix(MODULE_MANAGER_PREFIX) == Some(name)
    }

    /// Whether it is `kubectl rollout undo`. The commands with which a person edits have other names, such as
    /// `kubectl-annotate`. A server-side apply is by `kubectl` too, with another operation.
    pub fn is_rollback(&self) -> bool {
        self.manager == "kubectl" && self.operation == "Update"
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.operation, self.time, self.manager)
    }
}

/// The writers of the field of `object` at `path`, or of a part of it.
///
/// Each step is the name of a field, or for an item of a keyed list its keys, as in `{"type":"Ready"}`.
pub fn of(object: &Value, path: &[impl AsRef<str>]) -> Vec<Writer> {
    let spell = |step: &str| {
        let sort = if step.starts_with('{') { 'k' } else { 'f' };
        format!("{sort}:{step}")
    };
    let steps = Vec::from_iter(path.iter().map(|step| spell(step.as_ref())));

    let mut writers = Vec::new();
    let entries = object["metadata"]["managedFields"].as_array();
    for entry in entries.into_iter().flatten() {
        let owned = steps
            .iter()
            .fold(&entry["fieldsV1"], |own, step| &own[step]);
        let text = |field: &str| entry[field].as_str().unwrap_or_default().to_owned();
        if owned.is_object() {
            writers.push(Writer {
                manager: text("manager"),
                operation: text("operation"),
                time: text("time"),
            });
        }
    }
    writers
}
