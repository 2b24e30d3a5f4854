//! Trimtab connects wherever kubectl does.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use trimtab_testkit::site::{config_map, gate, module, site};
use trimtab_testkit::{
    Live, Mishap, Proxy, Replica, Trimtab, Tunnel, World, eventually, first_document, openssl,
};

use crate::bind;

/// The admin's kubeconfig with a change.
fn kubeconfig(live: &Live, change: impl FnOnce(&mut Value)) -> String {
    let mut config = first_document(&live.plane.kubeconfig().display().to_string());
    change(&mut config);
    live.scratch().file("changed", config.to_string())
}

fn as_user(live: &Live, user: Value) -> String {
    kubeconfig(live, |config| config["users"][0]["user"] = user)
}

fn plan(live: &Live, kubeconfig: &str) -> Trimtab {
    let command = live.trimtab(&["plan", "--live", "-m", "version-annotation"]);
    command.env("KUBECONFIG", kubeconfig)
}

/// A token of an admin, which holds until the Secret `name` is deleted.
fn issue_token(live: &Live, name: &str) -> String {
    live.kubectl(&["create", "secret", "generic", name], "");
    let bound = ["--bound-object-kind=Secret", "--bound-object-name", name];
    let token = live.kubectl(&[&["create", "token", "default"], &bound[..]].concat(), "");
    token.trim().into()
}

/// A user whose exec plugin prints the file `token`, and adds a line to the file `runs`.
fn with_plugin(live: &Live) -> String {
    let script = r#"#!/bin/sh
PATH=/usr/bin:/bin
echo run >>"$1/runs"
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$(cat "$1/token")"
"#;
    let path = live.scratch().file("plugin", script);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin",
        "args": [live.scratch().path("")], "interactiveMode": "Never"});
    as_user(live, json!({"exec": exec}))
}

#[test]
fn a_proxy_is_used_when_kubectl_would_use_it() {
    let Some(live) = Live::new() else { return };
    let tunnel = Tunnel::start(live.plane);
    let url = format!("http://user:pass@{}", tunnel.address);

    let direct = plan(&live, &live.kubeconfig()).env("HTTPS_PROXY", &url);
    direct.env("NO_PROXY", "127.0.0.1").run().exits(0);
    assert_eq!(tunnel.take_heads(), "");

    let named = kubeconfig(&live, |config| {
        config["clusters"][0]["cluster"]["proxy-url"] = url.clone().into();
    });
    plan(&live, &named).run().exits(0);
    let heads = tunnel.take_heads();
    assert!(heads.starts_with("CONNECT 127.0.0.1:"), "{heads}");
    assert!(heads.contains("Basic dXNlcjpwYXNz"), "{heads}");

    // Only the proxy knows this name.
    let remote = kubeconfig(&live, |config| {
        let cluster = &mut config["clusters"][0]["cluster"];
        cluster["server"] = "https://cluster.invalid:6443".into();
        cluster["tls-server-name"] = "localhost".into();
    });
    for (variable, value) in [("HTTPS_PROXY", &url), ("https_proxy", &tunnel.address)] {
        plan(&live, &remote).env(variable, value).run().exits(0);
        assert!(tunnel.take_heads().contains("CONNECT cluster.invalid:6443"));
    }
}

#[test]
fn requests_name_the_client_and_accept_gzip() {
    let Some(live) = Live::new() else { return };
    let proxy = Proxy::start(live.plane);
    plan(&live, &proxy.kubeconfig()).run().exits(0);
    let heads = proxy.heads();
    let list = heads.iter().find(|own| own.contains("/deployments"));
    assert!(list.unwrap().contains("user-agent: trimtab/"), "{list:?}");
    assert!(list.unwrap().contains("accept-encoding: gzip"), "{list:?}");
}

#[test]
fn kubeconfigs_are_merged() {
    let Some(live) = Live::new() else { return };
    let missing = live.scratch().path("missing");
    let blank = live.scratch().file(
        "blank",
        "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\nclusters: null\n",
    );
    let list = format!("{missing}:{blank}::{}", live.kubeconfig());
    plan(&live, &list).run().exits(0);
    plan(&live, &missing).run().exits(2).logs(&missing);
}

#[test]
fn a_client_certificate_may_be_of_version_1() {
    let Some(live) = Live::new() else { return };
    let scratch = live.scratch();
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout user.key";
    openssl(
        scratch,
        &format!("req {key} -subj /CN=u/O=system:masters -out user.csr"),
    );
    let certificate = version_1_certificate(&live);
    scratch.file("user.crt", certificate);
    let user = json!({"client-certificate": "user.crt", "client-key": "user.key"});
    plan(&live, &as_user(&live, user)).run().exits(0);
}

/// OpenSSL before 3.2 makes version 1 unless told otherwise, and later ones only when told.
fn version_1_certificate(live: &Live) -> String {
    let folder = live.plane.folder().display();
    let version = std::process::Command::new("openssl")
        .args(["req", "-help"])
        .output()
        .unwrap();
    let help = [version.stdout, version.stderr].concat();
    let authority = format!("-CA {folder}/ca.crt -CAkey {folder}/ca.key -set_serial 3");
    let sign = if String::from_utf8_lossy(&help).contains("-x509v1") {
        "req -x509v1 -config /dev/null"
    } else {
        "x509 -req"
    };
    let scratch = live.scratch();
    openssl(
        scratch,
        &format!("{sign} -in user.csr {authority} -text -out signed"),
    );
    let text = std::fs::read_to_string(scratch.path("signed")).unwrap();
    assert!(text.contains("Version: 1 "), "{text}");
    text[text.find("-----BEGIN").unwrap()..].into()
}

#[test]
fn an_oidc_users_token_is_sent() {
    let Some(live) = Live::new() else { return };
    bind(&live, "--clusterrole=cluster-admin", "default");
    // A service account's token is a JWT that this server accepts.
    let provider = json!({"name": "oidc", "config": {"id-token": issue_token(&live, "oidc")}});
    let config = as_user(&live, json!({"auth-provider": provider}));
    eventually("the binding holds", || {
        plan(&live, &config).run().code == Some(0)
    });
}

#[test]
fn a_missing_exec_plugin_is_named_with_its_hint() {
    let Some(live) = Live::new() else { return };
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cloud-login",
        "installHint": "Install it with\n  cloud components add login", "interactiveMode": "Never"});
    let output = plan(&live, &as_user(&live, json!({"exec": exec}))).run();
    output
        .exits(2)
        .logs("`cloud-login`")
        .logs("Install it with cloud components add login");
}

#[test]
fn an_exec_plugin_runs_once_and_again_when_its_token_is_refused() {
    let Some(mut live) = Live::new() else { return };
    bind(&live, "--clusterrole=cluster-admin", "default");
    live.scratch().file("token", issue_token(&live, "old"));
    let module = module(&live, "gate", &gate(&[config_map()]));
    let run = live.trimtab(&["run", "--watch-period=1s", "-m", &module]);
    let replica = Replica::start(run.env("KUBECONFIG", &with_plugin(&live)));
    live.create(&site("a", json!({})));
    eventually("it works", || live.get("ConfigMap/a").is_object());
    let runs = std::fs::read_to_string(live.scratch().path("runs"));
    assert_eq!(runs.unwrap(), "run\n");

    live.kubectl(&["delete", "secret", "old"], "");
    eventually("health fails", || replica.page("/healthz").0 == 503);
    live.scratch().file("token", issue_token(&live, "new"));
    live.create(&site("b", json!({})));
    eventually("it works again", || live.get("ConfigMap/b").is_object());
    eventually("health returns", || replica.page("/healthz").0 == 200);
}

#[test]
fn a_read_that_is_turned_away_once_fails_no_command() {
    let Some(live) = Live::new() else { return };
    let proxy = Proxy::start(live.plane);
    for command in ["plan --live", "snapshot", "run --once"] {
        let mut seen = std::collections::BTreeSet::new();
        let mut mishaps = [Mishap::Status(429, 1), Mishap::Gateway]
            .into_iter()
            .cycle();
        proxy.set(move |line| seen.insert(line.to_owned()).then(|| mishaps.next())?);

        let args = Vec::from_iter(command.split(' ').chain(["-m", "version-annotation"]));
        let command = live.trimtab(&args).env("KUBECONFIG", &proxy.kubeconfig());
        command.run().exits(0);
    }
}
