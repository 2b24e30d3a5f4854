//! The alert rules of `manifests`, under Prometheus' own tool.

use std::process::Command;

use serde_json::json;
use trimtab_testkit::{Scratch, Trimtab, documents, tool};

#[test]
fn each_alert_fires_for_its_own_trouble_and_none_on_a_healthy_host() {
    let Some(promtool) = tool("promtool") else {
        return;
    };
    let manifests = Trimtab::new(["manifests", "--alerts", "--host-namespace=ops"]).run();
    let objects = documents(&manifests.exits(0).stdout);
    let rules = objects.iter().find(|own| own["kind"] == "PrometheusRule");
    let scratch = Scratch::default();
    scratch.file("rules.yaml", rules.unwrap()["spec"].to_string());

    // Each series, with its healthy value and the alert that the other value brings.
    let series = [
        ("trimtab_shards{", 1, "TrimtabDown"),
        ("trimtab_failing_watches{", 0, "TrimtabWatchFailing"),
        (
            r#"trimtab_objects{state="failing","#,
            0,
            "TrimtabObjectsFailing",
        ),
        (r#"trimtab_objects{state="slowed","#, 0, "TrimtabFight"),
        (
            "trimtab_delete_budget_exceeded{",
            0,
            "TrimtabDeletesWaiting",
        ),
        ("trimtab_canary_stopped{", 0, "TrimtabCanaryStopped"),
    ];
    let mut tests = Vec::new();
    for trouble in series.iter().map(|(.., alert)| Some(*alert)).chain([None]) {
        let inputs = series.map(|(start, healthy, alert)| {
            let value = if trouble == Some(alert) { 1 - healthy } else { healthy };
            json!({"series": format!(r#"{start}namespace="ops",controller="m"}}"#), "values": format!("{value}+0x20")})
        });
        let firing = trouble
            .map(|alert| json!({"labels": format!(r#"{{alertname="{alert}"}}"#), "value": 1}));
        let expression = r#"count by (alertname) (ALERTS{alertstate="firing"})"#;
        tests.push(json!({"interval": "1m", "input_series": inputs,
            "promql_expr_test": [{"expr": expression, "eval_time": "20m", "exp_samples": Vec::from_iter(firing)}]}));
    }
    scratch.file(
        "tests.yaml",
        json!({"rule_files": ["rules.yaml"], "tests": tests}).to_string(),
    );

    for args in [
        ["check", "rules", "rules.yaml"],
        ["test", "rules", "tests.yaml"],
    ] {
        let mut command = Command::new(&promtool);
        let output = command
            .args(args)
            .current_dir(scratch.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
