//! An entry that is kept in memory, where most are never read.

use std::sync::Arc;

use trimtab_engine::Secrets;
use trimtab_model::schema::KindInfo;
use trimtab_model::{Key, Object, Packed, Packer};

use crate::change::Difference;
use crate::entry::Entry;
use crate::record::Record;

/// An [`Entry`] whose costly parts are printed only when it is asked for.
///
/// Those are the objects that were read, the changes that were made, and the config. It shares them with the cache
/// and the module. It never holds a Secret's value: an entry with anything to mask is printed at once.
pub struct Held {
    /// The entry without the parts that `unprinted` has.
    line: Packed,
    unprinted: Option<Unprinted>,
}

struct Unprinted {
    config: Arc<str>,
    /// In the order of the entry's reads. None was missing.
    reads: Box<[Option<Object>]>,
    writes: Box<[Write]>,
}

struct Write {
    /// The index of its step.
    index: usize,
    info: Arc<KindInfo>,
    before: Option<Object>,
    after: Option<Object>,
}

impl Held {
    /// Holds `record` under this id. Entries that share a `packer` take less memory.
    pub fn new(id: u64, record: &Record<'_>, packer: &Packer) -> Self {
        let Some(unprinted) = Unprinted::of(record) else {
            return Self::printed(&Entry::new(id, record), packer);
        };
        Self {
            line: packer.pack(&Entry::outline(id, record).line()),
            unprinted: Some(unprinted),
        }
    }

    /// Holds an entry that is whole already.
    pub fn printed(entry: &Entry, packer: &Packer) -> Self {
        Self {
            line: packer.pack(&entry.line()),
            unprinted: None,
        }
    }

    /// About how much memory it would take if it shared nothing.
    pub fn bytes(&self) -> usize {
        let mut bytes = self.line.held_bytes();
        if let Some(unprinted) = &self.unprinted {
            let reads = unprinted.reads.iter().flatten();
            let results = unprinted.writes.iter().filter_map(|own| own.after.as_ref());
            bytes += reads.chain(results).map(Object::held_bytes).sum::<usize>();
        }
        bytes
    }

    /// The whole entry. None means that it nests deeper than a journal's reader can take.
    pub fn entry(&self) -> Option<Entry> {
        let mut entry: Entry = serde_json::from_str(&self.line.text()).ok()?;
        let Some(unprinted) = &self.unprinted else {
            return Some(entry);
        };
        let secrets = Secrets::default();
        entry.module.set_config(&unprinted.config, &secrets);
        let reads = unprinted.reads.iter().map(Option::as_ref);
        entry.reads.set_objects(reads, &secrets);
        for write in &unprinted.writes {
            let [before, after] = [&write.before, &write.after].map(Option::as_ref);
            let outcome = entry.results.as_mut()?.outcomes.get_mut(write.index)?;
            outcome.changes = Difference::new(&write.info, before, after, &secrets).changes;
        }
        Some(entry)
    }
}

impl Unprinted {
    /// None if there is anything to mask. A write's target is among the reads.
    fn of(record: &Record<'_>) -> Option<Self> {
        let decision = record.decision;
        let reads = crate::reads::by_key(&decision.reads);
        let is_plain = |key: &&Key| record.secrets.leaves_alone(&key.kind);
        if !reads.keys().all(is_plain) {
            return None;
        }

        let mut writes = Vec::new();
        for step in record.steps() {
            if let Some([before, after]) = step.versions() {
                writes.push(Write {
                    index: step.index,
                    info: decision.catalog.get(&step.target().kind),
                    before: before.cloned(),
                    after: after.cloned(),
                });
            }
        }
        Some(Self {
            config: decision.input.module.config.clone(),
            reads: reads.into_values().map(|object| object.cloned()).collect(),
            writes: writes.into(),
        })
    }
}
