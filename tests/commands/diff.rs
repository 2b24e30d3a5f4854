//! `trimtab diff`.

use trimtab_testkit::{Scratch, Trimtab, example};

use crate::on_example;

#[test]
fn only_the_decisions_that_differ_are_shown() {
    let diff = |args: &[&str]| on_example("diff", "version-annotation").args(args).run();
    diff(&["--against", "version-annotation"])
        .exits(0)
        .prints("No difference in 2 decisions");
    let args = [
        "--against-set",
        "versionAnnotation=example.com/v",
        "--ignore-reasons",
    ];
    let text = diff(&args)
        .exits(1)
        .prints("DaemonSet csi/node")
        .prints("example.com/v")
        .prints("1 of 2 decisions would change")
        .stdout;
    assert!(!text.contains("Deployment"));
    let found = diff(&[&args[..], &["-o", "json"]].concat()).exits(1).json();
    assert_eq!(
        (
            &found["compared"],
            &found["differences"][0]["object"]["name"]
        ),
        (&2.into(), &"node".into())
    );
    diff(&["--against", &Scratch::default().module("unruly")])
        .exits(1)
        .prints("2 of 2 decisions would change");
}

#[test]
fn a_journal_gives_the_states() {
    let scratch = Scratch::default();
    let journal = scratch.path("journal");
    on_example("simulate", "version-annotation")
        .args(["--journal", &journal])
        .run()
        .exits(0);
    let diff = |args: &[&str]| {
        Trimtab::new(["diff", "--journal", &journal])
            .args(args)
            .run()
    };
    diff(&["--against", &example("version-annotation/module.yaml")])
        .exits(0)
        .prints("No difference");
    diff(&["--against-set", "versionAnnotation=example.com/v"])
        .exits(1)
        .prints("#1 ")
        .prints("example.com/v");
}
