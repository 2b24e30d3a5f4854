//! The list of an owner's remote children, in an annotation on the owner.
//!
//! A child is listed before it is made. So a host whose cache has not seen the child yet still knows to
//! ask the server about it, before it lets the owner go.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_model::{Key, Kind};

const VERSION: u32 = 1;

/// One child. It has no API version, which may change while the child stays.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    cluster: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    group: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    namespace: String,
    pub name: String,
}

impl Entry {
    pub fn of(key: &Key) -> Self {
        Self {
            cluster: key.kind.cluster.to_string(),
            group: key.kind.group().into(),
            kind: key.kind.name.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
        }
    }

    /// Its key, at the API version that its kind has in `kinds`. None if it is not among them.
    pub fn key<'a>(&self, kinds: impl IntoIterator<Item = &'a Kind>) -> Option<Key> {
        let is_its_kind =
            |kind: &&Kind| kind.is(&self.group, &self.kind) && *kind.cluster == self.cluster;
        let kind = kinds.into_iter().find(is_its_kind)?;
        Some(kind.key(&self.namespace, &self.name))
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    children: BTreeSet<Entry>,
}

/// The children that the annotation called `name` lists.
pub(super) fn read(owner: &Value, name: &str) -> Result<BTreeSet<Entry>, String> {
    let Some(text) = owner["metadata"]["annotations"][name].as_str() else {
        return Ok(BTreeSet::new());
    };
    match serde_json::from_str::<Record>(text) {
        Ok(record) if record.version == VERSION => Ok(record.children),
        _ => Err(format!(
            "the annotation {name} cannot be read; remove it to have it written again"
        )),
    }
}

/// The merge patch that lists `children`. The finalizer called `name` is there while the list has any.
pub(super) fn patch(owner: &Value, name: &str, children: &BTreeSet<Entry>) -> Value {
    let mut finalizers = owner["metadata"]["finalizers"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    if children.is_empty() {
        finalizers.retain(|finalizer| finalizer != name);
    } else if !finalizers.iter().any(|finalizer| finalizer == name) {
        finalizers.push(name.into());
    }

    // In a merge patch, null removes the annotation or the list.
    let record = Record {
        version: VERSION,
        children: children.clone(),
    };
    let annotation = if children.is_empty() {
        None
    } else {
        Some(json!(record).to_string())
    };
    let finalizers = if finalizers.is_empty() {
        None
    } else {
        Some(finalizers)
    };
    json!({"metadata": {"finalizers": finalizers, "annotations": {name: annotation}}})
}
