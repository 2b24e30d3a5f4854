use serde_json::json;
use trimtab_model::diff::Change;

use super::*;

fn knowing(values: &[&str]) -> Secrets {
    let mut secrets = Secrets::default();
    values.iter().for_each(|value| secrets.learn_value(value));
    secrets
}

#[test]
fn a_value_is_masked_in_each_spelling() {
    let mut secrets = Secrets::default();
    secrets.learn(
            &json!({"data": {"a": BASE64_STANDARD.encode("hunter\"2\n")}, "stringData": {"b": "swordfish"}}),
        );
    let text = r#"hunter"2 {"p":"hunter\"2\n"} aHVudGVyIjIK c3dvcmRmaXNo swordfish"#;
    assert_eq!(
        secrets.scrub(text),
        r#"<redacted> {"p":"<redacted>"} <redacted> <redacted> <redacted>"#
    );
}

#[test]
fn a_secrets_own_fields_are_masked_however_short() {
    let secrets = Secrets::default();
    let kind = Kind::new("v1", "Secret");
    let body = json!({"type": "Opaque", "stringData": {"pin": "1"}, "data": {"gone": null}});
    assert_eq!(
        secrets.redact(&kind, "", &body),
        json!({"type": "Opaque", "stringData": {"pin": MASK}, "data": {"gone": null}})
    );
    let patch = json!([{"op": "add", "path": "/data/pin", "value": "MQ=="}]);
    assert_eq!(secrets.redact(&kind, "", &patch)[0]["value"], MASK);
    assert_eq!(Secrets::revealed().redact(&kind, "", &body), body);
}

#[test]
fn a_value_is_masked_as_each_language_escapes_it() {
    let secrets = knowing(&["p\"é'<\\/ 1", "bell\u{7}tower"]);
    for spelling in [
        r#"p\"é'<\\/ 1"#,
        r#"p\\\"é'<\\\\/ 1"#,
        r#"p\"é'\u003c\\/ 1"#,
        r#"p\"\u00e9'<\\/ 1"#,
        r#"p"é\'<\\/ 1"#,
        r#"p"é'<\~1 1"#,
        "p%22%C3%A9%27%3C%5C%2F%201",
        r"bell\u{7}tower",
        r"bell\u0007tower",
    ] {
        assert_eq!(secrets.scrub(&format!("({spelling})")), "(<redacted>)");
    }
}

#[test]
fn a_value_that_was_cut_is_masked_and_a_common_start_is_not() {
    let secrets = knowing(&["postgres://app:s3cr3t-pass@db.internal/ééé"]);
    for cut in [
        "postgres://app:s3cr3t-pass@",
        "postgres://app:s3cr3t-pass@db.internal/éè",
    ] {
        assert_eq!(secrets.scrub(&format!("bad: {cut}…")), "bad: <redacted>…");
    }
    assert_eq!(secrets.scrub("postgres://other"), "postgres://other");
}

#[test]
fn nothing_is_left_of_values_that_overlap_or_start_alike() {
    let secrets = knowing(&["user", "serpent123", "user-a", "user-c", "dact"]);
    assert_eq!(secrets.scrub("userpent123!"), "<redacted>!");
    assert_eq!(secrets.scrub("user-b user-c"), "<redacted>-b <redacted>");
}

#[test]
fn the_search_finds_what_a_plain_one_does() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut word = |lengths: Range<usize>| {
        let length = random.usize(lengths);
        String::from_iter((0..length).map(|_| ['.', ':'][random.usize(..2)]))
    };
    for _ in 0..300 {
        let values = [word(4..7), word(4..9), word(6..12), word(6..20)];
        let text = word(0..60);
        let secrets = knowing(&values.each_ref().map(String::as_str));

        let mut expected = BTreeSet::new();
        for start in 0..text.len() {
            for value in values.iter().filter(|own| text[start..].starts_with(*own)) {
                expected.extend(start..start + value.len());
            }
        }
        let found = BTreeSet::from_iter(secrets.find(&text).into_iter().flatten());
        assert_eq!(found, expected, "{values:?} in {text}");
    }
}

#[test]
fn a_text_that_nearly_matches_everywhere_is_one_mask() {
    let secrets = knowing(&[&format!("{}!", ".".repeat(200_000))]);
    assert_eq!(secrets.scrub(&".".repeat(1_000_000)), MASK);
}

#[test]
fn keys_are_masked_and_stay_apart() {
    let secrets = knowing(&["alice", "bobby", "data", "Config"]);
    let map = json!({"kind": "ConfigMap", "metadata": {"name": "alice"}, "data": {"alice": "1", "bobby": "2"}});
    assert_eq!(
        secrets.redact(&Kind::new("v1", "ConfigMap"), "", &map),
        json!({"kind": "ConfigMap", "metadata": {"name": "alice"}, "data": {"<redacted>": "1", "<redacted> 2": "2"}})
    );
}

#[test]
fn what_a_value_overwrites_is_masked_and_the_text_around_it_is_not() {
    let shown = |before: &str, after: &str| {
        let mut secrets = knowing(&["new-pass", "admin"]);
        secrets.learn_overwritten(&Change {
            before: Some(json!([before])),
            after: Some(json!([after])),
            ..Change::default()
        });
        secrets.scrub(before)
    };
    assert_eq!(
        shown("db://admin:old-pass@h", "db://admin:new-pass@h"),
        "db://<redacted>:<redacted>@h"
    );
    assert_eq!(
        shown("db://new-pass@one", "db://new-pass@two"),
        "db://<redacted>@one"
    );
    assert_eq!(
        shown(
            "port=80\nmode=fast\nkey=old-pass",
            "port=81\nmode=fast\nkey=new-pass"
        ),
        "<redacted>\nmode=fast\n<redacted>"
    );
}

#[test]
fn a_clone_learns_for_itself() {
    let first = knowing(&["first"]);
    let mut both = first.clone();
    both.learn_value("second");
    assert_eq!(first.scrub("first second"), "<redacted> second");
    assert_eq!(both.scrub("first second"), "<redacted> <redacted>");
}

#[test]
fn a_value_in_kubectls_copy_and_one_without_quotes_are_masked() {
    let copy = json!({"stringData": {"password": "before-rotation"}}).to_string();
    let mut secrets = Secrets::default();
    secrets.learn(&json!({
        "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": copy}},
        "stringData": {"pin": 99887766},
    }));
    let text = secrets.scrub("before-rotation, 99887766");
    assert_eq!(text, "<redacted>, <redacted>");
}

#[test]
fn the_digests_in_a_record_of_mutations_are_masked_beside_a_secret() {
    let record = |digest: &str| {
        let field = json!({"path": ["f:data", "f:list"], "set": digest, "items": [digest]});
        let text = json!({"fields": [field], "version": 1}).to_string();
        json!({"metadata": {"annotations": {"mutations.trimtab.dev/m": text}}})
    };
    let shown =
        |secrets: Secrets| secrets.redact(&Kind::new("v1", "ConfigMap"), "", &record("80b45514"));
    assert_eq!(shown(knowing(&["swordfish"])), record("<redacted>"));
    assert_eq!(shown(knowing(&[])), record("80b45514"));
}
