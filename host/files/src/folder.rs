//! Finds the manifests in a folder, where other files are to be expected.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Document, Error, Place, document, text};

/// The files below a folder, in order.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    // Hidden entries hold such things as `.git` and the second copy in a mounted ConfigMap, and a tagged
    // folder what a build has made.
    let wanted = |entry: &walkdir::DirEntry| {
        let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
        entry.depth() == 0 || !(is_cache || entry.file_name().as_encoded_bytes().starts_with(b"."))
    };
    let entries = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(wanted);
    let entries: Vec<_> = entries
        .collect::<Result<_, _>>()
        .map_err(|error| Place::file(&folder.to_string_lossy()).error(error))?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect())
}

/// The YAML and JSON files below a folder whose text has `word`, in order.
pub fn manifests_that_mention(word: &str, folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for path in files_in(folder)? {
        if may_hold_manifests(&path) && text::read(&path)?.0.contains(word) {
            found.push(path);
        }
    }
    Ok(found)
}

fn may_hold_manifests(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension == *known)
}

/// What `keep` makes of each manifest in a file, or nothing if the file is of some other kind.
pub(crate) fn manifests_in<T>(
    path: &Path,
    keep: impl Fn(Document) -> T,
) -> Result<Option<Vec<T>>, Error> {
    if !may_hold_manifests(path) {
        return Ok(None);
    }
    let (text, place) = text::read(path)?;
    let sort = |document: Document| match &document.value {
        value if is_ours(value) => (true, None),
        value if is_object(value) => (true, Some(keep(document))),
        _ => (false, None),
    };
    let documents = match document::parse_with(&text, &place, sort) {
        // A manifest that is broken must not pass for some other file.
        Err(_) if !text.contains("apiVersion") && !text.contains("kind") => return Ok(None),
        other => other?,
    };
    let is_known = documents.iter().any(|(is_known, _)| *is_known);
    Ok(is_known.then(|| documents.into_iter().filter_map(|(_, kept)| kept).collect()))
}

fn is_object(value: &Value) -> bool {
    let has = |names: [&str; 2]| names.iter().any(|name| value.get(name).is_some());
    // must-gather keeps the server's discovery documents beside its objects.
    has(["apiVersion", "kind"])
        && has(["metadata", "items"])
        && value["kind"] != "APIGroupDiscoveryList"
}

/// Scenarios, observations and ReconcileModules sit beside the state, and are no part of it.
fn is_ours(value: &Value) -> bool {
    value["apiVersion"]
        .as_str()
        .is_some_and(|version| version.starts_with("trimtab.dev/"))
}
