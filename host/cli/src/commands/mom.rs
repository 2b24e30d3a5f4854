//! The commands of multi-operator-manager's protocol.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use trimtab_api::Spec;
use trimtab_engine::Module;
use trimtab_loader::{Loaded, Loader, ModuleSet};
use trimtab_memory::Cluster;
use trimtab_model::text;
use trimtab_sandbox::World;

use super::{decide, setup};
use crate::args::{ApplyConfiguration, Files, Format, Modules};
use crate::mom::requests::{Given, Output};
use crate::{Verdict, modules, mom, render};

/// The manager passes only its own flags, and the same environment to each command. So the live
/// modules have a variable of their own, which `apply-configuration` does not read.
fn load(args: &Modules, with_live: bool, loader: &Loader) -> Result<Vec<Loaded>> {
    let mut args = args.clone();
    if args.modules.is_empty() && with_live {
        args.modules = ["TRIMTAB_MODULES", "TRIMTAB_LIVE_MODULES"]
            .map(modules::listed_in)
            .concat();
    }
    let mut loaded = modules::load(loader, &args)?;
    loaded.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(loaded)
}

pub fn declare(
    args: &Modules,
    list: fn(&[(&Spec, Module)]) -> Value,
    loader: &Loader,
) -> Result<Verdict> {
    let loaded = load(args, true, loader)?;
    let described = loaded
        .iter()
        .map(|module| Ok((module.spec(), module.describe(args.namespace.as_deref())?)));
    let mut out = render::stdout();
    render::data(
        &mut out,
        Format::Yaml,
        &list(&described.collect::<Result<Vec<_>>>()?),
    )?;
    out.flush()?;
    Ok(Verdict::Done)
}

/// As in the manager, the first entry that names a controller decides, and otherwise `*` does.
fn is_enabled(name: &str, controllers: &[String]) -> bool {
    let named = controllers
        .iter()
        .find(|entry| entry.strip_prefix('-').unwrap_or(entry) == name);
    named.map_or_else(
        || controllers.iter().any(|entry| entry == "*"),
        |entry| entry == name,
    )
}

pub fn apply(args: &ApplyConfiguration, world: World, loader: &Loader) -> Result<Verdict> {
    ensure!(
        args.input_dir.is_dir(),
        "--input-dir {} is not a folder",
        args.input_dir.display()
    );
    let loaded = load(&args.modules, world == World::Live, loader)?;
    let names: Vec<_> = loaded.iter().map(|module| module.name.clone()).collect();
    for name in args
        .controllers
        .iter()
        .map(|entry| entry.strip_prefix('-').unwrap_or(entry))
    {
        let hint = || text::suggestion(name, names.iter().map(String::as_str));
        ensure!(
            name == "*" || names.iter().any(|own| own == name),
            "--controllers: no module is named `{name}`{}",
            hint()
        );
    }
    let (enabled, others): (Vec<_>, Vec<_>) = (loaded.into_iter())
        .filter(|module| is_enabled(&module.name, &args.controllers))
        .partition(|module| module.component.world() == world);
    if let (World::Pure, Some(live)) = (world, others.first()) {
        bail!(
            "{} is a live module: it imports probes. Run it with apply-configuration-live",
            live.name
        );
    }

    let mut set = ModuleSet::new(&enabled, args.modules.namespace.as_deref())?;
    // The manager gathers every cluster's objects into one tree.
    for cluster in set
        .clusters
        .values_mut()
        .filter(|cluster| cluster.files.is_empty())
    {
        cluster.files.push(args.input_dir.clone());
    }
    let (now, observations) = (args.now, args.observations.clone());
    let files = Files {
        files: vec![args.input_dir.clone()],
        now,
        observations,
        ..Files::default()
    };
    let (state, now) = (setup::state(&files, &set)?, setup::now(&files));
    let identity = |meta: &Value| json!({"uid": meta["uid"], "resourceVersion": meta["resourceVersion"], "generation": meta["generation"]});
    let given: Given = state
        .objects()
        .map(|(key, value)| (key, identity(&value["metadata"])))
        .collect();
    let mut engine = trimtab_memory::start(
        &Cluster::new(state.catalog.clone(), state.objects(), now),
        set.shadowed(),
        0,
    );
    match setup::observations(&files)? {
        Some(observations) => engine.observe(observations),
        None => engine.enable_probes(),
    }
    let decisions = decide::all(engine, now)?;
    let failed = decide::log(&decisions, false);

    let (mut output, mut results) = (Output::default(), Vec::new());
    for name in &names {
        let Some(module) = enabled.iter().find(|module| module.name == *name) else {
            results.push(json!({"controllerName": name, "status": "Skipped"}));
            continue;
        };
        let (shadow, mut errors) = (
            set.modules
                .iter()
                .any(|own| *own.name == **name && own.shadow),
            Vec::new(),
        );
        for decision in decisions
            .iter()
            .filter(|decision| *decision.input.module.name == **name)
        {
            match &decision.result {
                Ok(_) if shadow => {}
                Ok(_) => output.add(decision, module.spec(), &given),
                Err(fault) => {
                    let cause = decision.secrets().scrub(&fault.message);
                    errors.push(
                        json!({"message": format!("{}: {cause}", decision.input.object.key())}),
                    );
                }
            }
        }
        results.push(match errors.is_empty() {
            true => json!({"controllerName": name, "status": "Succeeded"}),
            false => json!({"controllerName": name, "status": "Failed", "errors": errors}),
        });
    }
    mom::tree::write(&args.output_dir, output.finish(results))?;
    Ok(Verdict::finding_if(failed))
}
