//! Input past a limit is refused within that limit's memory.

use serde_json::json;
use trimtab_testkit::{Output, Scratch, Trimtab, example};

/// Runs a command that the kernel kills if it takes more than this many MiB.
fn within(mebibytes: usize, args: &[&str]) -> Output {
    let limit = format!("--data={}", mebibytes << 20);
    let command = Trimtab::under(&["prlimit", &limit], args);
    // Each thread's stack counts.
    let command = command.env("RAYON_NUM_THREADS", "2");
    command.env("TOKIO_WORKER_THREADS", "2").run()
}

#[test]
fn aliases_of_nested_maps_are_refused_early() {
    let mut text = String::from("a0: &a0 {k: {k: {k: v}}}\n");
    for level in 1..12 {
        let entries = (0..6).map(|key| format!("k{key}: *a{}", level - 1));
        let entries = Vec::from_iter(entries).join(", ");
        text += &format!("a{level}: &a{level} {{{entries}}}\n");
    }
    let scratch = Scratch::default();
    let path = scratch.file("bomb.yaml", text);
    let output = within(200, &["plan", "-m", "version-annotation", "-f", &path]);
    output.exits(2).logs("bomb.yaml:").logs("alias");
}

#[test]
fn an_expression_that_takes_too_much_fails_its_scenario() {
    let digits = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let endless = format!("{digits}.all(x, ").repeat(10) + "true" + &")".repeat(10);
    let doubling = format!("['ab']{}.size() == 1", ".map(s, s + s)".repeat(40));

    let scratch = Scratch::default();
    for expression in [endless, doubling] {
        let scenario = json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "name": "s",
            "modules": [example("version-annotation/module.yaml")],
            "steps": [{"expect": {"cel": [expression]}}]});
        let path = scratch.file("scenario.yaml", scenario.to_string());
        within(300, &["check", &path]).exits(1).prints("limit");
    }
}
