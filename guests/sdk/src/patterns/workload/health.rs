//! The conditions that follow from a Deployment as it was read.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Config;
use crate::prelude::*;
use crate::rollout::{self, Rollout};

/// The reason of `Degraded=False` after an update of a Deployment that had passed its progress deadline.
const NEW_ROLLOUT: &str = "NewRollout";
/// A Deployment's controller observes an update, and only later takes back that the last rollout was stuck.
const REACTION_TIME: SignedDuration = SignedDuration::from_secs(30);

/// Before an update: the last rollout's failure is not the next one's.
pub(super) fn note_update(config: &Config, status: &mut Status<'_>, deployment: &Object) {
    if let Rollout::Stuck(_) = rollout::state(deployment) {
        let message = "the rollout that was stuck is being replaced";
        status.set_condition(config.condition("Degraded", false, NEW_ROLLOUT, message));
    }
}

/// How long a progress deadline that has passed may still be that of the rollout before the last update.
pub(super) fn reaction_time_left(cx: &Context, config: &Config) -> Option<Duration> {
    let degraded = cx.object().condition(&config.condition_type("Degraded"))?;
    if degraded["reason"] != NEW_ROLLOUT {
        return None;
    }
    let since: Timestamp = degraded["lastTransitionTime"].as_str()?.parse().ok()?;
    let left = REACTION_TIME - cx.now().duration_since(since);
    left.is_positive().then(|| left.unsigned_abs())
}

pub(super) fn available(config: &Config, deployment: Option<&Object>) -> Condition {
    let Some(deployment) = deployment else {
        let message = "the Deployment does not exist yet";
        return config.condition("Available", false, "NoDeployment", message);
    };

    let available_replicas = deployment["status"]["availableReplicas"].as_i64();
    if available_replicas.unwrap_or(0) == 0 {
        config.condition("Available", false, "NoPod", "no Pod is available")
    } else {
        config.condition("Available", true, "AsExpected", "a Pod is available")
    }
}

pub(super) fn progressing(config: &Config, deployment: &Object) -> Condition {
    let name = Ref::from(deployment);
    match rollout::state(deployment) {
        Rollout::Complete => {
            let message = format!("{name} is rolled out");
            config.condition("Progressing", false, "RolledOut", message)
        }
        Rollout::Waiting(why) | Rollout::Stuck(why) => {
            let message = format!("waiting for {name}: {why}");
            config.condition("Progressing", true, "RollingOut", message)
        }
    }
}

fn degraded(config: &Config, deployment: &Object) -> Condition {
    let name = Ref::from(deployment);
    if let Some(failure) = deployment.condition("ReplicaFailure")
        && failure["status"] == "True"
    {
        let why = failure["message"]
            .as_str()
            .unwrap_or("its Pods cannot be made");
        return config.degraded("ReplicaFailure", format!("{name}: {why}"));
    }
    if let Rollout::Stuck(why) = rollout::state(deployment) {
        return config.degraded("ProgressDeadlineExceeded", format!("{name}: {why}"));
    }
    config.condition("Degraded", false, "AsExpected", "nothing is wrong")
}

/// Sets all three conditions for a Deployment that needs no change.
///
/// Returns an Event if the rollout has just completed, and a warning if it is newly degraded.
pub(super) fn report(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    deployment: &Object,
) -> Vec<Action> {
    let mut events = Vec::new();
    status.set_condition(available(config, Some(deployment)));

    let progressing = progressing(config, deployment);
    if progressing.status == Some(false) {
        events.extend(status.announce(progressing, false));
    } else {
        status.set_condition(progressing);
    }

    let is_under_way = rollout::state(deployment) != Rollout::Complete;
    if is_under_way && reaction_time_left(cx, config).is_some() {
        return events;
    }
    let degraded = degraded(config, deployment);
    if degraded.status == Some(true) {
        events.extend(status.announce(degraded, true));
    } else {
        status.set_condition(degraded);
    }
    events
}
