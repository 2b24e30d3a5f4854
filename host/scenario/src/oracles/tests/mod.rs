//! The oracles, on modules that are written in the tests.

mod harm;
mod race;
mod truth;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{
    Access, Action, Allowed, Fault, Input, Limits, Logic, Manifest, Module, Operation, Permission,
    Plan, Scope, View,
};
use trimtab_files::{Document, Lines, Place};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object, Verb};

use crate::{Scenario, Script, play};

const PROBED: &str = "https://a.example/";

/// A module whose actions come from a function.
struct Acts<F>(F);

impl<F: Fn(&Object, &mut View) -> Vec<Action> + Send + Sync> Logic for Acts<F> {
    fn reconcile(&self, input: &Input, mut view: View) -> (Result<Plan, Fault>, View) {
        let plan = Plan {
            actions: self.0(&input.object, &mut view),
            ..Plan::default()
        };
        (Ok(plan), view)
    }
}

fn write(target: &Key, verb: Verb) -> Action {
    Action::new(
        target.clone(),
        Operation::Write {
            verb,
            status: false,
        },
    )
}

fn job_key() -> Key {
    Kind::new("batch/v1", "Job").key("default", "a")
}

fn create_job() -> Action {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    write(
        &job_key(),
        Verb::Create(json!({"spec": {"template": {"spec": pod}}})),
    )
}

/// The details of the violation, if there is one, when `logic` reconciles `object` as `default/a` in `scenario`.
///
/// It may also write Jobs and ConfigMaps, and probe [`PROBED`].
fn details(
    logic: impl Logic + 'static,
    writes: &[Permission],
    mut object: Value,
    mut scenario: Value,
) -> Vec<String> {
    json_patch::merge(
        &mut scenario,
        &json!({"apiVersion": "trimtab.dev/v1", "kind": "Scenario", "modules": []}),
    );
    let place = Place::file("test");
    let lines = Lines::all_at(place.clone());
    let document = Document {
        value: scenario,
        place,
    };
    let scenario = Scenario::read(document, lines, Path::new("test")).unwrap();

    object["metadata"] = json!({"namespace": "default", "name": "a"});
    let key = Object::key_of("", &object).unwrap();
    let access = |kind: Kind| Access {
        scope: Scope::all(kind),
        writes: writes.iter().copied().collect(),
    };
    let manifest = Manifest {
        reconciles: vec![access(key.kind.clone())],
        access: vec![access(job_key().kind), access(Kind::new("v1", "ConfigMap"))],
        ..Manifest::default()
    };
    let mut module = Module::new("m", Arc::new(logic), manifest, Limits::default());
    module.probe_targets = Allowed([PROBED.parse().unwrap()].into());
    let modules = BTreeMap::from([(0, vec![Arc::new(module)])]);
    let script = Script::new(scenario, Catalog::default(), vec![(key, object)], modules);

    let violation = play(&script, &script.scenario.faults, 0).result.err();
    violation.map(|found| found.details).unwrap_or_default()
}
