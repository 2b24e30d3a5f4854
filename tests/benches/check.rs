//! `trimtab check`: how soon it finds a fault, and what a proof costs.

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, example, released_example};

use crate::table::{Samples, Table};
use crate::{Size, objects};

const WITH_SCENARIO: [&str; 5] = [
    "by-name",
    "newest-generation",
    "stale-rollout",
    "job-hash",
    "desired-hash",
];
const WITHOUT_SCENARIO: [&str; 6] = [
    "never-prunes",
    "far-child",
    "wide-prune",
    "stale-rollout",
    "gives-up",
    "job-hash",
];

/// The others take half as long, or less.
const SLOW_EXAMPLES: [&str; 2] = ["deployed-flag", "rules/web-app"];

pub fn run(size: Size, table: &mut Table) {
    let naive = |file: &str| example(&format!("naive/{file}"));
    let with = WITH_SCENARIO.map(|name| vec![naive(&format!("{name}.yaml"))]);
    let without = WITHOUT_SCENARIO.map(|name| {
        vec![
            format!("--module={}", naive(&format!("{name}.wasm"))),
            format!("--file={}", naive("crd.yaml")),
            format!("--file={}", naive("samples.yaml")),
        ]
    });
    for (how, commands) in [("its scenario", &with[..]), ("no scenario", &without[..])] {
        let slowest = |_| {
            commands
                .iter()
                .map(|args| seconds(args, 1))
                .fold(0.0, f64::max)
        };
        table.alone(
            &format!("`check` finds the slowest naive module's fault, with {how}"),
            "s",
            &(0..size.rounds).map(slowest).collect(),
        );
    }

    let slowest = SLOW_EXAMPLES.map(|name| {
        let [module, crd, state] =
            ["module", "crd", "state"].map(|own| example(&format!("{name}/{own}.yaml")));
        seconds(
            &[
                format!("-m={module}"),
                format!("-f={crd}"),
                format!("-f={state}"),
            ],
            0,
        )
    });
    table.alone(
        "`check` passes the slowest example, with no scenario",
        "s",
        &Samples(vec![slowest.into_iter().fold(0.0, f64::max)]),
    );

    let depth = format!("--depth={}", if size.divisor == 1 { 2 } else { 0 });
    let scratch = Scratch::default();
    let five_owners = json!({
        "apiVersion": "trimtab.dev/v1",
        "kind": "Scenario",
        "modules": [scratch.file("module.yaml", objects::owners_module())],
        "files": [released_example("generation-gate/crd.yaml")],
        "objects": Vec::from_iter((0..5).map(|index| objects::owner("a", index))),
        "steps": [{"expect": {"count": {"ConfigMap": 5}}}],
    });
    let args = [scratch.file("five.json", five_owners.to_string()), depth];
    table.alone(
        "`check` proves five independent owners",
        "s",
        &Samples(vec![seconds(&args, 0)]),
    );
}

/// How long the search takes. The command must exit with `code`.
fn seconds(args: &[String], code: i32) -> f64 {
    let scratch = Scratch::default();
    let check = Trimtab::new(["check", "-o", "json"]).args(args);
    let found: Value = check.folder(scratch.path("")).run().exits(code).json();
    found["scenarios"][0]["search"]["seconds"].as_f64().unwrap()
}
