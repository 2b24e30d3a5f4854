//! Mistakes are refused at load, with their place.

use super::*;

#[track_caller]
fn assert_refused(rest: &str, start: &str) {
    let config = serde_json::from_value(config(rest)).unwrap();
    let error = describe(&config).expect_err("it is refused").to_string();
    assert!(error.starts_with(start), "{error}");
}

#[test]
fn a_bad_expression_has_its_key_rule_and_column() {
    assert_refused(
        "rules: [{name: a, require: 'true'}, {name: b, require: 'size(object) >'}]",
        "rules[1].require: rule b, column 15: ",
    );
    assert_refused(
        "rules: [{name: a, require: 'true && sise(object) > 1'}]",
        "rules[0].require: rule a, column 9: unknown function",
    );
    assert_refused(
        "rules: [{name: a, require: \"true &&\\n  objet.x\"}]",
        "rules[0].require: rule a, line 2, column 3: unknown variable",
    );
}

#[test]
fn in_a_template_the_column_counts_from_the_start_of_the_text() {
    assert_refused(
        "rules: [{name: a, mutate: {metadata: {labels: {x.dev/y: 'é-${item}'}}}}]",
        "rules[0].mutate.metadata.labels[\"x.dev/y\"]: rule a, column 5: unknown variable",
    );
    assert_refused(
        "rules: [{name: a, mutate: {spec: {x: 'ab${1'}}}]",
        "rules[0].mutate.spec.x: rule a, column 3: `${` is never closed",
    );
}

#[test]
fn an_unknown_read_variable_or_rule_is_refused() {
    assert_refused(
        "reads: {pull: {apiVersion: v1, kind: Secret}}\nrules: [{name: a, require: 'reads.pul == []'}]",
        "rules[0].require: rule a, column 1: unknown read `pul`; the config has pull",
    );
    assert_refused(
        "when: variables.x\nrules: []",
        "when: column 1: unknown variable `x`; the config has none",
    );
    assert_refused(
        "rules: [{name: a, after: [b], generate: {apiVersion: v1, kind: Secret, metadata: {name: a}}}]",
        "rules[0].after: rule a: no rule with `generate` is called `b`",
    );
}

#[test]
fn a_circle_is_refused() {
    assert_refused(
        "variables: [{name: a, expression: variables.b}, {name: b, expression: variables.a}]\nrules: []",
        "variables[0]: it needs itself: variables.a → variables.b → variables.a",
    );
    assert_refused(
        "rules: [{name: a, when: ready.a, generate: {apiVersion: v1, kind: Secret, metadata: {name: a}}}]",
        "rules[0]: it needs itself",
    );
}

#[test]
fn keys_that_do_not_go_together_are_refused() {
    for (rule, error) in [
        ("{name: a}", ": rule a: it needs exactly one"),
        (
            "{name: a, require: true, deleteAt: now}",
            ": rule a: it needs exactly one",
        ),
        (
            "{name: a, require: true, createOnly: true}",
            ".createOnly: ",
        ),
        (
            "{name: a, mutate: {spec: {x: }}}",
            ".mutate: rule a: a key has no value",
        ),
        (
            "{name: a, generate: {apiVersion: v1, kind: '${1}'}}",
            ".generate: ",
        ),
    ] {
        assert_refused(&format!("rules: [{rule}]"), &format!("rules[0]{error}"));
    }
}
