//! A condition for each step.

use std::collections::BTreeMap;

use super::run::Run;
use super::store::RECORDED;
use super::{Config, StepConditions};
use crate::prelude::*;

/// How one step of one lane stands. Where several share a condition, the greatest speaks for them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum State<'a> {
    Succeeded,
    Pending,
    Running,
    Missing(&'a str),
    /// With a reason and a message.
    Ended(&'a str, &'a str),
}

/// `download-cache` as `DownloadCache`.
fn camel_case(step: &str) -> String {
    let mut camel = String::new();
    for word in step.split(|letter: char| !letter.is_ascii_alphanumeric()) {
        let mut letters = word.chars();
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}

/// Sets the conditions. `missing` has the lanes whose next step has no object.
pub(super) fn report(
    cx: &Context,
    config: &Config,
    status: &mut Status<'_>,
    run: &Run,
    missing: &BTreeMap<usize, String>,
) {
    let Some(StepConditions { kind, field }) = &config.step_conditions else {
        return;
    };
    // Each condition's list, type and state, in the order of the steps.
    let mut conditions: Vec<(Vec<&str>, String, State<'_>)> = Vec::new();
    for (lane_index, lane) in run.lanes.iter().enumerate() {
        for (index, step) in lane.steps.iter().enumerate() {
            let state = match (&lane.ended, missing.get(&lane_index)) {
                _ if index < lane.done => State::Succeeded,
                _ if index > lane.done => State::Pending,
                (Some(ended), _) => State::Ended(&ended.reason, &ended.message),
                (None, Some(message)) => State::Missing(message),
                (None, None) => State::Running,
            };
            let list = match field {
                Some(field) => vec![field.as_str(), lane.name.as_str()],
                None => vec!["conditions"],
            };
            let kind = kind.replace("${step}", &camel_case(step));
            match conditions
                .iter_mut()
                .find(|other| other.0 == list && other.1 == kind)
            {
                Some((.., known)) if *known < state => *known = state,
                Some(_) => {}
                None => conditions.push((list, kind, state)),
            }
        }
    }
    for (list, kind, state) in conditions {
        // A step called `ready` must not speak for the whole run.
        if field.is_none() && (kind == config.condition_type || kind == RECORDED) {
            continue;
        }
        let condition = match state {
            State::Succeeded => Condition::new(&kind, true, "Succeeded", "it has succeeded"),
            State::Pending => Condition::new(&kind, None, "Pending", "it has not started"),
            State::Running => Condition::new(&kind, false, "Running", "it is running"),
            State::Missing(message) => Condition::new(&kind, false, "StepMissing", message),
            State::Ended(reason, message) => Condition::new(&kind, false, reason, message),
        };
        status.set_condition_in(&list, cx.object().generation(), condition);
    }
}
