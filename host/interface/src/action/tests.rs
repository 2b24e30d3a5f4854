//! An action, in both spellings.

use serde_json::{Value, json};
use trimtab_model::{Kind, Propagation, Verb};

use super::*;
use crate::error::parse;
use crate::json::action::JsonAction;

fn map(name: &str) -> Key {
    Kind::new("v1", "ConfigMap").key("shop", name)
}

/// The action of a JSON module that decides about the ConfigMap `own`.
fn of_json(given: &Value) -> Result<engine::Action, Invalid> {
    let object = Object::new("", trimtab_model::write::identity(&map("own"))).unwrap();
    parse::<JsonAction>(&given.to_string())?.alone(&object)
}

fn of_options(operation: Operation, options: &Value) -> Result<engine::Action, Invalid> {
    let action = Action {
        target: map("own"),
        operation,
        precondition: Precondition::default(),
        bindings: Vec::new(),
        independent: false,
        options: ActionOptions::read(Options::read(Some(&options.to_string()))?)?,
    };
    action.check()
}

fn write(verb: Verb) -> Operation {
    Operation::Write {
        verb,
        status: false,
    }
}

#[test]
fn each_verb_is_an_operation_with_options() {
    let apply = |force| {
        let body = json!({});
        write(Verb::Apply { body, force })
    };
    let patch = write(Verb::MergePatch(json!({})));
    let kept = json!([ObjectRef::of(&map("kept"))]);
    for (given, operation, options) in [
        (
            json!({"verb": "create"}),
            write(Verb::Create(json!({}))),
            json!({}),
        ),
        (
            json!({"verb": "apply", "force": true}),
            apply(true),
            json!({"child": null}),
        ),
        (
            json!({"verb": "jsonPatch", "body": []}),
            write(Verb::JsonPatch(json!([]))),
            json!({}),
        ),
        (
            json!({"verb": "delete", "propagation": "Orphan"}),
            write(Verb::Delete(Propagation::Orphan)),
            json!({}),
        ),
        (json!({"verb": "mutate"}), patch, json!({"mutation": {}})),
        (
            json!({"verb": "apply", "preflight": true, "leaveAlone": ["/a"]}),
            apply(false),
            json!({"preflight": true, "leaveAlone": ["/a"]}),
        ),
        (
            json!({"verb": "child", "retain": true}),
            apply(true),
            json!({"child": {"retain": true}}),
        ),
        (
            json!({"verb": "child", "createOnly": true}),
            apply(true),
            json!({"child": {"createOnly": true}}),
        ),
        (
            json!({"verb": "pruneChildren", "keep": kept}),
            Operation::Assert,
            json!({"prune": {"keep": kept}}),
        ),
    ] {
        let typed = of_options(operation, &options).unwrap();
        assert_eq!(of_json(&given).unwrap(), typed);
    }
}

#[test]
fn a_target_a_precondition_and_bindings_arrive_whole() {
    let action = of_json(&json!({
        "verb": "patch",
        "onStatus": true,
        "target": ObjectRef::of(&map("other")),
        "precondition": {"uid": "1", "resourceVersion": "2"},
        "independent": true,
        "preflight": true,
        "final": true,
        "leaveAlone": ["/a/*"],
        "bindings": [
            {"generation": {"of": 1, "pointer": "/g"}},
            {"uid": {"of": 2, "pointer": "/u"}},
            {"random": {"key": "pin", "length": 4, "alphabet": "01"}},
        ],
    }))
    .unwrap();

    assert_eq!(action.target, map("other"));
    assert!(action.is_status() && action.independent && action.preflight && action.is_final);
    assert_eq!(action.guard.uid.as_deref(), Some("1"));
    assert_eq!(action.guard.resource_version.as_deref(), Some("2"));
    assert_eq!(action.leave_alone[0].as_str(), "/a/*");
    let bound = action.bindings.iter();
    assert_eq!(
        Vec::from_iter(bound.map(|own| (own.source, own.action, &*own.pointer))),
        [(Source::Generation, 1, "/g"), (Source::Uid, 2, "/u")]
    );
    assert_eq!(action.random[0].pointer, "/data/pin");
}

#[test]
fn an_action_that_breaks_the_contract_is_refused() {
    let patch_if = |precondition| json!({"verb": "patch", "precondition": precondition});
    for (given, cause) in [
        (json!({}), "it has no verb"),
        (json!({"verb": "patch", "bdy": {}}), "unknown field `bdy`"),
        (
            json!({"verb": "delete", "onStatus": true}),
            "only an apply or a patch",
        ),
        (json!({"verb": "setStatus"}), "only a plan can hold"),
        (
            json!({"verb": "apply", "leaveAlone": ["a"]}),
            "not a JSON pointer",
        ),
        (patch_if(json!({"uid": ""})), "may not be empty"),
        (patch_if(json!({"resourceVersion": ""})), "may not be empty"),
    ] {
        let refusal = of_json(&given).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{given}: {refusal}");
    }

    let misspelt = json!({"apiVersion": "v1", "kind": "Secret", "name": "a", "clustr": "edge"});
    for (options, cause) in [
        (json!({"child": {}, "mutation": {}}), "exclude each other"),
        (
            json!({"preflight": "true"}),
            "the option `preflight` is not valid",
        ),
        (
            json!({"prune": {"keep": [misspelt]}}),
            "unknown field `clustr`",
        ),
        (
            json!({"childState": true}),
            "does not know the option `childState`",
        ),
    ] {
        let refusal = of_options(Operation::Assert, &options).unwrap_err();
        assert!(refusal.to_string().contains(cause), "{options}: {refusal}");
    }
}

#[test]
fn the_options_of_a_question_say_what_it_asks() {
    for (options, expected) in [
        (json!({}), "changes"),
        (json!({"child": {}, "childState": false}), "changes"),
        (json!({"child": {}, "childState": true}), "state"),
        (json!({"writersOf": ["spec", "replicas"]}), "spec.replicas"),
        (
            json!({"writersOf": ["spec"], "child": {}}),
            "this host does not know the option `writersOf`",
        ),
    ] {
        let text = options.to_string();
        let asked = match Options::read(Some(&text)).and_then(Question::read) {
            Ok(Question::Changes(_)) => "changes".into(),
            Ok(Question::ChildState(_)) => "state".into(),
            Ok(Question::Writers(path)) => path.join("."),
            Err(refusal) => refusal.to_string(),
        };
        assert_eq!(asked, expected);
    }
}
