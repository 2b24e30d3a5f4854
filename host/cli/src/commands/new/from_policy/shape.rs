//! Refuses a field that the conversion does not know, since to pass over it might change a verdict.

use std::mem::discriminant;

use serde_json::{Value, json};

use super::findings::Findings;
use super::source::Source;

/// In a shape, this key stands for any key.
const ANY_KEY: &str = "*";

pub fn check(source: &Source<'_>, findings: &mut Findings) {
    let policy = policy(source.is_kyverno());
    compare(source.spec(), &policy, "spec", findings);
    let binding = json!({
        "policyName": "",
        "paramRef": {"name": "", "namespace": "", "selector": selector(), "parameterNotFoundAction": ""},
        "matchResources": match_resources(),
        "validationActions": ["Deny|Warn|Audit"],
    });
    compare(
        &source.binding["spec"],
        &binding,
        "the binding's spec",
        findings,
    );
}

fn policy(is_kyverno: bool) -> Value {
    let named = json!([{"name": "", "expression": ""}]);
    let mut shape = json!({
        "matchConstraints": match_resources(),
        "matchConditions": named,
        "variables": named,
        "validations": [{"expression": "", "message": "", "messageExpression": "", "reason": ""}],
        "auditAnnotations": [{"key": "", "valueExpression": ""}],
        "failurePolicy": "Fail|Ignore",
    });
    if is_kyverno {
        let switch = json!({"enabled": true});
        shape["validationActions"] = json!(["Deny|Warn|Audit"]);
        shape["evaluation"] =
            json!({"mode": "Kubernetes", "admission": switch, "background": switch});
        shape["autogen"] =
            json!({"podControllers": {"controllers": [""]}, "validatingAdmissionPolicy": switch});
        shape["webhookConfiguration"] = json!({"timeoutSeconds": 0});
    } else {
        shape["paramKind"] = json!({"apiVersion": "", "kind": ""});
    }
    shape
}

fn match_resources() -> Value {
    let rules = json!([{
        "apiGroups": [""],
        "apiVersions": [""],
        "resources": [""],
        "resourceNames": [""],
        "operations": ["CREATE|UPDATE|DELETE|CONNECT|*"],
        "scope": "Cluster|Namespaced|*",
    }]);
    json!({
        "resourceRules": rules,
        "excludeResourceRules": rules,
        "namespaceSelector": selector(),
        "objectSelector": selector(),
        "matchPolicy": "Equivalent|Exact",
    })
}

fn selector() -> Value {
    json!({
        "matchLabels": {ANY_KEY: ""},
        "matchExpressions": [{"key": "", "operator": "In|NotIn|Exists|DoesNotExist", "values": [""]}],
    })
}

/// A `shape` is a sample of the value. A text in it lists the choices, or is empty to allow any.
fn compare(value: &Value, shape: &Value, path: &str, findings: &mut Findings) {
    match (value, shape) {
        (Value::Null, _) => {}
        (Value::Object(fields), Value::Object(known)) => {
            for (key, field) in fields {
                let path = format!("{path}.{key}");
                match known.get(key).or(known.get(ANY_KEY)) {
                    Some(shape) => compare(field, shape, &path, findings),
                    None => findings.refuse(&path, "this field is unknown"),
                }
            }
        }
        (Value::Array(items), Value::Array(sample)) => {
            for (index, item) in items.iter().enumerate() {
                compare(item, &sample[0], &format!("{path}[{index}]"), findings);
            }
        }
        (Value::String(text), Value::String(choices)) if !choices.is_empty() => {
            if !choices.split('|').any(|choice| choice == text) {
                let choices = choices.replace('|', " or ");
                findings.refuse(path, &format!("it is `{text}`, and must be {choices}"));
            }
        }
        _ if discriminant(value) == discriminant(shape) => {}
        _ => findings.refuse(path, &format!("it must be {}", type_of(shape))),
    }
}

fn type_of(shape: &Value) -> &'static str {
    match shape {
        Value::Object(_) => "a map",
        Value::Array(_) => "a list",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) | Value::Null => "text",
    }
}
