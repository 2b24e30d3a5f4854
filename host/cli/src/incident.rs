//! Turns a recorded decision into a scenario that expects what happened.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_files::{CLUSTER_FIELD, yaml};
use trimtab_journal::{Action, Entry};
use trimtab_loader::{Loader, recorded};
use trimtab_model::{Key, Pattern, text};
use trimtab_scenario::format::Observed;

use crate::commands::setup;

const HEADER: &str =
    "# This expects what was recorded. Change `expect` to what should have happened.\n";

/// A recorded action as a scenario's `expect.actions` names it.
pub fn action_name(action: &Action, target: &Key) -> String {
    let verb = &action.verb;
    if verb == "event" {
        let reason = action.body["reason"].as_str().unwrap_or_default();
        return format!("event {reason}");
    }
    let target = Pattern::from(target);
    if action.status {
        format!("{verb} status {target}")
    } else {
        format!("{verb} {target}")
    }
}

/// Writes the scenario to `path`, and beside it the component unless that is a bundled one.
pub fn write(loader: &Loader, journal: &Path, entry: &Entry, path: &Path) -> Result<()> {
    ensure!(!path.exists(), "{} exists already", path.display());
    let source = module_source(loader, journal, entry, path)?;
    let name = format!("decision {} about {}", entry.id, entry.object.key());
    let module = recorded::resource(&entry.module, &source);

    // A JSON map sorts its keys. Written in parts, the long list of objects comes last.
    let parts = [
        json!({"apiVersion": API_VERSION, "kind": "Scenario", "name": name}),
        json!({"modules": [module], "now": entry.time, "workloads": "frozen"}),
        json!({"steps": [{"expect": expectation(entry)}]}),
        json!({"objects": objects(entry), "observations": observations(entry)}),
    ];
    let mut text = HEADER.to_owned();
    for part in &parts {
        text.push_str(&yaml::to_string(part));
    }
    setup::write_file(path, text)
}

fn module_source(loader: &Loader, journal: &Path, entry: &Entry, path: &Path) -> Result<String> {
    if let Some((name, _)) = recorded::bundled(&entry.module.digest) {
        return Ok(format!("builtin:{name}"));
    }
    let bytes = recorded::component(loader, journal, &entry.module.digest)
        .context("the journal lacks the decision's component")?;
    let name = format!("{}-{}.wasm", entry.module.name, &text::digest(&bytes)[..12]);
    setup::write_file(&path.with_file_name(&name), bytes)?;
    Ok(format!("./{name}"))
}

fn expectation(entry: &Entry) -> Value {
    if let Some(error) = entry.plan.error() {
        return json!({"errors": [error]});
    }
    let mut done = Vec::new();
    for (action, target, outcome) in entry.actions() {
        if outcome.is_some_and(|outcome| outcome.outcome == "done") {
            done.push(action_name(action, &target));
        }
    }
    json!({"reasons": [entry.reason()], "actions": done})
}

fn objects(entry: &Entry) -> Vec<Value> {
    let mut objects = Vec::new();
    for (reference, value) in entry.reads.objects() {
        // Null stands for an object that was read as missing.
        if !value.is_object() {
            continue;
        }
        let mut object = value;
        let cluster = reference.key().kind.cluster.clone();
        if !cluster.is_empty() {
            object[CLUSTER_FIELD] = json!(cluster);
        }
        objects.push(object);
    }
    objects
}

fn observations(entry: &Entry) -> Vec<Observed> {
    let mut observations = Vec::new();
    for (check, result) in &entry.answers().probes {
        observations.extend(Observed::of(&check.address, result));
    }
    observations
}
