//! Finds a write that rests on a workload's status from an older generation.
//!
//! The decision is made again on two other inputs. A write rests on the status if it goes once that status is
//! blank. It has not asked for the generation if it stays once the status claims to be up to date.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_conventions::{conditions, object, rollout};
use trimtab_engine::{Decision, Forecast, Job, Step};
use trimtab_model::{Key, Object};

use super::sides::{Sides, changes};
use crate::format::Oracle;
use crate::leaves;
use crate::scenario::Scenario;
use crate::violation::Violation;

/// Something that a plan writes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    oracle: Oracle,
    target: Key,
    /// What it does, in words.
    deed: String,
    value: String,
}

pub(super) fn check_for_stale_news(
    scenario: &Scenario,
    decision: &Decision,
) -> Result<(), Violation> {
    let is_asked = scenario.asks(Oracle::StaleStep) || scenario.asks(Oracle::StaleStatus);
    if !is_asked || !decision.steps().iter().any(changes) {
        return Ok(());
    }

    let mut seen = BTreeSet::new();
    for workload in decision.reads.answers() {
        let key = workload.key();
        if !rollout::is_workload_kind(key.kind.group(), &key.kind.name) || !seen.insert(key) {
            continue;
        }
        let mut claims = stale_claims(decision, workload).into_iter();
        if let Some(claim) = claims.find(|claim| scenario.asks(claim.oracle)) {
            let details = [
                format!(
                    "{} {} of {}",
                    decision.input.module.name, claim.deed, claim.target
                ),
                format!(
                    "that rests on the status of {key}, which is not yet about its newest spec"
                ),
            ];
            return Err(Violation::of(
                claim.oracle,
                "a write rests on stale news",
                details,
            ));
        }
    }
    Ok(())
}

fn stale_claims(decision: &Decision, workload: &Object) -> Vec<Claim> {
    let value = workload.value();
    let Some(observed) = object::observed_generation(&value) else {
        return Vec::new();
    };
    let is_behind = observed < object::generation(&value);
    // The plan's own write of a new Pod template outdates the status for all that follows it.
    let rolls_it = |step: &Step| match &step.forecast {
        Forecast::Changes { changes, .. } if step.action.target == *workload.key() => changes
            .iter()
            .any(|change| change.pointer.starts_with("/spec/template")),
        _ => false,
    };
    let first_stale_step = match decision.steps().iter().position(rolls_it) {
        _ if is_behind => 0,
        Some(index) => index + 1,
        None => return Vec::new(),
    };
    let mut claims = claims_of(decision, first_stale_step);
    if claims.is_empty() {
        return Vec::new();
    }

    let mut blank = value.clone();
    blank["status"] = json!({"observedGeneration": observed});
    let with_blank = claims_of(&decide_with(decision, blank), 0);
    claims.retain(|claim| !with_blank.contains(claim));

    if is_behind && !claims.is_empty() {
        let mut current = value.clone();
        current["status"]["observedGeneration"] = object::generation(&value).into();
        let with_current = claims_of(&decide_with(decision, current), 0);
        claims.retain(|claim| with_current.contains(claim));
    }
    claims.into_iter().collect()
}

/// Makes `decision` again, with `value` in place of the object that it read.
fn decide_with(decision: &Decision, value: Value) -> Decision {
    let (mut input, mut reads) = (decision.input.clone(), decision.reads.clone());
    let read = reads.objects.values_mut().flatten();
    let listed = reads.lists.values_mut().flatten();
    for object in read.chain(listed).chain([&mut input.object]) {
        if object.uid() == object::uid(&value) {
            let mut whole = object.whole();
            whole["status"] = value["status"].clone();
            *object =
                Object::new(&object.key().kind.cluster, whole).expect("only its status is new");
        }
    }
    Job::replay(input, &reads, decision.catalog.clone(), false).run()
}

/// What the plan writes, from the step at `first` on.
fn claims_of(decision: &Decision, first: usize) -> BTreeSet<Claim> {
    let mut claims = BTreeSet::new();
    for step in decision
        .steps()
        .iter()
        .skip(first)
        .filter(|step| changes(step))
    {
        let target = &step.action.target;
        let mut claim = |oracle, deed: String, value: String| {
            claims.insert(Claim {
                oracle,
                target: target.clone(),
                deed,
                value,
            });
        };
        if step.deletes() {
            claim(Oracle::StaleStep, "deletes all".into(), String::new());
            continue;
        }
        let Sides { before, after } = Sides::of_step(decision, step);

        for good_news in good_news(&after).difference(&good_news(&before)) {
            claim(
                Oracle::StaleStatus,
                format!("sets the condition {}", good_news.0),
                good_news.1.clone(),
            );
        }
        // A count that is copied makes no claim, and the records in annotations are no step.
        for (path, _, value) in leaves::differences(&leaves::of(&before), &leaves::of(&after)) {
            let is_status = path.starts_with("status.");
            let is_count = is_status && value.is_none_or(Value::is_number);
            if !is_count && !leaves::is_routine(path) && !path.contains("onditions[") {
                let oracle = if is_status {
                    Oracle::StaleStatus
                } else {
                    Oracle::StaleStep
                };
                claim(oracle, format!("writes {path}"), json!(value).to_string());
            }
        }
    }
    claims
}

/// Each condition that says that work is done, with the generation that it speaks for.
///
/// `Available` and `Degraded` are about the Pods that run now, whichever spec those have.
fn good_news(object: &Value) -> BTreeSet<(String, String)> {
    let mut news = BTreeSet::new();
    for condition in conditions::of(object) {
        let kind = condition["type"].as_str().unwrap_or_default();
        let done = if kind.ends_with("Progressing") {
            "False"
        } else {
            "True"
        };
        let is_about_now = ["Available", "Degraded", "Failing"]
            .iter()
            .any(|end| kind.ends_with(end));
        if condition["status"] == done && !is_about_now {
            let generation = condition
                .get("observedGeneration")
                .unwrap_or(&object["status"]["observedGeneration"]);
            news.insert((format!("{kind}={done}"), generation.to_string()));
        }
    }
    news
}
