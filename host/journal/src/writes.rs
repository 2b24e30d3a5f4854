//! The decisions that wrote. A journal keeps a second copy of those, which idle ones never push out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::entry::Entry;
use crate::store::{Error, has_decisions, is_trimmed, read};

/// The decisions that wrote, as far as they are known.
#[derive(Default)]
pub struct Writes {
    /// Oldest first.
    pub decisions: Vec<Entry>,
    /// Writes from before this time may be missing.
    pub reaches_back: Option<Timestamp>,
    /// Writes up to this time are known to be missing.
    pub lost_until: Option<Timestamp>,
}

/// Where the journal in `folder` keeps that copy, which is a journal too.
pub fn writes_folder(folder: &Path) -> PathBuf {
    folder.join("writes")
}

/// The decisions that wrote and that `wanted` takes, from a journal's folder or one of its files.
pub fn read_writes(path: &Path, wanted: impl Fn(&Entry) -> bool) -> Result<Writes, Error> {
    let copy = writes_folder(path);
    let mut paths = vec![path];
    if has_decisions(&copy) {
        paths.push(&copy);
    }

    let has_lost = paths.iter().all(|path| is_trimmed(path));
    let mut oldest = None;
    let mut by_id = BTreeMap::new();
    for path in paths {
        let entries = read(path, |entry| {
            oldest = Some(entry.time.min(oldest.unwrap_or(Timestamp::MAX)));
            entry.actions().next().is_some() && wanted(entry)
        })?;
        let is_told = |entry: &Entry| entry.has_written() || entry.is_unfinished();
        let written = entries.into_iter().filter(is_told);
        by_id.extend(written.map(|entry| (entry.id, entry)));
    }
    Ok(Writes {
        decisions: by_id.into_values().collect(),
        reaches_back: oldest,
        lost_until: oldest.filter(|_| has_lost),
    })
}
