//! `guarded` on modules that act while a ConfigMap says `go: yes`, and are overtaken by an edit of it.

use serde_json::{Value, json};
use trimtab_engine::{Action, Operation, Permission, View};
use trimtab_model::{Guard, Object, Propagation, Verb};

use super::{Acts, create_job, details, job_key, write};

type Act = fn(&Object) -> Action;

const ACTS: [(Act, &str); 3] = [
    (
        |owner| write(owner.key(), Verb::Delete(Propagation::Background)),
        "deletes ConfigMap default/a",
    ),
    (|_| create_job(), "starts Job default/a"),
    (
        |owner| {
            write(
                owner.key(),
                Verb::MergePatch(json!({"metadata": {"annotations": {"version": "1"}}})),
            )
        },
        "says metadata.annotations.version: 1",
    ),
];

fn race(act: Act, is_guarded: bool, edit: Value) -> Vec<String> {
    let logic = Acts(move |owner: &Object, view: &mut View| {
        if owner.value()["data"]["go"] != "yes" || view.get(&job_key()).unwrap().is_some() {
            return Vec::new();
        }
        let assert = Action {
            guard: Guard::unchanged(owner),
            ..Action::new(owner.key().clone(), Operation::Assert)
        };
        is_guarded
            .then_some(assert)
            .into_iter()
            .chain([act(owner)])
            .collect()
    });
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"go": "yes"}});
    let scenario = json!({
        "oracles": ["guarded"],
        "steps": [{"patch": {"kind": "ConfigMap", "data": edit}}],
        // The controllers have the first move, and the decision is the second.
        "faults": [{"inject": "earlyStep", "afterMove": 2}],
    });
    let writes = [Permission::Create, Permission::Patch, Permission::Delete];
    details(logic, &writes, object, scenario)
}

#[test]
fn a_write_that_matters_must_not_land_once_it_would_not_be_made() {
    for (act, deed) in ACTS {
        let found = race(act, false, json!({"go": "no"}));
        assert_eq!(found[0], format!("for ConfigMap default/a, m {deed}"));
    }
}

#[test]
fn an_assert_or_an_edit_that_changes_no_decision_is_no_failure() {
    for (act, _) in ACTS {
        assert_eq!(race(act, true, json!({"go": "no"})), [""; 0]);
        assert_eq!(race(act, false, json!({"other": "no"})), [""; 0]);
    }
}
