use std::time::Duration;

use serde_json::{Value, json};
use trimtab_testkit::{Fate, Live, World, condition, eventually, example};

const OWNER: &str = "OpenStackDataPlaneDeployment/d";
const IMAGE: &str = "RELATED_IMAGE_ANSIBLEEE_IMAGE_URL_DEFAULT";

const RECORD: &str = "trimtab.dev/run-record";

stories!(
    finished_work_never_runs_again,
    a_failed_job_ends_the_run,
    an_edit_that_takes_the_record_back_starts_nothing,
    what_another_operator_ended_stays_ended,
);

fn module() -> String {
    example("deployed-flag/module.yaml")
}

fn deployment(metadata: Value) -> String {
    json!({"apiVersion": "dataplane.openstack.org/v1beta1", "kind": "OpenStackDataPlaneDeployment", "metadata": metadata,
        "spec": {"nodeSets": ["a", "b"]}})
    .to_string()
}

fn set_up(world: &mut dyn World, services: &[&str]) {
    for name in ["a", "b"] {
        let set = json!({"apiVersion": "dataplane.openstack.org/v1beta1", "kind": "OpenStackDataPlaneNodeSet",
            "metadata": {"name": name}, "spec": {"services": services, "nodes": {}, "nodeTemplate": {"ansibleSSHPrivateKeySecret": "key"}}});
        world.create(&set.to_string());
    }
    for name in services {
        let service = json!({"apiVersion": "dataplane.openstack.org/v1beta1", "kind": "OpenStackDataPlaneService",
            "metadata": {"name": name}});
        world.create(&service.to_string());
    }
    world.create(&deployment(json!({"name": "d"})));
}

fn reconcile(world: &mut dyn World, image: &str) -> usize {
    let (output, writes) = world.attempt(&["-m", &module()], &[(IMAGE, image)]);
    output.exits(0);
    writes
}

fn delete_jobs(world: &mut dyn World) {
    world.all("Job").iter().for_each(|job| {
        world.delete(&format!(
            "Job/{}",
            job["metadata"]["name"].as_str().unwrap()
        ))
    });
}

fn finished_work_never_runs_again(world: &mut dyn World) {
    set_up(world, &["bootstrap", "nova"]);
    // The image changes half way, too.
    for (image, jobs) in [("runner:1", 2), ("runner:2", 4)] {
        reconcile(world, image);
        assert_eq!(
            (
                world.all("Job").len(),
                &world.get(OWNER)["status"]["deployed"]
            ),
            (jobs, &Value::Null)
        );
        world.progress(Fate::Succeed);
    }
    reconcile(world, "runner:2");
    assert!(
        world
            .all("Job")
            .iter()
            .all(|job| job["spec"]["template"]["spec"]["containers"][0]["image"] == "runner:1")
    );
    let finished = world.get(OWNER);
    assert_eq!(
        (
            &finished["status"]["deployed"],
            &condition(&finished, "Ready")["status"]
        ),
        (&json!(true), &json!("True"))
    );

    delete_jobs(world);
    assert_eq!(reconcile(world, "runner:3"), 0);

    world.delete(OWNER);
    world.create(&deployment(
        json!({"name": "d", "annotations": finished["metadata"]["annotations"]}),
    ));
    reconcile(world, "runner:3");
    assert_eq!(
        (
            world.all("Job").len(),
            &world.get(OWNER)["status"]["deployed"]
        ),
        (0, &json!(true)),
        "a restore stays finished"
    );

    world.delete(OWNER);
    world.create(&deployment(json!({"name": "d"})));
    reconcile(world, "runner:3");
    assert_eq!(
        world.all("Job").len(),
        2,
        "a namesake that a user creates inherits nothing"
    );
    delete_jobs(world);
    reconcile(world, "runner:3");
    assert_eq!(
        (
            world.all("Job").len(),
            &condition(&world.get(OWNER), "Ready")["reason"]
        ),
        (0, &json!("JobVanished"))
    );
}

fn a_failed_job_ends_the_run(world: &mut dyn World) {
    set_up(world, &["bootstrap", "nova"]);
    world.reconcile(&module());
    world.progress(Fate::Fail);
    world.reconcile(&module());
    assert_eq!(
        (
            world.all("Job").len(),
            &condition(&world.get(OWNER), "Ready")["reason"]
        ),
        (2, &json!("JobFailed"))
    );
    delete_jobs(world);
    assert_eq!(world.reconcile(&module()), 0);
}

fn an_edit_that_takes_the_record_back_starts_nothing(world: &mut dyn World) {
    set_up(world, &["bootstrap", "nova"]);
    world.reconcile(&module());
    // As an export had it before any Job was recorded.
    let mut early: Value = world.get(OWNER)["metadata"]["annotations"][RECORD]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    early["revision"] = 1.into();
    for lane in early["lanes"].as_array_mut().unwrap() {
        lane.as_object_mut().unwrap().remove("jobUid").unwrap();
    }
    world.progress(Fate::Succeed);
    delete_jobs(world);
    for annotations in [json!({RECORD: early.to_string()}), Value::Null] {
        world.patch(OWNER, json!({"metadata": {"annotations": annotations}}));
        world
            .attempt(&["-m", &module()], &[])
            .0
            .exits(0)
            .logs("ends with a failing condition: Ready is False: Interrupted");
        assert!(world.all("Job").is_empty());
    }
}

fn what_another_operator_ended_stays_ended(world: &mut dyn World) {
    set_up(world, &["bootstrap"]);
    let ended = json!({"type": "Ready", "status": "False", "reason": "BackoffLimitExceeded", "severity": "Error",
        "lastTransitionTime": "2020-01-01T00:00:00Z"});
    world.patch(OWNER, json!({"status": {"conditions": [ended]}}));
    world.reconcile(&module());
    assert_eq!(world.get(OWNER)["status"], json!({"conditions": [ended]}));

    // A restore drops the status.
    world.patch(OWNER, json!({"status": {"conditions": null}}));
    world.reconcile(&module());
    assert_eq!(
        (
            world.all("Job").len(),
            &condition(&world.get(OWNER), "Ready")["reason"]
        ),
        (0, &json!("ForeignJobs"))
    );
}

#[test]
fn a_crd_that_drops_a_conditions_generation_brings_no_warning() {
    let Some(mut live) = Live::new() else { return };
    set_up(&mut live, &["bootstrap"]);
    reconcile(&mut live, "runner:1");

    let owner = live.get(OWNER);
    assert_eq!(condition(&owner, "Ready")["reason"], "Running");
    assert!(condition(&owner, "Ready")["observedGeneration"].is_null());
    for event in live.all("Event") {
        assert_ne!(event["reason"], "WriteWarning", "{}", event["message"]);
    }
}

#[test]
fn kill_9_at_any_point_starts_no_step_twice() {
    let Some(mut live) = Live::new() else { return };
    set_up(&mut live, &["one", "two", "three"]);
    let (mut rng, mut kills, mut started) = (
        fastrand::Rng::with_seed(7),
        0,
        std::collections::BTreeMap::new(),
    );
    let activity = format!("host-of-{}", live.namespace());
    while live.get(OWNER)["status"]["deployed"] != true {
        // Each host dies as soon as it is seen to have written, so the kills fall all over its plans.
        let (before, host) = (
            live.plane.audit(&activity).len(),
            live.trimtab(&["run", "-v", "-m", &module()]).spawn(),
        );
        while live.plane.audit(&activity).len() == before && !host.log().contains("no write") {
            std::thread::sleep(Duration::from_micros(rng.u64(0..2000)));
        }
        drop(host);
        kills += 1;
        assert!(kills < 300, "the run makes no progress");
        for pod in live.pending_pods() {
            started.insert(
                pod["metadata"]["uid"].to_string(),
                pod["spec"]["containers"][0]["args"].to_string(),
            );
            live.mark_pod(&pod, Fate::Succeed);
        }
        // Clean up each Job whose success has been recorded, as a TTL would.
        let (jobs, recorded) = (
            live.all("Job"),
            live.get(OWNER)["metadata"]["annotations"][RECORD].to_string(),
        );
        for job in jobs.iter().filter(|job| {
            job["status"]["succeeded"] == 1
                && !recorded.contains(job["metadata"]["uid"].as_str().unwrap())
        }) {
            live.kubectl(
                &[
                    "delete",
                    "job",
                    job["metadata"]["name"].as_str().unwrap(),
                    "--wait=false",
                ],
                "",
            );
        }
    }
    let steps: std::collections::BTreeSet<_> = started.values().collect();
    let pods = live
        .plane
        .audit(&format!("/namespaces/{}/pods\"", live.namespace()));
    assert_eq!(
        (
            steps.len(),
            started.len(),
            pods.iter()
                .filter(|entry| entry["verb"] == "create")
                .count()
        ),
        (6, 6, 6)
    );
    assert!(kills >= 6, "only {kills} kills");
}

#[test]
fn two_hosts_at_once_start_no_step_twice() {
    let Some(mut live) = Live::new() else { return };
    let _hosts = [0, 1].map(|_| live.trimtab(&["run", "-m", &module()]).spawn());
    set_up(&mut live, &["one", "two"]);
    eventually("it is deployed", || {
        live.progress(Fate::Succeed);
        live.get(OWNER)["status"]["deployed"] == true
    });
    assert_eq!(live.all("Pod").len(), 4);
}
