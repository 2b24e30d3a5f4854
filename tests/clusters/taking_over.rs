//! A module in a world that others have shaped: by a webhook, by a restore, or by the CRDs that they have installed.

use serde_json::json;
use trimtab_testkit::site::{self, policy, site};
use trimtab_testkit::{Live, Webhook, World, condition, eventually};

#[test]
fn a_pod_keeps_what_a_webhook_gave_it_at_creation() {
    let Some(mut live) = Live::new() else { return };
    let plane = live.plane;
    let _webhook = Webhook::on(plane, live.namespace(), "inject");
    let config = "
rules:
  - name: pod
    generate:
      apiVersion: v1
      kind: Pod
      metadata: {name: a}
      spec:
        containers: [{name: app, image: '${object.spec.image}', readinessProbe: {httpGet: {port: '${object.spec.port}'}}}]";
    let module = policy(&live, "p", config);
    live.create(&site("a", json!({"image": "app:1", "port": 80})));
    live.reconcile(&module);
    assert_eq!(live.reconcile(&module), 0);

    live.patch("Site/a", json!({"spec": {"image": "app:2"}}));
    live.reconcile(&module);
    let app = live.get("Pod/a")["spec"]["containers"][1].take();
    assert_eq!(app["image"], "app:2");
    assert_eq!(app["readinessProbe"]["httpGet"]["port"], 15020);

    // What no webhook explains is still refused.
    let stricter = config.replace("readinessProbe: {", "readinessProbe: {periodSeconds: 1, ");
    let (output, _) = live.attempt(&["-m", &policy(&live, "p", &stricter)], &[]);
    output.exits(1).logs("pod updates may not change");
}

#[test]
fn a_child_that_is_restored_with_its_marks_loses_a_dropped_field() {
    let Some(mut live) = Live::new() else { return };
    let config = "rules: [{name: r, generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: '${object.spec}'}}]";
    let module = policy(&live, "p", config);
    live.create(&site("a", json!({"a": "1", "b": "2"})));
    live.reconcile(&module);

    let mut backup = live.get("ConfigMap/a");
    let forgotten =
        json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
    json_patch::merge(&mut backup, &forgotten);
    live.delete("ConfigMap/a");
    live.kubectl(
        &["create", "--field-manager=restorer", "-f", "-"],
        &backup.to_string(),
    );
    live.reconcile(&module);
    assert_eq!(live.reconcile(&module), 0);

    live.patch("Site/a", json!({"spec": {"b": null}}));
    live.reconcile(&module);
    assert_eq!(live.get("ConfigMap/a")["data"], json!({"a": "1"}));
}

#[test]
fn a_policy_installs_a_crd_and_then_uses_it() {
    let Some(mut live) = Live::new() else { return };
    let mut spec = site::rules(
        "
rules:
  - {name: definition}
  - {name: spot, after: [definition], generate: {apiVersion: installed.trimtab.dev/v1, kind: Spot, metadata: {name: a}}}",
    );
    spec["config"]["rules"][0]["generate"] = site::crd("installed.trimtab.dev", "Spot", None);
    live.create(&site("a", json!({})));
    let _host = live
        .trimtab(&["run", "-m", &site::module(&live, "p", &spec)])
        .spawn();
    eventually("it has the object", || {
        let args = [
            "-n",
            live.namespace(),
            "get",
            "spots.installed.trimtab.dev/a",
        ];
        live.plane.try_kubectl(&args, "").is_ok()
    });
}

#[test]
fn an_optional_kind_is_used_while_the_server_has_it() {
    let Some(mut live) = Live::new() else { return };
    let config = "
rules:
  - {name: never, when: 'false', generate: {apiVersion: absent.trimtab.dev/v1, kind: Ghost, metadata: {name: a}}}
  - {name: meter, optional: true, generate: {apiVersion: optional.trimtab.dev/v1, kind: Meter, metadata: {name: a}}}
  - name: report
    status: {metered: '${children.meter != null}', conditions: [{type: Ready, status: '${ready.meter}'}]}";
    live.create(&site("a", json!({})));
    let _host = live
        .trimtab(&["run", "-m", &policy(&live, "p", config)])
        .spawn();
    let await_ready = |is_metered: bool| {
        eventually(&format!("it is ready, and metered is {is_metered}"), || {
            let owner = live.get("Site/a");
            owner["status"]["metered"] == is_metered
                && condition(&owner, "Ready")["status"] == "True"
        });
    };
    await_ready(false);

    // The kind has no status, so its object is ready as soon as it exists.
    let crd = site::crd("optional.trimtab.dev", "Meter", None).to_string();
    for (verb, is_metered) in [("create", true), ("delete", false), ("create", true)] {
        live.kubectl(&[verb, "-f", "-"], &crd);
        await_ready(is_metered);
    }
}
