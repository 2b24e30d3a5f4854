//! Writes a journal as modules decide.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use trimtab_engine::{Decision, Report, Secrets};
use trimtab_journal::{Copies, Entry, Journal, Record, Results, writes_folder};
use trimtab_loader::Loaded;
use trimtab_model::Key;

/// A failure that lasts is logged this often.
const LOG_PERIOD: Duration = Duration::from_secs(600);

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
    /// The decisions that wrote, once more.
    writes: Journal,
    copies: Copies,
    /// By module and object, the decision whose plan is under way.
    in_flight: BTreeMap<(Arc<str>, Key), Recorded>,
    last_logged: Option<Instant>,
}

struct Recorded {
    id: u64,
    time: Timestamp,
    secrets: Secrets,
}

pub(crate) fn module_and_object(decision: &Decision) -> (Arc<str>, Key) {
    let input = &decision.input;
    (input.module.name.clone(), input.object.key().clone())
}

impl Recorder {
    /// Opens a journal, and goes on after the decisions that it holds.
    pub fn open(config: &JournalConfig) -> Result<Self> {
        let open =
            |folder: &Path, size| Journal::open(folder, size).context("cannot open the journal");
        let for_writes = config.max_bytes / 4;
        Ok(Self {
            journal: open(&config.folder, config.max_bytes - for_writes)?,
            writes: open(&writes_folder(&config.folder), for_writes)?,
            copies: Copies::default(),
            in_flight: BTreeMap::new(),
            last_logged: None,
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
        // A decision that is made again has sent nothing, and is never reported.
        if let Some(earlier) = self.in_flight.remove(&module_and_object(decision)) {
            let result = self.journal.add_results(&Results::none(earlier.id));
            self.log_failure(result);
        }

        let secrets = self.copies.secrets(decision);
        let entry = Entry::new(
            self.journal.next_id(),
            &Record::new(decision, secrets.clone()),
        );
        let result = self.journal.add(&entry);
        if result.is_ok() {
            let recorded = Recorded {
                id: entry.id,
                time: entry.time,
                secrets,
            };
            self.in_flight.insert(module_and_object(decision), recorded);
        }
        self.log_failure(result);
    }

    /// Records how a decision's plan ended.
    pub fn finished(&mut self, report: &Report) {
        let recorded = self.in_flight.remove(&module_and_object(&report.decision));
        // A journal that was stuck has missed the end of one decision and the start of another.
        let recorded = recorded.filter(|own| own.time == report.decision.input.now);
        let Some(Recorded { id, secrets, .. }) = recorded else {
            return;
        };
        let record = Record::of_report(report, secrets);
        if !report.outcomes.is_empty() {
            let result = self.journal.add_results(&Results::new(id, &record));
            self.log_failure(result);
        }
        if report.writes().next().is_some() {
            let result = self.writes.add(&Entry::new(id, &record));
            self.log_failure(result);
        }
    }

    /// On a disk that is nearly full, short lines still fit. So a success does not end the trouble.
    fn log_failure(&mut self, result: Result<(), trimtab_journal::Error>) {
        let is_due = self
            .last_logged
            .is_none_or(|time| time.elapsed() > LOG_PERIOD);
        if is_due && let Err(error) = result {
            tracing::error!("decisions are not being recorded: {error}");
            self.last_logged = Some(Instant::now());
        }
    }
}
