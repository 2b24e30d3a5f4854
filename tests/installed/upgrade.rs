//! This host takes over what 0.1.0 left in a cluster.

use serde_json::{Value, json};
use trimtab_sdk::names;
use trimtab_testkit::{
    ControlPlane, Fate, Live, World, eventually, example, first_document, released_example,
};

use crate::RUN;

/// The frozen objects, with each that another names by uid before that other.
const STORED: [(&str, &str); 6] = [
    ("generation-gate.settled.yaml", "ClusterIngress/default"),
    ("generation-gate.settled.yaml", "DaemonSet/router-default"),
    ("generation-gate.settled.yaml", "Service/router-default"),
    (
        "deployed-flag.running.yaml",
        "OpenStackDataPlaneNodeSet/compute",
    ),
    (
        "deployed-flag.running.yaml",
        "OpenStackDataPlaneDeployment/update",
    ),
    (
        "deployed-flag.running.yaml",
        "Job/bootstrap-update-compute-366bc51e66",
    ),
];

fn stored(file: &str, name: &str) -> Value {
    let list = first_document(&released_example(file));
    let mut items = list["items"].as_array().unwrap().iter();
    items.find(|item| reference(item) == name).unwrap().clone()
}

fn reference(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().unwrap();
    format!("{}/{name}", object["kind"].as_str().unwrap())
}

fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap().into()
}

/// What 0.1.0 called the first Job of the owner with this uid.
fn job_name(uid: &str) -> String {
    let identity = json!([uid, "compute", 0]).to_string();
    names::unique("bootstrap-update-compute", &identity, 63)
}

/// Creates the frozen objects, and gives them their statuses and managedFields. The server chooses new uids.
fn restore(live: &Live) {
    let mut renamed: Vec<(String, String)> = Vec::new();
    let rename = |object: &Value, renamed: &[(String, String)]| -> Value {
        let text = object.to_string();
        let text = renamed
            .iter()
            .fold(text, |text, (old, new)| text.replace(old, new));
        let text = text.replace(r#""observedGeneration":2"#, r#""observedGeneration":1"#);
        text.parse().unwrap()
    };

    let objects = STORED.map(|(file, name)| stored(file, name));
    for old in &objects {
        let mut new = rename(old, &renamed);
        let metadata = new["metadata"].as_object_mut().unwrap();
        for field in ["uid", "resourceVersion", "namespace", "managedFields"] {
            metadata.remove(field);
        }
        let create = ["create", "-f", "-", "-o", "jsonpath={.metadata.uid}"];
        let new_uid = live.kubectl(&create, &new.to_string());
        if old["kind"] == RUN {
            assert_eq!(format!("Job/{}", job_name(&uid(old))), STORED[5].1);
            renamed.push((job_name(&uid(old)), job_name(&new_uid)));
        }
        renamed.push((uid(old), new_uid));
    }

    for old in &objects {
        let new = rename(old, &renamed);
        let patch = |patch: Value, subresource: &str| {
            let subresource = format!("--subresource={subresource}");
            let args = [
                "patch",
                &reference(&new),
                "--type=merge",
                &subresource,
                "-p",
                &patch.to_string(),
            ];
            live.kubectl(&args, "");
        };
        if new["kind"] == RUN || new["kind"] == "ClusterIngress" {
            patch(json!({"status": new["status"]}), "status");
        }
        if let Some(fields) = new["metadata"].get("managedFields") {
            patch(json!({"metadata": {"managedFields": fields}}), "");
        }
    }
}

/// Makes the writes of 0.1.0's `secret-copier`: a finalizer on the original, and a copy in `team`.
fn copy_secret(live: &Live, team: &Live) {
    let manager = "--field-manager=trimtab/copier";
    let secret = |labels: Value| {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull", "labels": labels},
            "type": "Opaque", "data": {"token": "c2VjcmV0"}})
        .to_string()
    };
    live.kubectl(
        &["label", "namespace", team.namespace(), "example.com/team=a"],
        "",
    );
    live.kubectl(
        &["create", "-f", "-"],
        &secret(json!({"example.com/copy": ""})),
    );
    let finalizer = json!({"metadata": {"finalizers": ["example.com/copies"]}}).to_string();
    live.kubectl(
        &[
            "patch",
            "secret/pull",
            manager,
            "--type=merge",
            "-p",
            &finalizer,
        ],
        "",
    );
    let copy = secret(json!({"example.com/copy-of": "pull"}));
    team.kubectl(&["apply", "--server-side", manager, "-f", "-"], &copy);
}

fn identities(objects: Vec<Value>) -> Vec<(String, Value)> {
    let identity = |object: &Value| (uid(object), object["metadata"]["generation"].clone());
    objects.iter().map(identity).collect()
}

#[test]
fn children_a_run_in_progress_and_a_finalizer_are_taken_over() {
    let Some(plane) = ControlPlane::start() else {
        return;
    };
    for example in ["generation-gate", "deployed-flag"] {
        let crd = released_example(&format!("{example}/crd.yaml"));
        plane.kubectl(&["apply", "-f", &crd], "");
    }
    plane.kubectl(
        &["create", "-f", "-"],
        "apiVersion: v1\nkind: Node\nmetadata: {name: a}",
    );
    plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all"], "");
    let mut live = Live::owning(plane);
    let team = Live::on(live.plane);
    restore(&live);
    copy_secret(&live, &team);
    eventually("the router and the first step have their Pods", || {
        live.all("Pod").len() == 2
    });
    let kept = |live: &Live| {
        identities(
            ["DaemonSet", "Service", "Job", "Pod"]
                .map(|kind| live.all(kind))
                .concat(),
        )
    };
    let before = kept(&live);
    let copies = identities(team.all("Secret"));

    let copier = live.variant_of(&example("secret-copier/module.yaml"), &|spec| {
        spec["source"] = example("secret-copier/secret-copier.wasm").into();
        spec["config"]["from"] = live.namespace().into();
    });
    let [gate, flag] = ["generation-gate", "deployed-flag"]
        .map(|name| released_example(&format!("{name}/module.yaml")));
    let run = trimtab_testkit::Trimtab::new(["run", "-m", &gate, "-m", &flag, "-m", &copier]);
    let _host = run.env("KUBECONFIG", &live.kubeconfig()).spawn();

    eventually("the run is done", || {
        for pod in live.pending_pods() {
            live.mark_pod(&pod, Fate::Succeed);
        }
        live.get(&format!("{RUN}/update"))["status"]["deployed"] == true
    });
    let after = kept(&live);
    assert!(
        before.iter().all(|own| after.contains(own)),
        "{before:?} {after:?}"
    );
    assert_eq!(
        after.len(),
        before.len() + 2,
        "the second step's Job and Pod"
    );
    assert_eq!(identities(team.all("Secret")), copies);

    let module = first_document(&gate)["metadata"]["name"].take();
    for child in ["DaemonSet/router-default", "Service/router-default"] {
        eventually("it names its module", || {
            live.get(child)["metadata"]["labels"]["trimtab.dev/module"] == module
        });
    }
    assert_eq!(kept(&live), after);

    // Each is really the new host's now.
    live.kubectl(&["delete", "secret/pull", "--timeout=60s"], "");
    assert!(team.all("Secret").is_empty());
    live.patch(
        "ClusterIngress/default",
        json!({"spec": {"ingressDomain": "next.example"}}),
    );
    crate::await_router(&live, "default", "next.example");
}
