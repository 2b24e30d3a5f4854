//! `-m`, `--set` and the ReconcileModule.

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, example};

use crate::{on_example, resource};

fn config(command: Trimtab) -> Value {
    command.args(["-o", "json"]).run().exits(0).json()["modules"][0]["config"].take()
}

#[test]
fn set_is_typed_by_the_schema_and_beats_the_environment() {
    let inspect = || Trimtab::new(["inspect", &example("version-annotation/module.yaml")]);
    let with_env = |value| inspect().env("OPERATOR_IMAGE_VERSION", value);
    assert_eq!(
        [config(inspect()), config(with_env(""))],
        [json!({}), json!({})]
    );
    assert_eq!(config(with_env("4.20")), json!({"version": "4.20"}));
    assert_eq!(
        config(with_env("4.20").args(["--set", "version=4.10"])),
        json!({"version": "4.10"})
    );
    let gate = Trimtab::new([
        "inspect",
        &example("generation-gate/module.yaml"),
        "--set",
        "children.0.createOnly=yes",
    ]);
    assert_eq!(config(gate)["children"][0]["createOnly"], true);
}

#[test]
fn an_empty_version_is_no_version() {
    let plan = |name| on_example("plan", name).args(["-o", "json"]);
    for name in ["version-annotation", "generation-gate"] {
        assert_eq!(
            plan(name).args(["--set", "version="]).run().exits(0),
            plan(name).run()
        );
    }
}

#[test]
fn a_source_is_found_beside_its_resource() {
    let scratch = Scratch::default();
    scratch.module("unruly");
    Trimtab::new([
        "inspect",
        &resource(&scratch, "near", json!({"source": "./unruly.wasm"})),
    ])
    .run()
    .exits(0)
    .prints("trimtab/near");
}

#[test]
fn namespaces_and_a_selector_narrow_what_is_reconciled() {
    let scratch = Scratch::default();
    let decisions = |mut spec: Value| {
        spec["source"] = "builtin:version-annotation".into();
        let state = [
            "-f".into(),
            example("version-annotation"),
            "-f".into(),
            example("generation-gate"),
        ];
        let plan = Trimtab::new(["plan", "-o", "json", "-m", &resource(&scratch, "m", spec)])
            .args(state)
            .run();
        plan.exits(0).json()["decisions"].as_array().unwrap().len()
    };
    let selector = json!({"matchLabels": {"trimtab.dev/child": "true"}});
    assert_eq!(
        [
            json!({}),
            json!({"namespaces": ["csi"]}),
            json!({"selector": selector})
        ]
        .map(decisions),
        [3, 2, 1]
    );
}
