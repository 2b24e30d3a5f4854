//! A team installs, swaps, looks at and removes its modules by itself.

use serde_json::{Value, json};
use trimtab_testkit::{Trimtab, condition, eventually};

use super::{ACCOUNT, Platform, await_secret, labeller, secret_maker};
use crate::{assert_ready, merged};

#[test]
fn two_teams_install_swap_and_remove_a_policy_and_a_compiled_module() {
    let Some(platform) = Platform::install(json!({})) else {
        return;
    };
    let replica = platform.start(&[]);
    let teams = ["shop", "bank"].map(|name| platform.team(name));
    for team in &teams {
        let own = team.namespace;
        team.put("a", json!({"act": "echo", "value": own}));
        assert_ready(&team.install("policy", &secret_maker(own)), "Running", "");
        assert_ready(&team.install("code", &team.unruly()), "Running", "");
    }

    for (team, other) in teams.iter().zip(["bank", "shop"]) {
        let own = team.namespace;
        await_secret(team, "a", own);
        team.await_data("a", "result", own);
        let writes = team.plane.audit(&format!("/namespaces/{own}/secrets/a"));
        let account = format!("system:serviceaccount:{own}:{ACCOUNT}");
        assert!(!writes.is_empty());
        for write in writes {
            assert_eq!(write["impersonatedUser"]["username"], account);
        }

        let next = team.file("policy", &secret_maker("next"));
        for (command, code) in [("plan", 0), ("diff", 1)] {
            let preview = team.trimtab(&[command, "--live", "-m", &next]).run();
            preview
                .exits(code)
                .prints(&format!("Secret {own}/a"))
                .prints("next");
        }
        let saved = team.scratch.path("saved");
        let explain = team.trimtab(&["explain", "--live", "configmap/a", "--save", &saved]);
        let explain = explain
            .run()
            .exits(0)
            .prints(&format!("{own}_code reconciles it"));
        let history = team.trimtab(&["history", "--live", "--module", "policy"]);
        let history = history.run().exits(0).prints(&format!("Secret/{own}/a"));
        assert!(!format!("{}{}", explain.stdout, history.stdout).contains(other));
        Trimtab::new(["replay", &saved, "--module", &next])
            .run()
            .exits(1);
        for refused in [
            team.trimtab(&["history", "--live", "-n", other]),
            team.trimtab(&["explain", "--live", "-n", other, "configmap/a"]),
        ] {
            refused.run().exits(2).logs("forbidden");
        }

        team.install("policy", &secret_maker("next"));
        await_secret(team, "a", "next");
        let before = team.answered("code")["status"]["digest"].take();
        let swapped = team.install("code", &merged(&labeller(), json!({"grants": null})));
        assert_ready(&swapped, "Running", "");
        assert_ne!(swapped["status"]["digest"], before);
        eventually("it is labelled", || {
            team.get("ConfigMap/a")["metadata"]["labels"]["seen"] == "true"
        });
    }

    for team in &teams {
        team.kubectl(&["delete", "nrmod", "--all", "--timeout=100s"], "");
        assert!(team.get("ConfigMap/a")["metadata"]["labels"]["seen"].is_null());
        assert!(team.get("Secret/a").is_object());
    }
    let (_, metrics) = replica.page("/metrics");
    assert!(!metrics.contains("shop_"), "{metrics}");
}

#[test]
fn replicas_share_the_teams_and_take_them_over() {
    let Some(platform) = Platform::install(json!({"shards": 4})) else {
        return;
    };
    let [first, second] = [(); 2].map(|()| platform.start(&["--lease-duration=4s"]));
    let teams = ["a", "b", "c", "d"].map(|name| platform.team(name));
    for team in &teams {
        team.put("one", json!({}));
        team.install("m", &secret_maker("v"));
        await_secret(team, "one", "v");
    }
    eventually("each replica has its shards", || {
        [&first, &second]
            .iter()
            .all(|own| own.metric("trimtab_shards") == 2.0)
    });
    let history = teams[0].trimtab(&["history", "--live", "-n", "a"]).run();
    history.exits(0).prints("Secret/a/one");

    assert_eq!(first.host.terminate(), Some(0));
    for team in &teams {
        team.put("two", json!({}));
        await_secret(team, "two", "v");
    }
    assert_eq!(second.host.terminate(), Some(0));
    assert_ready(&teams[0].answered("m"), "HostStopped", "");
}

#[test]
fn a_module_and_its_roles_or_its_namespace_can_go_at_once() {
    let Some(platform) = Platform::install(json!({"moduleSelector": "!host"})) else {
        return;
    };
    let _replica = platform.start(&[]);
    let [shop, bank] = ["shop", "bank"].map(|name| platform.team(name));
    let is_protected = |own: &Value| own["metadata"]["finalizers"].is_array();

    // One that holds nothing needs no person.
    let idle = merged(&labeller(), json!({"selector": "nothing"}));
    shop.install("idle", &idle);
    shop.until("idle", is_protected);
    let all = shop.manifests("idle", &idle, "modules");
    shop.kubectl(&["delete", "--timeout=100s", "-f", "-"], &all);

    // One that holds an object does, and the team is that person.
    shop.put("a", json!({"act": "hold"}));
    let spec = shop.unruly();
    shop.install("code", &spec);
    eventually("it holds", || is_protected(&shop.get("ConfigMap/a")));
    let all = shop.manifests("code", &spec, "modules");
    shop.kubectl(&["delete", "--wait=false", "-f", "-"], &all);
    shop.until("code", |own| {
        let message = condition(own, "Ready")["message"].as_str();
        message.unwrap().contains("trimtab held --release")
    });
    let held = shop.trimtab(&["held", "-n", "shop"]).run();
    held.exits(1).prints("ConfigMap shop/a: unruly.test/hold");
    shop.trimtab(&["held", "-n", "shop", "--release"])
        .run()
        .exits(0);
    shop.until("code", Value::is_null);
    assert!(!is_protected(&shop.get("ConfigMap/a")) && shop.get("ConfigMap/note").is_object());

    // It cannot see the platform's modules, and is told of one that holds its object.
    let finalizers = json!({"metadata": {"finalizers": ["children.trimtab.dev/far"]}});
    shop.plane
        .try_patch("shop", "ConfigMap/note", &finalizers)
        .unwrap();
    let held = || shop.trimtab(&["held", "-n", "shop"]).run();
    assert_eq!(held().exits(0).stderr, "");
    shop.kubectl(&["delete", "configmap", "note", "--wait=false"], "");
    held().exits(1).prints("ask the platform");
    shop.trimtab(&["held"])
        .run()
        .exits(2)
        .logs("-n keeps to one namespace");

    // A suspended module undoes nothing, and says so.
    bank.put("b", json!({}));
    bank.install("resting", &labeller());
    bank.plane.until("bank", "ConfigMap/b", |own| {
        own["metadata"]["labels"]["seen"] == "true"
    });
    bank.apply("resting", &merged(&labeller(), json!({"suspend": true})));
    bank.kubectl(&["delete", "nrmod/resting", "--wait=false"], "");
    assert_ready(
        &bank.await_reason("resting", "HoldingObjects"),
        "HoldingObjects",
        "it is suspended",
    );

    // A mutation is not worth undoing in a namespace that goes.
    bank.put("a", json!({}));
    bank.install("labels", &labeller());
    eventually("it is labelled", || {
        bank.get("ConfigMap/a")["metadata"]["labels"]["seen"] == "true"
    });
    bank.plane
        .kubectl(&["delete", "namespace", "bank", "--timeout=100s"], "");
}

#[test]
fn a_swap_that_narrows_the_roles_says_what_it_leaves_until_it_may_clean_up() {
    let Some(platform) = Platform::install(json!({})) else {
        return;
    };
    let start = || platform.start(&["--watch-period=2s"]);
    let replica = start();
    let shop = platform.team("shop");
    let is_seen = |own: &Value| own["metadata"]["labels"]["seen"] == "true";
    let await_degraded = |reason: &str| {
        shop.until("m", |own| {
            condition(own, "Degraded")["reason"] == reason
                && condition(own, "Ready")["reason"] == "Running"
        })
    };
    shop.put("a", json!({}));
    shop.install("m", &labeller());
    shop.plane.until("shop", "ConfigMap/a", is_seen);

    let of_services = merged(
        &labeller(),
        json!({"config": {"match": {"kind": "Service"}}}),
    );
    shop.install("m", &of_services);
    await_degraded("LeftBehind");
    replica.host.terminate();
    let _replica = start();
    await_degraded("LeftBehind");

    let old = shop.scratch.path("old.json");
    std::fs::rename(shop.file("m", &labeller()), &old).unwrap();
    let both = [
        "manifests",
        "--only=roles",
        "--previous",
        &old,
        "-m",
        &shop.file("m", &of_services),
    ];
    shop.kubectl(
        &["apply", "-f", "-"],
        &shop.trimtab(&both).run().exits(0).stdout,
    );
    shop.plane.until("shop", "ConfigMap/a", |own| !is_seen(own));
    await_degraded("AsExpected");

    // Now the host knows that nothing is left, so narrower roles are no trouble.
    shop.install("m", &of_services);
    shop.until("m", |own| {
        own["status"]["finalizer"]["on"].as_array().unwrap().len() == 1
    });
    assert!(await_degraded("AsExpected")["status"]["formerMutations"].is_null());
}
