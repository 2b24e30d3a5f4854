//! Replicas share the work through Leases.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_testkit::{Fate, Installed, Live, Replica, World, eventually, example};

use crate::{act, bundled, echo, merged, start_run, unruly};

const SHORT_LEASE: &str = "--lease-duration=4s";

fn holders(live: &Live) -> Vec<Value> {
    let shards = live.all("Lease").into_iter().filter(|lease| {
        lease["metadata"]["name"]
            .as_str()
            .unwrap()
            .contains("shard")
    });
    shards
        .map(|mut lease| lease["spec"]["holderIdentity"].take())
        .collect()
}

/// Stops the leader in the middle of a run of steps, and lets a second replica finish it.
fn hand_over(signal: &str) -> Option<(Installed, Replica)> {
    let (mut installed, spec) = bundled(Live::new()?, example, "deployed-flag");
    let leader = installed.start(&[SHORT_LEASE]);
    installed.apply("steps", &spec);
    leader.host.await_log("holds the shards {0}");
    let standby = installed.start(&[SHORT_LEASE]);
    standby.host.await_log("it runs deployed-flag");
    let live = &mut installed.live;
    start_run(live, "install");
    eventually("the first step has started", || {
        !live.pending_pods().is_empty()
    });
    assert_eq!(standby.metric("trimtab_writes_total"), 0.0);
    leader.host.signal(signal);
    eventually("the run is done", || {
        live.pending_pods()
            .iter()
            .for_each(|pod| live.mark_pod(pod, Fate::Succeed));
        live.get("OpenStackDataPlaneDeployment/install")["status"]["deployed"] == true
    });
    assert_eq!(live.all("Pod").len(), 3);
    if signal == "STOP" {
        // To the old leader's caches, the second step is still to come.
        live.kubectl(&["delete", "jobs", "--all"], "");
        let writes = |live: &Live| {
            live.plane
                .audit(&format!("{}/jobs", live.namespace()))
                .into_iter()
                .filter(|entry| {
                    entry["user"]["username"]
                        .as_str()
                        .unwrap()
                        .ends_with(":trimtab")
                })
                .count()
        };
        let before = writes(live);
        leader.host.signal("CONT");
        leader.host.await_log("holds the shards {}");
        assert_eq!(leader.host.terminate(), Some(0));
        assert_eq!((writes(live), live.all("Job")), (before, Vec::new()));
    }
    Some((installed, standby))
}

#[test]
fn work_resumes_after_the_leader_is_killed_and_sigterm_releases_the_lease() {
    let Some((installed, standby)) = hand_over("KILL") else {
        return;
    };
    assert_eq!(standby.host.terminate(), Some(0));
    assert_eq!(holders(&installed.live), [Value::Null]);
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_writes_nothing_more() {
    let Some((installed, _standby)) = hand_over("STOP") else {
        return;
    };
    assert!(holders(&installed.live)[0].is_string());
}

#[test]
fn shards_spread_over_the_replicas_and_come_back() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = unruly(live);
    let (live, names) = (
        &installed.live,
        Vec::from_iter((0..10).map(|index| format!("m{index}"))),
    );
    let [first, second] = [(); 2].map(|()| installed.start(&[SHORT_LEASE, "--shards=2"]));
    eventually("each has one", || {
        BTreeSet::from_iter(holders(live).iter().filter_map(Value::as_str)).len() == 2
    });
    // Which shard a module gets follows from its name, so modules are added until both replicas have one.
    let mut used = Vec::new();
    for name in names.iter().take_while(|_| {
        [&first, &second]
            .iter()
            .any(|own| own.metric("trimtab_writes_total") == 0.0)
    }) {
        act(live, name, "echo");
        live.kubectl(&["label", "configmap", name, &format!("{name}=")], "");
        installed.apply(name, &merged(&spec, json!({"selector": name})));
        echo(live, name, "shared");
        installed.until(name, |own| {
            own["status"]["objects"] == 1 && own["status"]["replicas"][1].is_object()
        });
        used.push(name);
    }
    assert!(used.len() < names.len());
    assert_eq!(first.host.terminate(), Some(0));
    used.iter().for_each(|name| echo(live, name, "alone"));
}
