use serde_json::{Value, json};

use crate::yaml::to_string;

fn read(text: &str) -> Result<Vec<Value>, String> {
    let documents = crate::parse(text, "f.yaml").map_err(|error| error.to_string())?;
    Ok(documents
        .into_iter()
        .map(|document| document.value)
        .collect())
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    // The right-hand sides are what kubectl 1.34 prints.
    for (text, value) in [
        (
            "[yes, on, n, Y, tRUE]",
            json!([true, true, false, true, "tRUE"]),
        ),
        (
            "[0644, 0o17, 089, 0x1F, 0b11, 1_000, +1, -0]",
            json!([420, 15, 89, 31, 3, 1000, 1, 0]),
        ),
        (
            "[4.10, 1.0, 1e3, .5, 1., 1e400]",
            json!([4.1, 1, 1000, 0.5, 1, "1e400"]),
        ),
        (
            "[2024-01-01, 12:30, _1, ~, '5']",
            json!(["2024-01-01", "12:30", "_1", null, "5"]),
        ),
        (
            r#"[!!str 5, !!int "5", !!binary aGk=, !foo 5]"#,
            json!(["5", 5, "hi", "5"]),
        ),
        (
            "k: {on: 1, 0644: 3, a: 1, a: 2}",
            json!({"k": {"true": 1, "420": 3, "a": 2}}),
        ),
        (
            "[&b {x: 1, z: 1}, {x: 2, <<: *b, z: 3}]",
            json!([{"x": 1, "z": 1}, {"x": 1, "z": 3}]),
        ),
        ("m: {<<: [{q: 1}, {q: 2}]}", json!({"m": {"q": 1}})),
        ("a: |\r\n  x\r\n  z\r\n", json!({"a": "x\nz\n"})),
    ] {
        assert_eq!(read(text).unwrap(), [value], "{text}");
    }
}

#[test]
fn empty_documents_are_left_out_and_json_streams_are_read() {
    assert_eq!(
        read("---\n# nothing\n---\na: 1\n---\n").unwrap(),
        [json!({"a": 1})]
    );
    assert_eq!(
        read("{\"a\": 1.0}\n{\"a\": 2}").unwrap(),
        [json!({"a": 1}), json!({"a": 2})]
    );
    assert_eq!(
        read("{a: 1}\n---\n{a: 2}").unwrap(),
        [json!({"a": 1}), json!({"a": 2})]
    );
}

#[test]
fn errors_name_the_line_and_never_quote_it() {
    let bomb = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    for (text, expected) in [
        ("a: 1\nb: hunter2: x\n", "f.yaml:2: bad YAML"),
        ("{\"a\": 1,\n\"b\": ]}", "f.yaml:2: bad JSON"),
        ("a: 1\nb: .inf\n", "f.yaml:2: JSON has no number"),
        ("a: {{ .Values.x }}\n", "f.yaml:1: a key must be text"),
        (&"[".repeat(101), "f.yaml:1: "),
        (
            &format!("{}{}", "[".repeat(101), "]".repeat(101)),
            "nested more than 100 deep",
        ),
        (&bomb, "aliases expand beyond the limit"),
    ] {
        let error = read(text).unwrap_err();
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

fn random(rng: &mut fastrand::Rng, depth: u32) -> Value {
    const PIECES: [&str; 24] = [
        "a", "no", "0644", "4.10", "1e3", "~", " ", ":", "#", "-", "\n", "\t", "\"", "'", "\\",
        "<<", "é", "\u{85}", "\u{2028}", "\u{1b}", "{", ".inf", "---", "😀",
    ];
    let text = |rng: &mut fastrand::Rng| {
        (0..rng.usize(0..4))
            .map(|_| PIECES[rng.usize(..PIECES.len())])
            .collect::<String>()
    };
    match rng.u32(0..if depth == 0 { 5 } else { 9 }) {
        0 => [json!(null), json!(true), json!(1.5e-9), json!(1e300)][rng.usize(..4)].clone(),
        1 => rng.i64(..).into(),
        2..=4 => text(rng).into(),
        5 | 6 => (0..rng.usize(0..4))
            .map(|_| random(rng, depth - 1))
            .collect(),
        _ => (0..rng.usize(0..4))
            .map(|_| (text(rng), random(rng, depth - 1)))
            .collect(),
    }
}

#[test]
fn what_is_written_reads_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2_000 {
        let value = json!({"v": random(&mut rng, 4), "k".repeat(rng.usize(1..1500)): [1]});
        assert_eq!(
            read(&to_string(&value)).unwrap(),
            std::slice::from_ref(&value),
            "{}",
            to_string(&value)
        );
    }
}

#[test]
fn a_list_is_the_same_whether_or_not_its_items_were_split_off() {
    let list = json!({"kind": "List", "items": [{"a": 1}, null]});
    for text in [
        r#"{"items": [{"a": 1.0}, null], "kind": "List"}"#,
        r#"{"items": [2], "items": [{"a": 1}, null], "kind": "List"}"#,
        "items: [{a: 1}, ~]\nkind: List",
        "items: &all [{a: 1}, ~]\nkind: List",
        "items: 2\nitems: [{a: 1}, ~]\nkind: List",
        "items: [2]\n<<: {items: [{a: 1}, ~]}\nkind: List",
    ] {
        assert_eq!(read(text).unwrap(), std::slice::from_ref(&list), "{text}");
    }

    let deep = format!("{}{}", "[".repeat(99), "]".repeat(99));
    let error = read(&format!(r#"{{"items": [1, {deep}]}}"#)).unwrap_err();
    assert_eq!(
        error,
        "f.yaml:1 (items[1]): it is nested more than 100 deep"
    );
}
