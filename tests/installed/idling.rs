//! What cannot get better is not tried again and again.

use serde_json::json;
use trimtab_testkit::site::{gate, module, template};
use trimtab_testkit::{Live, Proxy, Trimtab, World, eventually};

use crate::{act, echo, merged, run_routers};

#[test]
fn a_module_in_a_config_map_is_read_again_without_any_schema() {
    let Some(live) = Live::new() else { return };
    let proxy = Proxy::start(live.plane);
    let (installed, spec) = crate::gate(live);
    let live = &installed.live;
    let (_, bytes) = trimtab_bundled::MODULES
        .iter()
        .find(|(name, _)| *name == "generation-gate")
        .unwrap();
    let source = installed.store("gate", &live.scratch().file("gate.wasm", bytes));
    let writes = ["create", "apply", "patch", "delete", "status"];
    let kinds = [
        ("ingress.openshift.io/v1alpha1", "ClusterIngress"),
        ("apps/v1", "DaemonSet"),
        ("v1", "Service"),
    ];
    let grants =
        kinds.map(|(group, kind)| json!({"apiVersion": group, "kind": kind, "verbs": writes}));

    let _replica = installed.start(&[
        &format!("--kubeconfig={}", proxy.kubeconfig()),
        &format!("--host-namespace={}", live.namespace()),
    ]);
    let spec = merged(&spec, json!({"source": source, "grants": grants}));
    run_routers(&installed, &spec);

    let before = proxy.heads().len();
    let since = |path: &str| {
        let heads = proxy.heads().split_off(before);
        heads.iter().filter(|head| head.contains(path)).count()
    };
    eventually("it has read the module twice more", || {
        since("/configmaps/gate") >= 2
    });
    assert_eq!(
        since("/openapi") + since("GET /apis/ingress.openshift.io/v1alpha1 "),
        0
    );
}

#[test]
fn a_kind_that_cannot_be_watched_is_refused() {
    let Some(live) = Live::new() else { return };
    let child = template("v1", "ComponentStatus", json!({}));
    let module = module(&live, "gate", &gate(&[child]));
    let output = live.trimtab(&["run", "--once", "-m", &module]).run();
    output.exits(2).logs("cannot watch ComponentStatus");
}

#[test]
fn a_full_disk_is_logged_once_and_stops_no_work() {
    let Some(live) = Live::new() else { return };
    let journal = live.scratch().path("journal");
    std::fs::create_dir(&journal).unwrap();
    let mount = r#"PATH=/usr/bin:/bin; mount -t tmpfs -o size=4k none "$0" && exec "$@""#;
    let small_disk = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        mount,
        &journal,
    ];
    let module = live.scratch().module("unruly");
    let args = [
        "run",
        "-n",
        live.namespace(),
        "-m",
        &module,
        "--journal",
        &journal,
    ];
    let run = Trimtab::under(&small_disk, args);
    let host = run.env("KUBECONFIG", &live.kubeconfig()).spawn();

    act(&live, "a", "echo");
    for round in 0..10 {
        echo(&live, "a", &round.to_string());
    }
    assert_eq!(host.log().matches("No space left").count(), 1);
    let files = std::fs::read_dir(host.path_inside(&journal)).unwrap();
    let is_segment =
        |file: &std::fs::DirEntry| file.file_name().to_string_lossy().ends_with("jsonl");
    assert_eq!(files.flatten().filter(is_segment).count(), 1);
}
