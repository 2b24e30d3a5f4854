//! Generated secrets.

use base64::prelude::{BASE64_STANDARD, Engine};
use trimtab_testkit::Scratch;

use crate::{item, on_example};

fn password(args: &[&str]) -> String {
    let objects = on_example("simulate", "rotating-password")
        .args(["-o", "json"])
        .args(args)
        .run()
        .exits(0)
        .json();
    item(&objects, "Secret", "reports-password")["data"]["password"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn offline_the_value_follows_from_the_seed() {
    let [first, again, other] = ["1", "1", "2"].map(|seed| password(&["--seed", seed]));
    assert!(first == again && first != other);
    let plain = BASE64_STANDARD.decode(first).unwrap();
    assert!(
        plain.len() == 32
            && plain
                .iter()
                .all(|letter| letter.is_ascii_alphanumeric() && !b"01lIoO".contains(letter))
    );
}

#[test]
fn a_preview_and_a_journal_show_a_symbol() {
    on_example("plan", "rotating-password")
        .args(["--show-secrets"])
        .run()
        .exits(0)
        .prints("<32 random characters>");
    let scratch = Scratch::default();
    let value = password(&[
        "--journal",
        &scratch.path("journal"),
        "--html",
        &scratch.path("page.html"),
    ]);
    let plain = String::from_utf8(BASE64_STANDARD.decode(&value).unwrap()).unwrap();
    for file in ["journal/000000000001.jsonl", "page.html"] {
        let text = std::fs::read_to_string(scratch.path(file)).unwrap();
        assert!(
            text.contains("reports-password") && !text.contains(&value) && !text.contains(&plain),
            "{file}"
        );
    }
}
