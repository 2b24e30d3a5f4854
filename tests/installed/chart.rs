//! The chart, under the real Helm.

use serde_json::{Value, json};
use trimtab_testkit::{Helm, Live, Replica, Trimtab, World, condition, eventually, site};

const POLICY: &str = "
match: {apiVersion: v1, kind: ConfigMap, selector: test}
rules: [{name: r, generate: {apiVersion: v1, kind: Secret, metadata: {name: '${object.metadata.name}'}}}]";

#[track_caller]
fn serves(live: &Live, name: &str) {
    live.add(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"test": ""}}}));
    live.plane.until(
        live.namespace(),
        &format!("Secret/{name}"),
        Value::is_object,
    );
}

#[test]
fn it_installs_upgrades_and_uninstalls_under_the_restricted_policy() {
    let Some(live) = Live::alone() else { return };
    let Some(helm) = Helm::new(live.plane) else {
        return;
    };
    let plane = live.plane;
    let start = || Replica::of_deployment(plane, "ops", live.scratch(), &[]);
    let pods = || -> Vec<Value> {
        let list: Value = plane
            .kubectl(&["-n", "ops", "get", "pods", "-o", "json"], "")
            .parse()
            .unwrap();
        list["items"].as_array().unwrap().clone()
    };
    plane.kubectl(&["create", "namespace", "ops"], "");
    plane.kubectl(
        &[
            "label",
            "namespace",
            "ops",
            "pod-security.kubernetes.io/enforce=restricted",
        ],
        "",
    );

    // Helm waits for the Pods, which the server creates only if they pass the policy.
    std::thread::scope(|scope| {
        let install = scope.spawn(|| {
            helm.with_values(
                &["install", "--wait=watcher", "--timeout=100s"],
                "ops",
                &json!({}),
            )
        });
        eventually("it is installed", || {
            pods()
                .iter()
                .for_each(|pod| live.mark_pod(pod, trimtab_testkit::Fate::Succeed));
            install.is_finished()
        });
        assert!(
            install
                .join()
                .unwrap()
                .unwrap()
                .contains("--host-namespace ops")
        );
    });
    assert_eq!(pods().len(), 2);

    let replica = start();
    let module = site::policy(&live, "m", POLICY);
    let printed = Trimtab::new([
        "manifests",
        "--only=modules",
        "--host-namespace=ops",
        "-m",
        &module,
    ])
    .run();
    plane.kubectl(&["apply", "-f", "-"], &printed.exits(0).stdout);
    serves(&live, "a");

    helm.install("ops", &json!({"shards": 2}));
    replica.host.terminate();
    let replica = start();
    eventually("it has the new shards", || {
        replica.metric("trimtab_shards") == 2.0
    });
    serves(&live, "b");

    // A second release takes nothing with it.
    helm.install(
        "lab",
        &json!({"crds": false, "moduleSelector": "host=lab", "history": {"size": "1Gi"}}),
    );
    helm.try_run(&["uninstall", "trimtab", "-n", "lab"])
        .unwrap();
    serves(&live, "c");

    helm.try_run(&["uninstall", "trimtab", "-n", "ops"])
        .unwrap();
    drop(replica);
    assert!(
        plane.get("ops", "Deployment/trimtab").is_null()
            && plane.get("", "ClusterRole/trimtab-ops").is_null()
    );
    assert!(live.get("Secret/a").is_object());

    helm.install("ops", &json!({}));
    let _replica = start();
    serves(&live, "d");
    plane.until("", "ReconcileModule/m", |own| {
        condition(own, "Ready")["reason"] == "Running"
    });
}
