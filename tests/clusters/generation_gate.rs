use serde_json::{Value, json};
use trimtab_testkit::{Live, World, condition, eventually, released_example};

const OWNER: &str = "ClusterIngress/a";
const SET: &str = "DaemonSet/router-a";
const SERVICE: &str = "Service/router-a";

stories!(
    an_edit_reaches_the_daemon_set_and_not_the_service,
    children_are_repaired_and_pruned,
    a_quiet_cluster_gets_no_write_whatever_the_server_respells,
    a_refused_write_shows_in_the_conditions,
    a_namesake_inherits_nothing,
    long_names_and_large_specs_work,
);

fn module() -> String {
    released_example("generation-gate/module.yaml")
}

fn variant(world: &dyn World, change: impl Fn(&mut Value)) -> String {
    world.variant_of(&released_example("generation-gate/module.yaml"), &|spec| {
        change(&mut spec["config"])
    })
}

fn ingress(name: &str, domain: &str) -> String {
    json!({"apiVersion": "ingress.openshift.io/v1alpha1", "kind": "ClusterIngress", "metadata": {"name": name},
        "spec": {"ingressDomain": domain, "nodePlacement": {"nodeSelector": {"matchLabels": {"edge": "true"}}}}})
    .to_string()
}

fn pod(world: &dyn World) -> Value {
    world.get(SET)["spec"]["template"]["spec"].clone()
}

fn domain(world: &dyn World) -> Value {
    pod(world)["containers"][0]["env"][0]["value"].clone()
}

fn an_edit_reaches_the_daemon_set_and_not_the_service(world: &mut dyn World) {
    world.create(&ingress("a", "old.example"));
    world.reconcile(&module());
    assert_eq!(
        (domain(world), &pod(world)["nodeSelector"]),
        (json!("old.example"), &json!({"edge": "true"}))
    );
    let service = world.get(SERVICE);

    world.patch(
        OWNER,
        json!({"spec": {"ingressDomain": "new.example", "nodePlacement": null}}),
    );
    assert_eq!(
        world.reconcile(&module()),
        4,
        "the DaemonSet, the record, the status and an Event"
    );
    assert_eq!(
        (domain(world), &pod(world)["nodeSelector"]),
        (json!("new.example"), &Value::Null)
    );
    assert_eq!(
        (
            world.get(SERVICE),
            &world.get(OWNER)["status"]["observedGeneration"]
        ),
        (service, &json!(2))
    );

    world.patch(OWNER, json!({"status": {"replicas": 3}}));
    world.patch(OWNER, json!({"metadata": {"labels": {"team": "net"}}}));
    assert_eq!(world.reconcile(&module()), 0);
}

fn children_are_repaired_and_pruned(world: &mut dyn World) {
    world.create(&ingress("a", "a.example"));
    world.reconcile(&module());
    world.delete(SERVICE);
    world.patch(
        SET,
        json!({"spec": {"minReadySeconds": 7, "template": {"spec": {"nodeSelector": {"edge": "edited"}}}}}),
    );
    assert_eq!(world.reconcile(&module()), 3, "two children and an Event");
    assert_eq!(
        (
            &pod(world)["nodeSelector"]["edge"],
            &world.get(SET)["spec"]["minReadySeconds"]
        ),
        (&json!("true"), &json!(7))
    );
    assert!(
        world.get(SET)["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .iter()
            .any(|entry| entry["manager"] == "trimtab/routers")
    );
    assert!(world.get(SERVICE).is_object());

    world.reconcile(&variant(world, |config| {
        drop(config["children"].as_array_mut().unwrap().pop())
    }));
    assert!(world.get(SERVICE).is_null() && world.get(SET).is_object());
}

/// Children with every kind of value that the server stores differently from how it was sent.
fn respelled(config: &mut Value) {
    let pod = json!({"hostNetwork": false, "automountServiceAccountToken": false, "tolerations": [], "nodeSelector": {}, "volumes": [
            {"name": "scratch", "emptyDir": {}},
            {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}},
                {"downwardAPI": {"items": [{"path": "n", "fieldRef": {"fieldPath": "metadata.name"}}]}}]}}],
        "containers": [{"name": "c", "image": "app:1", "args": [], "imagePullPolicy": "", "securityContext": {}, "workingDir": null,
            "resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}, "requests": {"cpu": 0.5}},
            "ports": [{"containerPort": 80}], "readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 0, "initialDelaySeconds": 0},
            "env": [{"name": "EMPTY", "value": ""}, {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}]});
    let child = |api_version: &str, kind: &str, mut body: Value| {
        (body["apiVersion"], body["kind"], body["metadata"]) = (
            json!(api_version),
            json!(kind),
            json!({"name": "c", "annotations": {}}),
        );
        json!({"template": body})
    };
    let workload = json!({"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod}}});
    let mut stateful = workload.clone();
    stateful["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}}]);
    config["children"] = json!([
        child("apps/v1", "DaemonSet", workload),
        child("apps/v1", "StatefulSet", stateful),
        child(
            "v1",
            "Service",
            json!({"spec": {"ports": [{"port": 80}], "externalIPs": []}})
        ),
        child(
            "v1",
            "Secret",
            json!({"stringData": {"password": "hunter2"}})
        ),
        child(
            "v1",
            "ConfigMap",
            json!({"data": {"empty": ""}, "binaryData": {}})
        ),
        child(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            json!({"spec": {"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}]}})
        ),
        child(
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"kind": "User", "name": "u"}]})
        ),
    ]);
}

fn a_quiet_cluster_gets_no_write_whatever_the_server_respells(world: &mut dyn World) {
    let module = variant(world, respelled);
    world.create(&ingress("a", "a.example"));
    assert_eq!(
        world.reconcile(&module),
        10,
        "seven children, the record, the status and an Event"
    );
    let limits = &world.get("DaemonSet/c")["spec"]["template"]["spec"]["containers"][0]["resources"]
        ["limits"];
    assert_eq!(*limits, json!({"cpu": "1", "memory": "1Gi"}));
    assert_eq!(world.reconcile(&module), 0);
}

fn a_refused_write_shows_in_the_conditions(world: &mut dyn World) {
    world.create(&ingress("a", "a.example"));
    world.reconcile(&module());
    world.patch(OWNER, json!({"spec": {"ingressDomain": "b.example"}}));
    let broken = variant(world, |config| {
        let spec = &mut config["children"][0]["template"]["spec"];
        (
            spec["selector"]["matchLabels"]["new"],
            spec["template"]["metadata"]["labels"]["new"],
        ) = (json!("x"), json!("x"));
    });
    world
        .attempt(&["-m", &broken], &[])
        .0
        .exits(1)
        .logs("routers: ClusterIngress")
        .logs("immutable");
    let owner = world.get(OWNER);
    let refused = condition(&owner, "Reconciled");
    assert_eq!(
        (
            &refused["status"],
            &refused["reason"],
            &owner["status"]["observedGeneration"]
        ),
        (&json!("False"), &json!("WriteRefused"), &json!(1))
    );
    assert!(
        ["DaemonSet router-a", "immutable"]
            .iter()
            .all(|part| refused["message"].as_str().unwrap().contains(part)),
        "{refused}"
    );

    world.reconcile(&module());
    assert_eq!(
        (
            &condition(&world.get(OWNER), "Reconciled")["status"],
            domain(world)
        ),
        (&json!("True"), json!("b.example"))
    );
}

fn a_namesake_inherits_nothing(world: &mut dyn World) {
    world.create(&ingress("a", "first.example"));
    world.reconcile(&module());
    let old = world.get(SERVICE);
    world.delete(OWNER);
    world.create(&ingress("a", "second.example"));
    world.reconcile(&module());
    let (owner, service) = (world.get(OWNER), world.get(SERVICE));
    assert_ne!(service["metadata"]["uid"], old["metadata"]["uid"]);
    assert_eq!(
        (
            &service["metadata"]["ownerReferences"][0]["uid"],
            domain(world)
        ),
        (&owner["metadata"]["uid"], json!("second.example"))
    );
}

fn long_names_and_large_specs_work(world: &mut dyn World) {
    for end in ["a", "b"] {
        let mut owner: Value = ingress(&format!("{}.{end}", "x".repeat(251)), "a.example")
            .parse()
            .unwrap();
        owner["spec"]["blob"] = "x".repeat(300_000).into();
        world.create(&owner.to_string());
    }
    world.reconcile(&module());
    assert_eq!(
        (world.all("DaemonSet").len(), world.all("Service").len()),
        (2, 2)
    );
    assert!(
        world
            .all("ClusterIngress")
            .iter()
            .all(|owner| owner["status"]["observedGeneration"] == 1)
    );
    assert_eq!(world.reconcile(&module()), 0);
}

#[test]
fn a_running_host_repairs_at_once_and_plan_only_reads() {
    let Some(mut live) = Live::new() else { return };
    live.create(&ingress("a", "a.example"));
    let plan = |live: &Live| {
        live.trimtab(&["plan", "--live", "-m", &module()])
            .run()
            .exits(0)
    };
    plan(&live).prints("Plan: 2 to create, 1 to change, 0 to delete");
    assert_eq!(live.writes(), 0);

    let host = live.trimtab(&["run", "-m", &module()]).spawn();
    eventually("it is applied", || {
        live.get(OWNER)["status"]["observedGeneration"] == 1
    });
    let edit = r#"{"spec": {"template": {"spec": {"containers": [{"name": "router", "image": "edited"}]}}}}"#;
    live.kubectl(&["patch", SET, "-p", edit], "");
    live.delete(SERVICE);
    eventually("both are repaired", || {
        pod(&live)["containers"][0]["image"] != "edited" && live.get(SERVICE).is_object()
    });
    assert_eq!(host.terminate(), Some(0));

    plan(&live).prints("No changes");
    live.kubectl(&["patch", SET, "-p", edit], "");
    plan(&live)
        .prints("repair: DaemonSet router-a")
        .prints("taken from kubectl-patch");
}

#[test]
fn files_and_the_cluster_get_the_same_decisions() {
    let Some(mut live) = Live::new() else { return };
    live.create(&ingress("a", "a.example"));
    live.reconcile(&module());
    live.create(&ingress("b", "b.example"));
    live.patch(
        OWNER,
        json!({"spec": {"ingressDomain": "c.example", "nodePlacement": null}}),
    );
    let dump = live.kubectl(
        &[
            "get",
            "clusteringress,daemonset,service",
            "-o",
            "yaml",
            "--show-managed-fields",
        ],
        "",
    );
    let plan = || {
        live.trimtab(&[
            "plan",
            "-o",
            "json",
            "--now",
            "2026-01-01T00:00:00Z",
            "-m",
            &module(),
        ])
    };
    let from_files = plan()
        .args([
            "-f",
            "-",
            "-f",
            &released_example("generation-gate/crd.yaml"),
        ])
        .stdin(dump)
        .run()
        .exits(0)
        .json();
    let from_cluster = plan().args(["--live", "--no-server-dry-run"]).run();
    assert_eq!(from_files, from_cluster.exits(0).json());
    assert_eq!(
        from_files["decisions"][1]["actions"]
            .as_array()
            .unwrap()
            .len(),
        6
    );
}
