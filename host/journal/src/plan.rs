//! What a module returned, as it is recorded. A replay compares plans in this form.

use serde_json::{Value, json};
use trimtab_engine::{Action, Decision, Operation, Secrets};
use trimtab_model::Verb;

use crate::reference::Reference;

/// The plan or the error of `decision`, without Secret values. Equal plans give equal JSON.
pub(crate) fn to_json(decision: &Decision, secrets: &Secrets) -> Value {
    let planned = match &decision.result {
        Ok(planned) => planned,
        Err(fault) => {
            let record = json!({"error": secrets.scrub(&fault.message)});
            return with_violations(record, decision, secrets);
        }
    };

    let mut actions = Vec::new();
    for step in &planned.steps {
        actions.push(action_to_json(&step.action, secrets));
    }
    let record = json!({
        "reason": secrets.scrub(&planned.reason),
        "requeueMs": planned.requeue.map(|wait| wait.as_millis() as u64),
        "actions": actions,
    });
    with_violations(record, decision, secrets)
}

/// They are left out when there are none, so that old records stay equal.
fn with_violations(mut record: Value, decision: &Decision, secrets: &Secrets) -> Value {
    if decision.violation_count() > 0 {
        record["violations"] = violations_to_json(decision, secrets);
    }
    record
}

/// The violations of `decision`, each as `{rule, message}`.
pub fn violations_to_json(decision: &Decision, secrets: &Secrets) -> Value {
    let violations = decision.violations(secrets).into_iter();
    violations
        .map(|own| json!({"rule": own.rule, "message": own.message}))
        .collect()
}

fn action_to_json(action: &Action, secrets: &Secrets) -> Value {
    let mut record = json!({
        "verb": action.verb(),
        "target": Reference::from(&action.target),
        "status": action.is_status(),
        "uid": action.guard.uid,
        "resourceVersion": action.guard.resource_version,
        "absent": action.guard.absent,
        "independent": action.independent,
        "preflight": action.preflight,
        "bindings": bindings_to_json(action),
    });

    match &action.operation {
        Operation::Assert => {}
        Operation::Event(event) => {
            record["body"] = json!({
                "type": event.type_name(),
                "reason": secrets.scrub(&event.reason),
                "message": secrets.scrub(&event.message),
            });
        }
        Operation::Write { verb, .. } => {
            if let Some(body) = verb.body() {
                record["body"] = secrets.redact(&action.target.kind, "", body);
            }
            match verb {
                Verb::Apply { force, .. } => record["force"] = json!(force),
                Verb::Delete(propagation) => record["propagation"] = json!(propagation.policy()),
                _ => {}
            }
        }
    }

    // With empty fields left out, a field that is added later leaves old records equal.
    if let Value::Object(fields) = &mut record {
        fields.retain(|_, value| !is_empty(value));
    }
    record
}

fn bindings_to_json(action: &Action) -> Vec<Value> {
    let mut bindings = Vec::new();
    for binding in &action.bindings {
        bindings.push(json!({
            "pointer": binding.pointer,
            "value": binding.source.name(),
            "index": binding.action,
        }));
    }
    for random in &action.random {
        bindings.push(json!({
            "pointer": random.pointer,
            "value": "random",
            "length": random.length,
            "alphabet": random.alphabet,
        }));
    }
    bindings
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}
