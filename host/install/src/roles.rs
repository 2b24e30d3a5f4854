//! Turns rights into Roles, ClusterRoles and their bindings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trimtab_runtime::rights::{ALL, Right, Rights};

use crate::object::new_object;

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const RBAC_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// A role called `name` for each namespace of `rights`, each bound to one service account.
pub fn bound(name: &str, rights: &Rights, (home, account): (&str, &str)) -> Vec<Value> {
    let subject = json!({"kind": "ServiceAccount", "name": account, "namespace": home});
    let mut objects = Vec::new();
    for namespace in BTreeSet::from_iter(rights.iter().map(|right| &*right.namespace)) {
        let role = role(name, namespace, rights);
        let kind = role["kind"].as_str().expect("it was just made");
        let place = Some(namespace).filter(|own| *own != ALL);
        let mut binding = new_object(RBAC_VERSION, &format!("{kind}Binding"), place, name);
        binding["roleRef"] = json!({"apiGroup": RBAC_GROUP, "kind": kind, "name": name});
        binding["subjects"] = json!([subject]);
        objects.extend([role, binding]);
    }
    objects
}

/// The role with those of `rights` that are for `namespace`.
pub fn role(name: &str, namespace: &str, rights: &Rights) -> Value {
    let mut role = match namespace {
        ALL => new_object(RBAC_VERSION, "ClusterRole", None, name),
        _ => new_object(RBAC_VERSION, "Role", Some(namespace), name),
    };
    role["rules"] = rules(rights.iter().filter(|right| right.namespace == namespace));
    role
}

fn rules<'a>(rights: impl Iterator<Item = &'a Right>) -> Value {
    let mut verbs: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for right in rights {
        let objects = (&right.group, &right.resource, &right.name);
        verbs.entry(objects).or_default().push(right.verb);
    }
    let mut rules = Vec::new();
    for ((group, resource, name), verbs) in verbs {
        let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
        if name != ALL {
            rule["resourceNames"] = json!([name]);
        }
        rules.push(rule);
    }
    rules.into()
}
