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
//!
//! # Assumes
//!
//! That nothing else resumes its suspended Jobs.

mod config;
mod lanes;
mod mark;
mod run;
mod steps;
mod store;

pub use config::{Config, LaneResource, StepConditions, StepResource, describe};
use lanes::Progress;
pub use lanes::RUN_LABEL;
use mark::{Mark, Stage};
use run::Run;
use store::Stored;

use super::some_of;
use crate::prelude::*;

/// Starts the run if nothing says that it has started before, and moves each lane on.
pub fn reconcile(cx: &Context, config: &Config) -> Result<Plan> {
    let owner = cx.object();
    if owner.is_deleting() {
        return Ok(Plan::new("it is being deleted"));
    }
    let status = Status::of(cx);
    let mark = Mark::read(owner, config);
    let is_flagged =
        *status.get(&config.flag_field) == true || owner["status"][&config.flag_field] == true;
    if is_flagged || owner.is(&config.condition_type) || mark == Ok(Some(Stage::Finished)) {
        return Ok(finish(
            cx,
            config,
            status,
            "it is deployed, and nothing will run again",
        ));
    }
    let (mark, stored) = match (mark, store::read(owner, config, &status)) {
        (Ok(mark), Ok(stored)) => (mark, stored),
        (Err(cause), _) | (_, Err(cause)) => {
            return Ok(status.halt(config.unready("UnreadableRecord", cause.to_string())));
        }
    };

    // The mark outlasts another operator's Jobs and conditions. Without it, losing those would start the work.
    let mark_foreign = Mark::write(owner, config, Stage::Foreign);
    if let (Stored::Nothing, Some(reason)) = (&stored, ended_by_another(owner, config)) {
        let reason = format!(
            "another operator has ended it with {reason}; create a new object to run again"
        );
        return Ok(Plan::new(reason).with_all(mark_foreign));
    }
    let foreign = lanes::foreign_jobs(cx, config);
    if !foreign.is_empty() || mark == Some(Stage::Foreign) {
        let names = if foreign.is_empty() {
            String::new()
        } else {
            format!(" ({})", some_of(&foreign))
        };
        let message = format!(
            "another operator has started Jobs for it{names}; create a new object to run again"
        );
        return Ok(status
            .halt(config.unready("ForeignJobs", message))
            .with_all(mark_foreign));
    }
    Ok(match stored {
        Stored::Run(run) if run.uid == owner.uid() => advance(cx, config, status, *run, false),
        Stored::Nothing if mark.is_none() => match start(cx, config, &status) {
            Ok(run) => advance(cx, config, status, run, true),
            Err(problem) => status.halt(problem),
        },
        _ => {
            let message = "its run was interrupted, as by a restore from backup; create a new object to run again";
            status.halt(config.unready("Interrupted", message))
        }
    })
}

/// The reason with which another operator gave the object up, if it did. Its conditions stay as they are.
fn ended_by_another<'a>(owner: &'a Object, config: &Config) -> Option<&'a str> {
    let conditions = owner["status"]["conditions"].as_array()?.iter();
    let failed = conditions.filter(|condition| condition["status"] == "False");
    let mut reasons = failed.filter_map(|condition| condition["reason"].as_str());
    reasons.find(|reason| config.ended_reasons.iter().any(|ended| ended == reason))
}

fn start(cx: &Context, config: &Config, status: &Status<'_>) -> Result<Run, Condition> {
    let mut run = Run::pin(cx, config)?;
    store::choose_place(config, status, &mut run)?;
    Ok(run)
}

/// Records what the Jobs did, and then creates and releases the next ones.
fn advance(
    cx: &Context,
    config: &Config,
    mut status: Status<'_>,
    mut run: Run,
    is_starting: bool,
) -> Plan {
    let owner = cx.object();
    let before = json!(run);
    let Progress {
        checks,
        writes,
        news,
        notes,
        missing,
    } = match lanes::advance(cx, config, &mut run) {
        Ok(progress) => progress,
        Err(cause) => return status.halt(config.unready("InvalidSpec", cause.to_string())),
    };
    let has_changed = is_starting || json!(run) != before;
    let refusal = cx.refusal().filter(|_| has_changed || !writes.is_empty());
    let condition = match (&refusal, run.ended()) {
        (Some(refusal), _) => config.unready("WriteRefused", refusal),
        (None, Some((reason, message))) => config.unready(reason, message),
        (None, None) if missing.is_empty() => config.unready("Running", run.summary()),
        (None, None) => config.unready(
            "StepMissing",
            some_of(&Vec::from_iter(missing.values().cloned())),
        ),
    };

    let mut plan = Plan::new(if notes.is_empty() {
        condition.message.clone()
    } else {
        some_of(&notes)
    });
    // It may be the record that is refused, and nothing after that would be written.
    if refusal.is_some() && has_changed {
        plan.extend(status.report(condition.clone()));
    }
    plan.extend(checks);
    let is_bad = condition.reason != "Running";
    let warning = if run.is_complete() {
        None
    } else {
        status.announce(condition, true).filter(|_| is_bad)
    };
    plan.extend(store::write(
        owner,
        config,
        &mut status,
        &mut run,
        has_changed,
    ));
    steps::report(cx, config, &mut status, &run, &missing);
    if run.is_complete() {
        let Plan {
            reason, actions, ..
        } = finish(cx, config, status, "every step has succeeded");
        return Plan { reason, ..plan }.with_all(actions);
    }
    status.observe_generation();
    plan.extend(status.write());

    // No Job is touched on the word of a stale owner. The write of a changed record is guarded. Any other
    // write to the status may come to nothing, as when the CRD drops a field of it, and so guards nothing.
    if !has_changed && !writes.is_empty() {
        plan.push(Action::assert(owner).if_unchanged(owner));
    }
    plan.extend(Mark::write(owner, config, Stage::Started));
    if is_starting {
        plan.push(Action::event(
            owner,
            "RunStarted",
            format!("started with image {}", run.image),
        ));
    }
    plan.with_all(warning)
        .with_all(writes.into_iter().map(Action::independent))
        .with_all(news)
}

/// Sets the flag, the condition and the mark, where they are not yet set.
fn finish(cx: &Context, config: &Config, mut status: Status<'_>, reason: &str) -> Plan {
    let owner = cx.object();
    let flagged = *status.get(&config.flag_field) == true;
    status.set(&config.flag_field, true);
    // A `True` condition that another operator wrote stays as it is.
    let is_anothers =
        |condition: &Value| condition["status"] == "True" && condition["reason"] != "Deployed";
    if !status
        .condition(&config.condition_type)
        .is_some_and(is_anothers)
    {
        status.set_condition(Condition::new(
            &config.condition_type,
            true,
            "Deployed",
            "the work is done",
        ));
        status.observe_generation();
    }
    let event = (!flagged).then(|| Action::event(owner, "Deployed", reason));
    Plan::new(reason)
        .with_all(status.write())
        .with_all(Mark::write(owner, config, Stage::Finished))
        .with_all(event)
}
