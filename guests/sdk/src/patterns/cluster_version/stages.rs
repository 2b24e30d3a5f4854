//! Finds the first stage of a release that is not done.

use super::release::{Refusal, Release};
use crate::prelude::*;
use crate::rollout::{self, Rollout};

#[derive(Default)]
pub(super) struct Work {
    /// Has the server confirm the rollouts and Jobs of the stages that are done.
    pub checks: Vec<Action>,
    pub writes: Vec<Action>,
    /// What the release waits for. None means that every stage is done.
    pub waiting: Option<String>,
    pub failure: Option<Refusal>,
}

fn progress(object: &Object) -> Option<Rollout> {
    let kind = object.kind();
    match (kind.group(), kind.kind.as_str()) {
        _ if object.is_deleting() => Some(Rollout::Waiting("it is being deleted".into())),
        ("batch", "Job") if object.is("Complete") => Some(Rollout::Complete),
        ("batch", "Job") if object.is("Failed") => Some(Rollout::Stuck("it has failed".into())),
        ("batch", "Job") => Some(Rollout::Waiting("it has not finished".into())),
        _ => rollout::is_workload(&kind).then(|| rollout::state(object)),
    }
}

pub(super) fn next(cx: &Context, release: &Release) -> Work {
    let mut work = Work::default();
    for (stage, manifests) in &release.stages {
        let applies =
            manifests.iter().map(|(target, body)| Action::apply(target, body.clone()).force().preflight());
        work.writes = applies.filter(|apply| !cx.changes(apply).is_empty()).collect();
        if !work.writes.is_empty() {
            return Work { waiting: Some(format!("applying stage {stage}")), ..work };
        }
        for object in manifests.iter().filter_map(|(target, _)| cx.get(target)) {
            let describe = |why: &str| format!("stage {stage} waits for {}: {why}", Ref::from(&object));
            match progress(&object) {
                None => {}
                Some(Rollout::Complete) => work.checks.push(Action::assert(&object).if_unchanged(&object)),
                Some(Rollout::Waiting(why)) => drop(work.waiting.get_or_insert(describe(&why))),
                Some(Rollout::Stuck(why)) => {
                    (work.waiting, work.failure) =
                        (Some(describe(&why)), Some(("StageStuck", describe(&why))))
                }
            }
        }
        if work.waiting.is_some() {
            break;
        }
    }
    work
}
