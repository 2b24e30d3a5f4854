//! The ways in which webhooks have hurt people.

use std::collections::BTreeSet;

use serde_json::json;
use trimtab_testkit::{condition, eventually};

use super::{BY_WEBHOOK, Door, SHOP, assert_refused, named, no_latest, pod};

const DEAD: &str = "failed calling webhook";

#[test]
fn a_dead_webhook_blocks_neither_its_own_pods_nor_leases_nor_finalizers_and_an_uninstall_ends_it() {
    let mut spec = no_latest(BY_WEBHOOK);
    let leases = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"});
    spec["config"]["match"] = json!([spec["config"]["match"], leases]);
    let Some(door) = Door::new(&[("images", &spec)]) else {
        return;
    };
    let mut violator = named("old", pod("a:latest"));
    violator["metadata"]["finalizers"] = json!(["example.com/a", "example.com/b"]);
    door.create(&violator).unwrap();
    let host = door.start(&[]);
    door.enforce("images", &spec);
    assert!(!door.webhook("images")["rules"].to_string().contains('*'));

    let finalizers = |names| json!({"metadata": {"finalizers": names}});
    door.patch("Pod/old", finalizers(json!(["example.com/a"])))
        .unwrap();
    drop(host);
    assert_refused(door.create(&pod("a:1")), DEAD);
    for namespace in [door.home(), "kube-system"] {
        door.await_account(namespace);
        door.plane()
            .try_create(namespace, &pod("a:latest"))
            .unwrap();
    }
    door.create(&named("leader", leases)).unwrap();
    door.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}}))
        .unwrap();
    door.plane()
        .kubectl(&["-n", SHOP, "delete", "pod", "old", "--wait=false"], "");
    door.patch("Pod/old", finalizers(json!([]))).unwrap();
    assert!(door.plane().get(SHOP, "Pod/old").is_null());

    // The host's Namespace alone is deleted, and the module stays.
    door.plane()
        .kubectl(&["delete", "namespace", door.home(), "--wait=false"], "");
    eventually("Pods can be created", || door.create(&pod("a:1")).is_ok());
    door.plane()
        .kubectl(&["delete", "reconcilemodules", "--all"], "");
    eventually("its configuration is collected", || {
        door.webhook("images").is_null()
    });
}

#[test]
fn no_violator_gets_in_during_a_restart_or_a_swap() {
    let [hook, native] = [BY_WEBHOOK, "true"].map(no_latest);
    let Some(door) = Door::new(&[("images", &hook)]) else {
        return;
    };
    let host = door.start(&[]);
    door.enforce("images", &hook);

    let results = door.meanwhile(&pod("a:latest"), || {
        assert_eq!(host.host.terminate(), Some(0));
        let killed = door.start(&[]);
        eventually("it serves", || door.create(&pod("a:1")).is_ok());
        drop(killed);
        let _host = door.start(&[]);

        door.enforce("images", &native);
        assert!(door.webhook("images").is_null());
        door.enforce("images", &hook);
        assert!(
            door.registered("ValidatingAdmissionPolicy", "images")
                .is_null()
        );

        let mut broken = hook.clone();
        broken["config"]["rules"][0]["require"] = "(".into();
        let resource = door.installed.apply("images", &broken);
        assert_eq!(condition(&resource, "Ready")["reason"], "LoadFailed");
        door.create(&pod("a:1")).unwrap();
    });
    let refusals = Vec::from_iter(results.into_iter().map(Result::unwrap_err));
    for words in [
        DEAD,
        "ValidatingAdmissionPolicy",
        "denied the request: no-latest",
    ] {
        assert!(refusals.iter().any(|own| own.contains(words)), "{words}");
    }
}

#[test]
fn certificates_are_replaced_before_they_expire_with_no_failed_call() {
    let spec = no_latest(BY_WEBHOOK);
    let Some(door) = Door::new(&[("images", &spec)]) else {
        return;
    };
    let _host = door.start(&["--admission-certificate-lifetime=24s"]);
    door.enforce("images", &spec);

    let bundle = || door.webhook("images")["clientConfig"]["caBundle"].to_string();
    let mut bundles = BTreeSet::from([bundle()]);
    let results = door.meanwhile(&pod("a:latest"), || {
        door.installed
            .live
            .kubectl(&["delete", "secret", "trimtab-admission"], "");
        // The first certificate alone, both, and then the second alone. Each change makes the server connect anew.
        eventually("the first certificate has expired", || {
            bundles.insert(bundle());
            bundles.len() == 3
        });
        std::thread::sleep(std::time::Duration::from_secs(1));
    });
    for result in results {
        assert_refused(result, "denied the request: no-latest");
    }
}

#[test]
fn a_webhook_that_cannot_be_reached_does_not_fail_closed() {
    let spec = no_latest(BY_WEBHOOK);
    let Some(door) = Door::new(&[("images", &spec)]) else {
        return;
    };
    // Nothing listens on this address of the loopback.
    door.route_service_to("127.0.0.2");
    let _host = door.start(&[]);
    let resource = door.installed.apply("images", &spec);
    crate::assert_ready(&resource, "WebhookUnreachable", "connection refused");
    assert_eq!(door.webhook("images")["failurePolicy"], "Ignore");
    door.create(&pod("a:1")).unwrap();

    door.route_service_to("localhost");
    door.installed
        .until("images", |own| condition(own, "Ready")["status"] == "True");
    assert_eq!(door.webhook("images")["failurePolicy"], "Fail");
    let configurations = door.plane().kubectl(
        &["get", "validatingwebhookconfigurations", "-o", "name"],
        "",
    );
    assert_eq!(configurations.lines().count(), 1, "{configurations}");
}

#[test]
fn a_burst_gets_its_verdicts_while_other_modules_spin() {
    const CLIENTS: usize = 50;
    let spec = no_latest(BY_WEBHOOK);
    let slow = "lists.range(700).all(a, lists.range(100).all(b, a + b >= 0))";
    let rules =
        Vec::from_iter((0..40).map(|index| json!({"name": format!("r{index}"), "require": slow})));
    let config = json!({"match": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": SHOP}, "rules": rules});
    let spinner =
        json!({"source": "builtin:rules", "admission": {"violations": "warn"}, "config": config});
    let Some(door) = Door::new(&[("images", &spec), ("spinner", &spinner)]) else {
        return;
    };
    let _host = door.start(&[]);
    door.enforce("images", &spec);
    door.enforce("spinner", &spinner);

    let plane = door.plane();
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "slow-"}});
    std::thread::scope(|scope| {
        // More than there are places for reviews. It only warns, so each gets in whether or not it is reviewed in time.
        for _ in 0..12 {
            scope.spawn(|| plane.try_create(SHOP, &map).unwrap());
        }
        for _ in 0..CLIENTS {
            scope.spawn(|| {
                plane.try_create(SHOP, &pod("a:1")).unwrap();
                assert_refused(
                    plane.try_create(SHOP, &pod("a:latest")),
                    "denied the request: no-latest",
                );
            });
        }
    });
}
