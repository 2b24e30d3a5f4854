//! The output that programs read. Fields may be added here, and never changed or removed.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use trimtab_admission::Route;
pub use trimtab_api::API_VERSION;
use trimtab_engine::{Access, Binding, Enforcement, Module, Random, Secrets};
use trimtab_files::Place;
use trimtab_journal::{Record, StepRecord, Violation, event_body};
use trimtab_loader::Loaded;
use trimtab_model::{Key, Object, Verb};

/// The fields of these structs are in the order of their names, as those of a JSON map are.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision<'a> {
    actions: Vec<Action<'a>>,
    error: Option<String>,
    module: &'a str,
    object: Reference<'a>,
    reason: String,
    requeue_seconds: Option<f64>,
    violations: Vec<PlacedViolation>,
}

/// A violation, and where its object starts in the input.
#[derive(Serialize)]
struct PlacedViolation {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(flatten)]
    violation: Violation,
}

impl Decision<'_> {
    /// Gives each violation the place of its object.
    pub fn at(mut self, place: Option<&Place>) -> Self {
        for violation in &mut self.violations {
            violation.file = place.map(|own| own.file.clone());
            violation.line = place.and_then(|own| own.line);
        }
        self
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference<'a> {
    api_version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    kind: &'a str,
    name: &'a str,
    namespace: Option<&'a str>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Action<'a> {
    api_version: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bindings: Vec<Value>,
    body: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confirmed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    force: Option<bool>,
    index: usize,
    kind: &'a str,
    name: &'a str,
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    propagation_policy: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    random: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<String>,
    subresource: Option<&'static str>,
    verb: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

fn optional(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn reference(key: &Key) -> Reference<'_> {
    Reference {
        api_version: &key.kind.api_version,
        cluster: optional(&key.kind.cluster),
        kind: &key.kind.name,
        name: &key.name,
        namespace: optional(&key.namespace),
    }
}

pub fn decision<'a>(record: &'a Record<'_>) -> Decision<'a> {
    let (reason, error) = match record.reason() {
        Ok(reason) => (reason, None),
        Err(cause) => (String::new(), Some(cause)),
    };
    let unplaced = |violation| PlacedViolation {
        file: None,
        line: None,
        violation,
    };
    Decision {
        actions: record.steps_that_act().map(action).collect(),
        error,
        module: record.module(),
        object: reference(record.object()),
        reason,
        requeue_seconds: record.requeue().map(|wait| wait.as_secs_f64()),
        violations: Violation::all_of(record)
            .into_iter()
            .map(unplaced)
            .collect(),
    }
}

fn action(step: StepRecord<'_>) -> Action<'_> {
    let target = reference(step.target());
    let mut action = Action {
        api_version: target.api_version,
        bindings: step.bindings().iter().map(binding).collect(),
        changes: step.foreseen_pointers(),
        cluster: target.cluster,
        confirmed: step.confirmation().map(|verdict| verdict.is_ok()),
        index: step.index,
        kind: target.kind,
        name: target.name,
        namespace: target.namespace,
        random: step.random().iter().map(random).collect(),
        refusal: step.refusal(),
        subresource: step.is_status().then_some("status"),
        verb: step.verb(),
        warnings: step.warnings(),
        ..Action::default()
    };
    if let Some(event) = step.event() {
        action.body = event_body(&event);
    }
    if let Some(mut verb) = step.write() {
        action.body = verb.body_mut().map(Value::take).unwrap_or_default();
        match verb {
            Verb::Apply { force, .. } => action.force = Some(force),
            Verb::MergePatch(_) => action.patch_type = Some("merge"),
            Verb::JsonPatch(_) => action.patch_type = Some("json"),
            Verb::Delete(propagation) => action.propagation_policy = Some(propagation.policy()),
            Verb::Create(_) | Verb::Get => {}
        }
    }
    action
}

fn binding(binding: &Binding) -> Value {
    json!({"index": binding.action, "value": binding.source.name(), "pointer": binding.pointer})
}

fn random(random: &Random) -> Value {
    json!({"pointer": random.pointer, "length": random.length, "alphabet": random.alphabet})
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

fn admission(module: &Module) -> Option<Value> {
    let admission = module.admission?;
    let route = |route: Route| {
        json!({
            "name": route.rule,
            "enforcedBy": if route.obstacle.is_some() { "Webhook" } else { "ValidatingAdmissionPolicy" },
            "cause": route.obstacle.map(|own| own.to_string()),
            "onlyAtAdmission": route.needs_request,
        })
    };
    let routes = trimtab_admission::routes(module, &Default::default());
    Some(json!({
        "violations": admission.violations.map(|own| match own {
            Enforcement::Deny => "deny",
            Enforcement::Warn => "warn",
        }),
        "mutate": admission.mutates,
        "failurePolicy": if admission.fails_closed { "Fail" } else { "Ignore" },
        "rules": Vec::from_iter(routes.into_iter().map(route)),
    }))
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
        "admission": module.and_then(admission),
    })
}
