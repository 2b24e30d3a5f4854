//! Foresees which of a plan's writes the server's validation would refuse.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value};
use trimtab_admission::{Attempt, Chain};
use trimtab_engine::{Decision, Forecast, Snapshot, Step, of_replacement};
use trimtab_model::schema::Catalog;
use trimtab_model::write::{self, Effect, Stored};
use trimtab_model::{Key, Refusal, Verb};

/// Gives each step the refusal that it would meet once the steps before it are done, as far as the host can tell.
/// `objects` are those of the cluster, in which it looks for Namespaces.
pub fn foresee_refusals(decision: &mut Decision, objects: &Snapshot, admission: &Chain) {
    let mut plan = Validation {
        decision,
        objects,
        admission: Some(admission).filter(|own| !own.is_idle(objects)),
        warnings: Vec::new(),
        catalog: decision.catalog.clone(),
        targets: BTreeMap::new(),
    };
    let next = |step| (plan.next(step), std::mem::take(&mut plan.warnings));
    let results = Vec::from_iter(decision.steps().iter().map(next));
    let steps = decision.result.iter_mut().flat_map(|own| &mut own.steps);
    for (step, (refusal, of_admission)) in steps.zip(results) {
        step.refusal = refusal;
        if let Forecast::Changes { warnings, .. } = &mut step.forecast {
            warnings.extend(of_admission);
        }
    }
}

struct Validation<'a> {
    decision: &'a Decision,
    objects: &'a Snapshot,
    /// None if it would let every write pass as it is.
    admission: Option<&'a Chain>,
    /// What admission has said of the step at hand.
    warnings: Vec<String>,
    /// With the CRDs that the steps so far have brought.
    catalog: Catalog,
    /// The objects that those steps change.
    targets: BTreeMap<&'a Key, Target<'a>>,
}

struct Target<'a> {
    /// The top-level fields that the plan's writes bear on, as they were read. The forecasts have no others.
    parts: Option<&'a Stored>,
    /// What stands in it for values that are not known yet.
    placeholders: Vec<String>,
    is_deleted: bool,
}

impl<'a> Validation<'a> {
    fn next(&mut self, step: &'a Step) -> Option<Refusal> {
        let (before, after) = match &step.forecast {
            Forecast::Changes { before, after, .. } => (before.as_deref(), after.as_deref()),
            Forecast::Refused(refusal) => return Some(refusal.clone()),
            Forecast::Nothing | Forecast::Sent => return None,
        };
        let key = &step.action.target;
        let target = self.targets.entry(key).or_insert_with(|| Target {
            parts: before,
            placeholders: Vec::new(),
            is_deleted: false,
        });
        let Some(mut after) = after else {
            target.is_deleted = true;
            let refusal = self.refusal_of_delete(step);
            return refusal.or_else(|| self.refusal_of_replacement(step));
        };
        // What a delete leaves is up to finalizers, so after one there is no telling.
        if target.is_deleted {
            return None;
        }
        if before.is_none()
            && let Some(refusal) = self.objects.refusal_to_create(key)
        {
            return Some(refusal);
        }
        target.placeholders.extend(placeholders_of(step));

        let request = self.decision.shown_request(step)?;
        let info = self.catalog.get(&key.kind);
        // A plan may bring a CRD, or a new version of one, and then its objects.
        let by_new_schema;
        if self.catalog.address() != self.decision.catalog.address() {
            by_new_schema = Effect::of(&info, before, &request).ok()?;
            after = &by_new_schema.after;
        }
        if key
            .kind
            .is("apiextensions.k8s.io", "CustomResourceDefinition")
            && let Verb::Create(crd) | Verb::Apply { body: crd, .. } = &request.verb
        {
            self.catalog.add_crd(&key.kind.cluster, crd);
        }

        let mut rest = Map::new();
        if let (Some(read), Some(parts)) = (&step.read, target.parts) {
            let is_enough = |own: &Stored| write::is_judged_by_metadata(&info, read, &own.value);
            if self.admission.is_some() || !(before.is_some_and(is_enough) && is_enough(after)) {
                rest = read.fields_other_than(&parts.value);
            }
        }
        let old = before.map(|own| whole(own, &rest));
        let new = whole(after, &rest);
        let unknown = &target.placeholders;
        let check = |new: &Value| {
            write::check_with_placeholders(&info, &request, old.as_deref(), new, unknown)
        };
        let Some(admission) = self.admission else {
            return check(&new).err();
        };

        let attempt = Attempt {
            request: &request,
            old: old.as_deref(),
            catalog: &self.catalog,
            objects: self.objects,
            now: self.decision.input.now,
        };
        let admitted = admission
            .mutate(&attempt, new.into_owned())
            .and_then(|mut mutated| {
                check(&mutated.object)?;
                let created = &mut mutated.object["metadata"]["creationTimestamp"];
                if created.is_null() {
                    *created = format!("{:.0}", attempt.now).into();
                }
                admission.validate(&attempt, Some(&mutated.object))
            });
        admitted.map(|warnings| self.warnings = warnings).err()
    }

    fn refusal_of_delete(&self, step: &Step) -> Option<Refusal> {
        let admission = self.admission?;
        let request = self.decision.shown_request(step)?;
        let attempt = Attempt {
            request: &request,
            old: Some(&step.read.as_ref()?.value()),
            catalog: &self.catalog,
            objects: self.objects,
            now: self.decision.input.now,
        };
        admission.validate(&attempt, None).err()
    }

    fn refusal_of_replacement(&self, step: &Step) -> Option<Refusal> {
        let apply = self.decision.replacement_trials(step).into_iter().next()?;
        let info = self.catalog.get(&apply.target.kind);
        let checked = Effect::of(&info, None, &apply)
            .and_then(|new| write::check(&info, &apply, None, &new.after.value));
        checked.err().map(of_replacement)
    }
}

/// Validation judges the whole object.
fn whole<'v>(parts: &'v Stored, rest: &Map<String, Value>) -> Cow<'v, Value> {
    let mut whole = Cow::Borrowed(&parts.value);
    for (name, part) in rest {
        whole.to_mut()[name] = part.clone();
    }
    whole
}

/// The placeholders that stand in the step's body for the results of earlier actions, and for random values.
fn placeholders_of(step: &Step) -> Vec<String> {
    let Some(body) = step.shown.as_ref().and_then(Verb::body) else {
        return Vec::new();
    };
    let mut placeholders = Vec::new();
    let bound = step.action.bindings.iter().map(|own| &own.pointer);
    let random = step.action.random.iter().map(|own| &own.pointer);
    for pointer in bound.chain(random) {
        // No real uid or generation starts with `<`.
        if let Some(Value::String(text)) = body.pointer(pointer)
            && text.starts_with('<')
        {
            placeholders.push(text.clone());
        }
    }
    placeholders
}
