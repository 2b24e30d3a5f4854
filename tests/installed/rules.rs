//! Policies under the RBAC that `manifests` prints for them.

use serde_json::{Value, json};
use trimtab_testkit::{Installed, Live, World, eventually, example_document};

/// A CRD with the names of a policy report, which takes any fields.
fn report_definition(group: &str, version: &str, kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]}})
    .to_string()
}

/// An installation for one example under `examples/rules`, and its spec.
fn install(live: Live, name: &str) -> (Installed, Value) {
    let mut module = example_document(&format!("rules/{name}/module.yaml"));
    module["metadata"]["name"] = format!("{}-{name}", live.namespace()).into();
    let path = live.scratch().file("module.yaml", module.to_string());
    (Installed::new(live, &["-m", &path]), module["spec"].take())
}

fn violation_events(live: &Live) -> Vec<Value> {
    let mut events = live.all("Event");
    events.retain(|event| event["reason"] == "PolicyViolation");
    events
}

#[test]
fn a_violation_is_a_count_a_metric_an_event_and_a_report_until_it_is_mended() {
    let Some(live) = Live::alone() else { return };
    let (installed, mut spec) = install(live, "limits");
    let live = &installed.live;
    // The host's own Deployment has no limit either.
    spec["selector"] = json!("app=web");
    let start = || installed.start(&["--watch-period=2s"]);
    let replica = start();
    installed.apply("limits", &spec);
    live.kubectl(&["create", "deployment", "web", "--image=web:1"], "");

    installed.until("limits", |own| own["status"]["violations"] == 1);
    eventually("the metric has it", || {
        replica.metric("trimtab_violations{") == 1.0
    });
    eventually("it has an Event", || violation_events(live).len() == 1);

    let name = format!("trimtab-{}", installed.name("limits"));
    let report = |resource: &str| {
        let args = ["-n", live.namespace(), "get", resource, &name, "-o", "json"];
        let text = live.plane.try_kubectl(&args, "").unwrap_or_default();
        text.parse::<Value>().unwrap_or_default()
    };
    for (group, version, kind) in [
        ("wgpolicyk8s.io", "v1alpha2", "PolicyReport"),
        ("openreports.io", "v1alpha1", "Report"),
    ] {
        let definition = report_definition(group, version, kind);
        live.kubectl(&["create", "-f", "-"], &definition);
        let resource = format!("{}s.{group}", kind.to_lowercase());
        eventually("it has a report", || {
            report(&resource)["summary"]["fail"] == 1
        });
        let result = report(&resource)["results"][0].take();
        assert_eq!(result["rule"], "memory-limit");
        assert_eq!(result["resources"][0]["name"], "web");
        assert!(result["timestamp"]["seconds"].is_i64(), "{result}");
    }
    eventually("the older API's report is gone", || {
        report("policyreports.wgpolicyk8s.io").is_null()
    });

    // A new host sends no second Event, and takes over the report.
    drop(replica);
    let replica = start();
    eventually("the metric has it", || {
        replica.metric("trimtab_violations{") == 1.0
    });
    live.kubectl(
        &["set", "resources", "deployment/web", "--limits=memory=1Gi"],
        "",
    );
    installed.until("limits", |own| {
        own["status"]["violations"].as_u64().unwrap_or(0) == 0
    });
    eventually("the report is gone", || {
        report("reports.openreports.io").is_null()
    });
    assert_eq!(replica.metric("trimtab_violations{"), 0.0);
    let events = violation_events(live);
    assert_eq!((events.len(), &events[0]["count"]), (1, &json!(1)));
}

#[test]
fn a_tenants_defaults_come_and_go_with_its_label() {
    let Some(live) = Live::new() else { return };
    let (installed, spec) = install(live, "tenant-defaults");
    let live = &installed.live;
    let _replica = installed.start(&[]);
    installed.apply("tenant-defaults", &spec);

    let namespace = format!("Namespace/{}", live.namespace());
    let defaults = || {
        let labels = live.get(&namespace)["metadata"]["labels"].take();
        let is_labelled = labels["pod-security.kubernetes.io/warn"] == "baseline";
        live.all("ResourceQuota").len() + live.all("NetworkPolicy").len() + usize::from(is_labelled)
    };
    live.kubectl(&["label", &namespace, "tier=tenant"], "");
    eventually("it has all three", || defaults() == 3);
    live.kubectl(&["label", &namespace, "tier-"], "");
    eventually("it has none", || defaults() == 0);
}
