//! Runs an object's work once, as Jobs, and never again.
//!
//! Lanes run in parallel and each lane's steps in order. When all have succeeded the flag is set.
//!
//! # Guarantees
//!
//! - After the flag, nothing starts a Job.
//! - The image, the steps and the Job template are pinned in a record when the run starts. That is in the
//!   status, or in an annotation if the CRD would drop it there.
//! - Each step starts at most once, across crashes, stale reads, failover and Job clean-up. Its Job
//!   is created suspended, its uid is put in the record under a precondition, and only a Job
//!   whose uid has been read back from there is released, once. A Job made from a stale read is
//!   never recorded, so it never runs.
//! - A run that another operator began, finished or ended for good is never run again.
//! - A restore from backup drops the status, so an annotation marks the start and the finish too.
//! - If etcd is restored under a running host, the run goes on from where that host last saw it.
//!
//! # Assumes
//!
//! - Nothing else resumes its suspended Jobs.
//! - Another operator's Jobs have an owner reference to the object. That is how they are found.
//! - A backup keeps the object's annotations.

mod config;
mod lanes;
mod mark;
mod run;
mod steps;
mod store;

pub use config::{Config, LaneResource, StepConditions, StepResource, describe};
use lanes::Progress;
pub use lanes::RUN_LABEL;
use mark::{Mark, Phase};
use run::Run;
use store::Stored;
use trimtab_conventions::status::WRITE_REFUSED;

use super::short_list;
use crate::prelude::*;

/// The reason of the condition while every lane is running or done.
const RUNNING: &str = "Running";

/// Where the record that a decision starts from has come from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    New,
    Stored,
    /// The host's memory of the owner, which is further on than the restored one.
    BeforeRestore,
}

/// Starts the run unless something says that it has started before, and advances each lane.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }

    let status = Status::of(cx);
    let phase = Mark::read(owner, config);
    if is_deployed(owner, config, &status) || phase == Ok(Some(Phase::Finished)) {
        let reason = "it is deployed, and nothing will run again";
        return Ok(Plan::new(reason).with_all(finish(cx, config, status, reason)));
    }

    if let Some(earlier) = cx.before_restore()
        && is_deployed(&earlier, config, &Status::of_version(cx, &earlier))
    {
        let reason = "it was deployed before the cluster was restored, and nothing will run again";
        let actions = finish(cx, config, status, reason);
        return Ok(Plan::new(reason)
            .with_all(actions)
            .with(restore_warning(cx)));
    }

    let (phase, stored) = match (phase, store::read(owner, config, &status)) {
        (Ok(phase), Ok(stored)) => (phase, stored),
        (Err(cause), _) | (_, Err(cause)) => {
            return Ok(status.halt(config.not_ready("UnreadableRecord", cause.to_string())));
        }
    };
    if let Some(plan) = yield_to_other_operator(cx, config, phase, &stored) {
        // The mark outlasts the other's Jobs and conditions. Without it, losing those would start the work.
        return Ok(plan.with_all(Mark::write(owner, config, Phase::Foreign)));
    }

    if let Some(run) = store::lost_in_restore(cx, config, &stored) {
        return Ok(advance(cx, config, status, run, Origin::BeforeRestore));
    }

    let plan = match stored {
        Stored::Run(run) if run.uid == owner.uid() => {
            advance(cx, config, status, *run, Origin::Stored)
        }
        Stored::Nothing if phase.is_none() => match new_run(cx, config, &status) {
            Ok(run) => advance(cx, config, status, run, Origin::New),
            Err(problem) => status.halt(problem),
        },
        _ => {
            let message = "its run was interrupted, as by a restore from backup; create a new object to run again";
            status.halt(config.not_ready("Interrupted", message))
        }
    };
    Ok(plan)
}

fn restore_warning(cx: &Context) -> Action {
    let message =
        "the cluster was restored from a backup; steps that started after it do not run again";
    Action::warning(cx.object(), "Restored", message)
}

fn is_deployed(owner: &Object, config: &Config, status: &Status<'_>) -> bool {
    // `status` may be kept in an annotation, while another operator sets the flag in the real one.
    *status.get(&config.flag_field) == true
        || owner["status"][&config.flag_field] == true
        || owner.is(&config.condition_type)
}

/// The plan for an object whose work another operator has started or given up.
fn yield_to_other_operator(
    cx: &Context,
    config: &Config,
    phase: Option<Phase>,
    stored: &Stored,
) -> Option<Plan> {
    if let Stored::Nothing = stored
        && let Some(reason) = terminal_reason(cx.object(), config)
    {
        // The other operator's conditions say why, so they stay as they are.
        return Some(Plan::new(format!(
            "another operator has ended it with {reason}; create a new object to run again"
        )));
    }

    let jobs = lanes::foreign_jobs(cx, config);
    if jobs.is_empty() && phase != Some(Phase::Foreign) {
        return None;
    }
    let names = if jobs.is_empty() {
        String::new()
    } else {
        format!(" ({})", short_list(&jobs))
    };
    let message = format!(
        "another operator has started Jobs for it{names}; create a new object to run again"
    );
    Some(Status::of(cx).halt(config.not_ready("ForeignJobs", message)))
}

/// The first reason of a `False` condition that is among the config's `endedReasons`.
fn terminal_reason<'a>(owner: &'a Object, config: &Config) -> Option<&'a str> {
    for condition in owner["status"]["conditions"].as_array()? {
        if condition["status"] == "False"
            && let Some(reason) = condition["reason"].as_str()
            && config.ended_reasons.iter().any(|ended| ended == reason)
        {
            return Some(reason);
        }
    }
    None
}

fn new_run(cx: &Context, config: &Config, status: &Status<'_>) -> Result<Run, Condition> {
    let mut run = Run::pin(cx, config)?;
    store::choose_place(config, status, &mut run)?;
    Ok(run)
}

/// Records what the Jobs did, and only then creates and releases the next ones.
fn advance(
    cx: &Context,
    config: &Config,
    mut status: Status<'_>,
    mut run: Run,
    origin: Origin,
) -> Plan {
    let owner = cx.object();
    let before = json!(run);
    let progress = match lanes::advance(cx, config, &mut run) {
        Ok(progress) => progress,
        Err(cause) => return status.halt(config.not_ready("InvalidSpec", cause.to_string())),
    };
    let has_changed = origin != Origin::Stored || json!(run) != before;
    let writes_jobs = !progress.writes.is_empty();

    let refusal = if has_changed || writes_jobs {
        cx.refusal()
    } else {
        None
    };
    let condition = match &refusal {
        Some(refusal) => config.not_ready(WRITE_REFUSED, refusal),
        None => unfinished_condition(config, &run, &progress),
    };
    let mut plan = Plan::new(&condition.message);
    if !progress.notes.is_empty() {
        plan.reason = short_list(&progress.notes);
    }

    // It may be the record that is refused, and nothing after it would be written.
    if refusal.is_some() && has_changed {
        plan.extend(status.report(condition.clone()));
    }
    let mut warning = None;
    if !run.is_complete() {
        warning = set_and_warn(&mut status, condition);
    }

    plan.extend(progress.asserts);
    plan.extend(store::write(
        owner,
        config,
        &mut status,
        &mut run,
        has_changed,
    ));
    steps::report(cx, config, &mut status, &run, &progress.missing);
    if run.is_complete() {
        plan.reason = "every step has succeeded".into();
        let actions = finish(cx, config, status, &plan.reason);
        return plan.with_all(actions);
    }
    status.observe_generation();
    plan.extend(status.write());

    // No Job is written on the strength of a stale owner. The write of a changed record is guarded. Any
    // other status write may be skipped, as when the CRD drops a field of it, and so guards nothing.
    if writes_jobs && !has_changed {
        plan.push(Action::assert(owner).if_unchanged(owner));
    }
    plan.extend(Mark::write(owner, config, Phase::Started));
    if origin == Origin::BeforeRestore {
        plan.push(restore_warning(cx));
    }
    if origin == Origin::New {
        let message = format!("started with image {}", run.image);
        plan.push(Action::event(owner, "RunStarted", message));
    }
    plan.extend(warning);
    plan.extend(progress.writes.into_iter().map(Action::independent));
    plan.extend(lanes::give_ttls(cx, config));
    plan.with_all(progress.events)
}

fn unfinished_condition(config: &Config, run: &Run, progress: &Progress) -> Condition {
    if let Some((reason, message)) = run.failure() {
        return config.not_ready(reason, message);
    }
    if !progress.missing.is_empty() {
        let messages: Vec<_> = progress.missing.values().cloned().collect();
        return config.not_ready("StepMissing", short_list(&messages));
    }
    config.not_ready(RUNNING, run.summary())
}

/// Sets the condition, and returns a warning if it tells of a new problem.
fn set_and_warn(status: &mut Status<'_>, condition: Condition) -> Option<Action> {
    if condition.reason == RUNNING {
        status.set_condition(condition);
        return None;
    }
    status.announce(condition, true)
}

/// Sets the flag, the condition and the mark, where they are not yet set.
fn finish(cx: &Context, config: &Config, mut status: Status<'_>, message: &str) -> Vec<Action> {
    let owner = cx.object();
    let was_flagged = *status.get(&config.flag_field) == true;
    status.set(&config.flag_field, true);

    // A `True` condition that another operator wrote stays as it is.
    let kind = &config.condition_type;
    let existing = status.condition(kind).unwrap_or(&Value::Null);
    let is_foreign = existing["status"] == "True" && existing["reason"] != "Deployed";
    if !is_foreign {
        status.set_condition(Condition::new(kind, true, "Deployed", "the work is done"));
        status.observe_generation();
    }

    let mut actions = Vec::new();
    actions.extend(status.write());
    actions.extend(Mark::write(owner, config, Phase::Finished));
    if !was_flagged {
        actions.push(Action::event(owner, "Deployed", message));
    }
    actions.extend(lanes::give_ttls(cx, config));
    actions
}
