//! Stand-ins for the Deployment, DaemonSet, StatefulSet and Job controllers, with their Pods' fates.
//!
//! They write statuses only, and make no ReplicaSet or Pod. Each call moves an object one step.

mod job;
mod rollout;

use imbl::OrdMap;
use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, Parts, Pattern, Request, Verb, text, write};

use crate::Cluster;

/// How a rollout or a Job goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Course {
    /// Its Pods become ready, or succeed.
    #[default]
    Succeed,
    /// Its controller acts, and its new Pods never get there.
    Hold,
    /// Its Pods fail: a Job fails, and a Deployment passes its progress deadline.
    Fail,
    /// Not even its controller acts.
    Frozen,
}

/// The stand-ins' settings and memory.
#[derive(Clone, Default, Hash)]
pub struct Workloads {
    /// The course of the objects that have none of their own.
    pub default: Course,
    /// The last one that matches counts. One with a digest is for that Pod template alone.
    courses: Vec<(Pattern, Option<String>, Course)>,
    /// By uid, the digest of the Pod template that a workload's status is about.
    templates: OrdMap<String, String>,
}

impl Workloads {
    /// Stand-ins that give every object this course.
    pub fn new(default: Course) -> Self {
        Self {
            default,
            ..Self::default()
        }
    }

    /// Sets how the rollouts and Jobs that match go from now on, those that are yet to come included.
    pub fn set_course(&mut self, pattern: Pattern, course: Course) {
        self.courses.retain(|(old, ..)| *old != pattern);
        self.courses.push((pattern, None, course));
    }

    /// Lets the present rollout or run of each of `objects` succeed, and ends the course of `pattern`.
    pub fn complete(&mut self, pattern: &Pattern, objects: &[Object]) {
        self.courses
            .retain(|(old, digest, _)| old != pattern || digest.is_some());
        let present = |object: &Object| {
            (
                object.key().into(),
                Some(template_digest(object)),
                Course::Succeed,
            )
        };
        self.courses.extend(objects.iter().map(present));
    }

    /// How the rollout or run of `object` goes.
    pub fn course(&self, object: &Object) -> Course {
        let mut matching = self
            .courses
            .iter()
            .rev()
            .filter(|(pattern, ..)| pattern.matches(object.key()));
        let found = matching.find(|(_, digest, _)| {
            digest
                .as_ref()
                .is_none_or(|own| *own == template_digest(object))
        });
        found.map_or(self.default, |(.., course)| *course)
    }

    /// Whether the object at `key` has a stand-in.
    pub fn controls(key: &Key) -> bool {
        key.kind.is("batch", "Job") || rollout::Workload::of(&key.kind).is_some()
    }

    /// Notes which template a loaded workload's status is about, if it is about the present one.
    pub(crate) fn adopt(&mut self, object: &Object) {
        let value = object.value();
        if value["status"]["observedGeneration"].as_i64() >= object.generation() {
            self.templates
                .insert(object.uid().into(), template_digest(object));
        }
    }

    /// When `object` is to be deleted, if it is a finished Job with a TTL.
    pub(crate) fn expiry(&self, object: &Object) -> Option<Timestamp> {
        let is_job = object.key().kind.is("batch", "Job");
        if !is_job || object.is_deleting() || self.course(object) == Course::Frozen {
            return None;
        }
        job::expiry(&object.parts(&Parts::of(["spec.ttlSecondsAfterFinished", "status"])))
    }

    /// Moves `object` one step, and says how it stands then. None means that it is at rest.
    pub(crate) fn step(&mut self, cluster: &mut Cluster, object: &Object) -> Option<String> {
        let course = self.course(object);
        if course == Course::Frozen || object.is_deleting() {
            return None;
        }
        let value = object.value();
        let old = if value["status"].is_object() {
            value["status"].clone()
        } else {
            json!({})
        };
        let mut status = Status {
            value: old.clone(),
            now: cluster.timestamp(),
        };
        let summary = match rollout::Workload::of(&object.key().kind) {
            Some(workload) => {
                let digest = match &cluster.memos {
                    Some(memos) => memos
                        .templates
                        .get_or(object.content_hash(), || template_digest(object)),
                    None => template_digest(object),
                };
                let replaced = self.templates.get(object.uid()) != Some(&digest);
                // A paused Deployment keeps its old Pods, and starts on the new template when resumed.
                if value["spec"]["paused"] != true {
                    self.templates.insert(object.uid().into(), digest);
                }
                rollout::step(workload, &value, &mut status, replaced, course)
            }
            None => job::step(&value, &mut status, course),
        };
        if status.value == old {
            return None;
        }
        let patch =
            Verb::JsonPatch(json!([{"op": "add", "path": "/status", "value": status.value}]));
        let request = Request {
            status: true,
            ..Request::new("kube-controller-manager", object.key().clone(), patch)
        };
        let written = cluster.handle(&request).ok().flatten()?;
        (written.resource_version() != object.resource_version()).then_some(summary)
    }
}

fn template_digest(object: &Object) -> String {
    // The first write to a workload from a file fills in its defaults, which starts no rollout.
    let info = Catalog::default().get(&object.key().kind);
    let workload = write::normalized(&info, object.value());
    text::digest(workload["spec"]["template"].to_string())
}

/// A status being edited.
struct Status {
    value: Value,
    now: Value,
}

impl Status {
    fn count(&self, name: &str) -> i64 {
        self.value[name]
            .as_i64()
            .unwrap_or(0)
            .clamp(0, i32::MAX.into())
    }

    /// The server omits counts that are zero.
    fn set_count(&mut self, name: &str, count: i64) {
        if count != 0 {
            self.value[name] = count.into();
        } else if let (true, Some(map)) = (self.count(name) != 0, self.value.as_object_mut()) {
            map.remove(name);
        }
    }

    fn condition(&self, kind: &str) -> &Value {
        self.value["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|c| c["type"] == kind)
            .unwrap_or(&Value::Null)
    }

    fn set_condition(&mut self, kind: &str, status: &str, reason: &str) {
        let old = self.condition(kind);
        if old["status"] == status && old["reason"] == reason {
            return;
        }
        let since = old
            .get("lastTransitionTime")
            .filter(|_| old["status"] == status)
            .unwrap_or(&self.now);
        let new =
            json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": since});
        let mut conditions = self.value["conditions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        match conditions
            .iter_mut()
            .find(|condition| condition["type"] == kind)
        {
            Some(condition) => *condition = new,
            None => conditions.push(new),
        }
        self.value["conditions"] = conditions.into();
    }
}
