//! Runs an object's work once, as Jobs, and never again.
//!
//! Lanes run in parallel and each lane's steps in order. When all have succeeded the flag is set.
//!
//! # Guarantees
//!
//! - After the flag, nothing starts a Job.
//! - The image, the steps and the Job template are pinned in the status when the run starts.
//! - Each step starts at most once, across crashes, stale reads, failover and Job clean-up. Its Job
//!   is created suspended, its uid is recorded in the status under a precondition, and only a Job
//!   whose uid has been read back from there is released, once. A Job made from a stale read is
//!   never recorded, so it never runs.
//! - A restore from backup drops the status, so an annotation marks the start and the finish too.
//!
//! # Assumes
//!
//! That nothing else resumes its suspended Jobs, and that the CRD keeps the status field for the run.

mod lanes;
mod mark;
mod run;

use std::time::Duration;

use lanes::Progress;
pub use lanes::RUN_LABEL;
use mark::{Mark, Stage};
use run::Run;
use schemars::JsonSchema;
use serde::Deserialize;

use super::some_of;
use crate::prelude::*;
use crate::{path, template};

/// Where an object names its work, and the Job that does one step.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The kind to reconcile.
    pub owner: Kind,
    /// The path of the owner's list of lane names, such as `spec.nodeSets`.
    pub lanes: String,
    /// The path of the owner's list of steps. If it has any, they are every lane's steps.
    pub steps: Option<String>,
    /// The object that each lane is named after. A missing one is waited for.
    pub lane_resource: Option<LaneResource>,
    /// The value of `${image}`.
    pub image: String,
    /// A Job's `metadata` and `spec`. `${image}`, `${lane}`, `${step}`, `${spec.a.b}` and `${metadata.name}`
    /// are filled in. `backoffLimit` is 0 and `restartPolicy` is Never unless it says otherwise.
    pub job: Value,
    /// The status field of the flag.
    #[serde(default = "flag_field")]
    pub flag_field: String,
    /// The status field that holds the run. The CRD must keep unknown fields there.
    #[serde(default = "run_field")]
    pub run_field: String,
    /// The annotation that marks the start and the finish.
    #[serde(default = "mark_annotation")]
    pub mark_annotation: String,
    /// The type of the condition to write.
    #[serde(default = "condition_type")]
    pub condition_type: String,
}

fn flag_field() -> String {
    "deployed".into()
}

fn run_field() -> String {
    "run".into()
}

fn mark_annotation() -> String {
    "trimtab.dev/run".into()
}

fn condition_type() -> String {
    "Ready".into()
}

/// The kind of object that a lane is named after, in the owner's namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct LaneResource {
    /// Its apiVersion.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// The path of its list of steps, such as `spec.services`.
    pub steps: String,
}

impl Config {
    fn kind(&self, api_version: &str, kind: &str) -> Kind {
        Kind::new(api_version, kind).in_cluster(self.owner.cluster.as_deref())
    }

    fn jobs(&self) -> Kind {
        self.kind("batch/v1", "Job")
    }

    fn unready(&self, reason: &str, message: impl Into<String>) -> Condition {
        Condition::new(&self.condition_type, false, reason, message)
    }
}

/// It annotates the owners and writes their status, creates and releases Jobs, and reads the lanes' objects.
pub fn describe(config: &Config) -> Result<Manifest> {
    let lane_steps = config.lane_resource.as_ref().map(|resource| &resource.steps);
    if config.steps.is_none() && lane_steps.is_none() {
        return Err(Error::new("give `steps` or `laneResource`, or no lane would have any steps"));
    }
    [&config.lanes]
        .into_iter()
        .chain(&config.steps)
        .chain(lane_steps)
        .try_for_each(|at| path::parse(at).map(drop))?;
    let is_map = |pointer: &&str| config.job.pointer(pointer).is_none_or(Value::is_object);
    if !config.job["spec"]["template"]["spec"].is_object()
        || !["/metadata", "/metadata/labels", "/metadata/annotations"].iter().all(is_map)
    {
        return Err(Error::new(
            "job: it needs a spec.template.spec, and its metadata, labels and annotations must be maps",
        ));
    }
    template::check(&config.job, &["image", "lane", "step"])
        .map_err(|error| Error::new(format!("job: {error}")))?;
    let lanes = config
        .lane_resource
        .iter()
        .map(|resource| Access::to(config.kind(&resource.api_version, &resource.kind)));
    let manifest = Manifest::new().reconciles(Access::to(config.owner.clone()).patch().status());
    Ok(manifest
        .uses([Access::to(config.jobs()).create().patch()])
        .uses(lanes)
        .resync(Duration::from_secs(600)))
}

/// Starts the run if nothing says that it has started before, and moves each lane on.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }
    let status = Status::new(cx);
    let (mark, run) = (Mark::read(owner, config), Run::read(owner, config));
    if *status.get(&config.flag_field) == true
        || owner.is(&config.condition_type)
        || mark == Ok(Some(Stage::Finished))
    {
        return Ok(finish(cx, config, status, "it is deployed, and nothing will run again"));
    }
    let (mark, run) = match mark.and_then(|mark| Ok((mark, run?))) {
        Ok(records) => records,
        Err(cause) => return Ok(status.halt(config.unready("UnreadableRecord", cause.to_string()))),
    };

    let foreign = lanes::foreign_jobs(cx, config);
    if !foreign.is_empty() || mark == Some(Stage::Foreign) {
        // The mark outlasts those Jobs. Without it, their clean-up would start the work again.
        let names = if foreign.is_empty() { String::new() } else { format!(" ({})", some_of(&foreign)) };
        let message =
            format!("another operator has started Jobs for it{names}; create a new object to run again");
        return Ok(status.halt(config.unready("ForeignJobs", message)).with_all(Mark::write(
            owner,
            config,
            Stage::Foreign,
        )));
    }
    Ok(match run {
        Some(run) if run.uid == owner.uid() => advance(cx, config, status, run),
        None if mark.is_none() => match Run::pin(cx, config) {
            Ok(run) => advance(cx, config, status, run),
            Err(problem) => status.halt(problem),
        },
        _ => {
            let message =
                "its run was interrupted, as by a restore from backup; create a new object to run again";
            status.halt(config.unready("Interrupted", message))
        }
    })
}

/// Records what the Jobs did, and then creates and releases the next ones.
fn advance(cx: &Context, config: &Config, mut status: Status<'_>, mut run: Run) -> Plan {
    let owner = cx.object();
    let starting = status.get(&config.run_field)["uid"] != owner.uid();
    let Progress { checks, writes, news, notes } = match lanes::advance(cx, config, &mut run) {
        Ok(progress) => progress,
        Err(cause) => return status.halt(config.unready("InvalidSpec", cause.to_string())),
    };
    status.set(&config.run_field, json!(run));
    if run.is_complete() {
        return finish(cx, config, status, "every step has succeeded");
    }
    let condition = match (cx.refusal().filter(|_| !writes.is_empty()), run.ended()) {
        (Some(refusal), _) => config.unready("WriteRefused", refusal),
        (None, Some((reason, message))) => config.unready(reason, message),
        (None, None) => config.unready("Running", run.summary()),
    };
    let warning = (condition.reason != "Running")
        .then(|| Action::warning(owner, &condition.reason, &condition.message));
    let mut plan = Plan::new(if notes.is_empty() { condition.message.clone() } else { some_of(&notes) })
        .with_all(checks);
    let is_new = status.set_condition(condition);
    status.set("observedGeneration", owner.generation());

    // Either of these stops the plan if the owner that was read is out of date.
    match status.write() {
        Some(write) if starting && !keeps_run(cx, config, &write) => {
            let message = format!(
                "the CRD must keep status.{}, with x-kubernetes-preserve-unknown-fields",
                config.run_field
            );
            return Status::new(cx).halt(config.unready("StatusNotStored", message));
        }
        Some(write) => drop(plan.push(write)),
        None if !writes.is_empty() => drop(plan.push(Action::assert(owner).if_unchanged(owner))),
        None => {}
    }
    plan.extend(Mark::write(owner, config, Stage::Started));
    plan.extend(
        starting.then(|| Action::event(owner, "RunStarted", format!("started with image {}", run.image))),
    );
    plan.with_all(warning.filter(|_| is_new))
        .with_all(writes.into_iter().map(Action::independent))
        .with_all(news)
}

fn keeps_run(cx: &Context, config: &Config, write: &Action) -> bool {
    let uid = format!("/status/{}/uid", config.run_field);
    cx.changes(write).iter().any(|pointer| uid.starts_with(pointer))
}

/// Sets the flag, the condition and the mark, where they are not yet set.
fn finish(cx: &Context, config: &Config, mut status: Status<'_>, reason: &str) -> Plan {
    let owner = cx.object();
    let flagged = *status.get(&config.flag_field) == true;
    status.set(&config.flag_field, true);
    // A `True` condition that another operator wrote stays as it is.
    if !owner.is(&config.condition_type)
        || owner.condition(&config.condition_type).is_some_and(|c| c["reason"] == "Deployed")
    {
        status.set_condition(Condition::new(&config.condition_type, true, "Deployed", "the work is done"));
        status.set("observedGeneration", owner.generation());
    }
    let event = (!flagged).then(|| Action::event(owner, "Deployed", reason));
    Plan::new(reason)
        .with_all(status.write())
        .with_all(Mark::write(owner, config, Stage::Finished))
        .with_all(event)
}
