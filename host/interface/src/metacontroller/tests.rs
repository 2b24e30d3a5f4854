//! The adapter on the memory cluster. The hook answers as its Order's spec tells it to.

use super::*;
use crate::testing::{self, merged, yaml};

const CONFIG: &str = "
kinds: {orders: Order}
related: [{apiVersion: v1, resource: secrets}, {apiVersion: v1, resource: nodes}]
controller:
  kind: CompositeController
  metadata: {name: orders}
  spec:
    generateSelector: true
    parentResource: {apiVersion: example.com/v1, resource: orders}
    childResources:
      - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
      - {apiVersion: v1, resource: pods, updateStrategy: {method: Recreate}}
    hooks:
      sync: {version: v2, webhook: {path: /sync}}
      customize: {version: v2, webhook: {path: /customize}}
";

struct Obedient<'a>(&'a mut View);

impl Webhook for Obedient<'_> {
    fn post(&mut self, path: &str, request: &Value) -> Result<Value, Fault> {
        assert_eq!(request["controller"]["metadata"]["name"], "orders");
        let parent = request.get("parent").unwrap_or(&request["object"]);
        let spec = &parent["spec"];
        let shown = |key: &str| {
            let groups = request[key].as_object().into_iter().flatten();
            let names = groups.flat_map(|(_, group)| group.as_object().unwrap().keys());
            Vec::from_iter(names.cloned()).join(" ")
        };
        let status = json!({"children": shown("children"), "related": shown("related")});
        let mut response = json!({"status": status});
        match path {
            "/customize" => return Ok(json!({"relatedResources": spec["related"]})),
            "/finalize" => response["finalized"] = shown("children").is_empty().into(),
            _ if spec["sync"].is_object() => json_patch::merge(&mut response, &spec["sync"]),
            _ => {}
        }
        Ok(response)
    }

    fn view(&mut self) -> &mut View {
        self.0
    }
}

/// Plays `story` with the Order `a`, which has `spec`. `change` is a merge patch of the controller.
#[track_caller]
fn play(change: &str, spec: &str, story: &str) {
    let config = merged(yaml(CONFIG), json!({"controller": yaml(change)}));
    let adapter = Adapter::new(&config.to_string()).unwrap();
    let manifest = adapter.manifest("m").unwrap();

    let mut story = yaml(story);
    let metadata = json!({"name": "a", "uid": "uid-a"});
    let order = json!({"apiVersion": "example.com/v1", "kind": "Order", "metadata": metadata, "spec": yaml(spec)});
    let others = story["objects"].as_array().into_iter().flatten().cloned();
    story["objects"] = others.chain([order]).collect();
    let logic = move |input: &Input, view: &mut View| adapter.plan(input, &mut Obedient(view));
    testing::play(manifest, logic, &story.to_string());
}

fn pod(name: &str, image: &str) -> Value {
    let containers = json!([{"name": "c", "image": image}]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers}})
}

fn wanting(children: &[Value]) -> Value {
    json!({"sync": {"children": children}})
}

#[test]
fn each_update_strategy_treats_an_outdated_child_in_its_own_way() {
    for (method, actions, image) in [
        (
            "OnDelete",
            json!({"noActions": ["apply Pod", "delete Pod"]}),
            "c:1",
        ),
        (
            "InPlace",
            json!({"actions": ["apply Pod/p"], "noActions": ["delete Pod"]}),
            "c:2",
        ),
        (
            "Recreate",
            json!({"actions": ["delete Pod/p", "apply Pod/p"]}),
            "c:2",
        ),
    ] {
        let rule =
            json!({"apiVersion": "v1", "resource": "pods", "updateStrategy": {"method": method}});
        let end = json!({"kind": "Pod", "metadata": {"labels": {"controller-uid": "uid-a"}}, "spec": {"containers": [{"image": image}]}});
        let story = json!({"steps": [
            {"patch": {"kind": "Order", "spec": wanting(&[pod("p", "c:2")])}},
            {"expect": merged(actions, json!({"objects": [end]}))},
        ]});
        play(
            &json!({"spec": {"childResources": [rule]}}).to_string(),
            &wanting(&[pod("p", "c:1")]).to_string(),
            &story.to_string(),
        );
    }
}

#[test]
fn a_rolling_update_waits_for_the_status_checks_of_each_child() {
    let change = "
spec:
  childResources:
    - apiVersion: v1
      resource: pods
      updateStrategy: {method: RollingInPlace, statusChecks: {conditions: [{type: Warm, status: 'True'}]}}
";
    let both = |image| wanting(&[pod("p", image), pod("q", image)]);
    let warm = json!({"conditions": [{"type": "Warm", "status": "True"}]});
    let story = json!({"steps": [
        {"patch": {"kind": "Order", "spec": both("c:2")}},
        {"expect": {"actions": ["apply Pod/p"], "noActions": ["apply Pod/q"]}},
        {"patch": {"kind": "Pod", "metadata": {"name": "p"}, "status": warm}},
        {"expect": {"actions": ["apply Pod/q"]}},
    ]});
    play(change, &both("c:1").to_string(), &story.to_string());
}

#[test]
fn recreate_leaves_a_users_namesake() {
    let story = json!({
        "objects": [pod("p", "users:1")],
        "steps": [{"expect": {"errors": ["Pod"], "noActions": ["delete Pod"], "objects": [pod("p", "users:1")]}}],
    });
    let spec = wanting(&[pod("p", "c:1")]);
    play("{}", &spec.to_string(), &story.to_string());
}

#[test]
fn only_a_parent_rule_that_asks_for_it_ignores_changes_of_status() {
    for ignores in [false, true] {
        let spec = json!({"parentResource": {"ignoreStatusChanges": ignores}});
        let config = merged(yaml(CONFIG), json!({"controller": {"spec": spec}}));
        let manifest = Adapter::new(&config.to_string()).unwrap().manifest("m");
        let ignored = manifest.unwrap().ignores_status_of;
        assert_eq!(ignored.iter().any(|kind| &*kind.name == "Order"), ignores);
    }
}

#[test]
fn a_child_from_before_the_move_that_the_hook_never_wanted_stays_until_finalize() {
    let story = "
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: old
      labels: {controller-uid: uid-a}
      ownerReferences: [{apiVersion: example.com/v1, kind: Order, name: a, uid: uid-a, controller: true}]
steps:
  - expect:
      objects:
        - {kind: Order, metadata: {finalizers: [metacontroller.io/compositecontroller-orders]}, status: {children: default/old}}
  - delete: Order/a
  - expect: {actions: [delete ConfigMap/old], absent: [Order/a]}
";
    let change = "spec: {hooks: {finalize: {version: v2, webhook: {path: /finalize}}}}";
    play(change, "{}", story);
}

#[test]
fn a_decorator_marks_its_attachments_and_labels_the_objects_that_it_selects() {
    let change = "
kind: DecoratorController
spec:
  generateSelector: null
  parentResource: null
  resources: [{apiVersion: example.com/v1, resource: orders, annotationSelector: {matchAnnotations: {decorate: 'yes'}}}]
";
    let spec = "sync: {labels: {seen: 'yes'}, attachments: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]}";
    let story = "
steps:
  - expect: {reasons: [its annotations do not match], noWrites: true}
  - patch: {kind: Order, metadata: {annotations: {decorate: 'yes'}}}
  - expect:
      objects:
        - {kind: Order, metadata: {labels: {seen: 'yes'}}}
        - {kind: ConfigMap, metadata: {annotations: {metacontroller.k8s.io/decorator-controller: orders}}}
";
    play(change, spec, story);
}

#[test]
fn a_hook_is_shown_the_related_objects_that_it_asks_for_and_may_see() {
    let objects = yaml(
        "
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {shares: 'yes'}}}
- {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: shop}}
- {apiVersion: v1, kind: Secret, metadata: {name: b, labels: {app: web}}}
- {apiVersion: v1, kind: Secret, metadata: {name: c}}
",
    );
    for (version, rule, expected) in [
        ("v1", "{}", Ok("b c")),
        ("v1", "names: [c]", Ok("c")),
        ("v1", "labelSelector: {matchLabels: {app: web}}", Ok("b")),
        ("v1", "namespace: shop", Err("which is not the parent's")),
        ("v1", "namespaceSelector: {}", Err("needs `version: v2`")),
        ("v2", "{}", Ok("default/b default/c shop/a")),
        (
            "v2",
            "namespaceSelector: {matchLabels: {shares: 'yes'}}",
            Ok("shop/a"),
        ),
        (
            "v2",
            "{resource: nodes, namespaceSelector: {}}",
            Err("is cluster-scoped"),
        ),
        (
            "v2",
            "resource: services",
            Err("resource: services} to `related`"),
        ),
        (
            "v2",
            "selector: {}",
            Err("the customize hook's response is not valid"),
        ),
    ] {
        let hooks = json!({"sync": {"version": version}, "customize": {"version": version}});
        let rule = merged(
            json!({"apiVersion": "v1", "resource": "secrets"}),
            yaml(rule),
        );
        let expect = match expected {
            Ok(names) => json!({"objects": [{"kind": "Order", "status": {"related": names}}]}),
            Err(cause) => json!({"errors": [cause], "noWrites": true}),
        };
        play(
            &json!({"spec": {"hooks": hooks}}).to_string(),
            &json!({"related": [rule]}).to_string(),
            &json!({"objects": objects, "steps": [{"expect": expect}]}).to_string(),
        );
    }
}

#[test]
fn a_misspelt_key_in_a_response_deletes_no_child() {
    let story = "
steps:
  - patch: {kind: Order, spec: {sync: {children: null, childs: []}}}
  - expect: {errors: [\"the sync hook's response is not valid: `childs`\"], count: {Pod: 1}}
";
    play("{}", &wanting(&[pod("p", "c:1")]).to_string(), story);
}
