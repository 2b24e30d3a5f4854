//! The host backs off and converges, whatever the server and the network do.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trimtab_testkit::{
    ControlPlane, Live, Mishap, Proxy, Replica, Trimtab, World, condition, documents, eventually,
    released_example,
};

use crate::{act, assert_ready, await_router, bind, echo, ingress, unruly};

fn routers(live: &Live, kubeconfig: &str, more: &[&str]) -> Replica {
    let run = live.trimtab(&[
        "run",
        "-m",
        &released_example("generation-gate/module.yaml"),
        "--kubeconfig",
        kubeconfig,
    ]);
    let replica = Replica::start(run.args(more));
    ingress(live, "a", "first.example");
    await_router(live, "a", "first.example");
    replica
}

#[test]
fn a_restart_of_the_server_hides_no_deletion() {
    let Some(live) = Live::alone() else { return };
    let proxy = Proxy::start(live.plane);
    let _replica = routers(&live, &proxy.kubeconfig(), &[]);
    proxy.set(|_| Some(Mishap::Status(503, 0)));
    proxy.cut();
    live.kubectl(&["delete", "service/router-a"], "");
    // A server that has restarted remembers no event from before.
    live.plane.control("restart-apiserver");
    proxy.set(|_| None);
    eventually("the Service is back", || {
        live.get("Service/router-a").is_object()
    });
}

#[test]
fn refused_and_lost_writes_end_in_one_change() {
    let Some(live) = Live::new() else { return };
    let proxy = Proxy::start(live.plane);
    let replica = routers(&live, &proxy.kubeconfig(), &[]);
    let mishaps = [
        Mishap::Status(429, 2),
        Mishap::Status(500, 0),
        Mishap::Gateway,
        Mishap::LostReply,
    ];
    let (mut left, (sent, times)) = (mishaps.into_iter(), mpsc::channel());
    proxy.set(move |line| {
        let is_write =
            line.starts_with("PATCH") && line.contains("daemonsets") && !line.contains("dryRun");
        is_write
            .then(|| sent.send(Instant::now()))
            .and_then(|_| left.next())
    });
    ingress(&live, "a", "second.example");
    await_router(&live, "a", "second.example");
    let times = Vec::from_iter(times.try_iter());
    assert!(
        times.len() >= mishaps.len() && times[1] - times[0] >= Duration::from_secs(2),
        "{times:?}"
    );
    assert_eq!(live.get("DaemonSet/router-a")["metadata"]["generation"], 2);
    replica.host.await_log("no healthy upstream");
    eventually("the failure is taken back", || {
        condition(&live.get("ClusterIngress/a"), "Reconciled")["status"] == "True"
    });
}

#[test]
fn a_silent_watch_is_restarted_and_health_fails_while_it_cannot_be() {
    let Some(live) = Live::new() else { return };
    let proxy = Proxy::start(live.plane);
    let replica = routers(&live, &proxy.kubeconfig(), &["--watch-period=1s"]);
    proxy.set(|line| line.contains("watch=true").then_some(Mishap::Silence));
    replica.host.await_log("gone silent");
    eventually("health fails", || replica.page("/healthz").0 == 503);
    ingress(&live, "a", "second.example");
    proxy.set(|_| None);
    await_router(&live, "a", "second.example");
    eventually("health returns", || replica.page("/healthz").0 == 200);
}

#[test]
fn a_rotated_token_is_taken_up() {
    let Some(live) = Live::new() else { return };
    bind(&live, "--clusterrole=cluster-admin", "default");
    let issue = |secret: &str| {
        live.kubectl(&["create", "secret", "generic", secret], "");
        let token = live.kubectl(
            &[
                "create",
                "token",
                "default",
                "--bound-object-kind=Secret",
                "--bound-object-name",
                secret,
            ],
            "",
        );
        // As an editor or `echo` leaves it.
        live.scratch().file("token", format!("{}\n", token.trim()))
    };
    let mut config =
        documents(&std::fs::read_to_string(live.plane.kubeconfig()).unwrap()).remove(0);
    config["users"][0]["user"] = json!({"tokenFile": issue("old")});
    let replica = routers(
        &live,
        &live.scratch().file("rotating", config.to_string()),
        &["--watch-period=1s"],
    );
    live.kubectl(&["delete", "secret", "old"], "");
    replica.host.await_log("Unauthorized");
    issue("new");
    ingress(&live, "a", "second.example");
    await_router(&live, "a", "second.example");
}

#[test]
fn a_kind_that_comes_late_or_goes_is_reported_and_other_modules_go_on() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    let (installed, spec) = unruly(Live::owning(plane));
    let (_replica, live, crd) = (
        installed.start(&[]),
        &installed.live,
        released_example("generation-gate/crd.yaml"),
    );
    bind(live, "--clusterrole=cluster-admin", "trimtab");
    act(live, "a", "echo");
    installed.apply("m", &spec);
    let routers = trimtab_testkit::first_document(&released_example("generation-gate/module.yaml"))
        ["spec"]
        .take();
    assert_ready(
        &installed.apply("routers", &routers),
        "KindUnavailable",
        "CustomResourceDefinition",
    );
    for domain in ["first.example", "second.example"] {
        echo(live, "a", domain);
        live.kubectl(&["apply", "-f", &crd], "");
        installed.until("routers", |own| condition(own, "Ready")["status"] == "True");
        ingress(live, &domain[..1], domain);
        await_router(live, &domain[..1], domain);
        live.kubectl(&["delete", "-f", &crd], "");
        let gone = installed.until("routers", |own| {
            condition(own, "Ready")["status"] == "False"
        });
        assert!(
            condition(&gone, "Ready")["message"]
                .as_str()
                .unwrap()
                .contains("ClusterIngress")
        );
    }
    echo(live, "a", "last");
}

#[test]
fn a_terminating_namespace_stops_no_other_and_a_namesake_starts_afresh() {
    let Some((mut live, other)) = Live::new().zip(Live::new()) else {
        return;
    };
    let module = live.variant_of(&released_example("generation-gate/module.yaml"), &|spec| {
        spec["namespaces"] = json!([live.namespace(), other.namespace()])
    });
    let host = Trimtab::new(["run", "-m", &module])
        .env("KUBECONFIG", &live.kubeconfig())
        .spawn();
    ingress(&other, "a", "first.example");
    await_router(&other, "a", "first.example");
    other.kubectl(
        &[
            "patch",
            "clusteringress/a",
            "--type=merge",
            "-p",
            r#"{"metadata":{"finalizers":["test.example/slow"]}}"#,
        ],
        "",
    );
    act(&other, "probe", "none");
    other.kubectl(
        &["delete", "namespace", other.namespace(), "--wait=false"],
        "",
    );
    eventually("the namespace is being emptied", || {
        other.get("ConfigMap/probe").is_null() && other.get("Service/router-a").is_null()
    });

    for domain in ["first.example", "second.example"] {
        ingress(&live, "a", domain);
        await_router(&live, "a", domain);
        live.delete("ClusterIngress/a");
    }
    assert_eq!(other.get("Service/router-a"), Value::Null);
    assert_eq!(host.terminate(), Some(0));
}

#[test]
fn a_write_into_a_terminating_namespace_names_the_cause() {
    let Some(live) = Live::new() else { return };
    act(&live, "a", "bind");
    live.kubectl(
        &[
            "patch",
            "configmap/a",
            "-p",
            r#"{"metadata":{"finalizers":["unruly.test/hold"]}}"#,
        ],
        "",
    );
    live.kubectl(
        &["delete", "namespace", live.namespace(), "--wait=false"],
        "",
    );
    live.trimtab(&["run", "--once", "-m", &live.scratch().module("unruly")])
        .run()
        .exits(1)
        .logs("being terminated");
}

#[test]
fn writes_keep_to_their_rate() {
    let Some(live) = Live::new() else { return };
    (0..6).for_each(|index| act(&live, &format!("m{index}"), "behave"));
    live.trimtab(&[
        "run",
        "--once",
        "--write-rate=2",
        "-m",
        &live.scratch().module("unruly"),
    ])
    .run()
    .exits(0);
    assert_eq!(live.writes(), 6);
    let entries = live.plane.audit(&format!("host-of-{}", live.namespace()));
    let times = Vec::from_iter(entries.iter().map(|entry| {
        entry["requestReceivedTimestamp"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    }));
    assert!(
        times
            .iter()
            .max()
            .unwrap()
            .duration_since(*times.iter().min().unwrap())
            .as_secs()
            >= 1
    );
}

#[test]
fn a_repeated_event_is_counted_on_the_first() {
    let Some(mut live) = Live::new() else { return };
    let _host = live
        .trimtab(&["run", "-m", &live.scratch().module("unruly")])
        .spawn();
    act(&live, "a", "announce");
    for count in 1..=3 {
        eventually("it is counted", || {
            live.all("Event")
                .iter()
                .map(|event| event["count"].as_i64())
                .eq([Some(count)])
        });
        live.patch("ConfigMap/a", json!({"data": {"result": "undone"}}));
    }
}
