//! Writes a journal as modules decide.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use trimtab_engine::{Decision, Report};
use trimtab_journal::{Entry, Journal, Results};
use trimtab_loader::Loaded;
use trimtab_model::Key;

/// Where decisions are recorded.
#[derive(Clone)]
pub struct JournalConfig {
    /// The journal's folder, which is made if it is missing.
    pub folder: PathBuf,
    /// The oldest decisions are dropped to keep the folder within this size.
    pub max_bytes: u64,
}

/// A journal that is being written. A failure to write is logged, and stops no work.
pub struct Recorder {
    journal: Journal,
    /// By module and object, the id of the decision whose plan is under way.
    in_flight: BTreeMap<(Arc<str>, Key), u64>,
    is_failing: bool,
}

fn module_and_object(decision: &Decision) -> (Arc<str>, Key) {
    let input = &decision.input;
    (input.module.name.clone(), input.object.key().clone())
}

impl Recorder {
    /// Opens a journal, and goes on after the decisions that it holds.
    pub fn open(config: &JournalConfig) -> Result<Self> {
        let journal =
            Journal::open(&config.folder, config.max_bytes).context("cannot open the journal")?;
        Ok(Self {
            journal,
            in_flight: BTreeMap::new(),
            is_failing: false,
        })
    }

    /// Stores the components of the modules that run, for a replay.
    pub fn keep<'a>(&mut self, modules: impl IntoIterator<Item = &'a Loaded>) {
        let components = modules
            .into_iter()
            .map(|module| (&*module.digest, &module.bytes[..]));
        let result = self.journal.keep_modules(components);
        self.log_failure(result);
    }

    /// Records a decision, before any of its plan is sent.
    pub fn decided(&mut self, decision: &Decision) {
        let entry = Entry::new(self.journal.next_id(), decision);
        self.in_flight.insert(module_and_object(decision), entry.id);
        let result = self.journal.add(&entry);
        self.log_failure(result);
    }

    /// Records how a decision's plan ended.
    pub fn finished(&mut self, report: &Report) {
        let Some(id) = self.in_flight.remove(&module_and_object(&report.decision)) else {
            return;
        };
        if !report.outcomes.is_empty() {
            let result = self.journal.add_results(&Results::new(id, report));
            self.log_failure(result);
        }
    }

    /// Logs only the first failure of a run of them.
    fn log_failure(&mut self, result: Result<(), trimtab_journal::Error>) {
        if let Err(error) = &result
            && !self.is_failing
        {
            tracing::error!("decisions are not being recorded: {error}");
        }
        self.is_failing = result.is_err();
    }
}
