//! `plan --live` judges a write by the schema that the server publishes.

use serde_json::json;
use trimtab_testkit::{Live, Scratch};

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crates.validation.trimtab.dev}
spec:
  group: validation.trimtab.dev
  scope: Namespaced
  names: {kind: Crate, plural: crates}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size:
                  type: integer
                  x-kubernetes-validations: [{rule: self >= oldSelf, message: cannot shrink}]
                sealed: {type: boolean, default: false}
              x-kubernetes-validations: [{rule: '!self.sealed'}]
";

#[test]
fn a_live_plan_foretells_the_servers_refusal() {
    let Some(live) = Live::new() else { return };
    live.kubectl(&["apply", "-f", "-"], CRD);
    live.kubectl(&["wait", "--for=condition=Established", "-f", "-"], CRD);
    crate::parity::define_gadgets(live.plane);
    let owner = json!({"apiVersion": "parity.trimtab.dev/v1", "kind": "Gadget"});
    let mut gadget = owner.clone();
    gadget["metadata"] = json!({"name": "a"});
    live.kubectl(&["create", "-f", "-"], &gadget.to_string());

    let child = |size: i64| {
        json!({
            "apiVersion": "validation.trimtab.dev/v1",
            "kind": "Crate",
            "metadata": {"name": "a"},
            "spec": {"size": size},
        })
    };
    let scratch = Scratch::default();
    let module = |size: i64| {
        let config = json!({"owner": owner, "children": [{"template": child(size)}]});
        let resource = json!({
            "apiVersion": "trimtab.dev/v1",
            "kind": "ReconcileModule",
            "metadata": {"name": "crates"},
            "spec": {"source": "builtin:generation-gate", "config": config},
        });
        scratch.file("module.yaml", resource.to_string())
    };
    live.trimtab(&["run", "--once", "-m", &module(2)])
        .run()
        .exits(0);

    let message = "Crate.validation.trimtab.dev \"a\" is invalid: \
        spec.size: Invalid value: \"integer\": cannot shrink";
    live.trimtab(&["plan", "--live", "-m", &module(1)])
        .run()
        .prints(&format!("would be refused: {message}"));
    live.trimtab(&["run", "--once", "-m", &module(1)])
        .run()
        .logs(message);
    let growing = live
        .trimtab(&["plan", "--live", "-m", &module(3)])
        .run()
        .exits(0)
        .prints("spec.size");
    assert!(!growing.stdout.contains("refused"), "{}", growing.stdout);
}
