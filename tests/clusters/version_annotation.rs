use serde_json::{Value, json};
use trimtab_testkit::{Fate, Live, World, eventually, example};

const DESIRED: &str = "release.openshift.io/desired-version";
const WORKLOADS: [&str; 3] = ["Deployment/w", "DaemonSet/w", "StatefulSet/w"];

stories!(
    the_version_follows_the_rollout_of_each_kind,
    a_paused_or_partitioned_rollout_gets_no_version,
    a_restart_keeps_the_version_and_a_scale_to_zero_does_not,
);

fn module() -> String {
    example("version-annotation/module.yaml")
}

fn release(version: &str) -> Value {
    json!({"metadata": {"annotations": {DESIRED: version}},
        "spec": {"template": {"spec": {"containers": [{"name": "c", "image": format!("app:{version}")}]}}}})
}

fn create(world: &mut dyn World, kind: &str) {
    let mut object = release("1");
    (
        object["apiVersion"],
        object["kind"],
        object["metadata"]["name"],
    ) = (json!("apps/v1"), json!(kind), json!("w"));
    object["spec"]["selector"] = json!({"matchLabels": {"app": kind}});
    object["spec"]["template"]["metadata"] = json!({"labels": {"app": kind}});
    if kind != "DaemonSet" {
        object["spec"]["replicas"] = 2.into();
    }
    world.create(&object.to_string());
}

fn version(world: &dyn World, workload: &str) -> Value {
    world.get(workload)["metadata"]["annotations"]["release.openshift.io/version"].clone()
}

fn the_version_follows_the_rollout_of_each_kind(world: &mut dyn World) {
    ["Deployment", "DaemonSet", "StatefulSet"]
        .iter()
        .for_each(|kind| create(world, kind));
    world.progress(Fate::Succeed);
    world.reconcile(&module());
    assert_eq!(WORKLOADS.map(|workload| version(world, workload)), ["1"; 3]);

    WORKLOADS
        .iter()
        .for_each(|workload| world.patch(workload, release("2")));
    assert_eq!(
        world.reconcile(&module()),
        0,
        "the status may still be the last rollout's"
    );
    world.progress(Fate::Hold);
    world.reconcile(&module());
    // Offline, the DaemonSet has one node, and so has lost its only old Pod.
    assert_ne!(version(world, "DaemonSet/w"), "2");
    for workload in ["Deployment/w", "StatefulSet/w"] {
        assert_eq!(version(world, workload), "1", "the rollouts are stuck");
    }
    world.progress(Fate::Succeed);
    assert_eq!(
        world
            .attempt(&["-m", &module()], &[("OPERATOR_IMAGE_VERSION", "1")])
            .1,
        0,
        "they belong to another release"
    );
    world
        .attempt(&["-m", &module()], &[("OPERATOR_IMAGE_VERSION", "2")])
        .0
        .exits(0);
    assert_eq!(WORKLOADS.map(|workload| version(world, workload)), ["2"; 3]);
    assert_eq!(
        world
            .all("Event")
            .iter()
            .filter(|event| event["reason"] == "VersionRolledOut")
            .count(),
        6
    );
    assert_eq!(world.reconcile(&module()), 0);
}

fn a_paused_or_partitioned_rollout_gets_no_version(world: &mut dyn World) {
    ["Deployment", "StatefulSet"]
        .iter()
        .for_each(|kind| create(world, kind));
    world.progress(Fate::Succeed);
    world.patch("Deployment/w", json!({"spec": {"paused": true}}));
    world.patch(
        "StatefulSet/w",
        json!({"spec": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}}}),
    );
    ["Deployment/w", "StatefulSet/w"]
        .iter()
        .for_each(|workload| world.patch(workload, release("2")));
    world.progress(Fate::Hold);
    assert_eq!(world.reconcile(&module()), 0);

    world.patch("Deployment/w", json!({"spec": {"paused": false}}));
    world.patch(
        "StatefulSet/w",
        json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}}),
    );
    world.progress(Fate::Succeed);
    world.reconcile(&module());
    assert_eq!(
        [
            version(world, "Deployment/w"),
            version(world, "StatefulSet/w")
        ],
        ["2"; 2]
    );
}

#[test]
fn a_running_host_waits_for_the_last_pod() {
    let Some(mut live) = Live::new() else { return };
    let host = live.trimtab(&["run", "-v", "-m", &module()]).spawn();
    create(&mut live, "Deployment");
    eventually("both Pods exist", || live.pending_pods().len() == 2);
    live.mark_pod(&live.pending_pods()[0], Fate::Succeed);
    eventually("the host has seen one of them ready", || {
        host.log().contains("debug: version-annotation: Deployment")
            && host.log().contains("1 of 2 Pods are available")
    });
    assert_eq!(live.writes(), 0);
    live.mark_pod(&live.pending_pods()[0], Fate::Succeed);
    eventually("the version is there", || {
        version(&live, "Deployment/w") == "1"
    });
    eventually("the change is logged", || {
        host.log().contains("info: version-annotation: Deployment")
    });
    assert_eq!(host.terminate(), Some(0));
}

fn roll_out(world: &mut dyn World) {
    world.progress(Fate::Succeed);
    world.reconcile(&module());
}

fn a_restart_keeps_the_version_and_a_scale_to_zero_does_not(world: &mut dyn World) {
    let workload = "Deployment/w";
    create(world, "Deployment");
    roll_out(world);
    let restart = json!({"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"});
    world.patch(
        workload,
        json!({"spec": {"template": {"metadata": {"annotations": restart}}}}),
    );
    world.progress(Fate::Hold);
    assert_eq!(world.reconcile(&module()), 0);

    world.patch(workload, json!({"spec": {"replicas": 0}}));
    roll_out(world);
    assert_eq!(version(world, workload), Value::Null);
    world.patch(workload, release("2"));
    roll_out(world);
    assert_eq!(version(world, workload), Value::Null);
    world.patch(workload, json!({"spec": {"replicas": 1}}));
    roll_out(world);
    assert_eq!(version(world, workload), "2");
}

#[test]
fn after_a_rollback_no_version_is_reported_that_does_not_run() {
    let Some(mut live) = Live::new() else { return };
    let live = &mut live;
    let versions = |live: &Live| WORKLOADS.map(|workload| version(live, workload));
    for kind in ["Deployment", "DaemonSet", "StatefulSet"] {
        create(live, kind);
    }
    roll_out(live);
    // The Deployment's controller copies the version to the ReplicaSet.
    live.progress(Fate::Succeed);
    for workload in WORKLOADS {
        live.patch(workload, release("2"));
    }
    roll_out(live);
    assert_eq!(versions(live), ["2"; 3]);

    for workload in WORKLOADS {
        live.kubectl(&["rollout", "undo", workload], "");
    }
    live.progress(Fate::Hold);
    live.reconcile(&module());
    assert_eq!(versions(live), [const { Value::Null }; 3]);

    // Only a Deployment gets its desired version back.
    roll_out(live);
    assert_eq!(versions(live), [json!("1"), Value::Null, Value::Null]);
    std::thread::sleep(std::time::Duration::from_secs(1));
    for workload in WORKLOADS {
        live.patch(
            workload,
            json!({"metadata": {"annotations": {DESIRED: "1"}}}),
        );
    }
    roll_out(live);
    assert_eq!(versions(live), ["1"; 3]);
}

#[test]
fn a_version_goes_when_a_rollout_was_missed_and_the_next_is_stuck() {
    let Some(mut live) = Live::new() else { return };
    let live = &mut live;
    for kind in ["Deployment", "DaemonSet", "StatefulSet"] {
        create(live, kind);
    }
    roll_out(live);
    for (version, fate) in [("2", Fate::Succeed), ("3", Fate::Hold)] {
        for workload in WORKLOADS {
            live.patch(workload, release(version));
        }
        live.progress(fate);
    }
    live.reconcile(&module());
    assert_eq!(
        WORKLOADS.map(|workload| version(live, workload)),
        [const { Value::Null }; 3]
    );
}
