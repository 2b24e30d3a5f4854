//! Modules from a real registry, signed by the real cosign.

use serde_json::json;
use trimtab_testkit::{Live, Registry, Scratch, Trimtab, World, example, http};

use crate::{act, assert_ready, echo, merged, unruly};

#[test]
fn a_pushed_module_is_pinned_pulled_and_kept_through_an_outage() {
    let Some(mut registry) = Registry::start() else {
        return;
    };
    let (scratch, tag) = (Scratch::default(), registry.at("team/versions:1"));
    Trimtab::new(["push", "version-annotation", &tag])
        .run()
        .exits(2)
        .logs("credentials");
    let pinned = registry.push("version-annotation", "team/versions:1");
    assert_eq!(
        registry.push("version-annotation", "team/versions:again"),
        pinned
    );

    let digest = pinned.rsplit_once("sha256:").unwrap().1;
    let blob = |digest: &str| {
        let path = registry.scratch.path(&format!(
            "data/docker/registry/v2/blobs/sha256/{}/{digest}/data",
            &digest[..2]
        ));
        std::fs::read_to_string(path)
            .unwrap()
            .parse::<serde_json::Value>()
            .unwrap()
    };
    let manifest = blob(digest);
    assert_eq!(
        [
            &manifest["config"]["mediaType"],
            &manifest["layers"][0]["mediaType"]
        ],
        ["application/vnd.wasm.config.v0+json", "application/wasm"]
    );
    let config = blob(&manifest["config"]["digest"].as_str().unwrap()[7..]);
    assert_eq!(
        (&config["os"], &config["layerDigests"][0]),
        (&json!("wasip2"), &manifest["layers"][0]["digest"])
    );

    let (home, cache) = (registry.scratch.path(""), scratch.path("cache"));
    let run = |args: &[&str]| {
        Trimtab::new(args)
            .env("DOCKER_CONFIG", &home)
            .env("TRIMTAB_CACHE_DIR", &cache)
            .run()
    };
    run(&["pull", &tag, "-o", &scratch.path("m.wasm")])
        .exits(0)
        .prints(&pinned);
    assert_eq!(
        std::fs::read(scratch.path("m.wasm")).unwrap(),
        trimtab_bundled::get("version-annotation").unwrap()
    );
    run(&["pull", &registry.at("team/versions:2")])
        .exits(2)
        .logs("does not have it");
    run(&["pull", "oci://versions:1"])
        .exits(2)
        .logs("oci://HOST/NAME:TAG");
    registry.push("generation-gate", "team/versions:again");
    run(&["inspect", &pinned])
        .exits(0)
        .prints("version-annotation");

    registry.stop();
    assert_eq!(http(&format!("http://{}/v2/", registry.address), None).0, 0);
    run(&["plan", "-f", &example("version-annotation"), "-m", &tag])
        .exits(0)
        .prints("is rolled out")
        .logs("using the cached");
    assert_eq!(run(&["pull", &pinned]).exits(0).stderr, "");
    run(&["pull", &registry.at("team/versions:again")])
        .exits(2)
        .logs("unavailable");
}

#[test]
fn with_a_key_only_what_it_has_signed_loads() {
    let Some(registry) = Registry::start() else {
        return;
    };
    let (scratch, [ours, _]) = (
        Scratch::default(),
        ["ours", "theirs"].map(|name| registry.key(name)),
    );
    let run = |args: &[&str]| {
        registry
            .trimtab(args)
            .args(["--cosign-key", &ours])
            .env("TRIMTAB_CACHE_DIR", &scratch.path(""))
            .run()
    };
    for (module, bundle) in [("version-annotation", true), ("workload", false)] {
        let pinned = registry.push(module, &format!("{module}:1"));
        run(&["pull", &pinned]).exits(2).logs("no cosign signature");
        registry.sign("theirs", &pinned, bundle);
        run(&["pull", &pinned])
            .exits(2)
            .logs("valid for the configured key");
        registry.sign("ours", &pinned, bundle);
        registry.attest("ours", &pinned, 900_000);
        run(&["pull", &registry.at(&format!("{module}:1"))])
            .exits(0)
            .prints(&pinned);
        registry.push("generation-gate", &format!("{module}:1"));
        run(&["inspect", &registry.at(&format!("{module}:1"))])
            .exits(2)
            .logs("no cosign signature");
    }
    run(&["inspect", &scratch.module("unruly")])
        .exits(2)
        .logs("--cosign-key");
}

#[test]
fn the_host_pulls_a_signed_module_with_a_pull_secret() {
    let Some((live, registry)) = Live::new().zip(Registry::start()) else {
        return;
    };
    let (key, pinned) = (
        registry.key("ours"),
        registry.push(
            &live.scratch().module("unruly"),
            &format!("{}:1", live.namespace()),
        ),
    );
    let source = registry.at(&format!("{}:1", live.namespace()));
    let (installed, stored) = unruly(live);
    let spec = merged(&stored, json!({"source": source}));
    let (_replica, live) = (installed.start(&["--cosign-key", &key]), &installed.live);
    let file = format!(
        "--from-file=.dockerconfigjson={}",
        registry.scratch.path("config.json")
    );
    live.kubectl(
        &[
            "create",
            "secret",
            "generic",
            "pull",
            "--type=kubernetes.io/dockerconfigjson",
            &file,
        ],
        "",
    );
    act(live, "a", "echo");

    assert_ready(&installed.apply("m", &spec), "FetchFailed", "credentials");
    assert_ready(
        &installed.apply("m", &stored),
        "FetchFailed",
        "--cosign-key",
    );
    registry.sign("ours", &pinned, true);
    assert_ready(
        &installed.apply("m", &merged(&spec, json!({"pullSecret": "pull"}))),
        "Running",
        "",
    );
    echo(live, "a", "pulled");
}
