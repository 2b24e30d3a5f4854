//! Finds the first stage of a release that is not done.

use super::jobs::{Jobs, Need};
use super::release::{Release, Resource};
use super::{Awaited, Config};
use crate::path;
use crate::patterns::Problem;
use crate::prelude::*;
use crate::rollout::{self, Rollout};

/// What a release needs next.
#[derive(Default)]
pub(super) struct Work {
    /// They make the server confirm the objects by which the stages so far were judged.
    pub asserts: Vec<Action>,
    /// Records the Jobs. It goes after the asserts, and before the writes.
    pub record: Option<Action>,
    pub writes: Vec<Action>,
    /// What the release waits for. None means that every stage is done.
    pub waiting: Option<String>,
    pub problem: Option<Problem>,
    /// The objects that were skipped because the owner marks them unmanaged.
    pub unmanaged: Vec<String>,
}

impl Work {
    /// Nothing can be done until `problem` is solved.
    pub fn blocked(problem: Problem) -> Self {
        Self {
            waiting: Some(problem.message.clone()),
            problem: Some(problem),
            ..Self::default()
        }
    }

    /// Of a stage's unfinished objects, a stuck one is reported, or else the first.
    fn wait_for(&mut self, stage: &str, target: &Ref, progress: Rollout) {
        let describe = |why: &str| format!("stage {stage} waits for {target}: {why}");
        match progress {
            Rollout::Waiting(why) if self.waiting.is_none() => self.waiting = Some(describe(&why)),
            Rollout::Stuck(why) => {
                self.waiting = Some(describe(&why));
                self.problem = Some(Problem::new("StageStuck", describe(&why)));
            }
            Rollout::Waiting(_) | Rollout::Complete => {}
        }
    }

    /// As [`Self::wait_for`]. If `object` looks complete, the server must confirm that it is up to date.
    fn wait_or_assert(&mut self, stage: &str, object: &Object, progress: Rollout) {
        if progress == Rollout::Complete {
            self.asserts
                .push(Action::assert(object).if_unchanged(object));
        }
        self.wait_for(stage, &Ref::from(object), progress);
    }
}

/// Walks the stages up to the first that is not done.
///
/// A release that has been completed before is applied again, but starts no Job.
pub(super) fn next(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    release: &Release,
) -> Work {
    let owner = cx.object();
    let version = release.target.version.as_deref().unwrap_or_default();
    let mut jobs = match Jobs::read(cx, status, &release.target) {
        Ok(jobs) => jobs,
        Err(problem) => return Work::blocked(problem),
    };

    let mut work = Work::default();
    for (stage, resources) in &release.stages {
        for resource in resources {
            let target = &resource.target;
            if is_unmanaged(owner, config, resource) {
                work.unmanaged.push(target.to_string());
            } else if let Some(awaited) = config.awaited_kind(&target.kind) {
                check_awaited(cx, stage, resource, awaited, version, &mut work);
            } else if !target.kind.is("batch", "Job") {
                keep_applied(cx, stage, resource, &mut work);
            } else if let Some(jobs) = &mut jobs {
                run_job(cx, stage, resource, jobs, &mut work);
            }
        }

        // The writes may cure whatever is stuck.
        if !work.writes.is_empty() {
            work.waiting = Some(format!("applying stage {stage}"));
            work.problem = None;
        }
        if work.waiting.is_some() {
            break;
        }
    }

    // A Job cannot be taken back, so none starts from a release that has been withdrawn.
    if work
        .writes
        .iter()
        .any(|write| write.target.kind.is("batch", "Job"))
    {
        work.asserts.extend(release.asserts.iter().cloned());
    }
    if let Some(jobs) = jobs {
        work.record = jobs.write(owner, status, config.history_limit);
    }
    work
}

/// Whether an entry of the owner's overrides says to leave this object alone.
fn is_unmanaged(owner: &Object, config: &Config, resource: &Resource) -> bool {
    let Some(Value::Array(overrides)) = path::get(owner, &config.overrides) else {
        return false;
    };
    overrides
        .iter()
        .any(|entry| entry["unmanaged"] == true && is_about(entry, resource))
}

fn is_about(entry: &Value, resource: &Resource) -> bool {
    let Resource { target, body } = resource;
    let text = |field: &str| entry[field].as_str().unwrap_or_default();

    // A manifest with no namespace is cluster-scoped, or goes into the config's. Either entry matches it.
    let has_same_namespace = target.namespace.as_deref() == Some(text("namespace"));
    let neither_has_namespace =
        text("namespace").is_empty() && body["metadata"]["namespace"].is_null();

    text("group") == target.kind.group()
        && text("kind") == target.kind.kind
        && text("name") == target.name
        && (has_same_namespace || neither_has_namespace)
}

fn check_awaited(
    cx: &Context,
    stage: &str,
    resource: &Resource,
    awaited: &Awaited,
    version: &str,
    work: &mut Work,
) {
    let Some(object) = cx.get(&resource.target) else {
        let missing = Rollout::Waiting("it does not exist".into());
        work.wait_for(stage, &resource.target, missing);
        return;
    };
    let progress = awaited.progress(&object, &resource.body, version);
    work.wait_or_assert(stage, &object, progress);
}

fn run_job(cx: &Context, stage: &str, resource: &Resource, jobs: &mut Jobs, work: &mut Work) {
    match jobs.advance(cx, resource) {
        Need::Write(write) => work.writes.push(write),
        Need::Assert(assert, progress) => {
            work.asserts.push(assert);
            work.wait_for(stage, &resource.target, progress);
        }
        Need::Nothing(progress) => work.wait_for(stage, &resource.target, progress),
    }
}

fn keep_applied(cx: &Context, stage: &str, resource: &Resource, work: &mut Work) {
    let Resource { target, body } = resource;
    let apply = Action::apply(target, body).force().preflight();
    if !cx.changes(&apply).is_empty() {
        work.writes.push(apply);
        return;
    }

    let Some(object) = cx.get(target) else { return };
    if object.is_deleting() {
        let deleting = Rollout::Waiting("it is being deleted".into());
        work.wait_for(stage, target, deleting);
    } else if rollout::is_workload(&target.kind) {
        work.wait_or_assert(stage, &object, rollout::state(&object));
    } else if super::is_crd(&target.kind) {
        work.wait_for(stage, target, rollout::of_definition(&object));
    }
}
