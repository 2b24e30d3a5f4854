//! A module's status, as Helm and other readers of kstatus see it.

use std::process::Command;

use serde_json::{Value, json};
use trimtab_testkit::site::{self, site};
use trimtab_testkit::{Installed, Live, World, condition, eventually, tool};

use crate::{assert_ready, merged};

const LABELLER: &str =
    "rules: [{name: r, mutate: {metadata: {labels: {size: '${object.spec.size}'}}}}]";

fn install(live: Live, spec: &Value) -> Installed {
    let module = site::module(&live, "m", spec);
    Installed::confined(live, &["-m", &module, "-f", &site::definition()])
}

/// Whether `helm install` calls the module with this spec deployed.
fn helm_installs(installed: &Installed, name: &str, spec: &Value, timeout: &str) -> bool {
    let live = &installed.live;
    let chart = live.scratch().path(name);
    let metadata = json!({"name": installed.name(name), "labels": {"story": live.namespace()}});
    let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "spec": spec});
    std::fs::create_dir_all(format!("{chart}/templates")).unwrap();
    std::fs::write(
        format!("{chart}/Chart.yaml"),
        "{apiVersion: v2, name: m, version: 0.1.0}",
    )
    .unwrap();
    std::fs::write(
        format!("{chart}/templates/module.yaml"),
        format!("{resource:#}"),
    )
    .unwrap();

    let output = Command::new(tool("helm").unwrap())
        .args([
            "install",
            name,
            &chart,
            "--wait=watcher",
            "--timeout",
            timeout,
            "-n",
            live.namespace(),
        ])
        .env("KUBECONFIG", live.plane.kubeconfig())
        .env("HOME", live.scratch().path("home"))
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success()
            || errors.contains("not ready")
            || errors.contains("deadline exceeded"),
        "{errors}"
    );
    output.status.success()
}

#[test]
fn helm_waits_for_a_module_to_run_and_fails_for_one_that_cannot() {
    let Some((live, _)) = Live::new().zip(tool("helm")) else {
        return;
    };
    let spec = site::rules(LABELLER);
    let installed = install(live, &spec);
    assert!(!helm_installs(&installed, "unseen", &spec, "3s"));

    let _replica = installed.start(&[]);
    assert!(helm_installs(&installed, "good", &spec, "2m"));
    let suspended = merged(&spec, json!({"suspend": true}));
    assert!(helm_installs(&installed, "suspended", &suspended, "2m"));
    let broken = merged(&spec, json!({"source": "builtin:none"}));
    assert!(!helm_installs(&installed, "broken", &broken, "8s"));
    installed.until("broken", |own| {
        condition(own, "Stalled")["status"] == "True"
    });
}

#[test]
fn a_module_does_not_say_running_with_no_host_or_when_all_its_objects_fail() {
    let Some(mut live) = Live::new() else { return };
    live.create(&site("a", json!({"size": "s"})));
    live.create(&site("b", json!({})));
    let spec = site::rules(LABELLER);
    let installed = install(live, &spec);
    let await_reason =
        |reason: &str| installed.until("m", |own| condition(own, "Ready")["reason"] == reason);
    let [first, second] = [(); 2].map(|()| installed.start(&[]));
    installed.apply("m", &spec);
    let replicas = |own: &Value| own["status"]["replicas"].as_array().map_or(0, Vec::len);
    installed.until("m", |own| {
        own["status"]["failing"] == 1 && replicas(own) == 2
    });
    await_reason("Running");

    let set_size = |size: Value| {
        let patch = json!({"spec": {"size": size}}).to_string();
        installed
            .live
            .kubectl(&["patch", "site/a", "--type=merge", "-p", &patch], "");
    };
    set_size(Value::Null);
    await_reason("AllObjectsFailing");
    set_size(json!("m"));
    await_reason("Running");

    first.host.terminate();
    assert_eq!(replicas(&await_reason("Running")), 1);
    second.host.terminate();
    let stopped = installed.until("m", |_| true);
    assert_ready(&stopped, "HostStopped", "");
    assert_eq!(condition(&stopped, "Reconciling")["status"], "True");
    let _replica = installed.start(&[]);
    assert_eq!(
        *condition(&await_reason("Running"), "Reconciling"),
        Value::Null
    );
}

#[test]
fn a_dead_conversion_webhook_shows_on_its_module_and_not_in_the_hosts_health() {
    let Some(live) = Live::alone() else { return };
    let mut crd = site::crd("converted.trimtab.dev", "Crate", None);
    let mut newer = crd["spec"]["versions"][0].clone();
    json_patch::merge(&mut newer, &json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(newer);
    live.kubectl(&["create", "-f", "-"], &crd.to_string());
    live.kubectl(
        &["wait", "--for=condition=Established", "-f", "-"],
        &crd.to_string(),
    );
    let object =
        "{apiVersion: converted.trimtab.dev/v1, kind: Crate, metadata: {name: a}, spec: {size: s}}";
    live.kubectl(&["create", "-f", "-"], object);

    let spec = site::rules(&format!(
        "match: {{apiVersion: converted.trimtab.dev/v2, kind: Crate}}\n{LABELLER}"
    ));
    let module = site::module(&live, "m", &spec);
    let definition = live.scratch().file("crd.json", crd.to_string());
    let installed = Installed::confined(live, &["-m", &module, "-f", &definition]);
    let replica = installed.start(&["--watch-period=1s"]);
    assert_ready(&installed.apply("m", &spec), "Running", "");

    let url = format!("https://127.0.0.1:{}/", trimtab_testkit::free_port());
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": url}});
    let patch = json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
    let name = "crd/crates.converted.trimtab.dev";
    installed.live.kubectl(
        &["patch", name, "--type=merge", "-p", &patch.to_string()],
        "",
    );
    let failing = installed.until("m", |own| condition(own, "Stalled")["status"] == "True");
    assert_ready(&failing, "CannotList", "Crate");
    assert_eq!(replica.page("/healthz").0, 200);

    let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
    installed.live.kubectl(
        &["patch", name, "--type=merge", "-p", &patch.to_string()],
        "",
    );
    eventually("it runs again", || {
        condition(&installed.until("m", |_| true), "Ready")["reason"] == "Running"
    });
}

#[test]
fn a_release_that_is_given_during_a_restart_frees_all_that_waited() {
    let Some(mut live) = Live::new() else { return };
    for number in 0..8 {
        live.create(&site(&format!("s{number}"), json!({})));
    }
    let mut spec =
        site::rules("rules: [{name: r, deleteAt: \"timestamp('2020-01-01T00:00:00Z')\"}]");
    spec["deleteBudget"] = json!({"count": 2, "period": "1h"});
    let installed = install(live, &spec);
    let replica = installed.start(&[]);
    installed.apply("m", &spec);
    let waiting = installed.until("m", |own| own["status"]["deletes"]["waitingCount"] == 6);
    replica.host.terminate();

    let time = waiting["status"]["deletes"]["exceededAt"].as_str().unwrap();
    let release = format!("trimtab.dev/release-deletes={time}");
    installed
        .live
        .kubectl(&["annotate", "rmod", &installed.name("m"), &release], "");
    let _replica = installed.start(&[]);
    eventually("all are gone", || installed.live.all("Site").is_empty());
}

#[test]
fn a_source_that_goes_back_and_forth_is_no_fight() {
    let Some(mut live) = Live::new() else { return };
    let config = "
reads: {source: {apiVersion: v1, kind: ConfigMap, name: source}}
rules: [{name: r, generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: '${reads.source.data}'}}]";
    live.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {a: none}}");
    live.create(&site("a", json!({})));
    let host = live
        .trimtab(&["run", "-m", &site::policy(&live, "p", config)])
        .spawn();
    for colour in ["blue", "green"].repeat(8) {
        live.patch("ConfigMap/source", json!({"data": {"a": colour}}));
        eventually("the copy follows", || {
            live.get("ConfigMap/copy")["data"]["a"] == colour
        });
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
    assert!(!host.log().contains("keeps rewriting"), "{}", host.log());
}
