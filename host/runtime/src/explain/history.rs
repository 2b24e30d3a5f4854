//! The recent decisions, which are printed as lines of a journal when someone asks.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use trimtab_api::{HistoryPage, HistoryQuestion};
use trimtab_engine::{Decision, Report};
use trimtab_journal::{Copies, Entry, Held, Journal, Record, StepEnd};
use trimtab_model::{Key, Packer};

use super::under_way::UnderWay;

/// The sizes of the buffers, whose decisions are compressed.
const MAX_WRITES_BYTES: usize = 16 << 20;
const MAX_FAILURES_BYTES: usize = 2 << 20;
const MAX_QUIET_BYTES: usize = 2 << 20;
/// The history of a team has buffers that are so many times smaller.
const TEAM_DIVISOR: usize = 16;
/// The size of the folder that keeps the writes, where they are not compressed.
const MAX_FOLDER_BYTES: u64 = 64 << 20;

/// What each buffer adds to one replica's answer about an object. An Explanation holds about 1.5 MiB.
const MAX_ANSWER_BYTES: usize = 150 << 10;
const MAX_WRITES_IN_ANSWER: usize = 20;
const MAX_FAILURES_IN_ANSWER: usize = 10;
const MAX_QUIET_IN_ANSWER: usize = 3;
/// All replicas' pages together. Quoting makes them up to half as large again.
const MAX_PAGES_BYTES: usize = 800 << 10;

/// The decisions that wrote have a buffer of their own, so that no resync or retry pushes them out.
pub struct History {
    writes: Buffer,
    failures: Buffer,
    quiet: Buffer,
    last_id: u64,
    copies: Copies,
    packer: Packer,
    /// Keeps the writes for the next host.
    journal: Option<Journal>,
    /// Keeps the plans that are under way, for a host that follows a crash.
    under_way: Option<UnderWay>,
    is_journal_failing: bool,
}

/// A decision in a buffer, with what questions select it by.
struct Item {
    id: u64,
    time: Timestamp,
    /// The name that the module ran under, and the one that it wrote under.
    modules: [Arc<str>; 2],
    /// The reconciled object, and those that the decision wrote or failed to write.
    objects: Vec<Key>,
    held: Held,
}

/// Records, oldest first.
struct Buffer {
    items: VecDeque<Item>,
    bytes: usize,
    max_bytes: usize,
    /// Records from before this time may be missing.
    reaches_back: Timestamp,
    /// Whether some are known to be.
    has_lost: bool,
}

impl History {
    /// With a folder, it goes on from the writes that an earlier host has left there.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let mut history = Self {
            writes: Buffer::new(MAX_WRITES_BYTES),
            failures: Buffer::new(MAX_FAILURES_BYTES),
            quiet: Buffer::new(MAX_QUIET_BYTES),
            last_id: 0,
            copies: Copies::default(),
            packer: Packer::default(),
            journal: None,
            under_way: None,
            is_journal_failing: false,
        };
        if let Some(folder) = folder {
            let journal = Journal::open(folder, MAX_FOLDER_BYTES);
            let journal = journal.context("cannot open the history")?;
            history.last_id = journal.next_id() - 1;
            history.journal = Some(journal);
            // A damaged record is no reason to stop reconciling.
            if let Err(error) = history.restore(folder) {
                tracing::error!("the earlier history is lost: {error}");
                history.writes = Buffer::new(MAX_WRITES_BYTES);
                history.writes.has_lost = true;
            }
            let under_way = UnderWay::open(&folder.join("under-way"), |entry| {
                history.add_unfinished(entry)
            });
            history.under_way = Some(under_way.context("cannot open the history")?);
        }
        Ok(history)
    }

    /// A small history, which is kept in memory only.
    pub fn of_team() -> Result<Self> {
        let mut history = Self::open(None)?;
        for buffer in [
            &mut history.writes,
            &mut history.failures,
            &mut history.quiet,
        ] {
            buffer.max_bytes /= TEAM_DIVISOR;
        }
        Ok(history)
    }

    /// Whether a host has kept its history in `folder`.
    pub fn has_used(folder: &Path) -> bool {
        folder.join("modules").is_dir()
    }

    /// Takes a plan that was under way when the earlier host ended, unless its results were kept just before.
    fn add_unfinished(&mut self, mut entry: Entry) {
        let key = entry.object.key();
        let is_same = |own: &Item| {
            own.time == entry.time && own.objects[0] == key && *own.modules[0] == entry.module.name
        };
        if self.writes.items.iter().any(is_same) {
            return;
        }
        self.last_id += 1;
        entry.id = self.last_id;
        self.writes.reaches_back = self.writes.reaches_back.min(entry.time);
        self.writes.push(Item::of_entry(&entry, &self.packer));
        self.keep(&entry);
    }

    /// Records a decision before any of its plan is sent.
    pub fn begin(&mut self, decision: &Decision) {
        if let Some(under_way) = &mut self.under_way {
            let result = under_way.begin(decision, self.copies.secrets(decision));
            self.log_failure(result);
        }
    }

    fn restore(&mut self, folder: &Path) -> Result<()> {
        if trimtab_journal::has_decisions(folder) {
            trimtab_journal::read(folder, |entry| {
                if self.writes.items.is_empty() {
                    self.writes.reaches_back = entry.time;
                    self.writes.has_lost = trimtab_journal::is_trimmed(folder);
                }
                self.last_id = self.last_id.max(entry.id);
                self.writes.push(Item::of_entry(entry, &self.packer));
                false
            })?;
        }
        Ok(())
    }

    pub fn add(&mut self, report: &Report) {
        self.last_id += 1;
        let secrets = self.copies.secrets(&report.decision);
        let record = Record::of_report(report, secrets);
        let item = Item::new(
            self.last_id,
            report.decision.input.now,
            &record,
            &self.packer,
        );
        if record.steps().any(|step| step.has_written()) {
            if self.journal.is_some() {
                self.keep(&Entry::new(item.id, &record));
            }
            self.writes.push(item);
        } else if report.decision.result.is_err() || report.failures().next().is_some() {
            self.failures.push(item);
        } else {
            self.quiet.push(item);
        }
        if let Some(under_way) = &mut self.under_way {
            let result = under_way.end(&report.decision);
            self.log_failure(result);
        }
    }

    /// Takes note that writes up to `time` were not recorded.
    pub fn lacks_writes_until(&mut self, time: Timestamp) {
        self.writes.reaches_back = self.writes.reaches_back.max(time);
        self.writes.has_lost = true;
    }

    fn keep(&mut self, entry: &Entry) {
        if let Some(journal) = &mut self.journal {
            let result = journal.add(entry);
            self.log_failure(result);
        }
    }

    fn log_failure(&mut self, result: Result<(), trimtab_journal::Error>) {
        if let Err(error) = result
            && !std::mem::replace(&mut self.is_journal_failing, true)
        {
            tracing::error!("some of the history will not outlast this host: {error}");
        }
    }

    /// The last decisions that concern an object, oldest first.
    pub fn about(&self, key: &Key) -> Vec<String> {
        let mut lines = self.writes.newest_about(key, MAX_WRITES_IN_ANSWER);
        lines.extend(self.failures.newest_about(key, MAX_FAILURES_IN_ANSWER));
        lines.extend(self.quiet.newest_about(key, MAX_QUIET_IN_ANSWER));
        lines.sort();
        lines.into_iter().map(|(_, line)| line).collect()
    }

    /// The newest writes that `question` asks for, from the decision `start` back, oldest first.
    pub fn page(
        &self,
        question: &HistoryQuestion,
        start: u64,
        peers: Vec<String>,
        lost_elsewhere_until: Option<Timestamp>,
    ) -> (Vec<String>, HistoryPage) {
        let since = question.since.as_ref().and_then(|time| time.parse().ok());
        let is_wanted = |item: &&Item| {
            let module = question.module.as_ref();
            item.id <= start
                && since.is_none_or(|since: Timestamp| item.time >= since)
                && module.is_none_or(|name| item.modules.iter().any(|own| **own == **name))
        };
        let size = MAX_PAGES_BYTES / (peers.len() + 1);
        let lost_until = self.writes.has_lost.then_some(self.writes.reaches_back);
        let mut page = HistoryPage {
            lost_until: lost_until
                .max(lost_elsewhere_until)
                .map(|time| time.to_string()),
            peers,
            reaches_back: self.writes.reaches_back.to_string(),
            ..HistoryPage::default()
        };

        let mut lines = Vec::new();
        let mut room = size;
        for item in self.writes.items.iter().rev().filter(is_wanted) {
            // A write may have changed nothing but managedFields.
            let entry = item.held.entry();
            if entry
                .as_ref()
                .is_some_and(|own| !own.has_written() && !own.is_unfinished())
            {
                continue;
            }
            let Some(line) = entry.and_then(|own| line_within(own, size)) else {
                page.too_large += 1;
                continue;
            };
            if line.len() > room {
                page.next = Some(item.id);
                break;
            }
            room -= line.len();
            lines.push(line);
        }
        lines.reverse();
        (lines, page)
    }
}

impl Item {
    fn new(id: u64, time: Timestamp, record: &Record<'_>, packer: &Packer) -> Self {
        let mut objects = vec![record.object().clone()];
        for step in record.steps() {
            if step.has_written() || matches!(step.end(), Some(StepEnd::Failed(_))) {
                objects.push(step.target().clone());
            }
        }
        Self {
            id,
            time,
            modules: [record.module().clone(), record.writes_as().clone()],
            objects,
            held: Held::new(id, record, packer),
        }
    }

    /// For a decision of an earlier host.
    fn of_entry(entry: &Entry, packer: &Packer) -> Self {
        let mut objects = vec![entry.object.key()];
        for (_, target, outcome) in entry.actions() {
            if entry.is_unfinished()
                || outcome.is_some_and(|own| !own.changes.is_empty() || own.outcome == "failed")
            {
                objects.push(target);
            }
        }
        let module = &entry.module;
        Self {
            id: entry.id,
            time: entry.time,
            modules: [&module.name, &module.writes_as].map(|name| name.as_str().into()),
            objects,
            held: Held::printed(entry, packer),
        }
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.objects[..]) + self.held.bytes()
    }
}

/// The line of `entry`, which is abridged if it has more than `size` bytes. None if even that is too long.
fn line_within(mut entry: Entry, size: usize) -> Option<String> {
    let mut line = entry.line();
    if line.len() > size {
        entry.abridge();
        line = entry.line();
    }
    (line.len() <= size).then_some(line)
}

impl Buffer {
    fn new(max_bytes: usize) -> Self {
        Self {
            items: VecDeque::new(),
            bytes: 0,
            max_bytes,
            reaches_back: Timestamp::now(),
            has_lost: false,
        }
    }

    fn push(&mut self, item: Item) {
        self.bytes += item.bytes();
        self.items.push_back(item);
        while self.bytes > self.max_bytes
            && let Some(oldest) = self.items.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.reaches_back = self.reaches_back.max(oldest.time);
            self.has_lost = true;
        }
    }

    /// Of the last `count` records about an object, the ids and lines of those that fit an answer.
    fn newest_about(&self, key: &Key, count: usize) -> Vec<(u64, String)> {
        let newest_first = self.items.iter().rev();
        let relevant = newest_first.filter(|item| item.objects.contains(key));
        let mut found = Vec::new();
        let mut room = MAX_ANSWER_BYTES;
        for item in relevant.take(count) {
            if let Some(entry) = item.held.entry()
                && let Some(line) = line_within(entry, MAX_ANSWER_BYTES)
                && line.len() <= room
            {
                room -= line.len();
                found.push((item.id, line));
            }
        }
        found
    }
}
