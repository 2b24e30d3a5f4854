//! Evaluates the ValidatingAdmissionPolicies among a cluster's objects, as its API server would.

mod evaluation;
mod matching;

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use trimtab_engine::{Query, Snapshot};
use trimtab_model::{Kind, Memo, Object, Refusal, RefusalKind, Selector};

use self::evaluation::{Breach, Evaluation, Unjudged};
use crate::chain::Attempt;
use crate::registration::API_VERSION;

static POLICY: LazyLock<Kind> =
    LazyLock::new(|| Kind::new(API_VERSION, "ValidatingAdmissionPolicy"));
static BINDING: LazyLock<Kind> =
    LazyLock::new(|| Kind::new(API_VERSION, "ValidatingAdmissionPolicyBinding"));

/// It only remembers what it has parsed. The policies themselves are the cluster's objects.
#[derive(Clone, Default)]
pub struct Policies {
    specs: Arc<Memo<Arc<Value>>>,
}

fn bindings(objects: &Snapshot, cluster: &str) -> Vec<Object> {
    objects.list(&Query::within(BINDING.clone().in_cluster(cluster), ""))
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Policies {
    pub fn are_among(&self, objects: &Snapshot) -> bool {
        objects.kinds().any(|kind| kind.name == BINDING.name)
    }

    fn spec_of(&self, object: &Object) -> Arc<Value> {
        let parse = || Arc::new(object.value()["spec"].take());
        self.specs.get_or(object.content_hash(), parse)
    }

    /// The warnings about a write that no policy refuses. `new` is None for a delete.
    pub fn validate(
        &self,
        attempt: &Attempt<'_>,
        new: Option<&Value>,
    ) -> Result<Vec<String>, Refusal> {
        let mut warnings = Vec::new();
        let kind = &attempt.request.target.kind;
        // A policy could otherwise keep itself from being mended.
        if kind.group() == POLICY.group() {
            return Ok(warnings);
        }
        for binding in bindings(attempt.objects, &kind.cluster) {
            let bound = self.spec_of(&binding);
            let name = bound["policyName"].as_str().unwrap_or_default();
            let key = POLICY.clone().in_cluster(&kind.cluster).key("", name);
            let Some(policy) = attempt.objects.get(&key).map(|own| self.spec_of(own)) else {
                continue;
            };
            let evaluation = Evaluation::new(attempt, new, &policy);
            if !evaluation.matches(&bound) {
                continue;
            }

            let both = format!(
                "ValidatingAdmissionPolicy '{name}' with binding '{}'",
                binding.key().name
            );
            let has_action =
                |action: &str| items(&bound["validationActions"]).any(|own| own == action);
            let breaches = match breaches(&evaluation, attempt, &policy, &bound) {
                Ok(breaches) => breaches,
                Err(Unjudged(cause)) => {
                    warnings.push(format!("{both} cannot be evaluated offline: {cause}"));
                    continue;
                }
            };
            for Breach {
                message,
                kind,
                is_of_setup,
            } in breaches
            {
                if is_of_setup || has_action("Deny") {
                    return Err(kind.because(format!("{both} denied request: {message}")));
                }
                if has_action("Warn") {
                    warnings.push(format!("Validation failed for {both}: {message}"));
                }
            }
        }
        Ok(warnings)
    }
}

fn breaches(
    evaluation: &Evaluation<'_>,
    attempt: &Attempt<'_>,
    policy: &Value,
    binding: &Value,
) -> Result<Vec<Breach>, Unjudged> {
    let Some(all) = params(attempt, &policy["paramKind"], &binding["paramRef"]) else {
        return evaluation.breaches(&Value::Null);
    };
    let needs_params = binding["paramRef"]["parameterNotFoundAction"] != "Allow";
    if all.is_empty() && needs_params && policy["failurePolicy"] != "Ignore" {
        return Ok(vec![Breach {
            message: "failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction".into(),
            kind: RefusalKind::Invalid,
            is_of_setup: true,
        }]);
    }
    let mut breaches = Vec::new();
    for params in all {
        breaches.extend(evaluation.breaches(&params.value())?);
    }
    Ok(breaches)
}

/// None if the policy takes no parameters, or the binding gives none.
fn params(attempt: &Attempt<'_>, kind: &Value, reference: &Value) -> Option<Vec<Object>> {
    let target = &attempt.request.target;
    reference.as_object()?;
    let kind = Kind::new(kind["apiVersion"].as_str()?, kind["kind"].as_str()?);
    let kind = kind.in_cluster(&target.kind.cluster);
    let given = reference["namespace"].as_str().unwrap_or_default();
    let namespace = attempt
        .catalog
        .get(&kind)
        .namespace(given, &target.namespace);

    let mut found = attempt.objects.list(&Query::within(kind, namespace));
    match reference["name"].as_str().filter(|name| !name.is_empty()) {
        Some(name) => found.retain(|own| *own.key().name == *name),
        None => {
            let selector = Selector::from_structured(&reference["selector"]);
            found.retain(|own| {
                selector
                    .as_ref()
                    .is_ok_and(|selector| selector.matches(own))
            });
        }
    }
    Some(found)
}
