//! What a program that embeds CEL relies on, beside the results that a server would give.

use serde_json::json;
use trimtab_cel::{self as cel, Budget, Error, Program, Step, Value, Variables};

fn json_of(text: &str) -> Result<Option<serde_json::Value>, String> {
    let program = Program::compile(text, &[]).unwrap();
    let value = program.evaluate(&[], &mut Budget::default());
    value
        .and_then(|value| value.to_json())
        .map_err(|error| error.to_string())
}

#[test]
fn a_value_becomes_the_json_that_kubernetes_would_store() {
    let text = "{'a': [1, optional.none(), optional.of(b'hi')], 'b': optional.none(), \
        2: timestamp('2026-01-01T01:00:00+01:00')}";
    let expected = json!({"a": [1, "aGk="], "2": "2026-01-01T00:00:00Z"});
    assert_eq!(json_of(text), Ok(Some(expected)));
    assert_eq!(json_of("optional.none()"), Ok(None));
    assert!(json_of("quantity('1')").unwrap_err().contains("Quantity"));
    assert!(json_of("0.0 / 0.0").unwrap_err().contains("NaN"));
}

#[test]
fn encodings() {
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    for (text, expected) in [
        ("base64.encode('hi')", json!("aGk=")),
        ("string(base64.decode('aGk='))", json!("hi")),
        ("string(base64.decode('aGk'))", json!("hi")),
        (
            "json.encode({'b': 1, 'a': [true]})",
            json!(r#"{"a":[true],"b":1}"#),
        ),
        (r#"json.decode('{"a": [1]}').a[0] + 1"#, json!(2)),
        ("sha256('abc')", json!(abc)),
        (
            r#"sha256({'b': 1, 'a': 2}) == sha256('{"a":2,"b":1}')"#,
            json!(true),
        ),
    ] {
        assert_eq!(json_of(text), Ok(Some(expected)), "{text}");
    }
    assert!(
        json_of("base64.decode('*')")
            .unwrap_err()
            .contains("not base64")
    );
    assert!(
        json_of("json.decode('{')")
            .unwrap_err()
            .contains("not JSON")
    );
}

#[test]
fn a_field_of_a_variable_is_worked_out_only_if_it_is_read() {
    struct Lazy(Vec<String>);
    impl Variables for Lazy {
        fn get(&mut self, name: &str) -> Result<Value, Error> {
            Err(Error::Variable(format!("all of {name} was read")))
        }
        fn field(&mut self, _: &str, field: &str) -> Option<Result<Value, Error>> {
            self.0.push(field.into());
            Some(Ok(Value::Bool(true)))
        }
    }

    let program = Program::compile("v.a && v.?b.value() && v['c-d'] ? v.e : v.f", &["v"]).unwrap();
    let mut lazy = Lazy(Vec::new());
    let value = program.evaluate_with(&mut lazy, &mut Budget::default());
    assert_eq!(value, Ok(Value::Bool(true)));
    assert_eq!(lazy.0, ["a", "b", "c-d", "e"]);
}

#[test]
fn the_paths_of_an_expression_cover_what_it_can_read() {
    for (text, expected) in [
        ("o.a.b + o.?c['d'].orValue(1)", "o.a.b o.c.d"),
        ("has(o.a.b) && o.c != null", "o.a.b? o.c?"),
        ("o.a[o.k].b", "o.a.*.b o.k"),
        ("size(o.l.filter(x, x.on))", "o.l.*.on o.l.*?"),
        ("o.l.filter(x, x.on)[0].a", "o.l.*.a o.l.*.on o.l.*?"),
        ("o.l.map(x, x.a)[0].b", "o.l.*.a o.l.*?"),
        ("o.m.all(k, v, v.a == k)", "o.m.*.a o.m.*?"),
        ("cel.bind(s, o.spec, s.a)", "o.spec.a o.spec?"),
        ("(o.c ? o.a : o.b).x", "o.a o.b o.c"),
        ("o.?a.orValue({}).x", "o.a"),
        ("json.encode(o)", "o"),
    ] {
        let mut paths = Vec::new();
        for path in Program::compile(text, &["o"]).unwrap().paths() {
            let steps = path.steps.iter().map(|step| match step {
                Step::Field(name) => format!(".{name}"),
                Step::Items => ".*".into(),
                Step::Presence => "?".into(),
            });
            paths.push(format!("{}{}", path.variable, String::from_iter(steps)));
        }
        assert_eq!(paths.join(" "), expected, "{text}");
    }
}

#[test]
fn an_embedded_expression_ends_at_its_own_brace() {
    assert_eq!(cel::closing_brace("{'a': '}'}.a} it's }"), Some(12));
    assert_eq!(cel::closing_brace(r"r'\'}"), Some(4));
    assert_eq!(cel::closing_brace("{a}"), None);
    assert_eq!(cel::position_of_field("r.ab +\n r.?a", "r", "a"), (2, 2));
}
