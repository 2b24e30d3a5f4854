//! Whatever is deleted first, no child is lost, and one command frees what waits.

use serde_json::{Value, json};
use trimtab_testkit::{Live, Output, Replica, Trimtab, World, eventually, site};

use crate::act;

const CRD: &str = "CustomResourceDefinition/reconcilemodules.trimtab.dev";
const COPIER: &str = "
match: {apiVersion: v1, kind: ConfigMap, selector: copy}
rules:
  - {name: copy, generate: {apiVersion: v1, kind: Secret, metadata: {name: '${object.metadata.name}', namespace: default}}}
  - {name: label, mutate: {metadata: {labels: {seen: 'true'}}}}";

/// A host with a module that has a remote child and a mutation, and one with a finalizer of its own.
struct Busy {
    live: Live,
    replica: Replica,
    everything: String,
}

fn busy() -> Option<Busy> {
    let live = Live::alone()?;
    let plane = live.plane;
    let code = live.scratch().module("unruly");
    let holder =
        json!({"source": "configmap://code/unruly.wasm", "namespaces": [live.namespace()]});
    let manifests = Trimtab::new([
        "manifests",
        "--replicas=0",
        "--only=namespace,crds,host,modules",
    ])
    .args(["-m", &site::policy(&live, "copier", COPIER)])
    .args(["-m", &site::module(&live, "holder", &holder)]);
    let everything = manifests.run().exits(0).stdout;
    eventually("all is applied", || {
        plane
            .try_kubectl(&["apply", "-f", "-"], &everything)
            .is_ok()
    });
    let file = format!("--from-file={code}");
    plane.kubectl(&["-n", "trimtab", "create", "configmap", "code", &file], "");
    plane.await_own_kinds();
    let replica = Replica::of_deployment(plane, "trimtab", live.scratch(), &[]);

    act(&live, "held", "hold");
    live.add(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner", "labels": {"copy": ""}}}));
    eventually("both are at work", || {
        live.get("ConfigMap/note").is_object()
            && plane.get("default", "Secret/owner").is_object()
            && live.get("ConfigMap/owner")["metadata"]["labels"]["seen"] == "true"
    });
    for module in ["ReconcileModule/copier", "ReconcileModule/holder"] {
        plane.until("", module, |own| own["status"]["finalizer"].is_object());
    }
    Some(Busy {
        live,
        replica,
        everything,
    })
}

fn held(live: &Live, args: &[&str]) -> Output {
    let command = Trimtab::new(["held"]).args(args);
    command.env("KUBECONFIG", &live.kubeconfig()).run()
}

#[track_caller]
fn assert_all_is_free(live: &Live) {
    live.plane.until("", CRD, Value::is_null);
    held(live, &[]).exits(0).prints("Nothing is held.");
    let namespace = ["delete", "namespace", live.namespace(), "--timeout=100s"];
    live.plane.kubectl(&namespace, "");
    assert!(live.plane.get("default", "Secret/owner").is_object());
}

#[test]
fn after_everything_is_deleted_at_once_one_command_frees_it() {
    let Some(Busy {
        live,
        replica,
        everything,
    }) = busy()
    else {
        return;
    };
    held(&live, &["--release"])
        .exits(0)
        .prints("Nothing is held.");
    assert!(live.get("ConfigMap/held")["metadata"]["finalizers"].is_array());

    live.plane.kubectl(
        &["delete", "--wait=false", "--ignore-not-found", "-f", "-"],
        &everything,
    );
    drop(replica);
    let here = live.namespace();
    held(&live, &[])
        .exits(1)
        .prints(&format!(
            "ConfigMap {here}/owner: children.trimtab.dev/copier, mutations.trimtab.dev/copier"
        ))
        .prints(&format!("ConfigMap {here}/held: unruly.test/hold"));
    held(&live, &["--release", "none"])
        .exits(2)
        .logs("no module called none");
    held(&live, &["--release"]).exits(0);
    assert_eq!(
        live.get("ConfigMap/owner")["metadata"]["labels"]["seen"],
        "true"
    );
    assert!(live.get("ConfigMap/note").is_object());
    live.plane.until("", "Namespace/trimtab", Value::is_null);
    assert_all_is_free(&live);
}

#[test]
fn a_running_host_lets_its_crd_go_unless_a_clean_up_is_at_stake() {
    let Some(Busy {
        live,
        replica: _replica,
        ..
    }) = busy()
    else {
        return;
    };
    live.plane.kubectl(&["delete", "--wait=false", CRD], "");
    live.plane
        .until("", "ReconcileModule/copier", Value::is_null);
    assert!(live.get("ConfigMap/owner")["metadata"]["labels"]["seen"].is_null());
    assert!(live.get("ConfigMap/held")["metadata"]["finalizers"].is_array());

    live.kubectl(&["delete", "configmap", "held", "--timeout=100s"], "");
    assert!(live.get("ConfigMap/note").is_null());
    assert_all_is_free(&live);
}

#[test]
fn a_module_that_stays_or_has_gone_is_released_only_by_name() {
    let Some(Busy { live, replica, .. }) = busy() else {
        return;
    };
    drop(replica);
    let here = live.namespace();
    live.edit(
        "ReconcileModule/copier",
        &json!({"metadata": {"finalizers": null}}),
    );
    live.kubectl(&["delete", "rmod/copier"], "");
    live.kubectl(&["delete", "namespace", here, "--wait=false"], "");
    live.plane.until(here, "ConfigMap/held", |own| {
        own["metadata"]["deletionTimestamp"].is_string()
    });

    held(&live, &["-n", here, "--release"])
        .exits(1)
        .prints("holder exists")
        .prints("copier has no resource")
        .prints(&format!("trimtab held -n {here} --release copier"));
    held(&live, &["-n", here, "--release", "copier", "holder"]).exits(0);
    live.plane
        .until("", &format!("Namespace/{here}"), Value::is_null);
    assert!(live.plane.get("default", "Secret/owner").is_object());
    assert!(live.plane.get("", "ReconcileModule/holder")["metadata"]["finalizers"].is_array());
}
