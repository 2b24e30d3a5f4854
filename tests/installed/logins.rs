//! Trimtab logs in to a registry as Docker and the kubelet do.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use trimtab_testkit::{Output, Registry, Scratch, Server, eventually, openssl};

const MODULE: &str = "version-annotation";

fn auth(password: &str) -> Value {
    json!({"auth": BASE64_STANDARD.encode(format!("author:{password}"))})
}

/// Pulls `name` with this config of Docker's, and the cache in `cache`.
fn pull(registry: &Registry, name: &str, config: Value, cache: &Scratch) -> Output {
    registry.scratch.file("config.json", config.to_string());
    let command = registry.trimtab(&["inspect", &registry.at(name)]);
    command
        .env("PATH", &registry.scratch.path("bin"))
        .env("TRIMTAB_CACHE_DIR", &cache.path(""))
        .run()
}

#[test]
fn a_helper_comes_before_a_stale_password_and_a_path_before_its_host() {
    let Some(registry) = Registry::start() else {
        return;
    };
    registry.push(MODULE, "b/m:1");
    let script =
        "#!/bin/sh\nread -r server\necho '{\"Username\": \"author\", \"Secret\": \"s3cret\"}'\n";
    let helper = registry.scratch.file("bin/docker-credential-own", script);
    std::fs::set_permissions(helper, PermissionsExt::from_mode(0o755)).unwrap();

    let host = &registry.address;
    let [a, b] = ["a", "b"].map(|path| format!("{host}/{path}"));
    let cache = Scratch::default();
    for (config, code) in [
        (json!({"auths": {&a: auth("s3cret")}}), 2),
        (json!({"auths": {&a: auth("other"), &b: auth("s3cret")}}), 0),
        (
            json!({"auths": {host: auth("stale")}, "credHelpers": {host: "own"}}),
            0,
        ),
        (json!({"credsStore": "own"}), 0),
    ] {
        pull(&registry, "b/m:1", config, &cache).exits(code);
    }
}

/// A token that lets its bearer pull and push `m`, signed with a new key whose certificate is `issuer.crt`.
fn signed_token(scratch: &Scratch) -> String {
    let key = "-newkey rsa:2048 -nodes -keyout issuer.key";
    openssl(
        scratch,
        &format!("req -x509 {key} -subj /CN=issuer -out issuer.crt"),
    );
    openssl(scratch, "x509 -in issuer.crt -outform der -out issuer.der");
    let read = |name| std::fs::read(scratch.path(name)).unwrap();

    let header = json!({"alg": "RS256", "x5c": [BASE64_STANDARD.encode(read("issuer.der"))]});
    let access = json!({"type": "repository", "name": "m", "actions": ["pull", "push"]});
    let expiry = jiff::Timestamp::now().as_second() + 3600;
    let claims = json!({"iss": "issuer", "aud": "registry", "exp": expiry, "access": [access]});
    let parts = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let content = parts.join(".");

    scratch.file("content", &content);
    openssl(
        scratch,
        "dgst -sha256 -sign issuer.key -out signature content",
    );
    let signature = BASE64_URL_SAFE_NO_PAD.encode(read("signature"));
    format!("{content}.{signature}")
}

#[test]
fn a_token_service_takes_an_identity_token_and_may_go_down() {
    let scratch = Scratch::default();
    let answer = json!({"access_token": signed_token(&scratch)});
    let is_down = Arc::new(AtomicBool::new(false));
    let service = Server::start({
        let is_down = is_down.clone();
        move |_| match is_down.load(Ordering::Relaxed) {
            true => "503 No\r\nConnection: close\r\n\r\n".into(),
            false => format!("200 OK\r\nConnection: close\r\n\r\n{answer}"),
        }
    });
    let token = json!({"realm": service.url("/token"), "service": "registry", "issuer": "issuer",
        "rootcertbundle": scratch.path("issuer.crt")});
    let Some(registry) = Registry::with_auth(scratch, json!({"token": token})) else {
        return;
    };
    registry.push(MODULE, "m:1");

    let cache = Scratch::default();
    let config = json!({"auths": {&registry.address: {"identitytoken": "long-lived"}}});
    let pull = || pull(&registry, "m:1", config.clone(), &cache).exits(0);
    pull();
    let request = service.requests().pop().unwrap();
    assert!(request.starts_with("POST"), "{request}");
    assert!(request.contains("refresh_token=long-lived"), "{request}");

    // Docker Hub counts a GET of a manifest as a pull.
    pull();
    let count = |verb| {
        let line = format!("\"{verb} /v2/m/manifests/1 ");
        registry.log().matches(&line).count()
    };
    eventually("the tag was refreshed", || count("HEAD") > 0);
    assert_eq!(count("GET"), 1);

    is_down.store(true, Ordering::Relaxed);
    pull().logs("using the cached");
}

#[test]
fn a_registrys_own_authority_is_trusted_only_if_it_is_given() {
    let Some(registry) = Registry::start() else {
        return;
    };
    registry.push(MODULE, "m:1");
    let (_server, address) = registry.with_tls();
    let pull = |flags: &[&str]| {
        let command = registry.trimtab(&["pull", &format!("oci://{address}/m:1")]);
        let command = command.env("TRIMTAB_CACHE_DIR", &registry.scratch.path("cache"));
        command.args(flags).folder(registry.scratch.path("")).run()
    };
    pull(&[]).exits(2).logs("UnknownIssuer");
    pull(&["--registry-ca=ca.key"])
        .exits(2)
        .logs("no certificate");
    pull(&["--registry-ca=ca.crt"]).exits(0).prints("@sha256:");
}
