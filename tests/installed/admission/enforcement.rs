//! What is refused, by the server's own policy and by the webhook.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use trimtab_testkit::{Trimtab, World, condition, eventually};

use super::{Door, SHOP, assert_refused, deployment, named, no_latest, pod};
use crate::merged;

const POLICY: &str = "ValidatingAdmissionPolicy";

#[test]
fn the_server_enforces_a_policy_with_no_host_until_its_module_is_deleted() {
    let spec = no_latest("true");
    let Some(door) = Door::new(&[("images", &spec)]) else {
        return;
    };
    let host = door.start(&[]);
    let until = Timestamp::now() + SignedDuration::from_secs(3600);
    let exception = |until| json!({"exceptions": [{"name": "legacy", "until": until, "reason": "it is being replaced"}]});
    door.enforce("images", &merged(&spec, exception(until)));
    assert!(door.webhook("images").is_null());
    assert!(door.registered(POLICY, "images")["spec"]["paramKind"].is_null());
    assert_refused(
        door.create(&pod("a:latest")),
        "no-latest: a:latest is not pinned",
    );

    // The exception reaches the Pods, whose names are not the Deployment's.
    door.create(&deployment("legacy", "a:latest")).unwrap();
    eventually("its Pod is there", || {
        door.plane().get(SHOP, "Deployment/legacy")["status"]["replicas"] == 1
    });

    // When it ends, the violation is reported once, on the Deployment, and no request is excepted.
    let soon = Timestamp::now() + SignedDuration::from_secs(4);
    door.enforce("images", &merged(&spec, exception(soon)));
    door.installed
        .until("images", |own| own["status"]["violations"] == 1);
    eventually("the exception has left the policy", || {
        !door
            .registered(POLICY, "images")
            .to_string()
            .contains("legacy")
    });

    drop(host);
    assert_refused(door.create(&deployment("web", "a:latest")), "no-latest");
    door.create(&pod("a:1")).unwrap();
    door.patch("Deployment/legacy", json!({"spec": {"replicas": 0}}))
        .unwrap();

    let name = door.installed.name("images");
    door.plane()
        .kubectl(&["delete", "reconcilemodule", &name], "");
    eventually("a violator is let in", || {
        door.create(&pod("a:latest")).is_ok()
    });
}

#[test]
fn the_webhook_serves_a_rule_that_the_server_cannot_compile() {
    let spec = no_latest("[1, 'a'].size() == 2");
    let Some(door) = Door::new(&[("images", &spec)]) else {
        return;
    };
    let _host = door.start(&[]);
    let resource = door.enforce("images", &spec);
    let message = condition(&resource, "Ready")["message"].to_string();
    assert!(
        message.contains("does not take its ValidatingAdmissionPolicy"),
        "{message}"
    );
    assert!(door.registered(POLICY, "images").is_null());
    assert_refused(
        door.create(&pod("a:latest")),
        "denied the request: no-latest",
    );

    // To suspend a module switches it off.
    door.enforce("images", &merged(&spec, json!({"suspend": true})));
    eventually("a violator is let in", || {
        door.create(&pod("a:latest")).is_ok()
    });
}

#[test]
fn a_review_sees_the_request_and_what_was_created_a_moment_ago_and_writes_nothing() {
    let config = json!({
        "match": {"apiVersion": "v1", "kind": "Pod", "namespaceSelector": "tier=tenant"},
        "reads": {"settings": {"apiVersion": "v1", "kind": "ConfigMap", "name": "${object.metadata.name}"}},
        "rules": [
            {"name": "settings", "require": "reads.settings != null && reads.settings.data.ok == 'yes'"},
            {"name": "team", "require": "oldObject == null || object.metadata.?labels == oldObject.metadata.?labels",
                "message": "${request.userInfo.username} may not change labels"},
            {"name": "probes", "require": "false", "warn": true, "message": "it has\nno probe"},
        ],
    });
    let spec =
        json!({"source": "builtin:rules", "admission": {"violations": "deny"}, "config": config});
    let Some(door) = Door::new(&[("pods", &spec)]) else {
        return;
    };
    let host = door.start(&[]);
    door.enforce("pods", &spec);
    let selector = door.webhook("pods")["namespaceSelector"].to_string();
    assert!(
        selector.contains("tenant") && selector.contains("kube-system"),
        "{selector}"
    );
    door.create(&pod("a:1")).unwrap();

    door.add_namespace("tenant", json!({"tier": "tenant"}));
    let create = |object: &Value| door.plane().try_create("tenant", object);
    assert_refused(create(&named("a", pod("a:1"))), "settings: this is false");
    assert_eq!(door.host_writes("/tenant/"), 0);
    for name in ["a", "b", "c"] {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"ok": "yes"}});
        create(&map).unwrap();
        create(&named(name, pod("a:1"))).unwrap();
    }
    let relabel = json!({"metadata": {"labels": {"team": "b"}}});
    assert_refused(
        door.plane().try_patch("tenant", "Pod/a", &relabel),
        "team: admin may not change labels",
    );

    let mut kubectl = door.plane().kubectl_command();
    let output = kubectl
        .args(["-n", "tenant", "run", "d", "--image=a:1"])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        said.contains("Warning: ") && said.contains("probes: it has no probe"),
        "{said}"
    );
    let refused = format!(
        r#"trimtab_admission_reviews_total{{controller="{}",phase="validate",result="refused""#,
        door.installed.name("pods")
    );
    assert_eq!(host.metric(&refused), 2.0);
}

#[test]
fn a_shadow_refuses_nothing_and_a_canary_only_its_share() {
    let stable = no_latest("false");
    let strict = no_latest("true");
    let Some(door) = Door::new(&[("images", &stable), ("trial", &strict)]) else {
        return;
    };
    let host = door.start(&[]);
    door.enforce("images", &stable);
    let replaces = door.installed.name("images");

    door.enforce(
        "trial",
        &merged(&strict, json!({"mode": "shadow", "replaces": replaces})),
    );
    assert_eq!(door.webhook("trial")["failurePolicy"], "Ignore");
    door.create(&pod("a:latest")).unwrap();
    host.host
        .await_log("it would refuse a CREATE by admin: no-latest");

    let canary = json!({"replaces": replaces, "canary": {"selector": "trial=yes"}});
    door.enforce("trial", &merged(&strict, canary));
    let mut chosen = pod("a:latest");
    chosen["metadata"]["labels"] = json!({"trial": "yes"});
    assert_refused(door.create(&chosen), "no-latest");
    door.create(&pod("a:latest")).unwrap();

    door.plane().kubectl(
        &["delete", "reconcilemodule", &door.installed.name("trial")],
        "",
    );
    eventually("the server's policy is back, and the webhook gone", || {
        !door.registered(POLICY, "images").is_null() && door.webhook("images").is_null()
    });
    door.create(&chosen).unwrap();
}

#[test]
fn what_someone_adds_to_a_policy_or_a_webhook_is_taken_out_again() {
    let [native, hook] = ["true", super::BY_WEBHOOK].map(no_latest);
    let Some(door) = Door::new(&[("native", &native), ("hook", &hook)]) else {
        return;
    };
    let _host = door.start(&["--watch-period=1s"]);
    door.enforce("native", &native);
    door.enforce("hook", &hook);
    let writes = door.host_writes("admissionregistration");
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(door.host_writes("admissionregistration"), writes);

    let never = json!([{"name": "never", "expression": "false"}]);
    let mut webhook = door.webhook("hook");
    webhook["matchConditions"] = never.clone();
    let unselected = json!({"objectSelector": {"matchLabels": {"never": "true"}}});
    for (kind, module, patch) in [
        (
            POLICY,
            "native",
            json!({"spec": {"matchConditions": never}}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            "native",
            json!({"spec": {"matchResources": unselected}}),
        ),
        (
            "ValidatingWebhookConfiguration",
            "hook",
            json!({"webhooks": [webhook]}),
        ),
    ] {
        door.patch(
            &format!("{kind}/trimtab-{}", door.installed.name(module)),
            patch,
        )
        .unwrap();
        eventually(kind, || {
            !door
                .registered(kind, module)
                .to_string()
                .contains(r#""never""#)
        });
    }
}

#[test]
fn a_given_module_deletes_neither_a_users_policy_nor_that_of_an_installed_namesake() {
    let mut spec = no_latest("true");
    let Some(door) = Door::new(&[("installed", &spec)]) else {
        return;
    };
    let host = door.start(&[]);
    door.enforce("installed", &spec);
    drop(host);
    let policy = door.registered(POLICY, "installed");
    for (module, labels) in [
        ("users", json!({})),
        ("stale", policy["metadata"]["labels"].clone()),
    ] {
        let mut copy = policy.clone();
        let name = format!("trimtab-{}", door.installed.name(module));
        copy["metadata"] = json!({"name": name, "labels": labels});
        door.plane().try_create("", &copy).unwrap();
    }

    spec.as_object_mut().unwrap().remove("admission");
    let mut run = Trimtab::new(["run", "--kubeconfig"]).args([door.plane().kubeconfig()]);
    for module in ["installed", "users", "stale"] {
        let metadata = json!({"name": door.installed.name(module)});
        let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "spec": spec});
        let path = door
            .installed
            .live
            .scratch()
            .file(&format!("given-{module}.json"), resource.to_string());
        run = run.args(["-m", &path]);
    }
    let _given = run.spawn();
    eventually("what an earlier run left is deleted", || {
        door.registered(POLICY, "stale").is_null()
    });
    std::thread::sleep(std::time::Duration::from_secs(2));
    for module in ["users", "installed"] {
        assert!(!door.registered(POLICY, module).is_null(), "{module}");
    }
}
