//! A small cluster for unit tests, which needs neither wasmtime nor a server.
//!
//! It has uids, resourceVersions, generations, the status subresource, finalizers, preconditions,
//! bindings, children and the manifest's allow-list. For those, a test holds it to the host's engine.
//! A plan that the host would refuse whole makes it panic.
//!
//! # What it leaves out
//!
//! It has no schemas and no controllers, so a test sets a workload's status itself. `trimtab simulate` and
//! `trimtab test` have all of these:
//!
//! - **Validation.** It takes any content. [`Fake::refuse`] makes it refuse a kind.
//! - **Defaults and conversions.** Nothing is defaulted or respelled, and `stringData` stays as it is.
//! - **Keyed lists.** An apply replaces a list whole.
//! - **Kinds without a generation.** Every object has one.
//! - **Which kinds are namespaced.** An object is where its reference says.
//! - **Other field managers.** An apply never conflicts, and removes what it drops whoever else has set it.
//! - **Waiting in a foreground deletion.** The owner goes at once.
//! - **The finalizer for remote children.** They go with their owner without one.
//! - **Limits** on fuel, memory, reads and actions.

mod children;
mod execute;
mod host;
mod store;
mod validate;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

pub(crate) use host::Host;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use store::Store;

use crate::context::Options;
use crate::prelude::*;
use crate::{Failure, Purpose, Review, export};

/// How many passes over the objects [`Fake::settle`] makes before it gives up.
const MAX_PASSES: usize = 200;
/// How often in a row it tries an object whose plan is refused.
const TRIES: usize = 3;
/// The name that the module runs under.
const MODULE: &str = "test";

type Reconcile = Rc<dyn Fn(&Context) -> Result<Plan>>;

/// A module and a cluster. Misuse, such as a read outside the manifest, panics.
///
/// A clone is a snapshot: decide on it and execute on the original to test a stale read.
#[derive(Clone)]
pub struct Fake {
    store: Rc<Store>,
    manifest: Rc<Manifest>,
    reconcile: Reconcile,
    now: Timestamp,
    clusters: BTreeMap<String, Option<String>>,
    failures: BTreeMap<Ref, Vec<Failure>>,
    refusals: BTreeMap<String, String>,
    observations: BTreeMap<String, Observation>,
    events: Vec<String>,
    /// The Events of each object's last plan, which a plan with no writes does not repeat.
    previous_events: BTreeMap<Ref, Vec<String>>,
}

/// A plan, with the state that it was made from.
#[derive(Clone)]
pub struct Decision {
    /// What the module returned.
    pub plan: Plan,
    object: Object,
    read: Host,
}

impl Decision {
    /// The probes that the module asked for.
    pub fn probes(&self) -> Vec<Probe> {
        self.read.probed.borrow().clone()
    }
}

impl Fake {
    /// An empty cluster, and the module under `config`.
    pub fn new<C: DeserializeOwned + 'static>(
        describe: fn(&C) -> Result<Manifest>,
        reconcile: fn(&Context, &C) -> Result<Plan>,
        config: Value,
    ) -> Self {
        let config: C = export::config(&config.to_string()).expect("the config fits its type");
        Self {
            store: Rc::default(),
            manifest: Rc::new(describe(&config).expect("the module accepts the config")),
            reconcile: Rc::new(move |cx| reconcile(cx, &config)),
            now: Timestamp::constant(1_767_225_600, 0),
            clusters: BTreeMap::new(),
            failures: BTreeMap::new(),
            refusals: BTreeMap::new(),
            observations: BTreeMap::new(),
            events: Vec::new(),
            previous_events: BTreeMap::new(),
        }
    }

    /// Takes the module and config of `other`, and forgets what a restarted host would.
    pub fn swap(&mut self, other: Self) {
        self.manifest = other.manifest;
        self.reconcile = other.reconcile;
        self.failures.clear();
        self.previous_events.clear();
    }

    /// Names another cluster, and the namespace that the module is confined to there.
    pub fn add_cluster(&mut self, name: &str, namespace: Option<&str>) {
        self.clusters
            .insert(name.into(), namespace.map(String::from));
    }

    /// Stores an object as it is given, status included. It gets a new uid and generation 1 if it has none.
    pub fn put(&mut self, object: impl Serialize) -> Ref {
        self.put_in(None, object)
    }

    /// As [`Self::put`], in another cluster.
    pub fn put_in(&mut self, cluster: Option<&str>, object: impl Serialize) -> Ref {
        let object = crate::object::to_json(object);
        let target = Ref::from(&Object::new(object.clone(), cluster));
        Rc::make_mut(&mut self.store).load(&target, object);
        target
    }

    /// Changes an object, status included, as someone else would by a merge patch.
    pub fn patch(&mut self, target: &Ref, patch: Value) {
        let mut value = (*self.object(target)).clone();
        json_patch::merge(&mut value, &patch);
        Rc::make_mut(&mut self.store).update(target, value);
    }

    /// Deletes an object and what it owns, or marks it as deleting if it has finalizers.
    pub fn delete(&mut self, target: &Ref) {
        Rc::make_mut(&mut self.store).delete(target);
    }

    /// Refuses every write to `kind` with `message`, or with none, takes them again.
    pub fn refuse(&mut self, kind: &str, message: Option<&str>) {
        self.refusals.remove(kind);
        self.refusals
            .extend(message.map(|message| (kind.into(), message.into())));
    }

    /// Sets the result of probing `target`. Until then it is pending.
    pub fn observe(&mut self, target: &str, observation: Observation) {
        self.observations.insert(target.into(), observation);
    }

    /// Moves the clock on. It starts at 2026-01-01T00:00:00Z.
    pub fn advance(&mut self, by: Duration) {
        self.now += by;
    }

    /// An object, if it exists.
    pub fn get(&self, target: &Ref) -> Option<Object> {
        self.store.objects.get(target).cloned()
    }

    /// An object that must exist.
    pub fn object(&self, target: &Ref) -> Object {
        self.get(target)
            .unwrap_or_else(|| panic!("{target} does not exist"))
    }

    /// Every object whose kind has this name.
    pub fn all(&self, kind: &str) -> Vec<Object> {
        self.store
            .objects
            .values()
            .filter(|object| object["kind"] == kind)
            .cloned()
            .collect()
    }

    /// The Events so far, each as `Reason: message`.
    pub fn events(&self) -> &[String] {
        &self.events
    }

    /// Calls the module for one object, and writes nothing.
    pub fn decide(&self, target: &Ref) -> Result<Decision> {
        self.decide_in(target, None)
    }

    /// Calls the module as at admission, for a request that would store `object`, and writes nothing.
    ///
    /// It is an update if there is an `old` object. `request` is merged into the AdmissionRequest.
    /// The plan has all the violations, where the host would refuse only those that `old` lacks.
    ///
    /// ```
    /// # use trimtab_sdk::prelude::*;
    /// fn describe(_: &NoConfig) -> Result<Manifest> {
    ///     Ok(Manifest::new().reconciles(Access::to(Kind::new("v1", "Pod"))).reports_violations())
    /// }
    ///
    /// fn reconcile(cx: &Context, _: &NoConfig) -> Result<Plan> {
    ///     let plan = Plan::new("judged");
    ///     let Some(review) = cx.review() else { return Ok(plan) };
    ///     Ok(match &review.old_object {
    ///         Some(old) if old.label("team") != cx.object().label("team") => {
    ///             plan.violates("team", format!("{} may not change the team", review.username()))
    ///         }
    ///         _ => plan,
    ///     })
    /// }
    ///
    /// let cluster = trimtab_sdk::fake::Fake::new(describe, reconcile, json!({}));
    /// let pod = |team| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"team": team}}});
    /// let request = json!({"userInfo": {"username": "intern"}});
    /// let plan = cluster.review(pod("b"), Some(pod("a")), request).unwrap();
    /// assert_eq!(plan.violations[0].message, "intern may not change the team");
    /// assert!(cluster.review(pod("b"), None, json!({})).unwrap().violations.is_empty());
    /// ```
    pub fn review(&self, object: Value, old: Option<Value>, request: Value) -> Result<Plan> {
        let mut incoming = self.clone();
        let target = incoming.put(object);
        let mut whole = json!({
            "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
            "name": target.name,
            "namespace": target.namespace,
            "userInfo": {"username": "user", "groups": ["system:authenticated"]},
            "dryRun": false,
        });
        json_patch::merge(&mut whole, &request);
        let review = Review {
            request: whole,
            old_object: old.map(|old| self.host().show(&Object::new(old, None))),
        };
        Ok(incoming.decide_in(&target, Some(review))?.plan)
    }

    fn decide_in(&self, target: &Ref, review: Option<Review>) -> Result<Decision> {
        let object = self.object(target);
        let read = Host {
            owner: Some(object.clone()),
            ..self.host()
        };
        let standing = read.standing(&object).unwrap_or(if object.is_deleting() {
            Standing::Deleting
        } else {
            Standing::Unselected
        });
        let failures = self.failures.get(target).cloned().unwrap_or_default();
        let options = Options {
            writes_as: MODULE.into(),
            builtin: target.kind.is_builtin(),
            status_subresource: true,
            before_restore: None,
            unmutated: None,
            restored_dependents: Vec::new(),
            absent_kinds: Vec::new(),
            kinds_without_status: Vec::new(),
            purpose: Purpose::Reconcile,
            review,
            excepted_rules: Vec::new(),
            children: read.children().into_iter().map(Ref::from).collect(),
        };
        let cx = Context {
            module: MODULE.into(),
            options,
            object: read.show(&object),
            standing,
            now: self.now,
            failures,
            clusters: self.clusters.clone(),
            host: read,
            children: Default::default(),
        };
        Ok(Decision {
            plan: cx.decide(|cx| (self.reconcile)(cx))?,
            object,
            read: cx.host,
        })
    }

    /// The reason that the module gives for one object now.
    pub fn reason(&self, target: &Ref) -> String {
        self.decide(target).expect("the module decides").plan.reason
    }

    /// Reconciles until nothing changes, and gives the writes, such as `patch status of Widget a`.
    pub fn settle(&mut self) -> Vec<String> {
        let (mut writes, mut idle) = (Vec::new(), 0);
        for _ in 0..MAX_PASSES {
            let before = writes.len();
            for target in Vec::from_iter(self.store.objects.keys().cloned()) {
                if self
                    .get(&target)
                    .is_some_and(|object| self.host().standing(&object).is_some())
                {
                    let decision = self
                        .decide(&target)
                        .unwrap_or_else(|error| panic!("{target}: {error}"));
                    writes.extend(self.execute(&decision));
                }
            }
            idle = if writes.len() == before { idle + 1 } else { 0 };
            if idle
                >= if self.failures.values().all(Vec::is_empty) {
                    1
                } else {
                    TRIES
                }
            {
                return writes;
            }
        }
        panic!(
            "the module does not settle; its last writes were {:?}",
            &writes[writes.len().saturating_sub(5)..]
        );
    }

    fn host(&self) -> Host {
        let observations = self.observations.clone();
        Host {
            store: self.store.clone(),
            manifest: self.manifest.clone(),
            observations,
            ..Host::default()
        }
    }
}
