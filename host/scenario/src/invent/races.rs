//! The stories in which something changes between a decision that matters and its first request.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab_conventions::rollout;
use trimtab_engine::Decision;
use trimtab_model::{Key, Object};

use super::library::{Discovery, Library};
use super::namesakes::mask;
use super::story::{self, Story, delete, patch};
use crate::fault::{Fault, Injection, Moment};
use crate::format::FaultKind;
use crate::oracles::Stake;
use crate::script::Script;

/// The most plans to race with, the most changes for each, and the most edits of one object among those.
const MAX_PLANS: usize = 24;
const MAX_CHANGES: usize = 24;
const MAX_EDITS: usize = 6;

/// A story, and the fault that brings its last step forward.
pub(super) struct Race {
    pub story: Story,
    pub fault: Injection,
}

pub(super) fn write(script: &Script, library: &Library) -> Vec<Race> {
    let mut outlines = BTreeSet::new();
    let mut races = Vec::new();
    for Discovery {
        story, sighting, ..
    } in &library.discoveries
    {
        let decision = &*sighting.decision;
        let stakes = Vec::from_iter(Stake::all_of(decision).into_iter().map(|(_, stake)| stake));
        if stakes.is_empty()
            || outlines.len() == MAX_PLANS
            || !outlines.insert(outline(decision, &stakes))
        {
            continue;
        }

        let owner = decision.input.object.key();
        let answers = decision.reads.answers().map(Object::key);
        let mut reads = Vec::from_iter(BTreeSet::from_iter(
            decision.reads.objects.keys().chain(answers),
        ));
        reads.retain(|read| stakes.iter().any(|own| own.rests_on(read, decision, false)));
        reads.sort_by_key(|read| *read != owner);

        let changes = reads.into_iter().flat_map(|read| {
            let steps = changes_to(read, decision, story, script, library).into_iter();
            steps.map(move |step| story.then(&format!("{read} changes under a plan"), step))
        });
        for story in changes.take(MAX_CHANGES) {
            let fault = Injection {
                moment: Moment::AfterMove(sighting.moves),
                fault: Fault::untargeted(FaultKind::EarlyStep),
            };
            races.push(Race { story, fault });
        }
    }
    races
}

/// Two plans with the same outline have the same guards.
fn outline(decision: &Decision, stakes: &[Stake]) -> String {
    let mut outline = decision.input.module.name.to_string();
    outline.extend(stakes.iter().map(|stake| format!(" {}", stake.sort())));
    for step in decision.steps() {
        let action = &step.action;
        let is_guarded = action.guard.resource_version.is_some();
        outline += &format!(
            " {} {} {is_guarded}",
            action.verb(),
            action.target.kind.name
        );
    }
    outline
}

/// The steps that change the object at `read`, which `decision` has asked for at the end of `story`.
fn changes_to(
    read: &Key,
    decision: &Decision,
    story: &Story,
    script: &Script,
    library: &Library,
) -> Vec<Value> {
    let survey = &library.survey;
    if decision.reads.answers().all(|object| object.key() != read) {
        let sample = script.start().1.get(read);
        return Vec::from_iter(sample.map(|_| story::apply(script, read, read)));
    }

    let mut steps = Vec::new();
    // The user takes back what has led to the decision.
    let mut edits = survey.edits.iter().filter(|edit| edit.target == *read);
    steps.extend(
        edits
            .find(|edit| story.steps.contains(&edit.there()))
            .map(|edit| edit.back()),
    );
    steps.push(delete(read));
    if rollout::is_workload_kind(read.kind.group(), &read.kind.name) {
        steps.push(patch(read, &story::restart()));
    }
    // Another host has started the Job, and a user has suspended it again.
    let mut writes = decision
        .steps()
        .iter()
        .filter(|own| own.action.target == *read);
    if read.kind.is("batch", "Job")
        && let Some(body) = writes.find_map(|own| own.shown.as_ref()?.body())
    {
        let mut metadata =
            json!({"annotations": body["metadata"].get("annotations").unwrap_or(&json!({}))});
        mask(&mut metadata, &decision.secrets());
        steps.push(patch(
            read,
            &json!({"metadata": metadata, "spec": {"suspend": true}}),
        ));
    }
    let edits = survey.edits_with_new_effects().into_iter();
    let edits = edits.filter(|edit| edit.target == *read).take(MAX_EDITS);
    steps.extend(edits.map(|edit| edit.there()));
    steps
}
