//! What templates and expressions give.

use super::*;

/// The Site's `spec.out`, after a rule has set it to `template`.
fn rendered(template: Value, spec: Value) -> Value {
    let rules = json!({"rules": [{"name": "a", "mutate": {"spec": {"out": template}}}]});
    let (mut cluster, site) = site(&rules.to_string(), spec);
    cluster.settle();
    cluster.object(&site)["spec"]["out"].clone()
}

#[test]
fn a_whole_value_keeps_its_type_and_an_empty_optional_drops_its_key() {
    let template = json!({"n": "${object.spec.n}", "text": "n=${object.spec.n}", "map": "${{'a': [true]}}",
        "gone": "${object.spec.?none}", "list": ["${object.spec.?none}", "${object.spec.?n}"], "k${1}": "$${1}"});
    assert_eq!(
        rendered(template, json!({"n": 2})),
        json!({"n": 2, "text": "n=2", "map": {"a": [true]}, "list": [2], "k1": "${1}"})
    );
}

#[test]
fn an_objects_text_is_never_evaluated() {
    let spec = json!({"text": "${1 + 1} $${", "map": {"${'k'}": "${2}"}});
    let template = json!([
        "${object.spec.text}",
        "<${object.spec.text}>",
        "${object.spec.map}"
    ]);
    assert_eq!(
        rendered(template, spec.clone()),
        json!([spec["text"], "<${1 + 1} $${>", spec["map"]])
    );

    let rules =
        "rules: [{name: a, forEach: ['${object.spec.text}'], require: false, message: '${item}'}]";
    let (cluster, site) = site(rules, spec);
    let violations = cluster.decide(&site).unwrap().plan.violations;
    assert_eq!(violations[0].message, "${1 + 1} $${");
}

#[test]
fn a_failure_names_the_rule_and_the_missing_field() {
    let rules = "variables: [{name: team, expression: object.spec.owner.team}]
rules: [{name: owned, require: variables.team != ''}]";
    let (cluster, site) = site(rules, json!({}));
    let error = failure(&cluster, &site);
    assert!(error.starts_with("rule owned: variables.team: "), "{error}");
    assert!(error.contains("there is no `owner`"), "{error}");
}

#[test]
fn what_when_rules_out_is_not_evaluated() {
    let rules = "variables: [{name: team, expression: object.spec.owner.team}]
rules: [{name: a, when: has(object.spec.owner), forEach: '[variables.team]', require: false}]";
    let (cluster, site) = site(rules, json!({}));
    assert_eq!(cluster.reason(&site), "no rule applies");
}

#[test]
fn a_missing_selector_finds_nothing_and_not_everything() {
    let rules =
        "reads: {maps: {apiVersion: v1, kind: ConfigMap, selector: '${object.spec.?selector}'}}
rules: [{name: a, require: false, message: '${size(reads.maps)}'}]";
    for (spec, count) in [(json!({}), "0"), (json!({"selector": {}}), "1")] {
        let (mut cluster, site) = site(rules, spec);
        cluster.put(config_map("a", json!({})));
        assert_eq!(
            cluster.decide(&site).unwrap().plan.violations[0].message,
            count
        );
    }
}
