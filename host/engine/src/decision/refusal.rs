//! Foresees which of a plan's writes the server's validation would refuse.
//!
//! Only previews ask for this. `run` sends the write, and hears from the server.

use serde_json::{Map, Value};
use trimtab_model::schema::Catalog;
use trimtab_model::{Object, Refusal, Request, Verb, write};

use super::forecast::{relevant_parts, taken_over};
use super::{Confirmation, Decision, Forecast, Step};

impl Decision {
    /// Why the server would refuse `step` once the steps before it are done: as it said itself, or else as far
    /// as the host can tell.
    pub fn refusal(&self, step: &Step) -> Option<Refusal> {
        match &step.confirmation {
            Some(Confirmation::Accepted(_)) if step.direct => return None,
            Some(Confirmation::Refused(refusal)) => return Some(refusal.clone()),
            _ => {}
        }
        if let Forecast::Refused(refusal) = &step.forecast {
            return Some(refusal.clone());
        }
        if let Some(refusal) = self.refusal_of_replacement(step) {
            return Some(refusal);
        }
        let request = self.request_with_body(step)?;
        let mut earlier_steps = self.changing_steps_before(step);
        let info = catalog_after(&self.catalog, &earlier_steps).get(&request.target.kind);

        earlier_steps.retain(|earlier| earlier.action.target == request.target);
        let mut verbs = vec![&request.verb];
        verbs.extend(
            earlier_steps
                .iter()
                .filter_map(|earlier| earlier.shown.as_ref()),
        );
        let mut current = step.read.as_ref().map(|read| relevant_parts(read, &verbs));
        let untouched = untouched_parts(step.read.as_ref(), current.as_ref());

        let mut placeholders = placeholders_of(step);
        for earlier in earlier_steps {
            // What a delete leaves is up to finalizers, so after one there is no telling.
            let earlier_request = self.request_with_body(earlier)?;
            let written = write::perform(&info, current.as_ref(), &earlier_request).ok()?;
            current = Some(written.object);
            placeholders.extend(placeholders_of(earlier));
        }

        if let Some(managed_fields) = step.forecast.takeover() {
            current = current.map(|object| taken_over(&object, managed_fields));
        }
        let mut result = write::perform(&info, current.as_ref(), &request)
            .ok()?
            .object;

        // Validation judges the whole object.
        if let Some(current) = &mut current {
            for (name, part) in untouched {
                current[&name] = part.clone();
                result[name] = part;
            }
        }
        let checked = write::check_with_placeholders(
            &info,
            &request,
            current.as_ref(),
            &result,
            &placeholders,
        );
        checked.err()
    }

    /// Each write that would be sent and refused, with the cause.
    pub fn refusals(&self) -> impl Iterator<Item = (&Step, Refusal)> {
        let steps = self.steps().iter();
        let sent = steps.filter(|step| !matches!(step.forecast, Forecast::Nothing));
        sent.filter_map(|step| Some((step, self.refusal(step)?)))
    }

    fn request_with_body(&self, step: &Step) -> Option<Request> {
        let request = self.shown_request(step)?;
        request.verb.body().is_some().then_some(request)
    }

    /// `step` is found by its address, since two steps of a plan may be equal.
    fn changing_steps_before(&self, step: &Step) -> Vec<&Step> {
        self.steps()
            .iter()
            .take_while(|earlier| !std::ptr::eq(*earlier, step))
            .filter(|earlier| matches!(earlier.forecast, Forecast::Changes { .. }))
            .collect()
    }
}

/// The top-level fields of `read` that `relevant` leaves out.
fn untouched_parts(read: Option<&Object>, relevant: Option<&Value>) -> Map<String, Value> {
    let (Some(Value::Object(mut parts)), Some(relevant)) = (read.map(Object::value), relevant)
    else {
        return Map::new();
    };
    parts.retain(|name, _| relevant.get(name).is_none());
    parts
}

/// A plan may bring a CRD, or a new version of one, and then its objects.
fn catalog_after(catalog: &Catalog, steps: &[&Step]) -> Catalog {
    let mut catalog = catalog.clone();
    for step in steps {
        let kind = &step.action.target.kind;
        if kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
            && let Some(Verb::Create(crd) | Verb::Apply { body: crd, .. }) = &step.shown
        {
            catalog.add_crd(&kind.cluster, crd);
        }
    }
    catalog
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
