//! The examples that are written in each language pass the Rust ones' scenarios.

use trimtab_testkit::{ControlPlane, Language, Scratch, Trimtab, example};

use crate::Built;

crate::in_each_language! {
    the_scenarios_pass_test_and_check,
    the_scenarios_pass_on_a_real_server,
}

/// A copy of the examples' YAML, with these components in place of the Rust ones.
fn with_components(built: &Built) -> Scratch {
    let scratch = Scratch::default();
    // Only the Rust module derives its CRD.
    let inspect = Trimtab::new(["inspect", "--crds", &example("website/module.yaml")]);
    let crd = inspect.run().exits(0).stdout;

    for (name, component) in [
        ("secret-copier", &built.copier),
        ("website", &built.website),
    ] {
        for entry in std::fs::read_dir(example(name)).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|own| own == "yaml") {
                let file = format!("{name}/{}", path.file_name().unwrap().display());
                let mut text = std::fs::read_to_string(&path).unwrap();
                if file == "website/state.yaml" {
                    text += &format!("---\n{crd}");
                }
                scratch.file(&file, text);
            }
        }
        std::fs::copy(component, scratch.path(&format!("{name}/{name}.wasm"))).unwrap();
    }
    scratch
}

fn the_scenarios_pass_test_and_check(_: Language, built: &Built) {
    let scratch = with_components(built);
    let test = Trimtab::new(["test"]).folder(scratch.path(""));
    test.run().exits(0).prints("4 passed");

    for (path, depth) in [("secret-copier/scenario.yaml", 2), (".", 1)] {
        let check = Trimtab::new(["check", path, &format!("--depth={depth}")]);
        check
            .folder(scratch.path(""))
            .run()
            .exits(0)
            .prints("Complete");
    }
}

fn the_scenarios_pass_on_a_real_server(_: Language, built: &Built) {
    // Each run installs and removes the CRD.
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let scratch = with_components(built);
    let _turn = TURN.lock();
    let test = Trimtab::new(["test", "--live", "--kubeconfig"]).args([plane.kubeconfig()]);
    test.folder(scratch.path(""))
        .run()
        .exits(0)
        .prints("4 passed");
}
