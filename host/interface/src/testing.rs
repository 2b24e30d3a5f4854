//! Plays a scenario with logic that a test writes in Rust, in the place of a compiled module.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_engine::{Fault, Input, Limits, Logic, Manifest, Module, Plan, View};
use trimtab_files::{Document, Lines, Place, State};
use trimtab_scenario::{Scenario, Script};

const ORDERS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: orders.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Order, plural: orders}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

/// The one document of `text`.
pub fn yaml(text: &str) -> Value {
    trimtab_files::parse(text, "test").unwrap().remove(0).value
}

/// `value` after the merge patch `change`.
pub fn merged(mut value: Value, change: Value) -> Value {
    json_patch::merge(&mut value, &change);
    value
}

struct Native<F>(F);

impl<F: Fn(&Input, &mut View) -> Result<Plan, Fault> + Send + Sync> Logic for Native<F> {
    fn reconcile(&self, input: &Input, mut view: View) -> (Result<Plan, Fault>, View) {
        (self.0(input, &mut view), view)
    }
}

/// Panics unless the `objects` and `steps` of `story` hold for the module `m`. The kind Order exists.
#[track_caller]
pub fn play(
    manifest: Manifest,
    logic: impl Fn(&Input, &mut View) -> Result<Plan, Fault> + Send + Sync + 'static,
    story: &str,
) {
    let place = Place::file("test");
    let document = |value| Document {
        value,
        place: place.clone(),
    };
    let mut source = yaml(story);
    source["apiVersion"] = json!("trimtab.dev/v1");
    source["kind"] = json!("Scenario");
    source["modules"] = json!([]);
    let lines = Lines::all_at(place.clone());
    let scenario = Scenario::read(document(source), lines, Path::new("test")).unwrap();

    let objects = scenario.file.objects.iter().cloned().chain([yaml(ORDERS)]);
    let state = State::read(&[trimtab_files::Input {
        documents: objects.map(document).collect(),
        namespace: "default".into(),
        ..Default::default()
    }])
    .unwrap();
    let module = Module::new("m", Arc::new(Native(logic)), manifest, Limits::default());
    let modules = BTreeMap::from([(0, vec![Arc::new(module)])]);
    let objects = state.objects().collect();
    let script = Script::new(scenario, state.catalog, objects, modules);
    if let Err(violation) = trimtab_scenario::play(&script, &[], 0).result {
        panic!("{}: {:#?}\n{story}", violation.title, violation.details);
    }
}
