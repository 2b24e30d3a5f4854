//! The scenario that `check -m MODULE -f FILES` starts from.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use trimtab_api::API_VERSION;
use trimtab_files::{Document, Lines, Place};
use trimtab_loader::{Loaded, Loader, ModuleSet};
use trimtab_scenario::format::Oracle;
use trimtab_scenario::{Scenario, Script};

use crate::args::{Check, Files};
use crate::commands::setup;
use crate::modules;

/// A script with the oracles and no steps. A copy of its source, with steps, is a scenario that `test` runs.
pub fn made_up(loader: &Loader, args: &Check) -> Result<Script> {
    let loaded = modules::load(loader, &args.modules)?;
    let set = ModuleSet::new(&loaded, args.modules.namespace.as_deref())?;
    let files = Files {
        files: args.files.clone(),
        ..Files::default()
    };
    let state = setup::state(&files, &set)?;

    let mut oracles = Vec::from(Oracle::ALL);
    oracles.retain(|oracle| !args.skip.contains(oracle));
    ensure!(
        oracles
            .iter()
            .any(|own| !matches!(own, Oracle::NoFailure | Oracle::StaleStatus)),
        "--skip leaves nothing to check"
    );
    let mut value = json!({
        "apiVersion": API_VERSION,
        "kind": "Scenario",
        "name": "made-up scenarios",
        "modules": modules::list(&args.modules).modules,
        "set": settings(&loaded, args),
        "namespace": args.modules.namespace,
        "asNew": true,
        "oracles": oracles,
    });
    if args.files.iter().any(|path| path == Path::new("-")) {
        value["objects"] = state.objects().map(|(_, object)| object).collect();
    } else {
        value["files"] = json!(args.files);
    }

    let place = Place::file(&loaded[0].name);
    let scenario = Scenario::read(
        Document {
            value,
            place: place.clone(),
        },
        Lines::all_at(place),
        Path::new("made-up"),
    )?;
    let objects = state.objects().collect();
    Ok(Script::new(
        scenario,
        state.catalog,
        objects,
        BTreeMap::from([(0, set.modules)]),
    ))
}

/// A scenario reads neither flags nor the environment, so it states the keys that those may have set.
fn settings(loaded: &[Loaded], args: &Check) -> Map<String, Value> {
    let mut settings = Map::new();
    for module in loaded {
        let from_flags = args.modules.settings.iter().filter_map(|setting| {
            let (key, _) = setting.split_once('=')?;
            Some(key.rsplit(':').next()?.to_owned())
        });
        for key in from_flags.chain(module.spec().config_from_env.keys().cloned()) {
            let top = key.split('.').next().unwrap_or_default();
            if let Some(value) = module.config.get(top) {
                settings.insert(format!("{}:{top}", module.name), value.clone());
            }
        }
    }
    settings
}
