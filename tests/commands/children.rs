//! Children, finalizers and clean-up on the memory cluster.

use serde_json::{Value, json};
use trimtab_testkit::site::{gate, site, template};
use trimtab_testkit::{Scratch, Trimtab, example, root};

use crate::{NOW, resource};

/// The names of the objects of `kind` once `simulate` has run on `objects`.
fn remaining(objects: &[Value], args: &[&str], kind: &str) -> Vec<Value> {
    let state = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let command = Trimtab::new(["simulate", "--now", NOW, "-f", "-", "-o", "json"]);
    let output = command
        .args(args)
        .stdin(state.to_string())
        .run()
        .exits(0)
        .json();
    let items = output["items"].as_array().unwrap().iter();
    items
        .filter(|item| item["kind"] == kind)
        .map(|item| item["metadata"]["name"].clone())
        .collect()
}

fn apps() -> String {
    root().join("tests/kit/sites.yaml").display().to_string()
}

#[test]
fn an_owner_with_two_thousand_children_fits_the_default_fuel() {
    let child = |index| {
        let metadata = json!({"name": format!("${{metadata.name}}-{index}")});
        template(
            "v1",
            "ConfigMap",
            json!({"metadata": metadata, "data": {"v": "${spec.v}"}}),
        )
    };
    let mut spec = gate(&Vec::from_iter((0..2000).map(child)));
    spec["limits"] = json!({"actions": 2010});
    let scratch = Scratch::default();
    let module = resource(&scratch, "gate", spec);

    let owner = site("a", json!({"v": "1"})).parse().unwrap();
    let args = ["-f", &apps(), "-m", &module, "--horizon", "1s"];
    assert_eq!(remaining(&[owner], &args, "ConfigMap").len(), 2000);
}

#[test]
fn a_finalizer_of_unknown_origin_belongs_to_the_copy_that_selects_its_object() {
    let scratch = Scratch::default();
    let [stable, canary] = [("stable", "!canary"), ("canary", "canary")].map(|(name, selector)| {
        let spec = json!({"source": example("secret-copier/secret-copier.wasm"), "selector": selector,
            "config": {"from": "vault", "to": "team"}});
        resource(&scratch, name, spec)
    });
    let original = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "vault",
        "labels": {"example.com/copy": ""}, "finalizers": ["example.com/copies"]}});

    let plan = Trimtab::new([
        "plan", "-f", "-", "-m", &stable, "-m", &canary, "-o", "json",
    ]);
    let decisions = plan.stdin(original.to_string()).run().json()["decisions"].take();
    assert_eq!(decisions.as_array().unwrap().len(), 1);
    assert_eq!(decisions[0]["module"], "stable");
}

#[test]
fn a_finished_job_goes_when_its_ttl_has_passed() {
    let job = |name: &str, ttl: Value| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "i:1"}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
            "spec": {"ttlSecondsAfterFinished": ttl, "template": {"spec": pod}}})
    };
    let jobs = [
        job("at-once", 0.into()),
        job("kept", Value::Null),
        job("late", 600.into()),
        job("soon", 60.into()),
    ];
    let args = ["-m", "version-annotation", "--horizon", "5m"];
    assert_eq!(remaining(&jobs, &args, "Job"), ["kept", "late"]);
}

#[test]
fn the_namespace_flag_places_a_custom_object_that_has_no_crd() {
    let scratch = Scratch::default();
    let module = resource(
        &scratch,
        "gate",
        gate(&[template("v1", "ConfigMap", json!({}))]),
    );
    let plan = Trimtab::new(["plan", "-f", "-", "-n", "team", "-m", &module]);
    let output = plan.stdin(site("a", json!({}))).run().exits(0);
    output
        .prints("Site team/a")
        .prints("create ConfigMap team/a");
}
