//! A made-up scenario, and the steps that it is made of.

use serde_json::{Map, Value, json};
use trimtab_engine::Secrets;
use trimtab_files::Document;
use trimtab_model::{Key, Pattern, write};

use crate::as_new::without_last_applied;
use crate::format::Oracle;
use crate::scenario::Scenario;
use crate::script::Script;

/// The name of the story with no step.
pub(super) const SAMPLES_ALONE: &str = "the samples settle";

/// How hard a story is tried.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    #[default]
    NoFault,
    OneFault,
    /// With as many faults as were asked for.
    Full,
}

#[derive(Clone, Default)]
pub(super) struct Story {
    pub name: String,
    /// The name of its first step alone, if it has one.
    pub opening: Option<String>,
    /// The scenario's `workloads` and `observations`, where it has them.
    pub world: Map<String, Value>,
    pub steps: Vec<Value>,
    /// Whether every spec in it is a sample's own, or only turns a rule off, so that no owner should fail.
    pub has_good_specs: bool,
    /// Whether an owner may fail for its name, which is only a warning.
    pub has_long_names: bool,
    /// Whether a user's object has the name of a child in it.
    pub has_namesake: bool,
    pub weight: Weight,
}

impl Story {
    pub fn new(name: impl Into<String>, steps: Vec<Value>) -> Self {
        Self {
            name: name.into(),
            steps,
            ..Self::default()
        }
    }

    /// Its first `count` steps.
    pub fn start(&self, count: usize) -> Self {
        let name = match (count, &self.opening) {
            (0, _) if self.world.is_empty() => SAMPLES_ALONE,
            (1, Some(opening)) if self.steps.len() > 1 => opening,
            _ => &self.name,
        };
        Self {
            name: name.into(),
            opening: self.opening.clone().filter(|_| count > 1),
            steps: self.steps[..count].into(),
            weight: Weight::NoFault,
            ..self.clone()
        }
    }

    /// It with one more step, which `what` tells of.
    pub fn then(&self, what: &str, step: Value) -> Self {
        let mut longer = self.start(self.steps.len());
        longer.name = format!("{}; then {what}", self.name);
        if self.steps.len() == 1 {
            longer.opening = Some(self.name.clone());
        }
        longer.steps.push(step);
        longer.has_good_specs = false;
        longer
    }

    /// Whether a rollout or a Job may stall or fail in it.
    pub fn steers(&self) -> bool {
        let mut steps = self.steps.iter();
        self.world.contains_key("workloads") || steps.any(|step| step.get("hold").is_some())
    }

    /// Two stories with the same plot run alike.
    pub fn plot(&self) -> String {
        json!([self.world, self.steps]).to_string()
    }

    /// `base` with its world and its steps.
    pub fn script(&self, base: &Script, oracles: &[Oracle]) -> Script {
        let scenario = &base.scenario;
        let mut value = scenario.source.clone();
        json_patch::merge(&mut value, &json!(self.world));
        value["name"] = json!(self.name);
        value["steps"] = json!(self.steps);
        value["oracles"] = json!(oracles);

        let place = scenario.lines.place("");
        let path = scenario.folder.join("made-up.yaml");
        let scenario = Scenario::read(Document { value, place }, scenario.lines.clone(), &path);
        Script {
            scenario: scenario.expect("its steps are well formed"),
            ..base.clone()
        }
    }

    /// A script that judges nothing but races, and so is quick.
    pub fn bare_script(&self, base: &Script) -> Script {
        self.script(base, &[Oracle::Guarded])
    }
}

pub(super) fn patch(key: &Key, patch: &Value) -> Value {
    let mut partial = write::identity(key);
    merge_keeping_nulls(&mut partial, patch);
    json!({"patch": partial})
}

/// Joins two merge patches.
pub(super) fn merge_keeping_nulls(into: &mut Value, patch: &Value) {
    match (into, patch) {
        (Value::Object(into), Value::Object(patch)) => {
            for (name, value) in patch {
                merge_keeping_nulls(into.entry(name).or_insert(Value::Null), value);
            }
        }
        (into, patch) => *into = patch.clone(),
    }
}

pub(super) fn delete(key: &Key) -> Value {
    step_on("delete", key)
}

/// A step that names one object, such as `fail`.
pub(super) fn step_on(verb: &str, key: &Key) -> Value {
    json!({verb: Pattern::from(key).to_string()})
}

/// The step that applies a copy of the sample at `sample` as `key`.
pub(super) fn apply(script: &Script, sample: &Key, key: &Key) -> Value {
    let sample = script.start().1.get(sample).expect("it is a user's");
    let mut object = without_last_applied(sample);
    json_patch::merge(&mut object, &write::identity(key));
    // A saved scenario must not hold a real Secret's values.
    if Secrets::is_secret(&key.kind)
        && let Some(Value::Object(data)) = object.get_mut("data")
    {
        data.values_mut().for_each(|value| *value = "e30=".into());
    }
    json!({"apply": object})
}

/// The patch of `kubectl rollout restart`.
pub(super) fn restart() -> Value {
    json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "once"}}}}})
}
