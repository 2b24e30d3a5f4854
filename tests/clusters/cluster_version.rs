use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab_testkit::{Fate, Live, World, condition, eventually};

stories!(
    an_update_goes_stage_by_stage,
    a_manifest_that_the_server_refuses_stops_its_whole_stage,
    a_release_brings_a_crd_and_then_its_objects,
    a_job_keeps_its_result_until_that_is_recorded_and_never_runs_again,
);

fn owner(world: &dyn World) -> String {
    format!("ClusterVersion/{}", world.namespace())
}

fn module(world: &dyn World) -> String {
    world.variant("cluster-version", &|spec| {
        spec["config"]["owner"]["name"] = world.namespace().into();
        (spec["config"]["namespace"], spec["config"]["historyLimit"]) =
            (json!(world.namespace()), json!(5));
    })
}

fn release(version: &str, last: &str) -> String {
    let api = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "api"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": format!("api:{version}")}]}}}});
    let note = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: note}}, data: {{v: {version}}}}}\n---\n{last}"
    );
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": version, "labels": {"trimtab.dev/release": "true"}},
        "data": {"version": version, "1-api.yaml": api.to_string(), "2-note.yaml": note}})
    .to_string()
}

fn foreign() -> Value {
    json!({"state": "Partial", "version": "old", "startedTime": "2020-01-01T00:00:00Z", "acceptedRisks": "some",
        "completionTime": "2020-01-01T01:00:00Z", "image": "", "verified": false})
}

fn set_up(world: &mut dyn World) {
    let resource = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": world.namespace()}, "spec": {"clusterID": "a"}});
    world.create(
        &[
            release("a", ""),
            release("b", ""),
            release("c", ""),
            resource.to_string(),
        ]
        .join("\n---\n"),
    );
    let theirs = json!({"history": [foreign()], "availableUpdates": [], "observedGeneration": 0, "versionHash": "",
        "desired": {"version": "", "image": ""},
        "conditions": [{"type": "RetrievedUpdates", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]});
    world.patch(&owner(world), json!({"status": theirs}));
}

fn ask(world: &mut dyn World, version: &str) {
    world.patch(
        &owner(world),
        json!({"spec": {"desiredUpdate": {"version": version}}}),
    );
}

fn an_update_goes_stage_by_stage(world: &mut dyn World) {
    set_up(world);
    let (module, owner) = (module(world), owner(world));
    ask(world, "a");
    world.reconcile(&module);
    let head = |world: &dyn World| world.get(&owner)["status"]["history"][0].clone();
    assert_eq!(
        (
            head(world).get("completionTime"),
            world.get("ConfigMap/note")
        ),
        (Some(&Value::Null), Value::Null)
    );
    world.progress(Fate::Succeed);
    world.reconcile(&module);
    assert_eq!(
        (
            &head(world)["state"],
            &world.get("ConfigMap/note")["data"]["v"]
        ),
        (&json!("Completed"), &json!("a"))
    );
    let status = &world.get(&owner)["status"];
    assert_eq!(
        (&status["history"][1], &status["conditions"][0]["type"]),
        (&foreign(), &json!("RetrievedUpdates"))
    );
    assert_eq!(world.reconcile(&module), 0);
}

fn a_manifest_that_the_server_refuses_stops_its_whole_stage(world: &mut dyn World) {
    set_up(world);
    world.create(&release(
        "bad",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, date: {}}",
    ));
    ask(world, "bad");
    world.reconcile(&module(world));
    world.progress(Fate::Succeed);
    world.attempt(&["-m", &module(world)], &[]).0.exits(1);
    let failing = condition(&world.get(&owner(world)), "Failing").clone();
    assert_eq!(
        (&failing["reason"], world.get("ConfigMap/note")),
        (&json!("ManifestRefused"), Value::Null)
    );
    assert!(
        failing["message"]
            .as_str()
            .unwrap()
            .starts_with("release bad: ConfigMap typo: "),
        "{failing}"
    );
}

/// A release of one manifest for each stage.
fn release_of(version: &str, stages: &[Value]) -> String {
    let mut release = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"version": version},
        "metadata": {"name": version, "labels": {"trimtab.dev/release": "true"}}});
    for (index, manifest) in stages.iter().enumerate() {
        release["data"][format!("{index}.json")] = manifest.to_string().into();
    }
    release.to_string()
}

fn state(world: &dyn World) -> Value {
    world.get(&owner(world))["status"]["history"][0]["state"].clone()
}

fn a_release_brings_a_crd_and_then_its_objects(world: &mut dyn World) {
    set_up(world);
    let group = format!("{}.example", world.namespace());
    let api_version = format!("{group}/v1");
    let module = world.variant_of(&module(world), &|spec| {
        spec["config"]["kinds"] = json!([{"apiVersion": api_version, "kind": "Octopus"},
            {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}]);
    });
    // The second release adds a field. Nothing but the CRD tells the plural.
    for (version, spec) in [
        ("one", json!({"arms": 8})),
        ("two", json!({"arms": 8, "hearts": 3})),
    ] {
        let fields = spec
            .as_object()
            .unwrap()
            .keys()
            .map(|name| (name.clone(), json!({"type": "integer"})));
        let schema = json!({"type": "object",
            "properties": {"spec": {"type": "object", "properties": Value::from_iter(fields)}}});
        let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("octopodes.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Octopus", "plural": "octopodes"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]}});
        let object = json!({"apiVersion": api_version, "kind": "Octopus", "metadata": {"name": "o"}, "spec": spec});
        world.create(&release_of(version, &[crd, object]));
        ask(world, version);
        // `--once` does not wait for the server to establish the CRD.
        eventually("it is completed", || {
            world.reconcile(&module);
            state(world) == "Completed"
        });
        assert_eq!(world.get("Octopus/o")["spec"], spec);
    }
    assert_eq!(world.reconcile(&module), 0);
}

fn a_job_keeps_its_result_until_that_is_recorded_and_never_runs_again(world: &mut dyn World) {
    set_up(world);
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "migrate:1"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"},
        "spec": {"ttlSecondsAfterFinished": 3600, "template": {"spec": pod}}});
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}});
    world.create(&release_of("one", &[job, note]));
    let module = module(world);
    ask(world, "one");
    world.reconcile(&module);
    world.progress(Fate::Succeed);
    let ttl =
        |world: &dyn World| world.get("Job/migrate")["spec"]["ttlSecondsAfterFinished"].clone();
    assert_eq!((ttl(world), state(world)), (Value::Null, json!("Partial")));
    world.reconcile(&module);
    assert_eq!(
        (ttl(world), state(world)),
        (json!(3600), json!("Completed"))
    );

    world.delete("Job/migrate");
    assert_eq!(world.reconcile(&module), 0);
    for version in ["a", "one"] {
        ask(world, version);
        world.reconcile(&module);
    }
    assert_eq!(
        (world.get("Job/migrate"), state(world)),
        (Value::Null, json!("Completed"))
    );
    let superseded = &world.get(&owner(world))["status"]["history"][1];
    assert!(
        superseded["state"] == "Partial" && superseded["completionTime"].is_string(),
        "{superseded}"
    );
}

#[test]
fn a_job_that_ran_after_the_backup_does_not_run_again() {
    let Some(mut live) = Live::alone() else {
        return;
    };
    set_up(&mut live);
    let pod =
        json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "migrate:1"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": {"template": {"spec": pod}}});
    live.create(&release_of("one", &[job]));
    let _host = live.trimtab(&["run", "-m", &module(&live)]).spawn();

    live.plane.control("back-up");
    ask(&mut live, "one");
    eventually("the Job has run", || {
        for pod in live.pending_pods() {
            live.mark_pod(&pod, Fate::Succeed);
        }
        state(&live) == "Completed"
    });
    live.plane.control("restore");

    // The host must see the restored owner before it is edited.
    eventually("the host has caught up", || {
        condition(&live.get(&owner(&live)), "ReleaseAccepted")["reason"].is_string()
    });
    live.patch(&owner(&live), json!({"spec": {"channel": "again"}}));
    eventually("it has decided", || {
        let owner = live.get(&owner(&live));
        owner["status"]["observedGeneration"] == owner["metadata"]["generation"]
    });
    ask(&mut live, "one");
    eventually("the update is complete", || {
        assert!(live.all("Job").is_empty(), "the Job was made again");
        state(&live) == "Completed"
    });
}

#[test]
fn no_generation_ever_stands_beside_another_targets_completed() {
    let Some(mut live) = Live::new() else { return };
    set_up(&mut live);
    let owner = owner(&live);
    let mut watcher = live
        .plane
        .spawn_kubectl(&["get", &owner, "--watch", "-o", "json"]);
    let states =
        serde_json::Deserializer::from_reader(watcher.stdout.take().unwrap()).into_iter::<Value>();
    let recorder = std::thread::spawn(move || Vec::from_iter(states.map_while(Result::ok)));
    let _host = live.trimtab(&["run", "-m", &module(&live)]).spawn();

    let (mut rng, mut targets, mut waits) =
        (fastrand::Rng::with_seed(3), BTreeMap::new(), Vec::new());
    for (generation, version) in (2..52).zip(["a", "b", "c"].into_iter().cycle()) {
        ask(&mut live, version);
        targets.insert(generation, version);
        let mut wait = live
            .trimtab(&["wait", &owner, "--generation", &generation.to_string()])
            .spawn();
        if rng.bool() {
            eventually("it is taken up", || {
                live.get(&owner)["status"]["observedGeneration"] == generation
            });
        }
        if generation % 5 == 1 {
            eventually("the wait has ended", || {
                live.progress(Fate::Succeed);
                wait.ended().is_some()
            });
            assert_eq!(
                (wait.ended(), &live.get("ConfigMap/note")["data"]["v"]),
                (Some(0), &json!(version)),
                "{}",
                wait.log()
            );
        }
        waits.push((generation, wait));
    }
    eventually("every wait has ended", || {
        waits.iter_mut().all(|(_, wait)| wait.ended().is_some())
    });
    watcher.kill().and_then(|()| watcher.wait()).unwrap();

    let mut completed = Vec::new();
    for status in recorder
        .join()
        .unwrap()
        .iter()
        .map(|state| &state["status"])
    {
        let Some((generation, target)) = status["observedGeneration"]
            .as_i64()
            .and_then(|n| targets.get_key_value(&n))
        else {
            continue;
        };
        assert_eq!(
            [
                &status["history"][0]["version"],
                &status["desired"]["version"]
            ],
            [target; 2],
            "{status}"
        );
        assert_eq!(
            (
                status["history"].as_array().unwrap().last(),
                status["history"].get(6)
            ),
            (Some(&foreign()), None)
        );
        completed.extend((status["history"][0]["state"] == "Completed").then_some(*generation));
    }
    assert!(completed.len() >= 10);
    for (generation, wait) in &mut waits {
        // A later generation may ask for the same target before the host has seen those in between.
        let earned = completed
            .iter()
            .any(|done| done >= generation && targets[done] == targets[generation]);
        assert!(
            if wait.ended() == Some(0) {
                earned
            } else {
                wait.log().contains("superseded")
            },
            "{generation}: {}",
            wait.log()
        );
    }
    assert!(
        waits
            .iter()
            .filter(|(_, wait)| wait.log().contains("superseded"))
            .count()
            >= 10
    );

    ask(&mut live, "z");
    live.trimtab(&["wait", &owner])
        .run()
        .exits(1)
        .logs("the target is refused: generation 52: release z is unknown");
}
