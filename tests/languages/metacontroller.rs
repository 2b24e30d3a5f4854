//! Hooks that are written for Metacontroller, as in `hooks`.

use trimtab_testkit::{ControlPlane, Language, Scratch, Trimtab, example, root};

fn passes_its_scenario(language: Language, name: &str, hook: &str) {
    let (Some(mut terminal), Some(plane)) = (language.terminal(), ControlPlane::shared()) else {
        return;
    };
    let folder = root().join("tests/languages/hooks").join(name);
    let (folder, kubeconfig) = (folder.display(), plane.kubeconfig());
    for (line, shown) in [
        (
            format!(
                "trimtab new {name} --metacontroller '{folder}/controller.yaml' --hook '{folder}/{hook}'"
            ),
            "",
        ),
        (format!("cd {name}"), ""),
        ("make test".into(), ""),
        (
            format!("cp '{folder}/scenario.yaml' . && trimtab test scenario.yaml"),
            "1 passed",
        ),
        (
            format!(
                "trimtab test scenario.yaml --live --kubeconfig '{}'",
                kubeconfig.display()
            ),
            "1 passed",
        ),
    ] {
        terminal.confirm(&(line, shown.into()));
    }
}

#[test]
fn a_composite_controller_in_javascript() {
    passes_its_scenario(Language::TypeScript, "pool", "hook.js");
}

#[test]
fn a_decorator_controller_in_python() {
    passes_its_scenario(Language::Python, "account", "hook.py");
}

#[test]
fn files_with_no_controller_are_refused_before_anything_is_made() {
    let scratch = Scratch::default();
    let hook = scratch.file("sync.py", "");
    let new = Trimtab::new([
        "new",
        &scratch.path("m"),
        "--hook",
        &hook,
        "--metacontroller",
    ]);
    let output = new.args([example("expose/state.yaml")]).run().exits(2);
    output.logs("must give one CompositeController or DecoratorController, and gives 0");
    assert!(!std::fs::exists(scratch.path("m")).unwrap());
}
