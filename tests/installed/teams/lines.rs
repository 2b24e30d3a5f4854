//! Each way across a team's line is refused, and the module's status says so.

use serde_json::{Value, json};
use trimtab_testkit::{Registry, Trimtab, World, condition, eventually, site};

use super::{ACCOUNT, Platform, Team, await_secret, labeller, secret_maker};
use crate::{assert_ready, merged};

const PASSWORD: &str = "only-the-bank-knows";

/// A policy about the test's ConfigMaps, with more config.
fn policy(config: &str) -> Value {
    site::rules(&format!(
        "match: {{apiVersion: v1, kind: ConfigMap, selector: test}}\n{config}"
    ))
}

#[track_caller]
fn await_failure(team: &Team<'_>, name: &str, cause: &str) {
    team.until(name, |own| {
        let degraded = condition(own, "Degraded");
        degraded["status"] == "True" && degraded["message"].as_str().unwrap().contains(cause)
    });
}

#[test]
fn no_way_leads_into_another_namespace_even_with_every_right() {
    let Some(platform) = Platform::install(json!({})) else {
        return;
    };
    let _replica = platform.start(&[]);
    let [shop, bank] = ["shop", "bank"].map(|name| platform.team(name));
    let plane = shop.plane;

    // The bank's own module and one of the platform's both have its data in their caches.
    bank.put("vault", json!({"password": PASSWORD}));
    let secret = format!("--from-literal=password={PASSWORD}");
    bank.kubectl(&["create", "secret", "generic", "source", &secret], "");
    bank.install("books", &labeller());
    bank.unruly();
    let everywhere = site::module(
        &platform.live,
        "books",
        &policy("rules: [{name: r, require: 'true'}]"),
    );
    let printed = Trimtab::new(["manifests", "--only=modules", "-m", &everywhere]).run();
    plane.kubectl(&["apply", "-f", "-"], &printed.exits(0).stdout);

    let code = shop.unruly();
    shop.install("code", &code);
    let robot = format!("--serviceaccount=shop:{ACCOUNT}");
    let all = [
        "create",
        "clusterrolebinding",
        "all",
        "--clusterrole=cluster-admin",
        &robot,
    ];
    plane.kubectl(&all, "");

    let reads = |read: &str| {
        policy(&format!(
            "reads: {{x: {read}}}\nrules: [{{name: r, require: 'reads.x != null'}}]"
        ))
    };
    let generates = |object: &str| policy(&format!("rules: [{{name: r, generate: {object}}}]"));
    let with = |change: Value| merged(&labeller(), change);
    let cases = [
        (
            reads("{apiVersion: v1, kind: ConfigMap, namespace: bank, name: vault}"),
            "NotAllowed",
            "in the namespace bank",
        ),
        (
            reads("{apiVersion: v1, kind: Secret, namespace: bank}"),
            "NotAllowed",
            "in the namespace bank",
        ),
        (
            reads("{apiVersion: v1, kind: Node}"),
            "NotAllowed",
            "cluster-scoped",
        ),
        (
            reads("{apiVersion: config.openshift.io/v1, kind: ClusterVersion}"),
            "NotAllowed",
            "cluster-scoped",
        ),
        (
            generates("{apiVersion: v1, kind: Namespace, metadata: {name: mine}}"),
            "NotAllowed",
            "cluster-scoped",
        ),
        (
            with(json!({"namespaces": ["shop", "bank"]})),
            "NotAllowed",
            "cannot name bank",
        ),
        (
            with(json!({"admission": {"mutate": true}})),
            "NotAllowed",
            "spec.admission",
        ),
        (
            with(json!({"configFromEnv": {"a": "HOME"}})),
            "NotAllowed",
            "spec.configFromEnv",
        ),
        (
            with(json!({"probeTargets": ["tcp://db.example:1"]})),
            "NotAllowed",
            "spec.probeTargets",
        ),
        (
            with(json!({"clusters": {"far": {"namespace": "a"}}})),
            "NotAllowed",
            "spec.clusters",
        ),
        (
            with(json!({"source": "/etc/passwd"})),
            "NotAllowed",
            "never a path",
        ),
        (
            with(json!({"source": "oci://registry.example/m:1"})),
            "NotAllowed",
            "--team-registry=registry.example",
        ),
        (
            with(json!({"source": "configmap://bank/code/unruly.wasm"})),
            "FetchFailed",
            "with no namespace",
        ),
        (
            with(json!({"serviceAccountName": "bank:robot"})),
            "InvalidSpec",
            "own namespace",
        ),
        (
            with(json!({"serviceAccountName": "lead"})),
            "MissingRights",
            "impersonate serviceaccounts named lead in shop",
        ),
        (
            with(json!({"replaces": "books", "canary": {"percent": 100}})),
            "CannotReplace",
            "shop_books",
        ),
        (
            with(json!({"replaces": "bank_books", "mode": "shadow"})),
            "NotAllowed",
            "cannot name bank_books",
        ),
    ];
    for (index, (spec, reason, message)) in cases.iter().enumerate() {
        let name = format!("try-{index}");
        assert_ready(&shop.apply(&name, spec), reason, message);
        shop.kubectl(&["delete", "nrmod", &name, "--timeout=100s"], "");
    }

    // These show only as the module runs.
    for (act, cause) in [
        ("get-elsewhere", "Secret bank/source"),
        ("list-elsewhere", "bank"),
        ("other-namespace", "kube-public"),
    ] {
        shop.put("a", json!({"act": act, "value": "bank"}));
        await_failure(&shop, "code", cause);
        shop.put("a", json!({"act": "behave"}));
        shop.until("code", |own| own["status"]["failing"] == 0);
    }
    let remote = "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: '${object.data.?value.orValue(\"bank\")}'}}";
    shop.install("remote", &generates(remote));
    await_failure(&shop, "remote", "bank");
    assert!(bank.get("Secret/a").is_null());

    // A status is the team's to write, and leads nowhere either.
    let place = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "bank"});
    let record = "mutations.trimtab.dev/bank_books";
    let forged =
        json!({"status": {"childKinds": [place], "finalizer": {"name": record, "on": [place]}}});
    shop.apply("forged", &with(json!({"suspend": true})));
    plane
        .try_patch("shop", "NamespacedReconcileModule/forged", &forged)
        .unwrap();
    let hold = json!({"metadata": {"finalizers": ["trimtab.dev/held-objects"]}, "spec": {"onRemoval": "release"}});
    shop.kubectl(
        &[
            "patch",
            "nrmod/forged",
            "--type=merge",
            "-p",
            &hold.to_string(),
        ],
        "",
    );
    shop.kubectl(&["delete", "nrmod/forged", "--wait=false"], "");
    let admin = plane.kubeconfig().display().to_string();
    Trimtab::new(["held", "--release", "--kubeconfig", &admin])
        .run()
        .exits(0);
    assert!(bank.get("ConfigMap/vault")["metadata"]["annotations"][record].is_string());

    // A name that another has gives a team nothing of the other's.
    assert_ready(&shop.install("books", &secret_maker("v")), "Running", "");
    shop.put("a", json!({"act": "peek"}));
    await_secret(&shop, "a", "v");
    assert_eq!(
        shop.get("Secret/a")["metadata"]["labels"]["trimtab.dev/module"],
        "shop_books"
    );

    let question = json!({"apiVersion": "trimtab.dev/v1", "kind": "NamespacedExplanation", "metadata": {"name": "q"},
        "spec": {"object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "bank", "name": "vault"}}}});
    shop.kubectl(&["create", "-f", "-"], &question.to_string());
    plane.until("shop", "NamespacedExplanation/q", |own| {
        own["status"]["answers"].is_object()
    });
    let mut seen = shop.kubectl(
        &["get", "nrmod,events,secrets,configmaps", "-o", "json"],
        "",
    );
    seen += &shop.get("NamespacedExplanation/q")["status"].to_string();
    seen += &shop
        .trimtab(&["history", "--live", "-n", "shop", "-o", "json"])
        .run()
        .stdout;
    seen += &shop
        .trimtab(&["explain", "--live", "configmap/a", "-o", "json"])
        .run()
        .exits(0)
        .stdout;
    assert!(!seen.contains(PASSWORD) && !seen.contains("bank_books"));
    let strays = plane.audit(&format!("system:serviceaccount:shop:{ACCOUNT}"));
    assert!(
        strays
            .iter()
            .all(|own| own["objectRef"]["namespace"] == "shop")
    );
}

#[test]
fn a_right_that_is_revoked_stops_the_module_until_it_is_back() {
    let Some(platform) = Platform::install(json!({})) else {
        return;
    };
    let replica = platform.start(&["--watch-period=2s"]);
    let shop = platform.team("shop");
    let spec = secret_maker("v");
    assert_ready(
        &shop.apply("m", &spec),
        "MissingRights",
        "the host in trimtab is forbidden to impersonate",
    );

    for (round, (binding, message)) in [
        ("trimtab-team:m", "the ServiceAccount robot is forbidden to"),
        (
            "trimtab-team:m:host",
            "the host in trimtab is forbidden to impersonate",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        shop.install("m", &spec);
        shop.await_reason("m", "Running");
        shop.kubectl(&["delete", "rolebinding", binding], "");
        assert_ready(
            &shop.await_reason("m", "MissingRights"),
            "MissingRights",
            message,
        );
        let name = format!("round{round}");
        shop.put(&name, json!({}));
        assert!(shop.get(&format!("Secret/{name}")).is_null());
        assert_eq!(
            (replica.page("/healthz").0, replica.page("/readyz").0),
            (200, 200)
        );

        shop.install("m", &spec);
        await_secret(&shop, &name, "v");
    }

    // Another account is another host, which has only that account's rights.
    let other = merged(&spec, json!({"serviceAccountName": "second"}));
    assert_ready(&shop.apply("m", &other), "MissingRights", "named second");
    shop.put("meanwhile", json!({}));
    await_secret(&shop, "meanwhile", "v");
    shop.install("m", &other);
    shop.await_reason("m", "Running");
    shop.put("moved", json!({}));
    await_secret(&shop, "moved", "v");
    let writes = shop.plane.audit("/secrets/moved");
    assert!(
        writes
            .iter()
            .all(|own| own["impersonatedUser"]["username"] == "system:serviceaccount:shop:second")
    );
}

#[test]
fn a_team_pulls_with_its_own_credentials_and_from_no_cache() {
    let Some(registry) = Registry::start() else {
        return;
    };
    let listed = format!("{}/teams", registry.address);
    let Some(platform) = Platform::install(json!({"teams": {"registries": [listed]}})) else {
        return;
    };
    let (plane, scratch) = (platform.live.plane, platform.live.scratch());
    let host = trimtab_testkit::Replica::command(plane, "trimtab", scratch, &[]);
    let host = host.env("DOCKER_CONFIG", &registry.scratch.path(""));
    let _replica = trimtab_testkit::Replica::start(host);
    let [shop, bank] = ["shop", "bank"].map(|name| platform.team(name));

    let pinned = registry.push(&shop.scratch.module("unruly"), "teams/m:1");
    let [spec, _] = [&shop, &bank].map(|team| {
        let spec = team.unruly();
        team.kubectl(
            &["apply", "-f", "-"],
            &team.manifests("m", &merged(&spec, json!({"pullSecret": "login"})), "roles"),
        );
        merged(&spec, json!({"source": pinned}))
    });
    let login = format!(
        "--from-file=.dockerconfigjson={}",
        registry.scratch.path("config.json")
    );
    bank.kubectl(
        &["create", "secret", "docker-registry", "login", &login],
        "",
    );
    let with_login = merged(&spec, json!({"pullSecret": "login"}));
    assert_ready(&bank.apply("m", &with_login), "Running", "");

    assert_ready(
        &shop.apply("m", &spec),
        "FetchFailed",
        "refuses the credentials",
    );
    assert_ready(
        &shop.apply("m", &with_login),
        "FetchFailed",
        "shop/login does not exist",
    );
    eventually("the bank's goes on", || {
        condition(&bank.answered("m"), "Ready")["status"] == "True"
    });
}
