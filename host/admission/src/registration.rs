//! The objects with which an API server enforces one module.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use trimtab_conventions::marks::module_label;
use trimtab_engine::{Enforcement, Module};
use trimtab_model::schema::Catalog;

use crate::conditions::{self, TRUE};
use crate::native;
use crate::routes::{Route, routes};
use crate::targets::{self, SYSTEM_NAMESPACE, Target};
use crate::webhooks::{Address, Endpoint, Phase};

pub(crate) const API_VERSION: &str = "admissionregistration.k8s.io/v1";
/// Each of the objects has this label, with its module's name.
pub const LABEL: &str = "trimtab.dev/admission";
/// The kinds of the objects.
pub const KINDS: [&str; 4] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingAdmissionPolicy",
];

/// The name of each of a module's objects.
pub fn name_for(module: &str) -> String {
    format!("trimtab-{module}")
}

/// Derives the narrowest objects for a module and its canaries.
pub struct Registration<'a> {
    module: &'a Module,
    canaries: &'a [Arc<Module>],
    catalog: &'a Catalog,
    exempt: BTreeSet<&'a str>,
    routes: Vec<Route>,
}

impl<'a> Registration<'a> {
    /// No request in `host_namespace` is reviewed, or the host's own Pods could not start without it.
    pub fn new(
        module: &'a Module,
        canaries: &'a [Arc<Module>],
        catalog: &'a Catalog,
        host_namespace: Option<&'a str>,
    ) -> Self {
        Self {
            module,
            canaries,
            catalog,
            exempt: host_namespace
                .into_iter()
                .chain([SYSTEM_NAMESPACE])
                .collect(),
            routes: routes(module, catalog),
        }
    }

    fn family(&self) -> impl Iterator<Item = &Module> {
        let canaries = self.canaries.iter().map(Arc::as_ref);
        [self.module].into_iter().chain(canaries)
    }

    fn object(&self, kind: &str) -> Value {
        let name = &self.module.name;
        let labels = json!({LABEL: module_label(name)});
        let metadata = json!({"name": name_for(name), "labels": labels});
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata})
    }

    /// The ValidatingAdmissionPolicy and its binding, if any rule can be in one. It has the exceptions in force `now`.
    pub fn native(&self, now: Timestamp) -> Option<[Value; 2]> {
        let (admission, policy) = (
            self.module.admission?,
            self.module.manifest.policy.as_ref()?,
        );
        let routes = Vec::from_iter(self.routes.iter().filter(|own| own.obstacle.is_none()));
        let targets = targets::of(self.module, self.catalog, Phase::Validate);
        if routes.is_empty() || targets.is_empty() || !self.canaries.is_empty() {
            return None;
        }

        let expressions = native::write(self.module, policy, &routes, &targets, now);
        let denies = admission.violations == Some(Enforcement::Deny);
        let mut policy = self.object("ValidatingAdmissionPolicy");
        policy["spec"] = json!({
            "failurePolicy": failure_policy(admission.fails_closed || !denies),
            "matchConstraints": {
                "matchPolicy": "Equivalent",
                "resourceRules": targets::rules(&targets, self.catalog, Phase::Validate),
                "namespaceSelector": targets::namespace_selector(&targets, &self.exempt),
                "objectSelector": targets::object_selector(&targets),
            },
            "variables": expressions.variables,
            "validations": expressions.validations,
        });

        let mut binding = self.object("ValidatingAdmissionPolicyBinding");
        binding["spec"] = json!({
            "policyName": name_for(&self.module.name),
            "validationActions": [if denies { "Deny" } else { "Warn" }],
        });
        Some([policy, binding])
    }

    /// Whether `module` needs the webhook in `phase`, and if so whether a request must be refused without it.
    fn need(&self, module: &Module, phase: Phase, has_native: bool) -> Option<bool> {
        let admission = module.admission?;
        let fails_closed = admission.fails_closed && !module.is_shadow();
        match phase {
            Phase::Mutate => admission.mutates.then_some(fails_closed),
            Phase::Validate if !module.manifest.reports_violations => None,
            Phase::Validate if !has_native => admission.violations.map(|_| fails_closed),
            Phase::Validate => {
                let mut rest = self
                    .routes
                    .iter()
                    .filter(|own| own.obstacle.is_some())
                    .peekable();
                rest.peek()?;
                // A warning is not worth a refusal while the host is down.
                let denies = admission.violations == Some(Enforcement::Deny);
                Some(fails_closed && (!denies || rest.any(|own| own.refuses)))
            }
        }
    }

    fn targets(&self, phase: Phase, has_native: bool) -> Vec<Target> {
        let needs = |module: &&Module| self.need(module, phase, has_native).is_some();
        let modules = self.family().filter(needs);
        modules
            .flat_map(|own| targets::of(own, self.catalog, phase))
            .collect()
    }

    /// Whether anything is left for the webhook, given whether the server has taken [`Self::native`].
    pub fn needs_webhook(&self, has_native: bool) -> bool {
        let phases = [Phase::Mutate, Phase::Validate];
        phases
            .iter()
            .any(|own| !self.targets(*own, has_native).is_empty())
    }

    /// The webhook configuration for `phase`, if one is needed. `ca_bundle` is in base64.
    pub fn webhook(
        &self,
        phase: Phase,
        has_native: bool,
        address: &Address,
        ca_bundle: &str,
    ) -> Option<Value> {
        let targets = self.targets(phase, has_native);
        if targets.is_empty() {
            return None;
        }
        let endpoint = Endpoint::Review {
            module: self.module.name.to_string(),
            phase,
            has_native,
        };
        let fails_closed = |module: &Module| self.need(module, phase, has_native) == Some(true);

        let mut webhook = address.webhook(&self.module.name, &endpoint, ca_bundle);
        webhook["failurePolicy"] = failure_policy(self.family().any(fails_closed)).into();
        webhook["rules"] = targets::rules(&targets, self.catalog, phase).into();
        webhook["namespaceSelector"] = targets::namespace_selector(&targets, &self.exempt);
        webhook["objectSelector"] = targets::object_selector(&targets);

        let mut labelled = String::from("object");
        if targets.iter().any(|own| own.has_templates) {
            labelled = conditions::in_template("object", str::to_owned);
        }
        let conditions = [
            ("is-reviewed", conditions::of_any_request(&targets)),
            (
                "is-matched",
                conditions::is_target(&targets, "object", &labelled),
            ),
        ];
        let list = webhook["matchConditions"].as_array_mut()?;
        for (name, expression) in conditions.into_iter().filter(|(_, own)| own != TRUE) {
            list.push(json!({"name": name, "expression": expression}));
        }

        let kind = match phase {
            Phase::Mutate => {
                // A Pod has no record of its mutation, so a second call would make it again.
                webhook["reinvocationPolicy"] = "Never".into();
                "MutatingWebhookConfiguration"
            }
            Phase::Validate => "ValidatingWebhookConfiguration",
        };
        let mut configuration = self.object(kind);
        configuration["webhooks"] = json!([webhook]);
        Some(configuration)
    }
}

fn failure_policy(fails_closed: bool) -> &'static str {
    if fails_closed { "Fail" } else { "Ignore" }
}
