//! Large or disturbed clusters cost the host and the server no more than they must.

use std::time::Duration;

use serde_json::{Value, json};
use trimtab_testkit::site::{config_map, gate, module, policy, site};
use trimtab_testkit::{Host, Live, Mishap, Proxy, Scratch, Trimtab, World, eventually};

/// Copies the Secret `source/shared` to each namespace.
const FAN_OUT: &str = "
apiVersion: trimtab.dev/v1
kind: ReconcileModule
metadata: {name: copies}
spec:
  source: builtin:rules
  config:
    match: {apiVersion: v1, kind: Secret, namespace: source, name: shared}
    reads: {spaces: {apiVersion: v1, kind: Namespace}}
    rules:
      - name: copy
        forEach: reads.spaces
        generate: {apiVersion: v1, kind: Secret, metadata: {name: shared, namespace: '${item.metadata.name}'}, data: '${object.data}'}
";

#[test]
fn the_default_limits_allow_many_copies_and_large_ones() {
    for (count, bytes) in [(5000, 40), (100, 200_000)] {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"value": "QUJD".repeat(bytes / 4)},
            "metadata": {"namespace": "source", "name": "shared"}});
        let namespace = |index| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("tenant-{index}")}});
        let items = Vec::from_iter((0..count).map(namespace).chain([secret]));
        let state = json!({"apiVersion": "v1", "kind": "List", "items": items});

        let scratch = Scratch::default();
        let module = scratch.file("module.yaml", FAN_OUT);
        let plan = Trimtab::new(["plan", "-f", "-", "-m", &module]).stdin(state.to_string());
        let summary = format!("{count} to create, 1 to change, 0 to delete, from 1 decision.");
        plan.run().prints(&summary);
    }
}

#[test]
fn the_children_on_a_compressed_list_are_pruned_and_go_with_their_owner() {
    let Some(mut live) = Live::new() else { return };
    let team = Live::on(live.plane);
    let config = json!({
        "match": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": live.namespace(), "name": "owner"},
        "rules": [{"name": "copy", "forEach": "object.data.names.split(' ')", "generate": {"apiVersion": "v1",
            "kind": "Secret", "metadata": {"name": "${item}", "namespace": team.namespace()}}}],
    });
    let module = policy(&live, "copies", &config.to_string());
    let run = Trimtab::new(["run", "-m", &module]);
    let _host = run.env("KUBECONFIG", &live.kubeconfig()).spawn();

    let data = |count| {
        let names = Vec::from_iter((0..count).map(|index| format!("{index:0250}")));
        json!({"names": names.join(" ")})
    };
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}, "data": data(120)});
    live.create(&owner.to_string());
    eventually("all are made", || team.all("Secret").len() == 120);
    let annotations = live.get("ConfigMap/owner")["metadata"]["annotations"].take();
    let list = annotations["children.trimtab.dev/copies"].as_str().unwrap();
    assert_eq!(list.parse::<Value>().unwrap()["version"], 2);

    live.patch("ConfigMap/owner", json!({"data": data(115)}));
    eventually("five are pruned", || team.all("Secret").len() == 115);
    live.kubectl(&["delete", "configmap/owner", "--timeout=120s"], "");
    assert!(team.all("Secret").is_empty());
}

#[test]
fn owners_in_a_terminating_namespace_do_not_make_their_children_again() {
    const OWNERS: usize = 40;
    let Some(mut live) = Live::new() else { return };
    let sites = (0..OWNERS).map(|index| site(&format!("s{index}"), json!({"data": {"a": "1"}})));
    live.create(&Vec::from_iter(sites).join("\n"));
    let module = module(&live, "gate", &gate(&[config_map()]));

    // The namespace controller waits five seconds before it deletes anything.
    let host = live.trimtab(&["run", "-m", &module]).spawn();
    eventually("each owner has its child", || {
        let sites = live.all("Site");
        sites.iter().all(|site| site["status"].is_object())
    });
    let writes_of_children = |live: &Live| {
        let requests = live.requests().into_iter();
        requests.filter(|uri| uri.contains("/configmaps")).count()
    };
    let before = writes_of_children(&live);
    let namespace = live.namespace();
    live.kubectl(&["delete", "namespace", namespace, "--wait=false"], "");
    let children = format!("/api/v1/namespaces/{namespace}/configmaps");
    live.kubectl(&["delete", "--raw", &children], "");

    host.await_log("being terminated");
    eventually("the owners are gone", || live.all("Site").is_empty());
    let refused = writes_of_children(&live) - before;
    assert!(refused < OWNERS, "{refused}");
}

/// A host that gives each Site a ConfigMap, through `proxy`.
fn host_behind(proxy: &Proxy, live: &Live) -> Host {
    let module = module(live, "gate", &gate(&[config_map()]));
    let run = live.trimtab(&["run", "-m", &module]);
    run.env("KUBECONFIG", &proxy.kubeconfig()).spawn()
}

fn serve_site(live: &mut Live, name: &str) {
    live.create(&site(name, json!({"data": {"a": "1"}})));
    eventually("it has its child", || {
        live.get(&format!("ConfigMap/{name}")).is_object()
    });
}

#[test]
fn a_limit_on_events_pauses_no_other_write_and_a_pause_is_logged() {
    let Some(mut live) = Live::new() else { return };
    let proxy = Proxy::start(live.plane);
    proxy.set(|line| line.contains("/events").then_some(Mishap::Status(429, 60)));
    let host = host_behind(&proxy, &live);
    serve_site(&mut live, "a");
    host.await_log("limits the rate of Events");
    serve_site(&mut live, "b");
    assert!(!host.log().contains("all writes pause"));

    let mut refusal = Some(Mishap::Status(429, 1));
    proxy.set(move |line| refusal.take_if(|_| line.starts_with("PATCH")));
    serve_site(&mut live, "c");
    host.await_log("all writes pause for 1s");
}

#[test]
fn a_watch_that_is_cut_while_quiet_is_renewed_sooner_and_lists_no_more() {
    let Some(live) = Live::new() else { return };
    let proxy = Proxy::start(live.plane);
    let _host = host_behind(&proxy, &live);
    let requests = |is_watch: bool| {
        let mut heads = proxy.heads();
        heads.retain(|head| head.contains("/sites?") && head.contains("watch=true") == is_watch);
        heads
    };
    eventually("it watches", || requests(true).len() == 1);
    std::thread::sleep(Duration::from_secs(5));
    let lists = requests(false).len();
    proxy.cut();

    eventually("it has renewed the watch", || requests(true).len() >= 3);
    assert!(!requests(true)[2].contains("timeoutSeconds=60"));
    assert_eq!(requests(false).len(), lists + 1);
}
