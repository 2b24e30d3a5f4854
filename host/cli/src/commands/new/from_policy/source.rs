//! Finds the policy and its binding among the documents.

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use trimtab_conventions::object::group_and_kind;

const NATIVE: &str = "admissionregistration.k8s.io";
const KYVERNO: &str = "policies.kyverno.io";

pub struct Source<'a> {
    pub policy: &'a Value,
    /// Null if there is none.
    pub binding: &'a Value,
    objects: Vec<&'a Value>,
}

impl<'a> Source<'a> {
    pub fn find(documents: &'a [Value]) -> Result<Self> {
        let mut source = Self {
            policy: &Value::Null,
            binding: &Value::Null,
            objects: Vec::new(),
        };
        for document in documents {
            match document["items"].as_array() {
                Some(items) => source.objects.extend(items),
                None => source.objects.push(document),
            }
        }

        let mut policies = source.of_kind(NATIVE, "ValidatingAdmissionPolicy");
        policies.extend(source.of_kind(KYVERNO, "ValidatingPolicy"));
        let [policy] = policies[..] else {
            bail!(
                "--from must give one ValidatingAdmissionPolicy or one ValidatingPolicy of Kyverno's, and gives {}",
                policies.len()
            );
        };
        source.policy = policy;

        ensure!(
            source.of_kind(KYVERNO, "PolicyException").is_empty(),
            "a PolicyException cannot be carried over; leave it out, and write the module's `spec.exceptions`"
        );
        match source.of_kind(NATIVE, "ValidatingAdmissionPolicyBinding")[..] {
            [] => {}
            [binding] => {
                let bound = text(&binding["spec"]["policyName"]);
                ensure!(
                    bound == source.name() && !source.is_kyverno(),
                    "the binding is for the ValidatingAdmissionPolicy `{bound}`, and not for {}",
                    source.title()
                );
                source.binding = binding;
            }
            _ => bail!("--from gives several bindings; make one module of each"),
        }
        Ok(source)
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> Vec<&'a Value> {
        let mut objects = self.objects.clone();
        objects.retain(|object| group_and_kind(object) == (group, kind));
        objects
    }

    /// The specs of the CRDs of this group.
    pub fn definitions(&self, group: &str) -> impl Iterator<Item = &'a Value> {
        let crds = self.of_kind("apiextensions.k8s.io", "CustomResourceDefinition");
        let specs = crds.into_iter().map(|crd| &crd["spec"]);
        specs.filter(move |spec| spec["group"] == group)
    }

    pub fn spec(&self) -> &'a Value {
        &self.policy["spec"]
    }

    pub fn name(&self) -> &'a str {
        text(&self.policy["metadata"]["name"])
    }

    pub fn title(&self) -> String {
        let kind = text(&self.policy["kind"]);
        format!("the {kind} `{}`", self.name().escape_debug())
    }

    pub fn is_kyverno(&self) -> bool {
        group_and_kind(self.policy).0 == KYVERNO
    }
}

/// A missing text is empty. `shape` refuses a value of another type.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A missing list is empty.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn texts(value: &Value) -> Vec<&str> {
    list(value).iter().map(text).collect()
}
