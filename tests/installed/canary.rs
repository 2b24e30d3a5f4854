//! A new version goes from a canary to all objects, and back.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Installed, Live, Trimtab, World, condition, eventually, site};

use crate::{assert_ready, merged};

const OWNERS: usize = 40;

/// A policy that keeps a Secret for each ConfigMap in another namespace, and so has a finalizer.
fn policy(live: &Live, version: &str) -> Value {
    let home = live.namespace();
    let child = json!({"apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "${object.metadata.name}", "namespace": format!("{home}-far"),
            "annotations": {"version": version, "edit": "${object.data.edit}"}}});
    json!({"source": "builtin:rules", "selector": "owner", "namespaces": [home, format!("{home}-far")], "config": {
        "match": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": home},
        "rules": [{"name": "copy", "generate": child}]}})
}

fn install(live: Live) -> Installed {
    live.kubectl(
        &["create", "namespace", &format!("{}-far", live.namespace())],
        "",
    );
    let owner = |index| {
        let metadata = json!({"name": format!("o{index}"), "labels": {"owner": ""}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"edit": "0"}}).to_string()
    };
    live.kubectl(
        &["create", "-f", "-"],
        &String::from_iter((0..OWNERS).map(owner)),
    );
    let module = site::module(&live, "m", &policy(&live, "1"));
    Installed::new(live, &["-m", &module])
}

/// By name, one field of each child.
fn children(live: &Live, pointer: &str) -> BTreeMap<String, Value> {
    let far = format!("{}-far", live.namespace());
    let list = live
        .plane
        .kubectl(&["get", "secrets", "-n", &far, "-o", "json"], "");
    let list: Value = list.parse().unwrap();
    let entry = |child: &Value| {
        let name = child["metadata"]["name"].as_str().unwrap().to_owned();
        (name, child.pointer(pointer).cloned().unwrap_or_default())
    };
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(entry)
        .collect()
}

/// Waits until exactly `count` children are at version 2, and gives their names.
fn await_new(live: &Live, count: usize) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    eventually(&format!("{count} children are new"), || {
        let mut versions = children(live, "/metadata/annotations/version");
        let are_all_there = versions.len() == OWNERS;
        versions.retain(|_, version| version == "2");
        names = versions.into_keys().collect();
        are_all_there && names.len() == count
    });
    names
}

fn canary(installed: &Installed, share: Value) -> Value {
    let change = json!({"replaces": installed.name("m"), "canary": share});
    merged(&policy(&installed.live, "2"), change)
}

/// The objects that the canary takes at `percent`, as a preview tells them.
fn foreseen(installed: &Installed, percent: u8) -> BTreeSet<String> {
    let live = &installed.live;
    let spec = canary(installed, json!({"percent": percent}));
    let file = site::module(live, &installed.name("next"), &spec);
    let diff = Trimtab::new(["diff", "--live", "-o", "json", "-m", &file]);
    let found = diff
        .env("KUBECONFIG", &live.kubeconfig())
        .run()
        .exits(1)
        .json();
    let name = |pair: &Value| pair["object"]["name"].as_str().unwrap().to_owned();
    found["differences"]
        .as_array()
        .unwrap()
        .iter()
        .map(name)
        .collect()
}

#[test]
fn five_percent_half_none_and_promotion_lose_no_edit_and_clean_nothing_up() {
    let Some(live) = Live::alone() else { return };
    let installed = install(live);
    let live = &installed.live;
    let _replicas = [(); 2].map(|()| installed.start(&["--shards=2"]));
    installed.apply("m", &policy(live, "1"));
    installed.until("m", |own| own["status"]["replicas"][1].is_object());
    await_new(live, 0);
    let uids = children(live, "/metadata/uid");
    let [few, half] = [5, 50].map(|percent| foreseen(&installed, percent));
    assert!(
        few.is_subset(&half) && (10..30).contains(&half.len()),
        "{half:?}"
    );

    let run_canary = |percent: u8, share: &BTreeSet<String>| {
        installed.apply("next", &canary(&installed, json!({"percent": percent})));
        assert_eq!(await_new(live, share.len()), *share);
        let versions = json!([
            {"module": installed.name("m"), "objects": OWNERS - share.len(), "failing": 0},
            {"module": installed.name("next"), "objects": share.len(), "failing": 0}]);
        installed.until("next", |own| own["status"]["versions"] == versions);
    };
    let delete_canary = || live.kubectl(&["delete", "rmod", &installed.name("next")], "");
    let mut edit = 0;
    std::thread::scope(|scope| {
        let walk = scope.spawn(|| {
            run_canary(5, &few);
            run_canary(50, &half);
            delete_canary();
            await_new(live, 0);
            run_canary(50, &half);
            installed.apply("m", &policy(live, "2"));
            delete_canary();
            await_new(live, OWNERS);
        });
        while !walk.is_finished() {
            edit += 1;
            let patch = json!({"data": {"edit": edit.to_string()}});
            live.edit(&format!("ConfigMap/o{}", edit % OWNERS), &patch);
            std::thread::sleep(std::time::Duration::from_millis(150));
        }
    });

    eventually("each edit has arrived", || {
        let copied = children(live, "/metadata/annotations/edit");
        let mut owners = live.all("ConfigMap");
        owners.retain(|owner| owner["data"]["edit"].is_string());
        owners.iter().all(|owner| {
            copied[owner["metadata"]["name"].as_str().unwrap()] == owner["data"]["edit"]
        })
    });
    assert_eq!(children(live, "/metadata/uid"), uids);

    // Were an object decided by both, its version would go back and forth more often than the walk asks.
    let history = Trimtab::new([
        "history",
        "--live",
        "-o",
        "json",
        "--module",
        &installed.name("m"),
    ]);
    let history = history.env("KUBECONFIG", &live.kubeconfig()).run().json();
    let mut versions: BTreeMap<String, String> = BTreeMap::new();
    let mut finalizer_writes = 0;
    for decision in history["decisions"].as_array().unwrap() {
        let name = decision["object"]["name"].as_str().unwrap();
        let config = &decision["module"]["config"];
        let version = config["rules"][0]["generate"]["metadata"]["annotations"]["version"]
            .as_str()
            .unwrap();
        let seen = versions.entry(name.into()).or_default();
        if !seen.ends_with(version) {
            *seen += version;
        }
        assert_eq!(decision["standing"], "active");
        finalizer_writes += usize::from(
            decision["results"]
                .to_string()
                .contains("metadata.finalizers"),
        );
    }
    assert_eq!((versions.len(), finalizer_writes), (OWNERS, OWNERS));
    for (name, seen) in versions {
        assert_eq!(
            seen,
            if half.contains(&name) { "1212" } else { "12" },
            "{name}"
        );
    }
}

#[test]
fn a_failing_canary_stops_itself_and_stays_stopped_until_it_is_edited() {
    let Some(plane) = ControlPlane::second() else {
        return;
    };
    let installed = install(Live::on(plane));
    let live = &installed.live;
    let replica = installed.start(&[]);
    installed.apply("m", &policy(live, "1"));
    await_new(live, 0);

    let good = canary(&installed, json!({"percent": 50, "maxFailing": 2}));
    let broken = good.to_string().replace("data.edit", "data.missing");
    installed.apply("next", &broken.parse().unwrap());
    let is_stopped = |own: &Value| condition(own, "Ready")["reason"] == "CanaryStopped";
    assert_ready(
        &installed.until("next", is_stopped),
        "CanaryStopped",
        "`missing`",
    );
    installed.until("m", |own| own["status"]["objects"] == OWNERS);
    assert_eq!(replica.metric("trimtab_canary_stopped{"), 1.0);

    assert_eq!(replica.host.terminate(), Some(0));
    let replica = installed.start(&[]);
    eventually("it is ready", || replica.page("/readyz").0 == 200);
    assert_eq!(
        replica.metric("controller_runtime_reconcile_errors_total"),
        0.0
    );
    assert!(is_stopped(&installed.until("next", |_| true)));

    installed.apply("next", &good);
    installed.until("next", |own| own["status"]["objects"].as_u64() > Some(0));
}

#[test]
fn deletes_past_the_budget_wait_through_a_restart_until_they_are_released() {
    let Some(live) = Live::alone() else { return };
    let installed = install(live);
    let live = &installed.live;
    let replica = installed.start(&[]);
    let budget = json!({"deleteBudget": {"count": 3, "period": "1h"}});
    installed.apply("m", &merged(&policy(live, "1"), budget));
    await_new(live, 0);

    live.kubectl(&["annotate", "configmap/o0", "trimtab.dev/paused=true"], "");
    installed.until("m", |own| own["status"]["paused"] == 1);
    live.kubectl(&["delete", "configmaps", "-l", "owner", "--wait=false"], "");
    let are_waiting = |own: &Value| own["status"]["deletes"]["waitingCount"] == OWNERS - 4;
    let module = installed.until("m", are_waiting);
    assert_eq!(condition(&module, "Degraded")["reason"], "DeletesWaiting");
    assert!(
        module["status"]["deletes"]["waiting"][0]
            .as_str()
            .unwrap()
            .starts_with("Secret ")
    );
    assert_eq!(replica.metric("trimtab_delete_budget_exceeded{"), 1.0);

    drop(replica);
    let replica = installed.start(&[]);
    eventually("the new host has decided all", || {
        replica.metric("controller_runtime_reconcile_total") >= OWNERS as f64
    });
    installed.until("m", are_waiting);
    assert_eq!(children(live, "").len(), OWNERS - 3);

    let time = module["status"]["deletes"]["exceededAt"].as_str().unwrap();
    let release = format!("trimtab.dev/release-deletes={time}");
    live.kubectl(&["annotate", "rmod", &installed.name("m"), &release], "");
    installed.until("m", |own| {
        own["status"]["objects"] == 1 && own["status"]["deletes"]["exceededAt"].is_null()
    });
    assert_eq!(Vec::from_iter(children(live, "").into_keys()), ["o0"]);
    let explain = live.trimtab(&["explain", "--live", "configmap/o0"]).run();
    explain
        .exits(0)
        .prints("leaves it alone, since it is paused");
}
