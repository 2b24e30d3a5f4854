//! Teams that have only `admin` in their own namespaces, on a host that the chart has installed.

mod caps;
mod lifecycle;
mod lines;

use serde_json::{Value, json};
use trimtab_testkit::{
    ControlPlane, Helm, Live, Replica, Scratch, Trimtab, World, condition, documents, eventually,
    site,
};

const ACCOUNT: &str = "robot";

/// A control plane with the chart in the namespace `trimtab`.
struct Platform {
    live: Live,
}

/// A namespace, and a person who has `admin` there.
struct Team<'a> {
    plane: &'a ControlPlane,
    namespace: &'static str,
    kubeconfig: String,
    scratch: Scratch,
}

impl Platform {
    fn install(values: Value) -> Option<Self> {
        let live = Live::alone()?;
        Helm::new(live.plane)?.install("trimtab", &values);
        live.plane.await_own_kinds();
        Some(Self { live })
    }

    fn start(&self, more: &[&str]) -> Replica {
        Replica::of_deployment(self.live.plane, "trimtab", self.live.scratch(), more)
    }

    fn team(&self, namespace: &'static str) -> Team<'_> {
        let plane = self.live.plane;
        let lead = format!("--serviceaccount={namespace}:lead");
        plane.kubectl(&["create", "namespace", namespace], "");
        plane.kubectl(&["-n", namespace, "create", "serviceaccount", "lead"], "");
        let bind = [
            "create",
            "rolebinding",
            "lead",
            "--clusterrole=admin",
            &lead,
        ];
        plane.kubectl(&[&["-n", namespace], &bind[..]].concat(), "");
        let team = Team {
            plane,
            namespace,
            kubeconfig: plane.kubeconfig_of(namespace, "lead"),
            scratch: Scratch::default(),
        };
        eventually("admin has the rights for modules", || {
            team.try_kubectl(&["auth", "can-i", "create", "nrmod"], "")
                .is_ok()
        });
        team
    }
}

impl Team<'_> {
    fn try_kubectl(&self, args: &[&str], stdin: &str) -> Result<String, String> {
        let own = ["--kubeconfig", &self.kubeconfig];
        self.plane.try_kubectl(&[&own, args].concat(), stdin)
    }

    #[track_caller]
    fn kubectl(&self, args: &[&str], stdin: &str) -> String {
        let output = self.try_kubectl(args, stdin);
        output.unwrap_or_else(|error| panic!("kubectl {args:?}: {error}"))
    }

    fn trimtab(&self, args: &[&str]) -> Trimtab {
        Trimtab::new(args).env("KUBECONFIG", &self.kubeconfig)
    }

    fn get(&self, object: &str) -> Value {
        self.plane.get(self.namespace, object)
    }

    /// Creates or replaces a ConfigMap.
    fn put(&self, name: &str, data: Value) {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data,
            "metadata": {"name": name, "labels": {"test": "yes"}}});
        self.plane.try_apply(self.namespace, &map).unwrap();
    }

    #[track_caller]
    fn await_data(&self, name: &str, key: &str, value: &str) {
        eventually(&format!("{name} has {key}: {value}"), || {
            self.get(&format!("ConfigMap/{name}"))["data"][key] == value
        });
    }

    /// Writes a module's file. It acts as `ACCOUNT`, unless `spec` names another.
    fn file(&self, name: &str, spec: &Value) -> String {
        let mut resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "NamespacedReconcileModule",
            "metadata": {"name": name, "namespace": self.namespace}, "spec": {"serviceAccountName": ACCOUNT}});
        json_patch::merge(&mut resource["spec"], spec);
        self.scratch
            .file(&format!("{name}.json"), resource.to_string())
    }

    /// What `manifests` prints for a module.
    fn manifests(&self, name: &str, spec: &Value, part: &str) -> String {
        let args = ["manifests", "--only", part, "-m", &self.file(name, spec)];
        self.trimtab(&args).run().exits(0).stdout
    }

    /// Applies a module with its roles and its grants, and gives it once the host has answered.
    #[track_caller]
    fn install(&self, name: &str, spec: &Value) -> Value {
        self.kubectl(
            &["apply", "-f", "-"],
            &self.manifests(name, spec, "modules"),
        );
        self.answered(name)
    }

    /// Applies a module alone, and gives it once the host has answered.
    #[track_caller]
    fn apply(&self, name: &str, spec: &Value) -> Value {
        self.kubectl(&["apply", "-f", &self.file(name, spec)], "");
        self.answered(name)
    }

    #[track_caller]
    fn answered(&self, name: &str) -> Value {
        self.until(name, |own| {
            own["status"]["observedGeneration"] == own["metadata"]["generation"]
                && condition(own, "Ready")["reason"] != "Starting"
        })
    }

    #[track_caller]
    fn until(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let object = format!("NamespacedReconcileModule/{name}");
        self.plane.until(self.namespace, &object, holds)
    }

    #[track_caller]
    fn await_reason(&self, name: &str, reason: &str) -> Value {
        self.until(name, |own| condition(own, "Ready")["reason"] == reason)
    }

    /// Puts the tests' own module in a ConfigMap, and gives a spec with its grants.
    fn unruly(&self) -> Value {
        let file = format!("--from-file={}", self.scratch.module("unruly"));
        self.kubectl(&["create", "configmap", "code", &file], "");
        let spec = json!({"source": "configmap://code/unruly.wasm", "selector": "test"});
        let printed = documents(&self.manifests("any", &spec, "modules"));
        printed.last().unwrap()["spec"].clone()
    }
}

/// A policy that gives each test's ConfigMap a Secret, which has `value`.
fn secret_maker(value: &str) -> Value {
    site::rules(&format!(
        "match: {{apiVersion: v1, kind: ConfigMap, selector: test}}
rules:
  - name: r
    generate: {{apiVersion: v1, kind: Secret, metadata: {{name: '${{object.metadata.name}}', annotations: {{made: {value}}}}}}}"
    ))
}

/// A policy that labels each test's ConfigMap.
fn labeller() -> Value {
    site::rules(
        "match: {apiVersion: v1, kind: ConfigMap, selector: test}
rules: [{name: r, mutate: {metadata: {labels: {seen: 'true'}}}}]",
    )
}

#[track_caller]
fn await_secret(team: &Team<'_>, name: &str, value: &str) {
    eventually(&format!("{name} is made with {value}"), || {
        team.get(&format!("Secret/{name}"))["metadata"]["annotations"]["made"] == value
    });
}
