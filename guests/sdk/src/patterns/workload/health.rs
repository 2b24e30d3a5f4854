//! The conditions that follow from a Deployment as it was read.

use super::Config;
use crate::prelude::*;
use crate::rollout::{self, Rollout};

pub(super) fn available(config: &Config, deployment: Option<&Object>) -> Condition {
    let pods = deployment.map(|deployment| {
        deployment["status"]["availableReplicas"]
            .as_i64()
            .unwrap_or(0)
    });
    match pods {
        None => config.condition(
            "Available",
            false,
            "NoDeployment",
            "the Deployment does not exist yet",
        ),
        Some(0) => config.condition("Available", false, "NoPod", "no Pod is available"),
        Some(_) => config.condition("Available", true, "AsExpected", "a Pod is available"),
    }
}

pub(super) fn progressing(config: &Config, deployment: &Object) -> Condition {
    let name = Ref::from(deployment);
    match rollout::state(deployment) {
        Rollout::Complete => config.condition(
            "Progressing",
            false,
            "RolledOut",
            format!("{name} is rolled out"),
        ),
        Rollout::Waiting(why) | Rollout::Stuck(why) => config.condition(
            "Progressing",
            true,
            "RollingOut",
            format!("waiting for {name}: {why}"),
        ),
    }
}

fn degraded(config: &Config, deployment: &Object) -> Condition {
    let problem = |reason, why: &str| {
        config.condition(
            "Degraded",
            true,
            reason,
            format!("{}: {why}", Ref::from(deployment)),
        )
    };
    match (
        rollout::state(deployment),
        deployment.condition("ReplicaFailure"),
    ) {
        (_, Some(failure)) if failure["status"] == "True" => problem(
            "ReplicaFailure",
            failure["message"]
                .as_str()
                .unwrap_or("its Pods cannot be made"),
        ),
        (Rollout::Stuck(why), _) => problem("ProgressDeadlineExceeded", &why),
        _ => config.condition("Degraded", false, "AsExpected", "nothing is wrong"),
    }
}

/// Sets all three conditions for a Deployment that needs no change, and gives the Events.
pub(super) fn report(config: &Config, status: &mut Status<'_>, deployment: &Object) -> Vec<Action> {
    status.set_condition(available(config, Some(deployment)));
    let (progressing, degraded) = (
        progressing(config, deployment),
        degraded(config, deployment),
    );
    let (done, bad) = (
        progressing.status == Some(false),
        degraded.status == Some(true),
    );
    let events = [
        status.announce(progressing, false).filter(|_| done),
        status.announce(degraded, true).filter(|_| bad),
    ];
    events.into_iter().flatten().collect()
}
