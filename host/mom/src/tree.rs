//! Writes a pass's files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::names::{CLUSTER_TYPES, folder_name};

pub const RESULTS: &str = "controller-results.yaml";
pub const BINDINGS: &str = "trimtab-bindings.yaml";

/// Writes `files` below `folder`. The requests of an earlier pass are removed, since the manager
/// would send them again. Nothing else is.
pub fn write(folder: &Path, files: &BTreeMap<PathBuf, String>) -> Result<()> {
    for cluster in CLUSTER_TYPES {
        remove_requests(&folder.join(folder_name(cluster)))?;
    }
    for (path, text) in files {
        let path = folder.join(path);
        write_file(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn write_file(path: &Path, text: &str) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, text)
}

fn remove_requests(folder: &Path) -> Result<()> {
    for entry in WalkDir::new(folder)
        .contents_first(true)
        .into_iter()
        .flatten()
    {
        let path = entry.path();
        if entry.file_type().is_dir() {
            // This fails, as it should, for a folder that still holds something.
            let _ = fs::remove_dir(path);
        } else if is_ours(&entry.file_name().to_string_lossy()) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

/// A request's file is `PREFIX-PART-NAME.yaml`.
fn is_ours(file_name: &str) -> bool {
    let part = file_name.split('-').nth(1);
    let is_request =
        matches!(part, Some("body" | "metadata" | "options")) && file_name.ends_with(".yaml");
    is_request || file_name == BINDINGS
}
