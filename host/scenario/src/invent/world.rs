//! The stories of a failing world: rollouts and Jobs stall and fail, probes answer badly, and inputs go missing.

use serde_json::{Value, json};
use trimtab_engine::Address;
use trimtab_memory::Workloads;
use trimtab_model::Key;

use super::story::{self, Story, delete, patch, step_on};
use super::survey::Survey;
use super::trace::Trace;
use crate::script::Script;

/// The most workloads that each get a turn at being the only one to fail.
const MAX_WORKLOADS: usize = 6;
/// The most edits whose rollouts fail.
const MAX_EDITS: usize = 12;
const MAX_PROBES: usize = 4;
const KINDS: [&str; 4] = ["Deployment", "DaemonSet", "StatefulSet", "Job"];

/// `healthy` are the traces of the stories so far. The first is that of the samples alone.
pub(super) fn write(script: &Script, survey: &Survey, healthy: &[Trace]) -> Vec<Story> {
    let mut stories = Vec::new();
    stories.extend(first_rollouts(&healthy[0].workloads));
    stories.extend(later_rollouts(survey));

    let mut probes = Vec::new();
    for address in healthy.iter().flat_map(|trace| &trace.probes) {
        if !probes.contains(&address) && probes.len() < MAX_PROBES {
            probes.push(address);
        }
    }
    stories.extend(answers(&probes));

    for input in survey.removable_inputs() {
        for owner in &survey.owners {
            let [owner_back, input_back] = [owner, input].map(|key| story::apply(script, key, key));
            let steps = vec![delete(owner), delete(input), owner_back, input_back];
            stories.push(Story::new(format!("{owner} comes before {input}"), steps));
        }
    }
    stories
}

fn in_world(key: &str, value: Value, mut story: Story) -> Story {
    story.world.insert(key.into(), value);
    story
}

fn first_rollouts(workloads: &[Key]) -> Vec<Story> {
    let mut stories = Vec::new();
    if !workloads.is_empty() {
        let story = Story::new("every rollout and Job fails", Vec::new());
        stories.push(in_world("workloads", json!("fail"), story));
    }
    for target in workloads.iter().take(MAX_WORKLOADS) {
        // One that waits for the target does not exist yet, and its step does nothing.
        let others = workloads.iter().filter(|other| *other != target);
        let others = Vec::from_iter(others.map(|other| step_on("complete", other)));
        for (verb, what) in [("fail", "fails"), ("delete", "is deleted")] {
            let end = [step_on(verb, target), step_on("complete", target)];
            let name = format!("{target} stalls, and then {what}");
            let story = Story::new(name, [&others[..], &end].concat());
            stories.push(in_world("workloads", json!("hold"), story));
        }
    }
    stories
}

/// An edit's rollout stalls and fails. Then the edit is taken back, and all may succeed.
fn later_rollouts(survey: &Survey) -> Vec<Story> {
    let mut edits = Vec::new();
    for owner in survey.owners.iter().filter(|key| Workloads::controls(key)) {
        let mut both = story::restart();
        let mut undo =
            json!({"spec": {"template": {"metadata": {"annotations": {"restarted": null}}}}});
        if let Some(edit) = survey.main_edit(owner) {
            story::merge_keeping_nulls(&mut both, &edit.patch);
            story::merge_keeping_nulls(&mut undo, &edit.undo);
        }
        let name = format!("the rollout of {owner} fails");
        edits.push((
            name,
            vec![&*owner.kind.name],
            patch(owner, &both),
            patch(owner, &undo),
        ));
    }
    for edit in survey.edits_with_new_effects() {
        let is_rolled = |kind: &&str| {
            let mut effects = edit.effect.iter().filter_map(|own| own.strip_prefix(*kind));
            effects.any(|effect| effect == " made" || effect.starts_with(" spec."))
        };
        let kinds = Vec::from_iter(KINDS.into_iter().filter(is_rolled));
        if !kinds.is_empty() && survey.owners.contains(&edit.target) {
            let name = format!(
                "{} of {} is edited, and what that starts fails",
                edit.field, edit.target
            );
            edits.push((name, kinds, edit.there(), edit.back()));
        }
    }

    let mut stories = Vec::new();
    for (name, kinds, there, back) in edits.into_iter().take(MAX_EDITS) {
        let steer = |verb: &'static str| kinds.iter().map(move |kind| json!({verb: kind}));
        let mut steps = Vec::from_iter(steer("hold"));
        steps.push(there);
        steps.extend(steer("fail"));
        steps.push(back);
        steps.extend(steer("complete"));
        stories.push(Story::new(name, steps));
    }
    stories
}

/// Each story starts with one answer from every target, and ends with a good one.
fn answers(probes: &[&Address]) -> Vec<Story> {
    let all = |answer: &dyn Fn(&Address) -> Value| {
        Value::from_iter(probes.iter().map(|address| {
            let mut entry = answer(address);
            entry["target"] = address.to_string().into();
            entry
        }))
    };
    let refused = || json!({"failed": "connection refused"});
    let reply = |status: u16| {
        all(&|address| match address.is_tcp() {
            false => json!({"status": status}),
            true if status == 200 => json!({"connected": true}),
            true => refused(),
        })
    };
    if probes.is_empty() {
        return Vec::new();
    }

    let good = reply(200);
    let mut stories = vec![in_world(
        "observations",
        good.clone(),
        Story::new("the probes answer well", Vec::new()),
    )];
    for (what, bad) in [
        ("get status 503", reply(503)),
        ("get status 404", reply(404)),
        ("get no answer", all(&|_| refused())),
    ] {
        let steps = [&good, &bad, &good].map(|answers| json!({"observe": answers}));
        let story = Story::new(format!("the probes {what} for a while"), steps.into());
        stories.push(in_world("observations", bad, story));
    }
    stories
}
