//! The roles that do not depend on any module: the host's own, and those for people.

use serde_json::Value;
use trimtab_api::{GROUP, NamespacedReconcileModule, ReconcileModule};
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

/// What a host needs for itself, if it is kept to `namespace`.
///
/// One that `shares` the cluster with other hosts may write no module but those whose roles say so.
pub fn of_host(host_namespace: &str, namespace: &str, shares: bool) -> Vec<Value> {
    let mut own = Rights::new();
    for (kind, place, modules, questions) in [
        (
            ReconcileModule::kind(),
            ALL,
            "reconcilemodules",
            "explanations",
        ),
        (
            NamespacedReconcileModule::kind(),
            namespace,
            TEAM_MODULES.1,
            "namespacedexplanations",
        ),
    ] {
        own.extend(of(&["list", "watch"], (GROUP, modules), place, ALL));
        if !shares {
            own.extend(rights::to_report(&kind, place, ALL));
        }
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
