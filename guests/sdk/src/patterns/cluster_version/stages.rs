//! Finds the first stage of a release that is not done.

use super::Config;
use super::jobs::{Jobs, Need};
use super::release::{Manifest, Refusal, Release};
use crate::path;
use crate::prelude::*;
use crate::rollout::{self, Rollout};

#[derive(Default)]
pub(super) struct Work {
    /// Has the server confirm what the stages so far were judged by.
    pub checks: Vec<Action>,
    /// Records the Jobs. It goes after the checks, and before the writes.
    pub record: Option<Action>,
    pub writes: Vec<Action>,
    /// What the release waits for. None means that every stage is done.
    pub waiting: Option<String>,
    pub failure: Option<Refusal>,
    /// The objects that were passed over, since the owner marks them unmanaged.
    pub unmanaged: Vec<String>,
}

impl Work {
    /// No work, for this reason.
    pub fn failed(reason: &'static str, cause: String) -> Self {
        Self {
            waiting: Some(cause.clone()),
            failure: Some((reason, cause)),
            ..Self::default()
        }
    }

    fn wait_for(&mut self, stage: &str, target: &Ref, progress: Rollout) {
        let describe = |why: &str| format!("stage {stage} waits for {target}: {why}");
        match progress {
            Rollout::Complete => {}
            Rollout::Waiting(why) => {
                self.waiting.get_or_insert_with(|| describe(&why));
            }
            Rollout::Stuck(why) => {
                self.waiting = Some(describe(&why));
                self.failure = Some(("StageStuck", describe(&why)));
            }
        }
    }

    /// As [`Self::wait_for`], by what `object` showed. A stale cache must not say that it is done.
    fn judge(&mut self, stage: &str, object: &Object, progress: Rollout) {
        if progress == Rollout::Complete {
            self.checks
                .push(Action::assert(object).if_unchanged(object));
        }
        self.wait_for(stage, &object.into(), progress);
    }
}

/// Whether an entry of the owner's overrides takes this manifest out of the module's hands.
fn is_unmanaged(owner: &Object, config: &Config, Manifest { target, body }: &Manifest) -> bool {
    let overrides = path::get(owner, &config.overrides).and_then(Value::as_array);
    overrides.into_iter().flatten().any(|entry| {
        let text = |field: &str| entry[field].as_str().unwrap_or_default();
        // A manifest with no namespace is cluster-scoped, or goes into the config's.
        let is_in_its_namespace = target.namespace.as_deref() == Some(text("namespace"))
            || (text("namespace").is_empty() && body["metadata"]["namespace"].is_null());
        entry["unmanaged"] == true
            && text("group") == target.kind.group()
            && text("kind") == target.kind.kind
            && text("name") == target.name
            && is_in_its_namespace
    })
}

/// A release that has been completed before is applied, but starts no Job.
pub(super) fn next(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    release: &Release,
) -> Work {
    let version = release.target.version.as_deref().unwrap_or_default();
    let mut jobs = match Jobs::read(cx.object(), status, &release.target) {
        Ok(jobs) => jobs,
        Err((reason, cause)) => return Work::failed(reason, cause),
    };
    let mut work = Work::default();
    for (stage, manifests) in &release.stages {
        for manifest in manifests {
            let target = &manifest.target;
            if is_unmanaged(cx.object(), config, manifest) {
                work.unmanaged.push(target.to_string());
            } else if let Some(awaited) = config
                .awaited
                .iter()
                .find(|awaited| awaited.kind() == target.kind)
            {
                match cx.get(target) {
                    Some(object) => work.judge(
                        stage,
                        &object,
                        awaited.progress(&object, &manifest.body, version),
                    ),
                    None => {
                        work.wait_for(stage, target, Rollout::Waiting("it does not exist".into()))
                    }
                }
            } else if !target.kind.is("batch", "Job") {
                keep_applied(cx, stage, manifest, &mut work);
            } else if let Some(jobs) = &mut jobs {
                match jobs.advance(cx, manifest) {
                    Need::Write(write) => work.writes.push(write),
                    Need::Confirmation(check, progress) => {
                        work.checks.push(check);
                        work.wait_for(stage, target, progress);
                    }
                    Need::Nothing(progress) => work.wait_for(stage, target, progress),
                }
            }
        }
        if !work.writes.is_empty() {
            work.waiting = Some(format!("applying stage {stage}"));
            work.failure = None;
        }
        if work.waiting.is_some() {
            break;
        }
    }
    work.record = jobs.and_then(|jobs| jobs.write(cx.object(), status, config.history_limit));
    work
}

fn keep_applied(cx: &Context, stage: &str, Manifest { target, body }: &Manifest, work: &mut Work) {
    let apply = Action::apply(target, body).force().preflight();
    if !cx.changes(&apply).is_empty() {
        work.writes.push(apply);
        return;
    }
    let Some(object) = cx.get(target) else { return };
    if object.is_deleting() {
        work.wait_for(
            stage,
            target,
            Rollout::Waiting("it is being deleted".into()),
        );
    } else if rollout::is_workload(&target.kind) {
        work.judge(stage, &object, rollout::state(&object));
    } else if super::is_definition(&target.kind) {
        work.wait_for(stage, target, rollout::of_definition(&object));
    }
}
