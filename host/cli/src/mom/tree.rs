//! Writes a pass's files.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(super) const RESULTS: &str = "controller-results.yaml";

fn is_request_file(name: &str) -> bool {
    let part = name
        .split('-')
        .nth(1)
        .is_some_and(|part| ["body", "metadata", "options"].contains(&part));
    (part && name.ends_with(".yaml")) || name == "trimtab-bindings.yaml"
}

/// Replaces the requests of an earlier pass, which the manager would send again, and nothing else.
pub fn write(folder: &Path, files: BTreeMap<PathBuf, String>) -> Result<()> {
    for cluster in ["Configuration", "Management", "UserWorkload"] {
        for entry in walkdir::WalkDir::new(folder.join(cluster))
            .contents_first(true)
            .into_iter()
            .flatten()
        {
            if entry.file_type().is_dir() {
                // This fails, as it should, for a folder that still holds something.
                let _ = std::fs::remove_dir(entry.path());
            } else if is_request_file(&entry.file_name().to_string_lossy()) {
                std::fs::remove_file(entry.path())
                    .with_context(|| format!("cannot remove {}", entry.path().display()))?;
            }
        }
    }
    for (path, text) in files.iter().map(|(path, text)| (folder.join(path), text)) {
        let written = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::File::create(&path));
        written
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
