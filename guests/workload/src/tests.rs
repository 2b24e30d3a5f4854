use trimtab_sdk::fake::Fake;
use trimtab_sdk::prelude::*;

use super::*;

fn config() -> Value {
    json!({"operator": {"apiVersion": "x.dev/v1", "kind": "Op", "name": "cluster"}, "configMaps": ["settings"], "version": "4.10",
        "deployment": {"metadata": {"name": "app", "namespace": "ns"}, "spec": {"template": {"spec": {"image": "${spec.image}"}}}}})
}

fn foreign() -> Value {
    json!({"group": "apps", "resource": "deployments", "namespace": "ns", "name": "other", "lastGeneration": 9})
}

/// A settled cluster, its operator resource, its Deployment and its input.
fn settled() -> (Fake, Ref, Ref, Ref) {
    let mut cluster = Fake::new(describe, reconcile, config());
    let operator = cluster.put(
        json!({"apiVersion": "x.dev/v1", "kind": "Op", "metadata": {"name": "cluster"},
        "spec": {"image": "a"}, "status": {"generations": [foreign()]}}),
    );
    let input = cluster.put(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "ns"}}),
    );
    cluster.settle();
    let deployment = Kind::new("apps/v1", "Deployment").named(Some("ns"), "app");
    roll_out(&mut cluster, &deployment);
    (cluster, operator, deployment, input)
}

fn roll_out(cluster: &mut Fake, deployment: &Ref) {
    let status = json!({"observedGeneration": cluster.object(deployment).generation(), "replicas": 1, "updatedReplicas": 1,
        "availableReplicas": 1, "conditions": [{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]});
    cluster.patch(deployment, json!({"status": status}));
    cluster.settle();
}

fn recorded(cluster: &Fake, operator: &Ref) -> Value {
    cluster.object(operator)["status"]["generations"][1]["lastGeneration"].clone()
}

#[test]
fn one_plan_writes_and_records_and_never_says_rolled_out() {
    let (mut cluster, operator, deployment, _) = settled();
    let conditions = |cluster: &Fake| {
        ["Available", "Progressing", "Degraded"].map(|kind| cluster.object(&operator).is(kind))
    };
    assert_eq!(conditions(&cluster), [true, false, false]);
    assert_eq!(
        cluster
            .object(&deployment)
            .annotation("release.openshift.io/desired-version"),
        Some("4.10")
    );

    cluster.patch(&operator, json!({"spec": {"image": "b"}}));
    let decision = cluster.decide(&operator).unwrap();
    assert_eq!(
        cluster.execute(&decision),
        ["apply Deployment app", "patch status of Op cluster"]
    );
    assert_eq!(
        (recorded(&cluster, &operator), conditions(&cluster)),
        (json!(2), [true, true, false])
    );
    assert_eq!(
        cluster.object(&operator)["status"]["generations"][0],
        foreign()
    );
}

#[test]
fn an_outside_write_is_repaired_or_kept_and_recorded_once() {
    let (mut cluster, operator, deployment, _) = settled();
    cluster.patch(&deployment, json!({"spec": {"replicas": 5}}));
    assert_eq!(cluster.settle(), ["patch status of Op cluster"]);
    assert_eq!(
        (
            recorded(&cluster, &operator),
            &cluster.object(&deployment)["spec"]["replicas"]
        ),
        (json!(2), &json!(5))
    );
    cluster.patch(
        &deployment,
        json!({"spec": {"template": {"spec": {"image": "edited"}}}}),
    );
    assert_eq!(cluster.settle()[0], "apply Deployment app");
    assert_eq!(recorded(&cluster, &operator), 4);
}

#[test]
fn only_an_inputs_content_rolls_the_pods() {
    let (mut cluster, operator, _, input) = settled();
    cluster.patch(&input, json!({"metadata": {"labels": {"a": "b"}}}));
    assert!(cluster.settle().is_empty());
    cluster.patch(&input, json!({"data": {"a": "b"}}));
    assert!(
        cluster
            .reason(&operator)
            .contains("/spec/template/metadata/annotations/trimtab.dev~1inputs")
    );
    cluster.delete(&input);
    assert_eq!(cluster.settle(), ["patch status of Op cluster"]);
    assert_eq!(
        cluster.object(&operator).condition("Degraded").unwrap()["message"],
        "ConfigMap settings does not exist"
    );
}

#[test]
fn unmanaged_rests_and_removed_deletes() {
    let (mut cluster, operator, deployment, _) = settled();
    cluster.patch(
        &operator,
        json!({"spec": {"managementState": "Unmanaged", "image": "b"}}),
    );
    assert!(cluster.settle().is_empty());
    cluster.patch(&operator, json!({"spec": {"managementState": "Removed"}}));
    cluster.settle();
    assert_eq!(
        (
            cluster.get(&deployment),
            &cluster.object(&operator)["status"]["generations"]
        ),
        (None, &json!([foreign()]))
    );
    assert!(!cluster.object(&operator).is("Available"));
}

#[test]
fn a_refused_write_and_a_stuck_rollout_degrade_it() {
    let (mut cluster, operator, deployment, _) = settled();
    let reason =
        |cluster: &Fake| cluster.object(&operator).condition("Degraded").unwrap()["reason"].clone();
    cluster.refuse("Deployment", Some("over quota"));
    cluster.patch(&operator, json!({"spec": {"image": "b"}}));
    cluster.settle();
    assert_eq!(
        (
            reason(&cluster),
            cluster.object(&operator).observed_generation()
        ),
        (json!("WriteRefused"), Some(1))
    );
    cluster.refuse("Deployment", None);
    cluster.settle();
    let stuck =
        json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
    cluster.patch(
        &deployment,
        json!({"status": {"observedGeneration": 2, "conditions": stuck}}),
    );
    cluster.settle();
    assert_eq!(reason(&cluster), "ProgressDeadlineExceeded");
}

#[test]
fn another_clusters_namespace_replaces_the_templates() {
    let mut config = config();
    (config["cluster"], config["configMaps"]) = (json!("management"), json!([]));
    let mut cluster = Fake::new(describe, reconcile, config);
    cluster.add_cluster("management", Some("hosted"));
    cluster.put(json!({"apiVersion": "x.dev/v1", "kind": "Op", "metadata": {"name": "cluster"}}));
    cluster.settle();
    let wanted = Kind::new("apps/v1", "Deployment")
        .in_cluster(Some("management"))
        .named(Some("hosted"), "app");
    assert_eq!(Ref::from(&cluster.all("Deployment")[0]), wanted);
}

#[test]
fn a_deadline_that_passed_before_an_update_counts_only_if_it_stays() {
    let (mut cluster, operator, deployment, _) = settled();
    let reason =
        |cluster: &Fake| cluster.object(&operator).condition("Degraded").unwrap()["reason"].clone();
    let stuck =
        json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
    cluster.patch(&deployment, json!({"status": {"conditions": stuck}}));
    cluster.settle();
    assert_eq!(reason(&cluster), "ProgressDeadlineExceeded");

    cluster.patch(&operator, json!({"spec": {"image": "b"}}));
    cluster.settle();
    cluster.patch(&deployment, json!({"status": {"observedGeneration": 2}}));
    cluster.settle();
    assert_eq!(reason(&cluster), "NewRollout");
    assert!(cluster.object(&operator).is("Progressing"));
    let wait = cluster.decide(&operator).unwrap().plan.requeue;
    assert!(wait.is_some());

    cluster.advance(std::time::Duration::from_secs(30));
    cluster.settle();
    assert_eq!(reason(&cluster), "ProgressDeadlineExceeded");
}
