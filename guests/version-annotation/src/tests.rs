use trimtab_sdk::fake::Fake;
use trimtab_sdk::patterns::version_annotation::{DESIRED, RUNNING};
use trimtab_sdk::prelude::*;

use super::*;

/// A DaemonSet that has rolled out 4.10, and still reports 4.9.
fn rolled_out(config: Value) -> (Fake, Ref) {
    let mut cluster = Fake::new(describe, reconcile, config);
    let workload = cluster.put(json!({"apiVersion": "apps/v1", "kind": "DaemonSet",
        "metadata": {"name": "node", "namespace": "csi", "annotations": {DESIRED: "4.10", RUNNING: "4.9"}},
        "status": {"observedGeneration": 1, "desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2}}));
    (cluster, workload)
}

#[test]
fn it_copies_the_version_once_and_changes_nothing_else() {
    let (mut cluster, workload) = rolled_out(json!({"version": "4.10"}));
    let plan = cluster.decide(&workload).unwrap().plan;
    assert_eq!(
        plan.actions[0].body(),
        Some(&json!({"metadata": {"annotations": {RUNNING: "4.10"}}}))
    );
    assert_eq!(cluster.settle(), ["patch DaemonSet node"]);
    assert_eq!(
        cluster.events(),
        ["VersionRolledOut: version 4.10 is rolled out"]
    );
}

#[test]
fn a_downgrade_is_a_version_like_any_other() {
    let (mut cluster, workload) = rolled_out(json!({}));
    cluster.patch(
        &workload,
        json!({"metadata": {"annotations": {RUNNING: "5.0"}}}),
    );
    cluster.settle();
    assert_eq!(cluster.object(&workload).annotation(RUNNING), Some("4.10"));
}

#[test]
fn it_rests_and_says_why() {
    for (config, change, reason) in [
        (
            json!({}),
            json!({"status": {"numberAvailable": 1}}),
            "1 of 2 Pods are available",
        ),
        (
            json!({}),
            json!({"spec": {"new": true}}),
            "not yet seen generation 2",
        ),
        (
            json!({}),
            json!({"metadata": {"annotations": {DESIRED: null}}}),
            "no desired version",
        ),
        (
            json!({}),
            json!({"metadata": {"annotations": {RUNNING: "4.10"}}}),
            "already reports",
        ),
        (
            json!({}),
            json!({"metadata": {"finalizers": ["x"], "deletionTimestamp": "2026-01-01T00:00:00Z"}}),
            "being deleted",
        ),
        (
            json!({"version": "4.11"}),
            json!({}),
            "this release is 4.11",
        ),
    ] {
        let (mut cluster, workload) = rolled_out(config);
        cluster.patch(&workload, change);
        let plan = cluster.decide(&workload).unwrap().plan;
        assert!(
            plan.actions.is_empty() && plan.reason.contains(reason),
            "{reason}: {plan:?}"
        );
    }
}

#[test]
fn a_newer_spec_fails_the_write() {
    let (mut cluster, workload) = rolled_out(json!({}));
    let decision = cluster.decide(&workload).unwrap();
    cluster.patch(
        &workload,
        json!({"spec": {"new": true}, "metadata": {"annotations": {DESIRED: "4.11"}}}),
    );
    assert!(cluster.execute(&decision).is_empty());
    assert_eq!(cluster.object(&workload).annotation(RUNNING), Some("4.9"));
}

#[test]
fn it_waits_for_its_operator_resource_to_be_managed() {
    let (mut cluster, _) = rolled_out(
        json!({"operator": {"apiVersion": "x.dev/v1", "kind": "Driver", "name": "ebs"}}),
    );
    assert!(cluster.settle().is_empty());
    let operator = cluster.put(
        json!({"apiVersion": "x.dev/v1", "kind": "Driver", "metadata": {"name": "ebs"},
        "spec": {"managementState": "Unmanaged"}}),
    );
    assert!(cluster.settle().is_empty());
    cluster.patch(&operator, json!({"spec": {"managementState": "Managed"}}));
    assert_eq!(cluster.settle(), ["patch DaemonSet node"]);
}

#[test]
fn the_old_version_goes_with_its_last_pod() {
    let (mut cluster, workload) = rolled_out(json!({}));
    let progress = |updated: i64| json!({"status": {"currentNumberScheduled": 2, "updatedNumberScheduled": updated, "numberAvailable": 2 - updated}});
    cluster.patch(&workload, progress(1));
    assert!(cluster.settle().is_empty());
    cluster.patch(&workload, progress(2));
    cluster.settle();
    assert_eq!(cluster.object(&workload).annotation(RUNNING), None);
}

#[test]
fn a_stateful_set_keeps_its_version_while_its_last_old_pod_terminates() {
    let mut cluster = Fake::new(describe, reconcile, json!({}));
    let workload = cluster.put(json!({"apiVersion": "apps/v1", "kind": "StatefulSet",
        "metadata": {"name": "db", "namespace": "ns", "annotations": {DESIRED: "1"}}, "spec": {"replicas": 3},
        "status": {"observedGeneration": 1, "currentRevision": "a", "replicas": 3, "currentReplicas": 3, "updatedReplicas": 3, "readyReplicas": 3}}));
    cluster.settle();
    let mut version_with = |updated: i64| {
        let status = json!({"currentReplicas": null, "updatedReplicas": updated});
        cluster.patch(&workload, json!({"status": status}));
        cluster.settle();
        cluster
            .object(&workload)
            .annotation(RUNNING)
            .map(String::from)
    };
    assert_eq!(version_with(2).as_deref(), Some("1"));
    // These two are of a revision in between.
    assert_eq!(version_with(1), None);
}
