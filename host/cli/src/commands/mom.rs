//! The commands of multi-operator-manager's protocol.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use trimtab_api::Spec;
use trimtab_engine::{Decision, Module};
use trimtab_files::State;
use trimtab_loader::{Loaded, Loader, ModuleSet};
use trimtab_memory::Cluster;
use trimtab_mom::{Controllers, Output};
use trimtab_sandbox::World;

use super::decide;
use super::setup;
use crate::args::{ApplyConfiguration, Files, Format, Modules};
use crate::{Verdict, modules, render};

/// The manager passes only its own flags, and the same environment to each command. So the live
/// modules have a variable of their own, which `apply-configuration` does not read.
fn load(args: &Modules, with_live: bool, loader: &Loader) -> Result<Vec<Loaded>> {
    let mut args = args.clone();
    if args.modules.is_empty() && with_live {
        args.modules = modules::listed_in("TRIMTAB_MODULES");
        args.modules
            .extend(modules::listed_in("TRIMTAB_LIVE_MODULES"));
    }
    let mut loaded = modules::load(loader, &args)?;
    loaded.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(loaded)
}

/// `input-resources` or `output-resources`, as `list` says.
pub fn declare(
    args: &Modules,
    list: fn(&[(&Spec, Module)]) -> Value,
    loader: &Loader,
) -> Result<Verdict> {
    let loaded = load(args, true, loader)?;
    let mut described = Vec::new();
    for module in &loaded {
        described.push((module.spec(), module.describe(args.namespace.as_deref())?));
    }
    let mut out = render::stdout();
    render::data(&mut out, Format::Yaml, &list(&described))?;
    out.flush()?;
    Ok(Verdict::Done)
}

/// One pass with the modules of `world`.
pub fn apply(args: &ApplyConfiguration, world: World, loader: &Loader) -> Result<Verdict> {
    ensure!(
        args.input_dir.is_dir(),
        "--input-dir {} is not a folder",
        args.input_dir.display()
    );
    let loaded = load(&args.modules, world == World::Live, loader)?;
    let enabled = enabled_modules(&loaded, &args.controllers, world)?;

    let mut set = ModuleSet::new(&enabled, args.modules.namespace.as_deref())?;
    // The manager gathers every cluster's objects into one tree.
    for cluster in set.clusters.values_mut() {
        if cluster.files.is_empty() {
            cluster.files.push(args.input_dir.clone());
        }
    }
    let files = Files {
        files: vec![args.input_dir.clone()],
        now: args.now,
        observations: args.observations.clone(),
        ..Files::default()
    };
    let state = setup::state(&files, &set)?;
    let decisions = decide_once(&state, &set, &files)?;
    let has_failed = decide::log(&decisions);

    let mut output = Output::new(state.objects());
    for module in &loaded {
        if enabled.iter().all(|other| other.name != module.name) {
            output.skip(&module.name);
            continue;
        }
        let all = decisions.iter().map(Arc::as_ref);
        let own = all.filter(|decision| *decision.input.module.name == *module.name);
        output.add(&module.name, module.spec(), own);
    }
    output.write(&args.output_dir)?;
    Ok(Verdict::finding_if(has_failed))
}

fn enabled_modules(loaded: &[Loaded], controllers: &[String], world: World) -> Result<Vec<Loaded>> {
    let names: Vec<_> = loaded.iter().map(|module| module.name.as_str()).collect();
    let controllers = Controllers::new(controllers, &names).context("--controllers")?;
    let mut enabled = Vec::new();
    for module in loaded {
        if !controllers.is_enabled(&module.name) {
            continue;
        }
        if module.component.world() == world {
            enabled.push(module.clone());
        } else if world == World::Pure {
            bail!(
                "{} is a live module: it imports probes. Run it with apply-configuration-live",
                module.name
            );
        }
    }
    Ok(enabled)
}

fn decide_once(state: &State, set: &ModuleSet, files: &Files) -> Result<Vec<Arc<Decision>>> {
    let now = setup::now(files);
    let cluster = Cluster::new(state.catalog.clone(), state.objects(), now);
    let preview = decide::preview_with_probes(cluster, files)?;
    Ok(decide::all(&preview, set))
}
