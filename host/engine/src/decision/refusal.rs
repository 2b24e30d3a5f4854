//! Foresees which of a plan's writes the server would refuse. Only previews ask, so `run` does not pay.

use serde_json::Value;
use trimtab_model::schema::Catalog;
use trimtab_model::{Object, Refusal, Request, Verb, write};

use super::{Decision, Forecast, Step, request};

impl Decision {
    /// Why the server would refuse `step` once the steps before it are done, as far as the host can tell
    /// without asking it.
    pub fn refusal(&self, step: &Step) -> Option<Refusal> {
        if let Forecast::Refused(refusal) = &step.forecast {
            return Some(refusal.clone());
        }
        let request = self.request_of(step)?;
        let target = &request.target;
        let earlier = Vec::from_iter(self.changes_before(step));
        let info = catalog_after(&self.catalog, &earlier).get(&target.kind);

        let mut current = step.read.as_ref().map(Object::whole);
        let mut placeholders = placeholders_of(step);
        for earlier in earlier
            .iter()
            .filter(|earlier| earlier.action.target == *target)
        {
            // What a delete leaves is up to finalizers, so there is no telling.
            let request = self.request_of(earlier)?;
            current = Some(
                write::perform(&info, current.as_ref(), &request)
                    .ok()?
                    .object,
            );
            placeholders.extend(placeholders_of(earlier));
        }
        let written = write::perform(&info, current.as_ref(), &request).ok()?;
        write::check_with_placeholders(
            &info,
            &request,
            current.as_ref(),
            &written.object,
            &placeholders,
        )
        .err()
    }

    /// The request of a step that has a body.
    fn request_of(&self, step: &Step) -> Option<Request> {
        let verb = step.shown.clone().filter(|verb| verb.body().is_some())?;
        Some(request(
            &self.input.module,
            step.action.target.clone(),
            verb,
            step.action.is_status(),
        ))
    }

    fn changes_before<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Step> {
        let earlier = self
            .steps()
            .iter()
            .take_while(move |earlier| !std::ptr::eq(*earlier, step));
        earlier.filter(|earlier| matches!(earlier.forecast, Forecast::Changes { .. }))
    }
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

/// The symbols that stand in the step's body for the results of earlier actions.
fn placeholders_of(step: &Step) -> Vec<String> {
    let Some(body) = step.shown.as_ref().and_then(Verb::body) else {
        return Vec::new();
    };
    let mut placeholders = Vec::new();
    for binding in &step.action.bindings {
        // No uid or resourceVersion that is known already starts as a symbol does.
        if let Some(Value::String(text)) = body.pointer(&binding.pointer)
            && text.starts_with('<')
        {
            placeholders.push(text.clone());
        }
    }
    placeholders
}
