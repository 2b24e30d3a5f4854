//! Mutations at admission.

use serde_json::{Value, json};
use trimtab_testkit::{condition, eventually};

use super::{Door, SHOP, deployment, named, pod};

fn policy(kind: Value, rules: Value) -> Value {
    json!({"source": "builtin:rules", "admission": {"mutate": true}, "config": {"match": kind, "rules": rules}})
}

#[test]
fn a_mutation_is_made_once_fights_no_applier_and_is_undone() {
    let args = "${object.spec.template.spec.containers[0].args + ['-v']}";
    let container = json!({"name": "main", "args": args});
    let fields =
        json!({"spec": {"replicas": 0, "template": {"spec": {"containers": [container]}}}});
    let rule = json!({"name": "asleep", "when": "object.metadata.?labels.sleep.hasValue()", "mutate": fields});
    let spec = policy(
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": SHOP}),
        json!([rule]),
    );
    let Some(door) = Door::new(&[("sleep", &spec)]) else {
        return;
    };
    let _host = door.start(&[]);
    door.enforce("sleep", &spec);

    let apply = |replicas: u8, labels: Value| {
        let mut web = deployment("web", "a:1");
        web["metadata"]["labels"] = labels;
        web["spec"]["replicas"] = replicas.into();
        web["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["run"]);
        door.plane().try_apply(SHOP, &web).unwrap()
    };
    let effect = |web: &Value| {
        json!([
            web["spec"]["replicas"],
            web["spec"]["template"]["spec"]["containers"][0]["args"]
        ])
    };
    let asleep = json!({"sleep": "yes"});
    let created = apply(5, asleep.clone());
    assert_eq!(effect(&created), json!([0, ["run", "-v"]]));
    door.installed
        .until("sleep", |own| own["status"]["objects"] == 1);
    eventually("its controller has seen it", || {
        door.plane().get(SHOP, "Deployment/web")["status"]["observedGeneration"] == 1
    });

    // The same manifest is no change, and an edit of another field appends nothing.
    assert_eq!(apply(5, asleep.clone())["metadata"]["generation"], 1);
    let edited = door.patch("Deployment/web", json!({"spec": {"minReadySeconds": 1}}));
    assert_eq!(effect(&edited.unwrap()), json!([0, ["run", "-v"]]));
    assert_eq!(effect(&apply(7, asleep)), json!([0, ["run", "-v"]]));
    assert_eq!(door.host_writes("/deployments/"), 0);

    let woken = door
        .patch("Deployment/web", json!({"metadata": {"labels": null}}))
        .unwrap();
    assert_eq!(effect(&woken), json!([7, ["run"]]));
    eventually("the record is gone", || {
        !door.plane().get(SHOP, "Deployment/web")["metadata"]["annotations"]
            .to_string()
            .contains("trimtab")
    });
}

#[test]
fn a_new_pod_is_changed_for_good_and_an_old_one_is_left_alone() {
    let toleration =
        "${object.spec.?tolerations.orValue([]) + [{'key': 'spot', 'operator': 'Exists'}]}";
    let rules = json!([
        {"name": "sidecar", "mutate": {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}], "tolerations": toleration}}},
        {"name": "named", "mutate": {"metadata": {"labels": {"name": "${object.metadata.name}"}}}},
        {"name": "creator", "mutate": {"metadata": {"annotations": {"creator": "${request.userInfo.username}"}}}},
    ]);
    let spec = policy(
        json!({"apiVersion": "v1", "kind": "Pod", "namespace": SHOP}),
        rules,
    );
    let Some(door) = Door::new(&[("mesh", &spec)]) else {
        return;
    };
    door.create(&named("old", pod("a:1"))).unwrap();
    let _host = door.start(&[]);
    door.enforce("mesh", &spec);

    let new = door.create(&pod("a:1")).unwrap();
    assert_eq!(new["spec"]["containers"][1]["name"], "proxy");
    assert!(
        new["metadata"]["labels"].is_null(),
        "the stand-in for its name is stored"
    );
    assert_eq!(new["metadata"]["annotations"], json!({"creator": "admin"}));
    assert_eq!(
        new["spec"]["tolerations"]
            .to_string()
            .matches("spot")
            .count(),
        1
    );
    door.patch("Pod/old", json!({"metadata": {"labels": {"a": "b"}}}))
        .unwrap();

    let resource = door
        .installed
        .until("mesh", |own| own["status"]["objects"] == 2);
    assert_eq!(condition(&resource, "Degraded")["status"], "False");
    assert_eq!(door.host_writes("/pods/"), 0);
    door.plane().kubectl(
        &[
            "delete",
            "reconcilemodule",
            &door.installed.name("mesh"),
            "--timeout=60s",
        ],
        "",
    );
    eventually("its configuration is gone", || {
        door.registered("MutatingWebhookConfiguration", "mesh")
            .is_null()
    });
}
