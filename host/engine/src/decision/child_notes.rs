//! What a decision has found out about its object's children so far. `children` fills it in and reads it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_model::{Key, Object};

use super::inventory::Entry;
use crate::manifest::Children;

#[derive(Default)]
pub(super) struct ChildNotes {
    /// Made on first use.
    pub owner: Option<Arc<Owner>>,
    /// The child Jobs whose results only their actions can tell.
    pub finished_jobs: Vec<Finished>,
    /// The children that have been found or named, and whether the module has named each in a write or a question.
    pub is_named: BTreeMap<Key, bool>,
}

/// The reconciled object as an owner, for one module.
pub(super) struct Owner {
    pub object: Object,
    pub metadata: Value,
    /// The name that the module writes under.
    pub module: String,
    pub settings: Children,
}

/// A Job that has ended.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Finished {
    pub job: Entry,
    /// The digest of its Pod template.
    pub template: String,
    /// As much of its status as tells how it ended.
    pub status: Value,
}
