//! What a reviewer sees of a change: settings, deletions, and a comment.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, documents};

use crate::{list, resource};

fn map(name: &str, note: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"note": note}})
}

/// It copies each note, and deletes the ConfigMap `doomed`.
fn policy(doomed: &str) -> Value {
    json!({"source": "builtin:rules", "config": {"match": {"apiVersion": "v1", "kind": "ConfigMap"}, "rules": [
        {"name": "copy", "mutate": {"data": {"copy": format!("{doomed} ${{object.data.note}}")}}},
        {"name": "end", "when": format!("object.metadata.name == '{doomed}'"), "deleteAt": "timestamp('2020-01-01T00:00:00Z')"}]}})
}

fn diff(old: Value, new: Value, objects: &[Value], format: &str) -> trimtab_testkit::Output {
    let folders = [Scratch::default(), Scratch::default()];
    let old = resource(&folders[0], "m", old);
    let new = resource(&folders[1], "m", new);
    let args = [
        "diff",
        "-f",
        "-",
        "-m",
        &old,
        "--against",
        &new,
        "-o",
        format,
    ];
    Trimtab::new(args).stdin(list(objects)).run()
}

#[test]
fn a_change_to_enforcement_is_a_difference_and_another_spelling_is_none() {
    let with = |field: &str, value: Value| {
        let mut spec = policy("none");
        spec[field] = value;
        spec
    };
    let grants = |verbs| json!([{"apiVersion": "v1", "kind": "ConfigMap", "verbs": verbs}]);
    let maps = [map("a", "")];
    for (field, value, words) in [
        ("suspend", json!(true), "true"),
        ("mode", json!("shadow"), "shadow"),
        ("selector", json!("!off"), "!off"),
        (
            "grants",
            grants(["patch", "delete"]),
            "v1 ConfigMap (delete, patch, read)",
        ),
        (
            "deleteBudget",
            json!({"count": 3, "period": "60m"}),
            "3 in 1h",
        ),
    ] {
        let run = |format| diff(policy("none"), with(field, value.clone()), &maps, format).exits(1);
        let settings = run("json").json()["settings"].take();
        assert_eq!(
            (&settings[0]["field"], &settings[0]["new"]),
            (&json!(field), &json!(words))
        );
        run("text").prints("1 setting would change, and none of 1 decision.");
    }

    for (field, old, new) in [
        ("selector", json!("a=b"), json!({"matchLabels": {"a": "b"}})),
        (
            "grants",
            grants(["patch", "delete"]),
            grants(["delete", "patch"]),
        ),
        ("suspend", Value::Null, json!(false)),
    ] {
        diff(with(field, old), with(field, new), &maps, "text").exits(0);
    }
}

#[test]
fn a_canary_is_compared_with_the_module_whose_objects_it_takes() {
    let scratch = Scratch::default();
    let stable = resource(&scratch, "stable", policy("none"));
    let mut spec = policy("other");
    spec["replaces"] = json!("stable");
    spec["canary"] = json!({"selector": "try"});
    let canary = resource(&scratch, "next", spec);
    let mut maps = [map("a", ""), map("b", "")];
    maps[1]["metadata"]["labels"] = json!({"try": ""});

    let diff = Trimtab::new(["diff", "-f", "-", "-m", &stable, "--against", &canary]);
    let output = diff.stdin(list(&maps)).run().exits(1);
    output
        .prints("ConfigMap default/b (next)")
        .prints("and 1 of 2 decisions would change");
}

/// The lines of `markdown` outside its code blocks, by CommonMark's rule for fences.
fn prose(markdown: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut fence = 0;
    for line in markdown.lines() {
        let content = line.trim();
        let backticks = content.len() - content.trim_start_matches('`').len();
        if fence == 0 && backticks >= 3 {
            fence = backticks;
        } else if fence == 0 {
            lines.push(line);
        } else if backticks >= fence && backticks == content.len() {
            fence = 0;
        }
    }
    assert_eq!(fence, 0, "a block is left open");
    lines
}

#[test]
fn a_comment_has_the_deletions_first_and_fits_and_keeps_text_as_text() {
    let hostile = format!("@everyone <img src=x>\n```\n````\n{}\n", "`".repeat(3000));
    let mut maps = Vec::from_iter((0..400).map(|index| map(&format!("m{index}"), &hostile)));
    maps.push(map("z", ""));
    let scratch = Scratch::default();
    let module = resource(&scratch, "m", policy("z"));
    let plan = |format| {
        let plan = Trimtab::new(["plan", "-f", "-", "-m", &module, "-o", format]);
        plan.stdin(list(&maps)).run().exits(0).stdout
    };
    let diff = |format| {
        diff(policy("y"), policy("z"), &maps, format)
            .exits(1)
            .stdout
    };

    for text in [
        plan("text"),
        diff("text"),
        plan("markdown"),
        diff("markdown"),
    ] {
        assert!(text.find("default/z").unwrap() < text.find("default/m0").unwrap());
    }
    for comment in [plan("markdown"), diff("markdown")] {
        assert!(
            (40_000..=60_000).contains(&comment.len()),
            "{}",
            comment.len()
        );
        assert!(comment.contains("@everyone"));
        let prose = prose(&comment).join("\n");
        assert!(
            !prose.contains("@everyone") && !prose.contains("default/"),
            "{prose}"
        );
        assert!(prose.contains("It deletes 1 object") && prose.contains("more did not fit"));
    }
}

#[test]
fn a_config_map_source_is_found_beside_its_module_or_in_its_file() {
    let scratch = Scratch::default();
    let module = resource(
        &scratch,
        "m",
        json!({"source": "configmap://code/unruly.wasm"}),
    );
    let inspect = |path: &str| Trimtab::new(["inspect", path]).run();
    inspect(&module)
        .exits(2)
        .logs("put the file unruly.wasm beside");

    let bytes = std::fs::read(scratch.module("unruly")).unwrap();
    inspect(&module).exits(0).prints("unruly");
    let manifests = Trimtab::new(["manifests", "-m", &module]).run().exits(0);
    let roles = documents(&manifests.stdout);
    let role = roles.iter().find(|own| own["kind"] == "Role").unwrap();
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["code"], "verbs": ["get"]});
    assert!(role["rules"].as_array().unwrap().contains(&rule));

    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"},
        "binaryData": {"unruly.wasm": BASE64_STANDARD.encode(bytes)}});
    let both = format!("{}---\n{map}", std::fs::read_to_string(&module).unwrap());
    let elsewhere = Scratch::default();
    inspect(&elsewhere.file("both.yaml", both))
        .exits(0)
        .prints("unruly");
}
