//! `--observations`.

use serde_json::json;
use trimtab_testkit::{Scratch, Trimtab, example};

use crate::on_example;

#[test]
fn a_components_imports_prove_its_world() {
    for (name, _) in trimtab_bundled::MODULES {
        let world = Trimtab::new(["inspect", name, "-o", "json"])
            .run()
            .exits(0)
            .json()["modules"][0]["world"]
            .take();
        assert_eq!(
            world,
            if *name == "endpoint-health" {
                "live"
            } else {
                "pure"
            }
        );
    }
}

#[test]
fn offline_results_come_from_a_file_or_are_unavailable() {
    for command in ["plan", "simulate"] {
        on_example(command, "endpoint-health")
            .run()
            .exits(0)
            .prints("this host does not probe");
        let observed = on_example(command, "endpoint-health").args([
            "--observations",
            &example("endpoint-health/observations.yaml"),
        ]);
        observed.run().exits(0).prints("answers with status 503");
    }
}

#[test]
fn a_bad_result_names_its_file_and_entry() {
    let scratch = Scratch::default();
    for (entry, cause) in [
        (
            json!({"target": "http://a.example", "staus": 200}),
            "did you mean `status`?",
        ),
        (
            json!({"target": "http://a.example"}),
            "observations[0]: give exactly one of",
        ),
        (
            json!({"target": "a.example", "status": 200}),
            "observations[0]: target: ",
        ),
    ] {
        let file = json!({"apiVersion": "trimtab.dev/v1", "kind": "Observations", "observations": [entry]});
        let path = scratch.file("seen.yaml", file.to_string());
        on_example("plan", "endpoint-health")
            .args(["--observations", &path])
            .run()
            .exits(2)
            .logs(&path)
            .logs(cause);
    }
}
