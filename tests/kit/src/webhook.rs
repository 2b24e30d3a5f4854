//! A mutating admission webhook on loopback, for the ConfigMaps of one namespace.

use std::process::Command;

use serde_json::{Value, json};

use crate::{ControlPlane, Host, Live, Scratch, World, eventually, free_port};

/// A running webhook. Dropping it removes its configuration.
pub struct Webhook<'a> {
    plane: &'a ControlPlane,
    name: String,
    process: Host,
    _scratch: Scratch,
}

impl<'a> Webhook<'a> {
    /// Starts `tests/kit/webhook.py` with `behaviour`, and waits until the server calls it.
    pub fn start(live: &Live, behaviour: &str) -> Self {
        Self::on(live.plane, live.namespace(), behaviour)
    }

    /// As [`Self::start`], for any namespace.
    pub fn on(plane: &'a ControlPlane, namespace: &str, behaviour: &str) -> Self {
        let scratch = Scratch::default();
        let port = free_port();
        let ready = scratch.path("called");
        let mut command = Command::new("python3");
        command
            .arg(crate::root().join("tests/kit/webhook.py"))
            .arg(plane.folder())
            .args([&port.to_string(), behaviour, &ready]);
        let process = Host::spawn(&mut command);
        process.await_log("listening");

        let mut configuration = configuration(plane, namespace, port);
        if behaviour == "inject" {
            let rule = &mut configuration["webhooks"][0]["rules"][0];
            rule["resources"] = json!(["configmaps", "pods"]);
            rule["operations"] = json!(["CREATE"]);
        }
        plane.kubectl(&["create", "-f", "-"], &configuration.to_string());
        eventually("the server calls the webhook", || {
            let try_it = [
                "-n",
                namespace,
                "create",
                "configmap",
                "probe",
                "--dry-run=server",
            ];
            let _ = plane.try_kubectl(&try_it, "");
            std::path::Path::new(&ready).exists()
        });
        Self {
            plane,
            name: namespace.into(),
            process,
            _scratch: scratch,
        }
    }

    /// How many requests it has been given.
    pub fn calls(&self) -> usize {
        self.process.log().matches("called for").count()
    }
}

fn configuration(plane: &ControlPlane, namespace: &str, port: u16) -> Value {
    let kubeconfig = crate::first_document(&plane.kubeconfig().to_string_lossy());
    let authority = &kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"];
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "test.trimtab.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"],
                "operations": ["CREATE", "UPDATE"]}],
        }],
    })
}

impl Drop for Webhook<'_> {
    fn drop(&mut self) {
        let delete = ["delete", "mutatingwebhookconfiguration", &self.name];
        let _ = self.plane.try_kubectl(&delete, "");
    }
}
