use serde_json::{Value, json};

use super::*;

/// 2026-01-01T00:00:00Z.
const NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// What a waiter says of the last of these versions, each a change to the one before.
fn verdict(goal: Option<&str>, generation: Option<i64>, changes: &[Value]) -> String {
    let mut waiter = Waiter::new(goal.map(|goal| goal.parse().unwrap()), generation, true);
    let mut value = json!({"apiVersion": "x.dev/v1", "kind": "K", "metadata": {"name": "a", "uid": "u", "generation": 2}});
    let standings = changes.iter().map(|change| {
        json_patch::merge(&mut value, change);
        waiter.judge(
            Some(&trimtab_model::Object::new("", value.clone()).unwrap()),
            NOW,
        )
    });
    let mut standings: Vec<_> = standings.collect();
    let last = standings.pop().unwrap();
    assert!(
        standings
            .iter()
            .all(|earlier| matches!(earlier, Standing::Waiting(_))),
        "{standings:?}"
    );
    format!("{last:?}")
}

fn status(observed: i64, kind: &str, status: &str, about: i64, reason: &str) -> Value {
    json!({"status": {"observedGeneration": observed,
        "conditions": [{"type": kind, "status": status, "observedGeneration": about, "reason": reason}]}})
}

fn history(observed: i64, version: &str, state: &str) -> Value {
    json!({"status": {"observedGeneration": observed, "desired": {"version": version}, "history": [{"version": version, "state": state}]}})
}

fn wants(generation: i64, version: &str) -> Value {
    json!({"metadata": {"generation": generation}, "spec": {"desiredUpdate": {"version": version}}})
}

#[test]
fn a_condition_counts_only_for_the_generation() {
    let steps = [
        status(1, "Ready", "True", 1, ""),
        status(2, "Ready", "True", 1, ""),
        status(1, "Ready", "True", 2, ""),
        status(2, "Ready", "True", 2, ""),
    ];
    for goal in [None, Some("condition=ready")] {
        assert!(verdict(goal, None, &steps).starts_with("Done"));
    }
    assert!(verdict(None, Some(1), &steps[..1]).starts_with("Done"));
    assert!(verdict(None, Some(3), &steps).contains("still at generation 2"));
    assert!(verdict(Some("condition=Ready=False"), None, &steps).starts_with("Waiting"));
}

#[test]
fn an_ended_run_and_a_namesake_are_failures() {
    let running = status(2, "Ready", "False", 2, "Running");
    let after = |change| verdict(Some("deployed"), None, &[running.clone(), change]);
    assert_eq!(
        after(status(2, "Ready", "False", 2, "JobFailed")),
        r#"Failed("Ready is False: JobFailed")"#
    );
    assert_eq!(
        after(json!({"status": {"deployed": true}})),
        r#"Done("it is deployed")"#
    );
    assert!(after(json!({"metadata": {"uid": "other"}})).contains("namesake"));
}

#[test]
fn an_update_is_done_only_by_its_own_entry() {
    let start = [
        wants(2, "B"),
        history(1, "A", "Completed"),
        history(2, "B", "Partial"),
    ];
    let after = |more: &[Value]| verdict(None, None, &[&start, more].concat());
    assert_eq!(
        after(&[history(2, "B", "Completed")]),
        r#"Done("the update to B is Completed")"#
    );
    assert!(after(&[wants(3, "B"), history(3, "B", "Completed")]).starts_with("Done"));
    assert!(
        after(&[wants(3, "C"), history(3, "C", "Completed")])
            .contains("B is superseded by one to C")
    );

    let mut late = wants(3, "C");
    json_patch::merge(&mut late, &history(3, "C", "Completed"));
    assert!(verdict(None, Some(2), std::slice::from_ref(&late)).starts_with("Failed"));
    assert!(verdict(Some("history=C"), Some(2), &[late]).starts_with("Done"));
}

#[test]
fn a_refusal_counts_only_for_its_own_generation() {
    let refused = |about: i64| json!({"status": {"conditions": [{"type": "ReleaseAccepted", "status": "False", "message": format!("generation {about}: unknown")}]}});
    assert!(
        verdict(None, None, &[wants(2, "B"), refused(1), refused(2)])
            .contains("the target is refused")
    );
}

/// A status with these conditions, which name no generation.
fn having(conditions: &[(&str, &str)]) -> Value {
    let conditions = conditions
        .iter()
        .map(|(kind, status)| json!({"type": kind, "status": status}));
    json!({"status": {"conditions": Vec::from_iter(conditions)}})
}

const HEALTHY: [(&str, &str); 5] = [
    ("ServerAvailable", "True"),
    ("ServerProgressing", "False"),
    ("ConfigDegraded", "False"),
    ("Encrypted", "False"),
    ("UpdateAvailable", "False"),
];

#[test]
fn prefixed_conditions_count_with_or_without_an_observed_generation() {
    for start in [json!({}), json!({"status": {"observedGeneration": 2}})] {
        for (index, status) in [(0, "False"), (0, "Unknown"), (1, "True"), (2, "True")] {
            let mut unwell = HEALTHY;
            unwell[index].1 = status;
            let mut first = having(&unwell);
            json_patch::merge(&mut first, &start);
            assert!(verdict(None, None, &[first, having(&HEALTHY)]).starts_with("Done"));
        }
    }
}

#[test]
fn the_first_conditions_of_a_new_object_are_no_verdict() {
    for early in [("EndpointAvailable", "True"), ("ConfigDegraded", "False")] {
        assert!(verdict(None, None, &[having(&[early])]).contains("no condition says yet"));
    }
}

#[test]
fn a_status_that_names_no_generation_gets_time_to_answer_an_edit() {
    let written = |spec: &str, status: &str| {
        let entry = |field: &str, time: &str| json!({"time": format!("2025-12-31T23:{time}Z"), "fieldsV1": {field: {}}});
        let mut object = having(&HEALTHY);
        object["metadata"] =
            json!({"managedFields": [entry("f:spec", spec), entry("f:status", status)]});
        verdict(None, None, &[object])
    };
    assert!(written("59:55", "50:00").contains("is no newer than its spec"));
    assert!(
        written("59:59", "59:59").starts_with("Waiting")
            && written("59:55", "59:55").starts_with("Done")
    );
    assert!(written("59:55", "59:56").starts_with("Done"));
    assert!(written("59:00", "50:00").starts_with("Done"));
}

#[test]
fn another_operators_last_word_fails_at_once() {
    let ended = status(2, "Ready", "False", 2, "BackoffLimitExceeded");
    for goal in [None, Some("deployed"), Some("condition=Ready")] {
        assert_eq!(
            verdict(goal, None, std::slice::from_ref(&ended)),
            r#"Failed("Ready is False: BackoffLimitExceeded")"#
        );
    }
    assert!(verdict(Some("condition=Ready=False"), None, &[ended]).starts_with("Done"));

    let refused = |observed: i64, version: &str| {
        let mut change = history(observed, "A", "Completed");
        let message = format!(r#"no payload for version="{version}" image="r@sha256:0""#);
        change["status"]["conditions"] =
            json!([{"type": "ReleaseAccepted", "status": "False", "message": message}]);
        change
    };
    for observed in [1, 2] {
        let said = verdict(
            None,
            None,
            &[
                wants(2, "B"),
                refused(observed, "Z"),
                refused(observed, "B"),
            ],
        );
        assert!(
            said.starts_with("Failed(\"the target is refused: no payload"),
            "{said}"
        );
    }
}

#[test]
fn a_status_in_an_annotation_counts_for_its_own_object() {
    let annotated = |uid: &str| {
        let mut record = status(2, "Reconciled", "True", 2, "Applied");
        record["uid"] = uid.into();
        json!({"metadata": {"annotations": {"status.trimtab.dev/m": record.to_string()}}})
    };
    assert_eq!(
        verdict(None, None, &[annotated("a copy's"), annotated("u")]),
        r#"Done("Reconciled is True")"#
    );
}

#[test]
fn another_controllers_condition_does_not_hide_the_modules() {
    let mut record = status(2, "Available", "False", 2, "ChildNotReady");
    record["uid"] = "u".into();
    let mut object = status(2, "Available", "True", 2, "");
    object["metadata"] = json!({"annotations": {"status.trimtab.dev/m": record.to_string()}});
    assert_eq!(
        verdict(None, None, &[object]),
        r#"Waiting("Available is False: ChildNotReady")"#
    );
}

#[test]
fn a_refused_install_fails_and_a_refusal_from_before_the_edit_does_not() {
    let refused = having(&[("ReleaseAccepted", "False")]);
    assert!(verdict(None, None, std::slice::from_ref(&refused)).starts_with("Failed"));
    let mut forced = wants(2, "B");
    json_patch::merge(&mut forced, &refused);
    forced["metadata"]["managedFields"] = json!([{"time": "2025-12-31T23:59:58Z", "fieldsV1": {"f:spec": {}}},
        {"time": "2025-12-31T23:00:00Z", "fieldsV1": {"f:status": {}}}]);
    assert!(verdict(None, None, &[forced]).starts_with("Waiting"));
}

#[test]
fn by_default_it_waits_for_what_the_judge_of_health_calls_ready() {
    let after = |status: Value| verdict(None, None, &[json!({"status": status})]);
    let observed = |kind: &str| status(2, kind, "True", 2, "");
    assert!(verdict(None, None, &[observed("NotReady")]).starts_with("Waiting"));
    assert!(verdict(None, None, &[observed("Reconciling")]).starts_with("Waiting"));
    assert!(verdict(None, None, &[observed("Stalled")]).starts_with("Failed"));
    assert!(verdict(None, None, &[observed("Sparkling")]).contains("no convention says"));
    assert!(after(json!({"observedGeneration": "2", "phase": "Healthy"})).starts_with("Done"));
    assert_eq!(
        after(json!({"observedGeneration": 2, "pages": 1})),
        r#"Done("generation 2 is observed, and its status says nothing of its health")"#
    );

    let mut release = observed("Ready");
    release["status"]["history"] = json!([{"version": 2, "status": "deployed"}]);
    assert_eq!(verdict(None, None, &[release]), r#"Done("Ready is True")"#);
}

#[test]
fn a_deadline_that_passed_before_a_rollback_is_no_failure_of_it() {
    let stuck_since = |time: &str| {
        let entry = |field: &str| json!({"time": "2025-12-31T23:59:55Z", "fieldsV1": {field: {}}});
        let mut object = status(2, "Progressing", "False", 2, "ProgressDeadlineExceeded");
        object["status"]["conditions"][0]["lastUpdateTime"] =
            format!("2025-12-31T23:{time}Z").into();
        let metadata = json!({"managedFields": [entry("f:spec"), entry("f:status")]});
        json_patch::merge(
            &mut object,
            &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}),
        );
        verdict(None, None, &[object])
    };
    assert!(stuck_since("50:00").starts_with("Waiting"));
    assert!(stuck_since("59:59").starts_with("Failed"));
}

#[test]
fn a_failure_is_told_behind_the_generation_and_after_an_update() {
    let behind = status(1, "Ready", "False", 2, "ReconcileFailed");
    assert!(verdict(None, None, &[behind]).contains("Ready is False: ReconcileFailed"));
    let refused = status(1, "Reconciled", "False", 2, "WriteRefused");
    assert!(verdict(None, None, &[refused]).contains("Reconciled is False: WriteRefused"));
    let failing = status(2, "Failing", "True", 2, "Stuck");
    let steps = [wants(2, "B"), failing, history(2, "B", "Completed")];
    assert_eq!(
        verdict(None, None, &steps),
        r#"Waiting("Failing is True: Stuck")"#
    );
}
