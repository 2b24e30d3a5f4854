//! `noHarm` on modules that change a ConfigMap's `data.size` while it has the label `big`.

use serde_json::{Value, json};
use trimtab_engine::{Action, Fault, Input, Logic, Operation, Permission, Plan, View};
use trimtab_model::Verb;

use super::details;

/// Gives the write for a ConfigMap, by whether it has the label.
enum Writer {
    Plain(fn(bool) -> Verb),
    /// It stands in for the host's patches of a mutation.
    Temporary(fn(bool) -> Verb),
}

impl Logic for Writer {
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View) {
        let (Self::Plain(verb_for) | Self::Temporary(verb_for)) = self;
        let verb = verb_for(input.object.label("big").is_some());
        let write = Operation::Write {
            verb,
            status: false,
        };
        let action = Action {
            is_temporary: matches!(self, Self::Temporary(_)),
            ..Action::new(input.object.key().clone(), write)
        };
        let plan = Plan {
            actions: vec![action],
            ..Plan::default()
        };
        (Ok(plan), view)
    }
}

/// What the oracle says once the user's size `s` has met the label and `edits`, and the label has gone.
fn findings(writer: Writer, edits: &[Value]) -> Vec<String> {
    let label = |value: Value| json!({"metadata": {"labels": {"big": value}}});
    let mut steps = Vec::new();
    for mut patch in [&[label(json!("yes"))], edits, &[label(Value::Null)]].concat() {
        patch["kind"] = "ConfigMap".into();
        steps.push(json!({"patch": patch}));
    }
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"size": "s"}});
    let scenario = json!({"oracles": ["noHarm"], "steps": steps});
    details(writer, &[Permission::Patch], object, scenario)
}

fn size(size: &str) -> Value {
    json!({"data": {"size": size}})
}

fn apply_while_big(is_big: bool) -> Verb {
    let body = if is_big { size("xl") } else { json!({}) };
    Verb::Apply { body, force: true }
}

fn patch_while_big(is_big: bool) -> Verb {
    Verb::MergePatch(if is_big { size("xl") } else { json!({}) })
}

#[test]
fn an_apply_that_gives_up_a_users_field_loses_its_value() {
    assert_eq!(
        findings(Writer::Plain(apply_while_big), &[])[1..],
        [r#"- data.size: "s""#]
    );
}

#[test]
fn a_mutation_must_go_back_to_the_users_last_value() {
    assert_eq!(
        findings(Writer::Temporary(patch_while_big), &[size("m")])[1..],
        [r#"- data.size: "m""#, r#"+ data.size: "xl""#]
    );
}

#[test]
fn a_mutation_that_is_undone_is_no_harm() {
    let undo = |is_big| Verb::MergePatch(size(if is_big { "xl" } else { "s" }));
    assert_eq!(findings(Writer::Temporary(undo), &[]), [""; 0]);
}

#[test]
fn a_plain_patch_is_meant_to_last() {
    assert_eq!(findings(Writer::Plain(patch_while_big), &[]), [""; 0]);
}

#[test]
fn an_edit_that_leaves_no_sign_need_not_win() {
    assert_eq!(
        findings(Writer::Plain(apply_while_big), &[size("xl")]),
        [""; 0]
    );
}
