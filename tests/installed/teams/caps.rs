//! One team gets only so much of the host.

use serde_json::json;
use trimtab_testkit::eventually;

use super::{Platform, await_secret, labeller, secret_maker};
use crate::{assert_ready, merged};

#[test]
fn a_team_is_held_to_its_caps_and_another_goes_on() {
    let limits =
        json!({"modules": 2, "cacheSize": "300Ki", "componentSize": "1Ki", "memory": "64Mi"});
    let Some(platform) = Platform::install(json!({"teams": {"limits": limits}})) else {
        return;
    };
    let _replica = platform.start(&[]);
    let [shop, bank] = ["shop", "bank"].map(|name| platform.team(name));
    assert_ready(&bank.install("m", &secret_maker("v")), "Running", "");

    let greedy = merged(&labeller(), json!({"limits": {"memory": "65Mi"}}));
    assert_ready(
        &shop.install("a", &greedy),
        "NotAllowed",
        "--team-limit memory",
    );
    assert_ready(
        &shop.install("b", &shop.unruly()),
        "NotAllowed",
        "--team-limit componentSize",
    );
    shop.kubectl(&["delete", "configmap", "code"], "");
    // Another account gets the team no more.
    let third = merged(&secret_maker("v"), json!({"serviceAccountName": "other"}));
    assert_ready(
        &shop.install("c", &third),
        "NotAllowed",
        "at most 2 modules",
    );
    shop.kubectl(&["delete", "nrmod", "b"], "");
    shop.await_reason("c", "Running");

    for name in ["one", "two"] {
        shop.put(name, json!({"text": "x".repeat(200 << 10)}));
    }
    let full = shop.await_reason("c", "CannotList");
    assert_ready(&full, "CannotList", "--team-limit cacheSize");
    bank.put("one", json!({"text": "x".repeat(200 << 10)}));
    await_secret(&bank, "one", "v");
    shop.kubectl(&["delete", "configmap", "one"], "");
    await_secret(&shop, "two", "v");
}

#[test]
fn a_team_whose_modules_spin_has_one_decision_at_a_time() {
    let Some(platform) = Platform::install(json!({"teams": {"limits": {"fuel": "1T"}}})) else {
        return;
    };
    let replica = platform.start(&[]);
    let [shop, bank] = ["shop", "bank"].map(|name| platform.team(name));
    let endless = merged(&shop.unruly(), json!({"limits": {"fuel": "1T"}}));
    for account in ["a", "b"] {
        shop.install(
            account,
            &merged(&endless, json!({"serviceAccountName": account})),
        );
    }
    shop.put("spin", json!({"act": "loop"}));
    eventually("one spins", || replica.host.running_threads() >= 1);
    shop.put("next", json!({"act": "behave"}));

    bank.put("one", json!({}));
    bank.install("m", &secret_maker("v"));
    await_secret(&bank, "one", "v");
    assert!(shop.get("ConfigMap/next")["data"]["result"].is_null());
    eventually("only one spins", || replica.host.running_threads() == 1);
}

#[test]
fn what_is_remembered_of_its_decisions_counts_too() {
    let Some(platform) = Platform::install(json!({"teams": {"limits": {"cacheSize": "2Mi"}}}))
    else {
        return;
    };
    let _replica = platform.start(&[]);
    let shop = platform.team("shop");
    shop.put("first", json!({"act": "read-widely"}));
    assert_ready(&shop.install("m", &shop.unruly()), "Running", "");
    for index in 0..5 {
        shop.put(&format!("more{index}"), json!({"act": "read-widely"}));
    }
    assert_ready(
        &shop.await_reason("m", "NotAllowed"),
        "NotAllowed",
        "--team-limit cacheSize",
    );
}
