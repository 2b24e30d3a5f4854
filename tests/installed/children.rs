//! Children outside their owner's namespace, and objects that a module names and cannot find.

use serde_json::{Value, json};
use trimtab_testkit::{ControlPlane, Installed, Live, World, condition, eventually, example};

use crate::{assert_ready, merged};

fn create_owner(live: &Live, name: &str) {
    let owner = json!({"apiVersion": "operator.openshift.io/v1", "kind": "IngressController",
        "metadata": {"name": name}, "spec": {"domain": "apps.example"}});
    live.kubectl(&["create", "-f", "-"], &owner.to_string());
}

#[test]
fn routers_in_another_namespace_go_with_their_owner_or_with_the_module() {
    let Some(plane) = ControlPlane::shared() else {
        return;
    };
    let (live, routers) = (Live::on(plane), Live::on(plane));
    let module = live.variant("generation-gate", &|spec| {
        spec["namespaces"] = json!([live.namespace(), routers.namespace()]);
        for child in spec["config"]["children"].as_array_mut().unwrap() {
            child["template"]["metadata"]["namespace"] = routers.namespace().into();
        }
    });
    let spec = trimtab_testkit::first_document(&module)["spec"].take();
    let installed = Installed::new(
        live,
        &["-m", &module, "-f", &example("generation-gate/crd.yaml")],
    );
    let (live, replica) = (&installed.live, installed.start(&[]));
    installed.apply("routers", &spec);
    let children = || routers.all("Deployment").len() + routers.all("Service").len();
    for name in ["a", "b"] {
        create_owner(live, name);
    }
    eventually("both have their children", || children() == 4);

    drop(replica);
    live.kubectl(&["delete", "ingresscontroller", "a", "--wait=false"], "");
    assert!(
        live.get("IngressController/a").is_object(),
        "it waits for a host"
    );
    let _replica = installed.start(&[]);
    eventually("it is gone", || live.get("IngressController/a").is_null());
    assert!(children() == 2 && routers.get("Deployment/router-b").is_object());

    let name = installed.name("routers");
    live.kubectl(&["delete", "rmod", &name, "--wait=false"], "");
    assert_ready(
        &installed.until("routers", |own| own["status"]["heldCount"] == 1),
        "HoldingObjects",
        "",
    );
    live.kubectl(
        &[
            "patch",
            "rmod",
            &name,
            "--type=merge",
            "-p",
            r#"{"spec": {"onRemoval": "cleanUp"}}"#,
        ],
        "",
    );
    installed.until("routers", Value::is_null);
    assert_eq!(
        (
            children(),
            &live.get("IngressController/b")["metadata"]["finalizers"]
        ),
        (0, &Value::Null)
    );
}

#[test]
fn a_named_workload_that_is_missing_degrades_the_module() {
    let Some(live) = Live::new() else { return };
    let installed =
        Installed::confined(live, &["-m", "version-annotation", "--set", "names=[web]"]);
    let _replica = installed.start(&[]);
    let spec = json!({"source": "builtin:version-annotation"});
    installed.apply(
        "versions",
        &merged(&spec, json!({"config": {"names": ["web"]}})),
    );
    let degraded = installed.until("versions", |own| {
        condition(own, "Degraded")["reason"] == "ObjectsMissing"
    });
    assert_eq!(
        condition(&degraded, "Degraded")["message"],
        "Deployment or DaemonSet or StatefulSet web is missing"
    );
    installed
        .live
        .kubectl(&["create", "deployment", "web", "--image=web:1"], "");
    installed.until("versions", |own| {
        condition(own, "Degraded")["status"] == "False"
    });
}
