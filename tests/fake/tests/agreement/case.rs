//! One row of the table, and what running it leaves to compare.

use std::collections::BTreeMap;

use trimtab_sdk::prelude::*;

use crate::module::{manifest_of, owner};

/// The effect of a plan that is refused whole. The fake panics for it.
pub const PLAN_REFUSED: &str = "the plan is refused";

/// The fake, or the engine with the memory cluster.
pub trait Cluster {
    fn new(objects: &[Value]) -> Self;
    fn objects(&self) -> Vec<Object>;

    /// Has the module return `plan` for the owner. Returns what `changes` says of each action, or none
    /// if it refuses to answer.
    fn decide(&mut self, plan: Plan) -> Option<Vec<Vec<String>>>;
    /// Carries out the last decision, and lets the garbage collector finish.
    fn execute(&mut self) -> Execution;

    // Writes by someone other than the module.
    fn create(&mut self, object: &Value);
    fn patch(&mut self, target: &Ref, patch: &Value);
    fn delete(&mut self, target: &Ref);

    /// The server refuses the case's ConfigMaps. The memory cluster can tell from their schema.
    fn refuse_config_maps(&mut self) {}
}

#[derive(Default)]
pub struct Execution {
    /// Such as `patch status of Widget w`.
    pub writes: Vec<String>,
    /// Each as `Reason: message`.
    pub events: Vec<String>,
    /// Each as its cause and target, and then its message.
    pub failures: Vec<(String, String)>,
    pub is_refused: bool,
}

/// The objects as the module reads them.
pub struct Read(Vec<Object>);

impl Read {
    pub fn get(&self, target: &Ref) -> &Object {
        let found = self.0.iter().find(|object| Ref::from(*object) == *target);
        found.expect("the case reads an object that exists")
    }
}

enum Step {
    Decide(fn(&Read) -> Plan),
    Execute,
    Create(Value),
    Patch(Ref, Value),
    Delete(Ref),
}

pub struct Case {
    pub name: &'static str,
    /// The writes, Events and failures of the last plan on the engine, so that no row passes idly.
    pub expected: Vec<&'static str>,
    objects: Vec<Value>,
    steps: Vec<Step>,
    refuses_config_maps: bool,
    ignored: Vec<&'static str>,
}

/// A case that starts with the owner alone.
pub fn case(name: &'static str) -> Case {
    Case {
        name,
        expected: Vec::new(),
        objects: Vec::new(),
        steps: Vec::new(),
        refuses_config_maps: false,
        ignored: Vec::new(),
    }
    .given(owner(), json!({"spec": {"n": 1}}))
}

impl Case {
    /// An object that exists from the start, with the uid `uid-NAME`.
    pub fn given(mut self, target: Ref, fields: Value) -> Self {
        let mut object = manifest_of(&target, fields);
        object["metadata"]["uid"] = format!("uid-{}", target.name).into();
        self.objects.push(object);
        self
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub fn decide(self, plan: fn(&Read) -> Plan) -> Self {
        self.step(Step::Decide(plan))
    }

    pub fn execute(self) -> Self {
        self.step(Step::Execute)
    }

    pub fn run(self, plan: fn(&Read) -> Plan) -> Self {
        self.decide(plan).execute()
    }

    pub fn user_creates(self, target: Ref, fields: Value) -> Self {
        self.step(Step::Create(manifest_of(&target, fields)))
    }

    pub fn user_patches(self, target: Ref, patch: Value) -> Self {
        self.step(Step::Patch(target, patch))
    }

    pub fn user_deletes(self, target: Ref) -> Self {
        self.step(Step::Delete(target))
    }

    pub fn refusing_config_maps(mut self) -> Self {
        self.refuses_config_maps = true;
        self
    }

    /// Compares only whether the field at `pointer` is there.
    pub fn ignoring(mut self, pointer: &'static str) -> Self {
        self.ignored.push(pointer);
        self
    }

    pub fn gives<const N: usize>(mut self, effects: [&'static str; N]) -> Self {
        self.expected = effects.into();
        self
    }

    pub fn run_on<C: Cluster>(&self) -> Transcript {
        let mut cluster = C::new(&self.objects);
        if self.refuses_config_maps {
            cluster.refuse_config_maps();
        }

        let mut transcript = Transcript::default();
        for step in &self.steps {
            match step {
                Step::Decide(plan) => {
                    let plan = plan(&Read(cluster.objects()));
                    let changes = cluster.decide(plan);
                    transcript.lines.push(format!("changes {changes:?}"));
                }
                Step::Execute => transcript.add(cluster.execute(), self.refuses_config_maps),
                Step::Create(object) => cluster.create(object),
                Step::Patch(target, patch) => cluster.patch(target, patch),
                Step::Delete(target) => cluster.delete(target),
            }
        }
        transcript.lines.extend(self.comparable(&cluster.objects()));
        transcript
    }

    /// The objects as text, without what each cluster makes up in its own way.
    fn comparable(&self, objects: &[Object]) -> Vec<String> {
        let mut by_name = BTreeMap::new();
        for object in objects {
            let mut value = (**object).clone();
            let metadata = value["metadata"].as_object_mut().unwrap();
            for field in [
                "resourceVersion",
                "creationTimestamp",
                "deletionGracePeriodSeconds",
                "managedFields",
            ] {
                metadata.remove(field);
            }
            for pointer in ["/metadata/deletionTimestamp"].iter().chain(&self.ignored) {
                if let Some(field) = value.pointer_mut(pointer) {
                    *field = "ignored".into();
                }
            }
            // Only some built-in kinds have a generation, which the table of differences covers.
            if value["kind"] == "Secret" {
                value["metadata"]["generation"] = Value::Null;
            }
            // Only a host has a use for its mark on a Secret with a generated value.
            if value["metadata"]["annotations"]
                == serde_json::json!({"trimtab.dev/generated": "true"})
            {
                value["metadata"]
                    .as_object_mut()
                    .unwrap()
                    .remove("annotations");
            }

            let mut text = value.to_string();
            for other in objects {
                let name = format!("\"uid-{}\"", other.name());
                text = text.replace(&format!("\"{}\"", other.uid()), &name);
            }
            by_name.insert(Ref::from(object), text);
        }
        by_name.into_values().collect()
    }
}

/// All that a module or its test could observe of a case.
#[derive(Default)]
pub struct Transcript {
    lines: Vec<String>,
    last_effects: Vec<String>,
}

impl Transcript {
    /// A server's own words for a refusal are not the fake's to know.
    fn add(&mut self, execution: Execution, has_server_messages: bool) {
        let mut effects = execution.writes;
        effects.extend(execution.events);
        for (failure, message) in execution.failures {
            if !has_server_messages {
                self.lines.push(format!("{failure}: {message}"));
            }
            effects.push(failure);
        }
        if execution.is_refused {
            effects.push(PLAN_REFUSED.into());
        }
        self.lines.push(format!("effects {effects:?}"));
        self.last_effects = effects;
    }

    pub fn last_effects(&self) -> &[String] {
        &self.last_effects
    }

    /// The first line of the fake's transcript that is not the engine's.
    pub fn difference_from(&self, engine: &Self) -> Option<String> {
        for index in 0..self.lines.len().max(engine.lines.len()) {
            let fake = self.lines.get(index).map_or("nothing", String::as_str);
            let engine = engine.lines.get(index).map_or("nothing", String::as_str);
            if fake != engine {
                return Some(format!("\n    fake:   {fake}\n    engine: {engine}"));
            }
        }
        None
    }
}
