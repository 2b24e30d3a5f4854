//! A journal's folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use trimtab_model::text;

use crate::entry::Entry;
use crate::line;
use crate::results::Results;

/// The bound is kept by dropping the oldest of about this many files.
const SEGMENTS: u64 = 8;

/// A journal that cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: String,
    cause: String,
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error {
        place: path.display().to_string(),
        cause: error.to_string(),
    }
}

/// The files of decisions, oldest first. Each is named after the first number that it may hold.
fn segments(folder: &Path) -> Result<Vec<(u64, PathBuf)>, Error> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(folder).map_err(at(folder))?.flatten() {
        let path = entry.path();
        if let Some(first_id) = segment_number(&path) {
            segments.push((first_id, path));
        }
    }
    segments.sort();
    Ok(segments)
}

fn segment_number(path: &Path) -> Option<u64> {
    let name = path.file_name()?.to_str()?;
    name.strip_suffix(".jsonl")?.parse().ok()
}

fn module_path(folder: &Path, digest: &str) -> PathBuf {
    folder.join("modules").join(format!(
        "{}.wasm",
        digest.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
    ))
}

/// The component with this digest, if the journal in `folder` has it.
pub fn module_bytes(folder: &Path, digest: &str) -> Option<Vec<u8>> {
    fs::read(module_path(folder, digest))
        .ok()
        .filter(|bytes| digest.strip_prefix("sha256:") == Some(&text::digest(bytes)))
}

/// A journal that is being written.
pub struct Journal {
    folder: PathBuf,
    limit: u64,
    next_id: u64,
    /// The file that is being added to, and its size.
    segment: Option<(File, u64)>,
    /// The digests of the components in use, which stay whatever the journal's size.
    running: BTreeSet<String>,
    /// Two hosts would number their decisions alike.
    _lock: File,
}

impl Journal {
    /// Goes on with the journal in `folder`, or starts one. It keeps within about `limit` bytes.
    pub fn open(folder: &Path, limit: u64) -> Result<Self, Error> {
        fs::create_dir_all(folder.join("modules")).map_err(at(folder))?;
        let lock = File::create(folder.join(".lock")).map_err(at(folder))?;
        lock.try_lock()
            .map_err(|_| at(folder)(io::Error::other("another process is writing this journal")))?;
        let next_id = match segments(folder)?.pop() {
            // No file holds more decisions than lines.
            Some((first, path)) => {
                let file = File::open(&path).map_err(at(&path))?;
                let lines = BufReader::new(file).split(b'\n').count() as u64;
                first + lines + 1
            }
            None => 1,
        };
        Ok(Self {
            folder: folder.into(),
            limit,
            next_id,
            segment: None,
            running: BTreeSet::new(),
            _lock: lock,
        })
    }

    /// Keeps the components that now run, by digest, so that a replay needs nothing but the journal.
    pub fn keep_modules<'a>(
        &mut self,
        modules: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<(), Error> {
        self.running.clear();
        for (digest, bytes) in modules {
            let is_new = self.running.insert(digest.into());
            if is_new && module_bytes(&self.folder, digest).is_none() {
                let path = module_path(&self.folder, digest);
                fs::write(&path, bytes).map_err(at(&path))?;
            }
        }
        self.trim()
    }

    /// The number for the next decision.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    /// Adds a decision, whose `id` should be [`Self::next_id`]. It may drop the oldest file.
    pub fn add(&mut self, entry: &Entry) -> Result<(), Error> {
        let needs_new_segment = match &self.segment {
            Some((_, size)) => *size >= self.limit / SEGMENTS,
            None => true,
        };
        if needs_new_segment {
            self.trim()?;
            let path = self.folder.join(format!("{:012}.jsonl", self.next_id));
            self.segment = Some((File::create_new(&path).map_err(at(&path))?, 0));
        }
        self.append(&entry.line())?;
        self.next_id = self.next_id.max(entry.id) + 1;
        Ok(())
    }

    /// Adds what became of a decision's plan.
    pub fn add_results(&mut self, results: &Results) -> Result<(), Error> {
        self.append(&line::encode(line::RESULTS, results))
    }

    /// Nothing is buffered, so a killed host loses at most the line that it was writing.
    fn append(&mut self, line: &str) -> Result<(), Error> {
        let Some((file, size)) = &mut self.segment else {
            return Ok(());
        };
        let Err(error) = file.write_all(line.as_bytes()) else {
            *size += line.len() as u64;
            return Ok(());
        };

        // A line that was cut short is taken back. If it cannot be, it must stay the last of its file.
        if file.set_len(*size).is_err() || file.seek(SeekFrom::Start(*size)).is_err() {
            self.segment = None;
        }
        Err(at(&self.folder)(error))
    }

    /// Makes room for one more file, and drops the components that no decision needs.
    fn trim(&self) -> Result<(), Error> {
        let size = |path: &PathBuf| path.metadata().map_or(0, |file| file.len());
        let modules = fs::read_dir(self.folder.join("modules"))
            .map_err(at(&self.folder))?
            .flatten()
            .map(|entry| entry.path());
        let (used, idle): (Vec<_>, Vec<_>) = modules.partition(|path| {
            self.running
                .iter()
                .any(|digest| module_path(&self.folder, digest) == *path)
        });
        let mut files: Vec<_> = segments(&self.folder)?
            .into_iter()
            .map(|(_, path)| path)
            .collect();
        let mut total: u64 = used.iter().chain(&idle).chain(&files).map(size).sum();
        let room = self.limit - self.limit / SEGMENTS;
        if total <= room {
            return Ok(());
        }

        while total > room && files.len() > 1 {
            let oldest = files.remove(0);
            total -= size(&oldest);
            fs::remove_file(&oldest).map_err(at(&oldest))?;
        }

        for path in &idle {
            let stem = path.file_stem().unwrap_or_default();
            let digest = stem.to_string_lossy().replace('-', ":");
            if digest.starts_with("sha256:") && !files.iter().any(|file| mentions(file, &digest)) {
                fs::remove_file(path).map_err(at(path))?;
            }
        }
        Ok(())
    }
}

fn mentions(file: &Path, digest: &str) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.contains(digest))
}

/// Whether `folder` has a file of decisions.
pub fn has_decisions(folder: &Path) -> bool {
    segments(folder).is_ok_and(|files| !files.is_empty())
}

/// Whether the journal in `folder` has dropped its oldest decisions.
pub fn is_trimmed(folder: &Path) -> bool {
    let files = segments(folder).unwrap_or_default();
    files.first().is_some_and(|(first_id, _)| *first_id > 1)
}

/// The decisions that `wanted` takes, oldest first, from a journal's folder or from one of its files.
pub fn read(path: &Path, mut wanted: impl FnMut(&Entry) -> bool) -> Result<Vec<Entry>, Error> {
    let files = if path.is_file() {
        vec![(0, path.into())]
    } else {
        segments(path)?
    };
    if files.is_empty() {
        return Err(at(path)(io::Error::other(
            "this is no journal: it has no .jsonl file",
        )));
    }
    let mut entries: Vec<Entry> = Vec::new();
    for (_, file) in files {
        let bytes = match fs::read(&file) {
            // A running host has just dropped it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            other => other.map_err(at(&file))?,
        };
        let byte_order_mark = "\u{feff}".as_bytes();
        let bytes = bytes.strip_prefix(byte_order_mark).unwrap_or(&bytes);

        for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
            read_line(line, &mut wanted, &mut entries).map_err(|cause| Error {
                place: format!("{}:{}", file.display(), index + 1),
                cause,
            })?;
        }
    }
    Ok(entries)
}

/// Adds a decision to `entries`, or results to their decision. A kind from a later version is skipped.
fn read_line(
    text: &[u8],
    wanted: &mut impl FnMut(&Entry) -> bool,
    entries: &mut Vec<Entry>,
) -> Result<(), String> {
    if text.trim_ascii().is_empty() {
        return Ok(());
    }
    let value: Value = match serde_json::from_slice(text) {
        Ok(value) => value,
        // Its host was killed while it wrote this.
        Err(_) if !text.ends_with(b"\n") => return Ok(()),
        Err(error) => return Err(format!("bad JSON: {error}")),
    };
    if value["apiVersion"] != line::API_VERSION {
        return Err(format!(
            "its apiVersion is {}, and this version reads {}",
            value["apiVersion"],
            line::API_VERSION
        ));
    }

    if value["kind"] == line::DECISION {
        let entry = Entry::deserialize(&value).map_err(|error| error.to_string())?;
        if wanted(&entry) {
            entries.push(entry);
        }
    } else if value["kind"] == line::RESULTS {
        let results = Results::deserialize(&value).map_err(|error| error.to_string())?;
        if let Ok(index) = entries.binary_search_by_key(&results.id, |entry| entry.id) {
            entries[index].results = Some(results);
        }
    }
    Ok(())
}
