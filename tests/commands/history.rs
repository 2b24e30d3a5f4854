//! `trimtab history --journal`.

use serde_json::Value;
use trimtab_testkit::{Scratch, Trimtab, root};

use crate::{NOW, act, unruly};

#[test]
fn idle_decisions_push_no_write_out_of_a_journal() {
    let scratch = Scratch::default();
    let journal = scratch.path("journal");
    let mut idle = act("none");
    idle["data"]["padding"] = "x".repeat(10_000).into();
    unruly(&scratch, "simulate", &[act("behave"), idle])
        .args(["--journal", &journal, "--journal-size=1Mi"])
        .run()
        .exits(0);
    let first = Trimtab::new(["replay", &journal, "--id=1"]).run();
    first.exits(2).logs("no such decision");

    let history = |args: &[&str]| {
        Trimtab::new(["history", "--journal", &journal])
            .args(args)
            .run()
            .exits(0)
    };
    history(&[])
        .prints("+ data.result: \"done\"")
        .prints(&format!(
            "1 decision wrote. The record reaches back to {NOW}."
        ));
    for (args, count) in [
        (&["--module", "unruly", "--since", NOW][..], 1),
        (&["--module", "other"], 0),
        (&["--since", "1h"], 0),
    ] {
        let found = history(&[args, &["-o", "json"]].concat()).json();
        assert_eq!(found["decisions"].as_array().unwrap().len(), count);
    }
}

#[test]
fn a_journal_of_the_first_release_has_a_history() {
    let journal = root().join("tests/frozen/0.1.0/version-annotation.journal");
    let history = Trimtab::new(["history", "-o", "json", "--last=1", "--journal"]).args([journal]);
    let decisions = history.run().exits(0).json()["decisions"].take();
    assert_eq!(decisions[0]["results"]["outcomes"][0]["outcome"], "done");
    assert_eq!(decisions[1], Value::Null);
}
