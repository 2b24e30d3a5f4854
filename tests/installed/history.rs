//! `history --live`, and `diff --live` against the installed module.

use serde_json::{Value, json};
use trimtab_testkit::{
    ControlPlane, Live, Output, Trimtab, Webhook, World, documents, eventually, site,
};

use crate::{act, echo, merged, unruly};

fn history(live: &Live, args: &[&str]) -> Output {
    let history = Trimtab::new(["history", "--live", "-o", "json"]).args(args);
    history.env("KUBECONFIG", &live.kubeconfig()).run()
}

fn written_values(history: &Value) -> Vec<Value> {
    let value =
        |decision: &Value| decision["results"]["outcomes"][0]["changes"][0]["after"].clone();
    history["decisions"]
        .as_array()
        .unwrap()
        .iter()
        .map(value)
        .collect()
}

#[test]
fn history_comes_in_pages_outlasts_its_host_and_needs_the_role() {
    let Some(live) = Live::alone() else { return };
    let (installed, spec) = unruly(live);
    let live = &installed.live;
    let folder = format!("--history={}", live.scratch().path("history"));
    let replica = installed.start(&[&folder]);
    installed.apply("m", &spec);

    // Five of these decisions fill a page.
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"},
        "data": {"act": "echo", "value": "0", "padding": "x".repeat(150_000)}});
    live.kubectl(&["create", "-f", "-"], &map.to_string());
    let values = Vec::from_iter((0..12).map(|count| count.to_string()));
    values.iter().for_each(|value| echo(live, "a", value));
    let mut before = Value::Null;
    eventually("it has each write", || {
        before = history(live, &[]).exits(0).json();
        written_values(&before) == values
    });
    assert_eq!(written_values(&history(live, &["--last=1"]).json()), ["11"]);
    assert!(written_values(&history(live, &["--module=other"]).json()).is_empty());

    replica.host.terminate();
    let replica = installed.start(&[&folder]);
    let after = history(live, &[]).exits(0).json();
    assert_eq!(after["decisions"], before["decisions"]);
    assert_eq!(after["reachesBack"], before["decisions"][0]["time"]);

    // A decision that no page can hold is abridged.
    live.kubectl(&["delete", "configmap/a"], "");
    let mut large = map.clone();
    large["data"]["padding"] = "x".repeat(900_000).into();
    live.kubectl(&["create", "-f", "-"], &large.to_string());
    eventually("it has that too", || {
        written_values(&history(live, &["--last=1"]).exits(0).json()) == ["(too large)"]
    });

    replica.host.terminate();
    let _replica = installed.start(&[]);
    let forgetful = history(live, &[]).exits(1).json();
    assert!(written_values(&forgetful).is_empty());
    assert!(forgetful["reachesBack"].as_str() > before["decisions"][11]["time"].as_str());

    live.act_as(&["readers"]);
    history(live, &[]).exits(2).logs("trimtab-explain");
}

#[test]
fn the_server_takes_a_host_with_a_volume() {
    let Some(live) = Live::new() else { return };
    live.kubectl(&["create", "serviceaccount", "trimtab"], "");
    let args = [
        "manifests",
        "--history-volume",
        "--storage-class=fast",
        "--host-namespace",
    ];
    let manifests = Trimtab::new(args).args([live.namespace()]).run().exits(0);
    let host = documents(&manifests.stdout).pop().unwrap();
    live.kubectl(&["create", "-f", "-"], &host.to_string());
    eventually("each replica has its claim", || {
        live.all("PersistentVolumeClaim").len() == 2 && live.all("Pod").len() == 2
    });
    let pod = &live.all("Pod")[0]["spec"];
    assert_eq!(pod["securityContext"]["fsGroup"], 65532);
    assert!(
        pod["containers"][0]["args"]
            .to_string()
            .contains("--history=/var/lib/trimtab/")
    );
}

#[test]
fn diff_takes_the_installed_module_as_the_old_side() {
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let (installed, spec) = unruly(Live::on(plane));
    let live = &installed.live;
    let _replica = installed.start(&[]);
    let spec = merged(&spec, json!({"selector": "!off"}));
    installed.apply("m", &spec);
    act(live, "a", "echo");
    echo(live, "a", "settled");

    let diff = |name: &str, change: Value| {
        let file = site::module(live, &installed.name(name), &merged(&spec, change));
        let args = [
            "diff",
            "--live",
            "--host-namespace",
            live.namespace(),
            "-m",
            &file,
        ];
        live.trimtab(&args).run()
    };
    diff("m", json!({})).exits(0).prints("No difference");
    diff("m", json!({"suspend": true}))
        .exits(1)
        .prints("spec.suspend: false → true");
    diff("m", json!({"selector": "on"}))
        .exits(1)
        .prints("it is not reconciled");
    diff("other", json!({}))
        .exits(1)
        .prints("spec.source: unset → configmap://");

    // The host goes on with the last spec that loaded, and so does the old side.
    installed.apply("m", &merged(&spec, json!({"source": "configmap://none/x"})));
    diff("m", json!({})).exits(0);
}

fn notes(output: Output) -> String {
    output.exits(1).json()["notes"].to_string()
}

#[test]
fn history_hears_from_every_host_and_says_what_it_lacks() {
    let Some(live) = Live::alone() else { return };
    let (installed, spec) = unruly(live);
    let live = &installed.live;
    let start = |selector: &str| {
        let args = [
            "run",
            "--host-namespace",
            live.namespace(),
            "--module-selector",
            selector,
        ];
        let host = live.trimtab(&args).spawn();
        host.await_log("watching the cluster's ReconcileModules");
        host
    };
    let _idle = start("story=other");
    let busy = start("story!=other");
    installed.apply("m", &spec);
    act(live, "a", "echo");
    echo(live, "a", "1");
    for _ in 0..3 {
        let values = written_values(&history(live, &[]).exits(0).json());
        assert_eq!(values.last().unwrap(), "1");
        live.trimtab(&["explain", "--live", "configmap/a"])
            .run()
            .exits(0)
            .prints("reconciles it");
    }

    drop(busy);
    assert!(notes(history(live, &["--timeout=2s"])).contains("No host answered for the module"));
    let _busy = start("story!=other");
    echo(live, "a", "2");
    assert!(notes(history(live, &[])).contains("It is not whole"));
    history(live, &["--last=1"]).exits(0);
}

#[test]
fn a_plan_that_a_crash_cuts_short_is_in_the_history() {
    let Some(live) = Live::alone() else { return };
    let (installed, spec) = unruly(live);
    let live = &installed.live;
    act(live, "a", "echo");
    live.kubectl(
        &["patch", "configmap/a", "-p", r#"{"data": {"value": "1"}}"#],
        "",
    );
    let webhook = Webhook::start(live, "hang");
    let folder = format!("--history={}", live.scratch().path("history"));
    let replica = installed.start(&[&folder]);
    installed.apply("m", &spec);
    eventually("its write has reached the server", || webhook.calls() > 0);
    drop(replica);
    drop(webhook);

    let _replica = installed.start(&[&folder]);
    echo(live, "a", "2");
    let output = history(live, &[]);
    let first = output.json()["decisions"][0].take();
    assert_eq!(first["object"]["name"], "a");
    assert!(first["results"].is_null());
    assert!(notes(output).contains("did not record the end of 1 plan"));
}
