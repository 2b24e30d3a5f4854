//! `trimtab check -m MODULE -f FILES`, which needs no scenario.

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, example};

use crate::{check_example, fails_test_too};

fn check_naive(name: &str, scratch: &Scratch) -> Trimtab {
    let [module, crd, samples] = [&format!("{name}.wasm"), "crd.yaml", "samples.yaml"]
        .map(|file| example(&format!("naive/{file}")));
    Trimtab::new(["check", "-m", &module, "-f", &crd, "-f", &samples]).folder(scratch.path(""))
}

/// The result itself, which follows the warnings.
fn last(output: &Value) -> &Value {
    output["scenarios"].as_array().unwrap().last().unwrap()
}

#[test]
fn each_oracle_catches_a_module_that_passes_its_own_scenario() {
    for (name, oracle, told) in [
        ("never-prunes", "sameEnd", r#"{"spec":{"port":null}}"#),
        ("far-child", "noLeaks", "ClusterRole web"),
        ("wide-prune", "neighbours", "wide-prune deletes ConfigMap"),
        ("stale-rollout", "staleStep", "FAULT: "),
        ("gives-up", "recovers", "the condition Ready"),
        ("job-hash", "runOnce", "is cleaned up"),
        ("takes-over", "noHarm", "a user's object is deleted"),
    ] {
        let scratch = Scratch::default();
        Trimtab::new(["test", &example(&format!("naive/{name}.yaml"))])
            .run()
            .exits(0);

        let output = check_naive(name, &scratch).run().exits(1).prints(told);
        let output = output.prints(&format!("The oracle is {oracle}."));
        fails_test_too(&scratch, &output);
    }
}

#[test]
fn a_finding_keeps_only_the_steps_that_it_needs() {
    let scratch = Scratch::default();
    let found = check_naive("far-child", &scratch)
        .args(["-o", "json"])
        .run()
        .exits(1)
        .json();
    let saved = scratch.path(last(&found)["search"]["saved"].as_str().unwrap());
    assert_eq!(
        trimtab_testkit::first_document(&saved)["steps"],
        json!([{"delete": "App/default/web"}])
    );
}

#[test]
fn it_names_the_fields_that_changed_nothing_and_claims_no_proof() {
    let scratch = Scratch::default();
    let check = || {
        check_naive("never-prunes", &scratch).args([
            "--skip=sameEnd",
            "--skip=noLeaks",
            "--depth=0",
        ])
    };
    let output = check().run().exits(0).prints("A sample, and no proof");
    assert!(!output.stdout.contains("Complete"));

    let found = check().args(["-o", "json"]).run().json();
    let search = &last(&found)["search"];
    let has = |list: &str, field: &str| {
        search["madeUp"][list]
            .as_array()
            .unwrap()
            .contains(&field.into())
    };
    assert_eq!(search["complete"], false);
    assert!(
        has("fieldsTried", "App spec.port") && !has("fieldsThatChangedNothing", "App spec.port")
    );
    assert!(has("fieldsThatChangedNothing", "App spec.image"));

    check().args(["--time=1ms"]).run().exits(0).prints("CUT ");
}

#[test]
fn a_name_that_is_too_long_for_a_child_is_a_warning() {
    let scratch = Scratch::default();
    check_naive("never-prunes", &scratch)
        .args(["--skip=sameEnd", "--skip=noLeaks", "--depth=0"])
        .run()
        .exits(0)
        .prints("WARN two of the kind App have names of 253 letters");
}

#[test]
fn a_module_that_undoes_another_is_found() {
    let scratch = Scratch::default();
    let policy = |name: &str, rule: &str| {
        let text = format!(
            "apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {{name: {name}}}
spec:
  source: builtin:rules
  config: {rule}"
        );
        scratch.file(&format!("{name}.yaml"), text)
    };
    let maker = policy(
        "maker",
        "{match: {apiVersion: v1, kind: ServiceAccount}, rules: [{name: map, generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${object.metadata.name}'}}}]}",
    );
    let sweeper = policy(
        "sweeper",
        "{match: {apiVersion: v1, kind: ConfigMap}, rules: [{name: all, deleteAt: timestamp(object.metadata.creationTimestamp)}]}",
    );
    let sample = scratch.file(
        "sample.yaml",
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: default}}",
    );
    let check = || {
        Trimtab::new(["check", "--depth=0", "-f", &sample, "-m", &maker]).folder(scratch.path(""))
    };
    check().run().exits(0);
    check()
        .args(["-m", &sweeper])
        .run()
        .exits(1)
        .prints("sweeper deletes ConfigMap default/a")
        .prints("maker and sweeper keep creating or deleting ConfigMap default/a");
}

#[test]
fn input_that_gives_nothing_to_check_is_an_error() {
    let scratch = Scratch::default();
    let check = || Trimtab::new(["check", "-m", "version-annotation"]);
    check().run().exits(2).logs("give the CRDs and a sample");
    let other = scratch.file(
        "other.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    );
    check()
        .args(["-f", &other])
        .run()
        .exits(2)
        .logs("no module reconciles");
    check()
        .args(["-f", &other, "--skip=all"])
        .run()
        .exits(2)
        .logs("expected one of `sameEnd`");
}

#[test]
fn a_release_whose_job_is_deleted_may_stop_for_good() {
    let scratch = Scratch::default();
    let mut install = trimtab_testkit::example_document("cluster-version/install.yaml");
    let release = &mut install["objects"][1];
    release["metadata"]["namespace"] = "openshift-cluster-version".into();
    release["data"]
        .as_object_mut()
        .unwrap()
        .remove("20-operator.yaml");
    let [module, crd] =
        ["module", "crd"].map(|name| example(&format!("cluster-version/{name}.yaml")));
    Trimtab::new([
        "check",
        "--depth=1",
        "--set=initialVersion=4.18.0",
        "-m",
        &module,
        "-f",
        &crd,
        "-f",
        "-",
    ])
    .stdin(crate::list(install["objects"].as_array().unwrap()))
    .folder(scratch.path(""))
    .run()
    .exits(0);
}

#[test]
fn the_host_guards_a_prune_that_its_module_leaves_unguarded() {
    let scratch = Scratch::default();
    check_example(&scratch, "expose", &example("expose/module.yaml"))
        .args(["--depth=1"])
        .run()
        .exits(0)
        .prints(" races.");
}

macro_rules! no_findings {
    ($($test:ident: $folder:literal,)*) => {
        $(#[test]
        fn $test() {
            has_no_finding($folder);
        })*
    };
}

fn has_no_finding(folder: &str) {
    let scratch = Scratch::default();
    let module = match folder {
        "rules/pod-security" => example(&format!("{folder}/restricted.yaml")),
        _ => example(&format!("{folder}/module.yaml")),
    };
    let check = check_example(&scratch, folder, &module).args(["--depth=1"]);
    let output = check.run().exits(0).prints("of them with up to 1 fault");
    assert!(!output.stdout.contains("WARN"), "{}", output.stdout);
}

no_findings! {
    version_annotation_has_no_finding: "version-annotation",
    generation_gate_has_no_finding: "generation-gate",
    deployed_flag_has_no_finding: "deployed-flag",
    workload_has_no_finding: "workload",
    endpoint_health_has_no_finding: "endpoint-health",
    cluster_version_has_no_finding: "cluster-version",
    rotating_password_has_no_finding: "rotating-password",
    secret_copier_has_no_finding: "secret-copier",
    website_has_no_finding: "website",
}

#[test]
fn the_policies_have_no_finding() {
    for entry in std::fs::read_dir(example("rules")).unwrap() {
        has_no_finding(&format!("rules/{}", entry.unwrap().file_name().display()));
    }
}
