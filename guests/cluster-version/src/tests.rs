use std::time::Duration;

use trimtab_sdk::fake::Fake;
use trimtab_sdk::prelude::*;

use super::*;

fn release(version: &str, second: &str) -> Value {
    let job = format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate-{version}}}}}");
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": version, "namespace": "cv", "labels": {"trimtab.dev/release": ""}},
        "data": {"version": version, "image": format!("release:{version}"), "1.yaml": job, "2.yaml": second}})
}

fn settings(version: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nmode: 0644\nversion: {version}")
}

fn foreign() -> Value {
    json!({"state": "Completed", "version": "old", "startedTime": "2020-01-01T00:00:00Z", "completionTime": null, "note": 1})
}

fn start() -> (Fake, Ref) {
    let kinds = json!([{"apiVersion": "batch/v1", "kind": "Job"}, {"apiVersion": "v1", "kind": "Secret"}]);
    let config = json!({"owner": {"apiVersion": "x.dev/v1", "kind": "Version", "name": "v"}, "namespace": "cv", "kinds": kinds, "historyLimit": 2});
    let mut cluster = Fake::new(describe, reconcile, config);
    ["a", "b", "c"].iter().for_each(|version| drop(cluster.put(release(version, &settings(version)))));
    let owner = cluster.put(json!({"apiVersion": "x.dev/v1", "kind": "Version", "metadata": {"name": "v"},
        "status": {"history": [foreign()], "versionHash": "theirs"}}));
    (cluster, owner)
}

fn ask(cluster: &mut Fake, owner: &Ref, version: &str) -> Vec<String> {
    cluster.advance(Duration::from_secs(1));
    cluster.patch(owner, json!({"spec": {"desiredUpdate": {"version": version}}}));
    cluster.settle()
}

fn finish(cluster: &mut Fake, version: &str) {
    let job = Kind::new("batch/v1", "Job").named(Some("cv"), &format!("migrate-{version}"));
    cluster.patch(&job, json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}));
    cluster.settle();
}

/// The observed generation, and each entry's version and state.
fn told(cluster: &Fake, owner: &Ref) -> String {
    let status = &cluster.object(owner)["status"];
    let entries = status["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| format!("{}:{}", entry["version"], entry["state"]));
    format!("{} {}", status["observedGeneration"], Vec::from_iter(entries).join(" ")).replace('"', "")
}

fn message(cluster: &Fake, owner: &Ref, kind: &str) -> String {
    cluster.object(owner).condition(kind).unwrap()["message"].as_str().unwrap().into()
}

#[test]
fn a_stage_waits_for_the_one_before() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    assert_eq!(
        (told(&cluster, &owner).as_str(), cluster.all("Secret").len()),
        ("2 a:Partial old:Completed", 0)
    );
    finish(&mut cluster, "a");
    assert_eq!(
        (told(&cluster, &owner).as_str(), &cluster.all("Secret")[0]["mode"]),
        ("2 a:Completed old:Completed", &json!(420))
    );
    assert_eq!(cluster.object(&owner)["status"]["history"][0]["completionTime"], "2026-01-01T00:00:01Z");
}

#[test]
fn the_generation_moves_with_the_target_and_the_history_is_bounded() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    finish(&mut cluster, "a");
    cluster.patch(&owner, json!({"spec": {"desiredUpdate": {"version": "b"}}}));
    let decision = cluster.decide(&owner).unwrap();
    assert_eq!(cluster.execute(&decision), ["patch Version v", "patch status of Version v"]);
    assert_eq!(told(&cluster, &owner), "3 b:Partial a:Completed old:Completed");
    ask(&mut cluster, &owner, "c");
    assert_eq!(told(&cluster, &owner), "4 c:Partial b:Partial old:Completed");
    let status = &cluster.object(&owner)["status"];
    assert_eq!((&status["history"][2], &status["versionHash"]), (&foreign(), &json!("theirs")));
    assert_eq!(status["desired"], json!({"version": "c", "image": "release:c"}));

    cluster.patch(
        &owner,
        json!({"spec": {"channel": "fast", "desiredUpdate": {"version": null, "image": "release:c"}}}),
    );
    cluster.settle();
    assert_eq!(told(&cluster, &owner), "5 c:Partial b:Partial old:Completed");
}

#[test]
fn an_unknown_release_is_refused_and_the_work_in_hand_goes_on() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    ask(&mut cluster, &owner, "z");
    assert!(message(&cluster, &owner, "ReleaseAccepted").starts_with("generation 3: release z is unknown"));
    finish(&mut cluster, "a");
    assert_eq!(told(&cluster, &owner), "2 a:Completed old:Completed");
    assert_eq!(cluster.object(&owner).condition("Progressing").unwrap()["observedGeneration"], 2);
    cluster.put(release("z", ""));
    cluster.settle();
    assert!(
        told(&cluster, &owner).starts_with("3 z:Partial") && cluster.object(&owner).is("ReleaseAccepted")
    );
}

#[test]
fn a_bad_manifest_is_named_and_nothing_is_applied() {
    for (text, cause) in [
        ("a: b\nc: ]".into(), "bad YAML at line 2"),
        (format!("{}\n---\nkind: Secret", settings("x")), "manifest 2: it needs an apiVersion"),
        (format!("{0}\n---\n{0}", settings("x")), "Secret s is in the release twice"),
        (settings("x").replace("Secret", "Pod"), "Pod s (v1) is not among the config's kinds"),
        (settings("x").replace("name: s", "name: a/b"), "not valid"),
    ] {
        let (mut cluster, owner) = start();
        cluster.put(release("x", &text));
        assert_eq!(ask(&mut cluster, &owner, "x"), ["patch status of Version v"]);
        let message = message(&cluster, &owner, "ReleaseAccepted");
        assert!(
            message.contains("release x: 2.yaml of ConfigMap x: ") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn the_server_confirms_each_stage_before_an_update_is_complete() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    let mut stale = cluster.clone();
    finish(&mut stale, "a");
    stale.put((*cluster.object(&owner)).clone());
    let decision = stale.decide(&owner).unwrap();
    assert_eq!(decision.plan.reason, "release a is applied");
    assert_eq!(decision.plan.actions[0].operation, trimtab_sdk::Operation::Assert);
    assert_eq!(decision.plan.actions[0].target.name, "migrate-a");
}
