//! What each release left in its users' hands still works. `tests/frozen/freeze` says how it was made.

use std::path::PathBuf;

use serde_json::Value;
use trimtab_testkit::{Output, Trimtab, root};

use crate::{NOW, item};

/// Each release's folder.
fn releases() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(root().join("tests/frozen"))
        .unwrap()
        .flatten();
    let folders = Vec::from_iter(
        entries
            .map(|entry| entry.path())
            .filter(|path| path.is_dir()),
    );
    assert!(!folders.is_empty());
    folders
}

fn run(release: &PathBuf, line: &str) -> Output {
    Trimtab::new(line.split(' ')).folder(release).run().exits(0)
}

/// Whether `new` has all of `old`, and perhaps more fields.
fn extends(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old
            .iter()
            .all(|(name, old)| new.get(name).is_some_and(|new| extends(new, old))),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| extends(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn compiled_modules_plan_and_replay_as_they_did() {
    for release in &releases() {
        for (name, world) in [("version-annotation", "pure"), ("endpoint-health", "live")] {
            run(release, &format!("inspect {name}/module.yaml")).prints(world);
            let old = std::fs::read_to_string(release.join(format!("{name}.plan.json")))
                .unwrap()
                .parse()
                .unwrap();
            let new = run(
                release,
                &format!("plan --now {NOW} -f {name} -m {name}/module.yaml -o json"),
            )
            .json();
            assert!(extends(&new, &old), "{new:#}");
            run(release, &format!("replay {name}.journal")).prints("gave the same bytes.");
        }
    }
}

#[test]
fn scenarios_and_their_resources_still_pass() {
    for (version, count) in [("0.1.0", 7), ("0.2.0", 17), ("0.3.0", 20)] {
        let release = root().join("tests/frozen").join(version);
        run(&release, "test").prints(&format!("\n{count} passed"));
    }
    assert_eq!(releases().len(), 3, "a new release needs its count above");
}

/// The objects in `file`, once the children of 0.1.0 have their module's label. Nothing else may be written.
fn label_children(release: &PathBuf, file: &str, module: &str) -> String {
    let plan = run(release, &format!("plan -f {file} -m {module} -o json")).json();
    let actions = plan["decisions"][0]["actions"].as_array().unwrap();
    let changes = Vec::from_iter(actions.iter().map(|action| action["changes"].to_string()));
    assert_eq!(changes, [r#"["/metadata/labels/trimtab.dev~1module"]"#; 2]);

    let simulate = format!("simulate -f {file} -m {module}");
    run(release, &simulate).prints("and 2 writes.");
    let labelled = run(release, &format!("{simulate} -o json"));
    labelled.json().to_string()
}

#[test]
fn the_bundled_modules_accept_what_they_once_wrote() {
    for release in &releases() {
        for name in [
            "version-annotation",
            "generation-gate",
            "deployed-flag",
            "workload",
            "endpoint-health",
            "cluster-version",
        ] {
            let module = std::fs::read_to_string(release.join(name).join("module.yaml")).unwrap();
            let mut module = trimtab_testkit::documents(&module).remove(0);
            module["spec"]["source"] = format!("builtin:{name}").into();
            let scratch = trimtab_testkit::Scratch::default();
            let today = scratch.file("module.yaml", module.to_string());
            let mut settled = format!("{name}.settled.yaml");
            if release.ends_with("0.1.0") && name == "generation-gate" {
                settled = scratch.file("labelled.json", label_children(release, &settled, &today));
            }
            run(release, &format!("plan -f {settled} -m {today}")).prints("No changes");
        }
        let finished = run(
            release,
            "simulate -f deployed-flag.running.yaml -m deployed-flag/module.yaml -o json",
        )
        .json();
        assert_eq!(
            item(&finished, "OpenStackDataPlaneDeployment", "update")["status"]["deployed"],
            true
        );
    }
}

#[test]
fn policies_accept_their_records_and_can_undo_their_mutations() {
    let mut releases = releases();
    releases.retain(|release| release.join("records").exists());
    assert!(!releases.is_empty());
    for release in &releases {
        let on =
            |name: &str| format!("--now {NOW} -f records/{name}.yaml -m rules/{name}/module.yaml");
        for name in ["roll-on-config", "tenant-defaults", "web-app"] {
            run(release, &format!("plan {}", on(name))).prints("No changes");
        }
        let ended = format!(
            "simulate {} --set when=false -o json",
            on("tenant-defaults")
        );
        let labels =
            item(&run(release, &ended).json(), "Namespace", "shop")["metadata"]["labels"].take();
        assert_eq!(labels["tier"], "tenant");
        assert_eq!(labels["pod-security.kubernetes.io/warn"], Value::Null);
    }
}
