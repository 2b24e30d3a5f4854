//! What is compared of a run each time that it comes to rest.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trimtab_conventions::conditions::with_annotated_statuses;
use trimtab_conventions::rollout;
use trimtab_engine::{Engine, Secrets, Snapshot};
use trimtab_memory::{Change, Workloads};
use trimtab_model::{Key, Object, Parts};

use crate::backend::Backend;
use crate::invent::Effort;
use crate::invent::trace::follow;
use crate::leaves::{self, Leaves};
use crate::oracles::Uids;
use crate::outcome::Entry;
use crate::run::Move;
use crate::script::Script;

/// The path under which two pictures differ in whether an object is there at all.
pub(super) const EXISTS: &str = "(exists)";
pub(super) const CREATED: &str = "(times created)";
pub(super) const ROLLED: &str = "(times its Pods were rolled)";

#[derive(Clone, Default)]
pub(super) struct Picture {
    objects: Snapshot,
    /// What the host says of objects now: that they fail, or break a rule. Each path is in brackets.
    verdicts: BTreeMap<Key, Leaves>,
    /// How often something has happened to an object so far, such as a rollout. Each path is in brackets.
    pub counts: BTreeMap<(Key, String), u64>,
    /// By Secret and JSON pointer, how its random values were made.
    random: BTreeMap<Key, Leaves>,
    /// Why the run broke off here, as when a module traps. Such a picture has nothing else.
    pub end: Option<String>,
}

impl Picture {
    /// Runs `script` with no faults. There is one for the start, and one after each step up to where it breaks off.
    pub fn all_of(script: &Script, effort: &Effort<'_>) -> Vec<Self> {
        let mut pictures = Vec::new();
        let mut picture = Self::default();
        let mut seen = 0;
        let mut steps_done = 0;
        let result = follow(script, effort, |run, next| {
            steps_done = run.state.steps_done;
            if next != Move::Rest {
                return;
            }
            for entry in &run.story()[seen..] {
                if let Entry::Change(change) = entry {
                    picture.count(change);
                }
            }
            seen = run.story().len();

            picture.objects = run.backend.objects().clone();
            picture.verdicts = verdicts(run.backend.engine());
            pictures.push(picture.clone());
        });
        if let Err(violation) = result {
            pictures.truncate(steps_done);
            pictures.push(Self {
                end: Some(violation.title),
                ..Self::default()
            });
        }
        pictures
    }

    pub fn count_of(&self, entry: &(Key, String)) -> u64 {
        self.counts.get(entry).copied().unwrap_or(0)
    }

    fn count(&mut self, change: &Change) {
        let (Some(decision), Some(after)) = (&change.by, &change.after) else {
            return;
        };
        let key = &change.key;
        if change.is_event() {
            let reason = after.value()["reason"].take();
            let what = format!("(got the Event {})", reason.as_str().unwrap_or_default());
            self.counts
                .insert((decision.input.object.key().clone(), what), 1);
            return;
        }

        let mut add = |what: &str| *self.counts.entry((key.clone(), what.into())).or_default() += 1;
        let spec = |object: &Object, field: &str| {
            object.parts(&Parts::of([format!("spec.{field}").as_str()]))["spec"][field].take()
        };
        let before = change.before.as_ref();
        if key.kind.is("batch", "Job") {
            let runs = |job: &Object| spec(job, "suspend") != true;
            if runs(after) && !before.is_some_and(runs) {
                add("(times started)");
            }
        } else if let Some(before) = before {
            let is_workload = rollout::is_workload_kind(key.kind.group(), &key.kind.name);
            if is_workload && spec(before, "template") != spec(after, "template") {
                add(ROLLED);
            }
        } else {
            add(CREATED);
        }

        let steps = decision
            .steps()
            .iter()
            .filter(|own| own.action.target == *key);
        for random in steps.flat_map(|step| &step.action.random) {
            let pointer = random.pointer.replace("/stringData/", "/data/");
            let at = |object: &Object| object.value().pointer(&pointer).cloned();
            if before.and_then(at) != at(after) {
                add("(times it got a random value)");
            }
            let how = format!("{} random characters of {}", random.length, random.alphabet);
            self.random
                .entry(key.clone())
                .or_default()
                .insert(pointer, how.into());
        }
    }

    pub fn has(&self, key: &Key) -> bool {
        self.objects.get(key).is_some()
    }

    pub fn learn_secrets(&self, secrets: &mut Secrets) {
        self.objects
            .iter()
            .for_each(|object| secrets.learn_object(object));
    }

    /// Each field at which the two differ, with its value here and in `other`. What has happened on the way is left out.
    pub fn differences(&self, other: &Self) -> Vec<Atom> {
        if self.end != other.end {
            let end = |side: &Self| Some(side.end.as_deref().unwrap_or("it settles").into());
            return vec![Atom {
                key: None,
                path: "(end)".into(),
                old: end(self),
                new: end(other),
            }];
        }
        let objects = self.objects.iter().chain(other.objects.iter());
        let mut keys = BTreeSet::from_iter(objects.map(Object::key));
        keys.retain(|key| !key.kind.is("", "Event"));

        let mut atoms = Vec::new();
        for key in keys {
            let [one, another] = [self, other].map(|side| side.objects.get(key));
            if one.map(Object::content_hash) == another.map(Object::content_hash)
                && self.verdicts.get(key) == other.verdicts.get(key)
            {
                continue;
            }
            let [old, new] = match (one, another) {
                (Some(one), Some(another)) => [self.leaves(one), other.leaves(another)],
                _ => [self.whole(key), other.whole(key)],
            };
            for (path, old, new) in leaves::differences(&old, &new) {
                atoms.push(Atom {
                    key: Some(key.clone()),
                    path: path.clone(),
                    old: old.cloned(),
                    new: new.cloned(),
                });
            }
        }
        atoms
    }

    /// The object at `key` as one leaf, which holds its fields.
    fn whole(&self, key: &Key) -> Leaves {
        let Some(object) = self.objects.get(key) else {
            return Leaves::new();
        };
        let mut fields = self.leaves(object);
        let identity = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];
        fields.retain(|path, _| {
            !identity.contains(&path.as_str()) && !path.starts_with("metadata.ownerReferences")
        });
        Leaves::from([(EXISTS.into(), json!(fields))])
    }

    /// The host's records, and the texts for people, are left out.
    fn leaves(&self, object: &Object) -> Leaves {
        let key = object.key();
        let random = self.random.get(key).cloned().unwrap_or_default();
        let pointers = Vec::from_iter(random.keys().cloned());
        let mut all = Uids::default().comparable(object, &pointers);
        all.retain(|path, _| !path.contains("trimtab.dev/"));
        if object.is_deleting() {
            all.insert("(is being deleted)".into(), true.into());
        }

        let mut value = object.value();
        // A workload's own status follows from its spec.
        if Workloads::controls(key) {
            value["status"] = Value::Null;
        }
        let mut status = leaves::of_part(&with_annotated_statuses(value), &["status"]);
        status.retain(|path, value| {
            let is_time = value
                .as_str()
                .is_some_and(|text| text.parse::<jiff::Timestamp>().is_ok());
            !is_time && !path.to_lowercase().ends_with("message")
        });
        all.extend(status);
        all.extend(
            random
                .into_iter()
                .map(|(pointer, how)| (format!("({pointer})"), how)),
        );
        all.extend(self.verdicts.get(key).cloned().unwrap_or_default());
        all
    }
}

fn verdicts(engine: &Engine) -> BTreeMap<Key, Leaves> {
    let mut verdicts = BTreeMap::<Key, Leaves>::new();
    for failing in engine.failing_objects() {
        let own = verdicts.entry(failing.object.clone()).or_default();
        own.insert("(keeps failing)".into(), true.into());
    }
    for violator in engine.violators() {
        let own = verdicts.entry(violator.object.clone()).or_default();
        for violation in violator.violations {
            let all = violator.violations.iter();
            let times = all.filter(|other| other.rule == violation.rule).count();
            let how =
                json!({"times": times, "warn": violation.warn, "severity": violation.severity});
            own.insert(format!("(breaks the rule {})", violation.rule), how);
        }
    }
    verdicts
}

/// One field that differs.
#[derive(Clone, PartialEq)]
pub(super) struct Atom {
    /// None stands for the run itself.
    pub key: Option<Key>,
    pub path: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl Atom {
    /// The fields of an object that only one side has.
    pub fn parts(&self) -> Vec<Self> {
        let fields = self
            .old
            .as_ref()
            .or(self.new.as_ref())
            .and_then(Value::as_object);
        let part = |(path, value): (&String, &Value)| Self {
            key: self.key.clone(),
            path: path.clone(),
            old: self.old.as_ref().map(|_| value.clone()),
            new: self.new.as_ref().map(|_| value.clone()),
        };
        fields.into_iter().flatten().map(part).collect()
    }

    pub fn of_count((key, path): &(Key, String), old: u64, new: u64) -> Self {
        Self {
            key: Some(key.clone()),
            path: path.clone(),
            old: Some(old.into()),
            new: Some(new.into()),
        }
    }
}
