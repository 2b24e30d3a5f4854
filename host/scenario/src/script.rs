//! A scenario that is ready to run, and the requests that its steps make.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use jsonptr::PointerBuf;
use serde_json::{Value, json};
use trimtab_engine::{Module, Snapshot};
use trimtab_files::{CLUSTER_FIELD, Error};
use trimtab_memory::{Cluster, Memos};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Memo, Object, Pattern, Propagation, Request, Verb, text};

use crate::as_new::{as_applied, as_new};
use crate::format::Oracle;
use crate::fresh::End;
use crate::oracles::Trial;
use crate::outside::UserObjects;
use crate::scenario::Scenario;
use crate::step::StepKind;

/// The field manager of a scenario's own writes.
pub(crate) const USER: &str = "scenario";

/// A scenario with its modules compiled and its starting state read.
#[derive(Clone)]
pub struct Script {
    /// The steps, expectations and invariants.
    pub scenario: Scenario,
    /// The built-in kinds, and those whose CRDs are in the starting state.
    pub catalog: Catalog,
    /// The starting state, in key order.
    pub objects: Arc<[(Key, Value)]>,
    /// The modules that run once so many steps are done, for 0 and for each step that changes them.
    pub module_sets: BTreeMap<usize, Vec<Arc<Module>>>,
    /// Scripts that differ only in their steps share this.
    pub(crate) shared: Arc<Shared>,
}

/// What is worked out once for a starting state and its modules.
#[derive(Default)]
pub(crate) struct Shared {
    start: OnceLock<(Cluster, UserObjects)>,
    pub memos: Arc<Memos>,
    pub ends: Memo<Arc<End>>,
    pub trials: Memo<Arc<Trial>>,
    /// By its content, where an outsider can edit an object.
    pub editable: Memo<Option<PointerBuf>>,
}

impl Script {
    /// `objects` are the starting state, as the files have it.
    pub fn new(
        scenario: Scenario,
        catalog: Catalog,
        mut objects: Vec<(Key, Value)>,
        module_sets: BTreeMap<usize, Vec<Arc<Module>>>,
    ) -> Self {
        objects.sort_by(|a, b| a.0.cmp(&b.0));
        if scenario.file.as_new {
            as_new(&mut objects, &module_sets[&0]);
            if scenario.asks(Oracle::NoHarm) {
                as_applied(&mut objects, &module_sets[&0], &catalog);
            }
        }
        Self {
            scenario,
            catalog,
            objects: objects.into(),
            module_sets,
            shared: Arc::default(),
        }
    }

    /// The memory cluster at the start, and its objects as their users wrote them.
    pub(crate) fn start(&self) -> &(Cluster, UserObjects) {
        self.shared.start.get_or_init(|| {
            let objects = self.objects.iter().cloned();
            let mut cluster = Cluster::new(self.catalog.clone(), objects, self.scenario.now);
            cluster.memos = Some(self.shared.memos.clone());
            (cluster, UserObjects::new(&self.objects))
        })
    }

    /// The modules that run once so many steps are done.
    pub fn modules(&self, steps_done: usize) -> Vec<Arc<Module>> {
        match self.module_sets.range(..=steps_done).next_back() {
            Some((_, modules)) => modules.clone(),
            None => Vec::new(),
        }
    }

    /// Every module that runs at some point. One that outlasts a `set` or a `swap` comes again.
    pub fn all_modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.module_sets.values().flatten()
    }

    /// The kinds that a module may read or write, or that a step applies.
    pub fn kinds_in_use(&self) -> BTreeSet<Kind> {
        let mut kinds = BTreeSet::new();
        for module in self.all_modules() {
            for scope in module.manifest.scopes() {
                kinds.insert(scope.kind.clone());
            }
        }
        for step in &self.scenario.steps {
            if let StepKind::Apply(object) = &step.kind
                && let Ok(key) = Object::key_of("", object)
            {
                kinds.insert(key.kind);
            }
        }
        kinds
    }

    /// Refuses a kind that nothing in the scenario could make. It is likely a typo, and an expectation
    /// such as `absent` would hold for it whatever the modules did.
    pub fn check_kinds(&self) -> Result<(), Error> {
        let in_use = self.kinds_in_use();
        let mut known = BTreeSet::from(["Event"]);
        known.extend(in_use.iter().map(|kind| &*kind.name));
        known.extend(self.objects.iter().map(|(key, _)| &*key.kind.name));

        for (kind, place) in &self.scenario.kinds {
            if !known.iter().any(|name| name.eq_ignore_ascii_case(kind)) {
                let suggestion = text::suggestion(kind, known);
                return Err(place.error(format!(
                    "no module or object of the scenario has the kind `{kind}`{suggestion}"
                )));
            }
        }
        Ok(())
    }

    /// The requests that a step makes of a cluster that holds `objects`. Only `apply`, `patch` and
    /// `delete` make any.
    pub(crate) fn requests(
        &self,
        step: &StepKind,
        objects: &Snapshot,
    ) -> Result<Vec<Request>, String> {
        let mut requests = Vec::new();
        match step {
            StepKind::Apply(object) => {
                let (key, body) = self.resolve_namespace(object)?;
                let apply = |body| Verb::Apply { body, force: true };
                requests.extend(self.writes(&key, body, apply));
            }
            StepKind::Patch(pattern, patch) => {
                for object in Self::matching(pattern, objects)? {
                    requests.extend(self.writes(object.key(), patch.clone(), Verb::MergePatch));
                }
            }
            StepKind::Delete(pattern) => {
                for object in Self::matching(pattern, objects)? {
                    let delete = Verb::Delete(Propagation::Background);
                    requests.push(Request::new(USER, object.key().clone(), delete));
                }
            }
            _ => {}
        }
        Ok(requests)
    }

    /// The objects that a step names. It is an error if there is none.
    pub(crate) fn matching(pattern: &Pattern, objects: &Snapshot) -> Result<Vec<Object>, String> {
        let found: Vec<_> = objects
            .iter()
            .filter(|object| pattern.matches(object.key()))
            .cloned()
            .collect();
        if found.is_empty() {
            return Err(format!("there is no {pattern}"));
        }
        Ok(found)
    }

    /// The key of an applied object, and its body with the namespace that the key has.
    fn resolve_namespace(&self, object: &Value) -> Result<(Key, Value), String> {
        let mut body = object.clone();
        let cluster = remove_field(&mut body, CLUSTER_FIELD).unwrap_or_default();
        let cluster = cluster.as_str().unwrap_or_default();
        let given = Object::key_of(cluster, &body).map_err(|error| error.to_string())?;

        let info = self.catalog.get(&given.kind);
        let namespace = info.namespace(&given.namespace, &self.scenario.namespace);
        let key = given.kind.key(namespace, &given.name);

        // In a merge patch, null removes the namespace of a cluster-scoped object.
        let namespace = match namespace {
            "" => Value::Null,
            name => name.into(),
        };
        json_patch::merge(&mut body, &json!({"metadata": {"namespace": namespace}}));
        Ok((key, body))
    }

    /// The requests that write `body`. Its status needs one of its own if the kind has that subresource.
    fn writes(&self, key: &Key, mut body: Value, verb: fn(Value) -> Verb) -> Vec<Request> {
        let status = if self.catalog.get(&key.kind).status {
            remove_field(&mut body, "status")
        } else {
            None
        };

        let mut requests = Vec::new();
        if body != json!({}) {
            requests.push(Request::new(USER, key.clone(), verb(body)));
        }
        if let Some(status) = status {
            let patch = Verb::MergePatch(json!({"status": status}));
            requests.push(Request {
                status: true,
                ..Request::new(USER, key.clone(), patch)
            });
        }
        requests
    }
}

fn remove_field(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.remove(name)
}
