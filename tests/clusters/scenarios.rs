//! Scenarios end alike on the memory cluster and on a real one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Live, Scratch, Trimtab, World, eventually, example, root};

fn live(plane: &ControlPlane, path: &str) -> Trimtab {
    Trimtab::new(["test", path, "--live", "--kubeconfig"]).args([plane.kubeconfig()])
}

/// `value` with each run of hex digits that may come from a uid as `#`.
fn without_hashes(value: &Value) -> Value {
    let text = value.to_string();
    let mut masked = String::new();
    for word in text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()) {
        let bare = word.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
        let is_hash = (bare.len() >= 8 || (bare.len() == 4 && masked.ends_with("#-")))
            && bare.chars().all(|digit| digit.is_ascii_hexdigit());
        masked += &if is_hash {
            word.replace(bare, "#")
        } else {
            word.into()
        };
    }
    masked.parse().unwrap()
}

/// Each leaf of `value`, by its path.
fn leaves(path: String, value: &Value, into: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(map) => map
            .iter()
            .for_each(|(name, inner)| leaves(format!("{path}/{name}"), inner, into)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
            leaves(
                format!(
                    "{path}/{}",
                    item["type"]
                        .as_str()
                        .map_or(index.to_string(), String::from)
                ),
                item,
                into,
            )
        }),
        leaf => drop(into.insert(path, leaf.clone())),
    }
}

/// The fields of the final objects, without uids, times, random values and the bookkeeping of the cluster.
fn fields(scenario: &Value) -> BTreeMap<String, Value> {
    let mut all = BTreeMap::new();
    for object in without_hashes(&scenario["objects"])
        .as_array()
        .unwrap()
        .iter()
        .filter(|object| object["kind"] != "Event")
    {
        leaves(
            format!(
                "{}/{}/{}",
                object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]
            ),
            object,
            &mut all,
        );
    }
    let varies = [
        "uid",
        "Time",
        "resourceVersion",
        "managedFields",
        "/password",
        "Namespace\"/",
    ];
    // The example's ClusterVersion starts at generation 2, and on a real cluster every object starts at 1.
    let generation = all
        .remove("\"ClusterVersion\"/null/\"version\"/metadata/generation")
        .unwrap_or_default();
    let observed = all.iter_mut().filter(|(path, _)| {
        path.contains("ClusterVersion") && path.ends_with("observedGeneration")
    });
    observed.for_each(|(_, value)| *value = (*value == generation).into());
    all.retain(|path, _| !varies.iter().any(|part| path.contains(part)));
    all
}

/// What the modules wrote, and how often they created, deleted or changed more than the status.
fn writes(scenario: &Value) -> (BTreeSet<String>, Vec<String>) {
    let all = without_hashes(&scenario["writes"]);
    let all = all
        .as_array()
        .unwrap()
        .iter()
        .filter(|write| write["kind"] != "Event");
    let mut counted = Vec::from_iter(
        all.clone()
            .filter(|write| write["effect"] != "status")
            .map(Value::to_string),
    );
    counted.sort();
    (all.map(Value::to_string).collect(), counted)
}

#[test]
fn every_example_writes_and_ends_alike_and_leaves_nothing() {
    compare(&example(""));
}

#[test]
fn so_does_each_scenario_that_needs_no_fault() {
    compare(
        &root()
            .join("tests/scenarios/faultless")
            .display()
            .to_string(),
    );
}

fn compare(folder: &str) {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    plane.kubectl(
        &["create", "-f", "-"],
        &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}).to_string(),
    );
    let everything = || {
        plane.kubectl(
            &["get", "namespaces,crds,nodes,clusterroles", "-o", "name"],
            "",
        )
    };
    let before = everything();
    let [memory, real] = [Trimtab::new(["test", folder]), live(&plane, folder)]
        .map(|test| test.args(["-o", "json"]).run().json()["scenarios"].take());
    let mut differences = Vec::new();
    for (memory, real) in memory
        .as_array()
        .unwrap()
        .iter()
        .zip(real.as_array().unwrap())
    {
        let mut note = |what: String| differences.push(format!("{}: {what}", real["name"]));
        (!real["failure"].is_null()).then(|| note(real["failure"].to_string()));
        (writes(memory) != writes(real)).then(|| {
            note(format!(
                "{:#?} in memory, {:#?} live",
                writes(memory),
                writes(real)
            ))
        });
        // What only the real objects have is a default of the server's or a controller's, unless a module wrote it.
        let (ours, theirs) = (fields(memory), fields(real));
        let is_custom = |path: &&String| {
            ![
                "\"Deployment\"",
                "\"DaemonSet\"",
                "\"ReplicaSet\"",
                "\"Pod\"",
                "\"PodDisruptionBudget\"",
                "\"Job\"",
                "\"CronJob\"",
                "\"Service\"",
                "\"Secret\"",
                "\"ClusterRole\"",
            ]
            .iter()
            .any(|kind| path.starts_with(kind))
        };
        let is_controllers =
            |path: &&String| !is_custom(path) && path.contains("/status/conditions/");
        for path in BTreeSet::from_iter(
            ours.keys()
                .filter(|path| !is_controllers(path))
                .chain(theirs.keys().filter(is_custom)),
        ) {
            (ours.get(path) != theirs.get(path)).then(|| {
                note(format!(
                    "{path}: {:?} in memory, {:?} live",
                    ours.get(path),
                    theirs.get(path)
                ))
            });
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    eventually("only what was there before is left", || {
        everything() == before
    });
}

#[test]
fn the_counterexamples_of_check_happen_on_a_real_cluster() {
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let scratch = Scratch::default();
    for (name, failure) in [
        ("by-name", "it does not"),
        ("job-hash", "it has happened 2 times"),
        ("desired-hash", "\"edited\""),
    ] {
        let saved = scratch.path(&format!("{name}.yaml"));
        Trimtab::new([
            "check",
            &example(&format!("naive/{name}.yaml")),
            "--save",
            &saved,
        ])
        .run()
        .exits(1);
        live(plane, &saved)
            .run()
            .exits(1)
            .prints("FAULT")
            .prints(failure);
    }
}

#[test]
fn a_write_to_a_settled_cluster_fails_alike() {
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let scratch = Scratch::default();
    scratch.module("unruly");
    // The module writes the time. The clock moves, but not as far as its resync, so only a new host writes again.
    let scenario = "apiVersion: trimtab.dev/v1
kind: Scenario
modules: [./unruly.wasm]
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {act: stamp}}]
steps: [{advance: 500ms}, {expect: {noWrites: true}}]";
    let path = scratch.file("s.yaml", scenario);

    let run = |test: Trimtab| {
        let output = test.args(["-o", "json"]).run().exits(1);
        output.json()["scenarios"][0].take()
    };
    let memory = run(Trimtab::new(["test", &path]));
    let real = run(live(plane, &path));

    assert_eq!(
        memory["failure"]["title"],
        "it writes again once it has settled"
    );
    assert_eq!(real["failure"], memory["failure"]);
    assert_eq!(real["writes"], memory["writes"]);
    assert_eq!(real["objects"][0]["data"], memory["objects"][0]["data"]);
}

#[test]
fn a_scenario_touches_nothing_that_it_did_not_make() {
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let scenario = "{apiVersion: trimtab.dev/v1, kind: Scenario, modules: [version-annotation], objects: [{apiVersion: v1, kind: Node, metadata: {name: a}}], steps: [{expect: {noWrites: true}}]}";
    let scratch = Scratch::default();
    live(plane, &scratch.file("s.yaml", format!("---\n{scenario}")))
        .run()
        .exits(2)
        .logs("exists already");
    plane.kubectl(&["get", "node", "a"], "");
}

#[test]
fn a_partitioned_rollout_is_waited_for() {
    let Some(live) = Live::new() else { return };
    let labels = json!({"app": "db"});
    let pod = |image| json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": image}]}});
    let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"},
        "spec": {"replicas": 3, "serviceName": "db", "selector": {"matchLabels": labels}, "template": pod("i:1"),
            "updateStrategy": {"rollingUpdate": {"partition": 2}}}});
    let edit = json!({"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": {"template": pod("i:2")}});
    let done = json!({"kind": "StatefulSet", "metadata": {"name": "db"},
        "status": {"updatedReplicas": 1, "readyReplicas": 3}});
    let scenario = json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "name": "partition",
        "modules": ["version-annotation"], "objects": [set],
        "steps": [{"patch": edit}, {"expect": {"objects": [done]}}]});

    let path = live.scratch().file("scenario.yaml", scenario.to_string());
    self::live(live.plane, &path).run().exits(0);
}
