//! Moves each lane on by what its Job shows.

use std::collections::BTreeMap;

use super::Config;
use super::run::{Ended, Position, Run};
use crate::prelude::*;
use crate::{names, template};

/// Marks a Job as ours. Its value is the owner's uid.
pub const RUN_LABEL: &str = "trimtab.dev/run";
/// Set in the write that resumes a Job. If someone suspends it again, resuming would start a second Pod.
const RELEASED: &str = "trimtab.dev/released";

#[derive(Default)]
pub(super) struct Progress {
    /// What the server must confirm before the run is recorded.
    pub checks: Vec<Action>,
    /// Jobs to create and release once it is.
    pub writes: Vec<Action>,
    /// Events for those.
    pub news: Vec<Action>,
    /// What happened, for the reason.
    pub notes: Vec<String>,
    /// By index, the lanes whose next step has no object, and what to say of that.
    pub missing: BTreeMap<usize, String>,
}

fn is_ours(job: &Object, owner: &Object) -> bool {
    job.label(RUN_LABEL) == Some(&names::label(owner.uid()))
}

/// The names of the owner's Jobs that another operator made.
pub(super) fn foreign_jobs(cx: &Context, config: &Config) -> Vec<String> {
    let jobs = cx.list(&Query::all(config.jobs()).owned_by(cx.object()));
    jobs.iter()
        .filter(|job| !is_ours(job, cx.object()))
        .map(|job| job.name().into())
        .collect()
}

/// What has become of a lane's next step.
enum Outcome {
    Unfinished,
    /// This Job, and no other, may run it.
    Assigned(String),
    Succeeded,
    Ended(Ended),
}

pub(super) fn advance(cx: &Context, config: &Config, run: &mut Run) -> Result<Progress> {
    let mut progress = Progress::default();
    for index in 0..run.lanes.len() {
        while let Some(position) = next_position(run, index) {
            let outcome = match outcome_without_job(cx, config, run, position, &mut progress) {
                Some(outcome) => outcome,
                None => follow_job(cx, config, run, position, &mut progress)?,
            };
            let lane = &mut run.lanes[index];
            match outcome {
                Outcome::Unfinished => {}
                Outcome::Assigned(uid) => lane.job_uid = Some(uid),
                Outcome::Ended(ended) => lane.ended = Some(ended),
                Outcome::Succeeded => {
                    lane.done += 1;
                    lane.job_uid = None;
                    continue;
                }
            }
            break;
        }
    }
    Ok(progress)
}

fn next_position(run: &Run, index: usize) -> Option<Position> {
    let lane = &run.lanes[index];
    let goes_on = lane.ended.is_none() && lane.done < lane.steps.len();
    goes_on.then_some(Position {
        lane: index,
        step: lane.done,
    })
}

/// How a step stands that gets no Job in this lane: its object is missing, or another lane runs it.
///
/// The first lane to reach a shared step runs it. So lanes cannot wait for each other in a circle.
fn outcome_without_job(
    cx: &Context,
    config: &Config,
    run: &mut Run,
    position: Position,
    progress: &mut Progress,
) -> Option<Outcome> {
    let lane = &run.lanes[position.lane];
    let step = &lane.steps[position.step];
    if lane.job_uid.is_some() {
        return None;
    }
    if let Some(first) = run
        .reached
        .get(step)
        .copied()
        .flatten()
        .filter(|first| *first != position)
    {
        let runner = &run.lanes[first.lane];
        return Some(match &runner.ended {
            _ if runner.done > first.step => Outcome::Succeeded,
            Some(ended) => Outcome::Ended(ended.clone()),
            None => Outcome::Unfinished,
        });
    }
    let mut object = None;
    if let Some(resource) = &config.step_resource {
        let target = config
            .kind(&resource.api_version, &resource.kind)
            .named(cx.object().namespace(), step);
        object = cx.get(&target);
        if object.is_none() {
            progress.missing.insert(
                position.lane,
                format!("{step} on {}: {target} does not exist", lane.name),
            );
            return Some(Outcome::Unfinished);
        }
    }
    // It is settled once, so that an edit of the step's object can neither skip a lane nor serve one twice.
    if let Some(sharing) = &run.sharing {
        let runner = sharing.includes(step, object.as_ref()).then_some(position);
        run.reached.entry(step.clone()).or_insert(runner);
    }
    None
}

fn follow_job(
    cx: &Context,
    config: &Config,
    run: &Run,
    position: Position,
    progress: &mut Progress,
) -> Result<Outcome> {
    let owner = cx.object();
    let lane = &run.lanes[position.lane];
    let step = &lane.steps[position.step];
    // The uid keeps a namesake owner's Jobs apart, and the index a step that is listed twice.
    let identity = json!([owner.uid(), lane.name, position.step]).to_string();
    let name = names::unique(
        &format!("{step}-{}-{}", owner.name(), lane.name),
        &identity,
        63,
    );
    let target = config.jobs().named(owner.namespace(), &name);
    let what = format!("{step} on {}", lane.name);
    let ended = |reason: &str, how: &str| {
        Outcome::Ended(Ended {
            reason: reason.into(),
            message: format!("{what}: {target} {how}"),
        })
    };
    Ok(match (&lane.job_uid, cx.get(&target)) {
        (None, None) => {
            progress.writes.push(Action::create(
                &target,
                suspended_job(owner, render(run, position)?),
            ));
            progress
                .notes
                .push(format!("create a suspended Job for {what}"));
            Outcome::Unfinished
        }
        (None, Some(job)) if !is_ours(&job, owner) => {
            ended("JobNameTaken", "belongs to something else")
        }
        // It never ran, so another takes its place once it is gone.
        (None, Some(job)) if job.is_deleting() => Outcome::Unfinished,
        (None, Some(job)) => {
            progress.notes.push(format!("record the Job for {what}"));
            Outcome::Assigned(job.uid().into())
        }
        (Some(uid), Some(job)) if uid == job.uid() && job.is("Complete") => {
            progress.notes.push(format!("{what} succeeded"));
            Outcome::Succeeded
        }
        (Some(uid), Some(job)) if uid == job.uid() && job.is("Failed") => {
            ended("JobFailed", "failed")
        }
        (Some(uid), Some(job)) if uid == job.uid() => {
            if job.annotation(RELEASED).is_none() && !job.is_deleting() {
                let release = json!({"metadata": {"annotations": {RELEASED: "true"}}, "spec": {"suspend": false}});
                progress
                    .writes
                    .push(Action::patch(&job, release).if_unchanged(&job));
                progress.news.push(Action::event(
                    owner,
                    "StepStarted",
                    format!("started {what} as {target}"),
                ));
                progress.notes.push(format!("start {what}"));
            }
            Outcome::Unfinished
        }
        // The cache may only be behind. The server has the last word.
        (Some(_), _) => {
            progress.checks.push(Action::assert(&target));
            ended("JobVanished", "vanished before its result was seen")
        }
    })
}

fn render(run: &Run, position: Position) -> Result<Value> {
    let lane = &run.lanes[position.lane];
    let step = &lane.steps[position.step];
    let mut served = vec![lane.name.as_str()];
    if run.reached.get(step).is_some_and(Option::is_some) {
        let sharing = run.lanes.iter().filter(|lane| lane.steps.contains(step));
        served = sharing.map(|lane| lane.name.as_str()).collect();
    }
    template::render(&run.job, &|at| match at {
        "image" => Some(run.image.as_str().into()),
        "lane" => Some(lane.name.as_str().into()),
        "lanes" => Some(served.join(",").into()),
        "step" => Some(step.as_str().into()),
        _ => run.inputs.get(at).cloned(),
    })
}

fn suspended_job(owner: &Object, rendered: Value) -> Value {
    let mut job = json!({"spec": rendered["spec"], "metadata": {"labels": rendered["metadata"]["labels"],
        "ownerReferences": [owner.controller_reference()]}});
    if let Some(annotations) = rendered["metadata"].get("annotations") {
        job["metadata"]["annotations"] = annotations.clone();
    }
    job["metadata"]["labels"][RUN_LABEL] = names::label(owner.uid()).into();
    let spec = &mut job["spec"];
    spec["suspend"] = true.into();
    if spec["backoffLimit"].is_null() {
        spec["backoffLimit"] = 0.into();
    }
    if spec["template"]["spec"]["restartPolicy"].is_null() {
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
    }
    job
}
