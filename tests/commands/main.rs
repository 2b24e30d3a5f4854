//! The commands as a user runs them, on files.

mod admission;
mod alerts;
mod browser;
mod chart;
mod check;
mod children;
mod clusters;
mod diff;
mod digests;
mod findings;
mod frozen;
mod gate;
mod history;
mod input;
mod inspect;
mod installing;
mod journal;
mod limits;
mod made_up;
mod made_up_change;
mod made_up_set;
mod made_up_world;
mod manual;
mod mistakes;
mod modules;
mod mom;
mod no_harm;
mod plan;
mod probes;
mod pull_request;
mod random;
mod rules;
mod sandbox;
mod scaffold;
mod scenarios;
mod secrets;
mod simulate;
mod support;
mod swapping;
mod validation;
mod verdicts;

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Trimtab, example};

const NOW: &str = "2026-01-01T00:00:00Z";

/// `command` on an example's state and module, at a fixed time.
fn on_example(command: &str, name: &str) -> Trimtab {
    let module = example(&format!("{name}/module.yaml"));
    Trimtab::new([command, "--now", NOW, "-f", &example(name), "-m", &module])
}

/// A copy of an example's file, with `new` in the one place of `old`.
fn changed_example(scratch: &Scratch, file: &str, old: &str, new: &str) -> String {
    let text = std::fs::read_to_string(example(file)).unwrap();
    assert_eq!(text.matches(old).count(), 1, "{file}: {old}");
    scratch.file(&format!("changed/{file}"), text.replace(old, new))
}

/// `check` with no scenario, of `module` on the samples of the example in `folder`.
fn check_example(scratch: &Scratch, folder: &str, module: &str) -> Trimtab {
    let mut check = Trimtab::new(["check", "-m", module]).folder(scratch.path(""));
    for name in ["crd", "state"] {
        let file = example(&format!("{folder}/{name}.yaml"));
        if std::fs::exists(&file).unwrap() {
            check = check.args(["-f", &file]);
        }
    }
    check
}

/// `test` must fail on the last scenario that `check` has saved.
fn fails_test_too(scratch: &Scratch, check: &Output) {
    let (_, rest) = check.stdout.rsplit_once("Saved as ").unwrap();
    let (saved, _) = rest.split_once(',').unwrap();
    Trimtab::new(["test", &scratch.path(saved)])
        .run()
        .exits(1)
        .prints("0 passed, 1 failed");
}

/// A ConfigMap that asks the tests' own module for `act`.
fn act(act: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": act}, "data": {"act": act}})
}

/// A file with one ReconcileModule.
fn resource(scratch: &Scratch, name: &str, spec: Value) -> String {
    let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": name}, "spec": spec});
    scratch.file(
        &format!("{name}.yaml"),
        trimtab_files::yaml::to_string(&resource),
    )
}

/// `command` with the tests' own module on `objects`.
fn unruly(scratch: &Scratch, command: &str, objects: &[Value]) -> Trimtab {
    let limits = json!({"fuel": "300M", "planSize": "1Mi", "reads": 100, "actions": 1000});
    let spec =
        json!({"source": scratch.module("unruly"), "limits": limits, "namespaces": ["default"]});
    Trimtab::new([
        command,
        "--now",
        NOW,
        "-f",
        "-",
        "-m",
        &resource(scratch, "unruly", spec),
    ])
    .stdin(list(objects))
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// The item of a List with this kind and name, or null.
fn item(list: &Value, kind: &str, name: &str) -> Value {
    let mut items = list["items"].as_array().unwrap().iter();
    items
        .find(|item| item["kind"] == kind && item["metadata"]["name"] == name)
        .cloned()
        .unwrap_or_default()
}
