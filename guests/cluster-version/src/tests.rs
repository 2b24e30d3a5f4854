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
    let kinds = json!([{"apiVersion": "batch/v1", "kind": "Job"}, {"apiVersion": "v1", "kind": "Secret"},
        {"apiVersion": "apps/v1", "kind": "DaemonSet"}]);
    let config = json!({"owner": {"apiVersion": "x.dev/v1", "kind": "Version", "name": "v"}, "namespace": "cv", "kinds": kinds, "historyLimit": 2});
    let mut cluster = Fake::new(describe, reconcile, config);
    ["a", "b", "c"]
        .iter()
        .for_each(|version| drop(cluster.put(release(version, &settings(version)))));
    let owner = cluster.put(
        json!({"apiVersion": "x.dev/v1", "kind": "Version", "metadata": {"name": "v"},
        "status": {"history": [foreign()], "versionHash": "theirs"}}),
    );
    (cluster, owner)
}

fn ask(cluster: &mut Fake, owner: &Ref, version: &str) -> Vec<String> {
    cluster.advance(Duration::from_secs(1));
    cluster.patch(
        owner,
        json!({"spec": {"desiredUpdate": {"version": version}}}),
    );
    cluster.settle()
}

fn finish(cluster: &mut Fake, version: &str) {
    let job = Kind::new("batch/v1", "Job").named(Some("cv"), &format!("migrate-{version}"));
    cluster.patch(
        &job,
        json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}),
    );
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
    format!(
        "{} {}",
        status["observedGeneration"],
        Vec::from_iter(entries).join(" ")
    )
    .replace('"', "")
}

fn message(cluster: &Fake, owner: &Ref, kind: &str) -> String {
    cluster.object(owner).condition(kind).unwrap()["message"]
        .as_str()
        .unwrap()
        .into()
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
        (
            told(&cluster, &owner).as_str(),
            &cluster.all("Secret")[0]["mode"]
        ),
        ("2 a:Completed old:Completed", &json!(420))
    );
    assert_eq!(
        cluster.object(&owner)["status"]["history"][0]["completionTime"],
        "2026-01-01T00:00:01Z"
    );
}

#[test]
fn the_generation_moves_with_the_target_and_the_history_is_bounded() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    finish(&mut cluster, "a");
    cluster.patch(&owner, json!({"spec": {"desiredUpdate": {"version": "b"}}}));
    let decision = cluster.decide(&owner).unwrap();
    assert_eq!(
        cluster.execute(&decision),
        ["patch Version v", "patch status of Version v"]
    );
    assert_eq!(
        told(&cluster, &owner),
        "3 b:Partial a:Completed old:Completed"
    );
    ask(&mut cluster, &owner, "c");
    assert_eq!(
        told(&cluster, &owner),
        "4 c:Partial b:Partial old:Completed"
    );
    let status = &cluster.object(&owner)["status"];
    assert_eq!(
        (&status["history"][2], &status["versionHash"]),
        (&foreign(), &json!("theirs"))
    );
    assert_eq!(
        status["desired"],
        json!({"version": "c", "image": "release:c"})
    );

    cluster.patch(
        &owner,
        json!({"spec": {"channel": "fast", "desiredUpdate": {"version": null, "image": "release:c"}}}),
    );
    cluster.settle();
    assert_eq!(
        told(&cluster, &owner),
        "5 c:Partial b:Partial old:Completed"
    );
}

#[test]
fn an_unknown_release_is_refused_and_the_work_in_hand_goes_on() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    ask(&mut cluster, &owner, "z");
    assert!(
        message(&cluster, &owner, "ReleaseAccepted")
            .starts_with("generation 3: release z is unknown")
    );
    finish(&mut cluster, "a");
    assert_eq!(told(&cluster, &owner), "2 a:Completed old:Completed");
    assert_eq!(
        cluster.object(&owner).condition("Progressing").unwrap()["observedGeneration"],
        2
    );
    cluster.put(release("z", ""));
    cluster.settle();
    assert!(
        told(&cluster, &owner).starts_with("3 z:Partial")
            && cluster.object(&owner).is("ReleaseAccepted")
    );
}

#[test]
fn a_bad_manifest_is_named_and_nothing_is_applied() {
    for (text, cause) in [
        ("a: b\nc: ]".into(), "bad YAML at line 2"),
        (
            format!("{}\n---\nkind: Secret", settings("x")),
            "manifest 2: it needs an apiVersion",
        ),
        (
            format!("{0}\n---\n{0}", settings("x")),
            "Secret s is in the release twice",
        ),
        (
            settings("x").replace("Secret", "Pod"),
            "Pod s (v1) is not among the config's kinds",
        ),
        (settings("x").replace("name: s", "name: a/b"), "not valid"),
    ] {
        let (mut cluster, owner) = start();
        cluster.put(release("x", &text));
        assert_eq!(
            ask(&mut cluster, &owner, "x"),
            ["patch status of Version v"]
        );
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
    cluster.put(release(
        "x",
        "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}}",
    ));
    ask(&mut cluster, &owner, "x");
    finish(&mut cluster, "x");
    let agent = Ref::from(&cluster.all("DaemonSet")[0]);
    let mut stale = cluster.clone();
    stale.patch(&agent, json!({"status": {"observedGeneration": 1}}));
    let decision = stale.decide(&owner).unwrap();
    assert_eq!(decision.plan.reason, "release x is applied");
    assert_eq!(
        decision.plan.actions[0].operation,
        trimtab_sdk::Operation::Assert
    );
    assert_eq!(decision.plan.actions[0].target, agent);
    assert!(cluster.execute(&decision).is_empty());
}

fn migration() -> Ref {
    Kind::new("batch/v1", "Job").named(Some("cv"), "migrate-a")
}

#[test]
fn no_crash_or_stale_read_starts_a_job_twice() {
    let (mut cluster, owner) = start();
    cluster.patch(&owner, json!({"spec": {"desiredUpdate": {"version": "a"}}}));
    let mut history = Vec::new();
    while cluster
        .get(&migration())
        .is_none_or(|job| job["spec"]["suspend"] != false)
    {
        let decision = cluster.decide(&owner).unwrap();
        history.push((cluster.clone(), decision.clone()));
        cluster.execute(&decision);
    }
    assert_eq!(
        history.len(),
        3,
        "it accepts the release, makes the Job, and resumes it"
    );
    for (state, decision) in &history {
        for done in 0..=decision.plan.actions.len() {
            let mut crashed = state.clone();
            let mut partial = decision.clone();
            partial.plan.actions.truncate(done);
            crashed.execute(&partial);
            crashed.settle();
            assert_eq!(crashed.object(&migration())["spec"]["suspend"], false);
            finish(&mut crashed, "a");
            crashed.delete(&migration());
            crashed.execute(decision);
            crashed.settle();
            assert!(
                crashed.get(&migration()).is_none()
                    && told(&crashed, &owner).starts_with("2 a:Completed")
            );
        }
    }
}

#[test]
fn a_job_that_fails_or_vanishes_stops_the_release_and_stays_gone() {
    for (has_failed, cause) in [
        (true, "it has failed"),
        (false, "it was deleted before its result was seen"),
    ] {
        let (mut cluster, owner) = start();
        ask(&mut cluster, &owner, "a");
        if has_failed {
            cluster.patch(
                &migration(),
                json!({"status": {"conditions": [{"type": "Failed", "status": "True"}]}}),
            );
            cluster.settle();
        }
        cluster.delete(&migration());
        cluster.settle();
        assert!(cluster.all("Job").is_empty() && cluster.all("Secret").is_empty());
        assert!(message(&cluster, &owner, "Failing").contains(cause));
    }
}

#[test]
fn an_unmanaged_object_is_neither_written_nor_waited_for() {
    let (mut cluster, owner) = start();
    let entry = |group, kind, name, unmanaged| json!({"group": group, "kind": kind, "namespace": "cv", "name": name, "unmanaged": unmanaged});
    let overrides = [
        entry("batch", "Job", "migrate-a", true),
        entry("", "Secret", "s", false),
        entry("other", "Secret", "s", true),
    ];
    cluster.patch(&owner, json!({"spec": {"overrides": overrides}}));
    ask(&mut cluster, &owner, "a");
    assert_eq!(
        (cluster.all("Job").len(), cluster.all("Secret").len()),
        (0, 1)
    );
    assert_eq!(
        message(&cluster, &owner, "Progressing"),
        "release a is applied, apart from the unmanaged Job migrate-a"
    );

    cluster.patch(
        &owner,
        json!({"spec": {"overrides": [entry("", "Secret", "s", true)]}}),
    );
    let secret = Ref::from(&cluster.all("Secret")[0]);
    cluster.patch(&secret, json!({"version": "edited"}));
    cluster.settle();
    assert_eq!(cluster.object(&secret)["version"], "edited");
}

#[test]
fn a_release_waits_for_all_its_parts_and_unpacks_typed_lists() {
    let (mut cluster, owner) = start();
    let mut first = release("x", "");
    first["data"]["parts"] = "2".into();
    cluster.put(first);
    ask(&mut cluster, &owner, "x");
    assert!(
        message(&cluster, &owner, "ReleaseAccepted")
            .ends_with("has 2 parts, and is in 1 ConfigMaps")
    );

    let mut second = release("x", "");
    second["metadata"]["name"] = "x-2".into();
    second["data"] = json!({"version": "x", "0.yaml": "{apiVersion: v1, kind: SecretList, items: [{metadata: {name: early}}]}"});
    cluster.put(second);
    assert_eq!(
        cluster
            .settle()
            .iter()
            .filter(|write| write.starts_with("apply"))
            .take(2)
            .collect::<Vec<_>>(),
        ["apply Secret early", "apply Job migrate-x"]
    );
    assert_eq!(
        cluster.object(&owner)["status"]["desired"]["image"],
        "release:x"
    );
}

#[test]
fn an_awaited_object_needs_its_version_and_its_conditions() {
    let config = json!({"owner": {"apiVersion": "x.dev/v1", "kind": "Version", "name": "v"}, "namespace": "cv",
        "kinds": [{"apiVersion": "batch/v1", "kind": "Job"}], "awaited": [{"apiVersion": "x.dev/v1", "kind": "Operator"}]});
    let (mut cluster, owner) = start();
    cluster.swap(Fake::new(describe, reconcile, config));
    let operator = |version: &str, degraded: &str| {
        json!({"apiVersion": "x.dev/v1", "kind": "Operator", "metadata": {"name": "o", "namespace": "cv"},
        "status": {"versions": [{"name": "operator", "version": version}],
            "conditions": [{"type": "Available", "status": "True"}, {"type": "Degraded", "status": degraded}]}})
    };
    cluster.put(release(
        "x",
        &operator("0.0.1-snapshot", "False").to_string(),
    ));
    ask(&mut cluster, &owner, "x");
    finish(&mut cluster, "x");
    for (version, degraded, kind, said) in [
        ("w", "False", "Progressing", "operator is not at version x"),
        ("x", "True", "Failing", "Degraded is not False"),
        ("x", "False", "Progressing", "release x is applied"),
    ] {
        cluster.put(operator(version, degraded));
        cluster.settle();
        assert!(
            message(&cluster, &owner, kind).ends_with(said),
            "{}",
            message(&cluster, &owner, kind)
        );
    }
}

#[test]
fn an_edit_that_removes_the_record_of_the_jobs_stops_this_release_and_no_other() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    cluster.delete(&migration());
    cluster.patch(&owner, json!({"metadata": {"annotations": null}}));
    cluster.settle();
    assert!(
        cluster.all("Job").is_empty()
            && message(&cluster, &owner, "Failing").contains("might run twice")
    );
    ask(&mut cluster, &owner, "b");
    finish(&mut cluster, "b");
    assert!(told(&cluster, &owner).starts_with("3 b:Completed"));
}

#[test]
fn a_return_to_a_completed_release_starts_no_job_even_with_no_record() {
    let (mut cluster, owner) = start();
    cluster.put(release("old", &settings("old")));
    ask(&mut cluster, &owner, "a");
    ask(&mut cluster, &owner, "old");
    assert!(told(&cluster, &owner).starts_with("3 old:Completed"));
    assert_eq!(cluster.all("Job").len(), 1);
}

#[test]
fn another_image_of_one_version_is_another_release() {
    let (mut cluster, owner) = start();
    ask(&mut cluster, &owner, "a");
    finish(&mut cluster, "a");
    cluster.delete(&migration());
    let mut rebuilt = release("a", "");
    rebuilt["metadata"]["name"] = "rebuilt".into();
    rebuilt["data"]["image"] = "release:rebuilt".into();
    cluster.put(rebuilt);
    cluster.patch(
        &owner,
        json!({"spec": {"desiredUpdate": {"image": "release:rebuilt"}}}),
    );
    cluster.settle();
    assert!(
        cluster.get(&migration()).is_some() && told(&cluster, &owner).starts_with("3 a:Partial")
    );
}
