use std::collections::BTreeMap;

use trimtab_sdk::fake::Fake;
use trimtab_sdk::prelude::*;

use super::*;

fn config(image: &str) -> Value {
    json!({"owner": {"apiVersion": "x.dev/v1", "kind": "Rollout"}, "lanes": "spec.nodeSets", "steps": "spec.override",
        "laneResource": {"apiVersion": "x.dev/v1", "kind": "NodeSet", "steps": "spec.services"}, "image": image,
        "job": {"spec": {"template": {"spec": {"run": "${lane}/${step} ${image} ${spec.tag}"}}}}})
}

fn rollout(name: &str) -> Value {
    json!({"apiVersion": "x.dev/v1", "kind": "Rollout", "metadata": {"name": name, "namespace": "ns"}, "spec": {"nodeSets": ["a", "b"], "tag": "t1"}})
}

/// A cluster, and a Job controller that notes each Job that it starts.
#[derive(Clone)]
struct Bench {
    cluster: Fake,
    owner: Ref,
    started: BTreeMap<String, String>,
}

impl Bench {
    fn new() -> Self {
        let mut cluster = Fake::new(describe, reconcile, config("v1"));
        for (name, services) in [("a", json!(["one", "two"])), ("b", json!(["one"]))] {
            cluster.put(json!({"apiVersion": "x.dev/v1", "kind": "NodeSet", "metadata": {"name": name, "namespace": "ns"}, "spec": {"services": services}}));
        }
        Self {
            owner: cluster.put(rollout("r")),
            cluster,
            started: BTreeMap::new(),
        }
    }

    fn with(settings: Value) -> Self {
        let mut config = config("v1");
        for (name, value) in settings.as_object().unwrap() {
            config[name] = value.clone();
        }
        let mut bench = Self::new();
        bench.cluster.swap(Fake::new(describe, reconcile, config));
        bench
    }

    fn running(&mut self) -> Vec<Ref> {
        let jobs = self
            .cluster
            .all("Job")
            .into_iter()
            .filter(|job| job["spec"]["suspend"] == false && job["status"].is_null());
        let note = |job: Object| {
            self.started.insert(
                job.uid().into(),
                job["spec"]["template"]["spec"]["run"]
                    .as_str()
                    .unwrap()
                    .into(),
            );
            Ref::from(&job)
        };
        jobs.map(note).collect()
    }

    fn end(&mut self, job: &Ref, condition: &str) {
        self.cluster.patch(
            job,
            json!({"status": {"conditions": [{"type": condition, "status": "True"}]}}),
        );
    }

    fn finish(&mut self) {
        loop {
            self.cluster.settle();
            let running = self.running();
            if running.is_empty() {
                return;
            }
            running.iter().for_each(|job| self.end(job, "Complete"));
        }
    }

    fn clean_up(&mut self) {
        self.cluster
            .all("Job")
            .iter()
            .for_each(|job| self.cluster.delete(&job.into()));
    }

    fn starts(&self) -> Vec<&str> {
        let mut starts: Vec<_> = self.started.values().map(String::as_str).collect();
        starts.sort();
        starts
    }

    fn ready(&self) -> Value {
        self.cluster
            .object(&self.owner)
            .condition("Ready")
            .unwrap()
            .clone()
    }

    /// What a restore from backup does: the same name and annotations, a new uid, and no status or Jobs.
    fn restore(&mut self, name: &str) {
        let mut copy = rollout(name);
        copy["metadata"]["annotations"] =
            self.cluster.object(&self.owner)["metadata"]["annotations"].clone();
        self.cluster.delete(&self.owner);
        self.owner = self.cluster.put(copy);
        self.started.clear();
    }
}

const ALL: [&str; 3] = ["a/one v1 t1", "a/two v1 t1", "b/one v1 t1"];

#[test]
fn lanes_run_in_parallel_and_steps_in_order() {
    let mut bench = Bench::new();
    bench.cluster.settle();
    bench.running();
    assert_eq!(bench.starts(), ["a/one v1 t1", "b/one v1 t1"]);
    let spec = &bench.cluster.all("Job")[0]["spec"];
    assert_eq!(
        (
            &spec["backoffLimit"],
            &spec["template"]["spec"]["restartPolicy"]
        ),
        (&json!(0), &json!("Never"))
    );
    assert!(bench.cluster.object(&bench.owner)["status"]["deployed"].is_null());
    bench.finish();
    assert_eq!(bench.starts(), ALL);
    assert_eq!(
        (
            &bench.cluster.object(&bench.owner)["status"]["deployed"],
            &bench.ready()["status"]
        ),
        (&json!(true), &json!("True"))
    );
}

#[test]
fn after_the_flag_nothing_starts_a_job() {
    let mut bench = Bench::new();
    bench.finish();
    bench.clean_up();
    bench
        .cluster
        .swap(Fake::new(describe, reconcile, config("v2")));
    assert!(bench.cluster.settle().is_empty());
    bench.cluster.patch(
        &bench.owner,
        json!({"spec": {"override": ["three"]}, "status": null}),
    );
    assert_eq!(bench.cluster.settle(), ["patch status of Rollout r"]);
    assert_eq!(bench.ready()["observedGeneration"], 2);
}

#[test]
fn a_change_half_way_alters_nothing() {
    let mut bench = Bench::new();
    bench.cluster.settle();
    let mut changed = config("v2");
    changed["job"]["spec"]["template"]["spec"]["run"] = json!("something else");
    bench.cluster.swap(Fake::new(describe, reconcile, changed));
    bench.cluster.patch(
        &bench.owner,
        json!({"spec": {"override": ["three"], "nodeSets": ["b"], "tag": "t2"}}),
    );
    bench.finish();
    assert_eq!(bench.starts(), ALL);
}

#[test]
fn no_crash_or_stale_read_starts_a_step_twice() {
    crash_and_repeat_each_decision(Bench::new());
}

#[test]
fn nor_with_the_record_in_an_annotation() {
    let bench = Bench::with(json!({"runField": ""}));
    let mut finished = bench.clone();
    finished.finish();
    let owner = finished.cluster.object(&finished.owner);
    assert!(
        owner.annotation("trimtab.dev/run-record").is_some() && owner["status"]["run"].is_null()
    );
    crash_and_repeat_each_decision(bench);
}

fn crash_and_repeat_each_decision(mut bench: Bench) {
    // Every decision of a run, with the state that it was made from.
    let mut history = Vec::new();
    while !bench.cluster.object(&bench.owner).is("Ready") {
        let decision = bench.cluster.decide(&bench.owner).unwrap();
        history.push((bench.clone(), decision.clone()));
        bench.cluster.execute(&decision);
        bench
            .running()
            .iter()
            .for_each(|job| bench.end(job, "Complete"));
    }
    assert!(history.len() > 5);
    for (index, (state, decision)) in history.iter().enumerate() {
        for done in 0..=decision.plan.actions.len() {
            let (mut crashed, mut partial) = (state.clone(), decision.clone());
            partial.plan.actions.truncate(done);
            crashed.cluster.execute(&partial);
            crashed.finish();
            assert_eq!(
                crashed.starts(),
                ALL,
                "a crash after action {done} of decision {index}"
            );
        }
        // A replica that was frozen makes this decision much later, after the finished Jobs are gone.
        for (later, _) in &history[index..] {
            let mut later = later.clone();
            later.cluster.settle();
            later.running();
            later
                .cluster
                .all("Job")
                .iter()
                .filter(|job| job.is("Complete"))
                .for_each(|job| later.cluster.delete(&job.into()));
            later.cluster.execute(decision);
            later.finish();
            assert_eq!(later.starts(), ALL, "decision {index}, made again later");
        }
    }
}

#[test]
fn a_job_that_someone_suspends_is_not_resumed() {
    let mut bench = Bench::new();
    bench.cluster.settle();
    let job = bench.running().remove(0);
    bench
        .cluster
        .patch(&job, json!({"spec": {"suspend": true}}));
    assert!(bench.cluster.settle().is_empty());
}

#[test]
fn a_failed_or_vanished_job_ends_its_lane_and_no_other() {
    for reason in ["JobFailed", "JobVanished"] {
        let mut bench = Bench::new();
        bench.cluster.settle();
        let job = bench.running().remove(0);
        if reason == "JobFailed" {
            bench.end(&job, "Failed")
        } else {
            bench.cluster.delete(&job)
        }
        bench.finish();
        bench.clean_up();
        bench.finish();
        assert_eq!(bench.starts(), ["a/one v1 t1", "b/one v1 t1"]);
        assert_eq!(
            (&bench.ready()["status"], &bench.ready()["reason"]),
            (&json!("False"), &json!(reason))
        );
        assert_eq!(
            bench.cluster.object(&bench.owner)["status"]["run"]["lanes"][1]["done"],
            1
        );
    }
}

#[test]
fn only_the_server_can_say_that_a_job_vanished() {
    let mut bench = Bench::new();
    bench.cluster.settle();
    let mut cache = bench.cluster.clone();
    cache.delete(&bench.running()[0]);
    assert!(
        bench
            .cluster
            .execute(&cache.decide(&bench.owner).unwrap())
            .is_empty()
    );
}

#[test]
fn a_restore_runs_nothing_and_a_copy_under_another_name_runs() {
    let mut unfinished = Bench::new();
    unfinished.cluster.settle();
    let mut finished = unfinished.clone();
    finished.finish();
    for (bench, name, reason, starts) in [
        (&finished, "r", "Deployed", 0),
        (&unfinished, "r", "Interrupted", 0),
        (&finished, "copy", "Deployed", 3),
    ] {
        let mut bench = bench.clone();
        bench.restore(name);
        bench.finish();
        assert_eq!(
            (&bench.ready()["reason"], bench.cluster.all("Job").len()),
            (&json!(reason), starts)
        );
    }
}

#[test]
fn taking_over_starts_nothing_that_another_operator_started() {
    let mut finished = Bench::new();
    let theirs = json!({"type": "Ready", "status": "True", "reason": "Ready"});
    finished
        .cluster
        .patch(&finished.owner, json!({"status": {"conditions": [theirs]}}));
    finished.finish();
    assert_eq!(
        (
            finished.ready(),
            &finished.cluster.object(&finished.owner)["status"]["deployed"]
        ),
        (theirs, &json!(true))
    );

    let mut begun = Bench::new();
    let reference = begun.cluster.object(&begun.owner).controller_reference();
    begun.cluster.put(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "old", "namespace": "ns", "ownerReferences": [reference]}}));
    begun.finish();
    begun.clean_up();
    begun.finish();
    assert_eq!(begun.ready()["reason"], "ForeignJobs");
    assert!(finished.cluster.all("Job").is_empty() && begun.cluster.all("Job").is_empty());
}

#[test]
fn an_object_that_cannot_start_says_why() {
    for (change, message) in [
        (
            json!({"spec": {"nodeSets": ["a", "c"]}}),
            "waiting for NodeSet c to exist",
        ),
        (json!({"spec": {"nodeSets": []}}), "spec.nodeSets is empty"),
        (
            json!({"spec": {"nodeSets": ["a", "a"]}}),
            "spec.nodeSets names a twice",
        ),
        (
            json!({"spec": {"override": "one"}}),
            "spec.override must be a list of names",
        ),
        (json!({"spec": {"tag": null}}), "spec.tag is missing"),
        (
            json!({"metadata": {"annotations": {"trimtab.dev/run": "{\"version\":2}"}}}),
            "the annotation trimtab.dev/run cannot be read",
        ),
    ] {
        let mut bench = Bench::new();
        bench.cluster.patch(&bench.owner, change);
        assert_eq!(bench.cluster.settle(), ["patch status of Rollout r"]);
        assert!(
            bench.ready()["message"]
                .as_str()
                .unwrap()
                .starts_with(message),
            "{}",
            bench.ready()
        );
    }
}

#[test]
fn a_refused_job_is_reported_and_tried_again() {
    let mut bench = Bench::new();
    bench.cluster.refuse("Job", Some("over quota"));
    bench.cluster.settle();
    assert!(
        bench.ready()["message"]
            .as_str()
            .unwrap()
            .ends_with("over quota")
    );
    bench.cluster.refuse("Job", None);
    bench.finish();
    assert_eq!(bench.starts(), ALL);
}

#[test]
fn a_long_name_and_a_repeated_step_give_distinct_jobs() {
    let mut bench = Bench::new();
    bench.restore(&"x".repeat(253));
    bench.cluster.patch(
        &bench.owner,
        json!({"spec": {"override": ["same", "same"]}}),
    );
    bench.finish();
    assert_eq!(
        bench
            .cluster
            .all("Job")
            .iter()
            .filter(|job| job.name().len() <= 63)
            .count(),
        4
    );
}

#[test]
fn lanes_that_share_steps_in_opposite_orders_run_each_once() {
    let mut bench = Bench::with(json!({"sharedSteps": ["one", "two"]}));
    let lane = Kind::new("x.dev/v1", "NodeSet").named(Some("ns"), "b");
    bench
        .cluster
        .patch(&lane, json!({"spec": {"services": ["two", "one"]}}));
    bench.finish();
    assert_eq!(bench.starts(), ["a/one v1 t1", "b/two v1 t1"]);
    assert_eq!(bench.ready()["reason"], "Deployed");
}

#[test]
fn a_shared_step_that_fails_ends_every_lane_and_says_so_in_its_condition() {
    let mut bench =
        Bench::with(json!({"sharedSteps": ["one"], "stepConditions": {"type": "Step${step}"}}));
    bench.cluster.settle();
    let job = bench.running().remove(0);
    bench.end(&job, "Failed");
    bench.finish();
    let owner = bench.cluster.object(&bench.owner);
    let reason = |kind| owner.condition(kind).unwrap()["reason"].as_str().unwrap();
    assert_eq!(
        ["Ready", "StepOne", "StepTwo"].map(reason),
        ["JobFailed", "JobFailed", "Pending"]
    );
    assert_eq!(
        (
            bench.starts().len(),
            &owner["status"]["run"]["lanes"][1]["ended"]["reason"]
        ),
        (1, &json!("JobFailed"))
    );
}

#[test]
fn sharing_is_pinned_with_the_template() {
    let mut bench = Bench::new();
    let lane = Kind::new("x.dev/v1", "NodeSet").named(Some("ns"), "b");
    bench
        .cluster
        .patch(&lane, json!({"spec": {"services": ["one", "two"]}}));
    bench.cluster.settle();
    bench
        .cluster
        .swap(Bench::with(json!({"sharedSteps": ["two"]})).cluster);
    bench.finish();
    assert_eq!(
        bench.starts(),
        ["a/one v1 t1", "a/two v1 t1", "b/one v1 t1", "b/two v1 t1"]
    );
}
