//! What the host does for a small SDK. The module answers with its Order's `spec.answer`.

use serde_json::{Value, json};

use super::*;
use crate::testing::{self, yaml};

const MANIFEST: &str = "
reconciles: [{apiVersion: example.com/v1, kind: Order, verbs: [patch, status]}]
children: {kinds: [{apiVersion: v1, kind: ConfigMap}]}
finalizer: example.com/clean-up
reportsViolations: true
";

/// Plays `steps` on the Order `a`, whose module answers with `answer` until a step changes that.
#[track_caller]
fn play(answer: &str, steps: &str) {
    let declared = manifest(&json!({"ok": yaml(MANIFEST)}).to_string()).unwrap();
    let logic = |input: &Input, view: &mut View| {
        let answer = input.object.value()["spec"]["answer"].to_string();
        plan(&answer, input, view)
    };
    let order = json!({"apiVersion": "example.com/v1", "kind": "Order", "metadata": {"name": "a"}, "spec": {"answer": yaml(answer)}});
    let story = json!({"objects": [order], "steps": yaml(steps)});
    testing::play(declared.check("m").unwrap(), logic, &story.to_string());
}

#[test]
fn an_answer_is_a_value_or_the_modules_own_error() {
    assert_eq!(answer::<u8>(r#"{"ok": 3}"#), Ok(3));
    for (text, message, retry, trap) in [
        (r#"{"error": "no"}"#, "no", false, false),
        (r#"{"error": "no", "retry": true}"#, "no", true, false),
        (
            r#"{"okay": 3}"#,
            "its answer is refused: unknown field `okay`",
            true,
            true,
        ),
        (
            r#"{"ok": [1, "2"]}"#,
            "its answer is refused: [1]: invalid type",
            true,
            true,
        ),
    ] {
        let fault = answer::<Vec<u8>>(text).unwrap_err();
        assert!(fault.message.starts_with(message), "{fault}");
        assert_eq!((fault.retry, fault.trap), (retry, trap), "{text}");
    }
}

#[test]
fn a_misspelt_key_does_not_widen_a_query() {
    let query = r#"{"apiVersion": "v1", "kind": "Pod", "labelSelector": "app=web"}"#;
    assert_eq!(
        calls::query(query).err().unwrap().message,
        "its call of `list` is refused: unknown field `labelSelector`"
    );
}

#[test]
fn the_request_names_the_module_the_time_and_the_children() {
    let declared = manifest(&json!({"ok": yaml(MANIFEST)}).to_string()).unwrap();
    let logic = |input: &Input, view: &mut View| {
        let told: Value = request(input, view)?.parse().unwrap();
        let typed: Value = crate::request_options(input, view)?.parse().unwrap();
        let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}});
        let wanted = json!({"children": [child], "status": {"json": told, "typed": typed}});
        plan(&json!({"ok": {"wanted": wanted}}).to_string(), input, view)
    };
    let story = "
objects: [{apiVersion: example.com/v1, kind: Order, metadata: {name: a}}]
steps:
  - expect:
      objects:
        - kind: Order
          status:
            json: {module: m, standing: active, nowMs: 1767225600000, children: [{kind: ConfigMap, name: c}]}
            typed: {writesAs: m, builtin: false, statusSubresource: true, children: [{name: c}]}
";
    testing::play(declared.check("m").unwrap(), logic, story);
}

#[test]
fn edits_of_the_status_build_on_each_other_and_name_the_generation() {
    let answer = "
ok:
  actions:
    - {verb: setStatus, body: {word: hello}}
    - {verb: setStatus, conditions: [{type: Said, status: true, reason: Asked}, {type: Heard, reason: Unsure}]}
";
    let steps = "
- expect:
    objects:
      - kind: Order
        status:
          word: hello
          observedGeneration: 1
          conditions:
            - {type: Said, status: 'True', observedGeneration: 1, lastTransitionTime: '2026-01-01T00:00:00Z'}
            - {type: Heard, status: Unknown}
- advance: 1h
- restart: true
- expect: {noWrites: true}
";
    play(answer, steps);
}

#[test]
fn the_finalizer_comes_and_goes_beside_others() {
    let steps = "
- patch: {kind: Order, metadata: {finalizers: [example.com/other]}}
- expect: {cel: [\"Order.a.metadata.finalizers == ['example.com/other', 'example.com/clean-up']\"]}
- patch: {kind: Order, spec: {answer: {ok: {actions: [{verb: removeFinalizer}]}}}}
- expect: {cel: [\"Order.a.metadata.finalizers == ['example.com/other']\"]}
";
    play("ok: {actions: [{verb: addFinalizer}]}", steps);
}

#[test]
fn wanted_children_are_made_kept_and_pruned_before_the_status_says_ready() {
    let answer = "
ok:
  wanted:
    reportReady: true
    status: {size: 2}
    children:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}
      - {verb: child, createOnly: true, target: {apiVersion: v1, kind: ConfigMap, namespace: default, name: fixed}, body: {data: {k: '1'}}}
";
    let steps = "
- expect:
    actions: [apply ConfigMap/dropped, apply ConfigMap/fixed, patch status Order/a]
    objects: [{kind: Order, status: {size: 2, conditions: [{type: Ready, status: 'True'}]}}]
- patch:
    kind: Order
    spec:
      answer:
        ok:
          wanted:
            status: {size: null}
            children:
              - {verb: child, createOnly: true, target: {apiVersion: v1, kind: ConfigMap, namespace: default, name: fixed}, body: {data: {k: '2'}}}
- expect:
    absent: [ConfigMap/dropped]
    objects:
      - {kind: ConfigMap, data: {k: '1'}}
      - {kind: Order, status: {size: null, observedGeneration: 2}}
";
    play(answer, steps);
}

#[test]
fn a_child_that_the_server_refuses_turns_ready_false() {
    let child = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, dta: {}}";
    let steps = "
- expect:
    errors: [dta]
    objects: [{kind: Order, status: {conditions: [{type: Ready, status: 'False', reason: WriteRefused}]}}]
";
    play(
        &format!("ok: {{wanted: {{reportReady: true, children: [{child}]}}}}"),
        steps,
    );
}

#[test]
fn violations_are_reported() {
    let steps = "[{expect: {violations: [{rule: small, message: it is big}]}}]";
    play(
        "ok: {violations: [{rule: small, message: it is big}]}",
        steps,
    );
}

#[test]
fn a_plan_that_breaks_the_contract_is_refused_whole() {
    for (given, cause) in [
        (
            "actions: [{verb: addFinalizer}, {}]",
            "action 1: it has no verb",
        ),
        ("actions: [{verb: setStatus, body: []}]", "must be a map"),
        (
            "actions: [{verb: setStatus, bindings: [{uid: {of: 0, pointer: /a}}]}]",
            "takes no binding",
        ),
        ("wanted: {childs: []}", "wanted.childs: unknown field"),
        (
            "wanted: {children: [{verb: apply}]}",
            "its verb must be `child`",
        ),
        (
            "wanted: {children: [{verb: child, retain: 1}]}",
            "a wanted child: retain: ",
        ),
        (
            "wanted: {children: [{apiVersion: v1, kind: ConfigMap}]}",
            trimtab_conventions::status::UNNAMED_CHILD,
        ),
        (
            "wanted: {children: [{apiVersion: v1, kind: Secret, metadata: {name: s}}]}",
            "not among the manifest's children",
        ),
    ] {
        let steps = json!([{"expect": {"errors": [cause], "noWrites": true}}]);
        play(&format!("ok: {{{given}}}"), &steps.to_string());
    }
}
