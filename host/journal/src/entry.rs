//! One decision as it is recorded: `trimtab.dev/v1`, kinds `Decision` and `Results`.
//!
//! Later versions read these, so a field may be added here, with a default, and never changed or removed.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_engine::{self as engine, Action, Decision, Observation, Operation, Report, Secrets};
use trimtab_model::schema::Origin;
use trimtab_model::{Key, Kind, Object, Verb, diff};

/// Names an object, or with no name a kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    api_version: String,
    kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    cluster: String,
}

impl Reference {
    /// It as a key.
    pub fn key(&self) -> Key {
        Kind::new(&self.api_version, &self.kind)
            .in_cluster(&self.cluster)
            .key(&self.namespace, &self.name)
    }
}

impl From<&Key> for Reference {
    fn from(
        Key {
            kind,
            namespace,
            name,
        }: &Key,
    ) -> Self {
        let [api_version, kind, cluster, namespace, name] = [
            &kind.api_version,
            &kind.name,
            &kind.cluster,
            namespace,
            name,
        ]
        .map(|text| text.to_string());
        Self {
            api_version,
            kind,
            namespace,
            name,
            cluster,
        }
    }
}

/// A decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its number in its journal.
    pub id: u64,
    /// The time that the module was given.
    pub time: Timestamp,
    /// The module, as it was set up.
    pub module: Module,
    /// The reconciled object.
    pub object: Reference,
    pub(crate) standing: String,
    /// Why the decision was due.
    pub woken_by: Vec<String>,
    pub(crate) failures: Vec<Failure>,
    /// Every answer that it got.
    pub reads: Reads,
    pub(crate) kinds: Vec<KindFacts>,
    /// What the module returned: `reason`, `requeueMs` and `actions`, or `error`.
    pub plan: Value,
    /// What became of the plan. None means that the host ended before it knew, or wrote nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Results>,
}

/// A module and its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Module {
    /// The name that it ran under.
    pub name: String,
    /// The name that it wrote under.
    pub writes_as: String,
    /// Where its component came from.
    pub source: String,
    /// `sha256:` and its component's digest.
    pub digest: String,
    /// Its config.
    pub config: Value,
    /// Other clusters, with the namespace that it was kept to in each.
    pub clusters: BTreeMap<String, Option<String>>,
    /// What it could probe.
    pub probe_targets: Vec<String>,
    /// A ReconcileModule's `limits`.
    pub limits: Value,
    /// Whether it only decided.
    pub shadow: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub action: usize,
    pub target: Reference,
    pub cause: String,
    pub message: String,
    pub generation: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KindFacts {
    #[serde(flatten)]
    pub kind: Reference,
    pub plural: String,
    pub namespaced: bool,
    pub status: bool,
}

/// What a decision read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reads {
    /// The objects, whole. One that was missing is null.
    pub objects: Vec<(Reference, Value)>,
    /// The lists. Their items are among the objects.
    pub lists: Vec<List>,
    /// The probes' results by target.
    pub probes: BTreeMap<String, Probed>,
    pub(crate) changes: Vec<(Reference, Vec<String>)>,
    /// The objects in which Secret values were masked.
    pub redacted: Vec<Reference>,
}

/// One call of `list`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct List {
    /// The kind and the namespace.
    pub of: Reference,
    /// The label selector.
    pub selector: String,
    /// An owner's uid.
    pub owner: Option<String>,
    /// How many objects it gave.
    pub found: usize,
}

/// A probe's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Probed {
    /// No result yet.
    Pending,
    /// The host did not probe.
    Unavailable,
    /// The connection opened.
    Connected,
    /// The status, the body in base64, and whether there was more.
    Replied(u16, String, bool),
    /// The cause.
    Failed(String),
}

/// What became of a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    /// The decision's number.
    pub id: u64,
    /// One for each action that was reached.
    pub outcomes: Vec<Outcome>,
}

/// What became of one action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// `done`, `skipped`, `failed` or `dropped`.
    pub outcome: String,
    /// Why it failed or was dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What it changed. A creation or deletion is one change, with an empty path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}

/// One changed field.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldChange {
    /// Its path.
    pub path: String,
    /// Its old value.
    pub before: Option<Value>,
    /// Its new value.
    pub after: Option<Value>,
}

fn action(action: &Action, secrets: &Secrets) -> Value {
    let mut value = json!({"verb": action.verb(), "target": Reference::from(&action.target)});
    let mut set = |name: &str, given: Value| {
        if ![Value::Null, json!(false), json!([]), json!({})].contains(&given) {
            value[name] = given;
        }
    };
    match &action.operation {
        Operation::Event(event) => set(
            "body",
            json!({"type": event.type_name(), "reason": secrets.scrub(&event.reason), "message": secrets.scrub(&event.message)}),
        ),
        Operation::Assert => {}
        Operation::Write { verb, status } => {
            set(
                "body",
                json!(
                    verb.body()
                        .map(|body| secrets.redact(&action.target.kind, "", body))
                ),
            );
            set("status", json!(status));
            set(
                "force",
                json!(matches!(verb, Verb::Apply { force: true, .. })),
            );
            set(
                "propagation",
                json!(if let Verb::Delete(propagation) = verb {
                    Some(propagation.policy())
                } else {
                    None
                }),
            );
        }
    }
    set("uid", json!(action.guard.uid));
    set("resourceVersion", json!(action.guard.resource_version));
    set("absent", json!(action.guard.absent));
    set("independent", json!(action.independent));
    set("preflight", json!(action.preflight));
    let bound = action
        .bindings
        .iter()
        .map(|bound| json!({"pointer": bound.pointer, "value": bound.source.name(), "index": bound.action}));
    let random = action.random.iter().map(|random| json!({"pointer": random.pointer, "value": "random", "length": random.length, "alphabet": random.alphabet}));
    set("bindings", bound.chain(random).collect());
    value
}

/// What a module returned, without Secret values. Equal plans give equal JSON.
pub(crate) fn plan(decision: &Decision, secrets: &Secrets) -> Value {
    match &decision.result {
        Err(fault) => json!({"error": secrets.scrub(&fault.message)}),
        Ok(planned) => json!({
            "reason": secrets.scrub(&planned.reason),
            "requeueMs": planned.requeue.map(|wait| wait.as_millis() as u64),
            "actions": Vec::from_iter(planned.steps.iter().map(|step| action(&step.action, secrets))),
        }),
    }
}

impl Entry {
    /// The record of `decision`.
    pub fn new(id: u64, decision: &Decision) -> Self {
        let (input, secrets) = (&decision.input, decision.secrets());
        let (module, limits) = (&input.module, input.module.limits);
        let kinds =
            BTreeSet::from_iter(module.manifest.scopes().map(|scope| &scope.kind)).into_iter();
        let facts = |kind: &Kind| {
            let info =
                Some(decision.catalog.get(kind)).filter(|info| info.origin != Origin::Unknown)?;
            Some(KindFacts {
                kind: (&kind.key("", "")).into(),
                plural: info.plural.clone(),
                namespaced: info.namespaced,
                status: info.status,
            })
        };
        let failure = |failure: &engine::Failure| Failure {
            action: failure.action,
            target: (&failure.target).into(),
            cause: format!("{:?}", failure.cause).to_lowercase(),
            message: failure.message.clone(),
            generation: failure.generation,
        };
        Self {
            id,
            time: input.now,
            module: Module {
                name: module.name.to_string(),
                writes_as: module.writes_as.to_string(),
                source: module.source.to_string(),
                digest: module.digest.to_string(),
                config: module.config.parse().unwrap_or_default(),
                clusters: module.clusters.clone(),
                probe_targets: module
                    .probe_targets
                    .0
                    .iter()
                    .map(ToString::to_string)
                    .collect(),
                limits: json!({"fuel": limits.fuel, "memory": limits.memory, "reads": limits.reads, "actions": limits.actions,
                    "planSize": limits.plan_bytes, "logSize": limits.log_bytes}),
                shadow: module.shadow,
            },
            object: input.object.key().into(),
            standing: format!("{:?}", input.standing).to_lowercase(),
            woken_by: input.woken.iter().map(ToString::to_string).collect(),
            failures: input.failures.iter().map(failure).collect(),
            reads: Reads::new(&decision.reads, &secrets),
            kinds: kinds.filter_map(facts).collect(),
            plan: plan(decision, &secrets),
            results: None,
        }
    }

    /// Its reason, or its error.
    pub fn reason(&self) -> &str {
        self.plan["reason"]
            .as_str()
            .or(self.plan["error"].as_str())
            .unwrap_or_default()
    }

    /// Each action, with its target and what became of it.
    pub fn actions(&self) -> impl Iterator<Item = (&Value, Key, Option<&Outcome>)> {
        self.plan["actions"]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .filter_map(|(index, action)| {
                let outcome = self
                    .results
                    .as_ref()
                    .and_then(|results| results.outcomes.get(index));
                Some((
                    action,
                    Reference::deserialize(&action["target"]).ok()?.key(),
                    outcome,
                ))
            })
    }

    /// It as a line of a journal.
    pub fn line(&self) -> String {
        line("Decision", self)
    }
}

pub(crate) fn line(kind: &str, body: &impl Serialize) -> String {
    let body = serde_json::to_string(body).unwrap_or_default();
    format!(
        "{{\"apiVersion\":\"trimtab.dev/v1\",\"kind\":\"{kind}\",{}\n",
        &body[1..]
    )
}

impl Reads {
    fn new(reads: &engine::Reads, secrets: &Secrets) -> Self {
        let mut objects: BTreeMap<_, _> = reads
            .objects
            .iter()
            .map(|(key, object)| (key, object.as_ref()))
            .collect();
        objects.extend(
            reads
                .lists
                .values()
                .flatten()
                .map(|object| (object.key(), Some(object))),
        );
        let mut redacted = Vec::new();
        let mut record = |(key, object): (&Key, Option<&Object>)| {
            let whole = object.map(Object::whole).unwrap_or_default();
            let shown = secrets.redact(&key.kind, "", &whole);
            redacted.extend((shown != whole).then(|| key.into()));
            (key.into(), shown)
        };
        let probed = |observation: &Observation| match observation {
            Observation::Pending => Probed::Pending,
            Observation::Unavailable => Probed::Unavailable,
            Observation::Connected => Probed::Connected,
            Observation::Replied {
                status,
                body,
                truncated,
            } => Probed::Replied(*status, BASE64_STANDARD.encode(body), *truncated),
            Observation::Failed(cause) => Probed::Failed(secrets.scrub(cause)),
        };
        let list = |(query, found): (&engine::Query, &Vec<Object>)| List {
            of: (&query.kind.key(&query.namespace, "")).into(),
            selector: query.selector.to_string(),
            owner: query.owner.as_deref().map(String::from),
            found: found.len(),
        };
        Self {
            objects: objects.into_iter().map(&mut record).collect(),
            lists: reads.lists.iter().map(list).collect(),
            probes: reads
                .probes
                .iter()
                .map(|(check, seen)| (secrets.scrub(&check.address.to_string()), probed(seen)))
                .collect(),
            changes: reads
                .changes
                .iter()
                .map(|(key, pointers)| (key.into(), pointers.clone()))
                .collect(),
            redacted,
        }
    }
}

impl Results {
    /// What became of the plan in `report`.
    pub fn new(id: u64, report: &Report) -> Self {
        let secrets = report.decision.secrets();
        let outcome = |(step, outcome): (&engine::Step, &engine::Outcome)| {
            let kind = &step.action.target.kind;
            let (outcome, message, changes) = match outcome {
                engine::Outcome::Skipped => ("skipped", None, Vec::new()),
                engine::Outcome::Failed(failure) => {
                    ("failed", Some(failure.message.clone()), Vec::new())
                }
                engine::Outcome::Dropped(cause) => {
                    ("dropped", Some(secrets.scrub(cause)), Vec::new())
                }
                engine::Outcome::Done { before, after } => {
                    let [before, after] = [before, after].map(|object| {
                        object
                            .as_ref()
                            .filter(|_| step.shown.is_some())
                            .map(Object::value)
                    });
                    (
                        "done",
                        None,
                        diff::objects(
                            &report.decision.catalog.get(kind),
                            before.as_ref(),
                            after.as_ref(),
                        ),
                    )
                }
            };
            Outcome {
                outcome: outcome.into(),
                message,
                changes: changes
                    .iter()
                    .map(|change| FieldChange::new(change, kind, &secrets))
                    .collect(),
            }
        };
        Self {
            id,
            outcomes: report.steps().map(outcome).collect(),
        }
    }
}

impl FieldChange {
    /// A change to an object of `kind`, without Secret values.
    pub fn new(change: &diff::Change, kind: &Kind, secrets: &Secrets) -> Self {
        let [before, after] = [&change.before, &change.after].map(|value| {
            value
                .as_ref()
                .map(|value| secrets.redact(kind, &change.pointer, value))
        });
        Self {
            path: secrets.scrub(&change.path),
            before,
            after,
        }
    }
}
