//! Saves a failure as a scenario.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_model::text::count;
use trimtab_scenario::{Injection, Script};

use crate::args::Check;
use crate::commands::setup;

pub fn written(faults: &[Injection]) -> Value {
    json!(Vec::from_iter(faults.iter().map(Injection::to_format)))
}

/// Writes the scenario with these faults, and with its paths starting from where it is written.
pub fn save(
    args: &Check,
    Script { scenario, .. }: &Script,
    faults: &[Injection],
    taken: &[PathBuf],
) -> Result<PathBuf> {
    let stem = Path::new(&*scenario.lines.place("").file)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(".failure", "");
    let first = args
        .save
        .clone()
        .unwrap_or_else(|| format!("{stem}.failure.yaml").into());
    let path = if taken.contains(&first) {
        first.with_extension(format!("{}.yaml", taken.len() + 1))
    } else {
        first
    };
    let real = |folder: &Path| folder.join(".").canonicalize();
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let back = pathdiff::diff_paths(
        real(&scenario.folder)?,
        real(path.parent().unwrap_or(Path::new("")))?,
    )
    .unwrap_or(real(&scenario.folder)?);
    let rebase = |entry: &mut Value| {
        let entry = if entry.is_object() {
            &mut entry["spec"]["source"]
        } else {
            entry
        };
        if let Some(text) = entry
            .as_str()
            .filter(|text| scenario.folder.join(text).exists())
        {
            *entry = back
                .join(text.trim_start_matches("./"))
                .to_string_lossy()
                .into();
        }
    };
    let mut source = scenario.source.clone();
    for list in ["modules", "files"] {
        source
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(rebase);
    }
    let steps = source.get_mut("steps").and_then(Value::as_array_mut);
    for step in steps.into_iter().flatten() {
        for pointer in ["/swap/to", "/add"] {
            step.pointer_mut(pointer).into_iter().for_each(rebase);
        }
    }
    (source["faults"], source["name"]) = (
        written(faults),
        json!(format!(
            "{}, under {}",
            scenario.name,
            count(faults.len(), "fault")
        )),
    );
    setup::write_file(&path, trimtab_files::yaml::to_string(&source)).map(|()| path)
}
