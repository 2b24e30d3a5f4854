//! Lets some objects break some of a module's rules.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use trimtab_conventions::object::controller;
use trimtab_model::{Kind, Object, Parts, Selector, matches_wildcard};

/// One entry of `spec.exceptions`. It covers the objects that fit each of its keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exception {
    /// With none, every rule.
    pub rules: BTreeSet<String>,
    /// The objects in this namespace, and the Namespace itself.
    pub namespace: Option<String>,
    /// A name, in which `*` stands for any text.
    pub name: Option<String>,
    /// The objects with these labels.
    pub selector: Selector,
    /// When it ends.
    pub until: Option<Timestamp>,
    /// Why it was made, for people.
    pub reason: String,
}

/// The exceptions that cover one object just now.
#[derive(Clone, Debug, Default)]
pub(crate) struct Excepted {
    /// The names of their rules, or [`Excepted::ALL`].
    pub rules: BTreeSet<String>,
    /// When the first of them ends.
    pub until: Option<Timestamp>,
}

impl Exception {
    /// Whether it has not ended by `now`.
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    /// Whether a workload's controller makes objects of this kind, under names of its own choice.
    /// An exception that names the workload covers those too, or else its Pods could not start.
    pub fn follows_controller(kind: &Kind) -> bool {
        kind.is("", "Pod") || kind.is("apps", "ReplicaSet") || kind.is("batch", "Job")
    }

    /// `judged` is `object` itself, or its Pod template as a Pod.
    fn covers(&self, object: &Object, judged: &Object) -> bool {
        let key = object.key();
        let is_namespace = key.kind.is("", "Namespace");
        let namespace = if is_namespace {
            &key.name
        } else {
            &key.namespace
        };
        let has_name = |pattern: &String| {
            let matches = |name: &str| matches_wildcard(pattern, name);
            matches(&key.name) || workload_names(object).iter().any(|name| matches(name))
        };
        self.namespace
            .as_deref()
            .is_none_or(|own| *own == **namespace)
            && self.selector.matches(judged)
            && self.name.as_ref().is_none_or(has_name)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rules.is_empty() {
            f.write_str("every rule")?;
        }
        let rules = Vec::from_iter(self.rules.iter().map(String::as_str));
        f.write_str(&rules.join(", "))?;
        if let Some(name) = &self.name {
            write!(f, " for {name}")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in {namespace}")?;
        }
        if !self.selector.is_empty() {
            write!(f, " with the labels {}", self.selector)?;
        }
        self.until
            .map_or(Ok(()), |until| write!(f, " until {until}"))
    }
}

/// The name of the object's controller, and of the Deployment or CronJob that this is named after.
fn workload_names(object: &Object) -> Vec<String> {
    let mut names = Vec::new();
    if !Exception::follows_controller(&object.key().kind) {
        return names;
    }
    let value = object.parts(&Parts::of([]));
    let Some(owner) = controller(&value) else {
        return names;
    };
    let Some(name) = owner["name"].as_str() else {
        return names;
    };
    names.push(name.to_owned());
    if let Some((stem, suffix)) = name.rsplit_once('-') {
        let is_time = !suffix.is_empty() && suffix.bytes().all(|byte| byte.is_ascii_digit());
        if owner["kind"] == "ReplicaSet" || (owner["kind"] == "Job" && is_time) {
            names.push(stem.to_owned());
        }
    }
    names
}

impl Excepted {
    /// Stands for every rule. No rule can have this name.
    pub const ALL: &str = "*";

    /// `judged` is `object` itself, or its Pod template as a Pod.
    pub fn of(exceptions: &[Exception], object: &Object, judged: &Object, now: Timestamp) -> Self {
        let mut excepted = Self::default();
        for exception in exceptions {
            if !exception.is_in_force(now) || !exception.covers(object, judged) {
                continue;
            }
            if exception.rules.is_empty() {
                excepted.rules.insert(Self::ALL.into());
            }
            excepted.rules.extend(exception.rules.iter().cloned());
            excepted.until = excepted.until.into_iter().chain(exception.until).min();
        }
        excepted
    }

    pub fn has(&self, rule: &str) -> bool {
        self.rules.contains(rule) || self.rules.contains(Self::ALL)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_covers_what_the_workload_of_that_name_makes_and_nothing_else() {
        let exception = Exception {
            name: Some("web".into()),
            ..Exception::default()
        };
        for (kind, owner_kind, owner, is_covered) in [
            ("Pod", "ReplicaSet", "web-5d4f8", true),
            ("Pod", "StatefulSet", "web", true),
            ("Pod", "Job", "web-29451", true),
            ("Pod", "Job", "web-admin", false),
            ("Pod", "StatefulSet", "web-2", false),
            ("Pod", "ReplicaSet", "web-admin-5d4f8", false),
            ("ConfigMap", "Deployment", "web", false),
        ] {
            let owners = json!([{"kind": owner_kind, "name": owner, "controller": true}]);
            let metadata = json!({"name": "other", "ownerReferences": owners});
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
            let object = Object::new("", object).unwrap();
            assert_eq!(exception.covers(&object, &object), is_covered, "{owner}");
        }
    }
}
