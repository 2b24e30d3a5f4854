//! `trimtab new`. The manual's own commands build the Rust module; see `manual.rs`.

use trimtab_testkit::{Scratch, Terminal, Trimtab, tool};

#[test]
fn a_python_module_builds_and_passes_its_tests_and_linters() {
    let Some(_) = tool("python3") else { return };
    let mut terminal = Terminal::default();
    for (command, shown) in [
        ("trimtab new team-label --lang python", ""),
        ("cd team-label", ""),
        ("make test", "Ran 2 tests … OK … 1 passed, 0 failed"),
        (".venv/bin/pip install --quiet ruff mypy", ""),
        (".venv/bin/ruff check app.py test_app.py", ""),
        (
            "MYPYPATH=bindings .venv/bin/mypy --strict --follow-imports=silent app.py",
            "",
        ),
    ] {
        terminal.confirm(&(command.into(), shown.into()));
    }
}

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
