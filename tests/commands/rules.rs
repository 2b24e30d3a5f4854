//! The `rules` module, its violations, and `eval`.

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Trimtab, documents, example};

use crate::{on_example, resource};

fn policy(scratch: &Scratch, config: &str) -> String {
    let spec = json!({"source": "builtin:rules", "config": documents(config)[0]});
    resource(scratch, "policy", spec)
}

#[test]
fn plan_lists_violations_as_text_json_and_junit() {
    let scratch = Scratch::default();
    let report = scratch.path("report.xml");
    let plan = || on_example("plan", "rules/limits");
    let message = "the container proxy has no memory limit";

    plan().run().exits(1).prints(message).prints("1 violation");
    let output = plan()
        .args(["-o", "json", "--junit", &report])
        .run()
        .exits(1);
    let decisions = output.json()["decisions"].take();
    assert_eq!(decisions[0]["violations"], json!([]));
    assert_eq!(
        decisions[1]["violations"],
        json!([{"rule": "memory-limit", "message": message, "file": trimtab_testkit::example("rules/limits/state.yaml"), "line": 12}])
    );

    let xml = std::fs::read_to_string(report).unwrap();
    let xml = roxmltree::Document::parse(&xml).unwrap();
    assert_eq!(xml.root_element().attribute("tests"), Some("2"));
    let failure = xml
        .descendants()
        .find(|node| node.has_tag_name("failure"))
        .unwrap();
    assert_eq!(failure.attribute("message"), Some(message));
    assert_eq!(
        failure.parent().unwrap().attribute("name"),
        Some("Deployment shop/web: memory-limit")
    );
}

#[test]
fn a_violations_message_stays_text_and_shows_no_secret() {
    let scratch = Scratch::default();
    let module = policy(
        &scratch,
        "match: {apiVersion: v1, kind: Secret}
rules: [{name: a, require: false, message: '${object.metadata.annotations.note} ${object.data.key}'}]",
    );
    let note = "</failure>\u{1b}[2J";
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aHVudGVyMg=="},
        "metadata": {"name": "a", "annotations": {"note": note}}});
    let report = scratch.path("report.xml");

    let plan = Trimtab::new(["plan", "-f", "-", "-m", &module, "--junit", &report]);
    let output = plan
        .stdin(secret.to_string())
        .run()
        .exits(1)
        .prints("</failure>");
    let xml = std::fs::read_to_string(report).unwrap();
    roxmltree::Document::parse(&xml).unwrap();
    for text in [output.stdout, xml] {
        assert!(
            !text.contains('\u{1b}') && !text.contains("aHVudGVyMg"),
            "{text}"
        );
    }
}

#[test]
fn a_mistake_is_found_at_load_with_its_file_and_line() {
    let scratch = Scratch::default();
    let original = std::fs::read_to_string(example("rules/limits/module.yaml")).unwrap();
    for (right, wrong, line, cause) in [
        (
            "hasValue",
            "hasVal",
            14,
            "rule memory-limit, column 31: unknown function",
        ),
        (
            "item.name",
            "itme.name",
            15,
            "rule memory-limit, column 17: unknown variable",
        ),
        ("forEach", "foreach", 13, "forEach"),
    ] {
        let module = scratch.file("module.yaml", original.replace(right, wrong));
        let output = Trimtab::new(["inspect", &module]).run().exits(2);
        output.logs(&format!("module.yaml:{line}: ")).logs(cause);
    }
}

#[test]
fn a_policy_that_only_reports_may_write_nothing_but_its_reports() {
    let module = example("rules/limits/module.yaml");
    let output = Trimtab::new(["manifests", "-m", &module]).run().exits(0);
    let mut written = Vec::new();
    for role in documents(&output.stdout) {
        for rule in role["rules"].as_array().into_iter().flatten() {
            let reads = |verb: &Value| ["get", "list", "watch"].contains(&verb.as_str().unwrap());
            if !rule["verbs"].as_array().unwrap().iter().all(reads) {
                written.extend(rule["apiGroups"].as_array().unwrap().clone());
            }
        }
    }
    assert!(written.contains(&json!("openreports.io")));
    assert!(!written.contains(&json!("apps")));
}

#[test]
fn a_policy_is_shown_only_the_fields_that_it_reads() {
    let module = example("rules/limits/module.yaml");
    let output = Trimtab::new(["inspect", &module]).run().exits(0);
    output
        .prints("Deployment (apps/v1): apiVersion, kind, metadata, spec.template.spec.containers\n")
        .prints("It reports violations.");
}

#[test]
fn a_scenario_says_which_violation_it_did_not_expect_and_what_cel_compared() {
    let scratch = Scratch::default();
    let fails = |expect: Value| {
        let scenario = json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "steps": [{"expect": expect}],
            "modules": [example("rules/limits/module.yaml")], "files": [example("rules/limits/state.yaml")]});
        let path = scratch.file("s.yaml", scenario.to_string());
        Trimtab::new(["test", &path]).run().exits(1)
    };
    fails(json!({"violations": []})).prints("the container proxy");
    fails(json!({"violations": [{"object": "Deployment/api"}]})).prints("Deployment/api");
    fails(json!({"cel": ["Deployment['shop/web'].spec.replicas == 3 + 4"]})).prints("1 == 7");
}

#[test]
fn a_new_policy_passes_its_scenario() {
    let scratch = Scratch::default();
    let folder = scratch.path("tenants");
    Trimtab::new(["new", &folder, "--lang", "rules"])
        .run()
        .exits(0);
    Trimtab::new(["test", &folder])
        .run()
        .exits(0)
        .prints("1 passed");
}

#[test]
fn the_schema_for_editors_covers_a_policys_config() {
    let schema = Trimtab::new(["schema", "module"]).run().exits(0).json();
    let schema = jsonschema::validator_for(&schema).unwrap();
    let mut module = trimtab_testkit::example_document("rules/web-app/module.yaml");
    schema.validate(&module).unwrap();
    module["spec"]["config"]["rules"][0]["generat"] = json!({});
    assert!(!schema.is_valid(&module));
}

#[test]
fn eval_gives_a_value_or_a_cause_for_each_object() {
    let state = example("rules/limits/state.yaml");
    let eval = |expression: &str| Trimtab::new(["eval", expression, "-f", &state]);
    let second = "object.spec.template.spec.containers[1].name";

    let results = eval(second).args(["-o", "json"]).run().exits(1).json()["results"].take();
    assert!(results[0]["error"].is_string());
    assert_eq!(results[1]["value"], "proxy");
    let one = eval(second).args(["--object", "Deployment/web"]).run();
    assert_eq!(one.exits(0).stdout, "Deployment shop/web: \"proxy\"\n");
    eval("1 +").run().exits(2).logs("column 4");
}

#[test]
fn eval_shows_a_secret_only_when_asked() {
    let state = example("rules/copy-secret/state.yaml");
    let expression = "object.data.token.split('').join('-')";
    let eval = || Trimtab::new(["eval", expression, "--object", "Secret", "-f", &state]);
    eval().args(["--show-secrets"]).run().prints("Z-m-l-y");
    assert!(!eval().run().exits(0).stdout.contains("Z-m-l-y"));
}
