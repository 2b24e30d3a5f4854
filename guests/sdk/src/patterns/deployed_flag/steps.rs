//! Gives each step a condition, as the config's `stepConditions` asks.

use std::collections::BTreeMap;

use super::run::{Lane, Run};
use super::store::RECORDED;
use super::{Config, StepConditions};
use crate::prelude::*;

/// The state of one step in one lane. A condition that several share shows the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum State<'a> {
    Succeeded,
    Pending,
    Running,
    Missing(&'a str),
    Failed { reason: &'a str, message: &'a str },
}

impl<'a> State<'a> {
    /// `missing` is the message for a next step that has no object.
    fn of(lane: &'a Lane, step: usize, missing: Option<&'a String>) -> Self {
        if step < lane.done {
            Self::Succeeded
        } else if step > lane.done {
            Self::Pending
        } else if let Some(failure) = &lane.failure {
            Self::Failed {
                reason: &failure.reason,
                message: &failure.message,
            }
        } else if let Some(message) = missing {
            Self::Missing(message)
        } else {
            Self::Running
        }
    }

    fn condition(&self, kind: &str) -> Condition {
        match *self {
            Self::Succeeded => Condition::new(kind, true, "Succeeded", "it has succeeded"),
            Self::Pending => Condition::new(kind, None, "Pending", "it has not started"),
            Self::Running => Condition::new(kind, false, "Running", "it is running"),
            Self::Missing(message) => Condition::new(kind, false, "StepMissing", message),
            Self::Failed { reason, message } => Condition::new(kind, false, reason, message),
        }
    }
}

struct StepCondition<'a> {
    /// The path, within the status, of the list that holds it.
    list: Vec<&'a str>,
    kind: String,
    state: State<'a>,
}

/// `download-cache` as `DownloadCache`.
fn camel_case(step: &str) -> String {
    let mut camel = String::new();
    for word in step.split(|letter: char| !letter.is_ascii_alphanumeric()) {
        let mut letters = word.chars();
        if let Some(first) = letters.next() {
            camel.push(first.to_ascii_uppercase());
        }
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

    // A list and not a map, so that the conditions keep the order of the steps.
    let mut conditions = Vec::new();
    for (lane_index, lane) in run.lanes.iter().enumerate() {
        let list = match field {
            Some(field) => vec![field.as_str(), lane.name.as_str()],
            None => vec!["conditions"],
        };
        for (step_index, step) in lane.steps.iter().enumerate() {
            let condition = StepCondition {
                list: list.clone(),
                kind: kind.replace("${step}", &camel_case(step)),
                state: State::of(lane, step_index, missing.get(&lane_index)),
            };
            merge(&mut conditions, condition);
        }
    }

    let generation = cx.object().generation();
    for StepCondition { list, kind, state } in conditions {
        // A step called `ready` must not overwrite the condition of the whole run.
        if field.is_none() && (kind == config.condition_type || kind == RECORDED) {
            continue;
        }
        status.set_condition_in(&list, generation, state.condition(&kind));
    }
}

fn merge<'a>(conditions: &mut Vec<StepCondition<'a>>, new: StepCondition<'a>) {
    for known in conditions.iter_mut() {
        if known.list == new.list && known.kind == new.kind {
            if new.state > known.state {
                known.state = new.state;
            }
            return;
        }
    }
    conditions.push(new);
}
