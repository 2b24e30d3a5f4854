//! Modules that misbehave, and files that are no module.

use serde_json::json;
use trimtab_testkit::{Scratch, Trimtab, example};

use crate::{act, unruly};

const FAULTS: [(&str, &str); 17] = [
    ("panic", "the flux is too high"),
    ("loop", "ran out of fuel"),
    ("hog", "ran out of memory"),
    ("recurse", "overflowed its stack"),
    ("random", "with the action's random binding"),
    ("error", "it cannot be done"),
    (
        "get-outside",
        "it read Pod default/p, which is outside its manifest",
    ),
    (
        "list-outside",
        "it listed Pod (v1), which is outside its manifest",
    ),
    (
        "other-namespace",
        "action 1 (create ConfigMap kube-public/stray): the object is outside",
    ),
    (
        "write-outside",
        "action 1 (create Pod default/p): the object is outside",
    ),
    (
        "verb-outside",
        "the verb `delete` on this object is outside",
    ),
    (
        "other-name",
        "/metadata/name in the body differs from the target",
    ),
    ("read-on", "more than 100 reads"),
    ("long-plan", "it has 2001 actions, and the limit is 1000"),
    ("large-plan", "spec.limits.planSize"),
    ("bad-pointer", "`/no/such/place` names no place in the body"),
    (
        "later-binding",
        "bound to action 0, which is not an earlier action",
    ),
];

#[test]
fn a_fault_fails_that_decision_alone_and_is_named() {
    let objects = Vec::from_iter(
        FAULTS
            .iter()
            .map(|(name, _)| act(name))
            .chain([act("behave"), act("sleep")]),
    );
    let output = unruly(&Scratch::default(), "plan", &objects)
        .args(["-o", "json"])
        .run()
        .exits(1);
    let plan = output.json();
    let decision = |name: &str| {
        plan["decisions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|d| d["object"]["name"] == name)
            .unwrap()
    };
    for (name, cause) in FAULTS {
        let error = decision(name)["error"].as_str().unwrap_or_default();
        assert!(error.contains(cause), "{name}: {error}");
        assert_eq!(decision(name)["actions"], json!([]));
        assert!(
            output
                .stderr
                .contains(&format!("error: unruly: ConfigMap default/{name}: {error}"))
        );
    }
    for name in ["behave", "sleep"] {
        assert_eq!(decision(name)["actions"][0]["verb"], "patch");
    }
}

#[test]
fn none_of_a_refused_plan_is_applied() {
    let objects = ["write-outside", "bad-pointer", "later-binding", "long-plan"].map(act);
    let list = unruly(&Scratch::default(), "simulate", &objects)
        .args(["-o", "json", "--horizon", "0"])
        .run()
        .exits(1)
        .json();
    let data = Vec::from_iter(
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["kind"] == "ConfigMap")
            .map(|item| item["data"].as_object().unwrap().len()),
    );
    assert_eq!(data, [1; 4]);
}

#[test]
fn each_decision_starts_clean_and_sees_no_outside_world() {
    let mut second = act("look-around");
    second["metadata"]["name"] = "second".into();
    let reasons = || {
        let scratch = Scratch::default();
        let plan = unruly(&scratch, "plan", &[act("look-around"), second.clone()])
            .args(["-o", "json"])
            .run()
            .json();
        [0, 1].map(|index| {
            plan["decisions"][index]["reason"]
                .as_str()
                .unwrap()
                .to_owned()
        })
    };
    let [first, second] = reasons();
    assert!(
        first.starts_with("calls=0 env=0 file=false time=Some(1767225600) hash="),
        "{first}"
    );
    assert_eq!([&second, &reasons()[0]], [&first; 2]);
}

#[test]
fn a_file_that_is_no_module_is_refused_at_load() {
    let scratch = Scratch::default();
    let wat = |text: &str| wat::parse_str(text).unwrap();
    let exporting = |name: &str| format!(r#"(instance $i) (export "{name}" (instance $i))"#);
    let guest = exporting("trimtab:reconcile/guest@0.1.0");
    let whole = trimtab_bundled::get("version-annotation").unwrap();
    for (bytes, cause) in [
        (Vec::new(), "does not start with WebAssembly's header"),
        (
            b"version https://git-lfs.github.com/spec/v1".to_vec(),
            "does not start with WebAssembly's header",
        ),
        (
            whole[..whole.len() / 2].to_vec(),
            "it is not a WebAssembly component",
        ),
        (
            wat("(module)"),
            "it is a core module; build Rust for the target wasm32-wasip2",
        ),
        (
            wat("(component)"),
            "it exports nothing, and the host accepts trimtab:reconcile/guest@0.1.0",
        ),
        (
            wat(&format!(
                "(component {})",
                exporting("trimtab:reconcile/guest@0.2.0")
            )),
            "it exports trimtab:reconcile/guest@0.2.0",
        ),
        (
            wat(&format!(
                r#"(component (import "wasi:http/types@0.2.0" (instance)) {guest})"#
            )),
            "it imports wasi:http/types@0.2.0, which the host does not provide; `jco componentize` leaves it out",
        ),
        (
            wat(&format!("(component {guest})")),
            "it does not speak this host's interface",
        ),
    ] {
        let path = scratch.file("policy.wasm", bytes);
        Trimtab::new(["plan", "-f", &example("version-annotation"), "-m", &path])
            .run()
            .exits(2)
            .logs(&path)
            .logs(cause);
    }
}

#[test]
fn the_compile_cache_is_filled_and_is_not_needed() {
    let scratch = Scratch::default();
    let inspect = |cache: &str| {
        Trimtab::new(["inspect", "version-annotation"])
            .env("TRIMTAB_CACHE_DIR", cache)
            .run()
            .exits(0)
    };
    let cached = inspect(&scratch.path("cache"));
    assert!(
        std::fs::read_dir(scratch.path("cache/compiled/modules"))
            .unwrap()
            .next()
            .is_some()
    );
    assert_eq!(
        inspect(&format!("{}/cache", scratch.file("a-file", ""))),
        cached
    );
}

#[test]
fn a_module_is_shown_only_the_fields_that_its_manifest_names() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}, "type": "Opaque", "data": {"k": "dg=="}});
    let plan = unruly(&Scratch::default(), "plan", &[act("peek"), secret])
        .args(["-o", "json"])
        .run()
        .exits(0)
        .json();
    assert_eq!(
        plan["decisions"][0]["reason"],
        "apiVersion data kind metadata; apiVersion data kind metadata"
    );
}
