//! The record of a run: what was pinned, and how far each lane has come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::Config;
use crate::prelude::*;
use crate::{path, template};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    version: u32,
    /// The owner that it was started for.
    pub uid: String,
    name: String,
    pub image: String,
    /// The Job template, and the values of its references to the owner.
    pub job: Value,
    #[serde(default)]
    pub inputs: Map<String, Value>,
    pub lanes: Vec<Lane>,
    /// Which steps may run once for all lanes. Only a Job template that was pinned with this can serve them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
    /// With `sharing`, each step that a lane has reached: where it runs for all, or none if each lane runs it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reached: BTreeMap<String, Option<Position>>,
    /// In an annotation, how many times the record has been written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

/// The config's `sharedSteps`, and its `stepResource.shared`.
#[derive(Serialize, Deserialize)]
pub(super) struct Sharing {
    pub steps: Vec<String>,
    pub field: Option<String>,
}

impl Sharing {
    fn of(config: &Config) -> Option<Self> {
        let field = config
            .step_resource
            .as_ref()
            .and_then(|resource| resource.shared.clone());
        let shares_any = field.is_some() || !config.shared_steps.is_empty();
        shares_any.then(|| Self {
            steps: config.shared_steps.clone(),
            field,
        })
    }

    /// Whether `step`, which has this object, runs once for all lanes.
    pub fn includes(&self, step: &String, object: Option<&Object>) -> bool {
        let flag = object
            .zip(self.field.as_ref())
            .and_then(|(object, at)| path::get(object, at));
        self.steps.contains(step) || flag.is_some_and(|flag| flag == true)
    }
}

/// One step of one lane, each by its index.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    pub lane: usize,
    pub step: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lane {
    pub name: String,
    pub steps: Vec<String>,
    /// How many steps have succeeded.
    pub done: usize,
    /// The one Job that may run the next step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Ended>,
}

/// Why a lane stopped before its last step had succeeded.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ended {
    pub reason: String,
    pub message: String,
}

impl Run {
    /// The run that `place` holds as `value`, unless that came along with a copy under another name.
    pub fn read(owner: &Object, value: &Value, place: &str) -> Result<Option<Self>> {
        let is_sound = |run: &Self| {
            run.version == VERSION
                && run
                    .reached
                    .values()
                    .flatten()
                    .all(|position| position.lane < run.lanes.len())
        };
        match Self::deserialize(value).ok().filter(is_sound) {
            Some(run) if run.name == owner.name() => Ok(Some(run)),
            Some(_) => Ok(None),
            None => Err(Error::new(format!(
                "{place} cannot be read, so nothing is started"
            ))),
        }
    }

    /// A new run, or the condition that says why it cannot start yet.
    pub fn pin(cx: &Context, config: &Config) -> Result<Self, Condition> {
        let owner = cx.object();
        let invalid = |message: String| config.unready("InvalidSpec", message);
        let shared = config
            .steps
            .as_ref()
            .map(|at| list(owner, at))
            .transpose()
            .map_err(invalid)?
            .unwrap_or_default();
        let mut lanes: Vec<Lane> = Vec::new();
        for name in list(owner, &config.lanes).map_err(invalid)? {
            if lanes.iter().any(|lane| lane.name == name) {
                return Err(invalid(format!("{} names {name} twice", config.lanes)));
            }
            let mut steps = shared.clone();
            if let Some(resource) = &config.lane_resource {
                let target = config
                    .kind(&resource.api_version, &resource.kind)
                    .named(owner.namespace(), &name);
                let object = cx.get(&target).ok_or_else(|| {
                    config.unready("Waiting", format!("waiting for {target} to exist"))
                })?;
                if steps.is_empty() {
                    steps = list(&object, &resource.steps)
                        .map_err(|cause| invalid(format!("{target}: {cause}")))?;
                }
            }
            // The flag cannot be taken back, so it is never set for work that may only be missing.
            if steps.is_empty() {
                return Err(invalid(format!("{name} has no steps")));
            }
            lanes.push(Lane {
                name,
                steps,
                done: 0,
                job_uid: None,
                ended: None,
            });
        }
        if lanes.is_empty() {
            return Err(invalid(format!("{} is empty", config.lanes)));
        }
        let references = template::references(&config.job)
            .unwrap_or_default()
            .into_iter();
        let inputs = references
            .filter_map(|at| Some((at.to_owned(), path::get(owner, at)?.clone())))
            .collect();
        let (uid, name) = (owner.uid().into(), owner.name().into());
        Ok(Self {
            version: VERSION,
            uid,
            name,
            image: config.image.clone(),
            job: config.job.clone(),
            inputs,
            lanes,
            sharing: Sharing::of(config),
            reached: BTreeMap::new(),
            revision: None,
        })
    }

    pub fn is_complete(&self) -> bool {
        self.lanes.iter().all(|lane| lane.done >= lane.steps.len())
    }

    /// The reason of the first lane that ended early, and the messages of all such lanes.
    pub fn ended(&self) -> Option<(&str, String)> {
        let ended: Vec<_> = self
            .lanes
            .iter()
            .filter_map(|lane| lane.ended.as_ref())
            .collect();
        let mut messages = Vec::from_iter(ended.iter().map(|ended| ended.message.as_str()));
        // A step that lanes share ends each of them with the same words.
        messages.dedup();
        let messages = messages.join("; ");
        Some((
            &ended.first()?.reason,
            format!("{messages}; create a new object to try again"),
        ))
    }

    pub fn summary(&self) -> String {
        let sum = |part: fn(&Lane) -> usize| self.lanes.iter().map(part).sum::<usize>();
        format!(
            "{} of {} steps have succeeded",
            sum(|lane| lane.done),
            sum(|lane| lane.steps.len())
        )
    }
}

/// The list of names at a path. A missing one is empty.
fn list(object: &Object, at: &str) -> Result<Vec<String>, String> {
    let names = path::get(object, at)
        .map_or(Ok(Vec::new()), Vec::<String>::deserialize)
        .ok();
    names
        .filter(|names| !names.contains(&String::new()))
        .ok_or_else(|| format!("{at} must be a list of names"))
}
