//! Runs a case on the SDK's fake cluster.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use trimtab_sdk::Failure;
use trimtab_sdk::fake::{Decision, Fake};
use trimtab_sdk::prelude::*;

use crate::case::{Cluster, Execution};
use crate::module::{describe, owner};

/// `reconcile` is a plain function, so this is how a case talks to it.
#[derive(Default)]
struct Exchange {
    plan: Plan,
    changes: Option<Vec<Vec<String>>>,
    failures: Vec<Failure>,
}

thread_local! {
    static EXCHANGE: RefCell<Exchange> = RefCell::default();
}

fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    let plan = EXCHANGE.take().plan;
    let ask = || {
        plan.actions
            .iter()
            .map(|action| cx.changes(action))
            .collect()
    };
    EXCHANGE.set(Exchange {
        plan: Plan::default(),
        changes: catch_unwind(AssertUnwindSafe(ask)).ok(),
        failures: cx.failures().to_vec(),
    });
    Ok(plan)
}

pub struct OnFake {
    fake: Fake,
    decision: Option<Decision>,
}

impl OnFake {
    /// The fake tells failures only to the module, in its next decision.
    fn failures(&self) -> Vec<Failure> {
        let mut fake = self.fake.clone();
        if fake.get(&owner()).is_none() {
            fake.put(crate::module::manifest_of(&owner(), json!({})));
        }
        fake.decide(&owner()).unwrap();
        EXCHANGE.take().failures
    }
}

impl Cluster for OnFake {
    fn new(objects: &[Value]) -> Self {
        let mut fake = Fake::new(describe, reconcile, json!({}));
        for object in objects {
            fake.put(object);
        }
        Self {
            fake,
            decision: None,
        }
    }

    fn objects(&self) -> Vec<Object> {
        let kinds = [
            "Widget",
            "Gadget",
            "Gizmo",
            "Notice",
            "Stranger",
            "ConfigMap",
            "Secret",
        ];
        kinds.iter().flat_map(|kind| self.fake.all(kind)).collect()
    }

    fn decide(&mut self, plan: Plan) -> Option<Vec<Vec<String>>> {
        EXCHANGE.set(Exchange {
            plan,
            ..Exchange::default()
        });
        self.decision = Some(self.fake.decide(&owner()).unwrap());
        EXCHANGE.take().changes
    }

    fn execute(&mut self) -> Execution {
        let decision = self.decision.take().expect("the case decides first");
        let earlier_events = self.fake.events().len();
        let Ok(writes) = catch_unwind(AssertUnwindSafe(|| self.fake.execute(&decision))) else {
            return Execution {
                is_refused: true,
                ..Execution::default()
            };
        };

        let mut failures = Vec::new();
        for failure in self.failures() {
            failures.push((
                format!("{:?} {}", failure.cause, failure.target),
                failure.message,
            ));
        }
        Execution {
            writes,
            events: self.fake.events()[earlier_events..].to_vec(),
            failures,
            is_refused: false,
        }
    }

    fn create(&mut self, object: &Value) {
        self.fake.put(object);
    }

    fn patch(&mut self, target: &Ref, patch: &Value) {
        self.fake.patch(target, patch.clone());
    }

    fn delete(&mut self, target: &Ref) {
        self.fake.delete(target);
    }

    fn refuse_config_maps(&mut self) {
        self.fake.refuse("ConfigMap", Some("it is not valid"));
    }
}
