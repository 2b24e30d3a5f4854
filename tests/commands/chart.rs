//! The chart gives what `manifests` does. `tests/installed` installs it.

use serde_json::{Value, json};
use trimtab_testkit::{Helm, Scratch, Trimtab, documents, openssl};

fn sorted(yaml: &str) -> Vec<Value> {
    let mut objects = documents(yaml);
    objects.sort_by_key(|own| format!("{} {}", own["kind"], own["metadata"]));
    objects
}

fn template(helm: &Helm, namespace: &str, values: &Value) -> Vec<Value> {
    sorted(&helm.with_values(&["template"], namespace, values).unwrap())
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|own| own["kind"] == kind)
        .unwrap_or(&Value::Null)
}

#[test]
fn each_value_gives_what_its_flag_gives() {
    let Some(helm) = Helm::offline() else { return };
    helm.try_run(&["lint", "--strict", "./chart"]).unwrap();
    let scratch = Scratch::default();
    openssl(
        &scratch,
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ca -keyout ca.key -out ca.crt",
    );
    openssl(&scratch, "pkey -in ca.key -pubout -out key.pub");
    let read = |name| std::fs::read_to_string(scratch.path(name)).unwrap();

    for (home, values, flags) in [
        ("trimtab", json!({}), ""),
        (
            "1234",
            json!({"replicas": 3, "shards": 8, "alerts": {"enabled": true}}),
            "--replicas=3 --shards=8 --alerts",
        ),
        (
            "lab",
            json!({"namespace": "lab", "moduleSelector": "host=lab"}),
            "-n lab --module-selector=host=lab",
        ),
        ("ops", json!({"namespace": "true"}), "-n true"),
        (
            "ops",
            json!({"moduleSelector": "!a,b!=c"}),
            "--module-selector=!a,b!=c",
        ),
        (
            "ops",
            json!({"moduleSelector": "!a,b"}),
            "--module-selector=!a,b",
        ),
        (
            "ops",
            json!({"history": {"size": "2Gi", "storageClass": "fast"}}),
            "--history-volume=2Gi --storage-class=fast",
        ),
        (
            "ops",
            json!({"history": {"size": "1Gi"}, "openshift": true}),
            "--history-volume --openshift",
        ),
        (
            "ops",
            json!({"image": {"repository": "r.example/t", "tag": "1.10"}}),
            "--image=r.example/t:1.10",
        ),
        (
            "ops",
            json!({"teams": {"registries": ["r.example/a"], "limits": {"fuel": 4_000_000_000u64, "modules": 0}}}),
            "--team-registry=r.example/a --team-limit=fuel=4G --team-limit=modules=0",
        ),
        (
            "ops",
            json!({"allowEnv": ["$(A)"], "allowProbe": ["tcp://db.example:1"], "plainHttp": ["r.example"]}),
            "--allow-env=$(A) --allow-probe=tcp://db.example:1 --plain-http=r.example",
        ),
        (
            "ops",
            json!({"registryCA": read("ca.crt"), "cosignKey": read("key.pub")}),
            "--registry-ca=ca.crt --cosign-key=key.pub",
        ),
    ] {
        let manifests = Trimtab::new(["manifests", "--only=crds,host", "--host-namespace", home]);
        let manifests = manifests
            .args(flags.split_whitespace())
            .folder(scratch.path(""));
        let expected = sorted(&manifests.run().exits(0).stdout);
        let found = template(&helm, home, &values);
        assert_eq!(found.len(), expected.len(), "{values}");
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "{values}");
        }
    }
}

#[test]
fn the_charts_own_values_reach_the_pod() {
    let Some(helm) = Helm::offline() else { return };
    let digest = format!("sha256:{}", "a".repeat(64));
    let values = json!({
        "image": {"repository": "r.example/t", "digest": digest},
        "imagePullSecrets": [{"name": "login"}],
        "resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "2Gi"}},
        "tolerations": [{"operator": "Exists"}],
        "podLabels": {"app.kubernetes.io/name": "other", "team": "platform"},
        "podDisruptionBudget": {"minAvailable": "50%"},
        "admission": {"enabled": false},
        "history": {"size": "1Gi"},
        "crds": false,
    });
    let on_openshift = ["template", "--api-versions=security.openshift.io/v1"];
    let objects = sorted(&helm.with_values(&on_openshift, "ops", &values).unwrap());
    let template = &of_kind(&objects, "StatefulSet")["spec"]["template"];
    let (pod, container) = (&template["spec"], &template["spec"]["containers"][0]);
    assert_eq!(container["image"], format!("r.example/t@{digest}"));
    assert_eq!(
        container["resources"],
        json!({"requests": {"cpu": "50m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}})
    );
    assert_eq!(pod["imagePullSecrets"], values["imagePullSecrets"]);
    assert_eq!(pod["tolerations"], values["tolerations"]);
    assert_eq!(
        template["metadata"]["labels"],
        json!({"app.kubernetes.io/name": "trimtab", "team": "platform"})
    );
    let budget = &of_kind(&objects, "PodDisruptionBudget")["spec"];
    assert!(budget["minAvailable"] == "50%" && budget["maxUnavailable"].is_null());
    assert!(
        of_kind(&objects, "Service").is_null()
            && of_kind(&objects, "CustomResourceDefinition").is_null()
    );
    // OpenShift's restricted-v2 assigns these, and refuses a Pod that names others.
    for field in [
        "runAsUser",
        "runAsGroup",
        "fsGroup",
        "seLinuxOptions",
        "admission",
    ] {
        assert!(!pod.to_string().contains(field), "{field}");
    }
}

#[test]
fn a_mistake_in_the_values_or_the_folder_is_refused() {
    let Some(helm) = Helm::offline() else { return };
    for (values, word) in [
        (json!({"replica": 1}), "replica"),
        (json!({"shards": 65}), "shards"),
        (
            json!({"image": {"repository": "r.example:5000/t:1"}}),
            "repository",
        ),
        (json!({"image": {"tag": 1.10}}), "tag"),
        (json!({"history": {"size": "1Mi"}}), "size"),
        (json!({"teams": {"limits": {"feul": 1}}}), "feul"),
    ] {
        let error = helm.with_values(&["template"], "ops", &values).unwrap_err();
        assert!(error.contains(word), "{error}");
    }

    let scratch = Scratch::default();
    let own = scratch.file("values.yaml", "mine");
    Trimtab::new(["chart", &scratch.path("")])
        .run()
        .exits(2)
        .logs("is not empty");
    assert_eq!(std::fs::read_to_string(own).unwrap(), "mine");

    let write = || Trimtab::new(["chart", &scratch.path("chart")]).run();
    write().exits(0);
    let edited = scratch.file("chart/values.yaml", "edited");
    write().exits(2).logs("is not empty");
    assert_eq!(std::fs::read_to_string(edited).unwrap(), "edited");
}
