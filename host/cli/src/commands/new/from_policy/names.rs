//! Works out for which objects of a resource, by name, the policy and its binding ask for a review.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kinds::{Target, has};
use super::source::{Source, list, texts};

/// A set of names, which may be infinite.
#[derive(Clone, PartialEq)]
pub struct Names<'a> {
    listed: BTreeSet<&'a str>,
    /// Whether it holds all names but the listed ones.
    is_inverted: bool,
}

impl<'a> Names<'a> {
    /// `resource` is the target's plural, perhaps with a subresource.
    pub fn reviewed(source: &Source<'a>, target: &Target, resource: &str, operation: &str) -> Self {
        let named_by = |rules: &'a Value| {
            let rules = list(rules).iter();
            let covering = rules.filter(|rule| covers(rule, target, resource, operation));
            covering
                .map(Self::of_rule)
                .fold(Self::all().not(), Self::or)
        };

        let policy = &source.spec()["matchConstraints"];
        let binding = &source.binding["spec"]["matchResources"];
        let mut names = named_by(&policy["resourceRules"]);
        if !list(&binding["resourceRules"]).is_empty() {
            names = names.and(named_by(&binding["resourceRules"]));
        }
        for own in [policy, binding] {
            names = names.and(named_by(&own["excludeResourceRules"]).not());
        }
        names
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && !self.is_inverted
    }

    /// An expression that tells whether `object` is among them. None means that it always is.
    pub fn test(&self) -> Option<String> {
        // An object with `generateName` may have no name yet.
        let test = format!(
            "object.metadata.?name.orValue('') in {}",
            json!(self.listed)
        );
        match (self.is_inverted, self.listed.is_empty()) {
            (true, true) => None,
            (true, false) => Some(format!("!({test})")),
            (false, _) => Some(test),
        }
    }

    fn all() -> Self {
        Self {
            listed: BTreeSet::new(),
            is_inverted: true,
        }
    }

    fn of_rule(rule: &'a Value) -> Self {
        let listed = BTreeSet::from_iter(texts(&rule["resourceNames"]));
        Self {
            is_inverted: listed.is_empty(),
            listed,
        }
    }

    fn not(self) -> Self {
        Self {
            is_inverted: !self.is_inverted,
            ..self
        }
    }

    fn and(self, other: Self) -> Self {
        let listed = match (self.is_inverted, other.is_inverted) {
            (false, false) => &self.listed & &other.listed,
            (false, true) => &self.listed - &other.listed,
            (true, false) => &other.listed - &self.listed,
            (true, true) => &self.listed | &other.listed,
        };
        Self {
            listed,
            is_inverted: self.is_inverted && other.is_inverted,
        }
    }

    fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }
}

/// Whether a resource rule is about such a request, in some served version.
pub fn covers(rule: &Value, target: &Target, resource: &str, operation: &str) -> bool {
    let other_scope = match target.resource.namespaced {
        true => "Cluster",
        false => "Namespaced",
    };
    let patterns = texts(&rule["resources"]);
    has(&rule["apiGroups"], &target.group)
        && has(&rule["operations"], operation)
        && !target.versions_in(rule).is_empty()
        && rule["scope"] != other_scope
        && patterns.iter().any(|pattern| fits(pattern, resource))
}

/// As on the server, `*` has no subresources, and `pods/*` also has `pods` itself.
fn fits(pattern: &str, resource: &str) -> bool {
    let (main_pattern, sub_pattern) = pattern.split_once('/').unwrap_or((pattern, ""));
    let (main, sub) = resource.split_once('/').unwrap_or((resource, ""));
    [main, "*"].contains(&main_pattern) && [sub, "*"].contains(&sub_pattern)
}
