//! Two clusters, offline.

use serde_json::json;
use trimtab_testkit::{Scratch, Trimtab, example, example_document};

use crate::{NOW, item, resource};

/// `workload` and `version-annotation`, with the operand in the namespace `hosted` of a management cluster.
pub fn hosted(scratch: &Scratch) -> [String; 2] {
    scratch.file(
        "management.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: oauth-config}}",
    );
    ["workload", "version-annotation"].map(|name| {
        let mut spec = example_document(&format!("{name}/module.yaml"))["spec"].take();
        (spec["config"]["cluster"], spec["config"]["version"]) =
            (json!("management"), json!("4.18.0"));
        spec["config"].as_object_mut().unwrap().remove("secrets");
        spec["clusters"] =
            json!({"management": {"namespace": "hosted", "files": ["management.yaml"]}});
        resource(scratch, name, spec)
    })
}

#[test]
fn an_operand_in_another_cluster_settles_and_its_dump_reads_back() {
    let scratch = Scratch::default();
    let [workload, version] = hosted(&scratch);
    let on = |command, state: &str| {
        Trimtab::new([
            command, "--now", NOW, "-f", state, "-m", &workload, "-m", &version,
        ])
    };
    let plan = on("plan", &example("workload"))
        .args(["-o", "json"])
        .run()
        .exits(0)
        .json();
    assert_eq!(plan["decisions"][0]["actions"][0]["cluster"], "management");

    let list = on("simulate", &example("workload"))
        .args(["-o", "json"])
        .run()
        .exits(0)
        .json();
    let deployment = item(&list, "Deployment", "oauth-openshift");
    assert_eq!(
        [
            &deployment["trimtab.dev/cluster"],
            &deployment["metadata"]["namespace"]
        ],
        ["management", "hosted"]
    );
    assert_eq!(
        deployment["metadata"]["annotations"]["release.openshift.io/version"],
        "4.18.0"
    );
    assert_eq!(
        item(&list, "Authentication", "cluster")["status"]["generations"][1]["lastGeneration"],
        2
    );
    on("plan", "-")
        .stdin(list.to_string())
        .run()
        .exits(0)
        .prints("No changes, from 2 decisions");
}
