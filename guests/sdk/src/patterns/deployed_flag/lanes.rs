//! Advances each lane according to the state of its Job, by the protocol in [`trimtab_conventions::jobs`].

use std::collections::BTreeMap;

use trimtab_conventions::jobs::{self, End, Next, Seen, TTL};
use trimtab_conventions::marks::TTL_ANNOTATION;

use super::Config;
use super::run::{LaneFailure, Position, Run};
use crate::prelude::*;
use crate::{names, template};

/// The label on each Job that this pattern made. Its value is the owner's uid.
pub const RUN_LABEL: &str = "trimtab.dev/run";
/// Set in the write that resumes a Job, so that it is resumed only once. If someone suspends it again,
/// resuming it would start a second Pod.
const RELEASED: &str = "trimtab.dev/released";

#[derive(Default)]
pub(super) struct Progress {
    /// What the server must confirm before the run is recorded.
    pub asserts: Vec<Action>,
    /// The Jobs to create and release after the run is recorded.
    pub writes: Vec<Action>,
    /// An Event for each Job that is released.
    pub events: Vec<Action>,
    /// What happened, for the plan's reason.
    pub notes: Vec<String>,
    /// A message for each lane whose next step has no object, by the lane's index.
    pub missing: BTreeMap<usize, String>,
}

fn is_ours(job: &Object, owner: &Object) -> bool {
    job.label(RUN_LABEL) == Some(&names::label(owner.uid()))
}

/// The names of the owner's Jobs that another operator made.
pub(super) fn foreign_jobs(cx: &Context, config: &Config) -> Vec<String> {
    let jobs = cx.list(&Query::all(config.job_kind()).owned_by(cx.object()));
    jobs.iter()
        .filter(|job| !is_ours(job, cx.object()))
        .map(|job| job.name().into())
        .collect()
}

/// The writes that give the Jobs which have ended their time to live. They must follow the record of their results.
pub(super) fn give_ttls(cx: &Context, config: &Config) -> Vec<Action> {
    let mut writes = Vec::new();
    for job in cx.list(&Query::all(config.job_kind()).owned_by(cx.object())) {
        let ttl = job.annotation(TTL_ANNOTATION).map(str::parse::<Value>);
        let is_due = jobs::end_of(&job).is_some() && job["spec"][TTL].is_null();
        if is_due && let Some(Ok(ttl)) = ttl {
            writes.push(Action::patch(&job, json!({"spec": {TTL: ttl}})).independent());
        }
    }
    writes
}

/// What has become of a lane's next step.
enum Outcome {
    Unfinished,
    /// The Job with this uid, and no other, may run it.
    Assigned(String),
    Succeeded,
    Failed(LaneFailure),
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
                Outcome::Failed(failure) => lane.failure = Some(failure),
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
    if lane.failure.is_some() || lane.done >= lane.steps.len() {
        return None;
    }
    Some(Position {
        lane: index,
        step: lane.done,
    })
}

/// The outcome of a step that gets no Job in this lane, because another lane runs it or its object is
/// missing. None if it does get one.
///
/// The first lane to reach a shared step runs it, so lanes cannot wait for each other in a circle.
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

    if let Some(&Some(first)) = run.reached.get(step)
        && first != position
    {
        let first_lane = &run.lanes[first.lane];
        if first_lane.done > first.step {
            return Some(Outcome::Succeeded);
        }
        return match &first_lane.failure {
            Some(failure) => Some(Outcome::Failed(failure.clone())),
            None => Some(Outcome::Unfinished),
        };
    }

    let mut object = None;
    if let Some(resource) = &config.step_resource {
        let kind = config.kind(&resource.api_version, &resource.kind);
        let target = kind.named(cx.object().namespace(), step);
        object = cx.get(&target);
        if object.is_none() {
            let message = format!("{step} on {}: {target} does not exist", lane.name);
            progress.missing.insert(position.lane, message);
            return Some(Outcome::Unfinished);
        }
    }

    // Whether a step is shared is decided once. A later edit of its object can then neither make a lane
    // skip the step nor run it twice.
    if let Some(sharing) = &run.sharing {
        let is_shared = sharing.includes(step, object.as_ref());
        let runs_at = if is_shared { Some(position) } else { None };
        run.reached.entry(step.clone()).or_insert(runs_at);
    }
    None
}

fn job_name(owner: &Object, run: &Run, position: Position) -> String {
    let lane = &run.lanes[position.lane];
    let step = &lane.steps[position.step];
    let stem = format!("{step}-{}-{}", owner.name(), lane.name);

    // The uid keeps a namesake owner's Jobs apart, and the index a step that is listed twice.
    let identity = json!([owner.uid(), lane.name, position.step]).to_string();
    names::unique(&stem, &identity, 63)
}

/// Takes a step's Job one move further. Creating it, recording its uid and releasing it are three decisions.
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
    let name = job_name(owner, run, position);
    let target = config.job_kind().named(owner.namespace(), &name);
    let what = format!("{step} on {}", lane.name);
    let failed = |reason: &str, how: &str| {
        Outcome::Failed(LaneFailure {
            reason: reason.into(),
            message: format!("{what}: {target} {how}"),
        })
    };

    let job = cx.get(&target);
    if lane.job_uid.is_none() && job.as_ref().is_some_and(|job| !is_ours(job, owner)) {
        return Ok(failed("JobNameTaken", "belongs to something else"));
    }
    let seen = job.as_ref().map(|job| Seen {
        job,
        is_held: job.annotation(RELEASED).is_none(),
        was_released: cx.is_restored(job),
    });

    let outcome = match (jobs::next(lane.job_uid.as_deref(), seen), &job) {
        (Next::Create, _) => {
            let body = suspended_job(owner, render(run, position)?);
            progress.writes.push(Action::create(&target, body));
            progress
                .notes
                .push(format!("create a suspended Job for {what}"));
            Outcome::Unfinished
        }
        (Next::Record, Some(job)) => {
            progress.notes.push(format!("record the Job for {what}"));
            Outcome::Assigned(job.uid().into())
        }
        (Next::Release, Some(job)) => {
            let message = format!("started {what} as {target}");
            progress.writes.push(release(job));
            progress
                .events
                .push(Action::event(owner, "StepStarted", message));
            progress.notes.push(format!("start {what}"));
            Outcome::Unfinished
        }
        (Next::Ended(End::Succeeded), _) => {
            progress.notes.push(format!("{what} succeeded"));
            Outcome::Succeeded
        }
        (Next::Ended(End::Failed), _) => failed("JobFailed", "failed"),
        (Next::Vanished, _) => {
            progress.asserts.push(Action::assert(&target));
            failed("JobVanished", "vanished before its result was seen")
        }
        (Next::LostInRestore, _) => failed("JobVanished", "started, and a restore lost its result"),
        (Next::Wait | Next::Record | Next::Release, _) => Outcome::Unfinished,
    };
    Ok(outcome)
}

fn release(job: &Object) -> Action {
    let patch = json!({
        "metadata": {"annotations": {RELEASED: "true"}},
        "spec": {"suspend": false},
    });
    Action::patch(job, patch).if_unchanged(job)
}

fn render(run: &Run, position: Position) -> Result<Value> {
    let lane = &run.lanes[position.lane];
    let step = &lane.steps[position.step];

    let is_shared = matches!(run.reached.get(step), Some(Some(_)));
    let served_lanes = if is_shared {
        let with_step = run.lanes.iter().filter(|lane| lane.steps.contains(step));
        with_step.map(|lane| lane.name.as_str()).collect()
    } else {
        vec![lane.name.as_str()]
    };

    template::render(&run.job, &|reference| match reference {
        "image" => Some(run.image.as_str().into()),
        "lane" => Some(lane.name.as_str().into()),
        "lanes" => Some(served_lanes.join(",").into()),
        "step" => Some(step.as_str().into()),
        _ => run.inputs.get(reference).cloned(),
    })
}

fn suspended_job(owner: &Object, mut rendered: Value) -> Value {
    let mut metadata = json!({
        "labels": rendered["metadata"]["labels"],
        "ownerReferences": [owner.controller_reference()],
    });
    metadata["labels"][RUN_LABEL] = names::label(owner.uid()).into();
    if let Some(annotations) = rendered["metadata"].get("annotations") {
        metadata["annotations"] = annotations.clone();
    }

    if let Some(ttl) = jobs::withhold_ttl(&mut rendered) {
        metadata["annotations"][TTL_ANNOTATION] = ttl.to_string().into();
    }

    // Unless the template asks for retries, a step that fails must not run again.
    let mut spec = rendered["spec"].clone();
    spec["suspend"] = true.into();
    if spec["backoffLimit"].is_null() {
        spec["backoffLimit"] = 0.into();
    }
    if spec["template"]["spec"]["restartPolicy"].is_null() {
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
    }
    json!({"metadata": metadata, "spec": spec})
}
