//! Generated secrets, and the random bytes that a module cannot draw itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use trimtab_testkit::{Output, Scratch, Trimtab};

use crate::{act, item, list, on_example};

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

/// Plans with the tests' own module, with `section` at its end.
fn draw_secure_bytes(section: &[u8]) -> Output {
    let scratch = Scratch::default();
    let mut module = std::fs::read(scratch.module("unruly")).unwrap();
    module.extend(section);
    let module = scratch.file("plain.wasm", module);
    Trimtab::new(["plan", "-o", "json", "-f", "-", "-m", &module])
        .stdin(list(&[act("random")]))
        .run()
}

#[test]
fn secure_bytes_fail_unless_the_module_asks_for_fixed_ones() {
    draw_secure_bytes(b"")
        .exits(1)
        .logs("it asked for secure random bytes");

    let [first, again] = [(); 2].map(|()| {
        let output = draw_secure_bytes(b"\0\x15\x14trimtab-fixed-random").exits(0);
        output.json()["decisions"][0]["reason"].to_string()
    });
    assert!(first.contains("Ok(") && first == again, "{first} {again}");
}
