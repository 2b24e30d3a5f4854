//! What each keyword of a schema takes and refuses, in the server's words.

use serde_json::{Value, json};

use super::{Things, keyed_list};
use crate::schema::Catalog;
use crate::schema::openapi::{Entry, Table};

#[track_caller]
fn judges(schema: Value, valid: Value, invalid: Value, message: &str) {
    let things = Things::with_field(schema);
    assert_eq!(things.create(json!({"a": valid})), Ok(json!({"a": valid})));
    assert_eq!(things.create(json!({"a": invalid})).unwrap_err(), message);
}

#[test]
fn types() {
    let message =
        r#"spec.a: Invalid value: "number": spec.a in body must be of type integer: "number""#;
    judges(json!({"type": "integer"}), json!(1), json!(1.5), message);
    let message =
        r#"spec.a: Invalid value: "array": spec.a in body must be of type integer,string: "array""#;
    judges(
        json!({"x-kubernetes-int-or-string": true}),
        json!("5%"),
        json!([]),
        message,
    );
    let message =
        r#"spec.a[0]: Invalid value: "null": spec.a[0] in body must be of type number: "null""#;
    judges(
        json!({"type": "array", "items": {"type": "number"}}),
        json!([1]),
        json!([null]),
        message,
    );
}

#[test]
fn an_apply_of_a_fraction_is_refused_in_the_same_words_as_a_create() {
    let things = Things::with_field(json!({"type": "integer"}));
    let message =
        r#"spec.a: Invalid value: "number": spec.a in body must be of type integer: "number""#;
    assert_eq!(things.apply(None, json!({"a": 1.5})).unwrap_err(), message);
}

#[test]
fn strings() {
    let message = "spec.a: Too long: may not be more than 2 bytes";
    judges(
        json!({"type": "string", "maxLength": 2}),
        json!("éé"),
        json!("abc"),
        message,
    );
    let message = r#"spec.a: Invalid value: "": spec.a in body should be at least 1 chars long"#;
    judges(
        json!({"type": "string", "minLength": 1}),
        json!("a"),
        json!(""),
        message,
    );
    let message = r#"spec.a: Invalid value: "ba": spec.a in body should match '^a'"#;
    judges(
        json!({"type": "string", "pattern": "^a"}),
        json!("ab"),
        json!("ba"),
        message,
    );
    let message = r#"spec.a: Invalid value: "::1": spec.a in body must be of type ipv4: "::1""#;
    judges(
        json!({"type": "string", "format": "ipv4"}),
        json!("10.0.0.1"),
        json!("::1"),
        message,
    );
    let message = r#"spec.a: Unsupported value: "C": supported values: "A", "B""#;
    judges(
        json!({"type": "string", "enum": ["A", "B"]}),
        json!("B"),
        json!("C"),
        message,
    );
}

#[test]
fn numbers() {
    let message = "spec.a: Invalid value: 0: spec.a in body should be greater than or equal to 1";
    judges(
        json!({"type": "integer", "minimum": 1}),
        json!(1),
        json!(0),
        message,
    );
    let message = "spec.a: Invalid value: 1.5: spec.a in body should be less than 1.5";
    judges(
        json!({"type": "number", "maximum": 1.5, "exclusiveMaximum": true}),
        json!(1.25),
        json!(1.5),
        message,
    );
    let message = "spec.a: Invalid value: 0.35: spec.a in body should be a multiple of 0.1";
    judges(
        json!({"type": "number", "multipleOf": 0.1}),
        json!(0.3),
        json!(0.35),
        message,
    );
}

#[test]
fn lists() {
    let strings = json!({"type": "string"});
    let message = "spec.a: Too many: 2: must have at most 1 item";
    judges(
        json!({"type": "array", "items": strings, "maxItems": 1}),
        json!(["x"]),
        json!(["x", "x"]),
        message,
    );
    let set = json!({"type": "array", "items": strings, "x-kubernetes-list-type": "set"});
    judges(
        set,
        json!(["x", "y"]),
        json!(["x", "x", "x"]),
        r#"spec.a[1]: Duplicate value: "x""#,
    );
    let namesakes = json!([{"name": "x", "value": "1"}, {"name": "x"}]);
    let message = r#"spec.a[1]: Duplicate value: {"name":"x"}"#;
    judges(
        keyed_list(strings),
        json!([{"name": "x"}, {"name": "y"}]),
        namesakes,
        message,
    );
}

#[test]
fn objects() {
    let map =
        json!({"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 1});
    let message = "spec.a: Invalid value: 0: spec.a in body should have at least 1 properties";
    judges(map, json!({"x": 1}), json!({}), message);
    let properties = json!({"x": {"type": "integer"}, "y": {"type": "integer"}});
    let pair = json!({"type": "object", "properties": properties, "required": ["x", "y"]});
    judges(
        pair,
        json!({"x": 1, "y": 2}),
        json!({}),
        "[spec.a.x: Required value, spec.a.y: Required value]",
    );
}

#[test]
fn alternatives() {
    let with = |keyword: &str, schemas: Value| json!({"type": "integer", keyword: schemas});
    let ends = json!([{"maximum": 1}, {"minimum": 9}]);
    let message = "[<nil>: Invalid value: \"\": \"spec.a\" must validate at least one schema (anyOf), \
        spec.a: Invalid value: 5: spec.a in body should be less than or equal to 1]";
    judges(with("anyOf", ends), json!(9), json!(5), message);
    let overlapping = json!([{"maximum": 5}, {"minimum": 5}]);
    let message = "<nil>: Invalid value: \"\": \"spec.a\" must validate one and only one schema (oneOf). \
        Found 2 valid alternatives";
    judges(
        with("oneOf", overlapping.clone()),
        json!(4),
        json!(5),
        message,
    );
    let message = "[spec.a: Invalid value: 6: spec.a in body should be less than or equal to 5, \
        <nil>: Invalid value: \"\": \"spec.a\" must validate all the schemas (allOf)]";
    judges(with("allOf", overlapping), json!(5), json!(6), message);
    let message = "<nil>: Invalid value: \"\": \"spec.a\" must not validate the schema (not)";
    judges(
        with("not", json!({"enum": [0]})),
        json!(1),
        json!(0),
        message,
    );
}

#[test]
fn embedded_resources() {
    let schema = json!({"type": "object", "x-kubernetes-embedded-resource": true});
    let valid = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "A:b"}});
    judges(
        schema.clone(),
        valid,
        json!({"apiVersion": "v1"}),
        "spec.a.kind: Required value",
    );
    let labelled = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {"x": "y z"}}});
    let message = Things::with_field(schema)
        .create(json!({"a": labelled}))
        .unwrap_err();
    assert!(
        message.starts_with(r#"spec.a.metadata.labels: Invalid value: "y z": a valid label"#),
        "{message}"
    );
}

#[test]
fn the_scale_subresource() {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"});
    let things = Things::with_version(
        json!({"schema": {"openAPIV3Schema": schema}, "subresources": {"scale": scale}}),
    );
    assert!(things.create(json!({"size": 0})).is_ok());
    let message = ".spec.size: Invalid value: -1: should be a non-negative integer";
    assert_eq!(things.create(json!({"size": -1})).unwrap_err(), message);
}

#[test]
fn a_templates_labels_are_free_text() {
    let things =
        Things::with_part(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let spec = json!({"template": {"metadata": {"labels": {"a": "{{name}}"}}}});
    assert_eq!(things.create(spec.clone()), Ok(spec));
}

#[test]
fn a_schema_that_a_server_publishes_is_enforced() {
    let reference = json!({"$ref": "#/components/schemas/dev.test.v1.Thing"});
    let get = json!({
        "x-kubernetes-action": "get",
        "x-kubernetes-group-version-kind": {"group": "test.dev", "version": "v1", "kind": "Thing"},
        "responses": {"200": {"content": {"application/json": {"schema": reference}}}},
    });
    let schema = json!({"type": "object", "properties": {
        "metadata": {"allOf": [{"$ref": "#/components/schemas/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}]},
        "spec": {"type": "object", "required": ["a"], "properties": {"a": {"type": "string"}}},
    }});
    let mut table = Table::default();
    table.add(&json!({
        "paths": {"/apis/test.dev/v1/namespaces/{namespace}/things/{name}": {"get": get}},
        "components": {"schemas": {"dev.test.v1.Thing": schema}},
    }));
    let kind = super::key().kind;
    let mut catalog = Catalog::default();
    catalog.add_served(&kind, Entry::default(), &table);
    assert_eq!(
        Things(catalog.get(&kind)).create(json!({})).unwrap_err(),
        "spec.a: Required value"
    );
}
