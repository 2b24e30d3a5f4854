//! A random config for `rules`.

use fastrand::Rng;
use serde_json::{Value, json};
use trimtab_model::{Key, Kind};

use super::edit::Edit;
use super::kinds::{self, POLICY, Shape};

/// The policy holds while an object has this label, and this annotation is `yes`.
pub const LABEL: &str = "metadata labels policy";
pub const SWITCH: &str = "metadata annotations enabled";
const WHEN: &str = "object.metadata.annotations.enabled == 'yes'";

/// The namespace of the children that are not beside their owners.
pub const ELSEWHERE: &str = "elsewhere";

pub struct Policy {
    pub name: String,
    /// The fields that it mutates, with their values.
    pub fields: Vec<(String, Value)>,
    children: Vec<Child>,
    config: Value,
    /// Whether it ends by losing its rules, and not by an edit of each object.
    pub loses_rules: bool,
}

struct Child {
    kind: Kind,
    suffix: &'static str,
    is_remote: bool,
}

impl Policy {
    /// A policy for `objects`, which are of one kind and in one namespace.
    pub fn new(rng: &mut Rng, name: &str, objects: &[Key]) -> Self {
        let kind = &objects[0].kind;
        let mut fields = Vec::new();
        let mut mutations = [json!({}), json!({})];
        for field in kinds::fields(kind) {
            if field.shape != Shape::UsersOnly && rng.bool() {
                let value = field.whole(POLICY);
                Edit::Set(field.path.clone(), value.clone()).apply(&mut mutations[rng.usize(..2)]);
                fields.push((field.path, value));
            }
        }

        let mut rules = Vec::new();
        for (index, mutation) in mutations.into_iter().enumerate() {
            if mutation != json!({}) {
                rules.push(json!({"name": format!("mutate{index}"), "mutate": mutation}));
            }
        }
        let mut children = Vec::new();
        for (kind, suffix) in [("ConfigMap", "settings"), ("Secret", "password")] {
            if rules.is_empty() || rng.u8(..3) == 0 {
                let child = Child {
                    kind: Kind::new("v1", kind),
                    suffix,
                    is_remote: rng.u8(..3) == 0,
                };
                rules.push(child.rule(rng));
                children.push(child);
            }
        }

        let mut config = json!({"match": matches(objects), "rules": rules});
        if rng.bool() {
            config["when"] = WHEN.into();
        } else {
            for rule in config["rules"].as_array_mut().unwrap() {
                rule["when"] = WHEN.into();
            }
        }
        Self {
            name: name.into(),
            fields,
            children,
            config,
            loses_rules: rng.u8(..3) == 0,
        }
    }

    pub fn mutates(&self, path: &str) -> bool {
        self.fields.iter().any(|(own, _)| own == path)
    }

    /// The children that it wants for `owner`.
    pub fn children(&self, owner: &Key) -> Vec<Key> {
        let key = |child: &Child| {
            let namespace = match &*owner.namespace {
                _ if child.is_remote => ELSEWHERE,
                "" => &*owner.name,
                namespace => namespace,
            };
            let name = format!("{}-{}", owner.name, child.suffix);
            child.kind.key(namespace, &name)
        };
        self.children.iter().map(key).collect()
    }

    /// Its ReconcileModule, before or after the policies have ended.
    pub fn module(&self, has_ended: bool) -> Value {
        let mut config = self.config.clone();
        if has_ended && self.loses_rules {
            config["rules"] = json!([{"name": "nothing", "require": "true"}]);
            let kinds = self.children.iter().map(|child| &child.kind.name);
            config["pruneKinds"] = kinds
                .map(|kind| json!({"apiVersion": "v1", "kind": kind}))
                .collect();
        }
        json!({
            "apiVersion": "trimtab.dev/v1",
            "kind": "ReconcileModule",
            "metadata": {"name": self.name},
            "spec": {
                "source": "builtin:rules",
                "deleteBudget": {"count": 1000, "period": "1h"},
                "config": config,
            },
        })
    }
}

impl Child {
    fn rule(&self, rng: &mut Rng) -> Value {
        let name = format!("${{object.metadata.name}}-{}", self.suffix);
        let mut rule = json!({
            "name": self.suffix,
            "generate": {"apiVersion": "v1", "kind": self.kind.name, "metadata": {"name": name}},
        });
        if self.is_remote {
            rule["generate"]["metadata"]["namespace"] = ELSEWHERE.into();
        }
        if self.kind.is("", "Secret") {
            rule["passwords"] = json!([{"key": "password"}]);
        } else {
            rule["generate"]["data"] = json!({"colour": "generated"});
            rule["createOnly"] = rng.bool().into();
        }
        rule
    }
}

fn matches(objects: &[Key]) -> Value {
    let mut matches = Vec::new();
    for key in objects {
        let (place, name) = match &*key.namespace {
            "" => ("name", &key.name),
            _ => ("namespace", &key.namespace),
        };
        matches.push(json!({
            "apiVersion": key.kind.api_version,
            "kind": key.kind.name,
            place: name,
            "selector": "policy=on",
        }));
    }
    matches.dedup();
    matches.into()
}
