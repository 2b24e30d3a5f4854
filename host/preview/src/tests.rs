//! The refusals of whole plans.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{
    Access, Action, Fault, Input, Limits, Logic, Manifest, Module, Operation, Permission, Plan,
    Scope, View,
};
use trimtab_memory::Cluster;
use trimtab_model::{Kind, Object, Verb};

use crate::foresee_refusals;

/// Sends these merge patches to its object.
struct Patches(Vec<Value>);

impl Logic for Patches {
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View) {
        let action = |patch: &Value| {
            let operation = Operation::Write {
                verb: Verb::MergePatch(patch.clone()),
                status: false,
            };
            Action::new(input.object.key().clone(), operation)
        };
        let plan = Plan {
            actions: self.0.iter().map(action).collect(),
            ..Plan::default()
        };
        (Ok(plan), view)
    }
}

/// Which of `patches` to a ConfigMap are refused.
fn refused(is_immutable: bool, patches: &[&Value]) -> Vec<bool> {
    let access = Access {
        scope: Scope::all(Kind::new("v1", "ConfigMap")),
        writes: BTreeSet::from([Permission::Patch]),
    };
    let manifest = Manifest {
        reconciles: vec![access],
        ..Manifest::default()
    };
    let logic = Patches(patches.iter().copied().cloned().collect());
    let module = Module::new("m", Arc::new(logic), manifest, Limits::default());
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "b"},
        "immutable": is_immutable, "data": {"key": "old"}});
    let objects = [(Object::key_of("", &object).unwrap(), object)];
    let cluster = Cluster::new(Default::default(), objects, Default::default());

    let mut engine = trimtab_memory::start(&cluster, vec![Arc::new(module)], 0);
    let mut decision = engine.poll_job(cluster.now).unwrap().run();
    foresee_refusals(&mut decision, cluster.objects(), cluster.admission());
    let steps = decision.steps().iter();
    steps.map(|step| step.refusal.is_some()).collect()
}

#[test]
fn a_write_is_judged_with_the_fields_that_it_does_not_name() {
    let edit = json!({"data": {"key": "new"}});
    assert_eq!(refused(false, &[&edit]), [false]);
    assert_eq!(refused(true, &[&edit]), [true]);
    assert_eq!(refused(true, &[&json!({"data": {"key": "old"}})]), [false]);
    assert_eq!(
        refused(true, &[&json!({"binaryData": {"new": "YQ=="}})]),
        [true]
    );
    let label = |value| json!({"metadata": {"labels": {"name": value}}});
    assert_eq!(refused(true, &[&label("a"), &label("a b")]), [false, true]);
}

#[test]
fn a_write_is_judged_after_the_steps_before_it() {
    let (edit, seal) = (json!({"data": {"key": "new"}}), json!({"immutable": true}));
    assert_eq!(refused(false, &[&edit, &seal]), [false, false]);
    assert_eq!(refused(false, &[&seal, &edit]), [false, true]);
}
