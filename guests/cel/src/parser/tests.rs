use crate::{Budget, Program, Value};

fn compile(text: &str) -> Result<Program, String> {
    Program::compile(text, &["a", "b", "c"]).map_err(|error| error.to_string())
}

fn tree(text: &str) -> String {
    format!("{:?}", compile(text).unwrap())
}

fn bytes(content: &[u8]) -> Value {
    Value::Bytes(content.into())
}

#[test]
fn each_form_of_literal_has_its_value() {
    for (text, expected) in [
        ("007", Value::Int(7)),
        ("-0x1f", Value::Int(-31)),
        ("- 9223372036854775808", Value::Int(i64::MIN)),
        ("0xFFFFFFFFFFFFFFFFU", Value::Uint(u64::MAX)),
        ("-.5e+1", Value::Double(-5.0)),
        ("25E-2", Value::Double(0.25)),
        ("1e2", Value::Double(100.0)),
        ("''", "".into()),
        ("'a\nb'", "a\nb".into()),
        (r"'\a\b\t\n\v\f\r'", "\x07\x08\t\n\x0b\x0c\r".into()),
        (r#"'\\\'\"\`\?'"#, "\\'\"`?".into()),
        (r"'\377\xff\XFF\u00ff\U000000ffÿ'", "ÿÿÿÿÿÿ".into()),
        (r"b'\377\xffÿ'", bytes(b"\xff\xff\xc3\xbf")),
        (r"R'\d\'", r"\d\".into()),
        (r"Br'\n'", bytes(br"\n")),
        ("'''a''\r\nb\rc\\''''", "a''\nb\nc'".into()),
        (r#"r"""a"\""""#, r#"a"\"#.into()),
        ("'// é' // 'é", "// é".into()),
    ] {
        let value = compile(text).unwrap().evaluate(&[], &mut Budget::default());
        // To `==`, an `int` may equal a `double`.
        assert_eq!(format!("{:?}", value.unwrap()), format!("{expected:?}"));
    }
}

#[test]
fn two_spellings_give_one_tree() {
    for (text, plain) in [
        ("a - b - c", "(a - b) - c"),
        ("a + b * c % 2", "a + ((b * c) % 2)"),
        ("a < b == c in a + b", "((a < b) == c) in (a + b)"),
        ("a || b && c == 1", "a || (b && (c == 1))"),
        ("a || b ? 1 : c ? 2 : 3", "(a || b) ? 1 : (c ? 2 : 3)"),
        ("-a.b[0] * !c", "(-((a.b)[0])) * (!c)"),
        ("a -1", "a - (1)"),
        ("-1.size()", "(-1).size()"),
        ("!!!a + --b", "!a + b"),
        ("a.`x-y/z`.?`in`.if", "a['x-y/z'][?'in']['if']"),
        ("a?.5:[?b]", "a ? 0.5 : [?b,]"),
        ("[,] + {,} + {?a: b,}", "[] + {} + {?a: b}"),
        ("a // b\n\t+\x0c\r\nc //", "a + c"),
        ("has((a.b))", "has(a.b)"),
        ("b.all(a, .a == a)", "b.all(x, a == x)"),
        ("a.filter(x, b)", "a.map(x, b, x)"),
        (".size(a)", "size(a)"),
    ] {
        assert_eq!(tree(text), tree(plain), "{text}");
    }
}

#[test]
fn bad_syntax_is_refused_at_its_place() {
    for (text, expected) in [
        ("", "column 1: expected an expression"),
        ("'é' +\n 'é' b", "line 2, column 6: expected an operator"),
        ("(a", "column 3: expected `)`"),
        ("a ? b ? 1 : 2 : 3", "column 7: expected `:`"),
        ("[a b]", "column 4: expected `,` or `]`"),
        ("[, a]", "column 4: expected `]`"),
        ("size(a,)", "column 8: expected an expression"),
        ("a.true", "column 3: expected the name of a field"),
        ("a.?size()", "column 8: expected an operator"),
        ("`a`", "column 1: expected an expression"),
        ("a.`b+`", "column 3: a field in backticks"),
        ("a = b", "column 3: `=` is no operator"),
        ("a + é", "column 5: unexpected character"),
        ("1 + while", "column 5: `while` is a reserved word"),
        ("a.all(if, true)", "column 7: `if` is a reserved word"),
        ("a.all(1, true)", "column 7: expected a name"),
        ("a.all(x)", "column 3: `all` does not take"),
        ("a.filter(x, b, c)", "column 3: `filter` does not take"),
        ("all(x, true)", "column 1: `all` does not take"),
        ("has(a['b'])", "column 1: `has` takes a field"),
        ("has(a.?b)", "column 1: `has` takes a field"),
        ("x.Y{z: 1}", "column 1: building a message"),
        ("-9223372036854775809", "column 1: the number is out"),
        ("18446744073709551616u", "column 1: the number is out"),
        ("1e999", "column 1: the number is out"),
        ("a + '''b'", "column 5: the string is never closed"),
        (r"'a\'", "column 1: the string is never closed"),
        (r"'\é'", "column 1: the string has an invalid escape"),
        (r"'\400'", "column 1: the string has an invalid escape"),
        (r"'\x+1'", "column 1: the string has an invalid escape"),
        (r"'\ud800'", "column 1: the string has an invalid escape"),
        (r"b'\u0041'", "column 1: the string has an invalid escape"),
    ] {
        let error = compile(text).unwrap_err();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
}

#[test]
fn the_limits_count_depth_and_not_width() {
    let brackets = |count| format!("{}a{}", "(".repeat(count), ")".repeat(count));
    let chain = |count| format!("a{}", ".b".repeat(count));
    let wide = format!("[{0}, {0} + {0}] || {0}", chain(248));
    for text in [brackets(96), chain(250), wide] {
        assert_eq!(compile(&text).err(), None);
    }
    let stacked = format!("[{}, 1]{}", chain(200), ".b".repeat(50));
    for text in [brackets(97), chain(251), stacked] {
        assert!(compile(&text).unwrap_err().ends_with("nested too deeply"));
    }
}
