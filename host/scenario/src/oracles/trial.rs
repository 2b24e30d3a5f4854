//! Runs some of a set's modules on the users' objects, to learn which of them is the cause of what.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use trimtab_engine::{Forecast, Module, Report, Snapshot};
use trimtab_memory::{Cluster, Happening, Simulation, Workloads};
use trimtab_model::{Key, Object, hash_of};

use super::Maker;
use crate::fresh::{MAX_ROUNDS, Present};

/// A rule that an object breaks, or that a write to it would break.
#[derive(Clone)]
pub(crate) struct Breach {
    /// Whose rule it is, and what it says.
    pub objection: String,
    /// The write that was refused for it, if one was.
    pub write: Option<RefusedWrite>,
}

#[derive(Clone)]
pub(crate) struct RefusedWrite {
    pub maker: Maker,
    /// The JSON pointers that it would have changed. There are none for a creation.
    pub fields: Vec<String>,
}

/// A new cluster once it has settled. Its objects have come through admission.
pub(crate) struct Trial {
    pub objects: Snapshot,
    pub made: BTreeMap<Key, Maker>,
    /// By object and by the name of the rule, where that is known.
    pub breaches: BTreeMap<(Key, String), Breach>,
}

impl Present<'_> {
    /// `modules` on the users' objects, after `first` has had those to itself.
    pub(super) fn trial(&self, first: Option<&Arc<Module>>, modules: &[Arc<Module>]) -> Arc<Trial> {
        let objects = self.fresh_objects(modules);
        let addresses = Vec::from_iter(modules.iter().map(Arc::as_ptr));
        let input = hash_of((
            &objects,
            self.now.as_second(),
            first.map(Arc::as_ptr),
            addresses,
        ));
        self.script.shared.trials.get_or(input, || {
            let alone = Vec::from_iter(first.cloned());
            let mut cluster = self.cluster(objects, modules);
            for stage in [&alone[..], modules] {
                cluster.admit_through(stage);
                let admitted = Vec::from_iter(as_admitted(&cluster));
                cluster = self.cluster(admitted, &[]);
            }
            Arc::new(Trial::of(cluster, alone, modules))
        })
    }
}

fn as_admitted(cluster: &Cluster) -> impl Iterator<Item = (Key, Value)> {
    cluster.objects().iter().map(|object| {
        let admitted = cluster.as_admitted(object).map(|(admitted, _)| admitted);
        (
            object.key().clone(),
            admitted.as_ref().unwrap_or(object).whole(),
        )
    })
}

impl Trial {
    fn of(cluster: Cluster, alone: Vec<Arc<Module>>, modules: &[Arc<Module>]) -> Self {
        let mut breaches = BTreeMap::new();
        for object in cluster.objects().iter() {
            if let Some(refusal) = cluster.refusal_by_policies(object) {
                let breach = Breach {
                    objection: refusal.to_string(),
                    write: None,
                };
                breaches.insert((object.key().clone(), String::new()), breach);
            }
        }

        let now = cluster.now;
        let mut simulation = Simulation::new(cluster, alone, Workloads::default(), 0);
        simulation.take_changes();
        simulation.run(now, MAX_ROUNDS, |_, _| {});
        simulation.swap(modules.to_vec());
        let mut last_reports = BTreeMap::new();
        simulation.run(now, MAX_ROUNDS, |_, happenings| {
            for happening in happenings {
                if let Happening::Decided(report) = happening {
                    let input = &report.decision.input;
                    let work = (input.module.name.clone(), input.object.key().clone());
                    last_reports.insert(work, report);
                }
            }
        });

        breaches.extend(last_reports.values().flat_map(refused_writes));
        for violator in simulation.engine().violators() {
            for violation in violator.violations.iter().filter(|own| !own.warn) {
                let breach = Breach {
                    objection: format!("{} reports {violation}", violator.module),
                    write: None,
                };
                let rule = format!("{}/{}", violator.module, violation.rule);
                breaches.insert((violator.object.clone(), rule), breach);
            }
        }
        Self {
            made: Maker::all_of(simulation.take_changes()),
            objects: simulation.cluster().objects().clone(),
            breaches,
        }
    }

    pub fn value(&self, key: &Key) -> Value {
        self.objects.get(key).map(Object::value).unwrap_or_default()
    }
}

/// Whether a refusal is a webhook's or a ValidatingAdmissionPolicy's, by the server's words for those.
pub(crate) fn is_denial(message: &str) -> bool {
    message.contains("denied the request") || message.contains("denied request")
}

/// The writes of a plan that admission has denied.
fn refused_writes(report: &Report) -> Vec<((Key, String), Breach)> {
    let mut breaches = Vec::new();
    for failure in report.failures() {
        let message = &failure.message;
        if !is_denial(message) {
            continue;
        }
        let mut fields = Vec::new();
        let forecast = &report.decision.steps()[failure.action].forecast;
        if let Forecast::Changes {
            changes,
            before: Some(_),
            ..
        } = forecast
        {
            fields.extend(changes.iter().map(|change| change.pointer.clone()));
            fields.retain(|pointer| !pointer.contains("trimtab.dev"));
        }
        let write = RefusedWrite {
            maker: Maker::from(&report.decision.input),
            fields,
        };
        let breach = Breach {
            objection: message.clone(),
            write: Some(write),
        };
        breaches.push(((failure.target.clone(), "a write".into()), breach));
    }
    breaches
}
