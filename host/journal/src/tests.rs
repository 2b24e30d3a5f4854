//! Records of plans that a whole engine has carried out on the memory cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{
    Access, Action, Event, Fault, Input, Level, Limits, Logic, Manifest, Module, Operation,
    Permission, Plan, PolicyViolation, Report, Scope, View,
};
use trimtab_memory::Cluster;
use trimtab_model::{Kind, Object, Packer};

use crate::{Entry, Held, Record};

const VALUE: &str = "aHVudGVyMi1odW50ZXIy";

/// Repeats its object's `data.value` in every place that a module can put text.
struct Repeat;

impl Logic for Repeat {
    fn reconcile(&self, input: &Input, mut view: View) -> (Result<Plan, Fault>, View) {
        let object = &input.object;
        let value = object.value()["data"]["value"].as_str().unwrap().to_owned();
        view.log(Level::Info, &value);
        let patch = json!({"metadata": {"annotations": {&value: value}}});
        let event = Operation::Event(Event {
            warning: false,
            reason: value.clone(),
            message: value.clone(),
        });
        let plan = Plan {
            reason: value.clone(),
            actions: vec![
                Action::guarded_patch(object, patch),
                Action::new(object.key().clone(), event),
            ],
            violations: vec![PolicyViolation {
                rule: "rule".into(),
                message: value,
                ..PolicyViolation::default()
            }],
            ..Plan::default()
        };
        (Ok(plan), view)
    }
}

fn report_on(kind: &str) -> Report {
    let access = Access {
        scope: Scope::all(Kind::new("v1", kind)),
        writes: BTreeSet::from([Permission::Patch]),
    };
    let manifest = Manifest {
        reconciles: vec![access],
        reports_violations: true,
        ..Manifest::default()
    };
    let mut module = Module::new("repeat", Arc::new(Repeat), manifest, Limits::default());
    module.config = r#"{"size": 1}"#.into();
    let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": "b"}, "data": {"value": VALUE}});
    let objects = [(Object::key_of("", &object).unwrap(), object)];
    let mut cluster = Cluster::new(Default::default(), objects, Default::default());

    let mut engine = trimtab_memory::start(&cluster, vec![Arc::new(module)], 0);
    let decision = engine.poll_job(cluster.now).unwrap().run();
    engine.handle_decision(decision, cluster.now);
    while let Some((id, request)) = engine.poll_request() {
        engine.handle_reply(id, cluster.handle(&request), cluster.now);
    }
    engine.poll_report().unwrap()
}

/// Each text and value that `record` gives out.
fn all_shown(record: &Record<'_>) -> Vec<String> {
    let [patch, event] = Vec::from_iter(record.steps())[..] else {
        panic!("it has two steps");
    };
    vec![
        format!("{:?}", record.reason()),
        format!("{:?}", record.violations()),
        format!("{:?}", record.logs()),
        format!("{:?}", patch.write()),
        format!("{:?}", patch.foreseen_pointers()),
        format!("{:?}", patch.foreseen_changes()),
        format!("{:?}", patch.difference().unwrap().changes),
        format!("{:?}", event.event()),
        Entry::new(1, record).line(),
    ]
}

#[test]
fn a_record_masks_the_value_of_a_secret_and_of_nothing_else() {
    for (kind, is_shown) in [("ConfigMap", true), ("Secret", false)] {
        let report = report_on(kind);
        for text in all_shown(&Record::of_report(&report, report.decision.secrets())) {
            assert_eq!(text.contains(VALUE), is_shown, "{kind}: {text}");
        }
    }
}

#[test]
fn an_entry_that_was_held_is_the_one_that_a_journal_gets() {
    for kind in ["ConfigMap", "Secret"] {
        let report = report_on(kind);
        let record = Record::of_report(&report, report.decision.secrets());
        let entry = Held::new(7, &record, &Packer::default()).entry().unwrap();
        assert_eq!(entry.line(), Entry::new(7, &record).line());

        let line: Value = entry.line().parse().unwrap();
        assert!(entry.has_written());
        assert_eq!(line["module"]["config"], json!({"size": 1}));
        assert_eq!(line["reads"]["objects"][0][1]["kind"], kind);

        let mut abridged = entry.clone();
        abridged.abridge();
        assert!(abridged.is_abridged() && !entry.is_abridged());
    }
}
