//! Holds CEL to the table in `expressions.txt`, and checks what a caller is told.

use serde_json::Value as Json;
use trimtab_cel::{Budget, Cause, Error, List, ListType, Program, Value};

/// `json` as a rule sees it under `schema`.
fn typed(json: &Json, schema: &Json) -> Value {
    match json {
        Json::String(text) => {
            Value::from_format(schema["format"].as_str().unwrap_or(""), text).unwrap()
        }
        Json::Array(items) => {
            let list_type = match schema["x-kubernetes-list-type"].as_str() {
                Some("set") => ListType::Set,
                Some("map") => ListType::Map(["name".into()].into()),
                _ => ListType::Atomic,
            };
            List::new(
                items
                    .iter()
                    .map(|item| typed(item, &schema["items"]))
                    .collect(),
                list_type,
            )
            .into()
        }
        Json::Object(fields) => {
            let properties = &schema["properties"];
            Value::Map(
                fields
                    .iter()
                    .map(|(name, field)| (&**name, typed(field, &properties[name])))
                    .collect(),
            )
        }
        other => other.into(),
    }
}

/// The outcome in the table's words, and the error.
fn outcome(expression: &str, subject: &Value) -> (&'static str, String) {
    let program = match Program::compile(expression, &["self"]) {
        Ok(program) => program,
        Err(error) => return ("refused", error.to_string()),
    };
    match program.evaluate(&[("self", subject.clone())], &mut Budget::default()) {
        Ok(Value::Bool(true)) => ("true", String::new()),
        Ok(Value::Bool(false)) => ("false", String::new()),
        Ok(other) => ("neither true nor false", format!("{other:?}")),
        Err(error) => ("fails", error.to_string()),
    }
}

#[test]
fn each_expression_has_the_outcome_in_the_table() {
    let given: Json = serde_json::from_str(include_str!("self.json")).unwrap();
    let subject = typed(&given["object"], &given);
    let lines = include_str!("expressions.txt").lines();
    let cases = Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    assert!(cases.len() > 300);

    let mut wrong = Vec::new();
    for line in cases {
        let (outcomes, rest) = line.split_once(' ').unwrap();
        let (expected, _on_the_server) = outcomes.split_once('/').unwrap_or((outcomes, ""));
        let (expression, words) = rest.split_once(" => ").unwrap_or((rest, ""));
        let (found, error) = outcome(expression, &subject);
        if found != expected || !error.contains(words) {
            wrong.push(format!("{line}\n    got: {found} {error}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The table leaves this out, since a server knows only the zones that its machine has.
#[test]
fn a_named_time_zone_has_its_summer_time() {
    let expression = "timestamp('2026-01-01T12:00:00Z').getHours('Europe/Paris') == 13 \
        && timestamp('2026-07-01T12:00:00Z').getHours('Europe/Paris') == 14";
    assert_eq!(outcome(expression, &Value::Null).0, "true");
}

#[test]
fn a_refusal_has_its_place_and_cause() {
    let variable = |name: &str| Cause::UnknownVariable(name.into());
    let function = |name: &str| Cause::UnknownFunction(name.into());
    for (text, line, column, cause) in [
        ("self.x == 'x' + x", 1, 17, variable("x")),
        ("self.all(x, x) && x", 1, 19, variable("x")),
        ("self.filter(x, x) + x + x", 1, 21, variable("x")),
        ("cel.bind(x, x, 1)", 1, 13, variable("x")),
        (
            "'é' + // nope()\n  self.nope + self.nope()",
            2,
            20,
            function("nope"),
        ),
        ("1 + math.abs(1)", 1, 10, function("math.abs")),
        ("slef.size()", 1, 1, variable("slef")),
        (
            "size(1) + size(1, 2) + size(3)",
            1,
            11,
            Cause::WrongArguments("size".into()),
        ),
        (
            "1 + * 2",
            1,
            5,
            Cause::Syntax("expected an expression".into()),
        ),
    ] {
        let error = Program::compile(text, &["self"]).unwrap_err();
        assert_eq!(
            (error.line, error.column, error.cause),
            (line, column, cause),
            "{text}"
        );
    }
}

#[test]
fn a_program_knows_the_variables_that_it_uses() {
    let declared = ["self", "oldSelf"];
    let transition = Program::compile("oldSelf == self || oldSelf == 1", &declared).unwrap();
    assert_eq!(transition.variables(), ["oldSelf", "self"]);

    let shadowed = Program::compile("self.all(oldSelf, oldSelf.oldSelf)", &declared).unwrap();
    assert!(!shadowed.refers_to("oldSelf"));
}

#[test]
fn an_error_tells_a_key_that_was_written_from_one_that_was_computed() {
    for (text, is_literal) in [("{}.a", true), ("{}['a']", true), ("{}[name]", false)] {
        let program = Program::compile(text, &["name"]).unwrap();
        let error = program
            .evaluate(&[("name", "a".into())], &mut Budget::default())
            .unwrap_err();
        assert_eq!(
            error,
            Error::NoSuchKey {
                key: "a".into(),
                is_literal
            }
        );
    }
}
