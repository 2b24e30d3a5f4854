//! `trimtab new`. The manual's own commands build the Rust module, and `tests/languages` the others.

use trimtab_testkit::{Scratch, Terminal, Trimtab};

#[test]
fn nothing_is_overwritten_and_a_bad_name_is_refused() {
    let scratch = Scratch::default();
    let path = scratch.file("mine/Makefile", "mine");
    Trimtab::new(["new", &scratch.path("mine")])
        .run()
        .exits(2)
        .logs("exists already");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "mine");
    Trimtab::new(["new", &scratch.path("My Module")])
        .run()
        .exits(2)
        .logs("lowercase");
}

#[test]
fn a_new_policy_passes_its_scenario_and_its_check() {
    let mut terminal = Terminal::default();
    for (line, shown) in [
        ("trimtab new tenants --lang rules", ""),
        ("make -C tenants test", "A sample, and no proof"),
    ] {
        terminal.confirm(&(line.into(), shown.into()));
    }
}
