//! What a host records of the values that modules copy from Secrets.

use serde_json::json;
use trimtab_testkit::{Installed, Live, Trimtab, World, eventually};

#[test]
fn a_copy_stays_masked_after_its_secret_has_changed_or_gone() {
    let Some(live) = Live::alone() else { return };
    let address = "amqp://app:${string(base64.decode(reads.login.data.password))}@queue";
    let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"address": address}});
    let config = json!({
        "match": {"apiVersion": "v1", "kind": "ConfigMap", "selector": "owner"},
        "reads": {"login": {"apiVersion": "v1", "kind": "Secret", "name": "login"}},
        "rules": [{"name": "settings", "when": "reads.login != null", "generate": child}],
    });
    let spec = json!({"source": "builtin:rules", "config": config});
    let module = json!({"apiVersion": "trimtab.dev/v1", "kind": "ReconcileModule", "metadata": {"name": "m"}, "spec": spec});
    let module = live.scratch().file("m.yaml", module.to_string());
    let installed = Installed::confined(live, &["-m", &module]);
    let live = &installed.live;
    let journal = live.scratch().path("journal");
    let _replica = installed.start(&["--journal", &journal]);
    installed.apply("m", &spec);

    let stored = || {
        let get = [
            "get",
            "configmap/settings",
            "--ignore-not-found",
            "-o=jsonpath={.data.address}",
        ];
        live.kubectl(&get, "")
    };
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "labels": {"owner": "yes"}}});
    live.kubectl(&["create", "-f", "-"], &owner.to_string());
    for password in ["tulip-rose", "tulip-lily"] {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password}});
        live.kubectl(&["apply", "-f", "-"], &secret.to_string());
        eventually("it is copied", || stored().contains(password));
    }
    live.kubectl(&["delete", "secret/login"], "");
    eventually("the copy goes", || stored().is_empty());

    for source in [&["--live"][..], &["--journal", &journal]] {
        let mut history = String::new();
        eventually("the deletion is recorded", || {
            let command = Trimtab::new(["history", "-o", "json"]).args(source);
            history = command.env("KUBECONFIG", &live.kubeconfig()).run().stdout;
            history.contains(r#""verb": "delete""#)
        });
        assert!(history.contains("amqp://app:<redacted>@queue"), "{history}");
        assert!(!history.contains("tulip"), "{history}");
    }
}
