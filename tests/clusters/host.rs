//! What the host does for any module, shown with the tests' own.

use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Live, Trimtab, World, eventually, example};

stories!(
    a_bad_decision_fails_alone_and_writes_nothing,
    swapping_the_file_changes_the_behaviour,
    a_binding_carries_a_result_into_the_same_plan,
    a_finalizer_outlasts_the_selector_and_deletion,
    shadow_mode_writes_nothing,
);

fn act(world: &mut dyn World, act: &str) {
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": act, "labels": {"on": "yes"}}, "data": {"act": act}});
    world.create(&map.to_string());
}

fn result(world: &dyn World, act: &str) -> Value {
    world.get(&format!("ConfigMap/{act}"))["data"]["result"].clone()
}

fn unruly(world: &dyn World, mut spec: Value) -> String {
    spec["source"] = world.scratch().module("unruly").into();
    let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": "unruly"}, "spec": spec});
    world.scratch().file("unruly.yaml", resource.to_string())
}

fn a_bad_decision_fails_alone_and_writes_nothing(world: &mut dyn World) {
    let bad = [
        ("panic", "the flux is too high"),
        ("loop", "ran out of fuel"),
        ("hog", "ran out of memory"),
        ("write-outside", "outside the module's manifest"),
        ("other-namespace", "outside the module's manifest"),
        ("get-outside", "outside its manifest"),
    ];
    bad.iter()
        .map(|(name, _)| *name)
        .chain(["behave"])
        .for_each(|name| act(world, name));
    let (output, writes) = world.attempt(
        &["-m", &unruly(world, json!({"limits": {"fuel": "200M"}}))],
        &[],
    );
    assert_eq!(result(world, "behave"), "done");
    // Each of the others gets only the Event that tells of its failure.
    assert_eq!(
        (writes, world.all("Event").len()),
        (1 + bad.len(), bad.len())
    );
    let output = output.exits(1);
    for (name, cause) in bad {
        let subject = format!("error: unruly: ConfigMap {}/{name}: ", world.namespace());
        assert!(
            output
                .stderr
                .lines()
                .any(|line| line.contains(&subject) && line.contains(cause)),
            "{name}: {}",
            output.stderr
        );
    }
}

fn swapping_the_file_changes_the_behaviour(world: &mut dyn World) {
    act(world, "behave");
    let path = world.scratch().file(
        "policy.wasm",
        trimtab_bundled::get("version-annotation").unwrap(),
    );
    assert_eq!(world.reconcile(&path), 0);
    std::fs::copy(world.scratch().module("unruly"), &path).unwrap();
    assert_eq!(
        (world.reconcile(&path), result(world, "behave")),
        (1, json!("done"))
    );
}

fn a_binding_carries_a_result_into_the_same_plan(world: &mut dyn World) {
    act(world, "bind");
    let module = unruly(world, json!({}));
    assert_eq!(world.reconcile(&module), 2);
    assert_eq!(
        result(world, "bind"),
        world.get("ConfigMap/made")["metadata"]["uid"]
    );
    assert_eq!(world.reconcile(&module), 0);
}

fn a_finalizer_outlasts_the_selector_and_deletion(world: &mut dyn World) {
    let module = unruly(world, json!({}));
    let selective = world.scratch().file(
        "selective.yaml",
        std::fs::read_to_string(&module)
            .unwrap()
            .replace("\"source\"", "\"selector\":\"!off\",\"source\""),
    );
    act(world, "hold");
    world.reconcile(&selective);
    assert!(world.get("ConfigMap/note").is_object());
    world.patch(
        "ConfigMap/hold",
        json!({"metadata": {"labels": {"off": "yes"}}}),
    );
    assert_eq!(world.reconcile(&selective), 2);
    assert_eq!(
        (
            world.get("ConfigMap/note"),
            &world.get("ConfigMap/hold")["metadata"]["finalizers"]
        ),
        (Value::Null, &Value::Null)
    );

    world.reconcile(&module);
    world.delete("ConfigMap/hold");
    assert!(world.get("ConfigMap/hold").is_object());
    world.reconcile(&module);
    assert!(world.all("ConfigMap").is_empty());
}

fn shadow_mode_writes_nothing(world: &mut dyn World) {
    act(world, "behave");
    assert_eq!(
        (
            world.reconcile(&unruly(world, json!({"mode": "shadow"}))),
            result(world, "behave")
        ),
        (0, Value::Null)
    );
}

#[test]
fn a_resync_sends_no_write() {
    let Some(mut live) = Live::new() else { return };
    act(&mut live, "bind");
    let host = live
        .trimtab(&["run", "-v", "-m", &unruly(&live, json!({}))])
        .spawn();
    eventually("it has resynced a few times", || {
        host.log().matches("/bind: no write").count() >= 4
    });
    assert_eq!(live.writes(), 2);
}

#[test]
fn once_gives_up_on_a_loop() {
    let Some(mut live) = Live::new() else { return };
    act(&mut live, "flip");
    live.trimtab(&[
        "run",
        "--once",
        "--timeout",
        "1s",
        "-m",
        &unruly(&live, json!({})),
    ])
    .run()
    .exits(1)
    .logs("before the cluster was quiet");
}

#[test]
fn a_cluster_that_cannot_serve_the_module_is_a_clear_error() {
    let Some(live) = Live::new() else { return };
    let run = |args: &[&str]| live.trimtab(&["run", "--once"]).args(args).run().exits(2);
    run(&[
        "-m",
        &example("generation-gate/module.yaml"),
        "--set",
        "owner.kind=Missing",
    ])
    .logs("does not serve Missing (operator.openshift.io/v1)");
    run(&["-m", "version-annotation", "--context", "nowhere"]).logs("nowhere");
    live.act_as(&["nobody"]);
    run(&["-m", "version-annotation"])
        .logs("cannot list")
        .logs("forbidden");
    Trimtab::new(["run", "-m", "version-annotation"])
        .run()
        .exits(2)
        .logs("give --kubeconfig");
}

#[test]
fn the_host_carries_on_after_the_server_restarts() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let mut live = Live::owning(plane);
    let _host = live
        .trimtab(&["run", "-m", &unruly(&live, json!({}))])
        .spawn();
    act(&mut live, "behave");
    eventually("it has written", || result(&live, "behave") == "done");
    live.plane.control("restart-apiserver");
    live.patch("ConfigMap/behave", json!({"data": {"result": "undone"}}));
    eventually("it has written again", || result(&live, "behave") == "done");
}
