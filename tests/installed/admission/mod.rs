//! Admission on a real API server, with the host under the RBAC that `manifests` prints.

mod changes;
mod enforcement;
mod outages;
mod verdicts;

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use trimtab_testkit::{
    ControlPlane, Installed, Live, Replica, World, condition, eventually, free_port,
};

/// The namespace in which users work. The story's own is the host's.
const SHOP: &str = "shop";
/// Always true. The server has no `now`, so a rule with this needs the webhook.
const BY_WEBHOOK: &str = "now > timestamp(0)";

/// An installation on a control plane of its own.
struct Door {
    installed: Installed,
    port: u16,
}

impl Door {
    /// Installs the host for these modules. It neither starts the host nor applies them.
    fn new(modules: &[(&str, &Value)]) -> Option<Self> {
        let live = Live::alone()?;
        live.plane.kubectl(&["create", "namespace", SHOP], "");
        let mut args = Vec::new();
        for (name, spec) in modules {
            for namespace in spec["namespaces"].as_array().into_iter().flatten() {
                live.plane
                    .kubectl(&["create", "namespace", namespace.as_str().unwrap()], "");
            }
            let metadata = json!({"name": format!("{}-{name}", live.namespace())});
            let resource = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": metadata, "spec": spec});
            let path = live
                .scratch()
                .file(&format!("{name}.json"), resource.to_string());
            args.push(format!("--module={path}"));
        }
        let door = Self {
            installed: Installed::new(live, &Vec::from_iter(args.iter().map(String::as_str))),
            port: free_port(),
        };
        door.await_account(SHOP);
        door.route_service_to("localhost");
        Some(door)
    }

    fn plane(&self) -> &ControlPlane {
        self.installed.live.plane
    }

    fn home(&self) -> &str {
        self.installed.live.namespace()
    }

    fn add_namespace(&self, name: &str, labels: Value) {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
        self.plane().try_apply("", &namespace).unwrap();
        self.await_account(name);
    }

    fn await_account(&self, namespace: &str) {
        eventually("Pods can be created", || {
            !self
                .plane()
                .get(namespace, "ServiceAccount/default")
                .is_null()
        });
    }

    /// There is no kube-proxy, so the Service becomes a name for `host`.
    fn route_service_to(&self, host: &str) {
        let spec = json!({"type": "ExternalName", "externalName": host, "clusterIP": null, "clusterIPs": null,
            "ipFamilies": null, "ipFamilyPolicy": null, "internalTrafficPolicy": null});
        self.installed
            .live
            .edit("Service/trimtab-admission", &json!({"spec": spec}));
    }

    fn start(&self, more: &[&str]) -> Replica {
        let listen = format!("--admission-listen=127.0.0.1:{}", self.port);
        self.installed
            .start(&[&[&*listen, "--lease-duration=4s"], more].concat())
    }

    /// Applies a module, and waits until its status says that it is enforced.
    #[track_caller]
    fn enforce(&self, name: &str, spec: &Value) -> Value {
        self.installed.apply(name, spec);
        self.installed
            .until(name, |own| condition(own, "Ready")["status"] == "True")
    }

    /// The module's object of this kind, or null.
    fn registered(&self, kind: &str, module: &str) -> Value {
        let object = format!("{kind}/trimtab-{}", self.installed.name(module));
        self.plane().get("", &object)
    }

    fn webhook(&self, module: &str) -> Value {
        self.registered("ValidatingWebhookConfiguration", module)["webhooks"][0].clone()
    }

    /// How many requests to write the host has made that mention `text`.
    fn host_writes(&self, text: &str) -> usize {
        let account = format!("system:serviceaccount:{}:trimtab", self.home());
        let entries = self.plane().audit(text);
        entries
            .iter()
            .filter(|own| own["user"]["username"] == account)
            .count()
    }

    fn create(&self, object: &Value) -> Result<Value, String> {
        self.plane().try_create(SHOP, object)
    }

    fn patch(&self, object: &str, patch: Value) -> Result<Value, String> {
        self.plane().try_patch(SHOP, object, &patch)
    }

    /// Sends `object` again and again while `work` runs, and gives what became of each.
    fn meanwhile(&self, object: &Value, work: impl FnOnce()) -> Vec<Result<Value, String>> {
        /// Ends the requests also if `work` panics.
        struct Done<'a>(&'a AtomicBool);
        impl Drop for Done<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let (plane, is_done) = (self.plane(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let sender = scope.spawn(|| {
                let mut results = Vec::new();
                while !is_done.load(Ordering::Relaxed) {
                    results.push(plane.try_create(SHOP, object));
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                results
            });
            let done = Done(&is_done);
            work();
            drop(done);
            sender.join().unwrap()
        })
    }
}

fn pod(image: &str) -> Value {
    let spec = json!({"containers": [{"name": "main", "image": image}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "web-"}, "spec": spec})
}

fn named(name: &str, mut object: Value) -> Value {
    object["metadata"] = json!({"name": name});
    object
}

fn deployment(name: &str, image: &str) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod(image)["spec"]});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

/// Refuses Pods and templates with the tag `latest`, while `when` holds.
fn no_latest(when: &str) -> Value {
    let require = "object.spec.containers.all(c, !c.image.endsWith(':latest'))";
    let rule = json!({"name": "no-latest", "when": when, "require": require, "message": "${object.spec.containers[0].image} is not pinned"});
    let config =
        json!({"match": {"apiVersion": "v1", "kind": "Pod", "templates": true}, "rules": [rule]});
    json!({"source": "builtin:rules", "admission": {"violations": "deny"}, "config": config})
}

#[track_caller]
fn assert_refused(result: Result<Value, String>, words: &str) {
    let refusal = result.expect_err("it is refused");
    assert!(refusal.contains(words), "{refusal}");
}
