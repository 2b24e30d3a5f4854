//! Writes a journal as a command runs.

pub mod incident;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use trimtab_engine::{Decision, Report};
use trimtab_journal::{Entry, Journal, Results};
use trimtab_loader::Loaded;
use trimtab_model::Key;

use crate::args::Recording;

/// A journal that is being written. A failure to write is logged, and stops no work.
pub struct Recorder {
    journal: Journal,
    /// The number of each object's decision whose plan is under way.
    open: BTreeMap<(Arc<str>, Key), u64>,
    failing: bool,
}

fn subject(decision: &Decision) -> (Arc<str>, Key) {
    (
        decision.input.module.name.clone(),
        decision.input.object.key().clone(),
    )
}

impl Recorder {
    pub fn open(args: &Recording) -> Result<Option<Self>> {
        let journal = args
            .journal
            .as_ref()
            .map(|folder| Journal::open(folder, args.journal_size))
            .transpose();
        Ok(journal
            .context("cannot open the journal")?
            .map(|journal| Self {
                journal,
                open: BTreeMap::new(),
                failing: false,
            }))
    }

    pub fn keep<'a>(&mut self, modules: impl IntoIterator<Item = &'a Loaded>) {
        let kept = self.journal.keep_modules(
            modules
                .into_iter()
                .map(|module| (&*module.digest, &module.bytes[..])),
        );
        self.note(kept);
    }

    pub fn decided(&mut self, decision: &Decision) {
        let entry = Entry::new(self.journal.next_id(), decision);
        self.open.insert(subject(decision), entry.id);
        let added = self.journal.add(&entry);
        self.note(added);
    }

    pub fn finished(&mut self, report: &Report) {
        if let Some(id) = self
            .open
            .remove(&subject(&report.decision))
            .filter(|_| !report.outcomes.is_empty())
        {
            let added = self.journal.add_results(&Results::new(id, report));
            self.note(added);
        }
    }

    fn note(&mut self, result: Result<(), trimtab_journal::Error>) {
        if let (Err(error), false) = (&result, self.failing) {
            tracing::error!("decisions are not being recorded: {error}");
        }
        self.failing = result.is_err();
    }
}
