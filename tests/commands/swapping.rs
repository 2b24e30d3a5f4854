//! Canaries, pauses and delete budgets, on files.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, example};

use crate::{list, resource};

fn marker(scratch: &Scratch, name: &str, mut spec: Value) -> String {
    spec["source"] = json!("builtin:rules");
    spec["config"] = json!({"match": {"apiVersion": "v1", "kind": "ConfigMap"},
        "rules": [{"name": "mark", "mutate": {"data": {"by": name}}}]});
    resource(scratch, name, spec)
}

fn map(name: &str, metadata: Value) -> Value {
    let mut map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    map["metadata"]["name"] = json!(name);
    map
}

fn decisions(modules: &[&str], objects: &[Value]) -> Vec<Value> {
    let flags = modules.iter().flat_map(|module| ["-m", module]);
    let plan = Trimtab::new(["plan", "-f", "-", "-o", "json"]).args(flags);
    let mut plan = plan.stdin(list(objects)).run().exits(0).json();
    serde_json::from_value(plan["decisions"].take()).unwrap()
}

#[test]
fn a_larger_canary_keeps_the_objects_of_a_smaller_and_one_module_decides_each() {
    let scratch = Scratch::default();
    let stable = marker(&scratch, "stable", json!({}));
    let maps = (0..200).map(|index| {
        map(
            &format!("m{index}"),
            json!({"labels": {"n": index.to_string()}}),
        )
    });
    let maps = Vec::from_iter(maps);
    let share = |canary: Value| {
        let next = marker(
            &scratch,
            "next",
            json!({"replaces": "stable", "canary": canary}),
        );
        let all = decisions(&[&stable, &next], &maps);
        let name = |decision: &Value| decision["object"]["name"].as_str().unwrap().to_owned();
        assert_eq!(all.len(), 200);
        assert_eq!(BTreeSet::from_iter(all.iter().map(name)).len(), 200);
        BTreeSet::from_iter(all.iter().filter(|own| own["module"] == "next").map(name))
    };

    let [none, few, half, all] = [0, 5, 50, 100].map(|percent| share(json!({"percent": percent})));
    assert_eq!((none.len(), all.len()), (0, 200));
    assert!((3..20).contains(&few.len()) && (80..120).contains(&half.len()));
    assert!(few.is_subset(&half));
    assert_eq!(share(json!({"selector": "n=7"})), ["m7".to_owned()].into());
}

#[test]
fn a_canary_without_a_share_or_a_stable_module_is_refused() {
    let scratch = Scratch::default();
    for (spec, cause) in [
        (json!({"canary": {"percent": 5}}), "needs `replaces`"),
        (json!({"replaces": "a", "canary": {}}), "needs a `percent`"),
        (
            json!({"replaces": "a", "canary": {"percent": 101}}),
            "percent",
        ),
        (
            json!({"deleteBudget": {"count": 1, "period": "soon"}}),
            "deleteBudget.period",
        ),
    ] {
        let module = marker(&scratch, "next", spec);
        let inspect = Trimtab::new(["inspect", &module]).run();
        inspect.exits(2).logs("next.yaml").logs(cause);
    }
}

#[test]
fn a_pause_rests_an_object_for_all_modules_or_for_those_that_it_names() {
    let scratch = Scratch::default();
    let [a, b] = ["a", "b"].map(|name| marker(&scratch, name, json!({})));
    for (value, paused) in [
        ("true", [true, true]),
        ("b", [false, true]),
        ("c, a", [true, false]),
        ("false", [false, false]),
    ] {
        let object = map("m", json!({"annotations": {"trimtab.dev/paused": value}}));
        for (decision, is_paused) in decisions(&[&a, &b], &[object]).iter().zip(paused) {
            assert_eq!(decision["actions"] == json!([]), is_paused, "{value}");
            assert_eq!(
                decision["reason"].as_str().unwrap().contains("paused"),
                is_paused
            );
        }
    }
}

fn passes(spec: Value, steps: Value) {
    let scratch = Scratch::default();
    let mut spec = spec;
    spec["source"] = json!(example("secret-copier/secret-copier.wasm"));
    spec["config"] = json!({"from": "vault", "to": "example.com/team"});
    let scenario = json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "steps": steps,
        "modules": [resource(&scratch, "copier", spec)], "files": [example("secret-copier/state.yaml")]});
    let path = scratch.file("s.yaml", scenario.to_string());
    Trimtab::new(["test", &path]).run().exits(0);
}

#[test]
fn a_pause_holds_while_the_object_is_being_deleted() {
    let steps = json!([
        {"pause": "Secret/vault/registry"},
        {"delete": "Secret/vault/registry"},
        {"expect": {"count": {"Secret": 2}, "reasons": ["paused"]}},
        {"resume": "Secret/vault/registry"},
        {"expect": {"absent": ["Secret"]}},
    ]);
    passes(json!({}), steps);
}

#[test]
fn a_delete_past_the_budget_waits_through_time_and_a_restart_and_keeps_the_finalizer() {
    let steps = json!([
        {"delete": "Secret/vault/registry"},
        {"advance": "2h"},
        {"restart": true},
        {"expect": {"count": {"Secret": 2}, "errors": ["deleteBudget"]}},
    ]);
    passes(json!({"deleteBudget": {"count": 0, "period": "1h"}}), steps);
}
