//! The output that programs read. Fields may be added here, and never changed or removed.

use serde_json::{Value, json};
use trimtab_engine::{Access, Decision, Forecast, Module, Operation, Secrets, Step};
use trimtab_model::{Key, Object, Verb};

pub use trimtab_api::API_VERSION;
use trimtab_loader::Loaded;

fn optional(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn reference(key: &Key) -> Value {
    let mut value = json!({"apiVersion": key.kind.api_version, "kind": key.kind.name, "namespace": optional(&key.namespace), "name": key.name});
    if let Some(cluster) = optional(&key.kind.cluster) {
        value["cluster"] = cluster.into();
    }
    value
}

pub fn decision(decision: &Decision, secrets: &Secrets) -> Value {
    let steps = decision
        .steps()
        .iter()
        .enumerate()
        .filter(|(_, step)| !matches!(step.forecast, Forecast::Nothing));
    json!({
        "module": decision.input.module.name,
        "object": reference(decision.input.object.key()),
        "reason": decision.result.as_ref().map(|planned| secrets.scrub(&planned.reason)).unwrap_or_default(),
        "error": decision.result.as_ref().err().map(|fault| secrets.scrub(&fault.message)),
        "requeueSeconds": decision.result.as_ref().ok().and_then(|planned| planned.requeue).map(|wait| wait.as_secs_f64()),
        "violations": trimtab_journal::violations_to_json(decision, secrets),
        "actions": Vec::from_iter(steps.map(|(index, step)| action(decision, index, step, secrets))),
    })
}

fn action(decision: &Decision, index: usize, step: &Step, secrets: &Secrets) -> Value {
    let (action, mut value) = (&step.action, reference(&step.action.target));
    value["index"] = index.into();
    value["verb"] = action.verb().into();
    value["subresource"] = action.is_status().then_some("status").into();
    value["body"] = match (&action.operation, step.shown.as_ref().and_then(Verb::body)) {
        (Operation::Event(event), _) => {
            json!({"type": event.type_name(), "reason": secrets.scrub(&event.reason), "message": secrets.scrub(&event.message)})
        }
        (_, Some(body)) => secrets.redact(&action.target.kind, "", body),
        (_, None) => Value::Null,
    };
    match &step.shown {
        Some(Verb::Apply { force, .. }) => value["force"] = (*force).into(),
        Some(Verb::MergePatch(_)) => value["patchType"] = "merge".into(),
        Some(Verb::JsonPatch(_)) => value["patchType"] = "json".into(),
        Some(Verb::Delete(propagation)) => value["propagationPolicy"] = propagation.policy().into(),
        _ => {}
    }
    if let Forecast::Changes { changes, .. } = &step.forecast {
        value["changes"] = changes
            .iter()
            .map(|change| secrets.scrub(&change.pointer))
            .collect();
    }
    if !action.bindings.is_empty() {
        let bindings = action
            .bindings
            .iter()
            .map(|b| json!({"index": b.action, "value": b.source.name(), "pointer": b.pointer}));
        value["bindings"] = bindings.collect();
    }
    if !action.random.is_empty() {
        let random = action.random.iter().map(
            |own| json!({"pointer": own.pointer, "length": own.length, "alphabet": own.alphabet}),
        );
        value["random"] = random.collect();
    }
    if let Some(refusal) = decision.refusal(step) {
        value["refusal"] = secrets.scrub(&refusal.message).into();
    }
    let warnings = step.warnings();
    if !warnings.is_empty() {
        value["warnings"] = warnings.iter().map(|text| secrets.scrub(text)).collect();
    }
    if step.confirmation.is_some() {
        value["confirmed"] = step.why_unconfirmed().is_none().into();
    }
    value
}

/// Every object, whole but for what `secrets` masks.
pub fn list<'a>(objects: impl Iterator<Item = &'a Object>, secrets: &Secrets) -> Value {
    let item = |object: &Object| {
        let mut value = secrets.redact(&object.key().kind, "", &object.whole());
        if let Some(cluster) = optional(&object.key().kind.cluster) {
            value[trimtab_files::CLUSTER_FIELD] = cluster.into();
        }
        value
    };
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects.map(item))})
}

pub fn module(loaded: &Loaded, module: Option<&Module>) -> Value {
    let access = |Access { scope, writes }: &Access| {
        json!({
            "apiVersion": scope.kind.api_version,
            "kind": scope.kind.name,
            "cluster": optional(&scope.kind.cluster),
            "namespaces": scope.namespaces,
            "names": scope.names,
            "selector": optional(&scope.selector.to_string()),
            "verbs": Vec::from_iter(["read"].into_iter().chain(writes.iter().map(|write| write.name()))),
        })
    };
    let manifest = module.map(|Module { manifest, .. }| {
        json!({
            "reconciles": Vec::from_iter(manifest.reconciles.iter().map(access)),
            "access": Vec::from_iter(manifest.access.iter().map(access)),
            "resyncSeconds": manifest.resync.map(|period| period.as_secs()),
            "finalizer": manifest.finalizer,
            "reportsViolations": manifest.reports_violations,
            "crds": manifest.crds,
            "childrenFinalizer": manifest.children.as_ref().map(|children| &children.finalizer),
        })
    });
    json!({
        "name": loaded.name,
        "module": loaded.info.name,
        "version": loaded.info.version,
        "description": loaded.info.description,
        "world": loaded.component.world().name(),
        "digest": loaded.digest,
        "size": loaded.bytes.len(),
        "config": loaded.config,
        "configSchema": loaded.info.config_schema,
        "manifest": manifest,
    })
}
