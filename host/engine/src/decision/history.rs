//! What the engine has learnt from earlier writes and dry runs, so that it asks only once (rule 4).

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use trimtab_model::diff::Change;
use trimtab_model::{Key, Request, text};

/// A clone is cheap, so each decision takes its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteHistory(OrdMap<Key, BTreeMap<Writer, WriteRecord>>);

/// As in managedFields, a manager's writes to the status are apart from its other writes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Writer {
    manager: Arc<str>,
    status: bool,
}

/// What is known of one writer's writes to one object.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteRecord {
    /// The digest of the last body that the server accepted, for real or as a dry run.
    pub last_body: String,
    /// Changes that were foreseen, and that a dry run showed the server not to make.
    pub no_ops: Vec<Change>,
}

impl Writer {
    fn of(request: &Request) -> Self {
        Self {
            manager: request.manager.clone(),
            status: request.status,
        }
    }
}

impl WriteHistory {
    pub fn get(&self, request: &Request) -> Option<&WriteRecord> {
        let writers = self.0.get(&request.target)?;
        writers.get(&Writer::of(request))
    }

    pub fn entry(&mut self, request: &Request) -> &mut WriteRecord {
        let writers = self.0.entry(request.target.clone()).or_default();
        writers.entry(Writer::of(request)).or_default()
    }

    pub fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }
}

pub(crate) fn body_digest(request: &Request) -> String {
    match request.verb.body() {
        Some(body) => text::digest(body.to_string()),
        None => text::digest(""),
    }
}
