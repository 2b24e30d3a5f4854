//! Reviews a request at admission (rule 11).
//!
//! A review is a decision on the incoming object that is never queued, and whose plan is never sent.

mod incoming;
mod verdict;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Kind, Object, Request, Verb, write};

pub use self::incoming::Incoming;
pub use self::verdict::{Doubts, Verdict};
use super::Engine;
use super::canaries::Canaries;
use super::modules::Modules;
use crate::admission::{Purpose, Review};
use crate::decision::{Decision, Input, Job, Module, View, WriteHistory};
use crate::manifest::Standing;
use crate::plan::PolicyViolation;
use crate::probe::ProbeResults;
use crate::secrets::Secrets;
use crate::snapshot::Snapshot;
use crate::templates;
use crate::work_id::WorkId;

/// Some modules and the state that they read, fixed in time. A clone is cheap, and any thread may use it.
#[derive(Clone)]
pub struct Reviewer {
    modules: Modules,
    canaries: Canaries,
    catalog: Catalog,
    objects: Snapshot,
    probes: ProbeResults,
    /// The kinds that are watched, and whose first list has not come.
    unlisted: BTreeSet<Kind>,
}

impl Engine {
    /// A reviewer with the engine's modules and caches as they are now.
    pub fn reviewer(&self) -> Reviewer {
        let kinds = self.watches().map(|(_, watch)| &watch.kind);
        let unlisted = kinds.filter(|kind| !self.cache.is_filled(kind));
        Reviewer {
            modules: self.modules.clone(),
            canaries: self.canaries.clone(),
            catalog: self.catalog().clone(),
            objects: self.cache.objects().clone(),
            probes: self.probes.results.clone(),
            unlisted: unlisted.cloned().collect(),
        }
    }
}

impl Reviewer {
    /// A reviewer whose modules read all of a cluster's `objects`.
    pub fn new(modules: &[Arc<Module>], catalog: Catalog, objects: Snapshot) -> Self {
        let mut running = Modules::default();
        running.set(modules, |_| true);
        running.update_living();
        Self {
            modules: running,
            canaries: Canaries::default(),
            catalog,
            objects,
            probes: ProbeResults::Given(Arc::default()),
            unlisted: BTreeSet::new(),
        }
    }

    /// Puts in what the server has said of one object.
    pub fn learn(&mut self, key: &Key, object: Option<Object>) {
        self.objects.set(key, object);
    }

    /// The module that reviews `incoming` in the name of `stable`, if one does: that one, or its canary.
    pub fn module_for(&self, stable: &str, incoming: &Incoming) -> Option<&Arc<Module>> {
        // Nothing may keep an object that is being deleted from losing its finalizers.
        if incoming.old().is_some_and(Object::is_deleting) {
            return None;
        }
        let object = &incoming.object;
        let canary = self
            .canaries
            .taker_of(stable, object, &self.modules, &self.catalog);
        let own = || self.modules.named(stable).map(|(_, module)| module);
        let module = canary.or_else(own)?;
        let is_asked = module.admission.is_some()
            && module.manifest.leaving.is_none()
            && module.manifest.selects(object);
        is_asked.then_some(module)
    }

    /// The changes of the module called `stable` to `incoming`. None if it makes none at admission.
    pub fn mutate(&self, stable: &str, incoming: &Incoming, now: Timestamp) -> Option<Verdict> {
        let module = self.module_for(stable, incoming)?;
        let kind = &incoming.object.key().kind;
        if !module.admission?.mutates || module.manifest.shows_template_of(kind) {
            return None;
        }

        let mut verdict = self.review(module, incoming, Purpose::Mutate, now);
        verdict.violations.clear();
        verdict.withheld = verdict.decision.take_blocked();
        if let Some(changed) = verdict.decision.changed_object()
            && !self.spoils_update(incoming, &changed)
        {
            let mut patch = json_patch::diff(&incoming.object.whole(), &changed);
            if templates::is_deployments_copy(&incoming.object) {
                patch
                    .0
                    .retain(|own| !own.path().as_str().starts_with("/spec/template"));
            }
            if has_secret_value(&patch, &verdict.decision) {
                let cause = "its changes are not made now, since one has a value of another Secret";
                verdict.withheld.push(cause.into());
            } else {
                verdict.patch = patch;
            }
        }
        Some(verdict)
    }

    /// The new violations of `incoming`. None if the module called `stable` does not look for any at admission.
    pub fn validate(&self, stable: &str, incoming: &Incoming, now: Timestamp) -> Option<Verdict> {
        let module = self.module_for(stable, incoming)?;
        module.admission?.violations?;
        Some(self.review(module, incoming, Purpose::Judge, now))
    }

    fn review(
        &self,
        module: &Arc<Module>,
        incoming: &Incoming,
        purpose: Purpose,
        now: Timestamp,
    ) -> Verdict {
        let review = Some(incoming.review.clone());
        let decision = self.decide(module, &incoming.object, review, purpose, now);
        let mut doubts = Doubts::default();
        self.note_doubts(&decision, &mut doubts);

        let mut violations = Vec::new();
        let mut failure = None;
        if decision.violation_count() > 0 || decision.result.is_err() {
            let mut secrets = decision.secrets();
            let mut fault = decision.result.as_ref().err();
            let mut known = Vec::new();
            if let Some(old) = incoming.old() {
                secrets.learn_object(old);
            }
            if let Some(old) = incoming.old().filter(|old| module.manifest.selects(old)) {
                let earlier = self.decide(module, old, None, purpose, now);
                self.note_doubts(&earlier, &mut doubts);
                known = earlier.violations(&secrets);
                let earlier_fault = earlier.result.as_ref().err();
                fault.take_if(|own| {
                    earlier_fault.is_some_and(|earlier| earlier.message == own.message)
                        && content(module, old) == content(module, &incoming.object)
                });
            }
            violations = new_violations(decision.violations(&secrets), &known);
            failure = fault.map(|own| secrets.scrub(&own.message));
        }
        Verdict {
            decision,
            violations,
            failure,
            patch: json_patch::Patch::default(),
            withheld: Vec::new(),
            doubts,
        }
    }

    /// With no `review`, `object` is the stored one. What that breaks is not new, exception or not.
    fn decide(
        &self,
        module: &Arc<Module>,
        object: &Object,
        review: Option<Arc<Review>>,
        purpose: Purpose,
        now: Timestamp,
    ) -> Decision {
        let input = Input {
            module: module.clone(),
            object: object.clone(),
            before_restore: None,
            restored_dependents: Vec::new(),
            witnessed: Vec::new(),
            living_modules: self.modules.living().clone(),
            standing: Standing::Active,
            now,
            failures: Vec::new(),
            woken: Vec::new(),
        };
        let mut objects = self.objects.clone();
        objects.set(object.key(), Some(object.clone()));

        let (index, _) = self.modules.named(&module.name).expect("it is one of them");
        let (probes, catalog) = (self.probes.clone(), self.catalog.clone());
        let history = WriteHistory::default();
        let mut view = View::new(&input, index, objects, probes, catalog, history);
        view.set_review(purpose, review);
        let job = Job {
            id: WorkId::new(index, object.key()),
            input,
            view,
            previous_events: Vec::new(),
            coverage: None,
        };
        job.run()
    }

    fn note_doubts(&self, decision: &Decision, doubts: &mut Doubts) {
        let partial = decision.gaps.objects.iter();
        doubts.partial.extend(partial.map(|own| own.key().clone()));

        let manifest = &decision.input.module.manifest;
        let is_unlisted = |kind: &Kind| self.unlisted.contains(kind);
        for (key, found) in &decision.reads.objects {
            if key == decision.input.object.key() {
                continue;
            }
            doubts.has_unlisted_kind |= is_unlisted(&key.kind);
            if found.is_none() && !manifest.can_lack(&key.kind) {
                doubts.missing.insert(key.clone());
            }
        }
        let mut queries = decision.reads.lists.keys();
        doubts.has_unlisted_kind |= queries.any(|query| is_unlisted(&query.kind));
    }

    /// Whether the server would take the update as it came, and refuse it as `changed`.
    fn spoils_update(&self, incoming: &Incoming, changed: &Value) -> bool {
        let Some(old) = incoming.old() else {
            return false;
        };
        let info = self.catalog.get(&old.key().kind);
        let request = Request::new("", old.key().clone(), Verb::MergePatch(json!({})));
        let old = old.whole();
        let is_taken = |new: Value| {
            let new = write::normalized(&info, new);
            write::check(&info, &request, Some(&old), &new).is_ok()
        };
        !is_taken(changed.clone()) && is_taken(incoming.object.whole())
    }
}

/// What `module` is shown of `object`, with only the labels of its metadata.
///
/// An edit of anything else, such as a finalizer, is let through although the module fails for the object.
fn content(module: &Module, object: &Object) -> Value {
    let mut shown: Value = module.manifest.show(object).parse().expect("it is JSON");
    shown["metadata"] = shown["metadata"]["labels"].take();
    shown
}

/// Those of `found` whose rule is broken more often than among `known`. A message may change with any edit.
fn new_violations(found: Vec<PolicyViolation>, known: &[PolicyViolation]) -> Vec<PolicyViolation> {
    let count =
        |all: &[PolicyViolation], rule: &str| all.iter().filter(|own| own.rule == rule).count();
    let mut new = found.clone();
    new.retain(|own| count(&found, &own.rule) > count(known, &own.rule));
    new
}

/// Anyone who can reach the webhook sees its patch, and so does anyone who may ask for a dry run.
fn has_secret_value(patch: &json_patch::Patch, decision: &Decision) -> bool {
    let mut secrets = Secrets::default();
    for object in decision.reads.answers() {
        if object.key() != decision.input.object.key() {
            secrets.learn_object(object);
        }
    }
    let text = json!(patch).to_string();
    secrets.scrub(&text) != text
}
