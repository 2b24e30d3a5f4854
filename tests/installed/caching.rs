//! The host holds and decides less than its watches deliver, and modules cannot tell.

use serde_json::{Value, json};
use trimtab_testkit::site::{self, APPLIED, config_map, gate, module, site, verdict};
use trimtab_testkit::{Installed, Live, Replica, World, eventually};

const DECISIONS: &str = "controller_runtime_reconcile_total";

fn create(live: &Live, kind: &str, metadata: Value, data: Value) {
    let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data});
    live.kubectl(&["create", "-f", "-"], &object.to_string());
}

#[test]
fn a_status_field_that_is_not_shown_causes_no_decision() {
    let Some(plane) = trimtab_testkit::ControlPlane::start() else {
        return;
    };
    let mut live = Live::owning(plane);
    live.plane.control("stop-controllers");
    for name in ["web", "marker"] {
        live.kubectl(&["create", "deployment", name, "--image=web:1"], "");
    }
    let desire = |live: &Live, name: &str| {
        live.kubectl(
            &[
                "annotate",
                "deployment",
                name,
                "release.openshift.io/desired-version=1",
            ],
            "",
        )
    };
    desire(&live, "web");
    let replica = Replica::start(live.trimtab(&["run", "-m", "version-annotation"]));
    eventually("both are decided", || replica.metric(DECISIONS) == 2.0);

    for count in 1..4 {
        live.patch(
            "Deployment/web",
            json!({"status": {"collisionCount": count}}),
        );
    }
    desire(&live, "marker");
    eventually("the later change is decided", || {
        replica.metric(DECISIONS) > 2.0
    });
    assert_eq!(replica.metric(DECISIONS), 3.0);

    let done = json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"});
    let status = json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1,
        "availableReplicas": 1, "conditions": [done]});
    live.patch("Deployment/web", json!({"status": status}));
    eventually("the version is written", || {
        live.get("Deployment/web")["metadata"]["annotations"]["release.openshift.io/version"] == "1"
    });
}

#[test]
fn unrelated_objects_are_not_held_and_a_namesake_is_still_seen() {
    let Some(live) = Live::new() else { return };
    let path = module(&live, "gate", &gate(&[config_map()]));
    let installed = Installed::confined(live, &["-m", &path, "-f", &site::definition()]);
    let live = &installed.live;
    let replica = installed.start(&[]);
    installed.apply("gate", &gate(&[config_map()]));
    let add_site = |name: &str| {
        live.kubectl(
            &["create", "-f", "-"],
            &site(name, json!({"data": {"a": "new"}})),
        )
    };
    let await_applied = |name: &str| eventually(name, || verdict(live, name) == APPLIED);
    add_site("first");
    await_applied("first");

    let before = replica.host.memory("VmRSS");
    for index in 0..30 {
        let text = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(900_000));
        create(
            live,
            "ConfigMap",
            json!({"name": format!("large{index}")}),
            json!({"a": text}),
        );
    }
    create(
        live,
        "ConfigMap",
        json!({"name": "free"}),
        json!({"a": "old", "b": "theirs"}),
    );
    add_site("free");
    eventually("it is spared", || {
        verdict(live, "free").starts_with("ChildBlocked")
    });
    let data = live.kubectl(&["get", "configmap/free", "-o", "jsonpath={.data}"], "");
    assert_eq!(data, r#"{"a":"old","b":"theirs"}"#);
    let grown = replica.host.memory("VmRSS").saturating_sub(before);
    assert!(grown < 15_000, "27 MB of ConfigMaps took {grown} KiB");

    let first = live.get("Site/first")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": site::API_VERSION, "kind": "Site", "name": "first", "uid": first, "controller": true});
    create(
        live,
        "ConfigMap",
        json!({"name": "taken", "ownerReferences": [owner]}),
        json!({}),
    );
    add_site("taken");
    eventually("it is blocked", || {
        verdict(live, "taken").starts_with("ChildBlocked")
    });
    live.kubectl(&["delete", "configmap/taken"], "");
    await_applied("taken");
}

#[test]
fn a_module_reads_another_shards_namespace() {
    let Some(live) = Live::new() else { return };
    let tenants = [(); 2].map(|()| Live::on(live.plane));
    let label = format!("story={}", live.namespace());
    let config = json!({
        "match": {"apiVersion": "v1", "kind": "ConfigMap", "selector": label},
        "reads": {"source": {"apiVersion": "v1", "kind": "Secret", "namespace": "${object.data.from}", "name": "${object.metadata.name}"}},
        "rules": [{"name": "copy", "mutate": {"data": {"copy": "${reads.source.data.value}"}}}],
    });
    let spec = json!({"source": "builtin:rules", "config": config});

    // The name decides each namespace's shard. With this one, the tenants are in both.
    let shard = |name: &str, tenant: &Live| {
        let digest = trimtab_model::text::digest(format!("{name}/{}", tenant.namespace()));
        u32::from_str_radix(&digest[..7], 16).unwrap() % 2
    };
    let mut names = (0..).map(|number| format!("copy{number}"));
    let name = names
        .find(|name| shard(name, &tenants[0]) != shard(name, &tenants[1]))
        .unwrap();
    let path = module(&live, &name, &spec);
    let start = || {
        let run = trimtab_testkit::Trimtab::new([
            "run",
            "--shards=2",
            "--lease-duration=4s",
            "-m",
            &path,
        ]);
        let run = run.args(["--host-namespace", live.namespace()]);
        Replica::start(run.env("KUBECONFIG", &live.kubeconfig()))
    };
    let replicas = [start(), start()];
    eventually("each has one shard", || {
        replicas
            .iter()
            .all(|own| own.metric("trimtab_shards") == 1.0)
    });
    // The first may have held both for a while, and then it still caches both.
    let holds_only_its_own = |own: &&Replica| !own.host.log().contains("holds the shards {0, 1}");
    let narrow = replicas.iter().find(holds_only_its_own).unwrap();

    for (tenant, source) in [(&tenants[0], &tenants[1]), (&tenants[1], &tenants[0])] {
        create(
            source,
            "Secret",
            json!({"name": "a"}),
            json!({"value": "b25l"}),
        );
        let metadata = json!({"name": "a", "labels": {"story": live.namespace()}});
        create(
            tenant,
            "ConfigMap",
            metadata,
            json!({"from": source.namespace()}),
        );
        let await_copy =
            |value: &str| eventually(value, || tenant.get("ConfigMap/a")["data"]["copy"] == value);
        await_copy("b25l");
        source.kubectl(
            &["patch", "secret/a", "-p", r#"{"data": {"value": "dHdv"}}"#],
            "",
        );
        await_copy("dHdv");
    }
    narrow
        .host
        .await_log("a module reads Secret (v1) outside this replica's shards");
    assert!(!narrow.host.log().contains("a module reads ConfigMap"));
    assert_eq!(
        narrow.metric("controller_runtime_reconcile_errors_total"),
        0.0
    );
}
