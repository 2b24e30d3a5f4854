//! The recent decisions, as lines of a journal.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use trimtab_api::{HistoryPage, HistoryQuestion};
use trimtab_engine::{Decision, Report};
use trimtab_journal::{Copies, Entry, Journal};
use trimtab_model::Key;

use super::under_way::UnderWay;

/// The sizes of the buffers, whose lines are compressed.
const MAX_WRITES_BYTES: usize = 16 << 20;
const MAX_FAILURES_BYTES: usize = 2 << 20;
const MAX_QUIET_BYTES: usize = 2 << 20;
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
    /// Keeps the writes for the next host.
    journal: Option<Journal>,
    /// Keeps the plans that are under way, for a host that follows a crash.
    under_way: Option<UnderWay>,
    is_journal_failing: bool,
}

struct Record {
    id: u64,
    time: Timestamp,
    /// The name that the module ran under, and the one that it wrote under.
    modules: [String; 2],
    /// The reconciled object, and those that the decision wrote or failed to write.
    objects: Vec<Key>,
    compressed: Box<[u8]>,
}

/// Records, oldest first.
struct Buffer {
    records: VecDeque<Record>,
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

    /// Whether a host has kept its history in `folder`.
    pub fn has_used(folder: &Path) -> bool {
        folder.join("modules").is_dir()
    }

    /// Takes a plan that was under way when the earlier host ended, unless its results were kept just before.
    fn add_unfinished(&mut self, mut entry: Entry) {
        let key = entry.object.key();
        let is_same = |own: &Record| {
            own.time == entry.time && own.objects[0] == key && own.modules[0] == entry.module.name
        };
        if self.writes.records.iter().any(is_same) {
            return;
        }
        self.last_id += 1;
        entry.id = self.last_id;
        self.writes.reaches_back = self.writes.reaches_back.min(entry.time);
        self.writes.push(Record::new(&entry));
        self.keep(&entry);
    }

    /// Records a decision before any of its plan is sent.
    pub fn begin(&mut self, decision: &Decision) {
        if let Some(under_way) = &mut self.under_way {
            let result = under_way.begin(decision, &self.copies.secrets(decision));
            self.log_failure(result);
        }
    }

    fn restore(&mut self, folder: &Path) -> Result<()> {
        if trimtab_journal::has_decisions(folder) {
            trimtab_journal::read(folder, |entry| {
                if self.writes.records.is_empty() {
                    self.writes.reaches_back = entry.time;
                    self.writes.has_lost = trimtab_journal::is_trimmed(folder);
                }
                self.last_id = self.last_id.max(entry.id);
                self.writes.push(Record::new(entry));
                false
            })?;
        }
        Ok(())
    }

    pub fn add(&mut self, report: &Report) {
        self.last_id += 1;
        let secrets = self.copies.secrets(&report.decision);
        let entry = Entry::of_report(self.last_id, report, &secrets);
        let record = Record::new(&entry);
        if entry.has_written() {
            self.writes.push(record);
            self.keep(&entry);
        } else if report.decision.result.is_err() || report.failures().next().is_some() {
            self.failures.push(record);
        } else {
            self.quiet.push(record);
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
        let is_wanted = |record: &&Record| {
            let module = question.module.as_ref();
            record.id <= start
                && since.is_none_or(|since: Timestamp| record.time >= since)
                && module.is_none_or(|name| record.modules.contains(name))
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
        for record in self.writes.records.iter().rev().filter(is_wanted) {
            let Some(line) = record.line_within(size) else {
                page.too_large += 1;
                continue;
            };
            if line.len() > room {
                page.next = Some(record.id);
                break;
            }
            room -= line.len();
            lines.push(line);
        }
        lines.reverse();
        (lines, page)
    }
}

impl Record {
    fn new(entry: &Entry) -> Self {
        let mut objects = vec![entry.object.key()];
        for (_, target, outcome) in entry.actions() {
            if entry.is_unfinished()
                || outcome.is_some_and(|own| !own.changes.is_empty() || own.outcome == "failed")
            {
                objects.push(target);
            }
        }
        Self {
            id: entry.id,
            time: entry.time,
            modules: [entry.module.name.clone(), entry.module.writes_as.clone()],
            objects,
            compressed: lz4_flex::compress_prepend_size(entry.line().as_bytes()).into(),
        }
    }

    /// Its line, which is abridged if it has more than `size` bytes. None if even that is too long.
    fn line_within(&self, size: usize) -> Option<String> {
        let bytes = lz4_flex::decompress_size_prepended(&self.compressed).ok()?;
        let mut line = String::from_utf8(bytes).ok()?;
        if line.len() > size {
            let mut entry: Entry = serde_json::from_str(&line).ok()?;
            entry.abridge();
            line = entry.line();
        }
        (line.len() <= size).then_some(line)
    }
}

impl Buffer {
    fn new(max_bytes: usize) -> Self {
        Self {
            records: VecDeque::new(),
            bytes: 0,
            max_bytes,
            reaches_back: Timestamp::now(),
            has_lost: false,
        }
    }

    fn push(&mut self, record: Record) {
        self.bytes += record.compressed.len();
        self.records.push_back(record);
        while self.bytes > self.max_bytes
            && let Some(oldest) = self.records.pop_front()
        {
            self.bytes -= oldest.compressed.len();
            self.reaches_back = self.reaches_back.max(oldest.time);
            self.has_lost = true;
        }
    }

    /// Of the last `count` records about an object, the ids and lines of those that fit an answer.
    fn newest_about(&self, key: &Key, count: usize) -> Vec<(u64, String)> {
        let newest_first = self.records.iter().rev();
        let relevant = newest_first.filter(|record| record.objects.contains(key));
        let mut found = Vec::new();
        let mut room = MAX_ANSWER_BYTES;
        for record in relevant.take(count) {
            if let Some(line) = record.line_within(MAX_ANSWER_BYTES)
                && line.len() <= room
            {
                room -= line.len();
                found.push((record.id, line));
            }
        }
        found
    }
}
