//! The host as a platform team runs it, on a real control plane.

mod admission;
mod caching;
mod canary;
mod chart;
mod children;
mod connecting;
mod cost;
mod embedded;
mod explain;
mod faults;
mod gitops;
mod harm;
mod history;
mod idling;
mod isolation;
mod logins;
mod manual;
mod mistakes;
mod packages;
mod privilege;
mod removal;
mod replicas;
mod restore;
mod rules;
mod secrets;
mod sharing;
mod soak;
mod sources;
mod swaps;
mod teams;
mod uninstall;
mod upgrade;

use serde_json::{Value, json};
use trimtab_testkit::{
    Installed, Live, World, condition, eventually, first_document, released_example,
};

/// A ConfigMap that asks the tests' own module for `act`.
fn act(live: &Live, name: &str, act: &str) {
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"act": act}});
    live.add(&map);
}

/// Edits the ConfigMap `name`, which asks for `echo`, and waits until a module has seen the edit.
#[track_caller]
fn echo(live: &Live, name: &str, value: &str) {
    let object = format!("ConfigMap/{name}");
    live.edit(&object, &json!({"data": {"value": value}}));
    eventually(&format!("{value} is echoed"), || {
        live.get(&object)["data"]["result"] == value
    });
}

/// An installation for the tests' own module, and the spec that runs it from a ConfigMap.
fn unruly(live: Live) -> (Installed, Value) {
    let path = live.scratch().module("unruly");
    let installed = Installed::confined(live, &["-m", &path]);
    let grants = json!([{"apiVersion": "v1", "kind": "ConfigMap", "verbs": ["create", "apply", "patch", "delete"]},
        {"apiVersion": "v1", "kind": "Secret", "verbs": ["apply"]}]);
    let spec = json!({"source": installed.store("unruly", &path), "grants": grants});
    (installed, spec)
}

/// An installation for one example, whose files `path_of` finds, and its spec.
fn bundled(live: Live, path_of: fn(&str) -> String, name: &str) -> (Installed, Value) {
    let [module, crd] = ["module", "crd"].map(|file| path_of(&format!("{name}/{file}.yaml")));
    let spec = first_document(&module)["spec"].take();
    (
        Installed::confined(live, &["-m", &module, "-f", &crd]),
        spec,
    )
}

/// An installation for generation-gate with its children beside their owner, and its spec.
fn gate(live: Live) -> (Installed, Value) {
    bundled(live, released_example, "generation-gate")
}

fn ingress(live: &Live, name: &str, domain: &str) {
    let ingress = json!({"apiVersion": "ingress.openshift.io/v1alpha1", "kind": "ClusterIngress", "metadata": {"name": name}, "spec": {"ingressDomain": domain}});
    live.kubectl(&["apply", "-f", "-"], &ingress.to_string());
}

/// Waits until generation-gate has brought `domain` to the DaemonSet, and has said so.
#[track_caller]
fn await_router(live: &Live, name: &str, domain: &str) {
    eventually(&format!("{name} routes {domain}"), || {
        let (owner, router) = (
            live.get(&format!("ClusterIngress/{name}")),
            live.get(&format!("DaemonSet/router-{name}")),
        );
        router["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] == domain
            && router["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
            && owner["status"]["observedGeneration"] == owner["metadata"]["generation"]
    });
}

/// Applies generation-gate's spec as `routers`, and waits until it has served the ClusterIngress `a`.
#[track_caller]
fn run_routers(installed: &Installed, spec: &Value) {
    ingress(&installed.live, "a", "one.example");
    installed.apply("routers", spec);
    await_router(&installed.live, "a", "one.example");
}

/// The kind that deployed-flag's example reconciles.
const RUN: &str = "OpenStackDataPlaneDeployment";

/// Creates an owner for deployed-flag's example, whose run has the steps `a`, `b` and `c`.
fn start_run(live: &mut Live, name: &str) {
    let object = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({"name": name});
        json!({"apiVersion": "dataplane.openstack.org/v1beta1", "kind": kind, "metadata": metadata, "spec": spec})
            .to_string()
    };
    let services = ["a", "b", "c"];
    let mut objects = Vec::new();
    for service in services {
        objects.push(object("OpenStackDataPlaneService", service, json!({})));
    }
    let nodes = json!({"services": services, "nodes": {}, "nodeTemplate": {"ansibleSSHPrivateKeySecret": "key"}});
    objects.push(object("OpenStackDataPlaneNodeSet", "compute", nodes));
    objects.push(object(RUN, name, json!({"nodeSets": ["compute"]})));
    live.kubectl(&["apply", "-f", "-"], &objects.join("\n"));
}

/// Gives a service account of the story's namespace one more role, named by kubectl's flag for it.
fn bind(live: &Live, role: &str, account: &str) {
    let account = format!("--serviceaccount={}:{account}", live.namespace());
    live.kubectl(&["create", "rolebinding", "more", role, &account], "");
}

/// Asserts the reason of a ReconcileModule's Ready condition, and a part of its message.
#[track_caller]
fn assert_ready(resource: &Value, reason: &str, message: &str) {
    let ready = condition(resource, "Ready");
    assert!(
        ready["reason"] == reason && ready["message"].as_str().unwrap().contains(message),
        "{ready}"
    );
}

fn merged(spec: &Value, change: Value) -> Value {
    let mut spec = spec.clone();
    json_patch::merge(&mut spec, &change);
    spec
}
