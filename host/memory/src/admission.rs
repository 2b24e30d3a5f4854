//! Passes the memory cluster's writes through admission.

use std::sync::Arc;

use serde_json::Value;
use trimtab_admission::{Attempt, Chain};
use trimtab_engine::{Decision, Module};
use trimtab_model::{Object, Refusal, Request, Verb};

use crate::Cluster;
use crate::cluster::FILE_VERSION;

impl Cluster {
    /// Has those of `modules` that have `admission` review each write from now on.
    pub fn admit_through(&mut self, modules: &[Arc<Module>]) {
        self.admission.set_modules(modules);
    }

    /// What each write passes through.
    pub fn admission(&self) -> &Chain {
        &self.admission
    }

    /// None if nothing would look at the request.
    pub(crate) fn attempt<'a>(
        &'a self,
        request: &'a Request,
        old: Option<&'a Value>,
    ) -> Option<Attempt<'a>> {
        (!self.admission.is_idle(self.objects())).then(|| Attempt {
            request,
            old,
            catalog: self.catalog(),
            objects: self.objects(),
            now: self.now,
        })
    }

    /// Why the cluster's ValidatingAdmissionPolicies would refuse to create an object from a manifest, if they would.
    pub fn refusal_by_policies(&self, object: &Object) -> Option<Refusal> {
        let policies = self.admission.without_modules();
        if object.resource_version() != FILE_VERSION {
            return None;
        }
        let request = Request::new("", object.key().clone(), Verb::Create(Value::Null));
        policies
            .validate(&self.attempt(&request, None)?, Some(&object.value()))
            .err()
    }

    /// An object from a manifest as its create would store it, and the decisions that change it. None if none does.
    pub fn as_admitted(&self, object: &Object) -> Option<(Object, Vec<Decision>)> {
        if object.resource_version() != FILE_VERSION {
            return None;
        }
        let mut value = object.whole();
        value["metadata"].as_object_mut()?.remove("uid");
        let request = Request::new("", object.key().clone(), Verb::Create(Value::Null));
        let mut mutated = self
            .admission
            .mutate(&self.attempt(&request, None)?, value)
            .ok()?;
        if mutated.decisions.is_empty() {
            return None;
        }

        mutated.object["metadata"]["uid"] = object.uid().into();
        if let Some(generation) = object.generation() {
            mutated.object["metadata"]["generation"] = generation.into();
        }
        Some((Object::new("", mutated.object).ok()?, mutated.decisions))
    }
}
