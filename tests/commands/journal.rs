//! Journals, `replay` and `explain`.

use serde_json::json;
use trimtab_testkit::{Scratch, Trimtab};

use crate::{act, on_example, unruly};

fn record(name: &str) -> (Scratch, String) {
    let scratch = Scratch::default();
    let journal = scratch.path("journal");
    on_example("simulate", name)
        .args(["--journal", &journal])
        .run()
        .exits(0);
    (scratch, journal)
}

fn files(journal: &str) -> Vec<std::path::PathBuf> {
    let all = walkdir::WalkDir::new(journal)
        .max_depth(1)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    all.map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|own| own == "jsonl"))
        .collect()
}

#[test]
fn every_example_replays_to_the_same_bytes_and_gives_a_scenario_that_passes() {
    for name in trimtab_bundled::MODULES
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| *name != "rules")
        .chain(["secret-copier", "rules/tenant-defaults", "rules/limits"])
    {
        let (scratch, journal) = record(name);
        let output = Trimtab::new(["replay", &journal]).run().exits(0);
        let uses_secret_values = ["workload", "secret-copier"].contains(&name);
        assert!(
            !output.stdout.contains("could not") || uses_secret_values,
            "{name}: {}",
            output.stdout
        );
        let path = scratch.path("incident.yaml");
        let saved = Trimtab::new(["replay", &journal, "--to-scenario", &path])
            .run()
            .exits(0);
        match uses_secret_values {
            true => saved.logs("lacks the Secret values"),
            false => Trimtab::new(["test", &path])
                .run()
                .exits(0)
                .prints("1 passed"),
        };
    }
}

#[test]
fn another_config_shows_what_it_would_have_done() {
    let (_scratch, journal) = record("version-annotation");
    let replay = Trimtab::new([
        "replay",
        &journal,
        "--object",
        "DaemonSet/node",
        "--set",
        "versionAnnotation=example.com/v",
    ]);
    assert!(
        !replay
            .run()
            .exits(1)
            .prints("example.com/v")
            .prints("differed")
            .stdout
            .contains("Deployment")
    );
}

#[test]
fn explain_says_what_woke_it_what_it_read_what_it_did_and_why() {
    let (_scratch, journal) = record("version-annotation");
    let explain =
        |object| Trimtab::new(["explain", object, "--journal", &journal, "--last=9"]).run();
    let told = explain("deployment/controller")
        .exits(0)
        .prints("woken  Deployment csi/controller changed")
        .prints("read   Deployment csi/controller, generation");
    told.prints("why    waiting for version 4.18.0 to roll out")
        .prints("did    patch Deployment/csi/controller")
        .prints("\"4.17.0\" → \"4.18.0\"");
    explain("deployment/other")
        .exits(2)
        .logs("no decision about deployment/other");
}

#[test]
fn a_secret_is_not_recorded_and_a_replay_that_needs_it_says_so() {
    let scratch = Scratch::default();
    let journal = scratch.path("journal");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}, "stringData": {"password": "hunter2hunter2"}});
    unruly(&scratch, "simulate", &[act("leak"), secret])
        .args(["--journal", &journal])
        .run()
        .exits(0);
    let text = String::from_iter(
        files(&journal)
            .iter()
            .map(|path| std::fs::read_to_string(path).unwrap()),
    );
    assert!(
        text.contains("copying")
            && !text.contains("hunter2")
            && !text.contains("aHVudGVyMmh1bnRlcjI")
    );
    Trimtab::new(["replay", &journal])
        .run()
        .exits(0)
        .prints("Secret");
}

#[test]
fn a_journal_keeps_to_its_size_and_survives_a_torn_line() {
    let scratch = Scratch::default();
    let (journal, mut map) = (scratch.path("journal"), act("flip"));
    map["data"]["padding"] = "x".repeat(10_000).into();
    let fill = |steps| {
        unruly(&scratch, "simulate", &[map.clone()])
            .args(["--journal", &journal, "--journal-size=1Mi", steps])
            .run()
            .exits(1)
    };
    fill("--max-steps=300");
    let size: u64 = walkdir::WalkDir::new(&journal)
        .into_iter()
        .flatten()
        .map(|entry| entry.metadata().unwrap().len())
        .sum();
    assert!((1 << 19..11 << 17).contains(&size), "{size}");

    let last = files(&journal).pop().unwrap();
    let text = std::fs::read_to_string(&last).unwrap();
    std::fs::write(&last, format!("{text}{}", &text[..100])).unwrap();
    fill("--max-steps=2");
    Trimtab::new(["replay", &journal])
        .run()
        .exits(0)
        .prints("gave the same bytes.");
    std::fs::write(&last, text.replacen("trimtab.dev/v1", "trimtab.dev/v9", 1)).unwrap();
    Trimtab::new(["replay", &journal])
        .run()
        .exits(2)
        .logs(".jsonl:1: ")
        .logs("trimtab.dev/v9");
}
