//! The roles that do not depend on any module: the host's own, and those for people.

use serde_json::Value;
use trimtab_api::{GROUP, NamespacedReconcileModule, ReconcileModule};
use trimtab_model::{Object, Selector, write};
use trimtab_runtime::rights::{self, ALL, Rights, of};

use crate::object::NAME;
use crate::roles;

const TEAM_MODULES: (&str, &str) = (GROUP, "namespacedreconcilemodules");

/// Hosts in different namespaces must not share a ClusterRole.
pub fn role_name(host_namespace: &str) -> String {
    if host_namespace == NAME {
        NAME.into()
    } else {
        format!("{NAME}-{host_namespace}")
    }
}

/// Which modules a host may write, beside those whose own roles say so.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// It has no module selector.
    All,
    /// It runs the modules that have no label. A team's Roles go with its namespace, and the host must then still be
    /// able to let that team's modules go.
    Teams,
    /// It runs only modules with some label.
    Nothing,
}

impl Reach {
    pub fn of(selector: Option<&Selector>) -> Self {
        let unlabelled = write::identity(&ReconcileModule::kind().key("", NAME));
        let unlabelled = Object::new("", unlabelled).expect("it has a name");
        match selector {
            None => Self::All,
            Some(selector) if selector.matches(&unlabelled) => Self::Teams,
            Some(_) => Self::Nothing,
        }
    }
}

/// What a host needs for itself, if it is kept to `namespace`.
pub fn of_host(host_namespace: &str, namespace: &str, reach: Reach) -> Vec<Value> {
    let mut own = Rights::new();
    if reach == Reach::All {
        own.extend(rights::to_report(&ReconcileModule::kind(), ALL, ALL));
    }
    if reach != Reach::Nothing {
        own.extend(rights::to_report(
            &NamespacedReconcileModule::kind(),
            namespace,
            ALL,
        ));
    }
    for (place, modules, questions) in [
        (ALL, "reconcilemodules", "explanations"),
        (namespace, TEAM_MODULES.1, "namespacedexplanations"),
    ] {
        own.extend(of(&["list", "watch"], (GROUP, modules), place, ALL));
        let answers = format!("{questions}/status");
        let verbs = ["list", "watch", "delete"];
        own.extend(of(&verbs, (GROUP, questions), place, ALL));
        own.extend(of(&["patch"], (GROUP, &answers), place, ALL));

        // A module waits for less if its CRD or its namespace is being deleted.
        let definitions = ("apiextensions.k8s.io", "customresourcedefinitions");
        let definition = format!("{modules}.{GROUP}");
        own.extend(of(&["list"], definitions, ALL, &definition));
    }
    own.extend(of(&["get"], ("", "namespaces"), namespace, ALL));

    let leases = ("coordination.k8s.io", "leases");
    let verbs = ["list", "create", "patch", "delete"];
    own.extend(of(&verbs, leases, host_namespace, ALL));
    roles::bound(&role_name(host_namespace), &own, (host_namespace, NAME))
}

/// The ClusterRoles for people. Nobody is bound to them, and two are a part of `edit`, `admin` or `view`.
pub fn for_people() -> [Value; 3] {
    const ASK: [&str; 3] = ["create", "get", "delete"];
    let explain = of(&ASK, (GROUP, "explanations"), ALL, ALL);

    let view = of(&["get", "list", "watch"], TEAM_MODULES, ALL, ALL);
    let writes = ["create", "update", "patch", "delete", "deletecollection"];
    let mut edit = &view | &of(&writes, TEAM_MODULES, ALL, ALL);
    edit.extend(of(&ASK, (GROUP, "namespacedexplanations"), ALL, ALL));
    // A team can hand the host only what it has itself.
    let kind = NamespacedReconcileModule::kind();
    edit.extend(rights::to_report(&kind, ALL, ALL));

    let aggregated = |into: &str, rights: &Rights| {
        let mut role = roles::role(&format!("{NAME}:teams:{into}"), ALL, rights);
        let label = format!("{}/aggregate-to-{into}", roles::RBAC_GROUP);
        role["metadata"]["labels"][label] = "true".into();
        role
    };
    [
        roles::role(&format!("{NAME}-explain"), ALL, &explain),
        aggregated("edit", &edit),
        aggregated("view", &view),
    ]
}
