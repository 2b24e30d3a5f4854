//! A small journal of the plans that are under way. After a crash, it tells which may have written.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use trimtab_engine::{Decision, Secrets};
use trimtab_journal::{Entry, Error, Journal, Record, Results};
use trimtab_model::Key;

use crate::recorder::module_and_object;

const MAX_BYTES: u64 = 16 << 20;

pub struct UnderWay {
    journal: Journal,
    /// By module and object, the id of the entry that has no results yet.
    open: BTreeMap<(Arc<str>, Key), u64>,
}

impl UnderWay {
    /// Gives `keep` each plan that an earlier host has left unfinished, and starts afresh.
    pub fn open(folder: &Path, keep: impl FnMut(Entry)) -> Result<Self> {
        if trimtab_journal::has_decisions(folder) {
            match trimtab_journal::read(folder, |_| true) {
                Ok(entries) => entries
                    .into_iter()
                    .filter(Entry::is_unfinished)
                    .for_each(keep),
                Err(error) => tracing::error!("the plans that were under way are lost: {error}"),
            }
            std::fs::remove_dir_all(folder)?;
        }
        Ok(Self {
            journal: Journal::open(folder, MAX_BYTES)?,
            open: BTreeMap::new(),
        })
    }

    pub fn begin(&mut self, decision: &Decision, secrets: Secrets) -> Result<(), Error> {
        // A decision that is made again has sent nothing, and is never reported.
        self.end(decision)?;
        let entry = Entry::new(self.journal.next_id(), &Record::new(decision, secrets));
        self.journal.add(&entry)?;
        self.open.insert(module_and_object(decision), entry.id);
        Ok(())
    }

    pub fn end(&mut self, decision: &Decision) -> Result<(), Error> {
        match self.open.remove(&module_and_object(decision)) {
            Some(id) => self.journal.add_results(&Results::none(id)),
            None => Ok(()),
        }
    }
}
