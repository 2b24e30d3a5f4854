//! One decision as it is recorded: the kind `Decision`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_engine::{self as engine, Decision, Secrets};
use trimtab_model::schema::Origin;
use trimtab_model::{Key, Object};

use crate::plan::{Action, Plan};
use crate::reads::{self, Reads};
use crate::record::Record;
use crate::reference::Reference;
use crate::results::{Outcome, Results};
use crate::{line, words};

/// What stands for a part of an entry that has been abridged.
const LEFT_OUT: &str = "(too large)";

/// All that a replay needs of a decision, apart from the component and the values of Secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its number in its journal. Numbers rise, and skip some after a restart.
    pub id: u64,
    /// The time that the module was given.
    pub time: Timestamp,
    /// The module, as it was set up.
    pub module: Module,
    /// The reconciled object.
    pub object: Reference,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) before_restore: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) restored_dependents: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) witnessed: Vec<(Reference, Value)>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) living_modules: BTreeSet<String>,
    pub(crate) standing: String,
    /// Why the decision was due.
    pub woken_by: Vec<String>,
    pub(crate) failures: Vec<Failure>,
    /// Every answer that it got.
    pub reads: Reads,
    pub(crate) kinds: Vec<KindFacts>,
    /// What the module returned.
    pub plan: Plan,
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
    /// Its config, as the module got it but for the values of Secrets.
    pub config: Value,
    /// Other clusters, with the namespace that it was kept to in each.
    pub clusters: BTreeMap<String, Option<String>>,
    /// What it could probe.
    pub probe_targets: Vec<String>,
    /// A ReconcileModule's `limits`.
    pub limits: Value,
    /// Whether it only decided.
    pub shadow: bool,
    /// Whether it could adopt namesakes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// Whether it mutated at admission, which leaves the watch less to change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mutates_at_admission: bool,
    /// Its `spec.exceptions`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<serde_json::Value>,
}

/// An exception as a spec has it.
fn exception(exception: &trimtab_engine::Exception) -> serde_json::Value {
    let mut entry = serde_json::json!({"reason": exception.reason});
    if !exception.rules.is_empty() {
        entry["rules"] = exception.rules.iter().cloned().collect();
    }
    let selector = Some(exception.selector.to_string()).filter(|text| !text.is_empty());
    for (key, text) in [
        ("namespace", exception.namespace.clone()),
        ("name", exception.name.clone()),
        ("selector", selector),
        ("until", exception.until.map(|time| time.to_string())),
    ] {
        if let Some(text) = text {
            entry[key] = text.into();
        }
    }
    entry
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

impl Entry {
    /// `record` as it is stored. It has results only if some of its plan was reached.
    pub fn new(id: u64, record: &Record<'_>) -> Self {
        let (decision, secrets) = (record.decision, &record.secrets);
        let mut entry = Self::outline(id, record);
        entry
            .module
            .set_config(&decision.input.module.config, secrets);
        let objects = reads::by_key(&decision.reads).into_values();
        entry.reads.set_objects(objects, secrets);
        if let Some(results) = &mut entry.results {
            *results = Results::new(id, record);
        }
        entry
    }

    /// All but the config, the content of the objects that were read, and the changes that were made.
    pub(crate) fn outline(id: u64, record: &Record<'_>) -> Self {
        let input = &record.decision.input;
        let masked = |object: &Object| record.body(object.key(), &object.value());
        let has_results = !record.outcomes.is_empty();
        Self {
            id,
            time: input.now,
            module: Module::without_config(&input.module),
            object: input.object.key().into(),
            before_restore: input.before_restore.as_ref().map(masked),
            restored_dependents: input.restored_dependents.clone(),
            witnessed: (input.witnessed.iter())
                .map(|object| (object.key().into(), masked(object)))
                .collect(),
            living_modules: BTreeSet::clone(&input.living_modules),
            standing: words::standing(input.standing).into(),
            woken_by: input.woken.iter().map(ToString::to_string).collect(),
            failures: input.failures.iter().map(Failure::new).collect(),
            reads: Reads::without_content(record),
            kinds: KindFacts::of_manifest(record.decision),
            plan: Plan::new(record),
            results: has_results.then(|| Results::without_changes(id, record)),
        }
    }

    /// The plan's reason, or the error of a decision that gave no plan.
    pub fn reason(&self) -> &str {
        match &self.plan {
            Plan::Made { reason, .. } => reason,
            Plan::Failed { error, .. } => error,
        }
    }

    /// Each action, with its target and what became of it, if that is known.
    pub fn actions(&self) -> impl Iterator<Item = (&Action, Key, Option<&Outcome>)> {
        let actions = self.plan.actions().iter().enumerate();
        actions.map(|(index, action)| (action, action.target.key(), self.outcome(index)))
    }

    /// Whether it changed an object. An Event does not count.
    pub fn has_written(&self) -> bool {
        let mut outcomes = self.results.iter().flat_map(|results| &results.outcomes);
        outcomes.any(|outcome| !outcome.changes.is_empty())
    }

    /// Whether its plan has a write, and the record does not tell how that ended, as after a crash.
    pub fn is_unfinished(&self) -> bool {
        self.results.is_none()
            && !self.module.shadow
            && self.plan.actions().iter().any(Action::is_write)
    }

    /// Whether the module `name` made it, or a canary in that one's place.
    pub fn is_by(&self, name: &str) -> bool {
        self.module.name == name || self.module.writes_as == name
    }

    /// Drops all that may be large: the config, the reads, the bodies and the changed values.
    /// What is left says which fields were written and why, and cannot be replayed.
    pub fn abridge(&mut self) {
        self.module.config = LEFT_OUT.into();
        self.reads = Reads::default();
        self.before_restore = None;
        self.witnessed.clear();
        if let Plan::Made { actions, .. } = &mut self.plan {
            for action in actions.iter_mut().filter(|own| own.verb != "event") {
                action.body = LEFT_OUT.into();
            }
        }
        for outcome in self.results.iter_mut().flat_map(|own| &mut own.outcomes) {
            for change in &mut outcome.changes {
                for value in change.before.iter_mut().chain(&mut change.after) {
                    *value = LEFT_OUT.into();
                }
            }
        }
    }

    /// Whether it has lost what a replay needs, by [`Self::abridge`].
    pub fn is_abridged(&self) -> bool {
        self.module.config == LEFT_OUT
    }

    fn outcome(&self, index: usize) -> Option<&Outcome> {
        self.results.as_ref()?.outcomes.get(index)
    }

    /// The entry as a line of a journal, with its newline.
    pub fn line(&self) -> String {
        line::encode(line::DECISION, self)
    }
}

impl Module {
    pub(crate) fn set_config(&mut self, config: &str, secrets: &Secrets) {
        self.config = secrets.redact_config(&config.parse().unwrap_or_default());
    }

    fn without_config(module: &engine::Module) -> Self {
        let probe_targets = module.probe_targets.0.iter().map(ToString::to_string);
        let limits = json!({
            "fuel": module.limits.fuel,
            "memory": module.limits.memory,
            "reads": module.limits.reads,
            "actions": module.limits.actions,
            "planSize": module.limits.plan_bytes,
            "logSize": module.limits.log_bytes,
        });
        Self {
            name: module.name.to_string(),
            writes_as: module.writes_as().to_string(),
            source: module.source.to_string(),
            digest: module.digest.to_string(),
            config: Value::Null,
            clusters: module.clusters.clone(),
            probe_targets: probe_targets.collect(),
            limits,
            shadow: module.is_shadow(),
            adopt: (module.manifest.children.as_ref()).is_some_and(|children| children.adopts),
            mutates_at_admission: module.admission.is_some_and(|own| own.mutates),
            exceptions: module.exceptions.iter().map(exception).collect(),
        }
    }
}

impl Failure {
    fn new(failure: &engine::Failure) -> Self {
        Self {
            action: failure.action,
            target: Reference::from(&failure.target),
            cause: words::cause(failure.cause).into(),
            message: failure.message.clone(),
            generation: failure.generation,
        }
    }

    pub fn restore(&self) -> engine::Failure {
        engine::Failure {
            action: self.action,
            target: self.target.key(),
            cause: words::parse_cause(&self.cause),
            message: self.message.clone(),
            generation: self.generation,
        }
    }
}

impl KindFacts {
    /// A kind that the host did not know is left out, so that a replay does not know it either.
    fn of_manifest(decision: &Decision) -> Vec<Self> {
        let manifest = &decision.input.module.manifest;
        let kinds: BTreeSet<_> = manifest.scopes().map(|scope| &scope.kind).collect();

        let mut facts = Vec::new();
        for kind in kinds {
            let info = decision.catalog.get(kind);
            if info.origin != Origin::Unknown {
                facts.push(Self {
                    kind: Reference::from(&kind.key("", "")),
                    plural: info.plural.clone(),
                    namespaced: info.namespaced,
                    status: info.status,
                });
            }
        }
        facts
    }
}
