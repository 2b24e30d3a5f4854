//! The modules of a scenario, as its steps change them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use trimtab_engine::Module;
use trimtab_loader::{Loaded, Loader, ModuleSet, Resource};
use trimtab_model::text;
use trimtab_scenario::format::Swap;
use trimtab_scenario::{Scenario, StepKind};

/// By the number of steps that are done, the modules that run from then on.
pub fn after_each_step(
    loader: &Loader,
    scenario: &Scenario,
    mut loaded: Vec<Loaded>,
    first: &ModuleSet,
) -> Result<BTreeMap<usize, Vec<Arc<Module>>>> {
    let mut running = first.modules.clone();
    let mut sets = BTreeMap::from([(0, running.clone())]);
    for (index, step) in scenario.steps.iter().enumerate() {
        let before = loaded.clone();
        let next = match &step.kind {
            StepKind::Set(settings) => set(&mut loaded, settings),
            StepKind::Swap(change) => swap(loader, scenario, &mut loaded, change),
            StepKind::Add(entry) => add(loader, scenario, &mut loaded, entry),
            StepKind::Remove(name) => remove(&mut loaded, name),
            _ => continue,
        };
        let mut next = next.with_context(|| step.place.clone())?.modules;

        // A module that is new to the engine decides every object again. That would hide an object
        // which is lost on its way between a canary and a module that has not changed.
        if running
            .iter()
            .chain(&next)
            .any(|own| own.canary().is_some())
        {
            keep_unchanged(&mut next, &running, &before, &loaded);
        }
        running = next;
        sets.insert(index + 1, running.clone());
    }
    Ok(sets)
}

fn keep_unchanged(
    next: &mut [Arc<Module>],
    running: &[Arc<Module>],
    before: &[Loaded],
    after: &[Loaded],
) {
    for module in next {
        let has_name = |loaded: &&Loaded| *loaded.name == *module.name;
        if let Some(old) = before.iter().find(has_name)
            && after
                .iter()
                .find(has_name)
                .is_some_and(|new| new.is_same(old))
            && let Some(same) = running.iter().find(|own| own.name == module.name)
        {
            *module = same.clone();
        }
    }
}

pub fn resources(scenario: &Scenario, entry: &Value) -> Result<Vec<Resource>> {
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

pub fn set(loaded: &mut [Loaded], settings: &Map<String, Value>) -> Result<ModuleSet> {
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
        Some(name) => index_of(loaded, name)?,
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

fn add(
    loader: &Loader,
    scenario: &Scenario,
    loaded: &mut Vec<Loaded>,
    entry: &Value,
) -> Result<ModuleSet> {
    for resource in resources(scenario, entry)? {
        loaded.push(loader.load(resource)?);
    }
    trimtab_loader::check_names(loaded)?;
    ModuleSet::new(loaded, None)
}

fn remove(loaded: &mut Vec<Loaded>, name: &str) -> Result<ModuleSet> {
    loaded.remove(index_of(loaded, name)?);
    ModuleSet::new(loaded, None)
}

fn index_of(loaded: &[Loaded], name: &str) -> Result<usize> {
    let names = || loaded.iter().map(|module| &*module.name);
    let index = loaded.iter().position(|own| own.is_called(name));
    index.with_context(|| {
        let suggestion = text::suggestion(name, names());
        format!("no module is named `{name}`{suggestion}")
    })
}
