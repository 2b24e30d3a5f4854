use std::time::Duration;

use trimtab_sdk::fake::Fake;
use trimtab_sdk::prelude::*;

use super::*;

const SPEC: &str = "trimtab.dev/last-applied-spec";

fn config() -> Value {
    json!({"owner": {"apiVersion": "x.dev/v1", "kind": "Site"}, "children": [
        {"template": {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "web-${metadata.name}"},
            "spec": {"domain": "${spec.domain}", "size": "${spec.size}", "service": "${children.1}"}}},
        {"createOnly": true, "template": {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web-${metadata.name}"},
            "spec": {"domain": "${spec.domain}"}}}]})
}

fn module(config: Value) -> Fake {
    Fake::new(describe, reconcile, config)
}

fn site(name: &str) -> Value {
    json!({"apiVersion": "x.dev/v1", "kind": "Site", "metadata": {"name": name, "namespace": "ns"}, "spec": {"domain": "a", "size": 2}})
}

/// A settled cluster, with the owner, its DaemonSet and its Service.
fn settled() -> (Fake, Ref, Ref, Ref) {
    let mut cluster = module(config());
    let owner = cluster.put(site("one"));
    cluster.settle();
    let [set, service] = ["DaemonSet", "Service"].map(|kind| Ref::from(&cluster.all(kind)[0]));
    (cluster, owner, set, service)
}

fn condition(cluster: &Fake, owner: &Ref) -> Value {
    cluster
        .object(owner)
        .condition("Reconciled")
        .unwrap()
        .clone()
}

#[test]
fn a_new_generation_applies_the_children_then_the_record_then_the_status() {
    let (mut cluster, owner, set, service) = settled();
    cluster.patch(&owner, json!({"spec": {"domain": "b", "size": null}}));
    assert_eq!(
        cluster.reason(&owner),
        "spec changed (generation 2): spec.domain, spec.size"
    );
    assert_eq!(
        cluster.settle(),
        [
            "apply DaemonSet web-one",
            "patch Site one",
            "patch status of Site one"
        ]
    );
    assert_eq!(
        cluster.object(&set)["spec"],
        json!({"domain": "b", "service": "web-one"})
    );
    assert_eq!(cluster.object(&service)["spec"]["domain"], "a");
    let owner = cluster.object(&owner);
    assert_eq!(
        (owner.observed_generation(), owner.annotation(SPEC)),
        (Some(2), Some(r#"{"domain":"b"}"#))
    );
    assert!(
        cluster.object(&set).is_controlled_by(&owner)
            && cluster.object(&service).is_controlled_by(&owner)
    );
}

#[test]
fn a_change_to_status_or_metadata_alone_causes_no_write() {
    let (mut cluster, owner, ..) = settled();
    cluster.patch(&owner, json!({"status": {"load": 1, "conditions": [{"type": "Other"}]}, "metadata": {"labels": {"a": "b"}, "annotations": null}}));
    assert!(cluster.settle().is_empty());
}

#[test]
fn it_repairs_without_a_new_generation_and_says_so() {
    let (mut cluster, owner, set, service) = settled();
    cluster.delete(&service);
    cluster.patch(&set, json!({"spec": {"domain": "edited", "theirs": 1}}));
    assert_eq!(
        cluster.reason(&owner),
        "repair: DaemonSet web-one differs from its template at /spec/domain, Service web-one is missing"
    );
    assert_eq!(
        cluster.settle(),
        ["apply DaemonSet web-one", "apply Service web-one"]
    );
    assert_eq!(cluster.object(&set)["spec"]["theirs"], 1);
    assert!(cluster.events().last().unwrap().starts_with("Repaired"));
}

#[test]
fn it_takes_up_a_changed_template_and_a_version() {
    let (mut cluster, _, set, _) = settled();
    let mut changed = config();
    (
        changed["version"],
        changed["children"][0]["template"]["spec"]["new"],
    ) = (json!("4.10"), json!(true));
    cluster.swap(module(changed));
    assert_eq!(cluster.settle(), ["apply DaemonSet web-one"]);
    assert_eq!(
        cluster
            .object(&set)
            .annotation("release.openshift.io/desired-version"),
        Some("4.10")
    );
    assert_eq!(cluster.object(&set)["spec"]["new"], true);
}

#[test]
fn a_refused_write_holds_the_generation_back_and_is_reported() {
    let (mut cluster, owner, ..) = settled();
    let other = json!({"type": "Other", "status": "True"});
    cluster.patch(
        &owner,
        json!({"spec": {"domain": "b"}, "status": {"conditions": [other, condition(&cluster, &owner)]}}),
    );
    cluster.refuse("DaemonSet", Some("over quota"));
    cluster.advance(Duration::from_secs(60));
    cluster.settle();
    assert_eq!(cluster.object(&owner).observed_generation(), Some(1));
    let expected = json!({"type": "Reconciled", "status": "False", "reason": "WriteRefused", "observedGeneration": 2,
        "message": "DaemonSet web-one: over quota", "lastTransitionTime": "2026-01-01T00:01:00Z"});
    assert_eq!(
        cluster.object(&owner)["status"]["conditions"],
        json!([other, expected])
    );

    cluster.refuse("DaemonSet", None);
    cluster.settle();
    assert_eq!(cluster.object(&owner).observed_generation(), Some(2));
    assert!(cluster.object(&owner).is("Reconciled"));
}

#[test]
fn the_transition_time_moves_only_when_the_status_flips() {
    let (mut cluster, owner, ..) = settled();
    cluster.advance(Duration::from_secs(60));
    cluster.patch(&owner, json!({"spec": {"domain": "b"}}));
    cluster.settle();
    let condition = condition(&cluster, &owner);
    assert_eq!(
        (
            &condition["observedGeneration"],
            &condition["lastTransitionTime"]
        ),
        (&json!(2), &json!("2026-01-01T00:00:00Z"))
    );
}

#[test]
fn it_never_reports_a_generation_that_it_did_not_read() {
    let (mut cluster, owner, ..) = settled();
    cluster.patch(&owner, json!({"spec": {"domain": "b"}}));
    let decision = cluster.decide(&owner).unwrap();
    cluster.patch(&owner, json!({"spec": {"domain": "c"}}));
    cluster.execute(&decision);
    assert_eq!(cluster.object(&owner).observed_generation(), Some(1));
}

#[test]
fn a_spec_too_large_for_an_annotation_still_tells_its_changed_fields() {
    let (mut cluster, owner, ..) = settled();
    cluster.patch(&owner, json!({"spec": {"blob": "x".repeat(300_000)}}));
    cluster.settle();
    assert!(cluster.object(&owner)["metadata"].to_string().len() < 1000);
    cluster.patch(&owner, json!({"spec": {"size": 3}}));
    assert_eq!(
        cluster.reason(&owner),
        "spec changed (generation 3): spec.size"
    );
}

#[test]
fn a_dropped_child_is_pruned_and_what_others_made_is_not() {
    let (mut cluster, owner, ..) = settled();
    let reference = cluster.object(&owner).controller_reference();
    cluster.put(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "theirs", "namespace": "ns", "ownerReferences": [reference]}}));
    let mut fewer = config();
    fewer["children"].as_array_mut().unwrap().pop();
    cluster.swap(module(fewer.clone()));
    cluster.settle();
    assert_eq!(
        condition(&cluster, &owner)["message"],
        "add Service to pruneKinds, so that old children can be deleted"
    );

    fewer["pruneKinds"] = json!([{"apiVersion": "v1", "kind": "Service"}]);
    cluster.swap(module(fewer));
    assert_eq!(cluster.settle()[0], "delete Service web-one");
    assert_eq!(
        (
            cluster.all("Service").len(),
            cluster.object(&owner).is("Reconciled")
        ),
        (1, true)
    );
}

#[test]
fn an_object_that_the_module_did_not_make_is_reported_and_left_alone() {
    let mut cluster = module(config());
    let theirs = json!([{"kind": "Other", "name": "x", "uid": "other", "controller": true}]);
    let set = cluster.put(json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "web-one", "namespace": "ns", "ownerReferences": theirs}}));
    let service = cluster.put(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web-one", "namespace": "ns"}, "spec": {"domain": "old"}}));
    let before = [cluster.object(&set), cluster.object(&service)];
    let owner = cluster.put(site("one"));
    cluster.settle();
    assert_eq!([cluster.object(&set), cluster.object(&service)], before);
    assert_eq!(
        condition(&cluster, &owner)["message"],
        "DaemonSet web-one is controlled by Other x"
    );
    assert_eq!(cluster.object(&owner).observed_generation(), None);
}

#[test]
fn long_owner_names_give_valid_distinct_children_that_know_each_other() {
    let mut cluster = module(config());
    for end in ["a", "b"] {
        cluster.put(site(&format!("{}.{end}", "x".repeat(251))));
    }
    cluster.settle();
    let (sets, services) = (cluster.all("DaemonSet"), cluster.all("Service"));
    assert_eq!((sets.len(), services.len()), (2, 2));
    assert!(sets.iter().all(|set| {
        set.name().len() <= 253
            && services
                .iter()
                .any(|s| s.name().len() <= 63 && set["spec"]["service"] == s.name())
    }));
}

#[test]
fn a_bad_owner_gets_a_condition_and_a_deleting_one_is_left_alone() {
    let mut needy = config();
    needy["children"][0]["template"]["spec"]["url"] = json!("https://${spec.host}");
    let mut cluster = module(needy);
    let owner = cluster.put(site("one"));
    assert_eq!(cluster.settle(), ["patch status of Site one"]);
    assert!(
        condition(&cluster, &owner)["message"]
            .as_str()
            .unwrap()
            .starts_with("spec.host is missing")
    );

    cluster.patch(
        &owner,
        json!({"metadata": {"finalizers": ["x"]}, "spec": {"host": "h"}}),
    );
    cluster.delete(&owner);
    assert!(cluster.decide(&owner).unwrap().plan.actions.is_empty());
}

#[test]
fn readiness_and_fields_follow_the_child_and_never_run_ahead_of_it() {
    let mut mirrored = config();
    mirrored["children"][0]["readyCondition"] = "Available".into();
    mirrored["children"][0]["status"] = json!({"pods.ready": "status.numberAvailable"});
    let (mut cluster, owner, set, _) = settled();
    cluster.swap(module(mirrored));
    let done = json!({"observedGeneration": 1, "desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2});
    cluster.patch(&set, json!({"status": done}));
    cluster.settle();
    assert!(cluster.object(&owner).is("Available"));
    assert_eq!(
        cluster.object(&owner)["status"]["pods"],
        json!({"ready": 2})
    );

    cluster.patch(&owner, json!({"spec": {"domain": "b"}}));
    let decision = cluster.decide(&owner).unwrap();
    cluster.execute(&decision);
    assert!(
        cluster.object(&owner).observed_generation() == Some(2)
            && !cluster.object(&owner).is("Available")
    );

    cluster.patch(&set, json!({"status": {"numberAvailable": null}}));
    cluster.settle();
    assert!(cluster.object(&owner)["status"]["pods"]["ready"].is_null());
}

#[test]
fn a_status_that_another_controller_owns_is_left_alone() {
    let mut quiet = config();
    quiet["writeStatus"] = false.into();
    let mut cluster = module(quiet);
    let owner = cluster.put(site("one"));
    cluster.settle();
    let owner = cluster.object(&owner);
    assert!(
        owner["status"].is_null()
            && owner
                .annotation("status.trimtab.dev/test")
                .unwrap()
                .contains("Applied")
    );
}

#[test]
fn a_config_that_writes_one_field_twice_is_refused() {
    for field in ["conditions", "observedGeneration.a", "a.b"] {
        let mut config = config();
        config["children"][0]["status"] = json!({"a": "status.a"});
        config["children"][1]["status"] = json!({field: "status.b"});
        let error = describe(&trimtab_sdk::serde_json::from_value(config).unwrap()).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("children[1].status: `{field}` is written already")
        );
    }
}
