//! What is stored of a custom resource: its defaults, its pruning and its nulls.

use serde_json::{Value, json};

use super::{Things, thing};
use crate::write;

#[track_caller]
fn stores(schema: Value, given: Value, stored: Value) {
    assert_eq!(Things::with_field(schema).create(given), Ok(stored));
}

#[test]
fn a_default_fills_a_missing_field_and_a_null() {
    let inner = json!({"b": {"type": "integer", "default": 1}});
    let nested = json!({"type": "object", "default": {}, "properties": inner});
    stores(nested.clone(), json!({}), json!({"a": {"b": 1}}));
    stores(nested, json!({"a": null}), json!({"a": {"b": 1}}));
    let list = json!({"type": "array", "items": {"type": "string", "default": "d"}});
    stores(list, json!({"a": ["x", null]}), json!({"a": ["x", "d"]}));
}

#[test]
fn only_a_nullable_field_keeps_a_null() {
    stores(
        json!({"type": "object", "nullable": true, "default": {}}),
        json!({"a": null}),
        json!({"a": null}),
    );
    let list = json!({"type": "array", "items": {"type": "string"}, "nullable": true});
    stores(list, json!({"a": null}), json!({"a": null}));
    stores(json!({"type": "object"}), json!({"a": null}), json!({}));
    stores(
        json!({"x-kubernetes-preserve-unknown-fields": true}),
        json!({"a": null}),
        json!({}),
    );
}

#[test]
fn undeclared_fields_are_pruned() {
    stores(
        json!({"type": "object"}),
        json!({"a": {"x": 1}, "b": 1}),
        json!({"a": {}}),
    );
    let properties = json!({"closed": {"type": "object"}});
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let given = json!({"a": {"closed": {"x": 1}, "other": {"x": null}}});
    stores(
        open,
        given,
        json!({"a": {"closed": {}, "other": {"x": null}}}),
    );
}

#[test]
fn an_apply_of_a_null_is_refused() {
    let message = r#"spec.a: Invalid value: "null": spec.a in body must be of type object: "null""#;
    let things = Things::with_field(json!({"type": "object"}));
    assert_eq!(things.apply(None, json!({"a": null})).unwrap_err(), message);
}

#[test]
fn an_apply_that_empties_a_map_leaves_a_null() {
    for (nullable, is_taken) in [(true, true), (false, false)] {
        let map = json!({"type": "object", "additionalProperties": {"type": "string"}, "nullable": nullable});
        let things = Things::with_field(map);
        let first = things.apply(None, json!({"a": {"x": "1"}})).unwrap();
        let second = things.apply(Some(&first), json!({"a": {}}));
        assert_eq!(second.is_ok(), is_taken, "{second:?}");
    }
}

#[test]
fn the_errors_of_a_loaded_object_quote_none_of_its_values() {
    let things = Things::with_field(json!({"type": "string", "pattern": "^x"}));
    let mut object = thing(json!({"a": "hunter2", "b": "hunter2"}));
    object["status"] = json!({"a": 1});
    let errors = Vec::from_iter(
        write::check_loaded(&things.0, &object)
            .iter()
            .map(ToString::to_string),
    );
    let expected = [
        "spec.a: Invalid value: spec.a in body should match '^x'",
        "status.a: Invalid value: status.a in body must be of type string",
        "spec.b: Unknown field: it is dropped",
    ];
    assert_eq!(errors, expected);
}

#[test]
fn an_applied_null_replaces_an_empty_map() {
    let things = Things::with_field(json!({"type": "object", "nullable": true}));
    let applied = things
        .apply(Some(&thing(json!({"a": {}}))), json!({"a": null}))
        .unwrap();
    assert_eq!(applied["spec"], json!({"a": null}));
}

#[test]
fn below_preserved_fields_an_apply_may_name_an_unknown_one_which_counts_until_it_is_pruned() {
    let closed =
        json!({"type": "object", "properties": {"x": {"type": "integer"}}, "maxProperties": 1});
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": closed}});
    let things = Things::with_part(open);
    assert_eq!(
        things.apply(None, json!({"a": {"y": 1}})).unwrap()["spec"],
        json!({"a": {}})
    );
    let message = "spec.a: Too many: 2: must have at most 1 item";
    assert_eq!(
        things
            .apply(None, json!({"a": {"x": 1, "y": 1}}))
            .unwrap_err(),
        message
    );
}

#[test]
fn an_apply_that_empties_its_own_set_removes_it_and_is_not_held_to_its_minimum() {
    let items = json!({"type": "string"});
    let set =
        json!({"type": "array", "items": items, "x-kubernetes-list-type": "set", "minItems": 1});
    let things = Things::with_part(json!({"type": "object", "properties": {"a": set, "b": items}}));
    let first = things.apply(None, json!({"a": ["x"], "b": "y"})).unwrap();
    let second = things
        .apply(Some(&first), json!({"a": [], "b": "y"}))
        .unwrap();
    assert_eq!(second["spec"], json!({"b": "y"}));
}
