//! The oracle `noHarm` on policies that once destroyed users' objects, and on some whose job is to change them.

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Trimtab, documents};

const SHOP: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - {name: server, image: 'server:1', resources: {limits: {cpu: 500m}}}
        - {name: logs, image: 'logs:1'}
";

const ACCOUNT: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot, annotations: {access: full}}
";

const PASSWORD: &str = "
match: {apiVersion: v1, kind: ServiceAccount, name: robot}
rules:
  - name: password
    generate: {apiVersion: v1, kind: Secret, metadata: {name: login}}
    passwords: [{key: password}]
";

fn module(config: &str) -> Value {
    json!({
        "apiVersion": "trimtab.dev/v1",
        "kind": "ReconcileModule",
        "metadata": {"name": "policy"},
        "spec": {"source": "builtin:rules", "config": documents(config)[0]},
    })
}

fn check(module: &Value, samples: &str) -> Output {
    let scratch = Scratch::default();
    let module = scratch.file("module.yaml", module.to_string());
    let samples = scratch.file("samples.yaml", samples);
    Trimtab::new(["check", "--depth=1", "-m", &module, "-f", &samples])
        .folder(scratch.path(""))
        .run()
}

#[test]
fn a_container_outlasts_a_variable_that_a_selector_gave_it() {
    let config = "
match: {apiVersion: apps/v1, kind: Deployment, selector: 'trace in (on), stage'}
rules:
  - name: trace
    mutate: {spec: {template: {spec: {containers: [{name: server, env: [{name: TRACE, value: all}]}]}}}}
";
    check(&module(config), SHOP).exits(0);
}

#[test]
fn values_go_back_when_a_condition_ends() {
    let config = "
match: {apiVersion: apps/v1, kind: Deployment}
when: object.metadata.?annotations[?'example.com/load'].orValue('') == 'high'
rules:
  - name: more
    mutate: {spec: {replicas: 9, template: {spec: {containers: [{name: server, resources: {limits: {cpu: '4'}}}]}}}}
";
    check(&module(config), SHOP).exits(0);
}

#[test]
fn a_users_secret_with_a_childs_name_stays() {
    check(&module(PASSWORD), ACCOUNT).exits(0);
}

#[test]
fn a_child_that_a_sample_blocks_is_no_failure() {
    let namesake =
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {own: mine}}";
    check(&module(PASSWORD), &format!("{ACCOUNT}---\n{namesake}")).exits(0);
}

#[test]
fn a_namesake_may_be_adopted() {
    let mut module = module(PASSWORD);
    module["spec"]["adopt"] = true.into();
    check(&module, ACCOUNT).exits(0);
}

#[test]
fn a_retained_child_is_no_leak() {
    let config =
        format!("{PASSWORD}    retain: true\n    when: has(object.metadata.annotations.access)");
    check(&module(&config), ACCOUNT).exits(0);
}

const TOKEN: &str = "
match: {apiVersion: v1, kind: ServiceAccount, name: robot}
rules:
  - name: token
    when: object.metadata.annotations.access == 'full'
    generate: {apiVersion: v1, kind: Secret, metadata: {name: token}}
";

#[test]
fn a_rule_ends_with_the_one_that_it_is_after() {
    let rule = "  - name: pointer
    after: [token]
    generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${children.token.metadata.name}'}}";
    check(&module(&format!("{TOKEN}{rule}")), ACCOUNT).exits(0);
}

#[test]
fn an_owner_that_fails_once_a_rule_is_off_is_found() {
    let rule =
        r#"  - {name: known, require: "{'full': true}[object.metadata.annotations.access]"}"#;
    check(&module(&format!("{TOKEN}{rule}")), ACCOUNT)
        .exits(1)
        .prints(r#"{"access":"full2"}"#)
        .prints("The oracle is noFailure.");
}

#[test]
fn what_is_meant_to_last_is_no_harm() {
    let config = "
match: {apiVersion: apps/v1, kind: Deployment}
rules:
  - name: once
    when: object.metadata.?labels.stage.orValue('') == 'test'
    keep: true
    mutate: {spec: {replicas: 1, template: {spec: {containers: [{name: probe, image: 'probe:1'}]}}}}
  - name: meanwhile
    when: object.metadata.?labels.stage.orValue('') == 'test'
    mutate: {metadata: {labels: {watched: closely}}}
  - name: sweep
    when: object.metadata.?labels.stage.orValue('') == 'over'
    deleteAt: timestamp(object.metadata.creationTimestamp)
";
    check(&module(config), SHOP).exits(0);
}

#[test]
fn a_child_that_is_marked_as_adopted_outlives_its_owner_even_while_its_rule_waits() {
    let scratch = Scratch::default();
    let [module, crd, state] = ["module", "crd", "state"]
        .map(|name| trimtab_testkit::example(&format!("rules/web-app/{name}.yaml")));
    let servers = json!({"kind": "Deployment", "metadata": {"name": "shop"}});
    let scenario = json!({
        "apiVersion": "trimtab.dev/v1", "kind": "Scenario", "modules": [module], "files": [crd, state],
        "steps": [
            {"hold": "Deployment/shop-db"},
            {"patch": {"kind": "Deployment", "metadata": {"name": "shop-db"}, "spec": {"template": {"metadata": {"labels": {"a": "b"}}}}}},
            {"patch": {"kind": "Deployment", "metadata": {"name": "shop", "annotations": {"trimtab.dev/adopted": "true"}}}},
            {"complete": "Deployment/shop-db"},
            // The host's roles need not let it patch the owner.
            {"expect": {"actions": ["patch Deployment/shop"], "noActions": ["patch WebApp/shop"]}},
            {"delete": "WebApp/shop"},
            {"expect": {"objects": [servers], "absent": ["Deployment/shop-db"]}},
        ],
    });
    let mut while_waiting = scenario.clone();
    while_waiting["steps"].as_array_mut().unwrap().drain(3..5);
    for scenario in [scenario, while_waiting] {
        Trimtab::new(["test", &scratch.file("scenario.json", scenario.to_string())])
            .run()
            .exits(0);
    }
}
