//! A large module on an installed host.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_testkit::{
    Installed, Language, Live, Registry, Replica, Trimtab, World, condition, documents, eventually,
    example,
};

use crate::built;

#[test]
fn the_pod_asks_for_the_memory_to_compile_its_modules() {
    let Some(built) = built(Language::Python) else {
        return;
    };
    let mebibytes = |module: &str| {
        let manifests = Trimtab::new(["manifests", "-m", module]).run().exits(0);
        let host = documents(&manifests.stdout).pop().unwrap();
        let request =
            &host["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"];
        request
            .as_str()
            .unwrap()
            .trim_end_matches("Mi")
            .parse::<u32>()
            .unwrap()
    };
    assert_eq!(mebibytes("version-annotation"), 128);
    assert!((448..=704).contains(&mebibytes(&built.website)));
}

#[test]
fn leases_and_health_go_on_while_it_compiles() {
    let (Some(built), Some(live), Some(registry)) =
        (built(Language::Python), Live::new(), Registry::start())
    else {
        return;
    };
    live.kubectl(&["create", "namespace", "vault"], "");
    let installed = Installed::new(live, &["-m", &example("secret-copier/module.yaml")]);
    let live = &installed.live;
    let source = registry.push(&built.copier, "copier:1");
    let credentials = format!(
        "--from-file=.dockerconfigjson={}",
        registry.scratch.path("config.json")
    );
    live.kubectl(
        &["create", "secret", "docker-registry", "pull", &credentials],
        "",
    );

    let run = Replica::command(live.plane, live.namespace(), live.scratch(), &[]);
    let replica = Replica::start(run.env("TRIMTAB_CACHE_DIR", &live.scratch().path("empty")));
    eventually("it has a Lease", || !live.all("Lease").is_empty());
    let grants = json!([{"apiVersion": "v1", "kind": "Secret", "verbs": ["apply", "patch", "delete"]},
        {"apiVersion": "v1", "kind": "Namespace"}]);
    let config = json!({"from": "vault", "to": "nobody"});
    let spec = json!({"source": source, "pullSecret": "pull", "config": config, "grants": grants});

    let mut renewals = BTreeSet::new();
    let module: Value = std::thread::scope(|scope| {
        let loading = scope.spawn(|| installed.apply("m", &spec));
        while !loading.is_finished() {
            assert_eq!(replica.page("/healthz").0, 200);
            renewals.insert(live.all("Lease")[0]["spec"]["renewTime"].to_string());
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        loading.join().unwrap()
    });
    assert_eq!(condition(&module, "Ready")["reason"], "Running");
    assert!(renewals.len() > 1);
    for lease in live.all("Lease") {
        assert!(
            lease["spec"]["leaseTransitions"].as_u64().unwrap_or(0) == 0,
            "{lease}"
        );
    }
}
