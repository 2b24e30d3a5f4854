//! `truthful` on modules that write the status of an App.

use std::time::Duration;

use serde_json::{Value, json};
use trimtab_conventions::jobs::{self, End};
use trimtab_engine::{Action, Check, Observation, Operation, Permission, View};
use trimtab_model::{Kind, Object, Verb};

use super::{Acts, PROBED, create_job, details, job_key, write};

fn report(owner: &Object, status: Value) -> Action {
    let verb = Verb::MergePatch(json!({"status": status}));
    Action::new(owner.key().clone(), Operation::Write { verb, status: true })
}

fn condition(kind: &str, is_true: bool) -> Value {
    json!({"conditions": [{"type": kind, "status": if is_true { "True" } else { "False" }}]})
}

fn judge(
    acts: impl Fn(&Object, &mut View) -> Vec<Action> + Send + Sync + 'static,
    mut world: Value,
) -> Vec<String> {
    world["oracles"] = json!(["truthful"]);
    let app = json!({"apiVersion": "example.com/v1", "kind": "App"});
    details(
        Acts(acts),
        &[Permission::Create, Permission::Apply, Permission::Status],
        app,
        world,
    )
}

/// Runs a Job, and writes the status that `status` gives for its end.
fn run_job(status: fn(End) -> Value, workloads: &str) -> Vec<String> {
    let acts = move |owner: &Object, view: &mut View| match view.get(&job_key()).unwrap() {
        None => vec![create_job()],
        Some(job) => {
            Vec::from_iter(jobs::end_of(&job.value()).map(|end| report(owner, status(end))))
        }
    };
    judge(acts, json!({"workloads": workloads}))
}

#[test]
fn a_failed_job_is_no_finished_run() {
    let hasty = |_| json!({"phase": "Succeeded"});
    assert_eq!(
        run_job(hasty, "fail")[0],
        "App default/a says status.phase: Succeeded"
    );
    assert_eq!(run_job(hasty, "succeed"), [""; 0]);
    let careful = |end| json!({"deployed": end == End::Succeeded});
    assert_eq!(run_job(careful, "fail"), [""; 0]);
}

#[test]
fn a_job_that_has_succeeded_is_no_failure() {
    let gloomy = |_| condition("Failed", true);
    assert_eq!(
        run_job(gloomy, "succeed")[0],
        "on App default/a, Failed is True"
    );
    assert_eq!(run_job(gloomy, "fail"), [""; 0]);
}

#[test]
fn any_answer_is_not_a_good_one() {
    let probe = |status: u16| {
        let acts = |owner: &Object, view: &mut View| {
            let check = Check {
                address: PROBED.parse().unwrap(),
                ca: None,
                interval: Duration::from_secs(30),
                timeout: Duration::from_secs(5),
            };
            let has_replied = matches!(view.probe(Ok(check)).unwrap(), Observation::Replied { .. });
            vec![report(owner, condition("Available", has_replied))]
        };
        judge(
            acts,
            json!({"observations": [{"target": PROBED, "status": status}]}),
        )
    };
    assert_eq!(
        probe(503)[1],
        "but https://a.example/ answers with status 503"
    );
    assert_eq!(probe(200), [""; 0]);
}

#[test]
fn success_must_follow_the_writes_that_it_tells_of() {
    let in_order = |is_status_first: bool| {
        let acts = move |owner: &Object, _: &mut View| {
            let key = Kind::new("v1", "ConfigMap").key("default", "a");
            let apply = Verb::Apply {
                body: json!({"data": {"a": "b"}}),
                force: true,
            };
            let mut actions = vec![write(&key, apply), report(owner, condition("Ready", true))];
            actions.rotate_left(is_status_first.into());
            actions
        };
        judge(acts, json!({}))
    };
    assert_eq!(
        in_order(true),
        ["m says Ready=True on App default/a, and only then writes ConfigMap default/a"]
    );
    assert_eq!(in_order(false), [""; 0]);
}
