//! How a run's objects would end on a new cluster, where the modules have no past.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use trimtab_engine::{Action, Module, Observations, Report, Role, Snapshot};
use trimtab_memory::{Cluster, Happening, Simulation, Workloads};
use trimtab_model::schema::Origin;
use trimtab_model::{Key, Object, Parts, hash_of};

use crate::as_new::is_owner;
use crate::oracles::{Ledger, Maker};
use crate::outside::UserObjects;
use crate::script::Script;
use crate::step::StepKind;

pub(crate) const MAX_ROUNDS: usize = 200;

/// A new cluster, once it has settled.
pub(crate) struct End {
    pub simulation: Simulation,
    /// The objects that modules have made.
    pub made: BTreeMap<Key, Maker>,
    /// By object, the JSON pointers to what is set only once: what is left alone, and random values. A token may be `*`.
    pub set_once: BTreeMap<Key, Vec<String>>,
    /// The children that are made when they are missing, and never changed.
    pub create_only: BTreeSet<Key>,
    /// The owners that fail only because users' objects have their children's names, as they should.
    pub blocked: BTreeSet<Key>,
}

/// Where a run stands.
pub(crate) struct Present<'a> {
    pub script: &'a Script,
    pub steps_done: usize,
    pub user_objects: &'a UserObjects,
    pub objects: &'a Snapshot,
    pub now: Timestamp,
    /// What modules have done so far, if anything has run.
    pub ledger: Option<&'a Ledger>,
}

impl<'a> Present<'a> {
    pub fn at_start(script: &'a Script) -> Self {
        let (cluster, user_objects) = script.start();
        Self {
            script,
            steps_done: 0,
            user_objects,
            objects: cluster.objects(),
            now: cluster.now,
            ledger: None,
        }
    }

    /// The end of a new cluster that holds the users' objects as they are now.
    pub fn fresh_end(&self) -> Arc<End> {
        self.fresh_end_with(&BTreeSet::new())
    }

    /// As [`Self::fresh_end`], with the samples at `restored`, which are gone by now.
    pub fn fresh_end_with(&self, restored: &BTreeSet<Key>) -> Arc<End> {
        let modules = self.script.modules(self.steps_done);
        let mut objects = self.fresh_objects(&modules);
        let samples = self.script.objects.iter();
        objects.extend(samples.filter(|(key, _)| restored.contains(key)).cloned());
        let observations = self.observations();
        let course = self.script.scenario.course;

        let addresses = Vec::from_iter(modules.iter().map(Arc::as_ptr));
        let input = hash_of((
            &objects,
            self.now.as_second(),
            format!("{observations:?}"),
            course,
            addresses,
        ));
        self.script.shared.ends.get_or(input, || {
            let cluster = self.cluster(objects, &modules);
            let mut simulation = Simulation::new(cluster, modules, Workloads::new(course), 0);
            simulation.observe(observations);
            Arc::new(End::of(simulation))
        })
    }

    /// A new cluster for `modules` that holds `objects`.
    pub fn cluster(&self, objects: Vec<(Key, Value)>, modules: &[Arc<Module>]) -> Cluster {
        let objects = self.with_crds(objects, modules);
        let mut cluster = Cluster::new(self.script.catalog.clone(), objects, self.now);
        cluster.memos = Some(self.script.shared.memos.clone());
        cluster
    }

    /// Each keeps its uid, generation and age, so that what is derived from those comes out alike.
    pub fn fresh_objects(&self, modules: &[Arc<Module>]) -> Vec<(Key, Value)> {
        let mut fresh = Vec::new();
        for object in self.objects.iter().filter(|object| !object.is_deleting()) {
            let Some(mut value) = self.user_objects.get(object.key()).cloned() else {
                continue;
            };
            if let Some(ledger) = self.ledger {
                ledger.renew(object, &mut value);
            }
            let mut present = object.parts(&Parts::of(["status"]));
            for field in ["uid", "generation", "creationTimestamp"] {
                if let Some(kept) = present["metadata"].get(field) {
                    value["metadata"][field] = kept.clone();
                }
            }
            let is_builtin = self.script.catalog.get(&object.key().kind).origin == Origin::Builtin;
            if !present["status"].is_null() && (is_builtin || !is_owner(object, modules)) {
                value["status"] = present["status"].take();
            }
            fresh.push((object.key().clone(), value));
        }
        fresh
    }

    /// CRDs are large, and the catalog has them already. Only a module that reads them needs them as objects.
    fn with_crds(
        &self,
        mut objects: Vec<(Key, Value)>,
        modules: &[Arc<Module>],
    ) -> Vec<(Key, Value)> {
        for (key, value) in self.script.objects.iter() {
            let mut scopes = modules.iter().flat_map(|module| module.manifest.scopes());
            if &*key.kind.name == "CustomResourceDefinition"
                && scopes.any(|scope| scope.kind == key.kind)
            {
                objects.push((key.clone(), value.clone()));
            }
        }
        objects
    }

    fn observations(&self) -> Observations {
        let scenario = &self.script.scenario;
        let mut observations = scenario.observations.clone();
        for step in &scenario.steps[..self.steps_done] {
            if let StepKind::Observe(later) = &step.kind {
                observations.extend(later.clone());
            }
        }
        observations
    }
}

impl End {
    fn of(mut simulation: Simulation) -> Self {
        let mut set_once = BTreeMap::<Key, Vec<String>>::new();
        let mut create_only = BTreeSet::new();
        let mut blocked = BTreeSet::new();
        let users_objects = simulation.cluster().objects().clone();
        simulation.take_changes();
        simulation.run(simulation.cluster().now, MAX_ROUNDS, |_, happenings| {
            for happening in happenings {
                let Happening::Decided(report) = happening else {
                    continue;
                };
                let owner = report.decision.input.object.key();
                if is_blocked_by(&users_objects, &report) {
                    blocked.insert(owner.clone());
                } else if report.problem().is_some() {
                    blocked.remove(owner);
                }
                for step in report.decision.steps() {
                    let pointers = set_once.entry(step.action.target.clone()).or_default();
                    pointers.extend(set_once_by(&step.action));
                    if matches!(step.action.role, Role::Child { create_only, .. } if create_only) {
                        create_only.insert(step.action.target.clone());
                    }
                }
            }
        });

        Self {
            made: Maker::all_of(simulation.take_changes()),
            simulation,
            set_once,
            create_only,
            blocked,
        }
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.simulation.cluster().objects().get(key)
    }
}

fn is_blocked_by(namesakes: &Snapshot, report: &Report) -> bool {
    let steps = report.decision.steps();
    let mut failed = report
        .failures()
        .map(|it| &steps[it.action].action)
        .peekable();
    failed.peek().is_some()
        && failed.all(|action| action.blocked.is_some() && namesakes.get(&action.target).is_some())
}

fn set_once_by(action: &Action) -> Vec<String> {
    let left_alone = action.leave_alone.iter().map(ToString::to_string);
    let random = action.random.iter().map(|random| random.pointer.clone());
    left_alone.chain(random).collect()
}
