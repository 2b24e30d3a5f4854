//! Finds scenario files, and loads the modules and the state that they name.

mod made_up;
mod modules;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use trimtab_files::{Document, Input, InvalidObject};
use trimtab_loader::Loader;
use trimtab_scenario::{Scenario, Script};

pub use self::made_up::{MadeUp, made_up};
use crate::args;
use crate::commands::setup;
use crate::progress::Spinner;

/// Every scenario that `args` name. All are read and checked before any is run.
pub fn load(loader: &Loader, args: &args::Scenarios) -> Result<Vec<Script>> {
    let mut all = Vec::new();
    for path in &args.paths {
        let files = if path.is_dir() {
            trimtab_files::files_in(path)?
        } else {
            vec![path.clone()]
        };
        let found = files
            .iter()
            .filter(|file| !path.is_dir() || may_hold_one(file))
            .map(|file| read(file));
        let found = found.collect::<Result<Vec<_>>>()?.concat();
        ensure!(
            !found.is_empty(),
            "{} holds no document of kind Scenario",
            path.display()
        );
        all.extend(found);
    }
    let is_wanted = |scenario: &Scenario| {
        let title = format!("{} {}", scenario.lines.place("").file, scenario.name);
        args.filter.is_empty() || args.filter.iter().any(|text| title.contains(text))
    };
    all.retain(is_wanted);
    ensure!(!all.is_empty(), "no scenario matches the filter");
    let mut scripts = Vec::new();
    // Scenarios often share a file, and one warning for each object in it is enough.
    let mut invalid = BTreeMap::new();
    for scenario in all {
        let (script, invalid_objects) = prepare(loader, scenario)?;
        scripts.push(script);
        for object in invalid_objects {
            let file = std::fs::canonicalize(&*object.place.file).unwrap_or_default();
            invalid
                .entry((file, object.place.line, object.key.name.clone()))
                .or_insert(object);
        }
    }
    setup::warn_of_invalid_objects(&Vec::from_iter(invalid.into_values()));
    Ok(scripts)
}

/// Other YAML in a folder, such as a chart's templates, need not be readable.
fn may_hold_one(path: &Path) -> bool {
    let is_text = path.extension().is_some_and(|ending| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|own| ending.eq_ignore_ascii_case(own))
    });
    is_text
        && std::fs::read(path).map_or(true, |bytes| {
            String::from_utf8_lossy(&bytes)
                .replace('\0', "")
                .contains("Scenario")
        })
}

fn read(path: &Path) -> Result<Vec<Scenario>> {
    let documents = trimtab_files::read_with_lines(path)?
        .into_iter()
        .filter(|(document, _)| Scenario::is_one(&document.value));
    Ok(documents
        .map(|(document, lines)| Scenario::read(document, lines, path))
        .collect::<Result<_, _>>()?)
}

/// The script, and the objects of its starting state that do not fit their CRDs.
fn prepare(loader: &Loader, scenario: Scenario) -> Result<(Script, Vec<InvalidObject>)> {
    let (file, at) = (&scenario.file, |pointer: &str| {
        scenario.lines.place(pointer)
    });
    ensure!(
        !file.modules.is_empty(),
        "{}: `modules` is empty",
        at("/modules")
    );
    let spinner = Spinner::new(&format!("loading the modules of {}", scenario.name));
    let mut loaded = Vec::new();
    for (index, entry) in file.modules.iter().enumerate() {
        let place = || at(&format!("/modules/{index}"));
        for resource in modules::resources(&scenario, entry).with_context(place)? {
            loaded.push(loader.load(resource).with_context(place)?);
        }
    }
    drop(spinner);
    trimtab_loader::check_names(&loaded).with_context(|| at("/modules"))?;
    let first = modules::set(&mut loaded, &file.set).with_context(|| {
        at(if file.set.is_empty() {
            "/modules"
        } else {
            "/set"
        })
    })?;
    let module_sets = modules::after_each_step(loader, &scenario, loaded, &first)?;
    let inline = |(index, value): (usize, &Value)| Document {
        value: value.clone(),
        place: at(&format!("/objects/{index}")),
    };
    let input = Input {
        paths: file
            .files
            .iter()
            .map(|path| scenario.folder.join(path))
            .collect(),
        documents: file.objects.iter().enumerate().map(inline).collect(),
        ..Input::default()
    };
    let state = setup::read_unvalidated_state(input, Some(&scenario.namespace), &first)?;
    let invalid_objects = state.invalid_objects();
    let objects = state.objects().collect();
    let script = Script::new(scenario, state.catalog, objects, module_sets);
    script.check_kinds()?;
    Ok((script, invalid_objects))
}
