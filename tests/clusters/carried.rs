//! CRDs that a module carries.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde_json::{Value, json};
use trimtab_sdk::{Crd, Kind};
use trimtab_testkit::{Live, Trimtab, World, documents, eventually, example};

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct Spec {
    size: Size,
    fallback: Option<Size>,
    #[serde(default)]
    count: u8,
    inner: Option<Inner>,
    anything: Option<Value>,
    by_name: Option<BTreeMap<String, Inner>>,
    tags: Option<BTreeSet<String>>,
    pair: Option<(String, u32)>,
    source: Option<Source>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
enum Size {
    /// One Pod.
    Small,
    /// Many.
    Large,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Inner {
    ratio: f64,
    next: Option<Box<Inner>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
enum Source {
    Url(String),
    Git { branch: String },
}

#[test]
fn the_server_takes_a_derived_crd_and_holds_objects_to_it() {
    let Some(live) = Live::new() else { return };
    let crd =
        Crd::new::<Spec>(&Kind::new("derived.example.com/v1", "Thing"), "things").status::<Inner>();
    live.kubectl(
        &["create", "--warnings-as-errors", "-f", "-"],
        &json!(crd).to_string(),
    );
    let create = |spec: &Value| {
        let metadata = json!({"name": "a", "namespace": live.namespace()});
        let thing = json!({"apiVersion": "derived.example.com/v1", "kind": "Thing", "metadata": metadata, "spec": spec});
        live.plane.try_kubectl(
            &["create", "--dry-run=server", "-o", "json", "-f", "-"],
            &thing.to_string(),
        )
    };
    eventually("it is served", || create(&json!({"size": "Small"})).is_ok());

    let mut spec = json!({"size": "Large", "fallback": "Small", "inner": {"ratio": 0.5, "next": {"ratio": 1}},
        "anything": [{"a": 1}], "by_name": {"a": {"ratio": 2}}, "tags": ["a"], "pair": ["a", 1],
        "source": {"Git": {"branch": "main"}}});
    let stored: Value = create(&spec).unwrap().parse().unwrap();
    spec["count"] = 0.into();
    assert_eq!(stored["spec"], spec);

    for (field, value) in [
        ("size", json!("Huge")),
        ("fallback", json!("Huge")),
        ("count", json!(256)),
        ("inner", json!({})),
    ] {
        let mut bad = spec.clone();
        bad[field] = value;
        assert!(create(&bad).unwrap_err().contains(&format!("spec.{field}")));
    }
}

#[test]
fn the_commands_print_a_carried_crd_and_use_it_unless_a_file_has_another() {
    let module = example("website/module.yaml");
    let crd = documents(
        &Trimtab::new(["inspect", "--crds", &module])
            .run()
            .exits(0)
            .stdout,
    )
    .remove(0);
    assert_eq!(crd["metadata"]["name"], "websites.example.com");
    let manifests = Trimtab::new(["manifests", "-m", &module]).run().exits(0);
    let printed = documents(&manifests.stdout);
    let printed = printed.iter().find(|own| own["spec"] == crd["spec"]);
    let annotations = &printed.unwrap()["metadata"]["annotations"];
    assert_eq!(annotations["helm.sh/resource-policy"], "keep");
    assert_eq!(manifests.stderr, "");

    let site = json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "a"},
        "spec": {"image": "a", "port": 0}});
    let plan = |state: String| {
        Trimtab::new(["plan", "-f", "-", "-m", &module])
            .stdin(state)
            .run()
    };
    plan(site.to_string()).logs("does not fit its CRD: spec.port");
    let lenient = crd.to_string().replace(r#""minimum":1"#, r#""minimum":0"#);
    assert!(
        !plan(format!("{lenient}\n{site}"))
            .stderr
            .contains("does not fit")
    );
}
