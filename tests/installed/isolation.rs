//! One tenant's trouble stays with that tenant. These tests compare the order of events, and no times.

use serde_json::json;
use trimtab_testkit::site::{config_map, gate, module, site};
use trimtab_testkit::{Host, Live, Trimtab, Webhook, World, eventually};

/// A host with one module for both namespaces.
fn host_of(troubled: &Live, healthy: &Live, flags: &[&str]) -> Host {
    let mut spec = gate(&[config_map()]);
    spec["namespaces"] = json!([troubled.namespace(), healthy.namespace()]);
    let run = Trimtab::new(["run", "-m", &module(troubled, "gate", &spec)]);
    let run = run.args(flags).env("KUBECONFIG", &troubled.kubeconfig());
    run.spawn()
}

fn add_sites(live: &Live, count: usize) {
    let sites = (0..count).map(|index| site(&format!("s{index}"), json!({"data": {"a": "b"}})));
    live.kubectl(&["create", "-f", "-"], &Vec::from_iter(sites).join("\n"));
}

fn await_child(live: &Live) {
    add_sites(live, 1);
    eventually("the healthy tenant is served", || {
        live.get("ConfigMap/s0").is_object()
    });
}

/// How many of the host's writes of children the server has answered.
fn answered(live: &Live) -> usize {
    let children = format!("{}/configmaps/s", live.namespace());
    live.plane.audit(&children).len()
}

#[test]
fn a_webhooks_429_pauses_only_its_own_objects() {
    let Some((troubled, healthy)) = Live::new().zip(Live::new()) else {
        return;
    };
    let webhook = Webhook::start(&troubled, "throttle");
    let host = host_of(&troubled, &healthy, &[]);
    add_sites(&troubled, 1);
    host.await_log("slow down");

    await_child(&healthy);
    assert_eq!(webhook.calls(), 1, "the pause is not over");
}

#[test]
fn writes_that_hang_keep_no_other_namespace_waiting() {
    let Some((troubled, healthy)) = Live::new().zip(Live::new()) else {
        return;
    };
    let webhook = Webhook::start(&troubled, "hang");
    let _host = host_of(&troubled, &healthy, &[]);
    add_sites(&troubled, 100);
    eventually("many writes hang", || webhook.calls() >= 16);

    await_child(&healthy);
    assert_eq!(answered(&troubled), 0);
}

#[test]
fn sigterm_does_not_wait_for_a_write_that_hangs() {
    let Some((troubled, healthy)) = Live::new().zip(Live::new()) else {
        return;
    };
    let webhook = Webhook::start(&troubled, "hang");
    // A shorter Lease would end the write before the signal does.
    let home = format!("--host-namespace={}", healthy.namespace());
    let flags = ["--leader-elect", "--lease-duration=60s", &home];
    let mut host = host_of(&troubled, &healthy, &flags);
    add_sites(&troubled, 1);
    eventually("the write hangs", || webhook.calls() == 1);

    host.signal("TERM");
    eventually("it has ended", || host.ended().is_some());
    assert_eq!(host.ended(), Some(0));
    assert!(host.log().contains("giving up on 1 plan"));
    let leases = healthy.all("Lease");
    assert!(!leases.is_empty());
    for lease in leases {
        let holder = lease["spec"]["holderIdentity"].as_str();
        assert_eq!(holder.unwrap_or_default(), "", "{lease}");
    }
}
