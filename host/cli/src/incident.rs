//! Turns a recorded decision into a scenario that expects what happened.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use trimtab_api::API_VERSION;
use trimtab_files::{CLUSTER_FIELD, yaml};
use trimtab_journal::Entry;
use trimtab_loader::{Loader, recorded};
use trimtab_model::Pattern;
use trimtab_scenario::format::Observed;

use crate::commands::setup;

/// An action as a scenario names it.
pub fn deed(action: &Value, target: &trimtab_model::Key) -> String {
    match action["verb"].as_str().unwrap_or_default() {
        "event" => format!(
            "event {}",
            action["body"]["reason"].as_str().unwrap_or_default()
        ),
        verb => format!(
            "{verb} {}{}",
            if action["status"] == true {
                "status "
            } else {
                ""
            },
            Pattern::from(target)
        ),
    }
}

pub fn write(loader: &Loader, journal: &Path, entry: &Entry, path: &Path) -> Result<()> {
    ensure!(!path.exists(), "{} exists already", path.display());
    let source = match recorded::bundled(&entry.module.digest) {
        Some((name, _)) => format!("builtin:{name}"),
        None => {
            let bytes = recorded::component(loader, journal, &entry.module.digest)
                .context("the journal lacks the decision's component")?;
            let name = format!(
                "{}-{}.wasm",
                entry.module.name,
                &trimtab_model::text::digest(&bytes)[..12]
            );
            setup::write_file(&path.with_file_name(&name), bytes)?;
            format!("./{name}")
        }
    };
    let object = |(reference, value): &(trimtab_journal::Reference, Value)| {
        let (mut value, cluster) = (
            Some(value.clone()).filter(Value::is_object)?,
            reference.key().kind.cluster,
        );
        (!cluster.is_empty()).then(|| value[CLUSTER_FIELD] = json!(cluster));
        Some(value)
    };
    let answers = entry.answers();
    let observations = answers
        .probes
        .iter()
        .filter_map(|(check, seen)| Observed::of(&check.address, seen));
    let done = entry
        .actions()
        .filter(|(.., outcome)| outcome.is_some_and(|outcome| outcome.outcome == "done"));
    let expect = match entry.plan["error"].as_str() {
        Some(error) => json!({"errors": [error]}),
        None => {
            json!({"reasons": [entry.reason()], "actions": Vec::from_iter(done.map(|(action, target, _)| deed(action, &target)))})
        }
    };
    let parts = [
        json!({"apiVersion": API_VERSION, "kind": "Scenario", "name": format!("decision {} about {}", entry.id, entry.object.key())}),
        json!({"modules": [recorded::resource(&entry.module, &source)], "now": entry.time, "workloads": "frozen"}),
        json!({"steps": [{"expect": expect}]}),
        json!({"objects": Vec::from_iter(entry.reads.objects.iter().filter_map(object)), "observations": Vec::from_iter(observations)}),
    ];
    let head = "# This expects what was recorded. Change `expect` to what should have happened.\n";
    setup::write_file(
        path,
        parts
            .iter()
            .map(yaml::to_string)
            .fold(head.to_owned(), |text, part| text + &part),
    )
}
