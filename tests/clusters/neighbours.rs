//! A module harms nothing that another module or manager has made.

use serde_json::{Value, json};
use trimtab_testkit::site::{APPLIED, config_map, gate, module, site, template, verdict};
use trimtab_testkit::{Live, Trimtab, World, example};

stories!(
    two_gates_keep_their_children_and_hide_no_refusal,
    an_unselected_owner_loses_its_children_only_if_that_is_asked_for,
    a_path_that_is_left_alone_is_set_only_at_first,
);

fn named(prefix: &str, data: &str) -> Value {
    let metadata = json!({"name": format!("{prefix}-${{metadata.name}}")});
    template(
        "v1",
        "ConfigMap",
        json!({"metadata": metadata, "data": data}),
    )
}

fn two_gates_keep_their_children_and_hide_no_refusal(world: &mut dyn World) {
    let one = module(world, "one", &gate(&[named("one", "${spec.one}")]));
    let two = module(world, "two", &gate(&[named("two", "${spec.two}")]));
    world.create(&site("a", json!({"one": {"a": "1"}, "two": {"a": "2"}})));

    // Each run is a host of its own.
    world.reconcile(&one);
    world.reconcile(&two);
    assert_eq!(world.reconcile(&one) + world.reconcile(&two), 0);
    assert_eq!(world.get("ConfigMap/one-a")["data"]["a"], "1");
    assert_eq!(world.get("ConfigMap/two-a")["data"]["a"], "2");

    world.patch(
        "Site/a",
        json!({"spec": {"one": {"a": "3"}, "two": {"a": 4}}}),
    );
    world.attempt(&["-m", &two], &[]).0.exits(1);
    world.reconcile(&one);
    assert_eq!(world.get("ConfigMap/one-a")["data"]["a"], "3");
    assert!(verdict(world, "a").starts_with("WriteRefused: module two: "));

    world.patch("Site/a", json!({"spec": {"two": {"a": "4"}}}));
    world.attempt(&["-m", &one, "-m", &two], &[]).0.exits(0);
    assert_eq!(verdict(world, "a"), APPLIED);
}

fn an_unselected_owner_loses_its_children_only_if_that_is_asked_for(world: &mut dyn World) {
    let mut modules = Vec::new();
    for (name, prunes) in [("keeps", false), ("prunes", true)] {
        let mut spec = gate(&[named(name, "${spec.data}")]);
        spec["selector"] = "managed".into();
        spec["config"]["pruneUnselected"] = prunes.into();
        modules.push(module(world, name, &spec));
    }
    let run = |world: &mut dyn World, label: Value| {
        world.patch(
            "Site/a",
            json!({"metadata": {"labels": {"managed": label}}}),
        );
        world
            .attempt(&["-m", &modules[0], "-m", &modules[1]], &[])
            .0
            .exits(0);
        ["keeps", "prunes"].map(|name| !world.get(&format!("ConfigMap/{name}-a")).is_null())
    };
    world.create(&site("a", json!({})));
    assert_eq!(run(world, "yes".into()), [true, true]);

    assert_eq!(run(world, Value::Null), [true, false]);
    assert!(verdict(world, "a").starts_with("NotSelected"));
    assert_eq!(world.get("Site/a")["metadata"]["finalizers"], Value::Null);

    assert_eq!(run(world, "yes".into()), [true, true]);
    assert_eq!(verdict(world, "a"), APPLIED);
    world.delete("Site/a");
    world.reconcile(&modules[1]);
    assert_eq!(world.get("Site/a"), Value::Null);
}

fn a_path_that_is_left_alone_is_set_only_at_first(world: &mut dyn World) {
    let mut spec = gate(&[config_map()]);
    spec["config"]["children"][0]["leaveAlone"] = json!(["data.seed"]);
    let module = module(world, "gate", &spec);
    world.create(&site("a", json!({"data": {"seed": "1", "other": "1"}})));
    world.reconcile(&module);

    world.patch(
        "Site/a",
        json!({"spec": {"data": {"seed": "2", "other": "2"}}}),
    );
    world.reconcile(&module);
    assert_eq!(
        world.get("ConfigMap/a")["data"],
        json!({"seed": "1", "other": "2"})
    );

    world.patch(
        "ConfigMap/a",
        json!({"data": {"seed": "theirs", "other": "drift"}}),
    );
    world.reconcile(&module);
    assert_eq!(
        world.get("ConfigMap/a")["data"],
        json!({"seed": "theirs", "other": "2"})
    );
    assert_eq!(world.reconcile(&module), 0);
}

#[test]
fn an_empty_placeholder_does_not_wipe_a_controllers_value() {
    let Some(mut live) = Live::new() else { return };
    let name = live.namespace().to_owned();
    let webhook = json!({"name": "h.test.trimtab.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/", "caBundle": ""}});
    let fields = json!({"metadata": {"name": name}, "webhooks": [webhook]});
    let kind = "ValidatingWebhookConfiguration";
    let mut spec = gate(&[template("admissionregistration.k8s.io/v1", kind, fields)]);
    live.create(&site("a", json!({})));
    let wiping = module(&live, "gate", &spec);
    live.reconcile(&wiping);

    let inject = r#"[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Q0E="}]"#;
    live.kubectl(
        &[
            "patch",
            kind,
            &name,
            "--field-manager=injector",
            "--type=json",
            "-p",
            inject,
        ],
        "",
    );
    let bundle = |live: &Live| {
        live.get(&format!("{kind}/{name}"))["webhooks"][0]["clientConfig"]["caBundle"].take()
    };
    live.attempt(&["-m", &wiping], &[]).0.exits(1);
    let problem = verdict(&live, "a");
    assert!(
        problem.contains("caBundle wipes what injector has written"),
        "{problem}"
    );
    assert_eq!(bundle(&live), "Q0E=");

    spec["config"]["children"][0]["leaveAlone"] = json!(["webhooks.*.clientConfig.caBundle"]);
    let leaving = module(&live, "gate", &spec);
    live.reconcile(&leaving);
    assert_eq!(
        (verdict(&live, "a"), bundle(&live)),
        (APPLIED.into(), "Q0E=".into())
    );
}

#[test]
fn two_copies_of_a_module_run_only_their_own_clean_up() {
    let (Some(mut vault), Some(team)) = (Live::new(), Live::new()) else {
        return;
    };
    let to = format!("kubernetes.io/metadata.name={}", team.namespace());
    let [stable, canary] = [("stable", "!canary"), ("canary", "canary")].map(|(name, selector)| {
        let spec = json!({"source": example("secret-copier/secret-copier.wasm"), "selector": selector,
            "namespaces": [vault.namespace(), team.namespace()], "config": {"from": vault.namespace(), "to": to}});
        module(&vault, name, &spec)
    });
    let kubeconfig = vault.kubeconfig();
    let has_copy_after = |module: &str| {
        let run = Trimtab::new(["run", "--once", "-m", module]);
        run.env("KUBECONFIG", &kubeconfig).run().exits(0);
        !team.get("Secret/s").is_null()
    };
    vault.create(
        "{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {example.com/copy: ''}}}",
    );
    assert!(has_copy_after(&stable));
    assert!(has_copy_after(&canary), "the canary does not select it");

    // The canary finds the finalizer in place, and must still hear when the object leaves.
    vault.patch(
        "Secret/s",
        json!({"metadata": {"labels": {"canary": "yes"}}}),
    );
    assert!(has_copy_after(&canary));
    vault.patch(
        "Secret/s",
        json!({"metadata": {"labels": {"example.com/copy": null}}}),
    );
    assert!(!has_copy_after(&canary));
    assert_eq!(vault.get("Secret/s")["metadata"]["finalizers"], Value::Null);
}

#[test]
fn a_child_that_was_labelled_without_a_module_stays_its_makers() {
    let Some(mut live) = Live::new() else { return };
    live.create(&site("a", json!({"one": {"a": "1"}})));
    let uid = live.get("Site/a")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "test.trimtab.dev/v1", "kind": "Site", "name": "a", "uid": uid, "controller": true});
    let old = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "1"},
        "metadata": {"name": "one-a", "labels": {"trimtab.dev/child": "true"}, "ownerReferences": [owner]}});
    let apply = [
        "apply",
        "--server-side",
        "--field-manager=trimtab/one",
        "-f",
        "-",
    ];
    live.kubectl(&apply, &old.to_string());
    let before = live.get("ConfigMap/one-a");

    let [one, two] =
        ["one", "two"].map(|name| module(&live, name, &gate(&[named(name, "${spec.one}")])));
    live.reconcile(&two);
    assert_eq!(live.get("ConfigMap/one-a"), before);

    // This one asks for the same child.
    let rival = module(&live, "a-rival", &gate(&[named("one", "${spec.one}")]));
    let (output, _) = live.attempt(&["-m", &rival, "-m", &one], &[]);
    output.logs("belongs to the module one");
    let after = live.get("ConfigMap/one-a");
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["metadata"]["labels"]["trimtab.dev/module"], "one");
}
