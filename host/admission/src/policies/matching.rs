//! Whether a request fits a policy's `matchConstraints` or a binding's `matchResources`.

use serde_json::Value;
use trimtab_model::Selector;

use super::items;

/// A request, as far as matching looks at it.
pub struct Subject<'a> {
    /// The AdmissionRequest.
    pub request: &'a Value,
    /// The incoming and the stored object. Either may fit an `objectSelector`.
    pub objects: [Option<&'a Value>; 2],
    /// The Namespace that it is in, or that it is. None for any other cluster-scoped object.
    pub namespace: Option<&'a Value>,
    pub is_namespaced: bool,
}

impl Subject<'_> {
    /// A part that `resources` lacks lets every request through.
    pub fn fits(&self, resources: &Value) -> bool {
        let has_labels = |selector: &str, object: &Value| match &resources[selector] {
            Value::Null => true,
            given => Selector::from_structured(given).is_ok_and(|own| own.matches(object)),
        };
        let mut rules = items(&resources["resourceRules"]).peekable();
        let is_listed = rules.peek().is_none() || rules.any(|rule| self.fits_rule(rule));
        is_listed
            && !items(&resources["excludeResourceRules"]).any(|rule| self.fits_rule(rule))
            && self
                .namespace
                .is_none_or(|own| has_labels("namespaceSelector", own))
            && self
                .objects
                .iter()
                .flatten()
                .any(|own| has_labels("objectSelector", own))
    }

    fn fits_rule(&self, rule: &Value) -> bool {
        let (request, resource) = (self.request, &self.request["resource"]);
        let lists =
            |key: &str, value: &Value| items(&rule[key]).any(|own| own == value || own == "*");
        let subresource = request["subResource"].as_str().unwrap_or_default();
        let is_resource = |text: &str| {
            let (plural, sub) = text.split_once('/').unwrap_or((text, ""));
            (plural == "*" || resource["resource"] == plural) && (sub == "*" || sub == subresource)
        };
        let other_scope = if self.is_namespaced {
            "Cluster"
        } else {
            "Namespaced"
        };
        let mut names = items(&rule["resourceNames"]).peekable();
        lists("operations", &request["operation"])
            && lists("apiGroups", &resource["group"])
            && lists("apiVersions", &resource["version"])
            && items(&rule["resources"])
                .filter_map(Value::as_str)
                .any(is_resource)
            && rule["scope"] != other_scope
            && (names.peek().is_none() || names.any(|own| *own == request["name"]))
    }
}
