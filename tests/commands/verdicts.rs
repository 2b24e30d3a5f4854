//! A failure is never exit 0.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, example, profile};

fn scenario(scratch: &Scratch, fields: Value) -> String {
    let mut scenario = json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "name": "s",
        "modules": [example("generation-gate/module.yaml")],
        "files": [example("generation-gate/crd.yaml"), example("generation-gate/state.yaml")],
        "steps": [{"expect": {"cel": ["true"]}}]});
    json_patch::merge(&mut scenario, &fields);
    scratch.file("scenario.yaml", scenario.to_string())
}

/// The exit status when nobody reads standard output.
fn status_unread(args: &[&str]) -> Option<i32> {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(profile().join("trimtab"));
    command
        .args(args)
        .env("TRIMTAB_CACHE_DIR", profile().join("compile-cache"))
        .stdout(writer)
        .stderr(Stdio::null());
    command.status().unwrap().code()
}

#[test]
fn a_closed_pipe_changes_neither_the_verdict_nor_the_report() {
    let scratch = Scratch::default();
    let report = scratch.path("report.xml");
    let failing = scenario(&scratch, json!({"steps": [{"expect": {"cel": ["false"]}}]}));
    assert_eq!(
        status_unread(&["test", &failing, "--junit", &report]),
        Some(1)
    );
    assert!(
        std::fs::read_to_string(&report)
            .unwrap()
            .contains("<failure")
    );

    let state = example("generation-gate");
    let module = example("generation-gate/module.yaml");
    let other = "--against-set=conditionType=Other";
    assert_eq!(
        status_unread(&["diff", "-f", &state, "-m", &module, other]),
        Some(1)
    );
    assert_eq!(
        status_unread(&["plan", "-f", &state, "-m", &module]),
        Some(0)
    );
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let scratch = Scratch::default();
    let passing = scenario(&scratch, json!({}));
    let below_a_file = format!("{passing}/report");
    for flag in ["--junit", "--html"] {
        let output = Trimtab::new(["test", &passing, flag, &below_a_file]).run();
        output.exits(2).logs("cannot write");
    }
}

#[test]
fn a_fault_that_never_strikes_fails_its_scenario() {
    let scratch = Scratch::default();
    for fault in [
        json!({"inject": "recreate", "target": "IngressController/no/such", "afterStep": 0}),
        json!({"inject": "crash", "afterStep": 7}),
    ] {
        let path = scenario(&scratch, json!({"faults": [fault]}));
        let output = Trimtab::new(["test", &path]).run();
        output.exits(1).prints("a fault never struck");
    }
}
