//! Modules and hosts share a cluster, and none takes a right from another.

use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Live, Replica, Trimtab, World, condition, eventually, site};

use crate::{assert_ready, merged};

/// A policy that labels the objects of `kind` which have the label `test`.
fn labeller(kind: &str) -> Value {
    site::rules(&format!(
        "match: {{apiVersion: v1, kind: {kind}, selector: test}}
rules: [{{name: r, mutate: {{metadata: {{labels: {{seen: 'true'}}}}}}}}]"
    ))
}

fn manifests(args: &[&str]) -> String {
    let command = Trimtab::new(["manifests", "--replicas=0"]).args(args);
    command.run().exits(0).stdout
}

fn apply(plane: &ControlPlane, objects: &str) {
    plane.kubectl(&["apply", "--server-side", "-f", "-"], objects);
    plane.await_own_kinds();
}

#[track_caller]
fn await_reason(plane: &ControlPlane, module: &str, reason: &str) -> Value {
    plane.until("", &format!("ReconcileModule/{module}"), |own| {
        own["status"]["observedGeneration"] == own["metadata"]["generation"]
            && condition(own, "Ready")["reason"] == reason
    })
}

fn add(plane: &ControlPlane, namespace: &str, kind: &str, name: &str) {
    let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"test": ""}}});
    plane.try_create(namespace, &object).unwrap();
}

#[track_caller]
fn serves(plane: &ControlPlane, namespace: &str, kind: &str, name: &str) {
    add(plane, namespace, kind, name);
    plane.until(namespace, &format!("{kind}/{name}"), |own| {
        own["metadata"]["labels"]["seen"] == "true"
    });
}

#[test]
fn one_modules_output_takes_nothing_from_anothers() {
    let Some(live) = Live::alone() else { return };
    let (plane, here) = (live.plane, live.namespace());
    let admitting = merged(
        &labeller("ConfigMap"),
        json!({"admission": {"mutate": true}}),
    );
    let first = site::module(&live, "first", &labeller("ConfigMap"));
    let second = site::module(&live, "second", &labeller("Secret"));
    let host = |module: &str| manifests(&["--only=host", "-m", module]);
    assert_eq!(
        host(&site::module(&live, "third", &admitting)),
        host(&second)
    );

    for module in [&first, &second] {
        apply(plane, &manifests(&["-m", module]));
        plane.kubectl(&["apply", "-f", module], "");
    }
    let _replica = Replica::of_deployment(plane, "trimtab", live.scratch(), &["--watch-period=2s"]);
    serves(plane, here, "ConfigMap", "a");
    serves(plane, here, "Secret", "a");

    // A module that has lost its roles must not hold up one that shares its watch.
    let local = site::module(
        &live,
        "local",
        &merged(
            &labeller("Secret"),
            json!({"namespaces": ["default"], "selector": "test"}),
        ),
    );
    apply(plane, &manifests(&["--only=modules", "-m", &local]));
    await_reason(plane, "local", "Running");
    plane.kubectl(
        &["delete", "-f", "-"],
        &manifests(&["--only=roles", "-m", &second]),
    );
    assert_ready(
        &await_reason(plane, "second", "MissingRights"),
        "MissingRights",
        "list secrets",
    );
    serves(plane, "default", "Secret", "b");
    serves(plane, here, "ConfigMap", "b");
}

#[test]
fn a_module_that_lacks_a_right_says_so_before_it_writes() {
    let Some(live) = Live::alone() else { return };
    let (plane, here) = (live.plane, live.namespace());
    let spec = labeller("ConfigMap");
    let shadow = site::module(&live, "m", &merged(&spec, json!({"mode": "shadow"})));
    let only_reads = manifests(&["-m", &shadow]);
    apply(plane, &only_reads);
    let start = || Replica::of_deployment(plane, "trimtab", live.scratch(), &["--watch-period=2s"]);
    let replica = start();

    let module = site::module(&live, "m", &spec);
    add(plane, here, "ConfigMap", "a");
    plane.kubectl(&["apply", "-f", &module], "");
    let lacks_patch = || {
        assert_ready(
            &await_reason(plane, "m", "MissingRights"),
            "MissingRights",
            "patch configmaps",
        )
    };
    lacks_patch();
    assert!(plane.audit(&format!("{here}/configmaps/a")).is_empty());

    apply(plane, &manifests(&["--only=roles", "-m", &module]));
    serves(plane, here, "ConfigMap", "b");
    await_reason(plane, "m", "Running");
    apply(plane, &only_reads);
    lacks_patch();

    // A spec that has run is not stopped, even by a restart.
    replica.host.terminate();
    let _replica = start();
    plane.until("", "ReconcileModule/m", |own| {
        own["status"]["replicas"][0]["digest"].is_string()
    });
    lacks_patch();
}

#[test]
fn a_second_host_cannot_write_the_firsts_modules_and_goes_alone() {
    let Some(live) = Live::alone() else { return };
    let (plane, lab) = (live.plane, live.namespace());
    let first = site::module(
        &live,
        "first",
        &merged(&labeller("ConfigMap"), json!({"namespaces": ["default"]})),
    );
    apply(plane, &manifests(&["--only=crds"]));
    apply(
        plane,
        &manifests(&["--module-selector=!host", "-m", &first]),
    );
    plane.kubectl(&["apply", "-f", &first], "");
    let _first = Replica::of_deployment(plane, "trimtab", live.scratch(), &[]);
    serves(plane, "default", "ConfigMap", "a");

    let second = site::module(&live, "second", &labeller("Secret"));
    let of_second = manifests(&[
        "--module-selector=host=lab",
        "--host-namespace",
        lab,
        "-n",
        lab,
        "-m",
        &second,
    ]);
    apply(plane, &of_second);
    let labelled = plane.kubectl(
        &["label", "--local", "-f", &second, "host=lab", "-o", "json"],
        "",
    );
    apply(plane, &labelled);
    let scratch = trimtab_testkit::Scratch::default();
    let _second = Replica::of_deployment(plane, lab, &scratch, &[]);
    serves(plane, lab, "Secret", "a");

    for (home, own, other) in [(lab, "second", "first"), ("trimtab", "first", "second")] {
        let user = format!("--as=system:serviceaccount:{home}:trimtab");
        for subresource in ["--subresource=", "--subresource=status"] {
            let may = |module: &str| {
                let resource = format!("rmod/{module}");
                plane
                    .try_kubectl(
                        &["auth", "can-i", "patch", &resource, subresource, &user],
                        "",
                    )
                    .is_ok()
            };
            assert!(may(own) && !may(other), "{home} {subresource}");
        }
    }

    plane.kubectl(&["delete", "rmod/second", "--timeout=100s"], "");
    plane.kubectl(&["delete", "-f", "-"], &of_second);
    assert!(plane.get("", &format!("Namespace/{lab}"))["metadata"]["deletionTimestamp"].is_null());
    serves(plane, "default", "ConfigMap", "b");
    eventually("the first still reports", || {
        plane.get("", "ReconcileModule/first")["status"]["objects"] == 2
    });
}
