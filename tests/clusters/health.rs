//! An owner's `Ready` and its Events tell the truth of its children and of its module.

use serde_json::{Value, json};
use trimtab_testkit::site::{self, policy, site};
use trimtab_testkit::{Live, World, condition};

stories! {
    a_decision_that_keeps_failing_shows_on_its_object,
    a_write_that_keeps_failing_gives_one_event,
    another_controllers_ready_is_left_alone,
    a_condition_goes_with_its_rule,
    a_stale_or_unsynced_child_is_not_ready,
}

const OPERATOR: &str = "
match: {apiVersion: test.trimtab.dev/v1, kind: Site, selector: '!unmanaged'}
rules:
  - name: main
    generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${object.metadata.name}'}, data: {a: '${object.spec.a}'}}
  - name: report
    status: {conditions: [{type: Ready, status: '${ready.main}'}]}";

fn ready(world: &dyn World, object: &str) -> Value {
    condition(&world.get(object), "Ready").clone()
}

fn warnings(world: &dyn World) -> Vec<Value> {
    let mut events = world.all("Event");
    events.retain(|event| event["type"] == "Warning");
    events
}

fn a_decision_that_keeps_failing_shows_on_its_object(world: &mut dyn World) {
    let module = policy(world, "p", OPERATOR);
    world.create(&site("a", json!({"a": "1"})));
    world.reconcile(&module);
    assert_eq!(ready(world, "Site/a")["status"], "True");

    world.patch("Site/a", json!({"spec": {"a": null}}));
    for _ in 0..2 {
        world.attempt(&["-m", &module], &[]).0.exits(1);
    }
    let failing = ready(world, "Site/a");
    assert_eq!(failing["status"], "False");
    assert!(
        failing["message"]
            .as_str()
            .unwrap()
            .contains("object.spec.a")
    );
    let events = warnings(world);
    assert_eq!(events.len(), 1, "{events:?}");
    assert_eq!(events[0]["reason"], "ReconcileFailed");

    world.patch("Site/a", json!({"spec": {"a": "2"}}));
    world.reconcile(&module);
    assert_eq!(ready(world, "Site/a")["status"], "True");
}

fn a_write_that_keeps_failing_gives_one_event(world: &mut dyn World) {
    let bad = "rules: [{name: r, generate: {apiVersion: v1, kind: ConfigMap, metadata: {name: Bad_Name}}}]";
    world.create(&site("a", json!({})));
    world
        .attempt(&["-m", &policy(world, "p", bad)], &[])
        .0
        .exits(1);
    let events = warnings(world);
    assert_eq!(events.len(), 1, "{events:?}");
    assert!(events[0]["message"].as_str().unwrap().contains("Bad_Name"));
    assert!(world.get("Site/a")["status"].is_null());
}

fn another_controllers_ready_is_left_alone(world: &mut dyn World) {
    let config = "rules: [{name: r, status: {conditions: [{type: Sized, status: '${object.spec.size > 0}'}]}}]";
    let module = policy(world, "p", config);
    world.create(&site("a", json!({"size": 1})));
    let theirs = json!({"type": "Ready", "status": "True", "reason": "Theirs"});
    world.patch("Site/a", json!({"status": {"conditions": [theirs]}}));
    world.reconcile(&module);
    world.patch("Site/a", json!({"spec": {"size": null}}));
    world.attempt(&["-m", &module], &[]).0.exits(1);
    assert_eq!(ready(world, "Site/a"), theirs);
    assert_eq!(warnings(world).len(), 1);
}

fn a_condition_goes_with_its_rule(world: &mut dyn World) {
    let module = policy(world, "p", OPERATOR);
    let unmanaged = json!({"metadata": {"labels": {"unmanaged": "true"}}});
    let theirs = json!({"type": "Ready", "status": "True", "reason": "Theirs"});
    world.create(&site("theirs", json!({})));
    world.patch("Site/theirs", unmanaged.clone());
    world.patch("Site/theirs", json!({"status": {"conditions": [theirs]}}));
    world.create(&site("a", json!({"a": "1"})));
    world.reconcile(&module);
    assert_eq!(ready(world, "Site/a")["status"], "True");

    world.patch("Site/a", unmanaged);
    world.reconcile(&module);
    assert_eq!(ready(world, "Site/a"), Value::Null);
    assert_eq!(ready(world, "Site/theirs"), theirs);
}

fn a_stale_or_unsynced_child_is_not_ready(world: &mut dyn World) {
    let config = |ready_when: &str| {
        format!(
            "
match: {{apiVersion: test.trimtab.dev/v1, kind: Site, name: a}}
rules:
  - name: main
    generate: {{apiVersion: test.trimtab.dev/v1, kind: Site, metadata: {{name: child}}, spec: '${{object.spec}}'}}
    {ready_when}
  - name: report
    status: {{conditions: [{{type: Ready, status: '${{ready.main}}'}}]}}"
        )
    };
    let by_phase = config("readyWhen: child.?status.phase.orValue('') == 'Up'");
    let by_phase = policy(world, "p", &by_phase);
    world.create(&site("a", json!({"v": 1})));
    world.reconcile(&by_phase);
    let status_after = |world: &mut dyn World, module: &str, status: Value| {
        world.patch("Site/child", json!({"status": status}));
        world.reconcile(module);
        ready(world, "Site/a")["status"].take()
    };
    let up = |generation: &str| json!({"observedGeneration": generation, "phase": "Up"});
    assert_eq!(status_after(world, &by_phase, up("1")), "True");
    world.patch("Site/a", json!({"spec": {"v": 2}}));
    assert_eq!(status_after(world, &by_phase, up("1")), "False");
    assert_eq!(status_after(world, &by_phase, up("2")), "True");

    let by_default = policy(world, "p", &config(""));
    for synced in ["False", "True"] {
        let conditions =
            json!([{"type": "Ready", "status": "True"}, {"type": "Synced", "status": synced}]);
        assert_eq!(
            status_after(world, &by_default, json!({"conditions": conditions})),
            synced
        );
    }
}

#[test]
fn a_removed_rules_condition_goes_from_a_keyed_list() {
    let Some(mut live) = Live::new() else { return };
    let item = json!({"type": "object", "required": ["type"], "properties": {"type": {"type": "string"}},
        "x-kubernetes-preserve-unknown-fields": true});
    let list = json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]});
    let status = json!({"type": "object", "properties": {"conditions": list}});
    let crd = site::crd("keyed.trimtab.dev", "Shelf", Some(status)).to_string();
    live.kubectl(&["apply", "-f", "-"], &crd);
    live.kubectl(&["wait", "--for=condition=Established", "-f", "-"], &crd);
    live.create(
        "{apiVersion: keyed.trimtab.dev/v1, kind: Shelf, metadata: {name: a}, spec: {a: 1}}",
    );
    let theirs = json!({"status": {"conditions": [{"type": "Theirs", "status": "True"}]}});
    live.patch("Shelf/a", theirs);

    for kind in ["Old", "New"] {
        let config = format!(
            "match: {{apiVersion: keyed.trimtab.dev/v1, kind: Shelf}}
rules: [{{name: r, status: {{conditions: [{{type: {kind}, status: true}}]}}}}]"
        );
        live.reconcile(&policy(&live, "p", &config));
    }
    let conditions = live.get("Shelf/a")["status"]["conditions"].take();
    let types = conditions
        .as_array()
        .unwrap()
        .iter()
        .map(|own| &own["type"]);
    assert_eq!(Vec::from_iter(types), ["Theirs", "New"]);
}
