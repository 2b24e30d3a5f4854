//! Finds scenario files, and loads the modules and the state that they name.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use trimtab_files::{Document, Input, InvalidObject};
use trimtab_loader::{Loaded, Loader, ModuleSet, Resource};
use trimtab_model::text;
use trimtab_scenario::format::Swap;
use trimtab_scenario::{Scenario, Script, StepKind};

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

fn resources(scenario: &Scenario, entry: &Value) -> Result<Vec<Resource>> {
    let resources = match entry {
        Value::String(argument) => Resource::find(argument, &scenario.folder)?,
        Value::Object(_) => {
            let mut resource =
                Resource::read(entry.clone(), "the ReconcileModule", &scenario.folder)?;
            resource.file = Some(Path::new(&*scenario.lines.place("").file).into());
            vec![resource]
        }
        _ => bail!("a module is a name, a path or a ReconcileModule"),
    };
    Ok(resources
        .into_iter()
        .map(|resource| Resource {
            reads_environment: false,
            ..resource
        })
        .collect())
}

fn set(loaded: &mut [Loaded], settings: &Map<String, Value>) -> Result<ModuleSet> {
    for (key, value) in settings {
        trimtab_loader::config::set(loaded, key, value)?;
    }
    ModuleSet::new(loaded, None)
}

fn swap(
    loader: &Loader,
    scenario: &Scenario,
    loaded: &mut [Loaded],
    Swap { name, to }: &Swap,
) -> Result<ModuleSet> {
    let index = match name {
        None if loaded.len() == 1 => 0,
        None => bail!("there are several modules, so `swap` needs the `name` of one"),
        Some(name) => loaded
            .iter()
            .position(|module| module.name == *name)
            .with_context(|| {
                format!(
                    "no module is named `{name}`{}",
                    text::suggestion(name, loaded.iter().map(|module| &*module.name))
                )
            })?,
    };
    let mut replacements = resources(scenario, to)?;
    ensure!(
        replacements.len() == 1,
        "{}: one module is needed here, and the file has several",
        replacements[0].origin
    );
    loaded[index] = loader.load_replacement(&loaded[index], replacements.remove(0))?;
    ModuleSet::new(loaded, None)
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
        for resource in resources(&scenario, entry).with_context(place)? {
            loaded.push(loader.load(resource).with_context(place)?);
        }
    }
    drop(spinner);
    trimtab_loader::check_names(&loaded).with_context(|| at("/modules"))?;
    let first = set(&mut loaded, &file.set).with_context(|| {
        at(if file.set.is_empty() {
            "/modules"
        } else {
            "/set"
        })
    })?;
    let mut module_sets = BTreeMap::from([(0, first.modules.clone())]);
    for (index, step) in scenario.steps.iter().enumerate() {
        let next = match &step.kind {
            StepKind::Set(settings) => set(&mut loaded, settings),
            StepKind::Swap(change) => swap(loader, &scenario, &mut loaded, change),
            _ => continue,
        };
        module_sets.insert(index + 1, next.with_context(|| step.place.clone())?.modules);
    }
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
    let mut objects = Vec::from_iter(state.objects());
    objects.sort_by(|a, b| a.0.cmp(&b.0));
    let script = Script {
        scenario,
        catalog: state.catalog,
        objects,
        module_sets,
    };
    script.check_kinds()?;
    Ok((script, invalid_objects))
}
