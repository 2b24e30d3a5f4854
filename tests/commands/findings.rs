//! Where `plan` says that a violation is, and in which forms.

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab};

use crate::resource;

const MANIFESTS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: passes, labels: {team: a, tier: b}}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: warned, labels: {team: a}}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {generateName: job-, labels: {tier: b}}
";

/// `plan` in a folder with `my app/maps.yaml`, and with two policies among the other files of `policies`.
fn plan(scratch: &Scratch, manifests: &str, more: &[&str]) -> Trimtab {
    let spec = |rule: Value| json!({"source": "builtin:rules", "config": {"match": {"apiVersion": "v1", "kind": "ConfigMap"}, "rules": [rule]}});
    let team = json!({"name": "team", "require": "has(object.metadata.labels.team)", "message": "see [x](y)", "severity": "high"});
    let tier = json!({"name": "tier", "require": "has(object.metadata.labels.tier)", "message": "no tier", "warn": true});
    for (name, folder, rule) in [("teams", "a/b", team), ("tiers", "c", tier)] {
        let text = std::fs::read(resource(scratch, name, spec(rule))).unwrap();
        scratch.file(&format!("policies/{folder}/module.yaml"), text);
    }
    scratch.file("policies/chart/pod.yaml", "kind: {{ .Values.kind }}: {");
    scratch.file("my app/maps.yaml", manifests);
    let args = ["plan", "-f", "my app", "-m", "policies"];
    Trimtab::new(args).args(more).folder(scratch.path(""))
}

#[test]
fn text_gives_each_violation_its_line_and_leaves_out_what_passes() {
    let scratch = Scratch::default();
    let output = plan(&scratch, MANIFESTS, &[])
        .run()
        .exits(1)
        .prints("  ! violates team: see [x](y) (high, my app/maps.yaml:9)\n")
        .prints("  ! violates tier: no tier (warning, my app/maps.yaml:8)\n")
        .prints("from 6 decisions; 1 violation; 1 warning.");
    assert_eq!(output.stdout.lines().count(), 7, "{}", output.stdout);
    plan(&scratch, MANIFESTS, &["--all"])
        .run()
        .prints("ConfigMap default/passes (teams)");
}

#[test]
fn a_warning_alone_does_not_fail_the_plan() {
    let scratch = Scratch::default();
    let manifests = MANIFESTS.replace("{tier: b}}", "{team: a}}");
    plan(&scratch, &manifests, &["--junit", "report.xml"])
        .run()
        .exits(0)
        .prints("; 2 warnings.");
    let report = std::fs::read_to_string(scratch.path("report.xml")).unwrap();
    assert!(report.contains(r#"failures="0""#), "{report}");
}

#[test]
fn json_junit_and_sarif_have_the_file_and_the_line() {
    let scratch = Scratch::default();
    let more = [
        "-o",
        "json",
        "--sarif",
        "report.sarif",
        "--junit",
        "report.xml",
    ];
    let output = plan(&scratch, MANIFESTS, &more).run().exits(1).json();
    let violation = json!({"file": "my app/maps.yaml", "line": 9, "rule": "team", "message": "see [x](y)", "severity": "high"});
    assert_eq!(output["decisions"][0]["violations"], json!([violation]));

    let read = |name| std::fs::read_to_string(scratch.path(name)).unwrap();
    assert!(read("report.xml").contains(r#"file="my app/maps.yaml" line="9""#));
    let sarif: Value = read("report.sarif").parse().unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap().iter();
    let gist = |result: &Value| {
        json!([
            result["ruleId"],
            result["level"],
            result["locations"][0]["physicalLocation"]
        ])
    };
    let at = |line| json!({"artifactLocation": {"uri": "my%20app/maps.yaml"}, "region": {"startLine": line}});
    let expected = json!([
        ["teams/team", "error", at(9)],
        ["tiers/tier", "warning", at(8)]
    ]);
    assert_eq!(Value::from_iter(results.map(gist)), expected);
    let message = sarif["runs"][0]["results"][0]["message"]["text"]
        .as_str()
        .unwrap();
    assert!(message.ends_with(r"see [x\](y)"), "{message}");
}
