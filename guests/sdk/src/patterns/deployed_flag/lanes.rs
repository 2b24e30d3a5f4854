//! Moves each lane on by what its Job shows.

use super::Config;
use super::run::{Ended, Run};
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
}

fn is_ours(job: &Object, owner: &Object) -> bool {
    job.label(RUN_LABEL) == Some(&names::label(owner.uid()))
}

/// The names of the owner's Jobs that another operator made.
pub(super) fn foreign_jobs(cx: &Context, config: &Config) -> Vec<String> {
    let jobs = cx.list(&Query::all(config.jobs()).owned_by(cx.object()));
    jobs.iter().filter(|job| !is_ours(job, cx.object())).map(|job| job.name().into()).collect()
}

pub(super) fn advance(cx: &Context, config: &Config, run: &mut Run) -> Result<Progress> {
    let (owner, mut progress) = (cx.object(), Progress::default());
    let Run { image, job: template, inputs, lanes, .. } = run;
    for lane in lanes {
        while let (Some(step), None) = (lane.steps.get(lane.done), &lane.ended) {
            // The uid keeps a namesake owner's Jobs apart, and the index a step that is listed twice.
            let identity = json!([owner.uid(), lane.name, lane.done]).to_string();
            let name = names::unique(&format!("{step}-{}-{}", owner.name(), lane.name), &identity, 63);
            let (target, what) =
                (config.jobs().named(owner.namespace(), &name), format!("{step} on {}", lane.name));
            let ended = |reason: &str, how: &str| {
                Some(Ended { reason: reason.into(), message: format!("{what}: {target} {how}") })
            };
            match (&lane.job_uid, cx.get(&target)) {
                (None, None) => {
                    let lookup = |at: &str| match at {
                        "image" => Some(image.as_str().into()),
                        "lane" => Some(lane.name.as_str().into()),
                        "step" => Some(step.as_str().into()),
                        _ => inputs.get(at).cloned(),
                    };
                    progress.writes.push(Action::create(
                        &target,
                        suspended_job(owner, template::render(template, &lookup)?),
                    ));
                    progress.notes.push(format!("create a suspended Job for {what}"));
                }
                (None, Some(job)) if !is_ours(&job, owner) => {
                    lane.ended = ended("JobNameTaken", "belongs to something else")
                }
                // It never ran, so another takes its place once it is gone.
                (None, Some(job)) if job.is_deleting() => {}
                (None, Some(job)) => {
                    lane.job_uid = Some(job.uid().into());
                    progress.notes.push(format!("record the Job for {what}"));
                }
                (Some(uid), Some(job)) if uid == job.uid() && job.is("Complete") => {
                    progress.notes.push(format!("{what} succeeded"));
                    (lane.done, lane.job_uid) = (lane.done + 1, None);
                    continue;
                }
                (Some(uid), Some(job)) if uid == job.uid() && job.is("Failed") => {
                    lane.ended = ended("JobFailed", "failed")
                }
                (Some(uid), Some(job)) if uid == job.uid() => {
                    if job.annotation(RELEASED).is_none() && !job.is_deleting() {
                        let release = json!({"metadata": {"annotations": {RELEASED: "true"}}, "spec": {"suspend": false}});
                        progress.writes.push(Action::patch(&job, release).if_unchanged(&job));
                        progress.news.push(Action::event(
                            owner,
                            "StepStarted",
                            format!("started {what} as {target}"),
                        ));
                        progress.notes.push(format!("start {what}"));
                    }
                }
                // The cache may only be behind. The server has the last word.
                (Some(_), _) => {
                    progress.checks.push(Action::assert(&target));
                    lane.ended = ended("JobVanished", "vanished before its result was seen");
                }
            }
            break;
        }
    }
    Ok(progress)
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
