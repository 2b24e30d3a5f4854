//! `x-kubernetes-validations`.

use serde_json::{Value, json};

use super::{Things, key, keyed_list, thing};
use crate::{Request, Verb, write};

fn with_rule(mut schema: Value, rule: Value) -> Value {
    schema["x-kubernetes-validations"] = json!([rule]);
    schema
}

fn integer(rule: Value) -> Value {
    with_rule(json!({"type": "integer"}), rule)
}

#[test]
fn an_error_has_the_rules_message_reason_and_field() {
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let part =
        json!({"type": "object", "properties": {"size": {"type": "integer"}, "labels": labels}});
    for (mut rule, message) in [
        (
            json!({}),
            r#"spec: Invalid value: "object": failed rule: self.size < 2"#,
        ),
        (
            json!({"message": "too big"}),
            r#"spec: Invalid value: "object": too big"#,
        ),
        (
            json!({"messageExpression": "'not ' + string(self.size)"}),
            r#"spec: Invalid value: "object": not 2"#,
        ),
        (
            json!({"messageExpression": "''", "message": "big"}),
            r#"spec: Invalid value: "object": big"#,
        ),
        (
            json!({"message": "no", "reason": "FieldValueForbidden", "fieldPath": ".size"}),
            "spec.size: Forbidden: no",
        ),
        (
            json!({"message": "no", "reason": "FieldValueRequired", "fieldPath": ".labels['a.b']"}),
            "spec.labels[a.b]: Required value: no",
        ),
    ] {
        rule["rule"] = "self.size < 2".into();
        let things = Things::with_part(with_rule(part.clone(), rule));
        assert!(things.create(json!({"size": 1})).is_ok());
        assert_eq!(things.create(json!({"size": 2})).unwrap_err(), message);
    }
}

#[test]
fn a_rule_sees_escaped_names_and_the_schemas_types() {
    let part = json!({"type": "object", "properties": {
        "a-b.c/d__e": {"type": "number"},
        "namespace": {"type": "string", "format": "duration"},
        "nothing": {"type": "string", "nullable": true},
    }});
    let rule = "self.a__dash__b__dot__c__slash__d__underscores__e / 2.0 == 0.5 \
        && self.__namespace__ < duration('2h') && !has(self.nothing)";
    let things = Things::with_part(with_rule(part, json!({"rule": rule})));
    let spec = json!({"a-b.c/d__e": 1, "namespace": "60m", "nothing": null});
    assert_eq!(things.create(spec.clone()), Ok(spec));
}

#[test]
fn a_transition_rule_follows_an_item_that_moves_in_a_keyed_list() {
    let things = Things::with_field(keyed_list(integer(json!({"rule": "self == oldSelf"}))));
    let old = json!({"a": [{"name": "x", "value": 1}]});
    let moved =
        |value: i64| json!({"a": [{"name": "y", "value": 2}, {"name": "x", "value": value}]});
    assert_eq!(things.update(old.clone(), moved(1)), Ok(()));
    let message = r#"spec.a[1].value: Invalid value: "integer": failed rule: self == oldSelf"#;
    assert_eq!(things.update(old, moved(2)).unwrap_err(), message);
}

#[test]
fn only_with_optional_old_self_does_a_transition_rule_run_on_a_create() {
    let plain = Things::with_field(integer(json!({"rule": "self > oldSelf"})));
    assert!(plain.create(json!({"a": 0})).is_ok());
    let rule = json!({"rule": "self > oldSelf.orValue(0)", "optionalOldSelf": true});
    let optional = Things::with_field(integer(rule));
    assert!(optional.create(json!({"a": 0})).is_err());
    assert_eq!(optional.update(json!({"a": -1}), json!({"a": 0})), Ok(()));
    assert_eq!(
        write::check_loaded(&optional.0, &thing(json!({"a": 0}))),
        []
    );
}

#[test]
fn a_broken_rule_is_ratcheted_unless_it_is_a_transition_or_fails_to_run() {
    for (rule, is_ratcheted) in [
        ("self > 0", true),
        ("self > oldSelf", false),
        ("1 / self > 0", false),
    ] {
        let things = Things::with_field(integer(json!({"rule": rule})));
        assert_eq!(
            things.update(json!({"a": 0}), json!({"a": 0})).is_ok(),
            is_ratcheted,
            "{rule}"
        );
    }
}

#[test]
fn a_status_write_meets_the_rules_of_the_whole_object() {
    let part = json!({"type": "object", "properties": {"a": {"type": "integer"}}});
    let root = json!({"type": "object", "properties": {"spec": part, "status": part}});
    let schema = with_rule(
        root,
        json!({"rule": "self.status.a <= self.spec.a", "message": "ahead"}),
    );
    let things = Things::with_version(
        json!({"schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}),
    );
    let old = thing(json!({"a": 1}));
    assert_eq!(things.patch_status(&old, json!({"a": 1})), Ok(()));
    assert_eq!(
        things.patch_status(&old, json!({"a": 2})).unwrap_err(),
        r#"<nil>: Invalid value: "object": ahead"#
    );
}

#[test]
fn rules_wait_until_the_types_are_right() {
    let things = Things::with_field(integer(json!({"rule": "false"})));
    let message = things.create(json!({"a": "x"})).unwrap_err();
    assert!(
        message.contains("some validation rules were not checked"),
        "{message}"
    );
    assert!(!message.contains("failed rule"), "{message}");
}

#[test]
fn a_rule_that_sees_a_placeholder_holds() {
    let part = json!({"type": "object", "properties": {"a": {"type": "integer"}}});
    let things = Things::with_part(with_rule(part, json!({"rule": "self.a == 7"})));
    let request = Request::new(
        "m",
        key(),
        Verb::Create(thing(json!({"a": "<generation>"}))),
    );
    assert_eq!(
        things
            .send(None, &request, &["<generation>".into()])
            .map(drop),
        Ok(())
    );
}

#[test]
fn a_failure_to_run_quotes_a_value_whole_or_not_at_all() {
    let unparsed = "URL parse error during conversion from string";
    for (rule, cause) in [
        ("{'a': true}[self.substring(1)]", "no such key".to_owned()),
        (
            "url(self.substring(1)).getHost() == ''",
            unparsed.to_owned(),
        ),
        (
            "url(self).getHost() == ''",
            format!(r#"{unparsed}: parse "hunter2": invalid URI for request"#),
        ),
    ] {
        let schema = with_rule(
            json!({"type": "string"}),
            json!({"rule": rule, "message": "m"}),
        );
        let message = Things::with_field(schema)
            .create(json!({"a": "hunter2"}))
            .unwrap_err();
        assert_eq!(
            message,
            format!(r#"spec.a: Invalid value: "string": {cause} evaluating rule: m"#)
        );
    }
}
