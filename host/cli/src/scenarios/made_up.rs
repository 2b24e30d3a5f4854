//! The scenario that `check -m MODULE -f FILES` starts from.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use trimtab_api::API_VERSION;
use trimtab_files::{Document, Lines, Place};
use trimtab_loader::{Loaded, Loader, ModuleSet, config};
use trimtab_scenario::format::Oracle;
use trimtab_scenario::invent::Subject;
use trimtab_scenario::{Scenario, Script};

use crate::args::{Check, Files};
use crate::commands::setup;
use crate::commands::sides::Sides;
use crate::modules;

/// What the stories are made for: the modules of `-m`, and those of `--against` if there are any.
pub struct MadeUp {
    pub old: Subject,
    pub new: Option<Subject>,
}

pub fn made_up(loader: &Loader, args: &Check) -> Result<MadeUp> {
    let loader = modules::in_namespace(loader, &args.modules);
    let Sides { old, mut new } = Sides::of_files(&args.modules, &args.against, &loader)?;
    config::set_from_flag(&mut new, "--against-set", &args.against_set)?;
    if args.against.is_empty() && args.against_set.is_empty() {
        new.clear();
    }

    // Both sides start from one state, which has the owners and the CRDs of either.
    let both = script(&[&old[..], &new].concat(), args)?;
    let subject = |loaded: &[Loaded]| -> Result<Subject> {
        let set = ModuleSet::new(loaded, args.modules.namespace.as_deref())?;
        let mut script = both.clone();
        script.module_sets = BTreeMap::from([(0, set.modules)]);
        let strings = |own: &Loaded| (own.name.clone(), trimtab_sandbox::strings(&own.bytes));
        let strings = loaded.iter().map(strings).collect();
        Ok(Subject { script, strings })
    };
    Ok(MadeUp {
        old: subject(&old)?,
        new: (!new.is_empty()).then(|| subject(&new)).transpose()?,
    })
}

/// A script with the oracles and no steps. A copy of its source, with steps, is a scenario that `test` runs.
fn script(loaded: &[Loaded], args: &Check) -> Result<Script> {
    let set = ModuleSet::new(loaded, args.modules.namespace.as_deref())?;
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
            .any(|own| *own != Oracle::NoFailure && !own.only_warns()),
        "--skip leaves nothing to check"
    );
    let mut value = json!({
        "apiVersion": API_VERSION,
        "kind": "Scenario",
        "name": "made-up scenarios",
        "modules": modules::list(&args.modules).modules,
        "set": settings(loaded, args),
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
