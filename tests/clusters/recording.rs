//! What takes a cluster's state away from it: `snapshot`, `diff --live` and journals.

use serde_json::{Value, json};
use trimtab_testkit::{Live, Trimtab, World, documents, eventually, example, released_example};

#[test]
fn a_snapshot_plans_as_the_cluster_does_and_holds_nothing_else() {
    let Some(mut live) = Live::new() else { return };
    let (module, now) = (
        released_example("generation-gate/module.yaml"),
        "--now=2026-01-01T00:00:00Z",
    );
    let ingress = |name| {
        format!(
            "{{apiVersion: ingress.openshift.io/v1alpha1, kind: ClusterIngress, metadata: {{name: {name}}}, spec: {{ingressDomain: a.example}}}}"
        )
    };
    live.create(&ingress("a"));
    live.reconcile(&module);
    live.create(&format!(
        "{}\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: unread}}}}",
        ingress("b")
    ));
    let before = live.writes();

    let snapshot = live
        .trimtab(&["snapshot", "-m", &module])
        .run()
        .exits(0)
        .stdout;
    let kinds = Vec::from_iter(
        documents(&snapshot)[0]["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["kind"].clone()),
    );
    assert!(
        kinds.contains(&json!("CustomResourceDefinition")) && !kinds.contains(&json!("ConfigMap")),
        "{kinds:?}"
    );
    let offline = Trimtab::new(["plan", now, "-f", "-", "-m", &module])
        .stdin(snapshot)
        .run()
        .exits(0)
        .prints("2 to create");
    assert_eq!(
        offline.stdout,
        live.trimtab(&["plan", now, "--live", "--no-server-dry-run", "-m", &module])
            .run()
            .exits(0)
            .stdout
    );

    let candidate = live.variant_of(&released_example("generation-gate/module.yaml"), &|spec| {
        *spec = spec
            .to_string()
            .replace("4.18.0", "4.19.0")
            .parse()
            .unwrap()
    });
    live.trimtab(&["diff", "--live", "-m", &module, "--against", &candidate])
        .run()
        .exits(1)
        .prints("4.19.0")
        .prints("2 of 2");
    assert_eq!(live.writes(), before);
}

#[test]
fn a_journal_is_whole_after_kill_9() {
    let Some(mut live) = Live::new() else { return };
    let journal = live.scratch().path("journal");
    (0..20).for_each(|index| {
        live.create(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: m{index}}}, data: {{act: flip}}}}"
        ))
    });
    for _ in 0..2 {
        let host = live
            .trimtab(&[
                "run",
                "--journal",
                &journal,
                "-m",
                &live.scratch().module("unruly"),
            ])
            .spawn();
        eventually("it is busy", || host.log().matches("flipping").count() > 30);
    }
    let replayed = Trimtab::new(["replay", &journal])
        .run()
        .exits(0)
        .prints("gave the same bytes.")
        .stdout;
    assert!(
        replayed
            .split(' ')
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
            > 60,
        "{replayed}"
    );
    Trimtab::new(["explain", "configmap/m0", "--journal", &journal])
        .run()
        .exits(0)
        .prints("flipping");
}

#[test]
fn a_password_is_made_once_and_never_logged() {
    let Some(mut live) = Live::new() else { return };
    let module = example("rotating-password/module.yaml");
    for name in ["a", "b"] {
        live.create(&format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}, labels: {{example.com/password: ''}}}}}}"));
    }
    let (output, writes) = live.attempt(&["-v", "-m", &module], &[]);
    let passwords = |live: &Live| {
        Vec::from_iter(
            live.all("Secret")
                .iter()
                .map(|secret| secret["data"]["password"].clone()),
        )
    };
    let made: Vec<Value> = passwords(&live);
    assert!(
        writes == 2 && made[0] != made[1] && !output.stderr.contains(made[0].as_str().unwrap())
    );
    assert_eq!((live.reconcile(&module), passwords(&live)), (0, made));
}
