//! The native peer of `plan`: it reads the file, calls the module's function, and prints the same JSON.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use serde_json::value::RawValue;
use serde_json::{Value, json};
use trimtab_sdk::export::{self, wit};
use trimtab_sdk::patterns::version_annotation;

/// Calls `version-annotation`, compiled natively.
pub fn decide(object: String) -> wit::Plan {
    let request = wit::Request {
        module: "version-annotation".into(),
        object,
        cluster: None,
        standing: wit::Standing::Active,
        config: "{}".into(),
        now_ms: 0,
        failures: Vec::new(),
        clusters: Vec::new(),
        options: Some(
            r#"{"writesAs": "version-annotation", "builtin": true, "statusSubresource": true}"#
                .into(),
        ),
    };
    export::reconcile(request, version_annotation::reconcile).unwrap()
}

fn reference(target: &wit::ObjectRef) -> Value {
    json!({"apiVersion": target.kind.api_version, "kind": target.kind.kind, "namespace": target.namespace, "name": target.name})
}

fn action((index, action): (usize, &wit::Action)) -> Value {
    let mut value = reference(&action.target);
    value["index"] = index.into();
    value["subresource"] = Value::Null;
    match &action.operation {
        wit::Operation::Patch(wit::Patch::Merge(text)) => {
            let body: Value = text.parse().unwrap();
            let names = body["metadata"]["annotations"].as_object().unwrap().keys();
            let pointer =
                |name: &String| format!("/metadata/annotations/{}", name.replace('/', "~1"));
            value["changes"] = names.map(pointer).collect();
            value["verb"] = "patch".into();
            value["patchType"] = "merge".into();
            value["body"] = body;
        }
        wit::Operation::Event(event) => {
            value["verb"] = "event".into();
            value["body"] =
                json!({"type": "Normal", "reason": event.reason, "message": event.message});
        }
        _ => unreachable!("the module only patches"),
    }
    value
}

/// `path` holds JSON Deployments that all need their version.
pub fn run(path: &str) {
    let text = std::fs::read_to_string(path).unwrap();
    let mut decisions = BTreeMap::new();
    for object in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let plan = decide(object.unwrap().get().into());
        let target = &plan.actions[0].target;
        let decision = json!({
            "module": "version-annotation",
            "object": reference(target),
            "reason": plan.reason,
            "error": null,
            "requeueSeconds": null,
            "violations": [],
            "actions": Value::from_iter(plan.actions.iter().enumerate().map(action)),
        });
        decisions.insert(
            target.name.clone(),
            format!("{decision:#}").replace('\n', "\n    "),
        );
    }

    let decisions = Vec::from_iter(decisions.into_values()).join(",\n    ");
    let mut out = BufWriter::new(std::io::stdout().lock());
    let head = "{\n  \"apiVersion\": \"trimtab.dev/v1\",\n  \"decisions\": [";
    writeln!(out, "{head}\n    {decisions}\n  ]\n}}").unwrap();
}
