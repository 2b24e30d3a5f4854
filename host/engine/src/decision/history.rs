//! What the engine has learnt from earlier writes and dry runs, so that it asks only once (rule 4).

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use trimtab_model::diff::Change;
use trimtab_model::write::Admitted;
use trimtab_model::{Key, Request, hash_of, text};

use super::module::Module;

/// How many dry runs are remembered for one writer and object. A module may ask about several bodies.
const MAX_VERDICTS: usize = 64;

/// A clone is cheap, so each decision takes its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct WriteHistory {
    records: OrdMap<Key, BTreeMap<Writer, WriteRecord>>,
    has_no_ops: bool,
}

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
    /// The fields that admission has changed at creation, and that no update can change back.
    admitted: Vec<Admitted>,
    /// Since the last write, the digest of each body that had a dry run, and whether it changed anything.
    verdicts: Vec<(String, bool)>,
}

impl WriteRecord {
    /// Whether the server would change anything for this body, if that is known.
    pub fn verdict(&self, digest: &str) -> Option<bool> {
        match self.verdicts.iter().rfind(|(body, _)| body == digest) {
            Some((_, changes)) => Some(*changes),
            None if self.last_body == digest => Some(false),
            None => None,
        }
    }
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
        let writers = self.records.get(&request.target)?;
        writers.get(&Writer::of(request))
    }

    /// A hash of all that is known of the writes to the object at `key`.
    pub fn hash_of(&self, key: &Key) -> u64 {
        let records = self.records.get(key).into_iter().flatten();
        hash_of(Vec::from_iter(records.map(|(writer, record)| {
            let no_ops = Vec::from_iter(
                record
                    .no_ops
                    .iter()
                    .map(|own| (&own.pointer, &own.before, &own.after)),
            );
            (
                &writer.manager,
                writer.status,
                &record.last_body,
                no_ops,
                &record.verdicts,
            )
        })))
    }

    fn entry(&mut self, request: &Request) -> &mut WriteRecord {
        let writers = self.records.entry(request.target.clone()).or_default();
        writers.entry(Writer::of(request)).or_default()
    }

    pub fn record_write(&mut self, request: &Request) {
        let record = self.entry(request);
        record.last_body = body_digest(request);
        record.verdicts = Vec::new();
    }

    /// Notes whether the dry run of `request` changed anything at all.
    pub fn record_verdict(&mut self, request: &Request, changes: bool) {
        let verdicts = &mut self.entry(request).verdicts;
        if verdicts.len() == MAX_VERDICTS {
            verdicts.remove(0);
        }
        verdicts.push((body_digest(request), changes));
    }

    /// Notes the foreseen changes that the dry run of `request` did not make.
    pub fn record_no_ops(&mut self, request: &Request, no_ops: &[Change]) {
        self.has_no_ops |= !no_ops.is_empty();
        let record = self.entry(request);
        record.last_body = body_digest(request);
        record
            .no_ops
            .retain(|old| !no_ops.iter().any(|new| new.path == old.path));
        record.no_ops.extend_from_slice(no_ops);
    }

    /// Notes what admission has made of `request` at creation, and says whether any of that is new.
    pub fn record_admitted(&mut self, request: &Request, mut fields: Vec<Admitted>) -> bool {
        let known = &mut self.entry(request).admitted;
        fields.retain(|field| !known.contains(field));
        known.extend_from_slice(&fields);
        !fields.is_empty()
    }

    /// What admission has made of the applies of `module` to the object at `key`.
    pub fn admitted(&self, key: &Key, module: &Module) -> &[Admitted] {
        let mut records = self.records.get(key).into_iter().flatten();
        let found = records.find(|(writer, record)| {
            !record.admitted.is_empty() && *writer.manager == module.manager()
        });
        found.map_or(&[], |(_, record)| &record.admitted)
    }

    /// Whether some write may be held back because the server undoes it.
    pub fn has_no_ops(&self) -> bool {
        self.has_no_ops
    }

    /// Forgets which changes the server undoes, and gives the objects that had some.
    pub fn forget_no_ops(&mut self) -> Vec<Key> {
        let mut keys = Vec::new();
        for (key, writers) in &self.records {
            if writers.values().any(|record| !record.no_ops.is_empty()) {
                keys.push(key.clone());
            }
        }
        for key in &keys {
            for record in self.records[key].values_mut() {
                record.no_ops.clear();
            }
        }
        keys
    }

    pub fn forget(&mut self, key: &Key) {
        self.records.remove(key);
    }
}

pub(crate) fn body_digest(request: &Request) -> String {
    match request.verb.body() {
        Some(body) => text::digest(body.to_string()),
        None => text::digest(""),
    }
}
