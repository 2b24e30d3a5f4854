//! After etcd is restored from a backup, the server is the truth.

use serde_json::json;
use trimtab_testkit::site::{config_map, gate, module, site};
use trimtab_testkit::{Fate, Live, Mishap, Proxy, Replica, World, condition, eventually, example};

use crate::{RUN, start_run};

fn the_lost_state_is_forgotten(restore: &str) {
    let Some(mut live) = Live::alone() else {
        return;
    };
    let module = module(&live, "gate", &gate(&[config_map()]));
    let replica = Replica::start(live.trimtab(&["run", "-m", &module]));
    let await_child = |live: &Live, name: &str, value: &str| {
        eventually(&format!("{name} is {value}"), || {
            live.get(&format!("ConfigMap/{name}"))["data"]["value"] == value
        });
    };
    live.create(&site("a", json!({"data": {"value": "saved"}})));
    await_child(&live, "a", "saved");

    live.plane.control("back-up");
    live.patch("Site/a", json!({"spec": {"data": {"value": "lost"}}}));
    live.create(&site("b", json!({"data": {"value": "lost"}})));
    await_child(&live, "a", "lost");
    await_child(&live, "b", "lost");
    live.plane.control(restore);

    // A host that kept its cache would repair this from the lost spec, or not at all.
    live.patch("ConfigMap/a", json!({"data": {"value": "drift"}}));
    await_child(&live, "a", "saved");
    live.create(&site("c", json!({"data": {"value": "new"}})));
    await_child(&live, "c", "new");
    assert!(live.get("ConfigMap/b").is_null());
    eventually("it counts two owners", || {
        replica.metric("trimtab_objects") == 2.0
    });
}

#[test]
fn a_store_that_went_backwards_replaces_the_cache() {
    the_lost_state_is_forgotten("restore");
}

#[test]
fn so_does_one_whose_revision_was_bumped() {
    the_lost_state_is_forgotten("restore-bumped");
}

#[test]
fn a_step_that_started_after_the_backup_does_not_start_again() {
    let Some(mut live) = Live::alone() else {
        return;
    };
    let module = example("deployed-flag/module.yaml");
    let _host = live.trimtab(&["run", "-m", &module]).spawn();
    let started = |live: &Live, count: usize| {
        eventually("a step has started", || live.all("Pod").len() == count);
    };
    start_run(&mut live, "install");
    started(&live, 1);

    live.plane.control("back-up");
    live.mark_pod(&live.pending_pods()[0], Fate::Succeed);
    started(&live, 2);
    live.plane.control("restore-bumped");

    eventually("the run has ended", || {
        for pod in live.pending_pods() {
            live.mark_pod(&pod, Fate::Succeed);
        }
        let owner = live.get(&format!("{RUN}/install"));
        assert_ne!(owner["status"]["deployed"], true, "the lost step ran again");
        condition(&owner, "Ready")["reason"] == "JobVanished"
    });
    assert_eq!(live.all("Job").len(), 1);
    eventually("an Event says why", || {
        let events = live.all("Event");
        events.iter().any(|event| event["reason"] == "Restored")
    });
}

#[test]
fn a_job_that_the_backup_has_suspended_is_not_released_again() {
    let Some(mut live) = Live::alone() else {
        return;
    };
    let proxy = Proxy::start(live.plane);
    proxy.set(|line| {
        let is_release = line.starts_with("PATCH") && line.contains("/jobs/");
        is_release.then_some(Mishap::Status(503, 0))
    });
    let run = live.trimtab(&["run", "-m", &example("deployed-flag/module.yaml")]);
    let host = run.env("KUBECONFIG", &proxy.kubeconfig()).spawn();
    start_run(&mut live, "install");
    host.await_log("record the Job");

    live.plane.control("back-up");
    assert_eq!(live.all("Job")[0]["spec"]["suspend"], true);
    proxy.set(|_| None);
    eventually("the step has started", || live.all("Pod").len() == 1);
    live.plane.control("restore");

    eventually("the run has ended", || {
        assert!(live.all("Pod").is_empty(), "the step ran again");
        let owner = live.get(&format!("{RUN}/install"));
        condition(&owner, "Ready")["reason"] == "JobVanished"
    });
    assert_eq!(live.all("Job")[0]["spec"]["suspend"], true);
}
