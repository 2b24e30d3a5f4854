//! The record of a run: what was pinned, and how far each lane has come.
//!
//! Clusters hold these records, so the serialized names never change.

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
    /// The Job template.
    pub job: Value,
    /// The value of each of the template's references to the owner, when the run started.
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
        let field = match &config.step_resource {
            Some(resource) => resource.shared.clone(),
            None => None,
        };
        if field.is_none() && config.shared_steps.is_empty() {
            return None;
        }
        Some(Self {
            steps: config.shared_steps.clone(),
            field,
        })
    }

    /// Whether `step` runs once for all lanes. `object` is the one that the step is named after.
    pub fn includes(&self, step: &String, object: Option<&Object>) -> bool {
        if self.steps.contains(step) {
            return true;
        }
        let (Some(object), Some(field)) = (object, &self.field) else {
            return false;
        };
        path::get(object, field) == Some(&Value::Bool(true))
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
    #[serde(rename = "ended", skip_serializing_if = "Option::is_none")]
    pub failure: Option<LaneFailure>,
}

/// Why a lane stopped before its last step had succeeded.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LaneFailure {
    pub reason: String,
    pub message: String,
}

impl Run {
    /// None if the record came along with a copy of another object. `place` is for the error message.
    pub fn read(owner: &Object, value: &Value, place: &str) -> Result<Option<Self>> {
        let run = match Self::deserialize(value) {
            Ok(run) if run.is_valid() => run,
            _ => {
                return Err(Error::new(format!(
                    "{place} cannot be read, so nothing is started"
                )));
            }
        };

        if run.name != owner.name() {
            return Ok(None);
        }
        Ok(Some(run))
    }

    /// A count that only grows as the run goes on.
    pub fn moves(&self) -> usize {
        let mut moves = 0;
        for lane in &self.lanes {
            moves += 3 * lane.done;
            moves += usize::from(lane.job_uid.is_some()) + usize::from(lane.failure.is_some());
        }
        moves
    }

    /// Anyone who may edit the owner can edit the record, and its positions are used as indexes.
    fn is_valid(&self) -> bool {
        let mut positions = self.reached.values().flatten();
        self.version == VERSION && positions.all(|position| position.lane < self.lanes.len())
    }

    /// A new run, or the condition that says why it cannot start yet.
    pub fn pin(cx: &Context, config: &Config) -> Result<Self, Condition> {
        let owner = cx.object();
        let lanes = read_lanes(cx, config)?;

        let mut inputs = Map::new();
        for reference in template::references(&config.job).unwrap_or_default() {
            if let Some(value) = template::lookup(owner, reference) {
                inputs.insert(reference.into(), value);
            }
        }

        Ok(Self {
            version: VERSION,
            uid: owner.uid().into(),
            name: owner.name().into(),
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

    /// The reason of the first lane that failed, and the messages of all that did.
    pub fn failure(&self) -> Option<(&str, String)> {
        let failures: Vec<_> = self
            .lanes
            .iter()
            .filter_map(|lane| lane.failure.as_ref())
            .collect();
        let reason = &failures.first()?.reason;

        let mut messages: Vec<_> = failures
            .iter()
            .map(|failure| failure.message.as_str())
            .collect();
        // A shared step fails each of its lanes with the same message.
        messages.dedup();
        let message = format!("{}; create a new object to try again", messages.join("; "));
        Some((reason, message))
    }

    pub fn summary(&self) -> String {
        let done: usize = self.lanes.iter().map(|lane| lane.done).sum();
        let total: usize = self.lanes.iter().map(|lane| lane.steps.len()).sum();
        format!("{done} of {total} steps have succeeded")
    }
}

/// The flag cannot be taken back, so an empty list of lanes or steps is refused, and never counts as done.
fn read_lanes(cx: &Context, config: &Config) -> Result<Vec<Lane>, Condition> {
    let owner = cx.object();
    let invalid = |message: String| config.not_ready("InvalidSpec", message);
    let owner_steps = match &config.steps {
        Some(field) => read_names(owner, field).map_err(invalid)?,
        None => Vec::new(),
    };

    let mut lanes: Vec<Lane> = Vec::new();
    for name in read_names(owner, &config.lanes).map_err(invalid)? {
        if lanes.iter().any(|lane| lane.name == name) {
            return Err(invalid(format!("{} names {name} twice", config.lanes)));
        }

        let mut steps = owner_steps.clone();
        if let Some(resource) = &config.lane_resource {
            let kind = config.kind(&resource.api_version, &resource.kind);
            let target = kind.named(owner.namespace(), &name);
            let Some(object) = cx.get(&target) else {
                return Err(config.not_ready("Waiting", format!("waiting for {target} to exist")));
            };
            if steps.is_empty() {
                steps = read_names(&object, &resource.steps)
                    .map_err(|cause| invalid(format!("{target}: {cause}")))?;
            }
        }
        if steps.is_empty() {
            return Err(invalid(format!("{name} has no steps")));
        }

        lanes.push(Lane {
            name,
            steps,
            done: 0,
            job_uid: None,
            failure: None,
        });
    }

    if lanes.is_empty() {
        return Err(invalid(format!("{} is empty", config.lanes)));
    }
    Ok(lanes)
}

/// The list of names at the path `field`. A missing list is empty.
fn read_names(object: &Object, field: &str) -> Result<Vec<String>, String> {
    let Some(value) = path::get(object, field) else {
        return Ok(Vec::new());
    };
    match Vec::<String>::deserialize(value) {
        Ok(names) if !names.iter().any(String::is_empty) => Ok(names),
        _ => Err(format!("{field} must be a list of names")),
    }
}
