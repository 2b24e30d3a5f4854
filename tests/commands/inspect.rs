use serde_json::{Value, json};
use trimtab_testkit::{Trimtab, example};

#[test]
fn it_shows_what_a_module_may_touch() {
    let inspect = || Trimtab::new(["inspect", "-m", &example("deployed-flag/module.yaml")]);
    inspect()
        .run()
        .exits(0)
        .prints("runs as  trimtab/dataplane")
        .prints("Job (batch/v1): read, create, patch");
    let module = inspect().args(["-o", "json"]).run().exits(0).json()["modules"][0].take();
    assert_eq!(
        (&module["world"], &module["manifest"]["resyncSeconds"]),
        (&json!("pure"), &json!(600))
    );
    assert_eq!(
        module["manifest"]["reconciles"][0]["verbs"],
        json!(["read", "patch", "status"])
    );
}

#[test]
fn a_module_that_lacks_its_config_shows_what_it_needs() {
    let inspect = || Trimtab::new(["inspect", "generation-gate"]);
    inspect()
        .run()
        .exits(0)
        .prints("owner object, required")
        .prints("depends on its config");
    assert_eq!(
        inspect().args(["-o", "json"]).run().json()["modules"][0]["manifest"],
        Value::Null
    );
}
