//! The recent decisions, as lines of a journal.

use std::collections::VecDeque;

use trimtab_engine::Report;
use trimtab_journal::{Entry, Results};
use trimtab_model::Key;

/// The size of each of the two buffers.
const MAX_BUFFER_BYTES: usize = 8 << 20;
/// What each buffer adds to one replica's answer. The whole object holds about 1.5 MiB.
const MAX_ANSWER_BYTES: usize = 200 << 10;
const MAX_EVENTFUL_IN_ANSWER: usize = 20;
const MAX_QUIET_IN_ANSWER: usize = 3;

/// The decisions that wrote or failed have a buffer of their own, so that a resync evicts none.
#[derive(Default)]
pub struct History {
    eventful: Buffer,
    quiet: Buffer,
    last_id: u64,
}

struct Record {
    id: u64,
    /// The reconciled object, and those that the decision wrote or failed to write.
    objects: Vec<Key>,
    line: String,
}

/// Records, oldest first.
#[derive(Default)]
struct Buffer {
    records: VecDeque<Record>,
    bytes: usize,
}

impl History {
    pub fn add(&mut self, report: &Report) {
        self.last_id += 1;
        let id = self.last_id;
        let mut entry = Entry::new(id, &report.decision);
        if !report.outcomes.is_empty() {
            entry.results = Some(Results::new(id, report));
        }

        let mut objects = Vec::new();
        objects.extend(report.writes().map(|(step, ..)| step.action.target.clone()));
        objects.extend(report.failures().map(|failure| failure.target.clone()));
        let buffer = if objects.is_empty() && report.decision.result.is_ok() {
            &mut self.quiet
        } else {
            &mut self.eventful
        };
        objects.push(report.decision.input.object.key().clone());
        let line = entry.line();
        buffer.push(Record { id, objects, line });
    }

    /// The last decisions that concern an object, oldest first.
    pub fn about(&self, key: &Key) -> Vec<String> {
        let mut records = self.eventful.newest_about(key, MAX_EVENTFUL_IN_ANSWER);
        records.extend(self.quiet.newest_about(key, MAX_QUIET_IN_ANSWER));
        records.sort_by_key(|record| record.id);
        records.iter().map(|record| record.line.clone()).collect()
    }
}

impl Buffer {
    fn push(&mut self, record: Record) {
        self.bytes += record.line.len();
        self.records.push_back(record);
        while self.bytes > MAX_BUFFER_BYTES
            && let Some(oldest) = self.records.pop_front()
        {
            self.bytes -= oldest.line.len();
        }
    }

    /// Of the last `count` records about an object, those that fit an answer.
    fn newest_about(&self, key: &Key, count: usize) -> Vec<&Record> {
        let newest_first = self.records.iter().rev();
        let relevant = newest_first.filter(|record| record.objects.contains(key));
        let mut found = Vec::new();
        let mut room = MAX_ANSWER_BYTES;
        for record in relevant.take(count) {
            if record.line.len() <= room {
                room -= record.line.len();
                found.push(record);
            }
        }
        found
    }
}
