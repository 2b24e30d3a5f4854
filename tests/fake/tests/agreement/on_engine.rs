//! Runs a case on the engine and the memory cluster.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::Value;
use trimtab_engine::{Fault, Input, Limits, Logic, Module, Operation, Outcome, Plan, Report, View};
use trimtab_memory::{Delivery, Simulation, Workloads};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, Propagation, Request, Verb};
use trimtab_sdk as sdk;

use crate::case::{Cluster, Execution};
use crate::{convert, module};

/// Logic that returns the plan that it was last given.
#[derive(Default)]
struct Scripted {
    plan: Mutex<Plan>,
    changes: Mutex<Option<Vec<Vec<String>>>>,
}

impl Logic for Scripted {
    fn reconcile(&self, _: &Input, mut view: View) -> (Result<Plan, Fault>, View) {
        let plan = self.plan.lock().unwrap().clone();
        let changes = plan
            .actions
            .iter()
            .map(|action| view.changes(action.clone()).ok());
        *self.changes.lock().unwrap() = changes.collect();
        (Ok(plan), view)
    }
}

pub struct OnEngine {
    simulation: Simulation,
    logic: Arc<Scripted>,
}

impl OnEngine {
    fn request_as_user(&mut self, target: Key, verb: Verb) {
        let request = Request::new("user", target, verb);
        self.simulation
            .request(&request)
            .expect("the user's write is valid");
        self.collect_garbage();
    }

    fn collect_garbage(&mut self) {
        while !self.simulation.step_controllers().is_empty() {}
    }
}

fn key_of(object: &Value) -> Key {
    Object::key_of("", object).unwrap()
}

/// As the SDK prints a `Ref`.
fn name_of(key: &Key) -> String {
    format!("{} {}", key.kind.name, key.name)
}

fn execution_of(report: &Report) -> Execution {
    let mut execution = Execution {
        is_refused: report.decision.result.is_err(),
        ..Execution::default()
    };
    for (step, outcome) in report.steps() {
        let action = &step.action;
        let target = name_of(&action.target);
        match (&action.operation, outcome) {
            (Operation::Write { status, .. }, Outcome::Done { .. }) => {
                let subresource = if *status { "status of " } else { "" };
                execution
                    .writes
                    .push(format!("{} {subresource}{target}", action.verb()));
            }
            (Operation::Event(event), Outcome::Done { .. }) => {
                execution
                    .events
                    .push(format!("{}: {}", event.reason, event.message));
            }
            (_, Outcome::Failed(failure)) => {
                let summary = format!("{:?} {target}", failure.cause);
                execution.failures.push((summary, failure.message.clone()));
            }
            _ => {}
        }
    }
    execution
}

impl Cluster for OnEngine {
    fn new(objects: &[Value]) -> Self {
        let objects = objects
            .iter()
            .map(|object| (key_of(object), object.clone()));
        let cluster =
            trimtab_memory::Cluster::new(Catalog::default(), objects, Timestamp::UNIX_EPOCH);

        let logic = Arc::new(Scripted::default());
        let manifest = convert::manifest(module::describe);
        let module = Module::new(module::NAME, logic.clone(), manifest, Limits::default());
        let simulation = Simulation::new(cluster, vec![Arc::new(module)], Workloads::default(), 0);
        Self { simulation, logic }
    }

    fn objects(&self) -> Vec<sdk::Object> {
        let objects = self.simulation.cluster().objects().iter();
        objects
            .filter(|object| !object.key().kind.is("", "Event"))
            .map(|object| sdk::Object::new(object.value(), None))
            .collect()
    }

    fn decide(&mut self, plan: sdk::Plan) -> Option<Vec<Vec<String>>> {
        *self.logic.plan.lock().unwrap() = convert::plan(plan);

        // The owner is due again after the resync period, even if nothing has changed.
        let later = self.simulation.cluster().now + 2 * module::RESYNC;
        self.simulation.set_clock(later);
        self.simulation.due();
        self.simulation.decide().expect("the owner is due");
        self.logic.changes.lock().unwrap().take()
    }

    fn execute(&mut self) -> Execution {
        while self.simulation.next_request().is_some() {
            self.simulation.send(Delivery::Normal);
        }
        self.collect_garbage();

        let reports = self.simulation.take_reports();
        assert_eq!(reports.len(), 1, "one plan has ended");
        execution_of(&reports[0])
    }

    fn create(&mut self, object: &Value) {
        self.request_as_user(key_of(object), Verb::Create(object.clone()));
    }

    fn patch(&mut self, target: &sdk::Ref, patch: &Value) {
        self.request_as_user(convert::key(target), Verb::MergePatch(patch.clone()));
    }

    fn delete(&mut self, target: &sdk::Ref) {
        self.request_as_user(convert::key(target), Verb::Delete(Propagation::Background));
    }
}
