//! Passes a write through the modules and the ValidatingAdmissionPolicies, in the API server's order.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_engine::{Decision, Incoming, Module, Reviewer, Snapshot, Verdict};
use trimtab_model::schema::Catalog;
use trimtab_model::write::{self, MODULE_MANAGER_PREFIX};
use trimtab_model::{Object, Refusal, RefusalKind, Request};

use crate::DEFAULT_HOST_NAMESPACE;
use crate::policies::Policies;
use crate::targets::is_exempt;

/// Admission for a cluster that has no server. A clone is cheap.
#[derive(Clone, Default)]
pub struct Chain {
    /// In the order of their names, as the server calls their webhooks. It is empty if none has `admission`.
    modules: Arc<[Arc<Module>]>,
    policies: Policies,
}

/// One write, and the cluster that it meets.
pub struct Attempt<'a> {
    /// The request.
    pub request: &'a Request,
    /// The whole stored object, if there is one.
    pub old: Option<&'a Value>,
    /// The cluster's kinds.
    pub catalog: &'a Catalog,
    /// The cluster's objects.
    pub objects: &'a Snapshot,
    /// The time.
    pub now: Timestamp,
}

/// An object after the modules' changes.
pub struct Mutated {
    /// The whole object.
    pub object: Value,
    /// The decisions that have changed it.
    pub decisions: Vec<Decision>,
}

impl Attempt<'_> {
    /// The AdmissionRequest without its objects. `new` is None for a delete.
    pub(crate) fn admission_request(&self, new: Option<&Value>) -> Value {
        let key = &self.request.target;
        let (group, version) = (key.kind.group(), key.kind.api_version.rsplit('/').next());
        let kind = json!({"group": group, "version": version, "kind": key.kind.name});
        let plural = &self.catalog.get(&key.kind).plural;
        let resource = json!({"group": group, "version": version, "resource": plural});
        let (operation, options) = match (self.old, new) {
            (_, None) => ("DELETE", "DeleteOptions"),
            (None, _) => ("CREATE", "CreateOptions"),
            _ => ("UPDATE", "UpdateOptions"),
        };
        let mut request = json!({
            "kind": kind,
            "requestKind": kind,
            "resource": resource,
            "requestResource": resource,
            "name": key.name,
            "operation": operation,
            "userInfo": self.user(),
            "dryRun": self.request.dry_run,
            "options": {"apiVersion": "meta.k8s.io/v1", "kind": options},
        });
        if !key.namespace.is_empty() {
            request["namespace"] = json!(key.namespace);
        }
        if self.request.status {
            request["subResource"] = "status".into();
            request["requestSubResource"] = "status".into();
        }
        request
    }

    fn user(&self) -> Value {
        if let Some(user) = &self.request.user {
            return Value::clone(user);
        }
        if !self.request.manager.starts_with(MODULE_MANAGER_PREFIX) {
            return json!({"username": "user", "groups": ["system:authenticated"]});
        }
        json!({
            "username": format!("system:serviceaccount:{DEFAULT_HOST_NAMESPACE}:trimtab"),
            "groups": [
                "system:serviceaccounts",
                format!("system:serviceaccounts:{DEFAULT_HOST_NAMESPACE}"),
                "system:authenticated",
            ],
        })
    }

    fn incoming(&self, new: &Value) -> Result<Incoming, Refusal> {
        let invalid =
            |error: trimtab_model::ObjectError| RefusalKind::Invalid.because(error.to_string());
        let old = self.old.map(|old| Object::new("", old.clone())).transpose();
        let request = self.admission_request(Some(new));
        Incoming::new(request, new.clone(), old.map_err(invalid)?).map_err(invalid)
    }
}

impl Chain {
    /// From now on, the modules that have `admission` review each write.
    pub fn set_modules(&mut self, modules: &[Arc<Module>]) {
        let mut modules = modules.to_vec();
        if modules.iter().all(|own| own.admission.is_none()) {
            modules.clear();
        }
        modules.sort_by(|a, b| a.name.cmp(&b.name));
        self.modules = modules.into();
    }

    /// Admission by the ValidatingAdmissionPolicies alone.
    pub fn without_modules(&self) -> Self {
        Self {
            modules: Arc::default(),
            policies: self.policies.clone(),
        }
    }

    /// Whether every write passes as it is, in a cluster with these objects.
    pub fn is_idle(&self, objects: &Snapshot) -> bool {
        self.modules.is_empty() && !self.policies.are_among(objects)
    }

    /// Whether any module changes objects before they are stored.
    pub fn mutates(&self) -> bool {
        let mut admissions = self.modules.iter().filter_map(|own| own.admission);
        admissions.any(|own| own.mutates)
    }

    /// The names under which modules review `attempt`. A canary reviews under its stable module's.
    fn reviewers(&self, attempt: &Attempt<'_>) -> Vec<&str> {
        let request = attempt.request;
        if request.status || is_exempt(&request.target, DEFAULT_HOST_NAMESPACE) {
            return Vec::new();
        }
        let is_asked = |module: &&Arc<Module>| {
            let mut scopes = module.manifest.reconciles.iter().map(|own| &own.scope);
            !module.is_shadow()
                && module.canary().is_none()
                && scopes.any(|scope| scope.has_key(&request.target))
        };
        self.modules
            .iter()
            .filter(is_asked)
            .map(|own| &*own.name)
            .collect()
    }

    fn reviewer(&self, attempt: &Attempt<'_>) -> Reviewer {
        Reviewer::new(
            &self.modules,
            attempt.catalog.clone(),
            attempt.objects.clone(),
        )
    }

    /// `new` as the modules leave it, one after the other.
    pub fn mutate(&self, attempt: &Attempt<'_>, new: Value) -> Result<Mutated, Refusal> {
        let mut mutated = Mutated {
            object: new,
            decisions: Vec::new(),
        };
        if !self.mutates() {
            return Ok(mutated);
        }
        let key = &attempt.request.target;
        let reviewer = self.reviewer(attempt);
        for name in self.reviewers(attempt) {
            let incoming = attempt.incoming(&mutated.object)?;
            let Some(verdict) = reviewer.mutate(name, &incoming, attempt.now) else {
                continue;
            };
            refuse_by(&verdict)?;
            if verdict.patch.is_empty() {
                continue;
            }
            let mut object = mutated.object;
            json_patch::patch(&mut object, &verdict.patch).map_err(|error| {
                RefusalKind::Invalid.because(format!("the patch of {name} fails: {error}"))
            })?;
            let info = attempt.catalog.get(&key.kind);
            mutated.object = write::after_admission(&info, key, attempt.old, object);
            mutated.decisions.push(verdict.decision);
        }
        Ok(mutated)
    }

    /// The warnings about a write that is let through. `new` is None for a delete.
    pub fn validate(
        &self,
        attempt: &Attempt<'_>,
        new: Option<&Value>,
    ) -> Result<Vec<String>, Refusal> {
        let mut warnings = self.policies.validate(attempt, new)?;
        let names = self.reviewers(attempt);
        let Some(new) = new.filter(|_| !names.is_empty()) else {
            return Ok(warnings);
        };
        let (reviewer, incoming) = (self.reviewer(attempt), attempt.incoming(new)?);
        for name in names {
            if let Some(verdict) = reviewer.validate(name, &incoming, attempt.now) {
                refuse_by(&verdict)?;
                warnings.extend(verdict.warnings());
            }
        }
        Ok(warnings)
    }
}

fn refuse_by(verdict: &Verdict) -> Result<(), Refusal> {
    let Some(cause) = verdict.refusal() else {
        return Ok(());
    };
    let module = verdict.module().stable_name();
    let message = format!("admission webhook \"{module}.trimtab.dev\" denied the request: {cause}");
    Err(RefusalKind::Forbidden.because(message))
}
