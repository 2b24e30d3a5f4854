//! How many small faulty changes to the bundled modules `check` finds, with and without their scenarios.

use std::fs;
use std::process::Command;

use trimtab_testkit::{Scratch, Trimtab, documents, root};

use crate::Size;
use crate::table::Table;

const PATTERNS: &str = "guests/sdk/src/patterns";

pub fn run(_: Size, table: &mut Table) {
    let list = documents(include_str!("mutants.yaml")).remove(0);
    let copy = Scratch::default();
    let copying = format!(
        "tar -c Cargo.* examples guests host tests wit | tar -x -C '{}'",
        copy.path("")
    );
    succeeds(
        Command::new("sh")
            .args(["-c", &copying])
            .current_dir(root()),
    );

    let mut verdicts = Vec::new();
    for mutant in list.as_array().unwrap() {
        let [file, fault, old, new] =
            ["file", "fault", "old", "new"].map(|key| mutant[key].as_str().unwrap());
        let path = copy.path(&format!("{PATTERNS}/{file}"));
        let source = fs::read_to_string(&path).unwrap();
        assert_eq!(source.matches(old).count(), 1, "{file}: {old}");

        let module = file.split(['/', '.']).next().unwrap().replace('_', "-");
        fs::write(&path, source.replace(old, new)).unwrap();
        build(&copy, &module);
        fs::write(&path, source).unwrap();

        let caught = check(&copy.path(&format!("examples/{module}")));
        eprintln!("{module}: {fault}: caught without and with scenarios: {caught:?}");
        if mutant["harmless"].is_null() {
            verdicts.push(caught);
        }
    }

    for (how, needed) in [
        ("with no scenario", [true, false]),
        ("by the scenarios", [false, true]),
        ("by either", [true, true]),
    ] {
        let is_caught = |caught: &&[bool; 2]| (0..2).any(|way| needed[way] && caught[way]);
        let count = verdicts.iter().filter(is_caught).count();
        let name = format!("Faulty changes that `check` finds {how}");
        table.share(&name, count, verdicts.len());
    }
}

fn succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// Builds `module` as it is in `copy`, and points its example at the result.
fn build(copy: &Scratch, module: &str) {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(copy.path(""));
    cargo.args([
        "build",
        "--locked",
        "--target",
        "wasm32-wasip2",
        "--target-dir",
        "target",
        "-p",
        module,
    ]);
    cargo.envs([
        ("CARGO_INCREMENTAL", "1"),
        ("CARGO_PROFILE_DEV_DEBUG", "false"),
        ("CARGO_PROFILE_DEV_OPT_LEVEL", "1"),
    ]);
    succeeds(&mut cargo);

    let built = format!(
        "../../target/wasm32-wasip2/debug/{}.wasm",
        module.replace('-', "_")
    );
    let path = copy.path(&format!("examples/{module}/module.yaml"));
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace(&format!("builtin:{module}"), &built)).unwrap();
}

/// Whether `check` fails on the example in `folder`: with made-up scenarios, and with its own.
fn check(folder: &str) -> [bool; 2] {
    let mut made_up = vec!["-m".to_owned(), format!("{folder}/module.yaml")];
    for file in ["crd", "state"].map(|name| format!("{folder}/{name}.yaml")) {
        if fs::exists(&file).unwrap() {
            made_up.extend(["-f".to_owned(), file]);
        }
    }

    [made_up, vec![folder.to_owned()]].map(|args| {
        let saved = Scratch::default();
        let output = Trimtab::new(["check"])
            .args(args)
            .folder(saved.path(""))
            .run();
        let is_caught = output.stdout.contains("FAIL ");
        output.exits(is_caught.into());
        is_caught
    })
}
