//! What `manifests` prints for a repository, and a team's module on files.

use serde_json::{Value, json};
use trimtab_testkit::{Scratch, Terminal, Trimtab, documents, example, first_document, root};

fn manifests(args: &[&str]) -> Vec<Value> {
    documents(&Trimtab::new(["manifests"]).args(args).run().exits(0).stdout)
}

#[test]
fn a_host_prints_only_what_its_removal_may_delete() {
    for (flags, has_namespace, has_crds) in [
        ("", true, true),
        ("--host-namespace=ops", true, true),
        ("--host-namespace=lab -n lab", false, true),
        ("--host-namespace=lab --module-selector=a=b", false, false),
        (
            "--host-namespace=trimtab-lab --module-selector=a=b",
            true,
            false,
        ),
        ("--only=host,roles", false, false),
    ] {
        let objects = manifests(&Vec::from_iter(flags.split_whitespace()));
        for (kind, is_there) in [
            ("Namespace", has_namespace),
            ("CustomResourceDefinition", has_crds),
        ] {
            let found = Vec::from_iter(objects.iter().filter(|own| own["kind"] == kind));
            assert_eq!(!found.is_empty(), is_there, "{flags}: {kind}");
            for object in found {
                let annotations = &object["metadata"]["annotations"];
                assert_eq!(annotations["kustomize.toolkit.fluxcd.io/prune"], "disabled");
            }
        }
        // Flux would change any other text that looks like a variable of its own.
        assert!(!json!(objects).to_string().contains("${"));
    }
}

#[test]
fn a_module_with_no_grants_is_told_those_that_it_needs() {
    let scratch = Scratch::default();
    scratch.module("unruly");
    let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule",
        "metadata": {"name": "m", "labels": {"host": "a"}}, "spec": {"source": "configmap://code/unruly.wasm"}});
    let module = scratch.file("m.json", resource.to_string());
    let state = scratch.file(
        "state.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    );
    let secrets = r#"{"apiVersion":"v1","kind":"Secret","verbs":["apply","read"]}"#;
    for command in [&["manifests"][..], &["plan", "-f", &state]] {
        Trimtab::new(command)
            .args(["-m", &module])
            .run()
            .exits(0)
            .logs(secrets);
    }

    let printed = manifests(&["--only=modules", "-m", &module]).pop().unwrap();
    assert_eq!(printed["metadata"], resource["metadata"]);
    let granted = scratch.file("granted.json", printed.to_string());
    let plan = Trimtab::new(["plan", "-f", &state, "-m", &granted]).run();
    assert_eq!(plan.exits(0).stderr, "");

    let file = Trimtab::new([
        "manifests",
        "--only=modules",
        "-m",
        &scratch.path("unruly.wasm"),
    ]);
    file.run().exits(2).logs("a cluster cannot read the file");
}

#[test]
fn a_teams_module_is_kept_to_its_namespace_on_files_too() {
    let scratch = Scratch::default();
    let module = first_document(&example("team/module.yaml"));
    let app = |namespace: Value| {
        let mut app = first_document(&example("expose/state.yaml"));
        app["metadata"]["namespace"] = namespace;
        app["spec"]["replicas"] = 2.into();
        app.to_string()
    };
    let state = scratch.file("state.json", app(Value::Null) + &app("bank".into()));
    let plan = |change: Value, flags: &[&str]| {
        let mut module = module.clone();
        json_patch::merge(&mut module, &change);
        let module = scratch.file("m.json", module.to_string());
        Trimtab::new(["plan", "-f", &state, "-m", &module])
            .args(flags)
            .run()
    };

    let own = plan(json!({}), &[]).exits(0);
    own.prints("PodDisruptionBudget shop/web")
        .prints("module: shop_budgets")
        .prints("from 1 decision");
    let unplaced = json!({"metadata": {"namespace": null}});
    plan(unplaced, &["-n", "lab"])
        .exits(0)
        .prints("PodDisruptionBudget lab/web");
    plan(json!({}), &["-n", "bank"])
        .exits(2)
        .logs("-n names another");
    for (spec, cause) in [
        (
            json!({"serviceAccountName": null}),
            "serviceAccountName` is missing",
        ),
        (json!({"namespaces": ["bank"]}), "cannot name bank"),
        (
            json!({"config": {"match": {"apiVersion": "v1", "kind": "Node"}}}),
            "cluster-scoped",
        ),
    ] {
        plan(json!({"spec": spec}), &[])
            .exits(2)
            .logs("m.json")
            .logs(cause);
    }
    plan(json!({"kind": "ReconcileModule"}), &[])
        .exits(2)
        .logs("needs `kind: NamespacedReconcileModule`");
}

#[test]
fn the_pull_requests_job_writes_its_comment_and_its_report() {
    let workflow = first_document(
        &root()
            .join("docs/gitops/pull-request.yaml")
            .display()
            .to_string(),
    );
    let step = |id: &str| {
        let mut steps = workflow["jobs"]["review"]["steps"]
            .as_array()
            .unwrap()
            .iter();
        steps.find(|own| own["id"] == id).unwrap()["run"]
            .as_str()
            .unwrap()
    };
    let mut terminal = Terminal::default();
    terminal.env("GITHUB_STEP_SUMMARY", "summary.md");
    for line in [
        "mkdir -p manifests modules .base/modules",
        "cp examples/rules/limits/state.yaml manifests",
        "cp examples/rules/limits/module.yaml modules",
        "sed 's/require: .*/require: \"true\"/' modules/module.yaml >.base/modules/module.yaml",
        step("diff"),
        "grep 'has no memory limit' comment.md",
        &format!("! (\n{})", step("check")),
        "sed -n 's/.*--accept \\(.*\\)\\./\\1: meant/p' summary.md >accepted.yaml",
        step("check"),
        &format!("! {}", step("plan")),
        "grep manifests/state.yaml trimtab.sarif",
        "echo 'spec: [' >modules/module.yaml",
        &format!("! ({})", step("diff")),
    ] {
        terminal.confirm(&(line.into(), String::new()));
    }
}
