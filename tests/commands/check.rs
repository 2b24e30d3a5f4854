//! `trimtab check`.

use trimtab_testkit::{Scratch, Trimtab, example};

#[test]
fn each_naive_module_is_caught_with_one_fault_and_the_saved_scenario_fails() {
    let scratch = Scratch::default();
    for (name, fault) in [
        ("by-name", "recreate"),
        ("newest-generation", "earlyStep"),
        ("stale-rollout", "hostFirst"),
        ("job-hash", "jobCleanUp"),
        ("desired-hash", "outsideEdit"),
    ] {
        let check = || {
            Trimtab::new(["check", &example(&format!("naive/{name}.yaml"))])
                .folder(scratch.path(""))
        };
        let search =
            check().args(["-o", "json"]).run().exits(1).json()["scenarios"][0]["search"].take();
        assert_eq!(
            (
                &search["faults"][0]["inject"],
                search["faults"].as_array().unwrap().len()
            ),
            (&fault.into(), 1),
            "{name}"
        );
        check().run().exits(1).prints("   1. ").prints("FAULT: ");
        Trimtab::new(["test", &scratch.path(&format!("{name}.failure.yaml"))])
            .run()
            .exits(1)
            .prints("FAULT: ");
    }
}

macro_rules! proofs {
    ($($test:ident: $folder:literal,)*) => {
        $(#[test]
        fn $test() {
            let scratch = Scratch::default();
            let found = Trimtab::new(["check", "-o", "json", &example($folder)]).folder(scratch.path("")).run().json();
            for scenario in found["scenarios"].as_array().unwrap() {
                let search = &scenario["search"];
                assert!(scenario["failure"].is_null() && search["complete"] == true && search["depth"] == 2, "{}\n{search:#}", scenario["failure"]);
                assert_eq!(search["skipped"], serde_json::json!([]));
            }
        })*
    };
}

proofs! {
    version_annotation_holds_under_two_faults: "version-annotation",
    generation_gate_holds_under_two_faults: "generation-gate",
    deployed_flag_holds_under_two_faults: "deployed-flag",
    workload_holds_under_two_faults: "workload",
    endpoint_health_holds_under_two_faults: "endpoint-health",
    cluster_version_holds_under_two_faults: "cluster-version",
    rotating_password_holds_under_two_faults: "rotating-password",
    secret_copier_holds_under_two_faults: "secret-copier",
    website_holds_under_two_faults: "website",
    the_policies_hold_under_two_faults: "rules",
}

#[test]
fn a_search_that_is_cut_short_is_no_proof() {
    let check = || Trimtab::new(["check", &example("workload"), "--depth=8", "--time=1s"]);
    let output = check().run().exits(0).prints("CUT").prints("no proof");
    assert!(!output.stdout.contains("Complete") && !output.stdout.contains("ok "));
    assert_eq!(
        check().args(["-o", "json"]).run().json()["scenarios"][0]["search"]["complete"],
        false
    );
}

#[test]
fn the_built_in_invariants_need_no_set_up() {
    let scratch = Scratch::default();
    scratch.module("unruly");
    let check = |act: &str, invariant: &str| {
        let scenario = format!("apiVersion: trimtab.dev/v1\nkind: Scenario\nmodules: [./unruly.wasm]
objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{act: {act}}}}}]\ninvariants:\n  - {{name: rule, always: '{invariant}'}}");
        Trimtab::new(["check", &scratch.file("s.yaml", scenario)])
            .folder(scratch.path(""))
            .run()
    };
    check("flip", "true").exits(1).prints("it does not settle");
    check("panic", "true")
        .exits(1)
        .prints("the flux is too high");
    assert_eq!(
        check("behave", "ConfigMap.a ==")
            .exits(2)
            .logs("s.yaml:6: bad CEL")
            .stdout,
        ""
    );
}

#[test]
fn what_it_once_found_stays_fixed() {
    Trimtab::new(["test"])
        .args([trimtab_testkit::root().join("tests/scenarios")])
        .run()
        .exits(0)
        .prints(" 0 failed");
}

#[test]
fn a_write_after_settling_and_a_generation_from_the_future_are_found() {
    let scratch = Scratch::default();
    scratch.module("unruly");
    let check = |rest: &str| {
        let scenario = format!(
            "apiVersion: trimtab.dev/v1\nkind: Scenario\nsteps: [{{advance: 500ms}}, {{expect: {{absent: [ConfigMap/none]}}}}]\n{rest}"
        );
        Trimtab::new(["check", &scratch.file("s.yaml", scenario)])
            .folder(scratch.path(""))
            .run()
            .exits(1)
    };
    check("modules: [./unruly.wasm]\nobjects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {act: stamp}}]")
        .prints("it writes again once it has settled");
    check("
modules:
  - apiVersion: trimtab.dev/v1
    kind: ReconcileModule
    metadata: {name: ahead}
    spec:
      source: builtin:generation-gate
      config:
        owner: {apiVersion: a.dev/v1, kind: Owner}
        children: [{template: {apiVersion: a.dev/v1, kind: Child, metadata: {name: c}, status: {observedGeneration: 9}}}]
objects:
  - {apiVersion: a.dev/v1, kind: Owner, metadata: {name: a, namespace: default}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: children.a.dev}
    spec: {group: a.dev, scope: Namespaced, names: {kind: Child, plural: children}, versions: [{name: v1, served: true}]}")
    .prints("observedGeneration is ahead of the generation");
}

#[test]
fn a_swap_leaves_the_old_modules_plan_in_flight() {
    let scratch = Scratch::default();
    let module = |version: &str| {
        format!(
            "{{apiVersion: trimtab.dev/v1, kind: ReconcileModule, metadata: {{name: m}}, spec: {{source: 'builtin:rules', config:
      {{match: {{apiVersion: v1, kind: ConfigMap, name: a}}, rules: [{{name: a, mutate: {{data: {{by: {version}}}}}}}]}}}}}}"
        )
    };
    let scenario = format!(
        "apiVersion: trimtab.dev/v1
kind: Scenario
modules: [{}]
objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}]
invariants:
  - {{name: the old module has ended, of: ConfigMap/a, eachChange: \"!('swapped' in ConfigMap) || after.?data.by.orValue('') != 'old'\"}}
skipFaults: [outsideEdit, recreate]
steps:
  - swap: {{to: {}}}
  - apply: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: swapped}}}}
  - expect: {{cel: [\"ConfigMap.a.data.by == 'new'\"]}}",
        module("old"),
        module("new")
    );
    let path = scratch.file("s.yaml", scenario);
    Trimtab::new(["test", &path]).run().exits(0);
    let check = Trimtab::new(["check", &path]).folder(scratch.path(""));
    let output = check.run().exits(1);
    output
        .prints("with 2 faults")
        .prints("the old module has ended");
}
