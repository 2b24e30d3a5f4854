//! Blank keys, confinement, a pause and the deletes of a new spec, on files.

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Trimtab, example};

use crate::{NOW, item, list, on_example, resource};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn policy(api_version: &str, kind: &str, mut rule: Value) -> Value {
    rule["name"] = json!("only");
    let config = json!({"match": {"apiVersion": api_version, "kind": kind}, "rules": [rule]});
    json!({"source": "builtin:rules", "config": config})
}

fn expiry() -> Value {
    json!({"deleteAt": "timestamp('2001-01-01T00:00:00Z')"})
}

fn merged(mut spec: Value, change: Value) -> Value {
    json_patch::merge(&mut spec, &change);
    spec
}

fn run(command: &str, spec: &Value, flags: &[&str], objects: &[Value]) -> Output {
    let scratch = Scratch::default();
    let module = resource(&scratch, "m", spec.clone());
    let call = Trimtab::new([
        command, "--now", NOW, "-o", "json", "-f", "-", "-m", &module,
    ]);
    call.args(flags).stdin(list(objects)).run()
}

/// Each write of a plan, as its verb and its target's name.
fn writes(plan: &Output) -> Vec<String> {
    let plan = plan.json();
    let decisions = plan["decisions"].as_array().unwrap().iter();
    let actions = decisions.flat_map(|decision| decision["actions"].as_array().unwrap());
    let writes = actions.filter(|action| action["verb"] != "assert");
    let words = |action: &Value| format!("{} {}", action["verb"], action["name"]).replace('"', "");
    writes.map(words).collect()
}

#[test]
fn flags_variables_and_other_modules_cannot_be_blank_either() {
    for (name, setting) in [
        ("version-annotation", "names=[]"),
        ("version-annotation", "operator="),
        ("cluster-version", "selector="),
    ] {
        let plan = on_example("plan", name).args(["--set", setting]);
        plan.run().exits(2).logs("is blank");
    }
    Trimtab::new(["manifests", "--module-selector="])
        .run()
        .exits(2)
        .logs("is blank");

    let scratch = Scratch::default();
    let from_env = json!({"configFromEnv": {"match.namespace": "TEAM"}});
    let module = resource(
        &scratch,
        "m",
        merged(policy("v1", "Secret", expiry()), from_env),
    );
    let inspect = Trimtab::new(["inspect", &module]).env("TEAM", "");
    inspect.run().exits(2).logs("(TEAM): the variable is blank");
}

#[test]
fn confinement_narrows_namespaces_to_those_named() {
    let namespaces = ["lab", "shop"].map(|name| object("v1", "Namespace", name));
    let wide = policy("v1", "Namespace", expiry());
    for (change, flags) in [
        (json!({}), &["-n", "lab"][..]),
        (json!({"namespaces": ["lab"]}), &[]),
        (json!({"config": {"match": {"namespace": "lab"}}}), &[]),
    ] {
        let plan = run("plan", &merged(wide.clone(), change), flags, &namespaces);
        assert_eq!(writes(&plan.exits(0)), ["delete lab"]);
    }
}

#[test]
fn a_confined_module_deletes_no_cluster_scoped_object_even_by_name() {
    let roles = [object(RBAC, "ClusterRole", "admin")];
    for change in [
        json!({"namespaces": ["lab"]}),
        json!({"namespaces": ["lab"], "config": {"match": {"name": "admin"}}}),
        json!({"config": {"match": {"namespace": "lab"}}}),
    ] {
        let spec = merged(policy(RBAC, "ClusterRole", expiry()), change);
        let plan = run("plan", &spec, &[], &roles).exits(1);
        assert!(writes(&plan.logs("deletes only its own children")).is_empty());
    }
}

#[test]
fn a_confined_module_writes_the_cluster_scoped_objects_that_its_config_or_grants_name() {
    let roles = ["admin", "view"].map(|name| object(RBAC, "ClusterRole", name));
    let label = json!({"keep": true, "mutate": {"metadata": {"labels": {"seen": "yes"}}}});
    let read = json!({"apiVersion": RBAC, "kind": "ClusterRole"});
    let patch = merged(read.clone(), json!({"verbs": ["patch"], "names": ["view"]}));
    for (change, expected) in [
        (json!({}), &[][..]),
        (
            json!({"config": {"match": {"name": "view"}}}),
            &["patch view"],
        ),
        (json!({"grants": [read, patch]}), &["patch view"]),
    ] {
        let spec = merged(policy(RBAC, "ClusterRole", label.clone()), change);
        assert_eq!(
            writes(&run("plan", &spec, &["-n", "lab"], &roles)),
            expected
        );
    }
}

#[test]
fn a_confined_module_makes_and_prunes_its_cluster_scoped_children() {
    let role = object(RBAC, "ClusterRole", "of-${object.metadata.name}");
    let spec = policy("v1", "ConfigMap", json!({"generate": role}));
    let owner = [object("v1", "ConfigMap", "a")];
    let made = run("simulate", &spec, &["-n", "lab"], &owner)
        .exits(0)
        .json();
    assert!(item(&made, "ClusterRole", "of-a").is_object());

    let ended = merged(spec, json!({"config": {"when": false}}));
    let plan = run(
        "plan",
        &ended,
        &["-n", "lab"],
        made["items"].as_array().unwrap(),
    );
    assert!(writes(&plan.exits(0)).contains(&"delete of-a".into()));
}

#[test]
fn a_pause_rests_writes_and_hides_no_violation() {
    let rules = json!([{"name": "owned", "require": "has(object.metadata.labels)"},
        {"name": "fill", "mutate": {"data": {"a": "b"}}}]);
    let spec = merged(
        policy("v1", "ConfigMap", json!({})),
        json!({"config": {"rules": rules}}),
    );
    let mut map = object("v1", "ConfigMap", "a");
    map["metadata"]["annotations"] = json!({"trimtab.dev/paused": "true"});
    let plan = run("plan", &spec, &[], &[map]).exits(1);
    assert_eq!(
        plan.json()["decisions"][0]["violations"][0]["rule"],
        "owned"
    );
    assert!(writes(&plan).is_empty());
}

#[test]
fn a_preview_says_which_deletes_would_wait_under_a_new_spec() {
    let budget = json!({"deleteBudget": {"count": 5, "period": "1h"}});
    let generated = json!({"metadata": {"annotations": {"trimtab.dev/generated": "true"}}});
    for (kind, more, change, waits) in [
        ("Namespace", json!({}), json!({}), true),
        ("Namespace", json!({}), budget, false),
        ("PersistentVolumeClaim", json!({}), json!({}), true),
        ("Secret", generated, json!({}), true),
        ("Secret", json!({}), json!({}), false),
    ] {
        let spec = merged(policy("v1", kind, expiry()), change);
        let plan = run("plan", &spec, &[], &[merged(object("v1", kind, "a"), more)]).exits(0);
        assert_eq!(writes(&plan), ["delete a"]);
        assert_eq!(plan.stdout.contains("waits for a release"), waits, "{kind}");
    }
}

#[test]
fn the_mark_of_a_generated_value_outlasts_later_applies() {
    let version = |text: &str| {
        let secret = merged(
            object("v1", "Secret", "key"),
            json!({"stringData": {"version": text}}),
        );
        policy(
            "v1",
            "ConfigMap",
            json!({"generate": secret, "passwords": [{"key": "key"}]}),
        )
    };
    let first = run(
        "simulate",
        &version("1"),
        &[],
        &[object("v1", "ConfigMap", "a")],
    )
    .exits(0)
    .json();
    let second = run(
        "simulate",
        &version("2"),
        &[],
        first["items"].as_array().unwrap(),
    )
    .exits(0)
    .json();
    let secret = item(&second, "Secret", "key");
    assert_eq!(secret["data"]["version"], "Mg==");
    assert_eq!(
        secret["metadata"]["annotations"]["trimtab.dev/generated"],
        "true"
    );
}

#[test]
fn a_compiled_module_is_shown_no_other_namespace() {
    let module = example("secret-copier/module.yaml");
    let plan = Trimtab::new(["plan", "-o", "json", "-n", "vault", "-m", &module]);
    let plan = plan
        .args(["-f", &example("secret-copier/state.yaml")])
        .run();
    assert!(
        !writes(&plan.exits(0))
            .iter()
            .any(|write| write.starts_with("apply"))
    );
}
