//! Ratcheting, status writes and placeholders.

use serde_json::json;

use super::{Things, key, keyed_list, thing};
use crate::{Request, Verb};

#[test]
fn an_invalid_value_may_stay_but_not_change() {
    let small = json!({"type": "integer", "maximum": 1});
    let things =
        Things::with_part(json!({"type": "object", "properties": {"a": small, "b": small}}));
    assert_eq!(
        things.update(json!({"a": 5}), json!({"a": 5, "b": 1})),
        Ok(())
    );
    let message = things.update(json!({"a": 5}), json!({"a": 4})).unwrap_err();
    assert!(message.starts_with("spec.a: Invalid value: 4"), "{message}");
}

#[test]
fn only_the_items_of_a_keyed_list_are_ratcheted_one_by_one() {
    let keyed = keyed_list(json!({"type": "integer", "maximum": 1}));
    let atomic = json!({"type": "array", "items": keyed["items"]});
    let old = json!({"a": [{"name": "x", "value": 5}]});
    let new = json!({"a": [{"name": "y"}, {"name": "x", "value": 5}]});
    assert_eq!(
        Things::with_field(keyed).update(old.clone(), new.clone()),
        Ok(())
    );
    let message = Things::with_field(atomic).update(old, new).unwrap_err();
    assert!(
        message.starts_with("spec.a[1].value: Invalid value: 5"),
        "{message}"
    );
}

#[test]
fn an_object_that_has_a_duplicate_may_get_more() {
    let set =
        json!({"type": "array", "items": {"type": "integer"}, "x-kubernetes-list-type": "set"});
    let things = Things::with_field(set);
    assert_eq!(
        things.update(json!({"a": [1, 1]}), json!({"a": [2, 2]})),
        Ok(())
    );
    assert!(
        things
            .update(json!({"a": [1]}), json!({"a": [2, 2]}))
            .is_err()
    );
}

#[test]
fn a_status_write_is_held_to_the_schema_of_the_status_alone() {
    let properties = json!({"a": {"type": "string", "minLength": 2}, "b": {"type": "string"}});
    let things =
        Things::with_part(json!({"type": "object", "required": ["a"], "properties": properties}));
    let old = thing(json!({}));
    assert_eq!(things.patch_status(&old, json!({"a": "xx"})), Ok(()));
    assert_eq!(
        things.patch_status(&old, json!({"b": "x"})).unwrap_err(),
        "status.a: Required value"
    );
    let message = r#"status.a: Invalid value: "x": a in body should be at least 2 chars long"#;
    assert_eq!(
        things.patch_status(&old, json!({"a": "x"})).unwrap_err(),
        message
    );
}

#[test]
fn a_placeholder_is_taken_for_valid_and_hides_no_other_error() {
    let properties =
        json!({"a": {"type": "integer", "minimum": 1}, "b": {"type": "integer", "minimum": 1}});
    let one_of =
        json!([{"properties": {"a": {"maximum": 5}}}, {"properties": {"a": {"minimum": 6}}}]);
    let things =
        Things::with_part(json!({"type": "object", "properties": properties, "oneOf": one_of}));
    let placeholders = ["<generation>".to_owned()];
    let apply = |b: i64| {
        let mut body = thing(json!({"a": "<generation>", "b": b}));
        body["metadata"]["labels"] = json!({"x": "<generation>"});
        things.send(
            None,
            &Request::new("m", key(), Verb::Apply { body, force: false }),
            &placeholders,
        )
    };
    assert_eq!(apply(1).map(drop), Ok(()));
    let message = "spec.b: Invalid value: 0: spec.b in body should be greater than or equal to 1";
    assert_eq!(apply(0).unwrap_err(), message);
}
