//! No expression can take unbounded time, memory or stack.

use trimtab_cel::{Budget, Cause, Error, Program, Value};

/// Half of what Rust gives a thread, and what it gives a WebAssembly module.
const STACK_BYTES: usize = 1024 * 1024;

fn evaluate(text: &str, budget: &mut Budget) -> Result<Value, Error> {
    let long = Value::from("a".repeat(100_000));
    let numbers = Value::List((0..10_000).map(Value::Int).collect());
    let program = Program::compile(text, &["long", "numbers"]).unwrap();
    program.evaluate(&[("long", long), ("numbers", numbers)], budget)
}

fn nested(open: &str, middle: &str, close: &str, times: usize) -> String {
    format!("{}{middle}{}", open.repeat(times), close.repeat(times))
}

#[test]
fn a_costly_expression_is_stopped() {
    let ten_loops = nested("[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(x, ", "true", ")", 10);
    for text in [
        format!("{ten_loops} || true"),
        format!("[1].exists(y, cel.bind(z, {ten_loops}, true))"),
        ten_loops,
        nested("", "['ab']", ".map(s, s + s)", 60),
        nested("", "[[1]]", ".map(s, s + s)", 60),
        format!("numbers.all(x, {})", nested("", "true", " && true", 2000)),
        "long.replace('a', long)".into(),
        "lists.range(500).map(x, long).join()".into(),
        "numbers.map(x, '').join(long)".into(),
        "numbers.map(x, long.split(''))".into(),
        "numbers.all(x, !long.contains('b'))".into(),
        "numbers.all(x, numbers == numbers)".into(),
        "numbers.distinct()".into(),
        "sets.equivalent(numbers, numbers)".into(),
        "numbers.map(x, numbers.sort())".into(),
        "lists.range(9223372036854775807)".into(),
        "lists.range(500).map(x, numbers).flatten()".into(),
        "'%s'.format([lists.range(500).map(x, numbers)])".into(),
        "long.findAll('.*b|a')".into(),
        "long.matches('(a|aa){900}b')".into(),
        "numbers.exists(x, 'a'.matches('b{1000}' + string(x)))".into(),
    ] {
        assert_eq!(
            evaluate(&text, &mut Budget::default()).err(),
            Some(Error::CostLimit),
            "{text:.200}"
        );
    }
}

#[test]
fn a_value_cannot_grow_by_holding_another_many_times() {
    let wide = nested("", "[1]", ".map(x, [x, x])", 60);
    assert_eq!(
        evaluate(&wide, &mut Budget::default())
            .unwrap_err()
            .to_string(),
        "a value is too large"
    );

    let deep = nested(
        "",
        "[1]",
        &format!(".map(x, {})", nested("[", "x", "]", 50)),
        50,
    );
    assert_eq!(
        evaluate(&deep, &mut Budget::default())
            .unwrap_err()
            .to_string(),
        "a value is nested too deeply"
    );
}

#[test]
fn work_in_proportion_to_a_large_value_is_allowed() {
    let text = "numbers.map(x, x + 1).filter(x, x > 0).all(x, string(x).matches('^[0-9]+$')) \
        && long.matches('^[a-z]+$')";
    assert_eq!(
        evaluate(text, &mut Budget::default()),
        Ok(Value::Bool(true))
    );
}

#[test]
fn evaluations_share_a_budget() {
    let mut budget = Budget::new(50_000, 100_000);
    let text = "numbers.all(x, x >= 0)";
    assert_eq!(evaluate(text, &mut budget), Ok(Value::Bool(true)));
    assert_eq!(budget.remaining(), 67_998);
    assert_eq!(evaluate(text, &mut budget), Ok(Value::Bool(true)));
    assert_eq!(evaluate(text, &mut budget), Ok(Value::Bool(true)));
    assert_eq!(evaluate(text, &mut budget), Err(Error::BudgetSpent));
    assert_eq!(budget.remaining(), 0);
}

#[test]
fn nesting_is_refused_before_it_can_overflow_the_stack() {
    let shapes = [
        ("(", "1", ")"),
        ("[", "1", "]"),
        ("{1: ", "1", "}"),
        ("dyn(", "1", ")"),
        ("[1].all(x, ", "true", ")"),
        ("[1].transformList(i, x, true, ", "1", ")"),
        ("cel.bind(x, 1, ", "1", ")"),
        ("true || true && 1 == 1 + 1 * -(", "1", ")"),
        ("false ? 1 : ", "1", ""),
        ("!-", "1", ""),
        ("", "1", " + 1"),
        ("", "1", " in []"),
        ("", "{}", ".a"),
        ("", "{}", ".?a"),
        ("", "[]", "[0]"),
        ("", "''", ".trim()"),
        ("", "[1]", ".map(x, x)"),
        ("", "r'\\'", " + r'\\'"),
        ("", "'''a'b'''", " + '''a'b'''"),
    ];
    let check = move || {
        for (open, middle, close) in shapes {
            let compile = |times| Program::compile(&nested(open, middle, close, times), &[]);
            let counts = Vec::from_iter(1..5000);
            let deepest = counts.partition_point(|times| compile(*times).is_ok());
            assert!(deepest >= 30, "{open}{middle}{close}");

            let result = compile(deepest)
                .unwrap()
                .evaluate(&[], &mut Budget::default());
            assert_ne!(result, Err(Error::CostLimit));
            let cause = compile(deepest + 1).unwrap_err().cause;
            assert_eq!(
                cause,
                Cause::Limit("it is nested too deeply".into()),
                "{open}{middle}{close}"
            );
        }
    };
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(check)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn text_that_is_too_long_is_refused() {
    let error = Program::compile(&nested("", "true", " && true", 20_000), &[]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "column 1: it is longer than 100000 bytes"
    );
}
