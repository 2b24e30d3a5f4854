//! multi-operator-manager's protocol.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab_testkit::{Output, Scratch, Server, Trimtab, documents, example, example_document};

use crate::{NOW, act, clusters, resource};

const OPERATOR: &str = "cluster-scoped-resources/operator.openshift.io/authentications";
const OPERAND: &str = "namespaces/openshift-authentication/apps/deployments";

/// The workload example as must-gather lays it out, with no CRD.
fn gather(scratch: &Scratch) {
    for mut object in documents(&std::fs::read_to_string(example("workload/state.yaml")).unwrap()) {
        let kind = object["kind"].as_str().unwrap().to_owned();
        object["metadata"]["resourceVersion"] = "40".into();
        let list = json!({"apiVersion": object["apiVersion"], "kind": format!("{kind}List"), "items": [object]});
        scratch.file(
            &format!("in/namespaces/openshift-authentication/core/{kind}.yaml"),
            list.to_string(),
        );
    }
    let discovery = json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": [{"metadata": {}}]});
    scratch.file("in/aggregated-discovery-api.yaml", discovery.to_string());
}

fn pass(scratch: &Scratch, command: &str, modules: &str, flags: &[&str]) -> Output {
    let command = [
        command,
        "--input-dir",
        &scratch.path("in"),
        "--output-dir",
        &scratch.path("out"),
        "--now",
        NOW,
    ];
    Trimtab::new(command)
        .args(flags)
        .env("TRIMTAB_MODULES", modules)
        .run()
}

/// The output's files by path, without the digest in their names, and without Events.
fn tree(scratch: &Scratch) -> BTreeMap<String, Value> {
    let files = walkdir::WalkDir::new(scratch.path("out"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let read = |entry: walkdir::DirEntry| {
        let (path, name) = (
            entry.path().strip_prefix(scratch.path("out")).unwrap(),
            entry.file_name().to_str().unwrap(),
        );
        let path = if entry.depth() > 2 {
            path.with_file_name(&name[5..])
        } else {
            path.into()
        };
        (
            path.display().to_string(),
            documents(&std::fs::read_to_string(entry.path()).unwrap()).remove(0),
        )
    };
    files
        .map(read)
        .filter(|(path, _)| !path.contains("/core/events/"))
        .collect()
}

#[test]
fn a_generation_is_withheld_and_the_next_pass_records_it() {
    let (scratch, module) = (Scratch::default(), example("workload/module.yaml"));
    gather(&scratch);
    pass(&scratch, "apply-configuration", &module, &[]).exits(0);
    let first = tree(&scratch);
    let file =
        |part: &str| &first[&format!("UserWorkload/Apply/{OPERAND}/{part}-oauth-openshift.yaml")];
    assert_eq!(
        *file("metadata"),
        json!({"action": "Apply", "resourceType": {"Group": "apps", "Version": "v1", "Resource": "deployments"}, "generateName": "",
            "namespace": "openshift-authentication", "name": "oauth-openshift", "mame": "oauth-openshift", "fieldManager": "trimtab/oauth-server", "controllerInstanceName": "oauth-server"})
    );
    assert_eq!(
        *file("options"),
        json!({"fieldManager": "trimtab/oauth-server", "force": true})
    );
    assert_eq!(
        first["controller-results.yaml"],
        json!({"controllerResults": [{"controllerName": "oauth-server", "status": "Succeeded"}]})
    );
    let binding = &first["UserWorkload/trimtab-bindings.yaml"]["actions"][0]["bindings"][0];
    assert_eq!(
        (&binding["pointer"], &binding["of"]["name"], first.len()),
        (
            &json!("/status/generations/1/lastGeneration"),
            &json!("oauth-openshift"),
            5
        )
    );

    // A Deployment that states no generation gives none to record.
    let mut deployment = file("body").clone();
    for (generation, files) in [(Value::Null, 2), (json!(7), 4)] {
        deployment["metadata"]["generation"] = generation;
        scratch.file(
            &format!("in/{OPERAND}/oauth-openshift.yaml"),
            deployment.to_string(),
        );
        pass(&scratch, "apply-configuration", &module, &[]).exits(0);
        assert_eq!(tree(&scratch).len(), files);
    }
    let patch = &tree(&scratch)[&format!("UserWorkload/PatchStatus/{OPERATOR}/body-cluster.yaml")];
    assert_eq!(
        (
            &patch["status"]["generations"][1]["lastGeneration"],
            &patch["metadata"]
        ),
        (&json!(7), &json!({"resourceVersion": "40"}))
    );
}

#[test]
fn live_modules_have_their_own_command() {
    let (scratch, server) = (
        Scratch::default(),
        Server::start(|_| "200 OK\r\n\r\n".into()),
    );
    gather(&scratch);
    let mut spec = example_document("endpoint-health/module.yaml")["spec"].take();
    (spec["config"]["url"], spec["probeTargets"]) =
        (json!(server.url("/")), json!([server.url("/")]));
    let both = format!(
        "{},{}",
        example("workload/module.yaml"),
        resource(&scratch, "health", spec)
    );
    let results = || {
        Vec::from_iter((0..2).map(|n| {
            tree(&scratch)["controller-results.yaml"]["controllerResults"][n]["status"].clone()
        }))
    };

    pass(&scratch, "apply-configuration", &both, &[])
        .exits(2)
        .logs("health is a live module");
    pass(
        &scratch,
        "apply-configuration",
        &both,
        &["--controllers", "helth"],
    )
    .exits(2)
    .logs("did you mean `health`?");
    pass(
        &scratch,
        "apply-configuration",
        &both,
        &["--controllers", "-health,*"],
    )
    .exits(0);
    assert!(results() == ["Skipped", "Succeeded"] && server.paths().is_empty());
    pass(&scratch, "apply-configuration-live", &both, &[]).exits(0);
    let patch = &tree(&scratch)[&format!("UserWorkload/PatchStatus/{OPERATOR}/body-cluster.yaml")];
    assert!(
        results() == ["Succeeded", "Skipped"]
            && patch["status"]["conditions"][0]["status"] == "True"
    );
}

#[test]
fn requests_and_resources_are_filed_under_their_cluster() {
    let scratch = Scratch::default();
    gather(&scratch);
    let modules = clusters::hosted(&scratch).join(",");
    pass(&scratch, "apply-configuration", &modules, &[]).exits(0);
    assert!(tree(&scratch).contains_key(
        "Management/Apply/namespaces/hosted/apps/deployments/body-oauth-openshift.yaml"
    ));

    let list = |command| {
        documents(
            &Trimtab::new([command])
                .env("TRIMTAB_MODULES", &modules)
                .run()
                .exits(0)
                .stdout,
        )
        .remove(0)
    };
    let operand = json!({"group": "apps", "version": "v1", "resource": "deployments", "namespace": "hosted", "name": "oauth-openshift"});
    let (inputs, outputs) = (
        list("input-resources")["applyConfigurationResources"].take(),
        list("output-resources"),
    );
    assert_eq!(
        outputs["managementResources"],
        json!({"exactResources": [operand], "eventingNamespaces": ["hosted"]})
    );
    assert_eq!(
        outputs["userWorkloadResources"]["exactResources"][0]["resource"],
        "authentications"
    );
    assert_eq!(
        (
            &inputs["exactResources"][2],
            &inputs["labelSelectedResources"][0]["resource"]
        ),
        (&operand, &json!("daemonsets"))
    );
}

#[test]
fn a_failed_decision_is_in_the_results() {
    let scratch = Scratch::default();
    scratch.file(
        "in/state.json",
        format!("{}{}", act("error"), act("behave")),
    );
    pass(
        &scratch,
        "apply-configuration",
        &scratch.module("unruly"),
        &[],
    )
    .exits(1);
    let files = tree(&scratch);
    assert_eq!(
        files["controller-results.yaml"]["controllerResults"][0]["errors"],
        json!([{"message": "ConfigMap default/error: it cannot be done"}])
    );
    assert_eq!(
        files["UserWorkload/Patch/namespaces/default/core/configmaps/body-behave.yaml"],
        json!({"data": {"result": "done"}})
    );
}
